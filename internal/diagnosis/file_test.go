package diagnosis

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodejoin/internal/report"
	"nodejoin/internal/textfile"
)

// The files were saved on the real machines of tests/machines. Those of a released version are never rewritten.
func stored(t testing.TB, name string) Snapshot {
	s, err := Read("testdata/version1/" + name + ".json")
	require.NoError(t, err)
	return s
}

// outline lists each finding as "severity id: the number of its hosts".
func outline(v Verdict) (lines []string) {
	for _, f := range v.Findings {
		lines = append(lines, fmt.Sprintf("%s %s: %d", f.Severity, f.ID, len(f.Hosts)))
	}
	return lines
}

func text(v Verdict) string { return strings.Join(report.Text(v.Report), "\n") }

func TestSnapshotsOfVersion1OpenWholeAndGiveTheirCauses(t *testing.T) {
	want := map[string][]string{
		"diagnose-healthy":              nil,
		"preflight-healthy":             nil,
		"diagnose-expired-and-pending":  {"error kubelet.credential_expired: 1", "error csr.pending: 2"},
		"diagnose-no-cni":               {"error cni.not_configured: 1"},
		"diagnose-one-of-three-masters": {"error pod.crashing: 1"},
		"preflight-clones-and-overlap":  {"error net.overlap: 3", "warning host.cloned: 2"},
	}
	paths, err := filepath.Glob("testdata/version1/*.json")
	require.NoError(t, err)
	require.Len(t, paths, len(want))
	for _, path := range paths {
		name := strings.TrimSuffix(filepath.Base(path), ".json")
		s := stored(t, name)
		assert.Equal(t, want[name], outline(Judge(s)), text(Judge(s)))

		// Once it is of this version, nothing is lost by storing it again.
		again, err := Encode(s)
		require.NoError(t, err)
		reread, err := parse([]byte(again))
		require.NoError(t, err)
		assert.Equal(t, Judge(s), Judge(reread))

		before, after := beforeAndAfter(t, path, again)
		assert.Empty(t, lost("", moved(before), after), name)
	}
}

func TestSnapshotsOfVersion2OpenWhole(t *testing.T) {
	paths, err := filepath.Glob("testdata/*/*.json")
	require.NoError(t, err)
	paths = slices.DeleteFunc(paths, func(path string) bool { return strings.Contains(path, "version1") })
	require.NotEmpty(t, paths)
	for _, path := range paths {
		s, err := Read(path)
		require.NoError(t, err)
		again, err := Encode(s)
		require.NoError(t, err)
		before, after := beforeAndAfter(t, path, again)
		assert.Empty(t, lost("", before, after), path)
	}
}

// beforeAndAfter decodes a stored file, and the text that storing it again has given.
func beforeAndAfter(t *testing.T, path, again string) (before, after map[string]any) {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NoError(t, errors.Join(json.Unmarshal(data, &before), json.Unmarshal([]byte(again), &after)))
	return before, after
}

// moved puts each part of a snapshot of version 1 where version 2 has it.
func moved(snapshot map[string]any) map[string]any {
	delete(snapshot, "version")
	for _, h := range snapshot["hosts"].([]any) {
		look, _ := h.(map[string]any)["look"].(map[string]any)
		facts := map[string]any{}
		plane, _ := look["control_plane"].(map[string]any)
		for _, part := range []any{look["preflight"], look["kubelet"], plane["host"]} {
			part, _ := part.(map[string]any)
			maps.Copy(facts, part)
		}
		if leftovers, has := facts["certificates"]; has {
			facts["leftovers"] = leftovers
			delete(facts, "certificates")
		}
		for _, key := range []string{"naming", "machine", "certificates"} {
			if look[key] != nil {
				facts[key] = look[key]
			}
			delete(look, key)
		}
		delete(look, "preflight")
		delete(look, "kubelet")
		delete(plane, "host")
		look["facts"] = facts
	}
	return snapshot
}

// lost lists what one JSON value has and another lacks.
func lost(path string, before, after any) (paths []string) {
	switch before := before.(type) {
	case map[string]any:
		after, _ := after.(map[string]any)
		for key, value := range before {
			paths = append(paths, lost(path+"."+key, value, after[key])...)
		}
	case []any:
		after, _ := after.([]any)
		after = append(after, make([]any, len(before))...)
		for i, value := range before {
			paths = append(paths, lost(fmt.Sprint(path, ".", i), value, after[i])...)
		}
	default:
		if before != after {
			paths = append(paths, path)
		}
	}
	return paths
}

func TestAFileThatIsNoSnapshotOfOursGetsItsReason(t *testing.T) {
	good, err := os.ReadFile("testdata/version1/diagnose-healthy.json")
	require.NoError(t, err)
	edited := func(from, to string) string { return strings.Replace(string(good), from, to, 1) }
	for content, want := range map[string]string{
		"":                                   "is not a nodejoin snapshot",
		"[masters]\nm1\n":                    "is not a nodejoin snapshot",
		`{"passed": true, "findings": []}`:   "is not a nodejoin snapshot",
		"\x7fELF\x00\x00\x00":                "not text",
		string(good[:len(good)/2]):           "is damaged or cut short",
		edited(`"version":1`, `"version":3`): "has version 3, from nodejoin 1.",
		edited(`"version":1`, `"v":1`):       "has no version",
		edited(`"hosts":[`, `"hosts":[7,`):   "is damaged",
		edited(`"diagnose"`, `"deploy"`):     "no playbook",
		`{"format": "nodejoin-snapshot", "version": 1, "job": "diagnose", "hosts": [{}]}`: "lacks the API's side",
	} {
		path := filepath.Join(t.TempDir(), "snapshot")
		require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
		_, err := Read(path)
		require.ErrorContains(t, err, want)
	}
	_, err = Read("/dev/zero")
	require.ErrorContains(t, err, "larger than the limit")
}

func TestASnapshotPastALimitIsRefusedBeforeItIsDecoded(t *testing.T) {
	const head = `{"format": "nodejoin-snapshot", "version": 1, "job": "diagnose", `
	list := func(item string, n int) string { return "[" + strings.Repeat(item+",", n-1) + item + "]" }
	nested := func(n int) string { return strings.Repeat("[", n) + strings.Repeat("]", n) }
	const one = `"api": {}, "hosts": [{}]`
	for name, c := range map[string]struct{ body, want string }{
		"the most hosts":      {`"api": {}, "hosts": ` + list("{}", MaxHosts), ""},
		"one host more":       {`"api": {}, "hosts": ` + list("{}", MaxHosts+1), "10001 hosts, which are more than the limit"},
		"12 MB of hosts":      {`"api": {}, "hosts": ` + list("{}", 4<<20), "more than the limit of 10000"},
		"hosts given twice":   {`"HOSTS": ` + list("{}", 1<<20) + ", " + one, "MiB in memory"},
		"another list":        {`"hosts": [{}], "api": {"daemon_sets": ` + list("null", 1<<20) + "}", "MiB in memory"},
		"items of a bad type": {`"hosts": [{}], "api": {"services": ` + list(`""`, 1<<20) + "}", "MiB in memory"},
		"the deepest nesting": {one + `, "new": ` + nested(textfile.MaxDepth), ""},
		"deeper nesting":      {one + `, "new": ` + nested(textfile.MaxDepth+1), "limit of 100 levels"},
		"endless nesting":     {one + `, "new": ` + nested(1<<20), "exceeded max depth"},
	} {
		data := []byte(head + c.body + "}")
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := parse(data)
		runtime.ReadMemStats(&after)
		if c.want == "" {
			require.NoError(t, err, name)
			continue
		}
		require.ErrorContains(t, err, c.want, name)
		assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(64<<20), name)
	}
}

func TestASnapshotOfALargeClusterOpens(t *testing.T) {
	s := stored(t, "diagnose-expired-and-pending")
	s.Hosts = slices.Repeat(s.Hosts[1:2], 2000)
	encoded, err := Encode(s)
	require.NoError(t, err)
	s, err = parse([]byte(encoded))
	require.NoError(t, err)
	assert.Len(t, s.Hosts, 2000)
}

func TestEncodedTextOpensNoTemplateAndReadsBackTheSame(t *testing.T) {
	value := map[string]any{"a": map[string]any{"b": "{{{ 7 }}} {% x %} {{% {# \\{{"}}
	encoded, err := Encode(value)
	require.NoError(t, err)
	assert.NotRegexp(t, `\{[{%#]`, encoded)
	var again map[string]any
	require.NoError(t, json.Unmarshal([]byte(encoded), &again))
	assert.Equal(t, value, again)
}
