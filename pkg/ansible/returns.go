package ansible

import (
	"cmp"
	"fmt"
	"strings"

	yaml "go.yaml.in/yaml/v2"
)

func (m Module) returnDocs() yaml.MapSlice {
	var keys, facts []Return
	for _, r := range m.Returns {
		if r.Fact {
			facts = append(facts, r)
		} else {
			keys = append(keys, r)
		}
	}
	if len(facts) > 0 {
		keys = append(keys, Return{Name: "ansible_facts", Doc: "Facts set on the host.", Type: "dict", When: "success", Contains: facts})
	}
	return returnDocs(keys)
}

func returnDocs(returns []Return) yaml.MapSlice {
	docs := yaml.MapSlice{}
	for _, r := range returns {
		entry := yaml.MapSlice{{Key: "description", Value: markup(r.Doc)}, {Key: "returned", Value: r.when()}, {Key: "type", Value: r.Type}}
		add := func(present bool, key string, value any) {
			if present {
				entry = append(entry, yaml.MapItem{Key: key, Value: value})
			}
		}
		add(r.Type == "list" && r.Contains != nil, "elements", "dict")
		add(r.Sample != nil, "sample", r.Sample)
		add(r.Since != "", "version_added", r.Since)
		add(r.Contains != nil, "contains", returnDocs(r.Contains))
		docs = append(docs, yaml.MapItem{Key: r.Name, Value: entry})
	}
	return docs
}

// returnTable writes a row for each key, and then for those inside it.
func returnTable(b *strings.Builder, prefix string, returns []Return) {
	for _, r := range returns {
		name := prefix + r.Name
		if r.Fact {
			name = "ansible_facts." + name
		}
		fmt.Fprintf(b, "| `%s` | %s | %s | %s |\n", name, r.Type, r.when(), cell(r.Doc+since(r.Since)))
		if r.Type == "list" {
			name += "[]"
		}
		returnTable(b, name+".", r.Contains)
	}
}

func (r Return) when() string { return cmp.Or(r.When, "always") }

// since is a sentence to add to a description, or nothing.
func since(version string) string {
	if version == "" {
		return ""
	}
	return " New in " + version + "."
}
