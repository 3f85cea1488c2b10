//go:build machines

package machines_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodejoin/tests/lab"
	"nodejoin/tests/lab/machines"
)

func TestAStoppedKubeletIsNamedByItsUnitAndNotByAPod(t *testing.T) {
	t.Parallel()
	cluster := machines.Shared(t)
	worker := cluster.NewWorker(t, machines.Options{})
	node := func() lab.Object {
		return worker.RunModule(t, "node_name_facts", nil).Object("ansible_facts", "nodejoin_node")
	}

	for name, hostPID := range map[string]bool{"own-pids": false, "host-pids": true} {
		// Busybox goes by the name that it is called by, so the machine's own shell plays the part.
		_, err := cluster.Request(http.MethodPost, "/api/v1/namespaces/default/pods", lab.Object{
			"metadata": lab.Object{"name": name + "-" + worker.Name},
			"spec": lab.Object{
				"nodeName": worker.NodeName(), "hostNetwork": true, "hostPID": hostPID, "automountServiceAccountToken": false,
				"volumes": []lab.Object{{"name": "root", "hostPath": lab.Object{"path": "/"}}},
				"containers": []lab.Object{{
					"name": "main", "image": machines.BusyboxImage, "volumeMounts": []lab.Object{{"name": "root", "mountPath": "/host", "readOnly": true}},
					"command": []string{"busybox", "chroot", "/host", "/bin/bash", "-c", `exec -a kubelet /bin/bash -c "sleep 9999; :" - --hostname-override=` + name},
				}},
			},
		})
		require.NoError(t, err)
		worker.Await(t, "pgrep --full '^kubelet .*"+name+"'")
	}
	assert.Equal(t, worker.NodeName(), node().Text("name"))
	assert.NotEmpty(t, node().Text("kubelet_started"))
	assert.Len(t, node().Texts("pending_keys"), 1)

	worker.Shell(t, "systemctl stop kubelet")
	assert.Equal(t, worker.NodeName(), node().Text("name"))
	assert.Empty(t, node().Text("kubelet_started"))

	worker.WriteFile(t, "/etc/systemd/system/kubelet.service.d/20-name.conf",
		"[Service]\nExecStart=\nExecStart=/usr/bin/kubelet --hostname-override=%l.example.com\n", "systemctl daemon-reload")
	assert.Equal(t, worker.NodeName()+".example.com", node().Text("name"))
	assert.Equal(t, "--hostname-override in /etc/systemd/system/kubelet.service.d/20-name.conf", node().Text("source"))
}
