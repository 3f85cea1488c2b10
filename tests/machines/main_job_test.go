//go:build machines

package machines_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"nodejoin/tests/e2e/product"
	"nodejoin/tests/lab"
	"nodejoin/tests/lab/machines"
)

// yamlInventory writes one with the groups control_plane and workers, and no variable of ours.
func yamlInventory(t *testing.T, master *machines.Machine, workers ...*machines.Machine) string {
	group := func(members ...*machines.Machine) lab.Object {
		hosts := lab.Object{}
		for _, m := range members {
			hosts[m.Name] = m.In().Vars
		}
		return lab.Object{"hosts": hosts}
	}
	text, err := yaml.Marshal(lab.Object{"all": lab.Object{"children": lab.Object{"control_plane": group(master), "workers": group(workers...)}}})
	require.NoError(t, err)
	path := filepath.Join(t.TempDir(), "hosts.yml")
	require.NoError(t, os.WriteFile(path, text, 0o600))
	return path
}

// The README's way, from bare machines to a cluster whose logs can be read. One worker joins by kubeadm, and one by enroll.
func TestTheMainJobOnKubeadm(t *testing.T) {
	t.Parallel()
	master, joined, enrolled := machines.New(t, machines.Options{}), machines.New(t, machines.Options{}), machines.New(t, machines.Options{})
	inventory := yamlInventory(t, master, joined, enrolled)
	// The shell's kubeconfig is another cluster's throughout.
	elsewhere := machines.Shared(t)
	run := func(t *testing.T, version, playbook string, args ...string) string {
		t.Helper()
		ansible := unpipelined(product.Collection(t, version))
		ansible.Env = append(ansible.Env, "KUBECONFIG="+elsewhere.Kubeconfig())
		run := ansible.Run(t, "ansible-playbook", append(args, "-i", inventory, "--become", "nodejoin.openshift."+playbook)...)
		require.Zero(t, run.Code, "%s:\n%s", playbook, run.Output)
		return run.Output
	}
	assert.Contains(t, run(t, "2.20", "preflight"), "Cluster: none was seen.")

	cluster := machines.Install(t, machines.ClusterOptions{Unapproved: true}, []*machines.Machine{master}, []*machines.Machine{joined})
	t.Log(run(t, "2.20", "enroll", "--limit", enrolled.Name))
	assert.Empty(t, requestsFor(t, elsewhere, enrolled.NodeName()))
	pods := map[string]string{}
	for _, m := range append(cluster.Machines(), enrolled) {
		pods[m.NodeName()] = cluster.RunPod(t, m.NodeName())
	}

	for i, version := range []string{"2.20", "newest"} {
		t.Run(version, func(t *testing.T) {
			if i > 0 {
				onEach(t, cluster.Machines(), "rm /var/lib/kubelet/pki/kubelet-server-*; systemctl restart kubelet")
				cluster.AwaitHealthy(t)
			}
			for _, m := range cluster.Machines() {
				_, err := cluster.TryKubectl("logs", pods[m.NodeName()])
				require.Error(t, err, "%s has no serving certificate yet", m.Name)
			}
			for _, playbook := range []string{"preflight", "join", "diagnose", "wait_control_plane"} {
				assert.Contains(t, run(t, version, playbook), "Cluster: https://"+master.Address.String()+":6443, v1.34")
			}
			for node, pod := range pods {
				require.Equal(t, "hello from "+node, cluster.Kubectl(t, "logs", pod))
			}
		})
	}
}
