package main

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"nodejoin/internal/inventory"
)

// jobFiles returns all that is generated from the declaration of the jobs and their variables.
func jobFiles(t *testing.T) map[string]string {
	plays := map[string][]string{}
	files := map[string]string{"docs/variables.md": variablesPage(), "plugins/plugin_utils/declared.py": pluginTables()}
	for _, job := range inventory.Jobs {
		if plays[job.Name] = job.Plays; job.Summary == "" {
			continue
		}
		role := "roles/" + job.Name + "/"
		files[role+"meta/argument_specs.yml"] = yamlFile(t, map[string]any{"argument_specs": map[string]any{"main": argumentSpec(job)}})
		files[role+"meta/main.yml"] = yamlFile(t, map[string]any{"allow_duplicates": true})
		files[role+"tasks/main.yml"] = fmt.Sprintf(roleTasks, generatedNote, job.Summary, job.Name)
		files[role+"README.md"] = fmt.Sprintf("<!-- %[1]s -->\n# nodejoin.openshift.%[2]s\n\n%[3]s. The manual describes [the job](../../docs/%[2]s.md), "+
			"[its variables](../../docs/variables.md) and [how to use the roles](../../docs/roles.md).\n", generatedNote, job.Name, job.Summary)
	}
	files["playbooks/templates/generated.j2"] = fmt.Sprintf("{# %s #}\n{%% set groups_of = %s %%}\n{%% set plays = %s %%}\n",
		generatedNote, jsonText(inventory.Groups), jsonText(plays))
	return files
}

// roleTasks includes the job, so that a task which runs once does so on a host that has entered the role.
const roleTasks = `---
# %s
- name: %s
  ansible.builtin.include_role:
    name: nodejoin.openshift.job
    tasks_from: in_a_role.yml
  vars:
    nodejoin__job: %s
    nodejoin__in_a_role: true
  register: nodejoin__entered
`

func yamlFile(t *testing.T, content any) string {
	var b strings.Builder
	encoder := yaml.NewEncoder(&b)
	encoder.SetIndent(2)
	require.NoError(t, encoder.Encode(content))
	return "---\n# " + generatedNote + "\n" + b.String()
}

var (
	backquoted  = regexp.MustCompile("`([^`]*)`")
	sentenceEnd = regexp.MustCompile(`\. ([A-Z` + "`" + `])`)
)

// ansibleDoc gives each sentence a line of its own, in Ansible's markup.
func ansibleDoc(text string) []string {
	return strings.Split(backquoted.ReplaceAllString(sentenceEnd.ReplaceAllString(text, ".\n$1"), "C($1)"), "\n")
}

// argumentSpec lists no choices, since Ansible would refuse spellings of them that the jobs accept.
func argumentSpec(job inventory.Job) map[string]any {
	options := map[string]any{}
	for _, v := range inventory.Declared {
		if !v.IsReadBy(job.Name) {
			continue
		}
		option, text := map[string]any{"type": v.Type}, v.Meaning
		if v.Default != nil {
			option["default"] = v.Default
		} else if v.Otherwise != "" {
			text += " The default is " + v.Otherwise + "."
		}
		if v.Scope != inventory.OfHost {
			text += " It has one value for the whole cluster."
		}
		option["description"], options[v.Name] = ansibleDoc(text), option
	}
	return map[string]any{
		"short_description": job.Summary, "author": collection.Author, "version_added": since20, "options": options,
		"description": ansibleDoc(fmt.Sprintf("%s. It works on those hosts of the play that have the role %s. "+
			"It leaves its verdict in `nodejoin_result`, and then fails each host that has a fault. The play needs the strategy `linear`.",
			job.Summary, strings.Join(job.Plays, " or "))),
	}
}

func declaredNames() (names []string) {
	for _, v := range inventory.Declared {
		names = append(names, v.Name)
	}
	return names
}

func pluginTables() string {
	var b strings.Builder
	quoted := func(items []string, separator string) string {
		return `"` + strings.Join(items, `",`+separator+`"`) + `"`
	}
	python := map[bool]string{true: "True", false: "False"}
	fmt.Fprintf(&b, "%s\"\"\"The jobs, their variables, and the groups that give a host its roles.\"\"\"\n\n"+
		"from __future__ import absolute_import, division, print_function\n\n__metaclass__ = type\n\n", strings.TrimPrefix(collection.Header, shebang))
	lists := map[string][]string{
		"VARIABLES": inventory.Names, "FLAGS": inventory.Flags, "SETTINGS": inventory.Settings, "RESULTS": inventory.Results,
	}
	for _, name := range slices.Sorted(maps.Keys(lists)) {
		fmt.Fprintf(&b, "%s = [\n    %s,\n]\n", name, quoted(lists[name], "\n    "))
	}
	b.WriteString("OWN = [name for name in VARIABLES if name.startswith(\"nodejoin_\")]\nGROUPS = {\n")
	for _, role := range slices.Sorted(maps.Keys(inventory.Groups)) {
		fmt.Fprintf(&b, "    %q: [%s],\n", role, quoted(inventory.Groups[role], " "))
	}
	b.WriteString("}\nJOBS = {\n")
	for _, job := range inventory.Jobs {
		fmt.Fprintf(&b, "    %q: {\"plays\": [%s], \"needs_api\": %s, \"changes\": %s},\n", job.Name, quoted(job.Plays, " "), python[job.NeedsAPI], python[job.Changes])
	}
	return b.String() + "}\n"
}

func variablesPage() string {
	var b strings.Builder
	fmt.Fprintf(&b, "<!-- %s -->\n# Variables\n\n", generatedNote)
	b.WriteString("Every variable is optional, but for `retire`'s list. A bad value stops its host, or the whole run, before anything is signed.\n" +
		"With `-e`, a list is `a,b` or `[a,b]`. `ansible-doc -t role nodejoin.openshift.JOB` shows one job's variables.\n\n" +
		"The prefix `nodejoin_` is nodejoin's own. If a host has a variable with it that is not listed here, the job names it and the nearest\n" +
		"right one. `join`, `enroll`, `renewals`, `repair` and `retire` then stop, and the others warn. A task's registered result may have any name.\n")
	for _, ofHost := range []bool{true, false} {
		if ofHost {
			b.WriteString("\n## For each host\n\nEach host or group can have its own value, so set one that widens what is approved only where it is needed.\n")
		} else {
			b.WriteString("\n## For the whole cluster\n\nIf you set one of these on only some hosts, it holds for all. If two hosts of the run have different values,\n" +
				"the job stops and names them.\n")
		}
		b.WriteString("\n| Variable | Jobs | Default | Meaning |\n|---|---|---|---|\n")
		for _, v := range inventory.Declared {
			if (v.Scope == inventory.OfHost) != ofHost {
				continue
			}
			jobs, fallback := "all", v.Otherwise
			if i := slices.IndexFunc(inventory.Jobs, func(j inventory.Job) bool { return !v.IsReadBy(j.Name) }); len(v.Jobs) == len(inventory.Jobs)-1 {
				jobs = "all but " + inventory.Jobs[i].Name
			} else if v.Jobs != nil {
				jobs = strings.Join(v.Jobs, ", ")
			}
			if v.Default != nil {
				fallback = fmt.Sprintf("`%v`", v.Default)
			}
			fmt.Fprintf(&b, "| `%s` | %s | %s | %s |\n", v.Name, jobs, fallback, v.Meaning)
		}
	}
	return b.String()
}
