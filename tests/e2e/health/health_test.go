package health

import (
	"fmt"
	"net/http"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodejoin/internal/finding"
	"nodejoin/tests/lab"
)

func newSite(t *testing.T, version string) site {
	cluster := lab.NewCluster(t, lab.ClusterOptions{Version: version, Audit: true, Controllers: []string{"daemonset", "resourcequota"}})
	s := site{cluster, cluster.AdminKubeconfig}
	s.await(t, "error node.none")
	s.addNode(t, "a", "podCIDR: 10.244.0.0/24", hasAddress)
	s.addNode(t, "b", "podCIDR: 10.244.1.0/24", hasAddress)
	s.addDaemonSet(t, "kube-proxy")
	s.startPods(t, "kube-proxy", 2, ready)
	s.with(t, system+"services", `{metadata: {name: kube-dns}, spec: {ports: [{port: 53}]}}`)
	s.with(t, system+"endpoints", `{metadata: {name: kube-dns}, subsets: [{addresses: [{ip: 10.244.0.2}], ports: [{port: 53}]}]}`)
	return s
}

func TestAnOldServerIsSentNoWrite(t *testing.T) {
	t.Parallel()
	admin := newSite(t, "1.9")
	s := admin.as(t, "old", 2)
	skipped := strings.Join(s.await(t).NotLookedAt, "\n")
	assert.Contains(t, skipped, "1.13")
	assert.Contains(t, skipped, "1.14")

	s.Patch(t, "/api/v1/nodes/b/status", parse(t, `status: {conditions: [{type: Ready, status: Unknown, lastTransitionTime: %q}]}`, stamp(0)))
	s.await(t, "error node.unhealthy b")

	requests := s.Requests(t, "old")
	require.NotEmpty(t, requests)
	for _, r := range requests {
		assert.Contains(t, []string{"get", "list"}, r.Verb, r.URI)
	}
}

// The faults are those of the whole cluster, so they take turns.
func TestEachBrokenInvariantIsNamed(t *testing.T) {
	t.Parallel()
	admin := newSite(t, "1.34")
	s := admin.as(t, "watcher", 2)
	for _, step := range []struct {
		name string
		run  func(*testing.T, site)
	}{
		{"rights", testRights}, {"strict but healthy", testStrictCluster}, {"dead webhook", testDeadWebhook},
		{"dead webhook of some namespaces", testDeadWebhookElsewhere}, {"policy", testPolicy},
		{"quota", testQuota}, {"leases", testLeases}, {"leaders", testLeaders}, {"nodes and pods", testNodesAndPods},
	} {
		s.await(t)
		t.Run(step.name, func(t *testing.T) { step.run(t, s) })
	}
	dryRuns := 0
	for _, r := range s.Requests(t, "watcher") {
		if r.Verb != "get" && r.Verb != "list" {
			assert.True(t, strings.HasSuffix(r.URI, "?dryRun=All"), r.URI)
			dryRuns++
		}
	}
	assert.NotZero(t, dryRuns)
	assert.Empty(t, s.Get(t, "/api/v1/pods?fieldSelector=metadata.name=nodejoin-dry-run").Objects("items"))
}

func (s site) admin() site { return site{s.Cluster, s.AdminKubeconfig} }

func testRights(t *testing.T, s site) {
	assert.Len(t, s.await(t).NotLookedAt, 2, "only the leaders, since election is off")
	reader := s.as(t, "reader", 1)
	assert.Len(t, reader.await(t, "unknown api.not_looked_at").Findings[0].Args["parts"], 3)
	nobody := s.as(t, "nobody", 0)
	nobody.await(t, "error api.forbidden")

	cron := func(s site) string {
		line := strings.SplitN(documented(t, "runbooks.md", "cron")[0], " ", 7)[6]
		cmd := exec.Command("sh", "-c", strings.NewReplacer("/usr/local/bin/nodejoin", lab.Binary(t), "/etc/nodejoin/health.conf", s.kubeconfig).Replace(line))
		cmd.Env = []string{"PATH=/usr/bin:/bin"}
		mail, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", mail)
		return string(mail)
	}
	assert.Empty(t, cron(reader))
	assert.Contains(t, cron(nobody), "ERROR api.forbidden")
}

// awaitRefusal waits until the API refuses a plain pod for this reason.
func (s site) awaitRefusal(t *testing.T, reason string) {
	pod := parse(t, `{metadata: {name: plain}, spec: {containers: [{name: main, image: main}]}}`)
	lab.Eventually(t, reason, func() error {
		_, err := s.Client(t, lab.Admin).Do(http.MethodPost, "/api/v1/namespaces/default/pods?dryRun=All", pod)
		if !strings.Contains(fmt.Sprint(err), reason) {
			return fmt.Errorf("the answer is %w", err)
		}
		return nil
	})
}

func testStrictCluster(t *testing.T, s site) {
	const namespace = "/api/v1/namespaces/default"
	s.with(t, namespace+"/resourcequotas", `{metadata: {name: all}, spec: {hard: {requests.cpu: "4", limits.memory: 4Gi}}}`)
	s.awaitRefusal(t, "must specify")
	s.Patch(t, namespace, parse(t, `metadata: {labels: {pod-security.kubernetes.io/enforce: restricted}}`))
	s.awaitRefusal(t, "violates PodSecurity")
	assert.Len(t, s.await(t).NotLookedAt, 2, "the pod is admitted")

	s.Patch(t, namespace, parse(t, `metadata: {labels: {pod-security.kubernetes.io/enforce: null}}`))
	s.with(t, namespace+"/limitranges", `{metadata: {name: least},
		spec: {limits: [{type: Container, min: {cpu: 100m}, max: {cpu: "1", memory: 1Gi}}]}}`)
	assert.Len(t, s.await(t).NotLookedAt, 2, "the pod is admitted")
}

func (s site) addDeadWebhook(t *testing.T, group, resource, operations string) {
	s.with(t, admission+"validatingwebhookconfigurations", `{metadata: {name: guard}, webhooks: [{name: all.guard.example,
		admissionReviewVersions: [v1], sideEffects: None, timeoutSeconds: 1, clientConfig: {service: {namespace: default, name: guard}},
		rules: [{apiGroups: [%q], apiVersions: [v1], operations: [%s], resources: [%s]}]}]}`, group, operations, resource)
}

// capsule#642
func testDeadWebhook(t *testing.T, s site) {
	s.addNode(t, "new", "taints: [{key: node.kubernetes.io/not-ready, effect: NoSchedule}]", hasAddress)
	s.addDeadWebhook(t, "", "nodes, pods", "CREATE, UPDATE")
	assert.Equal(t, "does not exist", s.await(t, "error api.write_refused new").Findings[0].Args["backend"])

	s.with(t, "/api/v1/namespaces/default/services", `{metadata: {name: guard}, spec: {ports: [{port: 443}]}}`)
	f := s.admin().await(t, "error api.write_refused new").Findings[0]
	assert.Subset(t, f.Args, finding.Args{"webhook": "all.guard.example", "service": "default/guard", "backend": "has no endpoints"})
	assert.Len(t, f.Args["writes"], 3)
	s.follow(t, f.Remedy[:1])
	s.follow(t, f.Alternative[:1])
	lab.Eventually(t, "the Node to be writable", func() error {
		_, err := s.Client(t, lab.Admin).Do(http.MethodPatch, "/api/v1/nodes/new?dryRun=All", "{}")
		return err
	})
	s.follow(t, f.Alternative[1:])
}

func testDeadWebhookElsewhere(t *testing.T, s site) {
	add := func(t *testing.T, policy, resource, team string) {
		s.with(t, admission+"validatingwebhookconfigurations", `{metadata: {name: teams}, webhooks: [{name: teams.guard.example,
			admissionReviewVersions: [v1], sideEffects: None, failurePolicy: %s, clientConfig: {service: {namespace: default, name: gone}},
			namespaceSelector: {matchExpressions: [{key: team, operator: In, values: [%s]}]},
			rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [%s]}]}]}`, policy, team, resource)
	}
	s.Create(t, "/api/v1/namespaces", parse(t, `{metadata: {name: shop, labels: {team: a}}}`))
	for name, c := range map[string]struct {
		policy, resource, team string
		want                   []string
	}{
		"it guards pods":         {"Fail", "pods", "a", []string{"error api.write_refused"}},
		"it guards other things": {"Fail", "secrets", "a", []string{"warning api.write_refused"}},
		"it fails open":          {"Ignore", "pods", "a", nil},
		"it selects nothing":     {"Fail", "pods", "b", nil},
	} {
		t.Run(name, func(t *testing.T) {
			add(t, c.policy, c.resource, c.team)
			s.admin().await(t, c.want...)
		})
	}
}

func (s site) addPolicy(t *testing.T, resource, expression string) {
	s.with(t, admission+"validatingadmissionpolicies", `{metadata: {name: rule}, spec: {validations: [{expression: %q}],
		matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [%s]}]}}}`,
		expression, resource)
	s.with(t, admission+"validatingadmissionpolicybindings", `{metadata: {name: bound}, spec: {policyName: rule, validationActions: [Deny]}}`)
}

func testPolicy(t *testing.T, s site) {
	t.Run("against every Node", func(t *testing.T) {
		s.addPolicy(t, "nodes", "false")
		f := s.admin().await(t, "error api.write_refused").Findings[0]
		assert.Equal(t, "rule", f.Args["policy"])
		s.follow(t, f.Remedy)
	})
	t.Run("against this user", func(t *testing.T) {
		s.addPolicy(t, "nodes", "request.userInfo.username != 'watcher'")
		s.awaitSkip(t, "goes by who asks")
	})
	t.Run("against pods", func(t *testing.T) {
		const pods = "/api/v1/namespaces/default/pods"
		s.with(t, pods, `{metadata: {name: shop, labels: {team: x}}, spec: {nodeName: a, containers: [{name: main, image: main}]}}`)
		s.Patch(t, pods+"/shop/status", parse(t, "status: {phase: Running}"))
		s.addPolicy(t, "pods", "has(object.metadata.labels) && 'team' in object.metadata.labels")
		s.awaitSkip(t, "'rule'")

		s.Patch(t, admission+"validatingadmissionpolicies/rule", parse(t, `spec: {validations: [{expression: "false"}]}`))
		assert.Equal(t, []any{"create a pod"}, s.await(t, "error api.write_refused").Findings[0].Args["writes"])
	})
}

func testQuota(t *testing.T, s site) {
	const full = `{metadata: {name: full}, spec: {hard: {pods: "0"}}}`
	t.Run("of the sample", func(t *testing.T) {
		s.with(t, "/api/v1/namespaces/default/resourcequotas", full)
		assert.Equal(t, "full", s.await(t, "error api.write_refused").Findings[0].Args["quota"])
	})
	s.with(t, system+"resourcequotas", full)
	lab.Eventually(t, "the quota to be counted", func() error {
		if s.Get(t, system+"resourcequotas/full").Get("status", "used") == nil {
			return fmt.Errorf("it is not")
		}
		return nil
	})
	s.addDaemonSet(t, "calico-node")
	s.addDaemonSet(t, "log-shipper")
	f := s.admin().await(t, "error daemonset.no_pod a,b").Findings[0]
	assert.Subset(t, f.Args, finding.Args{"daemonset": "kube-system/calico-node", "quota": "full", "namespace": "kube-system"})
	s.follow(t, f.Remedy[:1])
	s.Delete(t, system+"resourcequotas/full")
	s.follow(t, f.Remedy[1:])
	s.startPods(t, "calico-node", 2, ready)
	s.await(t)
}

func (s site) renew(t *testing.T, path string, seconds int, ago time.Duration) {
	s.Patch(t, path, parse(t, `spec: {leaseDurationSeconds: %d, renewTime: %q}`, seconds, stamp(ago)))
}

func testLeases(t *testing.T, s site) {
	a, b := nodeLeases+"/a", nodeLeases+"/b"
	t.Cleanup(func() {
		s.renew(t, a, 3600, 0)
		s.renew(t, b, 3600, 0)
	})
	// The kubelet of a is alive, with a clock that is an hour behind. That of b has died with one that is an hour ahead.
	s.renew(t, a, 40, time.Hour)
	s.renew(t, b, 1, -time.Hour)
	run := lab.StartModule(t, "cluster_health", lab.Object{"kubeconfig": s.kubeconfig})
	for alive := true; alive; {
		select {
		case <-run.Done():
			alive = false
		case <-time.After(time.Second):
			s.renew(t, a, 40, time.Hour)
		}
	}
	for _, f := range run.Wait(t).Objects("findings") {
		assert.Equal(t, []string{"b"}, f.Texts("hosts"))
	}
	s.renew(t, a, 3600, 0)
	s.await(t, "error node.lease_stale b")

	s.renew(t, a, 40, 2*time.Minute)
	s.await(t, "error api.no_heartbeats")
}

func testLeaders(t *testing.T, s site) {
	const leases = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases"
	const lease = `{metadata: {name: %s}, spec: {holderIdentity: m1, leaseDurationSeconds: %d, renewTime: %q}}`
	s.with(t, leases, lease, "kube-controller-manager", 3600, stamp(0))
	s.with(t, leases, lease, "kube-scheduler", 15, stamp(5*time.Minute))
	r := s.await(t, "error api.no_leader")
	assert.Equal(t, "kube-scheduler", r.Findings[0].Args["component"])
	assert.Empty(t, r.NotLookedAt)

	s.with(t, system+"pods", `{metadata: {name: kube-scheduler-a, labels: {component: kube-scheduler}},
		spec: {nodeName: a, containers: [{name: main, image: main, command: [kube-scheduler, --leader-elect=false]}]}}`)
	s.awaitSkip(t, "kube-scheduler")
}

func testNodesAndPods(t *testing.T, s site) {
	s.addNode(t, "nameless", "podCIDR: 10.244.2.0/24", "")
	s.addNode(t, "rangeless", "", hasAddress)
	s.addNode(t, "tainted", "podCIDR: 10.244.3.0/24, taints: [{key: node.kubernetes.io/not-ready, effect: NoSchedule}]", hasAddress)
	s.startPods(t, "kube-proxy", 4, `conditions: [{type: Ready, status: "False"}],
		containerStatuses: [{name: main, restartCount: 5, state: {waiting: {reason: CrashLoopBackOff}},
		lastState: {terminated: {exitCode: 1}}}]`)
	s.Patch(t, system+"endpoints/kube-dns", parse(t, "subsets: []"))
	r := s.admin().await(t, "error node.no_pod_range rangeless", "error node.stale_taint tainted", "error node.no_address nameless",
		"error daemonset.pod_not_ready a,b", "error service.dns_down")
	s.follow(t, r.Findings[0].Remedy)
	s.follow(t, r.Findings[3].Remedy[:1])
	s.follow(t, r.Findings[4].Remedy)
}
