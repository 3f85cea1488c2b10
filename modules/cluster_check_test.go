package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/netip"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodejoin/internal/finding"
	"nodejoin/internal/host/hosttest"
	"nodejoin/internal/netpath"
	"nodejoin/internal/preflight"
	"nodejoin/internal/report"
	"nodejoin/pkg/ansible"
)

type clusterResult struct {
	Failed, Passed bool
	Msg            string
	Findings       []finding.Finding
	Hosts          []report.Row
	Report         []string
}

// prepareCheck returns a function that runs the module on an arguments file, as Ansible does.
func prepareCheck(t testing.TB, module ansible.Module, args any) func() clusterResult {
	data, err := json.Marshal(args)
	require.NoError(t, err)
	path := filepath.Join(t.TempDir(), "args")
	require.NoError(t, os.WriteFile(path, data, 0o600))
	return func() (result clusterResult) {
		var out bytes.Buffer
		ansible.Program{Name: "nodejoin", Modules: []ansible.Module{module}}.Main([]string{module.Name, path}, nil, &out, io.Discard)
		require.NoError(t, json.Unmarshal(out.Bytes(), &result))
		return result
	}
}

func checkedHost(i int, findings ...finding.Finding) map[string]any {
	name, address := fmt.Sprintf("worker%d.example.com", i), netip.AddrFrom4([4]byte{198, 18, byte(i >> 8), byte(i)})
	return map[string]any{
		"changed": false, "failed": false, "msg": "0 errors.", "findings": append([]finding.Finding{}, findings...),
		"host": preflight.Host{
			Label: name, Name: name, URLName: name, Roles: preflight.Roles{"node"}, Platform: "openshift3",
			Address: address, Addresses: []netip.Addr{address}, Listen: []netpath.Port{{Port: 10250, Service: "kubelet"}},
			Clock: preflight.Clock{Asked: 1.7e9, Started: 1.7e9 + 1, Ended: 1.7e9 + 2},
		},
	}
}

func TestClusterCheckTakesResultsInEveryForm(t *testing.T) {
	stale := finding.Finding{ID: "dns.no_record", Severity: finding.Error, Summary: "From before the peers were known."}
	blocked := map[string]any{"findings": []finding.Finding{{ID: "port.blocked", Severity: finding.Error, Summary: "{{ 6 * 7 }} \x1b[2J"}}}
	results := []any{checkedHost(1, stale), map[string]any{"skipped": true}, checkedHost(1), blocked}
	text, err := json.Marshal(map[string]any{"a": results})
	require.NoError(t, err)
	for _, hosts := range []any{[]any{map[string]any{"label": "a", "results": results}}, map[string]any{"a": results}, string(text)} {
		result := prepareCheck(t, clusterCheck, map[string]any{"hosts": hosts})()
		assert.True(t, result.Failed)
		assert.Equal(t, `On a: { { 6 * 7 }} \x1b[2J`, result.Msg)
		assert.Equal(t, []string{"port.blocked"}, result.Hosts[0].Findings)
	}

	result := prepareCheck(t, clusterCheck, map[string]any{"hosts": []any{checkedHost(1), checkedHost(2)}})()
	assert.True(t, result.Passed)
	assert.Equal(t, []string{
		"HOST                 ROLES  NODE NAME            ADDRESS     RESULT",
		"worker1.example.com  node   worker1.example.com  198.18.0.1  ok",
		"worker2.example.com  node   worker2.example.com  198.18.0.2  ok",
		"", "2 hosts for openshift3: 0 errors, 0 warnings, 0 not checked.",
	}, result.Report)
}

func TestClusterCheckComparesHosts(t *testing.T) {
	symptom := finding.Finding{ID: "dns.wrong_address", Severity: finding.Error, Subject: "worker1.example.com"}
	like := func(change func(*preflight.Host), findings ...finding.Finding) map[string]any {
		result := checkedHost(2, findings...)
		h := result["host"].(preflight.Host)
		change(&h)
		result["host"] = h
		return result
	}
	for want, second := range map[string]any{
		"":                            checkedHost(2),
		"error name.duplicate":        like(func(h *preflight.Host) { h.Name = "Worker1.example.com" }, symptom),
		"error net.duplicate_address": like(func(h *preflight.Host) { h.Address = netip.MustParseAddr("198.18.0.1") }),
		"error host.unreachable":      map[string]any{"unreachable": true, "msg": "No route"},
		"error host.check_failed":     map[string]any{"msg": "Missing sudo password"},
		"unknown host.not_checked":    map[string]any{},
	} {
		got := ""
		for _, f := range prepareCheck(t, clusterCheck, map[string]any{"hosts": []any{checkedHost(1), second}})().Findings {
			got += fmt.Sprint(f.Severity, " ", f.ID)
		}
		assert.Equal(t, want, got)
	}
}

func TestTheChecksNameWhatIsWrongWithTheirArguments(t *testing.T) {
	m := hosttest.Host{Hostname: "a"}.Machine(t)
	for _, c := range []struct {
		module     ansible.Module
		args, want string
	}{
		{clusterCheck, `{"hosts": []}`, "option hosts: it holds no host"},
		{clusterCheck, `{"hosts": ["a"]}`, "item 1 is not what host_check returns"},
		{clusterCheck, `{"hosts": [{"host": {"address": "x"}}]}`, "item 1 is not what host_check returns"},
		{clusterCheck, `{"hosts": "<generator object>"}`, "| list"},
		{clusterCheck, `{"hosts": [{}], "collected_at": "noon"}`, "not a time"},
		{hostCheck(m), `{"roles": "boss"}`, "is not one of"},
		{hostCheck(m), `{"api_name": "https://bob:hunter2@api:6443"}`, "bare host name"},
		{hostCheck(m), `{"names": [{"name": "a", "addresses": ["192.0.2.300"]}]}`, "not an IP address"},
		{hostCheck(m), `{"node_ip": "eth0"}`, "not an IP address"},
		{hostCheck(m), `{"kubelet_version": "latest"}`, "not a version"},
		{hostCheck(m), `{"peers": [{"findings": []}]}`, "has no roles"},
		{portCheck(m), `{}`, "at least one"},
		{portCheck(m), `{"probe": "127.0.0.1"}`, "needs an address and a port"},
		{portCheck(m), `{"listen": 70000}`, "not between"},
	} {
		result := prepareCheck(t, c.module, json.RawMessage(c.args))()
		assert.True(t, result.Failed, c.args)
		assert.Contains(t, result.Msg, c.want)
		assert.NotContains(t, result.Msg, "hunter2")
	}
}

// Every host has three findings: one that all share, one that differs by the host's name, and one of its own.
func BenchmarkClusterCheck2000(b *testing.B) {
	const count = 2000
	var hosts []any
	for i := range count {
		name := fmt.Sprintf("worker%d.example.com", i)
		fault := func(id, summary string) finding.Finding {
			return finding.Kind{ID: id, Severity: finding.Error}.Found(name, "{text}", summary).
				FixedBy(finding.Do("Put {name} right", name)).Showing("192.0.2.53 asked for " + name + ": NXDOMAIN")
		}
		checked := checkedHost(i, fault("dns.no_record", "This host cannot resolve "+name+"."), fault("hosts.stale_address", fmt.Sprint("Line ", i)))
		ports := map[string]any{"findings": []finding.Finding{fault("port.blocked", "This host cannot reach the API server.")}}
		hosts = append(hosts, map[string]any{"label": name, "results": []any{map[string]any{"skipped": true}, checked, ports}})
	}
	run := prepareCheck(b, clusterCheck, map[string]any{"hosts": hosts, "collected_at": "1700000100"})
	for b.Loop() {
		require.Len(b, run().Findings, count+2)
	}
}
