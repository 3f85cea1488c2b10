package host_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodejoin/internal/host/hosttest"
)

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
