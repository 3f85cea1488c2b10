//go:build machines

package machines_test

import (
	"net/http"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodejoin/tests/lab"
	"nodejoin/tests/lab/machines"
)

// Three masters run beside one other cluster at most: on a busy machine, etcd and the controllers lose their leaders.
func TestOnAQuietMachine(t *testing.T) {
	t.Run("three masters are kept working", func(t *testing.T) {
		t.Parallel()
		keepThreeMasters(t)
	})
	t.Run("meanwhile", func(t *testing.T) {
		t.Parallel()
		t.Run("three masters are replaced", replaceMasters)
		// This one mostly waits, and takes the time that is left.
		t.Run("a worker has local proxies for the API and DNS", useLocalProxies)
	})
}

// The first master's address is the cluster's endpoint, which no other master may have in its certificate.
func keepThreeMasters(t *testing.T) {
	cluster := machines.NewCluster(t, machines.ClusterOptions{Masters: 3, Unapproved: true})
	inventory, last := cluster.Inventory(), cluster.Masters[2]

	for _, playbook := range []string{"join", "wait_control_plane"} {
		run := machines.Playbook(t, "2.20", inventory, playbook)
		require.Zero(t, run.Code, "%s:\n%s", playbook, run.Output)
	}
	takeOverFromASharedToken(t, cluster)
	for _, playbook := range []string{"preflight", "diagnose"} {
		run := play(t, inventory, playbook)
		assert.Empty(t, run.ids(), run.Output)
	}

	assert.Equal(t, []string{"retire.endpoint"}, retire(t, inventory, cluster.Master().Name).ids())

	renewMastersAsPrinted(t, cluster)
	repairThreeMasters(t, cluster)

	// Only the other masters' services are left to approve.
	cluster.Master().Shell(t, "systemctl stop nodejoin-renewals")
	last.Shell(t, "rm "+kubeletPKI+"/kubelet-server-*"+restartKubelet)
	last.Await(t, "test -e "+kubeletPKI+"/kubelet-server-current.pem")
	cluster.Master().Shell(t, "systemctl start nodejoin-renewals")

	// The other two keep the cluster up, so the broken master alone fails.
	last.Shell(t, `sed -i '/^    - kube-apiserver$/a\    - --bogus=1' /etc/kubernetes/manifests/kube-apiserver.yaml`)
	last.Await(t, "grep -q bogus /var/log/pods/*kube-apiserver*/kube-apiserver/[3-9].log")
	run := play(t, inventory, "diagnose")
	assert.Equal(t, []string{"pod.crashing"}, run.ids(), run.Output)
	assert.Equal(t, []string{last.Name}, failedHosts(run.Output))
	run.keep(t, "diagnose-one-of-three-masters")
}

// takeOverFromASharedToken starts with the cluster's objects as version 1.1.0 left them, and ends with the service on each master.
func takeOverFromASharedToken(t *testing.T, cluster *machines.Cluster) {
	first, lost, last := cluster.Masters[0], cluster.Masters[1], cluster.Masters[2]
	require.False(t, first.RunModule(t, "renewal_roster", nil).Bool("failed"))
	_, err := cluster.Request(http.MethodPost, "/api/v1/namespaces/nodejoin/secrets", lab.Object{
		"type": "kubernetes.io/service-account-token", "metadata": lab.Object{
			"name": "nodejoin-renewals", "labels": lab.Object{"app.kubernetes.io/managed-by": "nodejoin"},
			"annotations": lab.Object{"kubernetes.io/service-account.name": "nodejoin-renewals"},
		},
	})
	require.NoError(t, err)

	runRenewals(t, cluster.Inventory(), "--limit", lost.Name)

	shared := first.Shell(t, adminKubectl+" -n nodejoin get secret nodejoin-renewals -o jsonpath={.data.token} | base64 -d")
	stolen := renewalToken(t, lost)
	require.NoError(t, useToken(first, shared), "the masters that were left out may need it")

	// The only master that has the service leaves the inventory.
	lost.Shell(t, "systemctl stop nodejoin-renewals")
	rest := play(t, machines.Inventory([]*machines.Machine{first, last}, nil), "certificates")
	assert.NotZero(t, rest.Code)
	followRenewalRemedy(t, first, renewalFinding(t, rest, "renewal.master_silent", lost.Name).Remedy)
	runRenewals(t, cluster.Inventory())

	tokens := []string{renewalToken(t, first), renewalToken(t, lost), renewalToken(t, last)}
	assert.Len(t, slices.Compact(slices.Sorted(slices.Values(tokens))), 3)
	awaitRevoked(t, first, shared)
	awaitRevoked(t, first, stolen)
}
