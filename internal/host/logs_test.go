package host_test

import (
	"context"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodejoin/internal/host"
	"nodejoin/internal/host/hosttest"
)

func TestKubeletLogComesFromTheJournalThenItsFileThenSyslog(t *testing.T) {
	m := hosttest.Host{}.Machine(t)
	assert.Equal(t, host.Log{}, m.KubeletLog(t.Context(), ""))

	hosttest.Write(t, m, "/var/log/messages", "Sep  3 10:00:00 node1 origin-node[12]: from syslog: yes\n"+
		"Sep  3 10:00:01 node1 sshd[13]: kubelet: not its line\n2018-09-03T10:00:02+00:00 node1 kubelet: again\r\n")
	assert.Equal(t, host.Log{Source: "/var/log/messages", Lines: []string{"from syslog: yes", "again"}}, m.KubeletLog(t.Context(), ""))

	hosttest.Write(t, m, "/var/log/kubelet.log", strings.Repeat("x", 2<<20)+"\nlast\n")
	assert.Equal(t, host.Log{Source: "/var/log/kubelet.log", Lines: []string{"last"}}, m.KubeletLog(t.Context(), ""))

	m.Run = func(_ context.Context, name string, args ...string) (string, error) {
		return name + " " + args[0] + "\n", nil
	}
	assert.Equal(t, host.Log{Source: "journalctl -u origin-node.service", Lines: []string{"journalctl --unit=origin-node.service"}},
		m.KubeletLog(t.Context(), "origin-node.service"))
}

func TestContainerLogsOfEachLayoutAndFormat(t *testing.T) {
	m := hosttest.Host{Files: map[string]string{
		"/var/log/pods/kube-system_etcd-m1_uid/etcd/2.log":  "2026-01-01T00:00:00Z stderr F older\n",
		"/var/log/pods/kube-system_etcd-m1_uid/etcd/10.log": "2026-01-01T00:00:00Z stderr P disk \n2026-01-01T00:00:00Z stderr F full\n",
		"/var/log/pods/uid/api_3.log":                       `{"log":"bad ","stream":"stderr"}` + "\n" + `{"log":"config\n"}` + "\n",
		"/var/log/containers/README":                        "",
	}}.Machine(t)
	older, err := os.Stat(m.Path("/var/log/pods/kube-system_etcd-m1_uid/etcd/2.log"))
	require.NoError(t, err)
	require.NoError(t, os.Chtimes(m.Path("/var/log/pods/kube-system_etcd-m1_uid/etcd/10.log"), older.ModTime(), older.ModTime()))
	require.NoError(t, os.Symlink("/var/log/pods/uid/api_3.log", m.Path("/var/log/containers/master-api-m1_kube-system_api-0123.log")))
	require.NoError(t, os.Symlink("/var/log/pods/gone.log", m.Path("/var/log/containers/gone_default_main-0123.log")))

	logs := m.ContainerLogs()

	require.Len(t, logs, 2)
	assert.Equal(t, []any{"etcd-m1", "etcd", 10, []string{"disk full"}}, []any{logs[0].Pod, logs[0].Container, logs[0].Restarts, m.ContainerOutput(logs[0])})
	assert.Equal(t, []any{"master-api-m1", "api", 3, []string{"bad config"}}, []any{logs[1].Pod, logs[1].Container, logs[1].Restarts, m.ContainerOutput(logs[1])})
}

func TestAStoppedKubeletsEnvironmentIsItsUnits(t *testing.T) {
	m := hosttest.Host{Files: map[string]string{
		"/etc/systemd/system/origin-node.service": "[Service]\nEnvironmentFile=/etc/sysconfig/origin-node\nExecStart=/usr/local/bin/openshift-node\n",
		"/etc/sysconfig/origin-node":              "HTTPS_PROXY='http://proxy.example.com:3128'\n",
	}}.Machine(t)
	assert.Equal(t, map[string]string{"HTTPS_PROXY": "http://proxy.example.com:3128"}, m.KubeletEnvironment(m.Kubelet()))
}
