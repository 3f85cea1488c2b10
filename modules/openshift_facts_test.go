package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodejoin/internal/cloud"
	"nodejoin/internal/host"
	"nodejoin/internal/host/hosttest"
	"nodejoin/internal/openshiftfacts"
	"nodejoin/internal/textfile"
	"nodejoin/pkg/ansible"
	"nodejoin/tests/lab/cloudmock"
)

// callFactsModule runs a module as Ansible would. Its settings file is the machine's.
func callFactsModule(t *testing.T, module ansible.Module, m host.Machine, args map[string]any) map[string]any {
	t.Helper()
	input, err := json.Marshal(args)
	require.NoError(t, err)
	var out bytes.Buffer
	p := ansible.Program{Name: "nodejoin", Modules: []ansible.Module{module}, SettingsFile: m.Path(defaultSettingsFile)}
	p.Main([]string{module.Name, "-"}, bytes.NewReader(input), &out, &out)
	result, err := textfile.JSON(out.Bytes())
	require.NoError(t, err, out.String())
	return result.(map[string]any)
}

type factsRecording struct {
	Host struct {
		Hostname  string
		HostnameF string `json:"hostname_f"`
		HostsFile string `json:"hosts_file"`
	}
	Metadata struct {
		Paths           map[string]string
		RequiredHeaders map[string]string `json:"required_headers"`
	}
	InitialFile any `json:"initial_fact_file"`
	Calls       []map[string]any
}

func readFactsRecording(t *testing.T, number string) (r factsRecording) {
	t.Helper()
	files, _ := filepath.Glob("testdata/openshift_facts/" + number + "-*.json")
	require.Len(t, files, 1)
	data, err := os.ReadFile(files[0])
	require.NoError(t, err)
	dec := json.NewDecoder(bytes.NewReader(data))
	dec.UseNumber()
	require.NoError(t, dec.Decode(&r))
	return r
}

func (r factsRecording) start(t *testing.T) (host.Machine, *cloudmock.Metadata) {
	t.Helper()
	m := hosttest.Host{
		Hostname: r.Host.Hostname, FQDN: r.Host.HostnameF, HostsFile: r.Host.HostsFile,
		Files: map[string]string{
			"/etc/passwd": fmt.Sprintf("root:x:%d:0::/root:/bin/sh\n", os.Getuid()),
			"/etc/group":  fmt.Sprintf("root:x:%d:\n", os.Getgid()),
		},
	}.Machine(t)
	if raw, ok := r.InitialFile.(string); ok {
		hosttest.Write(t, m, openshiftfacts.Path, raw)
	} else if r.InitialFile != nil {
		data, _ := json.Marshal(r.InitialFile)
		hosttest.Write(t, m, openshiftfacts.Path, string(data))
	}
	_ = os.Chmod(m.Path(openshiftfacts.Path), 0o600)
	metadata := &cloudmock.Metadata{Paths: r.Metadata.Paths, Header: r.Metadata.RequiredHeaders}
	if metadata.Header["X-aws-ec2-metadata-token"] != "" {
		metadata.Header, metadata.TokenRequired = nil, true
	}
	server := httptest.NewServer(metadata)
	t.Cleanup(server.Close)
	hosttest.Write(t, m, defaultSettingsFile, "openshift_facts:\n  metadata_url: "+server.URL+"\n")
	return m, metadata
}

func TestOpenshiftFactsMatchesTheRecordings(t *testing.T) {
	cloudmock.UseEC2(t, &cloudmock.EC2{Instances: []cloudmock.Instance{{Name: recordedPrivateDNSName}}}, true)
	files, _ := filepath.Glob("testdata/openshift_facts/*.json")
	require.Len(t, files, 44)
	for _, file := range files {
		name := strings.TrimSuffix(filepath.Base(file), ".json")
		t.Run(name, func(t *testing.T) {
			recording := readFactsRecording(t, name[:2])
			m, metadata := recording.start(t)
			for i, want := range recording.Calls {
				warnings := correctRecording(t, name[:2], i, want)
				before := metadata.Requests()
				got := callFactsModule(t, openshiftFacts(m), m, want["args"].(map[string]any))
				t.Run(fmt.Sprint("call ", i), func(t *testing.T) {
					assertRecordedResult(t, want, got, warnings)
					assertRecordedFile(t, want, m)
					assert.Equal(t, want["metadata_requests"] == json.Number("0"), metadata.Requests() == before, "whether metadata is left alone")
				})
			}
			assert.False(t, slices.ContainsFunc(metadata.Seen(), func(path string) bool { return strings.Contains(path, "iam") }))
		})
	}
}

func assertRecordedResult(t *testing.T, want, got map[string]any, warnings []string) {
	t.Helper()
	if want["failed"] == true {
		assert.Equal(t, true, got["failed"])
		assert.Contains(t, got["msg"], want["msg"])
		assert.Nil(t, got["ansible_facts"])
		return
	}
	require.Nil(t, got["failed"], got["msg"])
	assert.Equal(t, want["changed"] == true, got["changed"], "changed")
	assert.Equal(t, cloud.At(want, "ansible_facts", "openshift"), cloud.At(got, "ansible_facts", "openshift"))
	assert.Equal(t, version, cloud.At(got, "ansible_facts", "nodejoin_version"))
	require.Len(t, cloud.Items(got, "warnings"), len(warnings))
	for _, warning := range warnings {
		assert.Contains(t, fmt.Sprint(got["warnings"]), warning)
	}
}

func assertRecordedFile(t *testing.T, want map[string]any, m host.Machine) {
	t.Helper()
	path := m.Path(openshiftfacts.Path)
	if want["fact_file_after"] == nil {
		assert.NoDirExists(t, filepath.Dir(path))
		return
	}
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	stored, err := textfile.JSON(data)
	if err != nil {
		stored = string(data)
	}
	assert.Equal(t, want["fact_file_after"], stored, "the stored file")
	info, err := os.Stat(path)
	require.NoError(t, err)
	assert.Equal(t, want["fact_file_mode"], fmt.Sprintf("%04o", info.Mode()))
}

func TestOpenshiftFactsDiffHidesSecrets(t *testing.T) {
	m := hosttest.Host{Hostname: "node1.example.com"}.Machine(t)
	store := func(password, network string) string {
		facts := map[string]any{"http_proxy": "http://me:" + password + "@proxy.example.com", "portal_net": network, "extra": password}
		result := callFactsModule(t, openshiftFacts(m), m, map[string]any{"_ansible_diff": true, "local_facts": facts})
		diff, _ := json.Marshal(result["diff"])
		return string(diff)
	}
	store("hunter1", "10.0.0.0/16")
	assert.JSONEq(t, `{
		"before": {"common": {"portal_net": "10.0.0.0/16", "http_proxy": "(hidden)", "extra": "(hidden)"}},
		"after": {"common": {"portal_net": "10.1.0.0/16", "http_proxy": "(hidden, changed)", "extra": "(hidden, changed)"}}
	}`, store("hunter2", "10.1.0.0/16"))
	assert.Equal(t, "null", store("hunter2", "10.1.0.0/16"))
}
