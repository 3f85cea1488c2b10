package join

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodejoin/tests/e2e/product"
	"nodejoin/tests/lab"
)

func TestEachHostsVariablesDecideOnlyItsOwnNode(t *testing.T) {
	t.Parallel()
	for ansible, kubernetes := range map[string]string{"2.20": "1.34", "2.9": "1.9"} {
		t.Run(ansible, func(t *testing.T) {
			t.Parallel()
			cluster := lab.SharedCluster(t, kubernetes)
			inventory := lab.Inventory{
				Vars:      lab.Object{"nodejoin_kubeconfig": cluster.AdminKubeconfig, "nodejoin_verify_kubelet": false, "nodejoin_timeout": 0},
				GroupVars: map[string]map[string]any{"new_workers": {"nodejoin_rejoin": true}},
			}
			requests := map[string]string{}
			for _, entry := range []lab.InventoryHost{
				{Name: "own-first", Groups: []string{"workers"}, Vars: lab.Object{"nodejoin_rejoin": true}},
				{Name: "own-refused", Groups: []string{"workers"}, Vars: lab.Object{"nodejoin_rejoin": false}},
				{Name: "own-by-group", Groups: []string{"new_workers"}},
			} {
				entry.Host = lab.NewHost(t, lab.HostOptions{Hostname: entry.Name})
				cluster.Create(t, "/api/v1/nodes", lab.Object{"metadata": lab.Object{"name": entry.Name}, "spec": lab.Object{"externalID": entry.Name}, "status": lab.Object{
					"conditions": []lab.Object{{"type": "Ready", "status": "Unknown", "lastHeartbeatTime": "2020-01-01T00:00:00Z"}},
				}})
				requests[entry.Name] = cluster.FileCSR(t, lab.CSR{Node: entry.Name})
				inventory.Hosts = append(inventory.Hosts, entry)
			}
			inventory.Hosts[1].Vars["nodejoin_platform"], inventory.Hosts[0].Vars["nodejoin_platform"] = "openshift3", "kubernetes"
			run := product.Playbook(t, ansible, inventory, "join")
			assert.NotZero(t, run.Code)
			assert.Contains(t, run.Output, "nodejoin_platform is for the whole cluster")
			assert.Equal(t, lab.Pending, cluster.CSRState(t, requests["own-first"]))

			delete(inventory.Hosts[1].Vars, "nodejoin_platform")
			run = product.Playbook(t, ansible, inventory, "join")

			assert.NotEqual(t, lab.Pending, cluster.CSRState(t, requests["own-first"]), run.Output)
			assert.NotEqual(t, lab.Pending, cluster.CSRState(t, requests["own-by-group"]))
			assert.Equal(t, lab.Pending, cluster.CSRState(t, requests["own-refused"]))
		})
	}
}

// Any use of become on the controller fails, since the inventory names a program for it that does.
func TestOpenShift4sKubeconfigIsTheUsersOwnAndTakesNoBecome(t *testing.T) {
	t.Parallel()
	for _, version := range []string{"2.20", "2.9", "2.6"} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			cluster, home := lab.SharedCluster(t, "1.34"), t.TempDir()
			require.NoError(t, os.Mkdir(home+"/.kube", 0o700))
			require.NoError(t, os.WriteFile(home+"/.kube/config", []byte(cluster.KubeconfigText(t, lab.Admin)), 0o600))
			worker := lab.NewHost(t, lab.HostOptions{})
			cluster.SimulateKubelet(t, lab.SimOptions{Host: worker}).ClientCSR(t)
			inventory := lab.Inventory{
				Hosts: []lab.InventoryHost{{Host: worker, Groups: []string{"new_workers"}, Vars: lab.Object{"ansible_become": false}}},
				Vars: lab.Object{
					"openshift_kubeconfig_path": "~/.kube/config",
					"ansible_become":            true, "ansible_become_user": "nobody", "ansible_become_exe": "/bin/false",
				},
			}
			ansible, playbook := lab.NewAnsible(t, version), filepath.Join(product.Dropin(t), "join.yml")
			if version == "2.20" {
				ansible, playbook = product.Collection(t, version), "nodejoin.openshift.join"
			}
			ansible.Env = append(ansible.Env, "HOME="+home)

			run := ansible.Playbook(t, inventory, "--become", playbook)

			require.Zero(t, run.Code, run.Output)
			assert.NoError(t, cluster.KubeletHealth(worker.Hostname()))
		})
	}
}
