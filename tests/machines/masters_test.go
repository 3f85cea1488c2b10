//go:build machines

package machines_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodejoin/tests/lab/machines"
)

// The first master's address is the cluster's endpoint, which no other master may have in its certificate.
func TestAClusterOfThreeMasters(t *testing.T) {
	cluster := machines.NewCluster(t, machines.ClusterOptions{Masters: 3, Unapproved: true})
	inventory, last := cluster.Inventory(), cluster.Masters[2]

	for _, playbook := range []string{"join", "wait_control_plane", "renewals"} {
		run := machines.Playbook(t, "2.20", inventory, playbook)
		require.Zero(t, run.Code, "%s:\n%s", playbook, run.Output)
	}
	for _, playbook := range []string{"preflight", "diagnose"} {
		run := play(t, inventory, playbook)
		assert.Empty(t, run.ids(), run.Output)
	}

	// Only the other masters' services are left to approve.
	cluster.Master().Shell(t, "systemctl stop nodejoin-renewals")
	last.Shell(t, "rm "+kubeletPKI+"/kubelet-server-*"+restartKubelet)
	last.Await(t, "test -e "+kubeletPKI+"/kubelet-server-current.pem")

	// The other two keep the cluster up, so the broken master alone fails.
	last.Shell(t, `sed -i '/^    - kube-apiserver$/a\    - --bogus=1' /etc/kubernetes/manifests/kube-apiserver.yaml`)
	last.Await(t, "grep -q bogus /var/log/pods/*kube-apiserver*/kube-apiserver/[3-9].log")
	run := play(t, inventory, "diagnose")
	assert.Equal(t, []string{"pod.crashing"}, run.ids(), run.Output)
	assert.Equal(t, []string{last.Name}, failedHosts(run.Output))
	run.keep(t, "diagnose-one-of-three-masters")
}
