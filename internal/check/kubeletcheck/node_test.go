package kubeletcheck_test

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"nodejoin/internal/check"
	. "nodejoin/internal/check/checktest"
	"nodejoin/internal/check/kubeletcheck"
	"nodejoin/internal/cri/critest"
	"nodejoin/internal/distro"
	"nodejoin/internal/facts"
	"nodejoin/internal/finding"
	"nodejoin/internal/host"
	"nodejoin/internal/host/hosttest"
	"nodejoin/internal/kube"
	"nodejoin/internal/kubelet"
	"nodejoin/internal/pki"
)

const (
	cniFile      = "/etc/cni/net.d/10-flannel.conflist"
	calicoFile   = "/etc/cni/net.d/10-calico.conflist"
	networkDown  = `{type: Ready, status: "False", message: "runtime network not ready: NetworkReady=false reason:NetworkPluginNotReady message:cni config uninitialized"}`
	flannelPod   = `{metadata: {namespace: kube-flannel, name: kube-flannel-ds-x, labels: {pod-template-generation: "1"}}, spec: {hostNetwork: true}, status: %s}`
	diskPressure = `{type: DiskPressure, status: "True"}`
	crashing     = `{containerStatuses: [{name: main, state: {waiting: {reason: CrashLoopBackOff}}}]}`
	failedWatch  = `Failed to watch *v1.Service: `
	runningProxy = `{metadata: {namespace: kube-system, name: kube-proxy-x, labels: {pod-template-generation: "1"}}, spec: {hostNetwork: true},
  status: {containerStatuses: [{name: main, state: {running: {}}}]}}`
	sandboxLine = `CreatePodSandbox for pod "web_default(1)" failed: rpc error: code = Unknown desc = no IP addresses available in range set`
)

// oldNode is a running kubelet that drives Docker, with an API that has its Node and pods.
type oldNode struct {
	conditions, spec, pods, limit, proxyLog string
	files                                   Files
	log                                     []string
}

func (n oldNode) machine(t *testing.T) host.Machine {
	api := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		text, err := yaml.YAMLToJSON([]byte(map[string]string{
			"/apis/authorization.k8s.io/v1/selfsubjectaccessreviews": "kind: SelfSubjectAccessReview",
			"/api/v1/nodes/w1": fmt.Sprintf("{spec: {%s}, status: {conditions: [%s]}}", n.spec, n.conditions),
			"/api/v1/pods":     "items: [" + n.pods + "]",
			"/api/v1/namespaces/kube-system/services/metrics-server": "{}",
		}[r.URL.Path]))
		assert.NoError(t, err)
		_, _ = w.Write(text)
	}))
	t.Cleanup(api.Close)
	var log, proxyLog strings.Builder
	for _, ago := range []time.Duration{50, 30, 10} {
		fmt.Fprintf(&proxyLog, "t stderr F E%s 1 a.go:1] %s\n", time.Now().Add(-ago*time.Second).UTC().Format("0102 15:04:05.000000"),
			strings.ReplaceAll(n.proxyLog, "SERVER", api.Listener.Addr().String()))
		for _, line := range n.log {
			fmt.Fprintf(&log, "%s%s 8 a.go:1] %s\n", line[:1], time.Now().Add(-ago*time.Second).Format("0102 15:04:05.000000"),
				strings.ReplaceAll(line[2:], "SERVER", api.URL))
		}
	}
	all := Files{
		"/var/log/pods/kube-system_kube-proxy-x_1/main/0.log": proxyLog.String(),
		"/var/log/kubelet.log":                                log.String(), "/opt/cni/bin/flannel": "", "/var/lib/kubelet/pods": "", cniFile: `{"cniVersion": "0.3.1", "plugins": [{"type": "flannel"}]}`,
		distro.Kubeadm.Layout().Kubeconfig: fmt.Sprintf(`{"current-context": "c", "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
			"users": [{"name": "u", "user": {"token": "hunter2"}}], "clusters": [{"name": "c", "cluster": {"server": %q, "insecure-skip-tls-verify": true}}]}`, api.URL),
	}
	maps.Copy(all, n.files)
	maps.DeleteFunc(all, func(_, content string) bool { return content == "absent" })
	m := WithKubelet(t, "", all)
	critest.ServeDocker(t, m, "cgroupfs")
	hosttest.Start(t, m, 8, "kubelet", "--kubeconfig="+distro.Kubeadm.Layout().Kubeconfig, "--network-plugin=cni", "--eviction-hard="+n.limit)
	return m
}

func TestWhyARegisteredNodeCannotRunPods(t *testing.T) {
	for name, c := range map[string]struct {
		node       oldNode
		want, says string
	}{
		"a healthy node, whose kubelet signs its own certificate": {node: oldNode{
			conditions: `{type: Ready, status: "True"}, {type: DiskPressure, status: "False"}`,
			pods:       fmt.Sprintf(flannelPod, `{conditions: [{type: Ready, status: "True"}]}`),
		}},
		"no network plugin yet": {oldNode{conditions: networkDown, files: Files{cniFile: "absent"}}, "cni.not_configured", "Install a network plugin"},
		"no cniVersion (flannel-cni#16)": {oldNode{
			conditions: networkDown, files: Files{cniFile: `{"name": "cbr0", "plugins": [{"type": "flannel"}]}`},
			log: []string{`W Error validating CNI config list: [plugin flannel does not support config version ""]`},
		}, "cni.config_unusable", `(?s)no cniVersion.*does not support config version.*"cniVersion": "0.3.1"`},
		"a plugin that is being installed has the first file": {oldNode{
			conditions: networkDown, files: Files{calicoFile: `{"plugins": [{"type": "calico"}]}`}, pods: fmt.Sprintf(flannelPod, "{}"),
		}, "cni.plugin_missing", "Fix: Install"},
		"a plugin that is gone has the first file (k0s#823)": {
			oldNode{conditions: networkDown, files: Files{calicoFile: `{"plugins": [{"type": "calico"}]}`}},
			"cni.plugin_missing", "(?s)It hides .*10-flannel.*Fix: Set aside.*Install",
		},
		"no cniVersion, and the plugin takes that": {node: oldNode{files: Files{cniFile: `{"plugins": [{"type": "flannel"}]}`}}},
		"the plugin's pod crashes": {oldNode{
			conditions: networkDown, pods: fmt.Sprintf(flannelPod, crashing), files: Files{
				cniFile: "absent", "/var/log/pods/kube-flannel_kube-flannel-ds-x_1/main/3.log": "t stderr F dial tcp 10.96.0.1:443: i/o timeout token=hunter2\n",
			},
		}, "pod.network_failing", "(?s)kube-flannel-ds keeps exiting.*10.96.0.1:443: i/o timeout.*logs kube-flannel-ds-x"},
		"kube-proxy crashes, and there is no plugin either": {oldNode{
			conditions: networkDown, files: Files{cniFile: "absent"}, pods: strings.Replace(fmt.Sprintf(flannelPod, crashing), "kube-flannel-ds", "kube-proxy", 1),
		}, "cni.not_configured pod.network_failing", "The pod of kube-proxy keeps exiting"},
		"kube-proxy dials an address that the API has left": {
			oldNode{pods: runningProxy, proxyLog: failedWatch + "dial tcp 127.0.0.1:1: connect: connection refused"},
			"pod.proxy_cut_off", "(?s)kube-proxy cannot watch the API.*127.0.0.1:1.*delete pod kube-proxy-x",
		},
		"the API does not take its token": {oldNode{pods: runningProxy, proxyLog: failedWatch + "Unauthorized"}, "pod.proxy_cut_off", "Unauthorized"},
		"the API has only just come back": {node: oldNode{pods: runningProxy, proxyLog: failedWatch + "dial tcp SERVER: connect: connection refused"}},
		"it fails at something else":      {node: oldNode{pods: runningProxy, proxyLog: "dial tcp 127.0.0.1:1: connect: connection refused"}},
		"a pod's first error is the cause of its last": {
			oldNode{pods: `{metadata: {namespace: default, name: web}, status: {phase: Pending}}`, log: []string{
				"E " + sandboxLine, "E " + strings.Replace(sandboxLine, "no IP addresses available", "the name is reserved", 1),
			}},
			"pod.no_sandbox", "(?s)web: the name is reserved.*before that: no IP addresses",
		},
		"the runtime misses a file of that very sandbox": {
			oldNode{pods: `{metadata: {namespace: default, name: web}, status: {phase: Pending}}`, log: []string{
				"E " + sandboxLine + ": open /var/" + strings.Repeat("ab", 32) + "/log.json: no such file or directory",
			}},
			"pod.no_sandbox", "no cause that nodejoin knows",
		},
		"the plugin's pod has no image": {oldNode{
			pods: fmt.Sprintf(flannelPod, `{initContainerStatuses: [{name: install, state: {waiting: {reason: ErrImagePull, message: no such host}}}]}`),
		}, "pod.network_failing", "install: ErrImagePull: no such host"},
		"the plugin's pod is starting": {node: oldNode{pods: fmt.Sprintf(flannelPod, `{containerStatuses: [{state: {waiting: {reason: ContainerCreating}}}]}`)}},
		"someone's own pod crashes": {node: oldNode{
			pods: `{metadata: {name: cilium-demo}, status: ` + crashing + `}`, log: []string{`E "Error syncing pod, skipping" err="CrashLoopBackOff" pod="default/cilium-demo"`},
		}},
		"a pod gets no sandbox": {
			oldNode{pods: `{metadata: {namespace: default, name: web}, status: {phase: Pending}}`, log: []string{"E " + sandboxLine}},
			"pod.no_sandbox", "default/web: no IP addresses available",
		},
		"that pod has started since": {node: oldNode{
			pods: `{metadata: {namespace: default, name: web}, status: {phase: Running, containerStatuses: [{state: {running: {}}}]}}`, log: []string{"E " + sandboxLine},
		}},
		"disk pressure": {
			oldNode{conditions: diskPressure, limit: "nodefs.available<1Ei"}, "node.pressure", `short of disk space.*/var/lib/kubelet has \d+% of its space`,
		},
		"space has just been freed": {oldNode{conditions: diskPressure, limit: "nodefs.available<1"}, "node.pressure", "no file system is below"},
		"memory pressure": {oldNode{
			conditions: `{type: MemoryPressure, status: "True"}`,
			files:      Files{"/proc/20/status": "Name:\tjava\nVmRSS:\t 2097152 kB\n", "/proc/21/status": "Name:\tjava\nVmRSS:\t 1048576 kB\n"},
		}, "node.pressure", "java uses the most, 3072 MiB"},
		"the cloud's taint": {oldNode{spec: "taints: [{key: " + facts.CloudTaintKey + "}]"}, "node.cloud_taint", "taint node w1"},
		"another taint":     {node: oldNode{spec: "taints: [{key: dedicated}]"}},
		"not Ready, for no known cause": {
			oldNode{conditions: `{type: Ready, status: "False", message: PLEG is not healthy}`, log: []string{"E cannot frob"}},
			"kubelet.not_ready", `(?s)not Ready: PLEG is not healthy.*\| 3 times: cannot frob`,
		},
		"an unknown error on a Ready node":    {oldNode{log: []string{"E cannot frob"}}, "kubelet.repeated_error", "(?s)WARNING.*3 times in 40 s.*: cannot frob"},
		"an outage of the API that has ended": {node: oldNode{log: []string{`E Failed to watch: Get "SERVER/api/v1/nodes": dial tcp: connection refused`}}},
		"metrics-server refuses the certificate (kubeadm#2028)": {
			oldNode{log: []string{"I http: TLS handshake error from 10.244.1.2:41000: remote error: tls: bad certificate"}},
			"kubelet.serving_rotation_off", "(?s)metrics-server cannot verify.*serverTLSBootstrap.*openshift.join",
		},
		"a port scan": {node: oldNode{log: []string{"I http: TLS handshake error from 192.0.2.9:41000: EOF"}}},
	} {
		t.Run(name, func(t *testing.T) {
			h := GatherNode(t, c.node.machine(t))
			found := finding.Rank(Diagnose(h, "w1"))

			require.Equal(t, c.want, strings.Join(IDs(found), " "))
			assert.Regexp(t, c.says, strings.Join(finding.Report(found), "\n"))
			assert.False(t, slices.ContainsFunc(found, func(f finding.Finding) bool { return f.StopsJoin() || f.Definite }))

			// The limits are stored with the machine's facts.
			h.Kubelet.Eviction = nil
			assert.Equal(t, h.Host, Stored(t, h.Host))
		})
	}
}

func TestWhyAKubeletCannotUseTheAPI(t *testing.T) {
	refusedAt := func(f *check.Host, server string) {
		f.API = facts.API{Server: server, Failure: kube.Failure{ID: "api.refused", Server: server}}
	}
	issuedBy := func(f *check.Host, issuer string) {
		f.API.CA = pki.Certificate{CommonName: "kubernetes"}
		f.API.Failure = kube.Failure{ID: "api.untrusted", Certificate: &kube.UntrustedCertificate{Issuer: issuer, Checked: f.Clock, NotAfter: f.Clock}}
	}
	for name, c := range map[string]struct {
		change     func(*check.Host)
		want, says string
		definite   bool
	}{
		"nothing": {change: func(*check.Host) {}},
		"renamed, long after the line with its name has left the log": {
			func(f *check.Host) { f.Hostname = "w2" }, "kubelet.renamed", "restart or reboot.*set-hostname w1`. Or, instead: .*delete node w1.*enroll", false,
		},
		"renamed and restarted": {
			func(f *check.Host) { f.Hostname, f.Registration.Reported = "w2", f.Clock.Add(-2*time.Hour) },
			"kubelet.credential_name", "set-hostname w1.*restart kubelet.*Or, instead", true,
		},
		"Vagrant's NAT address (ansible-role-kubernetes#9)": {
			func(f *check.Host) { refusedAt(f, "https://10.0.2.15:6443") }, "kubelet.api_is_self", "worker's own.*--apiserver-advertise-address", true,
		},
		"a master's own API is down": {func(f *check.Host) { refusedAt(f, "https://10.0.2.15:6443"); f.HasAPIServer = true }, "api.refused", "", false},
		"a local proxy is down":      {func(f *check.Host) { refusedAt(f, "https://127.0.0.1:6443") }, "api.refused", "", false},
		"the cluster was installed again": {
			func(f *check.Host) { issuedBy(f, "CN=kubernetes") }, "kubelet.other_cluster", "mv .*kubelet.conf.old.*pki.old.*ca.crt.old.*enroll", true,
		},
		"it may not read its Node": {func(f *check.Host) { f.Registration.Forbidden = true }, "kubelet.forbidden", "system:nodes", false},
		"nor may a master's, with the Node authorizer": {func(f *check.Host) {
			f.Registration.Forbidden, f.Authorizers.Value = true, "Node,RBAC"
		}, "kubelet.forbidden", "", false},
		"a master has RBAC alone (kubernetes#36029)": {func(f *check.Host) {
			f.Registration.Forbidden, f.Authorizers = true, host.Setting{Key: "--mode", Value: "RBAC", File: "/m/api.yaml"}
		}, "api.no_node_authorizer", "sed -i --follow-symlinks s/--mode=RBAC/--mode=Node,RBAC/", false},
		"a load balancer's certificate": {func(f *check.Host) { issuedBy(f, "CN=Corporate CA") }, "api.untrusted", "load balancer", true},
		"a rejected certificate": {
			func(f *check.Host) { f.API.Code, f.API.Failure.ID = http.StatusUnauthorized, "api.unauthorized" },
			"kubelet.credential_rejected", "enroll`. Or, instead.*rm -f /etc/kubernetes/kubelet.conf.*rm -f /var/lib/kubelet/pki/kubelet-client-current.pem", true,
		},
		"expired while off (okd#285)": {func(f *check.Host) {
			f.Client.NotAfter, f.API.Bootstrapping, f.API.MayRequest = f.Clock.Add(-6*24*time.Hour), true, true
		}, "kubelet.credential_expired", "expired at 2026-01-04.*approval. Approve that request.*--limit HOST -e nodejoin_rejoin=true", false},
		"expired, and exits over a missing file (kubernetes#98150)": {func(f *check.Host) {
			f.Client.NotAfter, f.Kubelet.PID, f.API.Failure.ID, f.API.Code = f.Clock.Add(-time.Hour), 0, "api.unauthorized", http.StatusUnauthorized
			f.Log.Fatal = "unable to load bootstrap kubeconfig: stat /etc/kubernetes/bootstrap-kubelet.conf: no such file or directory"
		}, "kubelet.credential_expired", "expired at 2026-01-09T23.*enroll", true},
		"never joined (kubeadm#1062)": {func(f *check.Host) {
			f.Client, f.API, f.Kubelet.PID, f.Lacks = facts.Credential{Path: distro.Kubeadm.Layout().Kubeconfig, Absent: true}, facts.API{}, 0, []facts.Lack{{Flag: "config"}}
		}, "kubelet.not_joined", "has not joined.*enroll.*kubeadm token create", false},
		"retired": {func(f *check.Host) {
			f.Client, f.API, f.Kubelet.PID, f.Lacks = facts.Credential{Absent: true}, facts.API{}, 0, []facts.Lack{{Flag: "config"}}
			f.Retired = "w1"
		}, "kubelet.not_joined", "w1, and has been retired.*nodejoin_rejoin=true", false},
	} {
		t.Run(name, func(t *testing.T) {
			f := JoinedWorker()
			c.change(f)
			found := Diagnose(f, f.Hostname)
			require.Equal(t, c.want, strings.Join(IDs(found), " "))
			for _, only := range found {
				assert.Regexp(t, c.says, only.Sentence())
				assert.Equal(t, c.definite, only.Definite)
			}
		})
	}
}

func TestAPluginThatAnotherUserCouldHaveChosenIsReportedAndNotRun(t *testing.T) {
	m := WithKubelet(t, "", Files{"/kubeconfig": `{"current-context": "c", "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
		"users": [{"name": "u", "user": {"exec": {"apiVersion": "client.authentication.k8s.io/v1beta1", "command": "false"}}}],
		"clusters": [{"name": "c", "cluster": {"server": "https://127.0.0.1:1"}}]}`})
	require.NoError(t, os.Chmod(m.Path("/kubeconfig"), 0o666))
	h := GatherNode(t, m)
	assert.Empty(t, h.API.Server)
	require.Equal(t, []string{"kubelet.unreadable"}, IDs(kubeletcheck.Access(h)))
	assert.Contains(t, kubeletcheck.Access(h)[0].Summary, "runs a plugin")
}

func TestNotReadyIsOnlyAWarningWhileTheKubeletStarts(t *testing.T) {
	for age, want := range map[time.Duration]finding.Severity{5 * time.Second: finding.Warning, time.Hour: finding.Error} {
		f := JoinedWorker()
		f.Kubelet.Started, f.Registration.Troubles = f.Clock.Add(-age), map[string]string{"Ready": "not yet"}
		assert.Equal(t, want, kubeletcheck.Symptoms(f)[0].Severity, age)
	}
}

func TestAKubeletThatTheAPICannotReach(t *testing.T) {
	serverOff := host.Setting{Value: "false", Key: "enableServer", File: "/var/lib/kubelet/config.yaml", Line: 3}
	closed := List("error kubelet.not_listening")
	for title, c := range map[string]struct {
		change     func(*check.Host)
		want, says []string
	}{
		"the control":        {change: func(h *check.Host) { h.Listening = true }},
		"it does not run":    {change: func(h *check.Host) { h.Kubelet.PID = 0 }},
		"its port is closed": {func(*check.Host) {}, closed, List("port 10250")},
		"its server is off":  {func(h *check.Host) { h.Kubelet.Flags["enable-server"] = serverOff }, closed, List("Set enableServer to true")},
	} {
		t.Run(title, func(t *testing.T) {
			h := JoinedWorker()
			c.change(h)
			Expect(t, kubeletcheck.Unreachable(h), c.want, c.says...)
		})
	}
}

func TestTheErrorsOfAnOutageThatIsOverAreNoWarning(t *testing.T) {
	for _, text := range []string{
		`Patch "https://192.0.2.10:6443/api/v1/nodes/w1/status": request canceled (Client.Timeout exceeded while awaiting headers)`,
		`"Unable to update node status" err="update node status exceeds retry count"`,
		`"Server rejected event (will not retry!)" err="Timeout: request did not complete within requested timeout - context deadline exceeded"`,
		`"Server rejected event (will not retry!)" err="etcdserver: request timed out"`,
		`"Failed to get status for pod" err="the server was unable to return a response in the time allotted, but may still be processing the request"`,
	} {
		h := JoinedWorker()
		h.Log.Repeated = []kubelet.Repeat{{Text: text, Count: 3}}
		assert.Empty(t, Diagnose(h, "w1"), text)

		h.Registration.Reported = time.Time{}
		assert.Contains(t, IDs(Diagnose(h, "w1")), "kubelet.repeated_error", text)
	}
}
