package delivery

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodejoin/tests/lab"
)

// reportOf is what the sample's report looks like, without colours.
func reportOf(label string) string {
	return "\nreport of " + label + "\n  \"é\" \\ {{ 6 * 7 }}\na?[2Jb?c?\n"
}

const inventoryTasks = `
    - sample:
        <<: &asked
          _variables: [inventory_hostname, group_names, nested, absent, dangling, omitted, raw]
          _flags: [proxy, empty, absent]
        label: fast
      register: fast
    - sample: {<<: *asked, label: failed, fail: true}
      register: broken
      ignore_errors: true
    - sample: {<<: *asked, label: async}
      async: 100
      poll: 1
      register: job
    - sample: {_variables: [inventory_hostname, ansible_host]}
      run_once: true
      delegate_to: other
      register: delegated
    - sample: {label: hidden}
      no_log: true
    - assert:
        that:
          - lookup('vars', item).inventory | from_json == lookup('vars', item).got
          - "'nodejoin_rejoin' not in lookup('vars', item).ansible_facts"
          - "'_display' not in lookup('vars', item)"
      loop: [fast, broken, job, delegated]
    - assert:
        that:
          - fast.text | length == 11
          - nodejoin_version == 'sample' and nodejoin_rejoin is not defined
          - delegated.got.inventory_hostname == 'first'
          - delegated.got.ansible_host | default('first') == 'first'
          - "'intruder' not in groups.all"
    - debug: {msg: "sent {{ fast.inventory | replace('\"', '') }}"}
    - sample: {_flags: [mistyped]}
      ignore_errors: true
  vars:
    raw: !unsafe "{{ 6 * 7 }}"
`

func TestInventoryGoesBothWaysAndTheReportIsPrinted(t *testing.T) {
	onVersions(t, everyVersion, func(t *testing.T, c controller) {
		first := localHost(t, "first", map[string]any{
			"nested": map[string]any{"a": []any{"{{ inventory_hostname }}", 1}}, "dangling": []any{"{{ absent }}"}, "omitted": "{{ omit }}",
			"proxy": "http://u:passw0rd@{{ inventory_hostname }}", "empty": "{{ '' }}", "mistyped": "{{ 'passw0rd' | no_such_filter }}",
		})
		other := localHost(t, "other", map[string]any{"ansible_host": "192.0.2.9"})

		run := c.withSample(t, true).Playbook(t, lab.Inventory{Hosts: []lab.InventoryHost{first, other}}, playOf(t, inventoryTasks), "--limit=first")

		require.Zero(t, run.Code, run.Output)
		assert.Contains(t, run.Output, "sent {empty:false,group_names:[nodes],inventory_hostname:first,nested:{a:[first,1]},proxy:true,raw:{{ 6 * 7 }}}")
		for _, label := range []string{"fast", "failed", "async"} {
			assert.Equal(t, 1, strings.Count(run.Output, reportOf(label)), "%s in:\n%s", label, run.Output)
		}
		assert.Contains(t, run.Output, "The variable mistyped cannot be evaluated.")
		assert.NotContains(t, run.Output, "report of hidden")
		assert.NotContains(t, run.Output, "passw0rd")
	})
}

func TestUnreachableHostStillHasItsInventory(t *testing.T) {
	onVersions(t, "2.9 newest", func(t *testing.T, c controller) {
		run := c.withSample(t, true).Playbook(t, lab.Inventory{Hosts: []lab.InventoryHost{{Name: "gone"}}}, playOf(t, `
    - {sample: {_variables: [inventory_hostname]}, ignore_unreachable: true, register: result}
    - assert: {that: [result.unreachable, "(result.inventory | from_json).inventory_hostname == 'gone'"]}`))
		assert.Contains(t, run.Output, "All assertions passed")
	})
}

func TestReportHasColoursOnTheScreenOnlyAndKeepsOutOfAProgramsInput(t *testing.T) {
	onVersions(t, "2.9 newest", func(t *testing.T, c controller) {
		ansible, log := c.withSample(t, true), filepath.Join(t.TempDir(), "log")
		inventory := lab.Inventory{Hosts: []lab.InventoryHost{localHost(t, "first", nil)}}
		play := playOf(t, "\n    - sample: {label: x}")
		if c.dropin {
			var stdout, stderr bytes.Buffer
			cmd := ansible.Command(t, "ansible-playbook", "-i", ansible.WriteInventory(t, inventory), play)
			cmd.Env, cmd.Stdout, cmd.Stderr = append(cmd.Env, "ANSIBLE_STDOUT_CALLBACK=json"), &stdout, &stderr
			require.NoError(t, cmd.Run(), stderr.String())
			assert.JSONEq(t, stdout.String(), stdout.String(), "standard output is one JSON value")
			assert.Contains(t, "\n"+stderr.String(), reportOf("x"))
		}

		ansible.Env = append(ansible.Env, "ANSIBLE_FORCE_COLOR=true", "ANSIBLE_COLOR_OK=blue", "ANSIBLE_LOG_PATH="+log)
		assert.Contains(t, ansible.Playbook(t, inventory, play).Output, "report of x\n\x1b[0;31m  \"é\" \\ {{ 6 * 7 }}\x1b[0m\n\x1b[0;34ma?[2Jb?c?\x1b[0m\n")
		logged, err := os.ReadFile(log)
		require.NoError(t, err)
		assert.Contains(t, string(logged), reportOf("x")[1:])
	})
}

// privateMethods returns the methods that the plugin calls on itself and does not define.
func privateMethods(t *testing.T) (names []string) {
	source, err := os.ReadFile(pluginFile())
	require.NoError(t, err)
	for _, match := range regexp.MustCompile(`self\.(_\w+)\(`).FindAllStringSubmatch(string(source), -1) {
		// Ansible documents _execute_module for plugins, in spite of its name.
		if name := match[1]; name != "_execute_module" && !bytes.Contains(source, []byte("def "+name+"(")) && !slices.Contains(names, name) &&
			!bytes.Contains(source, []byte("self."+name+", ")) {
			names = append(names, name)
		}
	}
	require.Contains(t, names, "_low_level_execute_command")
	return names
}

func TestPrivateChangeInAnsibleCostsOnlyTheCache(t *testing.T) {
	onVersions(t, "2.9 newest", func(t *testing.T, c controller) {
		host := lab.NewHost(t, lab.HostOptions{})
		inventory := lab.Inventory{Hosts: []lab.InventoryHost{{Name: "unchanged", Host: host}}}
		for _, name := range privateMethods(t) {
			for _, change := range []string{"missing", "reshaped"} {
				inventory.Hosts = append(inventory.Hosts, lab.InventoryHost{Name: change + name, Host: host, Vars: map[string]any{change: name}})
			}
		}
		ansible := c.withSample(t, true)
		ansible.Env = append(ansible.Env, "ANSIBLE_CALLBACK_PLUGINS=testdata/future", "PYTHONDONTWRITEBYTECODE=1")

		run := ansible.Playbook(t, inventory, "-v", playOf(t, `
    - {sample: {label: "{{ inventory_hostname }}", trace: /etc/trace, _variables: [inventory_hostname]}, register: result}
    - assert: {that: ["result.inventory | from_json == result.got", "result.text | length == 11"]}`))

		require.Zero(t, run.Code, run.Output)
		var once []string
		for _, entry := range inventory.Hosts {
			once = append(once, "started "+entry.Name)
			assert.Contains(t, run.Output, reportOf(entry.Name))
		}
		assert.ElementsMatch(t, once, strings.Split(strings.TrimSpace(host.ReadFile(t, "/etc/trace")), "\n"))
		for _, name := range privateMethods(t) {
			assert.Equal(t, 2, strings.Count(run.Output, fmt.Sprintf("does not know this Ansible's %s, so", name)), name)
		}
		assert.Equal(t, len(once)-1, strings.Count(run.Output, "does not know this Ansible's"))
	})
}
