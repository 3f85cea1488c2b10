package inventory

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodejoin/tests/e2e/product"
	"nodejoin/tests/lab"
)

func playOwn(t *testing.T, version string, inventory lab.Inventory, playbook string, args ...string) result {
	t.Helper()
	path := filepath.Join(t.TempDir(), "own.yml")
	require.NoError(t, os.WriteFile(path, []byte(playbook), 0o600))
	return result{AnsibleRun: product.Collection(t, version).Playbook(t, inventory, append(args, path)...)}
}

// The second job has variables of its own, and the third is stopped before it has a report.
const threeJobs = `
- hosts: all
  gather_facts: false
  vars: {item: mine}
  tasks:
    - import_role: {name: nodejoin.openshift.join}
    - assert: {that: [nodejoin_result.passed, nodejoin_result.finished, "nodejoin_result.hosts | length == 2", "item == 'mine'"]}

    - block: [import_role: {name: nodejoin.openshift.diagnose}]
      vars: {nodejoin_timeout: 0, nodejoin_ca_hash: "sha256:0000000000000000000000000000000000000000000000000000000000000000"}
      ignore_errors: true
    - assert: {that: [not nodejoin_result.passed, nodejoin_result.finished, "nodejoin_result.findings[0].id == 'api.wrong_cluster'"]}

    - block:
        - include_role: {name: nodejoin.openshift.retire}
      rescue:
        - assert: {that: [not nodejoin_result.passed, not nodejoin_result.finished, "'nodejoin_retire=' in nodejoin_result.failures[inventory_hostname]"]}
        - assert: {that: ["nodejoin_result | sort == ['cluster', 'failures', 'findings', 'finished', 'hosts', 'job', 'left_out', 'passed']"]}
        - debug: {msg: "rescued {{ inventory_hostname }}"}
    - debug: {msg: "went on with {{ inventory_hostname }}"}
`

func TestRolesShareAPlayAndNeverEndIt(t *testing.T) {
	t.Parallel()
	for _, version := range []string{"2.14", "newest"} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			cluster := lab.SharedCluster(t, "1.34")
			master, worker := newMaster(t, cluster, "masters"), newWorker(t, cluster, "nodes")
			// Nothing can connect to it.
			database := lab.InventoryHost{Name: "database", Groups: []string{"db"}}

			run := playOwn(t, version, of(database, master, worker), threeJobs)

			require.Zero(t, run.Code, run.Output)
			assert.True(t, hasJoined(t, cluster, worker))
			assert.Equal(t, 2, strings.Count(run.Output, `"msg": "rescued `), run.Output)
			assert.Equal(t, 3, strings.Count(run.Output, `"msg": "went on with `), run.Output)
		})
	}
}

func TestARoleFailsOnlyTheHostsThatHaveAFault(t *testing.T) {
	t.Parallel()
	good, bad := bare(t, "nodes"), bare(t, "nodes")
	bad.Vars["nodejoin_name_override"] = "not_valid"
	inventory := of(bad, good)
	inventory.Vars["nodejoin_check_ports"] = false
	for id := range play(t, of(good), "preflight", "-e", "nodejoin_check_ports=false").errors() {
		inventory.Vars["nodejoin_ignore"] = append(inventory.Vars["nodejoin_ignore"].([]string), id)
	}

	file := filepath.Join(t.TempDir(), "report.json")

	run := playOwn(t, "2.20", inventory, `
- hosts: all
  gather_facts: false
  roles: [nodejoin.openshift.preflight]
  tasks:
    - debug: {msg: "{{ inventory_hostname }} goes on without {{ nodejoin_result.failures | join }}"}
    - include_role: {name: nodejoin.openshift.preflight}
    - assert: {that: nodejoin_result.passed}
`, "-e", "nodejoin_report_file="+file)

	assert.Equal(t, []string{bad.Name}, run.failed(), run.Output)
	assert.Contains(t, run.Output, good.Name+" goes on without "+bad.Name)
	text, err := os.ReadFile(file)
	require.NoError(t, err)
	assert.Contains(t, string(text), `"passed": false`, "the second job has not seen the host that failed")
}

// The master is the play's first host, and the second role's condition stops holding while it runs.
const someHosts = `
- hosts: masters:nodes
  gather_facts: false
  tasks:
    - import_role: {name: nodejoin.openshift.join}
      when: "'nodes' in group_names"
      tags: mine
    - assert: {that: [nodejoin_result.job == 'join', "nodejoin_result.left_out | map(attribute='host') | list == groups.masters"]}
      tags: mine
    - block:
        - import_role: {name: nodejoin.openshift.diagnose}
          when: nodejoin_result.passed and inventory_hostname == groups.nodes[0]
      vars: {nodejoin_timeout: 0}
      tags: mine
`

func TestARoleWorksOnTheHostsThatEnterIt(t *testing.T) {
	t.Parallel()
	cluster := lab.SharedCluster(t, "1.34")
	master, first, second := newMaster(t, cluster, "masters"), newWorker(t, cluster, "nodes"), newWorker(t, cluster, "nodes")

	run := playOwn(t, "2.16", of(master, first, second), someHosts, "--tags", "mine")

	assert.Equal(t, []bool{false, true, true}, []bool{hasJoined(t, cluster, master), hasJoined(t, cluster, first), hasJoined(t, cluster, second)})
	// Its kubelet is simulated, so it shows none running.
	assert.Equal(t, []string{first.Name}, run.failed(), run.Output)
	assert.NotContains(t, run.Output, "host.not_checked")
}

func TestNoBatchWritesOverTheReportOfAnother(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "report.json")

	run := playOwn(t, "2.20", of(bare(t, "nodes"), bare(t, "nodes")),
		`[{hosts: all, gather_facts: false, serial: 1, roles: [nodejoin.openshift.certificates]}]`, "-e", "nodejoin_report_file="+file)

	assert.NotZero(t, run.Code)
	assert.Contains(t, run.Output, "would write over the last one's nodejoin_report_file")
	text, err := os.ReadFile(file)
	require.NoError(t, err)
	assert.Contains(t, string(text), `"passed": false`)
}

func TestRetireFailsIfItsHostIsKeptOutOfTheRole(t *testing.T) {
	t.Parallel()
	cluster := lab.SharedCluster(t, "1.34")
	master, worker := newMaster(t, cluster, "masters"), newWorker(t, cluster, "nodes")

	run := playOwn(t, "2.20", of(master, worker), `[{hosts: all, gather_facts: false,
  roles: [{role: nodejoin.openshift.retire, when: "'masters' in group_names"}]}]`, "-e", "nodejoin_retire="+worker.Name)

	assert.Equal(t, []string{master.Name}, run.failed(), run.Output)
	assert.Contains(t, run.Output, "is in the inventory and not in this run")
}

func TestOneJobsVariablesNeverReachAnother(t *testing.T) {
	t.Parallel()
	for version, want := range map[string]string{"2.14": "to every job of the play: nodejoin_fail_on", "2.16": "api.not_asked"} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			host := bare(t, "nodes")

			run := playOwn(t, version, of(host), `[{hosts: all, gather_facts: false, roles: [nodejoin.openshift.certificates,
  {role: nodejoin.openshift.preflight, vars: {nodejoin_fail_on: never}}]}]`)

			assert.Equal(t, []string{host.Name}, run.failed(), run.Output)
			assert.Contains(t, run.Output, want)
		})
	}
}

func TestARoleRefusesAStrategyThatLetsHostsRunAhead(t *testing.T) {
	t.Parallel()
	cluster := lab.SharedCluster(t, "1.34")
	master, worker := newMaster(t, cluster, "masters"), newWorker(t, cluster, "nodes")

	run := playOwn(t, "2.20", of(master, worker), `[{hosts: all, gather_facts: false, strategy: free, roles: [nodejoin.openshift.join]}]`)

	assert.NotZero(t, run.Code, run.Output)
	assert.Contains(t, run.Output, "strategy: linear")
	assert.False(t, hasJoined(t, cluster, worker))
}
