package inventory

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodejoin/tests/e2e/product"
	"nodejoin/tests/lab"
)

func (r result) roles() map[string]string {
	roles := map[string]string{}
	for _, row := range r.Hosts {
		roles[row.Host] = fmt.Sprint(row.Roles)
	}
	for _, h := range r.LeftOut {
		roles[h.Host] = h.Reason
	}
	return roles
}

func TestUsualGroupsAndTheVariableGiveRolesAndTheRestAreNamed(t *testing.T) {
	t.Parallel()
	for _, version := range []string{"2.6", "2.14", "2.20"} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			host := lab.NewHost(t, lab.HostOptions{})
			in := func(name, group string, roles any) lab.InventoryHost {
				entry := lab.InventoryHost{Name: name, Host: host, Groups: []string{group}}
				if roles != nil {
					entry.Vars = lab.Object{"nodejoin_roles": roles}
				}
				return entry
			}
			inventory := of(in("database", "db", nil), in("a", "k8s-control-plane", nil), in("b", "Controlplane", nil), in("c", "k8s_workers", nil),
				in("d", "gpu", "node"), in("e", "worker", []string{"master", "etcd"}), in("spare", "worker", []string{}), in("balancer", "lb", nil),
				in("limited", "worker", nil))

			run := playOn(t, version, nil, inventory, "node_names", "--limit", "all:!limited")

			require.Zero(t, run.Code, run.Output)
			assert.Equal(t, map[string]string{
				"a": "[master]", "b": "[master]", "c": "[node]", "d": "[node]", "e": "[master etcd]",
				"database": "no_role", "spare": "no_role", "balancer": "other_role", "limited": "limit",
			}, run.roles())
			assert.Contains(t, run.Output, "Nothing was done or checked for database, since")
			for _, name := range []string{"database", "spare", "balancer", "limited"} {
				assert.Regexp(t, `(?m)^Left out.*\b`+name+`\b`, run.Output)
			}
		})
	}
}

func TestKubespraysGroupVarsAreLoaded(t *testing.T) {
	t.Parallel()
	for _, version := range []string{"2.9", "2.20"} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			master, reflector := bare(t, "kube-master"), bare(t, "calico_rr")
			inventory := of(master, reflector)
			inventory.Vars["nodejoin_check_ports"] = false
			inventory.GroupVars = map[string]map[string]any{
				"k8s_cluster":        {"kube_override_hostname": "{{ inventory_hostname }}.k8s.example.com", "kube_pods_subnet": "10.233.64.0/18"},
				"kube_control_plane": {"kube_override_hostname": "head"},
			}
			run := playOn(t, version, nil, inventory, "preflight")
			assert.Equal(t, []string{"head", reflector.Name + ".k8s.example.com"}, []string{run.Hosts[0].NodeName, run.Hosts[1].NodeName}, run.Output)
			assert.NotContains(t, run.errors(), "net.overlap")

			inventory.GroupVars["k8s_cluster"]["kube_pods_subnet"] = master.Host.Address.String() + "/16"
			assert.Contains(t, playOn(t, version, nil, inventory, "preflight").errors(), "net.overlap")
		})
	}
}

func TestKubespraysHostsAreReachedThroughItsBastionOverSSH(t *testing.T) {
	t.Parallel()
	gate, node := lab.NewHost(t, lab.HostOptions{}), lab.NewHost(t, lab.HostOptions{})
	bastion, server := gate.StartSSH(t, lab.SSHOptions{}), node.StartSSH(t, lab.SSHOptions{})
	// The node has no ssh arguments of its own, and an address that leads to it only from the bastion.
	gate.AppendFile(t, "/etc/hosts", node.Address.String()+" inner.invalid\n")
	ansible := product.Collection(t, "2.20")
	dir := filepath.Dir(ansible.WriteInventory(t, of(
		lab.InventoryHost{Name: "bastion", SSH: bastion, Groups: []string{"bastion"}},
		lab.InventoryHost{Name: "node1", SSH: server, Groups: []string{"kube_node"}},
	)))
	vars := lab.Object{}
	text, err := os.ReadFile(dir + "/host_vars/node1.json")
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(text, &vars))
	vars["ansible_host"], vars["ansible_ssh_args"] = "inner.invalid", fmt.Sprint(vars["ansible_ssh_common_args"], " -o HostKeyAlias=", node.Address)
	delete(vars, "ansible_ssh_common_args")
	require.NoError(t, os.WriteFile(dir+"/host_vars/node1.json", []byte(vars.String()), 0o600))
	ansible.Env = append(ansible.Env, "ANSIBLE_PIPELINING=true", "ANSIBLE_SSH_TRANSFER_METHOD=piped")

	run := ansible.Run(t, "ansible-playbook", "-i", dir+"/hosts", "nodejoin.openshift.node_names")

	require.Zero(t, run.Code, run.Output)
	assert.Regexp(t, `node1 +node1 +name_override`, run.Output)
	assert.Contains(t, bastion.Log(), "Accepted publickey")
	assert.Zero(t, bastion.Sessions(), "nothing runs on the bastion")
}

func TestAnotherStrategyLeavesNoSlowHostOut(t *testing.T) {
	t.Parallel()
	quick, slow := bare(t, "nodes"), bare(t, "nodes")
	slow.Vars["nodejoin_name_override"] = "{{ lookup('pipe', 'sleep 1; echo not_valid') }}"
	inventory := of(quick, slow)
	inventory.Vars["nodejoin_check_ports"] = false

	run := playOn(t, "2.20", []string{"ANSIBLE_STRATEGY=free"}, inventory, "preflight")

	assert.Len(t, run.Hosts, 2, run.Output)
	assert.Equal(t, []string{slow.Name}, run.errors()["name.invalid"])
}

func TestAnInventoryThatGivesNothingToDoFails(t *testing.T) {
	t.Parallel()
	ansible := product.Collection(t, "2.20")
	hosts := ansible.WriteInventory(t, of(bare(t, "nodes"), lab.InventoryHost{Name: "database", Groups: []string{"db"}}))
	empty := filepath.Join(t.TempDir(), "empty")
	require.NoError(t, os.WriteFile(empty, []byte("[nodes]\n"), 0o600))
	for want, args := range map[string][]string{
		"There is no inventory at":     {"-i", hosts + "z"},
		"has no host":                  {"-i", empty},
		"none of these has it":         {"-i", hosts, "--limit", "database"},
		"nodejoin_hosts names no host": {"-i", hosts, "-e", "nodejoin_hosts=mistyped"},
	} {
		file := filepath.Join(t.TempDir(), "report.json")
		require.NoError(t, os.WriteFile(file, []byte(`{"passed": true}`), 0o600))
		run := ansible.Run(t, "ansible-playbook", append(args, "-e", "nodejoin_report_file="+file, "nodejoin.openshift.certificates")...)
		text, err := os.ReadFile(file)
		require.NoError(t, err)
		assert.Contains(t, string(text), `"passed": false`, want)
		assert.NotZero(t, run.Code, want)
		assert.Contains(t, run.Output, want)
	}
	listed := ansible.Run(t, "ansible-playbook", "-i", hosts, "--list-hosts", "nodejoin.openshift.enroll")
	assert.Zero(t, listed.Code, listed.Output)
}
