//go:build machines

package machines_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodejoin/tests/e2e/product"
	"nodejoin/tests/lab"
	"nodejoin/tests/lab/machines"
)

// ownPlay leaves the master out. The machines have no Python, so its own commands are raw.
const ownPlay = `
- hosts: nodes
  become: true
  gather_facts: false
  tasks:
    - import_role: {name: nodejoin.openshift.enroll}
    - assert: {that: [nodejoin_result.passed, "nodejoin_result.hosts[0].status == 'ok'"]}

    - raw: systemctl disable --now kubelet
    - block:
        - import_role: {name: nodejoin.openshift.diagnose}
        - fail: {msg: A stopped kubelet has passed.}
      vars: {nodejoin_timeout: 0}
      rescue:
        - assert: {that: "nodejoin_result.failures[inventory_hostname] is match('kubelet.not_running')"}
        - include_role: {name: nodejoin.openshift.repair}
          vars: {nodejoin_timeout: 300}
    - assert: {that: [nodejoin_result.passed, "nodejoin_result.repairs[0].id == 'kubelet.not_running'"]}
    - raw: systemctl is-active kubelet

    - include_role: {name: nodejoin.openshift.retire}
      vars: {nodejoin_retire: "{{ ansible_play_hosts }}"}
    - debug: {msg: "The play has gone on after {{ nodejoin_result.retired[0].name }} left."}
`

// The cluster is its own, for the reasons of TestAWorkerLeaves.
func TestAUsersOwnPlayAddsBreaksRepairsAndRetiresAWorker(t *testing.T) {
	t.Parallel()
	cluster := machines.NewCluster(t, machines.ClusterOptions{})
	for _, c := range []struct {
		name, version string
		source        func(lab.T) string
		byRunner      bool
	}{
		{"from the tarball, by ansible-playbook", "2.14", product.Tarball, false},
		{"from git, by ansible-runner", "2.20", product.GitURL, true},
	} {
		t.Run(c.name, func(t *testing.T) {
			worker, ansible := machines.New(t, machines.Options{}), unpipelined(product.Install(t, c.version, c.source(t)))
			inventory, playbook := ansible.WriteInventory(t, cluster.InventoryWith(worker)), filepath.Join(ansible.Dir, "site.yml")
			require.NoError(t, os.WriteFile(playbook, []byte(ownPlay), 0o600))
			command := []string{"ansible-playbook", "--inventory", inventory, playbook}
			if c.byRunner {
				ansible.UseRunner(t)
				command = []string{"python", "-m", "ansible_runner", "run", ansible.Dir, "--inventory", inventory, "--playbook", playbook}
			}

			run := ansible.Run(t, command[0], command[1:]...)

			t.Log("\n" + run.Output)
			require.Zero(t, run.Code)
			assert.Contains(t, run.Output, "REPAIRED kubelet.not_running")
			assert.Contains(t, run.Output, "The play has gone on after "+worker.Name+" left.")
			assert.NotContains(t, run.Output, "WARNING]")
			requireRetired(t, cluster, worker)
		})
	}
}
