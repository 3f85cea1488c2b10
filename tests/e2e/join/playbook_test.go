package join

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodejoin/tests/e2e/product"
	"nodejoin/tests/lab"
	"nodejoin/tests/lab/cloudmock"
)

func TestMain(m *testing.M) { lab.Main(m) }

func TestJoinGoesOnWithoutAnAbsentAndAnUnreachableHost(t *testing.T) {
	t.Parallel()
	for _, version := range []struct{ ansible, kubernetes string }{{"2.20", "1.34"}, {"2.6", "1.9"}} {
		t.Run(version.ansible, func(t *testing.T) {
			t.Parallel()
			cluster := lab.SharedCluster(t, version.kubernetes)
			master := lab.NewHost(t, lab.HostOptions{Hostname: "Play-Master.Example.COM"})
			renamed := lab.NewHost(t, lab.HostOptions{Hostname: "play-worker"})
			absent := lab.NewHost(t, lab.HostOptions{Hostname: "play-absent.example.com"})
			master.WriteFile(t, "/etc/origin/master/admin.kubeconfig", cluster.KubeconfigText(t, lab.Admin))
			cluster.SimulateKubelet(t, lab.SimOptions{Host: master}).ClientCSR(t)
			cluster.SimulateKubelet(t, lab.SimOptions{Host: renamed, Name: "play-override.example.com"}).ClientCSR(t)
			inventory := lab.Inventory{
				Hosts: []lab.InventoryHost{
					{Name: "down", Groups: []string{"masters", "nodes"}},
					{Name: "master", Host: master, Groups: []string{"masters", "nodes"}},
					{Name: "renamed", Host: renamed, Groups: []string{"new_nodes"},
						Vars: map[string]any{"openshift_kubelet_name_override": "Play-Override.example.com"}},
					{Name: "absent", Host: absent, Groups: []string{"nodes"}},
					{Name: "balancer", Groups: []string{"lb"}},
				},
				Vars: map[string]any{"nodejoin_timeout": 20},
			}

			run := product.Playbook(t, version.ansible, inventory, "join", "-v")

			assert.NotZero(t, run.Code)
			assert.Regexp(t, `down +master,node +- +- +error: host.unreachable`, run.Output)
			assert.Regexp(t, `fatal: \[absent\]: FAILED! .*kubelet.not_running`, run.Output)
			assert.Contains(t, run.Output, "From the API: play-absent.example.com has not asked for a certificate")
			assert.Regexp(t, `master +: .* failed=0`, run.Output)
			assert.Regexp(t, `renamed +: .* failed=0`, run.Output)
			assert.Contains(t, run.Output, "not for their roles: balancer.")
			assert.NotContains(t, run.Output, "WARNING]")
			assert.NoError(t, cluster.KubeletHealth("play-master.example.com"))
			assert.NoError(t, cluster.KubeletHealth("play-override.example.com"))
		})
	}
}

func TestJoinInCheckModeApprovesNothing(t *testing.T) {
	t.Parallel()
	cluster := lab.SharedCluster(t, "1.34")
	worker := lab.NewHost(t, lab.HostOptions{Hostname: "play-check.example.com"})
	request := cluster.SimulateKubelet(t, lab.SimOptions{Host: worker}).ClientCSR(t)
	// OpenShift 4's inventory: no masters, and a kubeconfig on the controller.
	inventory := lab.Inventory{
		Hosts: []lab.InventoryHost{{Host: worker, Groups: []string{"new_workers"}}},
		Vars:  map[string]any{"openshift_kubeconfig_path": cluster.AdminKubeconfig},
	}

	run := product.Playbook(t, "2.16", inventory, "join", "--check", "--diff")

	require.Zero(t, run.Code, run.Output)
	_, afterDiff, _ := strings.Cut(run.Output, "+"+request+" (play-check.example.com, client): Approved")
	assert.Contains(t, afterDiff, "1 request would be approved", run.Output)
	assert.Equal(t, lab.Pending, cluster.CSRState(t, request))
}

func TestNodeNamesFollowsTheInventorysVariables(t *testing.T) {
	t.Parallel()
	host := lab.NewHost(t, lab.HostOptions{Hostname: "Kernel.example.com"})
	metadata := cloudmock.AWS(cloudmock.Instance{Hostname: "ip-192-0-2-27.corp.example.com", Zone: "eu-west-1a", PrivateIP: "192.0.2.27"})
	inventory := lab.Inventory{
		Hosts: []lab.InventoryHost{
			{Name: "spray1", Host: host, Groups: []string{"kube_control_plane"}},
			{Name: "spray2", Host: host, Groups: []string{"kube_node"}, Vars: map[string]any{"kube_override_hostname": "chosen"}},
			{Name: "shift1", Host: host, Groups: []string{"nodes"}},
			{Name: "shift2", Host: host, Groups: []string{"nodes"}, Vars: map[string]any{"openshift_cloudprovider_kind": "aws"}},
		},
		Vars: map[string]any{"nodejoin_metadata_url": lab.ServeHTTP(t, metadata)},
	}

	run := product.Playbook(t, "2.9", inventory, "node_names")

	require.Zero(t, run.Code, run.Output)
	assert.Regexp(t, `spray1 +spray1 +name_override`, run.Output)
	assert.Regexp(t, `spray2 +chosen `, run.Output)
	assert.Regexp(t, `shift1 +kernel.example.com +kernel hostname`, run.Output)
	assert.Regexp(t, `shift2 +ip-192-0-2-27.eu-west-1.compute.internal +derived`, run.Output)
}

func TestNodeNamesWithoutAnInventoryShowsThisHost(t *testing.T) {
	t.Parallel()
	run := product.Collection(t, "2.20").Run(t, "ansible-playbook", "nodejoin.openshift.node_names")
	require.Zero(t, run.Code, run.Output)
	assert.Regexp(t, `localhost +\S+ +kernel hostname`, run.Output)
}
