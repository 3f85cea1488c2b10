package join

import (
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodejoin/tests/lab"
)

var nameCount atomic.Int32

// newName returns a node name whose first label no other test uses.
func newName() string { return fmt.Sprintf("node%d.example.com", nameCount.Add(1)) }

// onBothVersions runs a test against the shared cluster of each version.
func onBothVersions(t *testing.T, test func(*testing.T, *lab.Cluster)) {
	t.Parallel()
	for _, version := range lab.Versions {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			test(t, lab.SharedCluster(t, version))
		})
	}
}

func startApprove(t *testing.T, cluster *lab.Cluster, nodes any, more lab.Object) *lab.ModuleRun {
	args := lab.Object{"kubeconfig": cluster.AdminKubeconfig, "nodes": nodes, "timeout": 120}
	maps.Copy(args, more)
	return lab.StartModule(t, "csr_approve", args)
}

// watchedRun is a run on a host of its own, whose progress a test can wait for.
type watchedRun struct {
	*lab.ModuleRun
	host *lab.Host
}

func startWatched(t *testing.T, cluster *lab.Cluster, nodes any, more lab.Object) watchedRun {
	host, args := lab.NewHost(t, lab.HostOptions{}), lab.Object{"kubeconfig": cluster.AdminKubeconfig, "nodes": nodes, "timeout": 120}
	maps.Copy(args, more)
	return watchedRun{host.StartModule(t, "csr_approve", args), host}
}

func (r watchedRun) awaitProgress(t *testing.T, text string) {
	t.Helper()
	lab.Eventually(t, "the progress line "+text, func() error {
		if !r.host.Exists("/var/log/messages") || !strings.Contains(r.host.ReadFile(t, "/var/log/messages"), text) {
			return errors.New("it is not in the log")
		}
		return nil
	})
}

func approve(t *testing.T, cluster *lab.Cluster, nodes any, more lab.Object) lab.Object {
	return startApprove(t, cluster, nodes, more).Wait(t)
}

func requireJoined(t *testing.T, result lab.Object, names ...string) {
	t.Helper()
	require.False(t, result.Bool("failed"), result.String())
	for _, name := range names {
		require.Equal(t, "joined", result.Text("nodes", name))
	}
}

func column(rows []lab.Object, key string) []string {
	values := []string{}
	for _, row := range rows {
		values = append(values, row.Text(key))
	}
	return values
}

// nextSecond waits until the API, whose timestamps are whole seconds, will call the next request newer.
func nextSecond() {
	time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(1010 * time.Millisecond)))
}

func TestCheckModeThenApplyThenRepeat(t *testing.T) {
	onBothVersions(t, func(t *testing.T, cluster *lab.Cluster) {
		name := newName()
		kubelet := cluster.SimulateKubelet(t, lab.SimOptions{Name: name})
		request := kubelet.ClientCSR(t)
		cluster.Patch(t, cluster.CSRPath(request), `{"metadata":{"labels":{"keep":"me"}}}`)
		nodes := []string{strings.ToUpper(name)}

		dry := approve(t, cluster, nodes, lab.Object{"_ansible_check_mode": true})
		assert.True(t, dry.Bool("changed"))
		assert.False(t, dry.Bool("failed"))
		assert.Equal(t, []string{request}, column(dry.Objects("approved"), "csr"))
		assert.Contains(t, dry.Texts("report"), "Would approve "+request+" ("+name+", client)")
		assert.Equal(t, "approvable", dry.Text("nodes", name))
		require.Equal(t, lab.Pending, cluster.CSRState(t, request))

		applied := approve(t, cluster, nodes, nil)
		requireJoined(t, applied, name)
		assert.Equal(t, []string{"client", "serving"}, column(applied.Objects("approved"), "kind"))
		assert.NoError(t, cluster.KubeletHealth(name))
		assert.Equal(t, "me", cluster.Get(t, cluster.CSRPath(request)).Text("metadata", "labels", "keep"))

		for _, check := range []bool{false, true} {
			again := approve(t, cluster, nodes, lab.Object{"_ansible_check_mode": check})
			requireJoined(t, again, name)
			assert.False(t, again.Bool("changed"))
			assert.Empty(t, again.Objects("findings"))
		}
	})
}

func TestNodesJoinAsTheyComeHoweverTheyGetTheirCertificates(t *testing.T) {
	onBothVersions(t, func(t *testing.T, cluster *lab.Cluster) {
		late, neverAsks, notReady, helped := newName(), newName(), newName(), newName()
		other := cluster.SimulateKubelet(t, lab.SimOptions{Name: helped, ServingAfter: time.Second})
		cluster.Approve(t, other.ClientCSR(t))
		run := startApprove(t, cluster, []string{late, neverAsks, notReady, helped}, nil)
		cluster.SimulateKubelet(t, lab.SimOptions{Name: late, StartAfter: 2 * time.Second})
		cluster.SimulateKubelet(t, lab.SimOptions{Name: neverAsks, Serving: lab.CASigned})
		cluster.SimulateKubelet(t, lab.SimOptions{Name: notReady, NotReady: true})

		result := run.Wait(t)

		requireJoined(t, result, late, neverAsks, notReady, helped)
		assert.Len(t, result.Objects("approved"), 6)
		assert.NotContains(t, column(result.Objects("approved"), "csr"), other.ClientCSR(t))
	})
}

func TestOnlyTheNewestOfManyStaleRequestsIsApproved(t *testing.T) {
	onBothVersions(t, func(t *testing.T, cluster *lab.Cluster) {
		name := newName()
		var stale []string
		for range 13 {
			stale = append(stale, cluster.FileCSR(t, lab.CSR{Node: name}))
		}
		nextSecond()
		cluster.SimulateKubelet(t, lab.SimOptions{Name: name}).ClientCSR(t)

		for _, approvals := range []int{2, 0} {
			result := approve(t, cluster, []string{name}, lab.Object{"rejoin": approvals == 0})
			requireJoined(t, result, name)
			assert.Len(t, result.Objects("approved"), approvals)
			assert.Empty(t, result.Objects("refused"))
			assert.ElementsMatch(t, stale, findingFor(t, result, name).Texts("args", "requests"))
			assert.Equal(t, 13, result.Int("backlog", "older"))
			assert.Regexp(t, `\d+ more requests are pending .* 13 superseded`, result.Text("msg"))
		}
		for _, request := range stale {
			assert.Equal(t, lab.Pending, cluster.CSRState(t, request))
		}
	})
}

func TestOldKubeletsServingRequestIsApprovedBeforeItsNodeExists(t *testing.T) {
	t.Parallel()
	cluster, name := lab.SharedCluster(t, "1.9"), newName()
	kubelet := cluster.SimulateKubelet(t, lab.SimOptions{Name: name, ExtraSANs: []string{"172.17.0.1", "10.130.0.1", "fe80::1", "169.254.0.1"}})
	cluster.Approve(t, kubelet.ClientCSR(t))
	request := kubelet.ServingCSR(t)
	require.False(t, cluster.Exists(t, "/api/v1/nodes/"+name))

	result := approve(t, cluster, []string{name}, nil)

	requireJoined(t, result, name)
	assert.Equal(t, []string{request}, column(result.Objects("approved"), "csr"))
}

func TestRefusedServingRequestIsJudgedAgainWhenItsNodeChanges(t *testing.T) {
	t.Parallel()
	cluster, name := lab.SharedCluster(t, "1.34"), newName()
	kubelet := cluster.SimulateKubelet(t, lab.SimOptions{Name: name, ExtraSANs: []string{"203.0.113.77"}})
	run := startWatched(t, cluster, []string{name}, lab.Object{"fail_fast": false})
	request := kubelet.ServingCSR(t)
	run.awaitProgress(t, "refused: "+name)
	require.Equal(t, lab.Pending, cluster.CSRState(t, request))

	cluster.Patch(t, "/api/v1/nodes/"+name+"/status", lab.Object{"status": lab.Object{"addresses": []lab.Object{
		{"type": "InternalIP", "address": kubelet.Address.String()}, {"type": "ExternalIP", "address": "203.0.113.77"},
	}}})

	requireJoined(t, run.Wait(t), name)
}

func TestBadNodeListFailsBeforeAnyConnection(t *testing.T) {
	t.Parallel()
	for want, nodes := range map[string]any{
		"a.example.com is listed twice (items 1 and 3)": "a.example.com,b.example.com,A.example.com",
		`"under_score" cannot be a node's name`:         []string{"under_score"},
		"item 2 is empty":                               []any{"a", nil},
		`unknown option "adresses"`:                     []lab.Object{{"name": "a", "adresses": "192.0.2.1"}},
		"must hold SHA-256 digests":                     []lab.Object{{"name": "a", "pending_keys": "abc"}},
		`clock of "a" must look like`:                   []lab.Object{{"name": "a", "clock": "noon"}},
		"10001 nodes are listed":                        strings.Repeat("a,", 10001),
	} {
		result := lab.RunModule(t, "csr_approve", lab.Object{"nodes": nodes, "kubeconfig": "/nonexistent"})
		assert.True(t, result.Bool("failed"))
		assert.Contains(t, result.Text("msg"), want)
	}
	assert.False(t, lab.RunModule(t, "csr_approve", lab.Object{"nodes": []string{}}).Bool("failed"))
}
