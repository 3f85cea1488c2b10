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

// kubelet_check refuses this name, so it gives no cause.
const explainUnchecked = `
- hosts: all
  gather_facts: false
  vars:
    ansible_facts: {nodejoin_node: {name: a_b}}
    nodejoin_approval:
      nodes: {a_b: denied}
      findings: [{summary: Of no node.}, {subject: other, summary: Of another.}, {subject: a_b, summary: It was denied.}]
  tasks:
    - import_tasks: `

func TestANodeThatCannotBeCheckedStillGetsTheClustersCause(t *testing.T) {
	t.Parallel()
	inventory := lab.Inventory{Hosts: []lab.InventoryHost{{Host: lab.NewHost(t, lab.HostOptions{})}}}
	path := filepath.Join(t.TempDir(), "explain.yml")
	require.NoError(t, os.WriteFile(path, []byte(explainUnchecked+product.CollectionDir(t)+"/playbooks/tasks/explain_node.yml\n"), 0o600))

	run := product.Collection(t, "2.20").Playbook(t, inventory, path)

	assert.Regexp(t, `"msg": "a_b has not joined \(denied\)\. It was denied\. On the node: .*no Node can be called`, run.Output)
}
