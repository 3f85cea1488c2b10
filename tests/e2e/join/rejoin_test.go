package join

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodejoin/tests/lab"
)

// markDown does what the node controller does once a kubelet has stopped reporting.
func markDown(t *testing.T, cluster *lab.Cluster, node string) {
	ready := cluster.Get(t, "/api/v1/nodes/"+node).Objects("status", "conditions")[0]
	ready["status"] = "Unknown"
	cluster.Patch(t, "/api/v1/nodes/"+node+"/status", lab.Object{"status": lab.Object{"conditions": []lab.Object{ready}}})
}

// keepReporting sends a node's heartbeats until the test ends: its status on 1.9, and its Lease on 1.34.
func keepReporting(t *testing.T, cluster *lab.Cluster, node string) {
	const leases = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases"
	path, beat := "/api/v1/nodes/"+node+"/status", func(now time.Time) lab.Object {
		return lab.Object{"status": lab.Object{"conditions": []lab.Object{{"type": "Ready", "status": "True", "lastHeartbeatTime": now.Format(time.RFC3339)}}}}
	}
	if cluster.Version != "1.9" {
		cluster.Create(t, leases, lab.Object{"metadata": lab.Object{"name": node}})
		path, beat = leases+"/"+node, func(now time.Time) lab.Object {
			return lab.Object{"spec": lab.Object{"renewTime": now.Format("2006-01-02T15:04:05.000000Z")}}
		}
	}
	client, done := cluster.Client(t, lab.Admin), make(chan struct{})
	t.Cleanup(func() { <-done })
	go func() {
		defer close(done)
		for ; t.Context().Err() == nil; time.Sleep(time.Second) {
			_, _ = client.Do(http.MethodPatch, path, beat(time.Now().UTC()))
		}
	}()
}

func liveNode(t *testing.T, cluster *lab.Cluster, options lab.SimOptions) *lab.SimKubelet {
	options.Name, options.HasClientCertificate = newName(), true
	if options.Serving == lab.Requested {
		options.Serving = lab.CASigned
	}
	kubelet := cluster.SimulateKubelet(t, options)
	kubelet.AwaitJoined(t)
	return kubelet
}

func TestRejoinNeedsTheOptionAndADeadKubelet(t *testing.T) {
	onBothVersions(t, func(t *testing.T, cluster *lab.Cluster) {
		host := lab.NewHost(t, lab.HostOptions{Hostname: newName()})
		nodes := []string{host.Hostname()}
		old := cluster.SimulateKubelet(t, lab.SimOptions{Host: host})
		old.Join(t)
		nextSecond()
		intruder := cluster.FileCSR(t, lab.CSR{Node: host.Hostname()})

		live := approve(t, cluster, nodes, lab.Object{"rejoin": true})
		requireJoined(t, live, nodes...)
		assert.Equal(t, []string{"existing_node"}, column(live.Objects("refused"), "rule"))

		old.Stop()
		without := approve(t, cluster, nodes, lab.Object{"timeout": 0})
		assert.Equal(t, "refused", without.Text("nodes", nodes[0]))
		assert.Contains(t, without.Text("msg"), "`rejoin: true`")
		require.Equal(t, lab.Pending, cluster.CSRState(t, intruder))

		nextSecond()
		cluster.SimulateKubelet(t, lab.SimOptions{Host: host}).ClientCSR(t)
		requireJoined(t, approve(t, cluster, nodes, lab.Object{"rejoin": true}), nodes...)
		assert.Equal(t, lab.Pending, cluster.CSRState(t, intruder))
	})
}

func TestRejoinGivesNoLiveNodesNameToASecondKey(t *testing.T) {
	onBothVersions(t, func(t *testing.T, cluster *lab.Cluster) {
		notReady, slow := liveNode(t, cluster, lab.SimOptions{NotReady: true}).Name, liveNode(t, cluster, lab.SimOptions{}).Name
		firewalled := liveNode(t, cluster, lab.SimOptions{Serving: lab.NotServing}).Name
		keepReporting(t, cluster, firewalled)
		args := through(t, cluster, func(w http.ResponseWriter, r *http.Request, api http.Handler) {
			if r.URL.Path == "/api/v1/nodes/"+slow+"/proxy/healthz" {
				pause(r.Context(), 6*time.Second)
			}
			api.ServeHTTP(w, r)
		})
		args["rejoin"], args["timeout"] = true, 0
		want := map[string]string{}
		for node, sign := range map[string]string{notReady: "answers", slow: "answers", firewalled: "reports"} {
			want[cluster.FileCSR(t, lab.CSR{Node: node})] = "wanted a Node that is down, found one whose kubelet " + sign
		}

		result := approve(t, cluster, []string{notReady, slow, firewalled}, args)

		got := map[string]string{}
		for _, refusal := range result.Objects("refused") {
			got[refusal.Text("csr")] = refusal.Text("detail")
			assert.Equal(t, lab.Pending, cluster.CSRState(t, refusal.Text("csr")))
		}
		assert.Equal(t, want, got)
	})
}

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

func TestEachNodeHasItsOwnSettings(t *testing.T) {
	onBothVersions(t, func(t *testing.T, cluster *lab.Cluster) {
		var nodes []lab.Object
		var want []string
		for _, rejoin := range []bool{true, false} {
			name := liveNode(t, cluster, lab.SimOptions{Serving: lab.NotServing}).Name
			markDown(t, cluster, name)
			client := cluster.FileCSR(t, lab.CSR{Node: name})
			serving := cluster.FileCSR(t, lab.CSR{Node: name, Serving: true, SANs: []string{name, "alias.example.org"}})
			if nodes = append(nodes, lab.Object{"name": name, "rejoin": rejoin}); rejoin {
				nodes[0]["extra_sans"], want = "alias.example.org", []string{client, serving}
			}
		}

		for _, forTheTask := range []bool{false, true} {
			result := approve(t, cluster, nodes, lab.Object{"rejoin": forTheTask, "_ansible_check_mode": true})

			assert.Equal(t, want, column(result.Objects("approved"), "csr"))
			assert.ElementsMatch(t, []string{"existing_node", "unknown_san"}, column(result.Objects("refused"), "rule"))
		}
	})
}

func TestANodeThatExpiredWhileOffIsToldToRejoinAndKeepsItsNode(t *testing.T) {
	t.Parallel()
	cluster, host := lab.SharedCluster(t, "1.34"), lab.NewHost(t, lab.HostOptions{})
	old := liveNode(t, cluster, lab.SimOptions{Host: host})
	old.Stop()
	markDown(t, cluster, old.Name)
	cluster.FileCSR(t, lab.CSR{Node: old.Name, As: lab.OpenShift4Bootstrapper})
	nextSecond()
	cluster.SimulateKubelet(t, lab.SimOptions{Name: old.Name, Host: host, As: lab.OpenShift4Bootstrapper}).ClientCSR(t)

	told := findingFor(t, approve(t, cluster, []string{old.Name}, lab.Object{"platform": "openshift4", "timeout": 0}), old.Name)

	assert.Contains(t, told.Text("summary"), "certificate has expired")
	assert.Contains(t, told.Text("fix"), "`rejoin: true`")
	assert.NotContains(t, strings.ToLower(told.Text("fix")), "delete")
	requireJoined(t, approve(t, cluster, []string{old.Name}, lab.Object{"platform": "openshift4", "rejoin": true}), old.Name)
}
