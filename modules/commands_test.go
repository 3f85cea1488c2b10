package main

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodejoin/internal/diagnosis"
	"nodejoin/internal/host"
	"nodejoin/internal/host/hosttest"
	"nodejoin/internal/inventory"
	"nodejoin/pkg/ansible"
)

var hostCommands = []string{"diagnose", "certificates", "preflight", "repair"}

func typeOn(m host.Machine, line string) (code int, stdout, stderr string) {
	p := ansible.Program{Name: "nodejoin", Modules: modules(m), Commands: commands(m), SettingsFile: m.Path(defaultSettingsFile)}
	// Another process would not have the staged machine.
	for i := range p.Commands {
		p.Commands[i].Detached = false
	}
	var out, errs bytes.Buffer
	code = p.Main(strings.Fields("nodejoin "+line), nil, &out, &errs)
	return code, out.String(), errs.String()
}

func TestHelpListsTheCommandsAndHidesTheModules(t *testing.T) {
	m := hosttest.Host{Hostname: "w1"}.Machine(t)
	listed := func(line string) (names []string) {
		code, stdout, _ := typeOn(m, line)
		assert.Zero(t, code, line)
		for _, match := range regexp.MustCompile(`(?m)^  (\w+)(  | \()`).FindAllStringSubmatch(stdout, -1) {
			names = append(names, match[1])
		}
		return names
	}
	assert.Equal(t, append(hostCommands, "explain"), listed("--help"))
	assert.Contains(t, listed("--modules"), "kubelet_check")
	assert.NotContains(t, listed("--modules"), "repair_apply")
	assert.Subset(t, listed("repair --help"), []string{"kubeconfig", "ignore", "warn_days"})
}

func TestEachOptionOfACommandIsAVariable(t *testing.T) {
	for _, option := range commandVariables {
		assert.Contains(t, inventory.Names, variablePrefix+option)
	}
}

func TestACommandRefusesBadInputBeforeItLooks(t *testing.T) {
	m := hosttest.Host{Hostname: "w1"}.Machine(t)
	for _, c := range []struct {
		words, says string
		code        int
	}{
		{"--dry-run", "--dry-run", 2},
		{"check", "key=value", 2},
		{"warn_day=4", `Did you mean "warn_days"?`, 1},
		{"warn_days=soon", "option warn_days", 1},
		{"roles=boss", "option roles", 1},
		{"fail_on=always", "option fail_on", 1},
		{"node_ip=eth0", "option node_ip", 1},
	} {
		for _, name := range hostCommands {
			code, stdout, stderr := typeOn(m, name+" "+c.words)
			assert.Equal(t, c.code, code, name, c.words)
			assert.Contains(t, stdout+stderr, c.says, name)

			code, stdout, _ = typeOn(m, name+" --json "+c.words)
			var result clusterResult
			require.NoError(t, json.Unmarshal([]byte(stdout), &result), stdout)
			assert.Equal(t, c.code, code, name, c.words)
			assert.True(t, result.Failed && !result.Passed, stdout)
		}
	}
	code, _, stderr := typeOn(m, "diagnos")
	assert.Equal(t, 2, code)
	assert.Contains(t, stderr, `Did you mean "diagnose"?`)
}

func TestACommandNeedsRootWhateverFailOnSays(t *testing.T) {
	m := hosttest.Host{Hostname: "w1"}.Machine(t)
	m.Unprivileged = true
	for _, name := range hostCommands {
		code, stdout, _ := typeOn(m, name+" fail_on=never")
		assert.Equal(t, 1, code, name)
		assert.Contains(t, stdout, name+" needs root")
	}
}

func TestACommandGivesOneVerdictAsTextAsJSONAndAsItsExitCode(t *testing.T) {
	m := hosttest.Host{Hostname: "W1"}.Machine(t)
	for options, want := range map[string]int{"": 1, "fail_on=never": 0, "ignore=no.such_id": 1} {
		code, stdout, _ := typeOn(m, "certificates "+options)
		assert.Equal(t, want, code, options)
		assert.Contains(t, stdout, "ERROR cert.none on w1")
		assert.NotContains(t, stdout, "ansible")

		code, stdout, stderr := typeOn(m, "certificates --json "+options)
		var keys map[string]any
		var result clusterResult
		require.NoError(t, json.Unmarshal([]byte(stdout), &keys), stdout)
		require.NoError(t, json.Unmarshal([]byte(stdout), &result))
		assert.Equal(t, want, code, options)
		assert.Equal(t, want == 0, result.Passed, options)
		assert.Equal(t, "cert.none", result.Findings[0].ID)
		assert.Subset(t, slices.Collect(maps.Keys(keys)), []string{"finished", "time", "cluster", "hosts", "certificates"})
		assert.Equal(t, strings.HasPrefix(options, "ignore"), strings.Contains(stderr, "no.such_id"), stderr)
	}
}

func TestAHostShowsItsOwnRoles(t *testing.T) {
	const manifests = "/etc/kubernetes/manifests/"
	for want, files := range map[string]map[string]string{
		"node":   nil,
		"master": {manifests + "kube-apiserver.yaml": ""},
	} {
		variables, err := ownVariables(t.Context(), hosttest.Host{Hostname: "h", Files: files}.Machine(t))
		require.NoError(t, err)
		assert.Equal(t, want, variables["nodejoin_roles"])
	}
}

func TestOnlyAClockThatSystemdCallsSynchronizedCountsAsSuch(t *testing.T) {
	for status, want := range map[string]bool{
		"System clock synchronized: yes\n  NTP service: active\n": true,
		"     NTP enabled: yes\nNTP synchronized: yes\n":          true,
		"     NTP enabled: yes\nNTP synchronized: no\n":           false,
		"": false,
	} {
		var b diagnosis.ByHand
		b.AskWhetherClockIsSynced(t.Context(), host.Machine{Run: func(context.Context, string, ...string) (string, error) { return status, nil }})
		assert.Equal(t, want, b.ClockSynced, status)
	}
}
