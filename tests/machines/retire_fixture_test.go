//go:build machines

package machines_test

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodejoin/internal/finding"
	"nodejoin/tests/e2e/product"
	"nodejoin/tests/lab"
	"nodejoin/tests/lab/machines"
)

// runJob is play for a run whose snapshot is not looked at.
func runJob(t *testing.T, inventory lab.Inventory, playbook string, args ...string) (r reported) {
	t.Helper()
	file := t.TempDir() + "/report.json"
	r.AnsibleRun = machines.Playbook(t, "2.20", inventory, playbook, append([]string{"-e", "nodejoin_report_file=" + file}, args...)...)
	t.Log("\n" + r.Output)
	data, err := os.ReadFile(file)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(data, &r))
	assert.NotRegexp(t, `PRIVATE KEY|LS0tLS1CRUdJTi`, r.Output)
	return r
}

func retire(t *testing.T, inventory lab.Inventory, names string, args ...string) reported {
	t.Helper()
	r := runJob(t, inventory, "retire", append([]string{"-e", "nodejoin_retire=" + names}, args...)...)
	require.Equal(t, r.errors() == nil, r.Code == 0)
	return r
}

func (r reported) errors() (ids []string) {
	for _, f := range r.Findings {
		if f.Severity == finding.Error {
			ids = append(ids, f.ID)
		}
	}
	return ids
}

// killAt ends a run of Ansible with SIGKILL as soon as it has printed a text.
func killAt(t *testing.T, inventory lab.Inventory, playbook, text string, args ...string) {
	t.Helper()
	ansible, output := unpipelined(product.Collection(t, "2.20")), &bytes.Buffer{}
	cmd := ansible.Command(t, "ansible-playbook", append([]string{"--become", "-i", ansible.WriteInventory(t, inventory), "nodejoin.openshift." + playbook}, args...)...)
	cmd.Stdout = io.MultiWriter(output, lab.OnOutput(text, func() { _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }))
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	require.ErrorContains(t, cmd.Run(), "killed", output)
}

// killModuleAt has a program kill the module that runs it with an argument, once it has done its own work.
func killModuleAt(t *testing.T, m *machines.Machine, program, argument string) (unwrap func()) {
	return wrap(t, m, program, argument, `/usr/bin/`+program+` "$@"; kill -9 $(pgrep -f '^[^ ]*nodejoin[^ ]* -$')`)
}

// wrap has a script take the place of a program, where that has a first argument.
func wrap(t *testing.T, m *machines.Machine, program, argument, script string) (unwrap func()) {
	file := "/usr/local/bin/" + program
	return m.WriteFile(t, file, "#!/bin/sh\n[ \"$1\" = "+argument+" ] || exec /usr/bin/"+program+" \"$@\"\n"+script+"\n", "chmod +x "+file+" 2>/dev/null || :")
}

// requireBare checks that a machine has no key, no container, and nothing of etcd or of the renewal service.
func requireBare(t *testing.T, m *machines.Machine) {
	t.Helper()
	require.Empty(t, m.Shell(t, `grep -rlIE 'PRIVATE KEY-----|client-key-data' /etc/kubernetes /var/lib/kubelet /var/lib/nodejoin /tmp /root 2>/dev/null || :
		ctr --namespace k8s.io containers list --quiet; pgrep -ax 'kubelet|etcd|kube-apiserver' || :
		ls -d /var/lib/etcd/* /etc/kubernetes/manifests/* /etc/nodejoin-renewals /var/lib/nodejoin/*.json 2>/dev/null || :`), m.Name)
}

func requireRetired(t *testing.T, cluster *machines.Cluster, m *machines.Machine) {
	t.Helper()
	requireBare(t, m)
	assert.Equal(t, "disabled", m.Shell(t, "systemctl is-enabled kubelet || :"))
	requireForgotten(t, cluster, m)
	assert.NotContains(t, cluster.Get(t, "/api/v1/namespaces/kube-system/configmaps?labelSelector=nodejoin/retired").String(), `\"`+m.NodeName()+`\"`)
}

func requireForgotten(t *testing.T, cluster *machines.Cluster, m *machines.Machine) {
	t.Helper()
	for _, path := range []string{
		"/api/v1/nodes/", "/api/v1/namespaces/nodejoin/configmaps/", "/apis/coordination.k8s.io/v1/namespaces/nodejoin/leases/nodejoin-renewals-",
	} {
		_, err := cluster.Request(http.MethodGet, path+m.NodeName(), nil)
		require.ErrorContains(t, err, "404", path)
	}
	assert.Empty(t, cluster.Get(t, "/api/v1/pods?fieldSelector=spec.nodeName="+m.NodeName()).Objects("items"))
	assert.Empty(t, cluster.Get(t, "/api/v1/namespaces/nodejoin/secrets?labelSelector=nodejoin/master="+m.Name).Objects("items"))
}
