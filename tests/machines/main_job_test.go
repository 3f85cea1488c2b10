//go:build machines

package machines_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"nodejoin/tests/lab/machines"
)

// The README's way, from bare machines to a cluster whose logs can be read.
func TestTheMainJobOnKubeadm(t *testing.T) {
	t.Parallel()
	masters := []*machines.Machine{machines.New(t, machines.Options{})}
	workers := []*machines.Machine{machines.New(t, machines.Options{}), machines.New(t, machines.Options{})}
	inventory := machines.Inventory(masters, workers)
	bare := machines.Playbook(t, "2.20", inventory, "preflight")
	require.Zero(t, bare.Code, bare.Output)

	cluster := machines.Install(t, machines.ClusterOptions{Unapproved: true}, masters, workers)
	pods := map[string]string{}
	for _, m := range cluster.Machines() {
		pods[m.NodeName()] = cluster.RunPod(t, m.NodeName())
	}

	for i, version := range []string{"2.20", "newest"} {
		t.Run(version, func(t *testing.T) {
			if i > 0 {
				for _, m := range cluster.Machines() {
					m.Shell(t, "rm /var/lib/kubelet/pki/kubelet-server-*; systemctl restart kubelet")
				}
				cluster.AwaitHealthy(t)
			}
			for node, pod := range pods {
				_, err := cluster.TryKubectl("logs", pod)
				require.Error(t, err, "%s has no serving certificate yet", node)
			}
			for _, playbook := range []string{"preflight", "join", "diagnose", "wait_control_plane"} {
				run := machines.Playbook(t, version, inventory, playbook)
				require.Zero(t, run.Code, "%s:\n%s", playbook, run.Output)
			}
			for node, pod := range pods {
				require.Equal(t, "hello from "+node, cluster.Kubectl(t, "logs", pod))
			}
		})
	}
}
