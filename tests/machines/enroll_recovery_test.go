//go:build machines

package machines_test

import (
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodejoin/tests/lab"
	"nodejoin/tests/lab/machines"
	"nodejoin/tests/lab/realkubelet"
)

// It is not parallel, since it breaks the master's kubelet.
func TestEnrollRecoversNodesAndKeepsTheirPods(t *testing.T) {
	cluster := machines.Shared(t)
	ca, nextYear, lastMonth := cluster.Authority(t), time.Now().AddDate(1, 0, 0), time.Now().AddDate(0, -1, 0)
	master, missing, incomplete := cluster.Master(), cluster.Workers[0], cluster.Workers[1]
	rejected, expired := cluster.NewWorker(t, machines.Options{}), cluster.NewWorker(t, machines.Options{})
	all := []*machines.Machine{master, missing, incomplete, rejected, expired}
	pods := map[string]string{}
	for _, m := range all {
		pods[m.NodeName()] = cluster.RunPod(t, m.NodeName())
	}
	identities := func() (all []any) {
		for _, node := range slices.Sorted(maps.Keys(pods)) {
			pod := cluster.Get(t, "/api/v1/namespaces/default/pods/"+pods[node])
			all = append(all, cluster.Get(t, "/api/v1/nodes/"+node).Get("metadata", "uid"), pod.Objects("status", "containerStatuses")[0].Get("containerID"))
		}
		return all
	}
	before := identities()
	deleteTokens(t, cluster)

	expireClient(t, cluster, master)
	missing.Shell(t, "cd "+kubeletPKI+"; rm -r /etc/kubernetes/{kubelet.conf,pki} kubelet-client-current.pem kubelet-server-*")
	replaceCertificate(t, incomplete, kubeletPKI, "server", ca.Issue(t, nodeCertificate(incomplete.NodeName(), nextYear, incomplete.NodeName())))
	stranger := lab.NewAuthority(t, "another cluster").Issue(t, nodeCertificate(rejected.NodeName(), nextYear))
	rejected.Run(t, "sh", "-ec", `cd "$1"; printf %s "$2" >stranger; ln -sf stranger kubelet-client-current.pem`, "-", kubeletPKI, stranger.Cert+stranger.Key)
	replaceCertificate(t, expired, kubeletPKI, "server", ca.Issue(t, nodeCertificate(expired.NodeName(), lastMonth, expired.NodeName(), expired.Address.String())))
	onEach(t, all[1:], "systemctl restart kubelet")

	inventory := cluster.InventoryWith(all[1:]...)
	run := runEnroll(t, inventory)
	requireFailedHosts(t, run)
	for m, plan := range map[*machines.Machine]string{
		master: "expired client", missing: "missing client", incomplete: "incomplete serving", rejected: "rejected client", expired: "expired serving",
	} {
		assert.Regexp(t, fmt.Sprintf(`(?m)^%s .*replace %s`, m.Name, plan), run.Output)
		assert.Equal(t, "hello from "+m.NodeName(), cluster.Kubectl(t, "logs", pods[m.NodeName()]))
		assert.NoError(t, verifyKubelet(cluster, m))
	}
	cluster.AwaitHealthy(t, all...)
	assert.Equal(t, before, identities())
	requireEnrollChangesNothing(t, inventory, all)
}

// verifyKubelet checks the kubelet's certificate as metrics-server does: for its IP, against the cluster's CA.
func verifyKubelet(cluster *machines.Cluster, m *machines.Machine) error {
	return cluster.Master().Check(fmt.Sprintf("curl --silent --show-error --cacert /etc/kubernetes/pki/ca.crt https://%v:10250/", m.Address))
}

func TestEnrollRecoversAtOtherInstallersPaths(t *testing.T) {
	t.Parallel()
	cluster := machines.Shared(t)
	var workers []*machines.Machine
	// Kubespray, then OpenShift 4, whose kubeconfig keeps its certificate folder but is elsewhere itself.
	for _, layout := range []struct{ config, kubeconfig, bootstrap string }{
		{"/etc/kubernetes/kubelet-config.yaml", "/etc/kubernetes/kubelet.conf", "/etc/kubernetes/bootstrap-kubelet.conf"},
		{"/etc/kubernetes/kubelet.conf", "/var/lib/kubelet/kubeconfig", "/etc/kubernetes/kubeconfig"},
	} {
		m := cluster.NewWorker(t, machines.Options{})
		m.Shell(t, fmt.Sprintf(`mv /etc/kubernetes/kubelet.conf /tmp/kubeconfig; mv /var/lib/kubelet/config.yaml %[1]s; mv /tmp/kubeconfig %[2]s
			rm -r /usr/lib/systemd/system/kubelet.service.d /var/lib/kubelet/kubeadm-flags.env /usr/bin/kubeadm
			echo 'KUBELET_ARGS="--config=%[1]s --kubeconfig=%[2]s --bootstrap-kubeconfig=%[3]s"' >/etc/kubernetes/kubelet.env
			sed -i 's|^ExecStart=.*|EnvironmentFile=/etc/kubernetes/kubelet.env\n& $KUBELET_ARGS|' /usr/lib/systemd/system/kubelet.service
			systemctl daemon-reload`, layout.config, layout.kubeconfig, layout.bootstrap))
		expireClient(t, cluster, m)
		workers = append(workers, m)
	}
	inventory := lab.Inventory{Hosts: []lab.InventoryHost{workers[0].In("kube_node"), workers[1].In("new_workers")}}
	inventory.Vars = map[string]any{"openshift_kubeconfig_path": cluster.Kubeconfig()}
	requireFailedHosts(t, machines.Playbook(t, "newest", inventory, "enroll"))
	for _, m := range workers {
		requireWorkingNode(t, cluster, m.NodeName())
		requireNoStrayKey(t, m)
	}
}

// The kubelet is 1.9's, under OpenShift 3's unit and with its paths. Its runtime is a stand-in, and its cluster the lab's.
func TestEnrollRecoversAnOldKubelet(t *testing.T) {
	t.Parallel()
	const folder, kubeconfig = "/etc/origin/node/certificates", "/etc/origin/node/node.kubeconfig"
	cluster, m := lab.NewCluster(t, lab.ClusterOptions{Version: "1.9"}), machines.New(t, machines.Options{})
	realkubelet.ServeRuntime(t, m.Path("/opt/lab/runtime.sock"))
	require.NoError(t, exec.Command("cp", lab.Tool(t, "kubernetes-1.9", "kubelet"), m.Path("/opt/lab/kubelet")).Run())
	lapsed := cluster.CA.Issue(t, nodeCertificate(m.NodeName(), time.Now().AddDate(0, -1, 0)))
	m.WriteFile(t, kubeconfig, cluster.KubeconfigText(t, lab.Node(m.NodeName())))
	m.WriteFile(t, "/etc/origin/node/client-ca.crt", cluster.CA.Cert)
	m.WriteFile(t, "/etc/origin/node/node-config.yaml", `kind: NodeConfig
masterKubeConfig: node.kubeconfig
kubeletArguments:
  cert-dir: [`+folder+`]
  rotate-certificates: ["true"]
  feature-gates: ["RotateKubeletClientCertificate=true,RotateKubeletServerCertificate=true"]
`)
	m.WriteFile(t, "/usr/local/bin/openshift-node", `#!/bin/sh
exec /opt/lab/kubelet --kubeconfig=`+kubeconfig+` --cert-dir=`+folder+` --rotate-certificates=true --cloud-provider= \
	--feature-gates=RotateKubeletClientCertificate=true,RotateKubeletServerCertificate=true --client-ca-file=/etc/origin/node/client-ca.crt \
	--container-runtime=remote --container-runtime-endpoint=unix:///opt/lab/runtime.sock --cadvisor-port=0 --cgroups-per-qos=false \
	--enforce-node-allocatable= --make-iptables-util-chains=false --hairpin-mode=none --oom-score-adj=0 --fail-swap-on=false --eviction-hard=
`)
	m.WriteFile(t, "/etc/systemd/system/origin-node.service", "[Service]\nExecStart=/usr/local/bin/openshift-node\nRestart=always\nRestartSec=5\n")
	serving := nodeCertificate(m.NodeName(), time.Now().AddDate(1, 0, 0), m.NodeName(), m.Address.String())
	replaceCertificate(t, m, folder, "server", cluster.CA.Issue(t, serving))
	replaceCertificate(t, m, folder, "client", cluster.Credentials(t, lab.Node(m.NodeName())))
	m.Shell(t, `systemctl disable --now kubelet; rm -r /usr/lib/systemd/system/kubelet.service* /usr/bin/kubeadm
		chmod +x /usr/local/bin/openshift-node; systemctl daemon-reload; systemctl start origin-node`)
	lab.Eventually(t, "the old kubelet to join", func() error {
		return cluster.KubeletHealth(m.NodeName())
	})
	node := "/api/v1/nodes/" + m.NodeName()
	uid := cluster.Get(t, node).Text("metadata", "uid")

	inventory := lab.Inventory{Hosts: []lab.InventoryHost{m.In("nodes")}, Vars: map[string]any{"openshift_kubeconfig_path": cluster.AdminKubeconfig}}
	recoverWith := func(version string) {
		requireFailedHosts(t, machines.Playbook(t, version, inventory, "enroll"))
		require.NoError(t, cluster.KubeletHealth(m.NodeName()))
		heartbeat := func() any { return cluster.Get(t, node).Objects("status", "conditions")[0].Get("lastHeartbeatTime") }
		last := heartbeat()
		lab.Eventually(t, "the old kubelet to report", func() error {
			if heartbeat() == last {
				return errors.New("it has not")
			}
			return nil
		})
		require.Equal(t, uid, cluster.Get(t, node).Text("metadata", "uid"))
	}
	m.Shell(t, "systemctl stop origin-node; rm "+folder+"/kubelet-server-*")
	replaceCertificate(t, m, folder, "client", lapsed)
	m.WriteFile(t, kubeconfig, lab.KubeconfigFor(cluster.URL, cluster.CA.Cert, lapsed))
	recoverWith("2.6")
	// This time the kubelet works, so enroll waits for it to come back.
	m.Shell(t, "rm "+folder+"/kubelet-server-*")
	recoverWith("2.9")
	for _, request := range cluster.Get(t, cluster.CSRPath("")).Objects("items") {
		assert.NotEqual(t, "system:node:"+m.NodeName(), request.Text("spec", "username"), "the kubelet has used what enroll installed")
	}
}
