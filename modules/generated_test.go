package main

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodejoin/internal/distro"
	"nodejoin/internal/finding"
	"nodejoin/pkg/ansible"
	"nodejoin/tools/pack"
)

var update = flag.Bool("update", false, "write the generated files (make docs)")

const generatedNote = "Generated from the Go source by `make docs`. Do not edit."

const shebang = "#!/usr/bin/python\n"

var collection = ansible.Collection{
	Name:   "nodejoin.openshift",
	Author: "The nodejoin maintainers",
	Header: shebang + "# Copyright: the nodejoin maintainers\n" +
		"# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)\n# " + generatedNote + "\n",
}

func TestGeneratedFilesAreCurrent(t *testing.T) {
	p := program()
	p.SettingsFile = defaultSettingsFile
	files := map[string]string{"docs/findings.md": findingsPage(), "docs/modules/README.md": modulesPage(p)}
	maps.Copy(files, jobFiles(t))
	var routes, connected strings.Builder
	ignores := "plugins/action/nodejoin.py action-plugin-docs # it serves every module, through meta/runtime.yml\n"
	for _, m := range p.Modules {
		stub, err := p.DocStub(m, collection)
		require.NoError(t, err)
		files["plugins/modules/"+m.Name+".py"] = stub
		ignores += "plugins/modules/" + m.Name + ".py validate-modules:invalid-documentation # it wants a GitHub account as the author\n"
		if !m.Private {
			files["docs/modules/"+m.Name+".md"] = "<!-- " + generatedNote + " -->\n" + p.Markdown(m)
		}
		fragments, err := p.DocFragments(m, ansible.Collection{Name: collection.Name, Header: strings.TrimPrefix(collection.Header, shebang)})
		require.NoError(t, err)
		for name, text := range fragments {
			path := "plugins/doc_fragments/" + name + ".py"
			require.Equal(t, cmp.Or(files[path], text), text, "%s has other options under this name", m.Name)
			files[path] = text
		}
		fmt.Fprintf(&routes, "    %s:\n      action_plugin: nodejoin.openshift.nodejoin\n", m.Name)
		if connects(t, p, m) {
			fmt.Fprintf(&connected, "    - %s\n", m.Name)
		}
	}
	for _, name := range []string{"cluster_check", "port_check"} {
		fmt.Fprintf(&routes, "    %s:\n      tombstone:\n        removal_version: 2.0.0\n"+
			"        warning_text: Run the playbook nodejoin.openshift.preflight instead.\n", name)
	}
	files["tests/sanity/ignore-2.14.txt"], files["tests/sanity/ignore-2.20.txt"] = ignores, ignores
	files["meta/runtime.yml"] = fmt.Sprintf("---\n# %s\nrequires_ansible: \">=2.14.0\"\naction_groups:\n  api:\n%splugin_routing:\n  modules:\n%s",
		generatedNote, &connected, &routes)

	for name, want := range files {
		path := filepath.Join("..", name)
		if *update {
			require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
			require.NoError(t, os.WriteFile(path, []byte(want), 0o644))
		}
		got, _ := os.ReadFile(path)
		assert.True(t, want == string(got), "%s is stale: run `make docs`", name)
	}
	for _, pattern := range []string{"plugins/modules/*.py", "plugins/doc_fragments/*.py", "docs/modules/*"} {
		found, err := filepath.Glob("../" + pattern)
		require.NoError(t, err)
		for _, path := range found {
			_, generated := files[strings.TrimPrefix(path, "../")]
			assert.True(t, generated, "%s belongs to no module: delete it", path)
		}
	}
}

func TestBinaryHasTheCollectionsVersion(t *testing.T) {
	want, err := pack.Version("..")
	require.NoError(t, err)
	assert.Equal(t, want, program().Version)
}

// connects reports whether a module, private or not, takes the options of the action group.
func connects(t *testing.T, p ansible.Program, m ansible.Module) bool {
	m.Private = false
	fragments, err := p.DocFragments(m, collection)
	require.NoError(t, err)
	return fragments["connection"] != ""
}

func modulesPage(p ansible.Program) string {
	var b strings.Builder
	fmt.Fprintf(&b, "<!-- %s -->\n# Modules\n\n| Module | What it does |\n|---|---|\n", generatedNote)
	for _, m := range p.Modules {
		if !m.Private {
			fmt.Fprintf(&b, "| [`%s`](%s.md) | %s. |\n", m.Name, m.Name, m.Summary)
		}
	}
	return b.String()
}

func findingsPage() string {
	var b strings.Builder
	fmt.Fprintf(&b, "<!-- %s -->\n# Findings\n\n", generatedNote)
	b.WriteString("The ids are stable: list them in `nodejoin_ignore`, or in a module's `ignore`. A finding is an error unless its entry says otherwise.\n" +
		"The severity `unknown` means that a check could not be made, which is never a pass.\n\n" +
		"A remedy is *proven* on a distribution if the tests stage the fault on real machines, follow its steps as printed, and see it go.\n" +
		"A finding with those very steps has `proven: true`. One that is *repaired* is proven through [`repair`](repair.md), which may apply it.\n")
	area := ""
	for _, kind := range finding.Catalog() {
		if prefix, _, _ := strings.Cut(kind.ID, "."); prefix != area {
			area = prefix
			fmt.Fprintf(&b, "\n## %s\n\n", area)
		}
		severity := fmt.Sprintf(" (%s)", kind.Severity)
		if kind.Severity == finding.Error {
			severity = ""
		}
		fmt.Fprintf(&b, "- `%s`%s: %s%s\n", kind.ID, severity, kind.Meaning, proofOf(kind.ID))
	}
	return b.String()
}

// proofOf gives the strongest proof that one of a kind's remedies has.
func proofOf(id string) string {
	on := func(lines []string) (names []string) {
		for _, line := range lines {
			if rest, is := strings.CutPrefix(line, id+" on "); is {
				name, _, _ := strings.Cut(rest, ": ")
				names = append(names, name)
			}
		}
		return slices.Compact(slices.Sorted(slices.Values(names)))
	}
	if names := on(distro.Repaired()); len(names) > 0 {
		return " **Repaired on " + finding.List(names) + ".**"
	} else if names := on(distro.Proven()); len(names) > 0 {
		return " **Proven on " + finding.List(names) + ".**"
	}
	return ""
}
