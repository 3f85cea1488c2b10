package join

import (
	"crypto/x509/pkix"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodejoin/tests/lab"
)

func findingFor(t *testing.T, result lab.Object, node string) lab.Object {
	t.Helper()
	findings := result.Objects("findings")
	i := slices.Index(column(findings, "subject"), node)
	require.GreaterOrEqual(t, i, 0, "no finding for %s in %s", node, result)
	return findings[i]
}

func TestWithOneNodeAbsentTheOthersJoinAndOnlyItIsNamed(t *testing.T) {
	onBothVersions(t, func(t *testing.T, cluster *lab.Cluster) {
		first, second, absent := newName(), newName(), newName()
		cluster.SimulateKubelet(t, lab.SimOptions{Name: first}).Join(t)
		cluster.SimulateKubelet(t, lab.SimOptions{Name: second}).ClientCSR(t)

		result := approve(t, cluster, []any{first, lab.Object{"name": absent, "addresses": "192.0.2.99"}, second}, lab.Object{"timeout": 20})

		assert.True(t, result.Bool("failed"))
		assert.Equal(t, lab.Object{first: "joined", second: "joined", absent: "no_request"}, result.Object("nodes"))
		assert.Contains(t, result.Text("msg"), absent+" has not asked for a certificate")
		assert.NotContains(t, result.Text("msg"), first)
		assert.NotContains(t, result.Text("msg"), second)
	})
}

// The run would outlast the lab's patience if any of these causes were not definite.
func TestDefiniteCausesEndTheWaitEarly(t *testing.T) {
	onBothVersions(t, func(t *testing.T, cluster *lab.Cluster) {
		short, upper, ec2, refused, denied, greedy := newName(), newName(), newName(), newName(), newName(), newName()
		label, _, _ := strings.Cut(short, ".")
		nearMisses := []string{
			cluster.FileCSR(t, lab.CSR{Node: label}),
			cluster.FileCSR(t, lab.CSR{Subject: &pkix.Name{Organization: []string{"system:nodes"}, CommonName: "system:node:" + strings.ToUpper(upper)}}),
			cluster.FileCSR(t, lab.CSR{Node: "ip-192-0-2-7.ec2.internal"}),
		}
		for _, request := range nearMisses {
			t.Cleanup(func() { cluster.Delete(t, cluster.CSRPath(request)) })
		}
		cluster.FileCSR(t, lab.CSR{Node: refused, As: lab.User("installer")})
		cluster.Deny(t, cluster.FileCSR(t, lab.CSR{Node: denied}))
		cluster.SimulateKubelet(t, lab.SimOptions{Name: greedy, ExtraSANs: []string{"*.example.com"}})
		nodes := []any{short, upper, lab.Object{"name": ec2, "addresses": []string{"192.0.2.7"}}, refused, denied, greedy}

		result := approve(t, cluster, nodes, lab.Object{"timeout": 3600})

		for node, want := range map[string][2]string{
			short:   {"near_name", `but "` + label + `" has .* kernel hostname.*hostnamectl set-hostname ` + short},
			upper:   {"near_name", "lower case"},
			ec2:     {"near_name", "ip-192-0-2-7.ec2.internal.* PrivateDnsName"},
			refused: {"refused", `rule client_requestor.* .extra_requestors: \["installer"\]`},
			denied:  {"denied", "was denied"},
			greedy:  {"refused", `rule protected_san.* wildcard.* .extra_sans: \["\*.example.com"\]`},
		} {
			f := findingFor(t, result, node)
			assert.Equal(t, want[0], result.Text("nodes", node))
			assert.Regexp(t, want[1], f.Text("summary")+" "+f.Text("fix"))
		}
		for _, request := range nearMisses {
			assert.Equal(t, lab.Pending, cluster.CSRState(t, request))
		}
	})
}

func TestCausesThatMayPassAreExplainedAtTheTimeout(t *testing.T) {
	onBothVersions(t, func(t *testing.T, cluster *lab.Cluster) {
		want := map[string][2]string{}
		for action, text := range map[lab.Action]string{lab.Reject: "connection refused", lab.Prohibit: "no route to host", lab.Drop: "timed out"} {
			host := lab.NewHost(t, lab.HostOptions{Hostname: newName()})
			host.Filter(t, action, lab.Inbound, 10250)
			kubelet := cluster.SimulateKubelet(t, lab.SimOptions{Host: host})
			cluster.Approve(t, kubelet.ClientCSR(t))
			cluster.Approve(t, kubelet.ServingCSR(t))
			kubelet.AwaitJoined(t)
			want[host.Hostname()] = [2]string{"unreachable", "certificates are issued, but the API server cannot reach its kubelet: .*" + text + ".* 10250"}
		}
		unregistered, selfSigned, deleted, uninitialized := newName(), newName(), newName(), newName()
		cluster.Approve(t, cluster.SimulateKubelet(t, lab.SimOptions{Name: unregistered, NeverRegister: true}).ClientCSR(t))
		want[unregistered] = [2]string{"not_registered", "has its client certificate .* has not registered"}
		cluster.SimulateKubelet(t, lab.SimOptions{Name: selfSigned, Serving: lab.SelfSigned})
		want[selfSigned] = [2]string{"no_serving_request", "x509.*serverTLSBootstrap"}
		// kubernetes#125813
		cluster.Create(t, "/api/v1/nodes", lab.Object{"metadata": lab.Object{"name": uninitialized},
			"spec": lab.Object{"taints": []lab.Object{{"key": "node.cloudprovider.kubernetes.io/uninitialized", "effect": "NoSchedule"}}}})
		want[uninitialized] = [2]string{"no_serving_request", "no IP.* cloud controller"}
		shortLived := cluster.SimulateKubelet(t, lab.SimOptions{Name: deleted, Serving: lab.NotServing})
		want[deleted] = [2]string{"deleted", "was registered, and then deleted"}

		run := startApprove(t, cluster, slices.Collect(maps.Keys(want)), lab.Object{"timeout": 25})
		shortLived.AwaitJoined(t)
		cluster.Delete(t, "/api/v1/nodes/"+deleted)
		result := run.Wait(t)

		for node, w := range want {
			f := findingFor(t, result, node)
			assert.Equal(t, w[0], result.Text("nodes", node))
			assert.Regexp(t, w[1], f.Text("summary")+" "+f.Text("fix"))
		}
	})
}

func TestACauseFromBeforeTheKubeletStartedIsNotDefinite(t *testing.T) {
	t.Parallel()
	cluster, name := lab.SharedCluster(t, "1.34"), newName()
	label, _, _ := strings.Cut(name, ".")
	before := time.Now().Add(-time.Minute)
	cluster.FileCSR(t, lab.CSR{Node: label})
	nextSecond()

	for started, definite := range map[time.Time]bool{before: true, time.Now(): false} {
		result := approve(t, cluster, []lab.Object{{"name": name, "kubelet_started": started.Format(time.RFC3339)}}, lab.Object{"timeout": 0})
		assert.Equal(t, "near_name", result.Text("nodes", name))
		assert.Equal(t, definite, findingFor(t, result, name).Bool("definite"))
	}
}

func TestTheApproverThatDeniedIsNamed(t *testing.T) {
	onBothVersions(t, func(t *testing.T, cluster *lab.Cluster) {
		sprayed, other := newName(), newName()
		deny := func(node, query, message string) {
			path := cluster.CSRPath(cluster.FileCSR(t, lab.CSR{Node: node, Serving: true}))
			request := cluster.Get(t, path)
			request["status"] = lab.Object{"conditions": []lab.Object{{"type": "Denied", "status": "True", "reason": "No", "message": message}}}
			_, err := cluster.Client(t, lab.Admin).Do(http.MethodPut, path+"/approval"+query, request)
			require.NoError(t, err)
		}
		deny(sprayed, "", "CSR not complying with kubelet-csr-approver validation process.")
		deny(other, "?fieldManager=gatekeeper", "Not today.")

		result := approve(t, cluster, []string{sprayed, other}, lab.Object{"timeout": 0})

		assert.Equal(t, "kubelet-csr-approver", findingFor(t, result, sprayed).Text("args", "approver"))
		assert.Contains(t, findingFor(t, result, sprayed).Text("fix"), "kubelet_csr_approver_enabled")
		assert.Equal(t, map[string]string{"1.34": "gatekeeper"}[cluster.Version], findingFor(t, result, other).Text("args", "approver"))
	})
}

func TestTheLifetimeThatARequestAsksForIsShown(t *testing.T) {
	t.Parallel()
	cluster, name := lab.SharedCluster(t, "1.34"), newName()
	plain := cluster.FileCSR(t, lab.CSR{Node: name})
	spec := cluster.Get(t, cluster.CSRPath(plain)).Object("spec")
	cluster.Delete(t, cluster.CSRPath(plain))
	spec["expirationSeconds"] = 315360000
	_, err := cluster.Client(t, lab.Bootstrap).Do(http.MethodPost, cluster.CSRPath(""), lab.Object{"metadata": lab.Object{"name": name}, "spec": spec})
	require.NoError(t, err)

	result := approve(t, cluster, []string{name}, lab.Object{"_ansible_check_mode": true})

	assert.Equal(t, 315360000, result.Objects("approved")[0].Int("expiration_seconds"))
	assert.Contains(t, result.Texts("report"), "Would approve "+name+" ("+name+", client, expirationSeconds 315360000)")
	assert.Equal(t, "csr.pending", findingFor(t, result, name).Text("id"))
}
