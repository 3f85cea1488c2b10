package main

import (
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"nodejoin/internal/netpath"
	"nodejoin/pkg/ansible"
)

func TestNestedResultsAreDocumentedKeyForKey(t *testing.T) {
	documented := map[string][]string{}
	var add func(prefix string, returns []ansible.Return)
	add = func(prefix string, returns []ansible.Return) {
		for _, r := range returns {
			documented[prefix] = append(documented[prefix], r.Name)
			add(prefix+"."+r.Name, r.Contains)
		}
	}
	for _, m := range program().Modules {
		add(m.Name, m.Returns)
	}
	for path, value := range map[string]any{
		"port_check.targets": netpath.Target{},
		"port_check.probes":  netpath.Path{},
	} {
		var keys []string
		for _, field := range reflect.VisibleFields(reflect.TypeOf(value)) {
			if key, _, _ := strings.Cut(field.Tag.Get("json"), ","); key != "" && key != "-" {
				keys = append(keys, key)
			}
		}
		assert.ElementsMatch(t, keys, documented[path], path)
	}
}
