//go:build machines

package machines_test

import (
	"encoding/base64"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"nodejoin/internal/finding"
	"nodejoin/tests/lab"
	"nodejoin/tests/lab/machines"
)

const (
	restartKubelet    = "; systemctl restart kubelet"
	restartContainerd = "; systemctl restart containerd"
	kubeletConfig     = " /var/lib/kubelet/config.yaml"
	containerdConfig  = " /etc/containerd/config.toml"
)

func extraArgs(args string) string {
	return "echo 'KUBELET_EXTRA_ARGS=" + args + "' >/etc/default/kubelet"
}

func init() {
	faults = append(faults, kubeletFaults...)
	faults = append(faults, runtimeFaults...)
	faults = append(faults, podFaults...)
	faults = append(faults, credentialFaults...)
}

var kubeletFaults = []fault{
	{name: "the kubelet is stopped and disabled", id: "kubelet.not_running", says: "no fatal line", script: "systemctl disable --now kubelet"},
	{name: "the kubelet is masked", id: "kubelet.masked", script: "systemctl mask --now kubelet"},
	{name: "the kubelet will not start at boot", id: "kubelet.disabled", script: "systemctl disable kubelet"},
	{
		name: "the kubelet is not executable", id: "kubelet.file_missing", says: "/opt/kubelet is not executable",
		// A change of mode would copy the whole program into the machine's memory, so a wrapper stands in for it.
		script: `printf '#!/bin/sh\nexec /usr/bin/kubelet "$@"\n' >/opt/kubelet
			sed -i s,=/usr/bin/kubelet,=/opt/kubelet, /usr/lib/systemd/system/kubelet.service.d/*; systemctl daemon-reload` + restartKubelet,
	},
	{
		name: "an upgrade has removed a flag", id: "kubelet.unknown_flag", says: "--network-plugin, which /etc/default/kubelet:1",
		script: extraArgs(`"--v=1 --network-plugin cni --max-pods=50"`) + restartKubelet,
	},
	{name: "the kubelet's settings are gone", id: "kubelet.file_missing", says: "config.yaml", script: "rm" + kubeletConfig + restartKubelet},
	{name: "the kubelet's settings are not YAML", id: "kubelet.config_invalid", script: "echo ' maxPods: [' >>" + kubeletConfig + restartKubelet},
	{name: "the cluster's CA is gone", id: "kubelet.file_missing", says: "ca.crt", script: "rm -r /etc/kubernetes/pki" + restartKubelet},
	{
		name: "another service holds the kubelet's port", id: "kubelet.port_taken", says: "busybox.*10250",
		script: `printf '[Service]\nExecStart=/bin/busybox httpd -f -p 10250 -h /mnt\n' >/etc/systemd/system/squatter.service
			systemctl stop kubelet; systemctl start squatter; until ss -ltn | grep :10250; do sleep 0.1; done; systemctl start kubelet`,
	},
	{
		name: "the CPU manager's policy has changed", id: "kubelet.stale_checkpoint", says: "cpu_manager_state",
		script: extraArgs("--cpu-manager-policy=static --kube-reserved=cpu=100m") + restartKubelet,
	},
	{name: "the node IP is not the host's", id: "kubelet.node_ip", says: "198.18.99.99", script: extraArgs("--node-ip=198.18.99.99") + restartKubelet},
	{name: "the host is renamed", id: "kubelet.renamed", says: "restart or reboot", script: `hostnamectl set-hostname "new-$(hostname)"`},
	{name: "the host is renamed and rebooted", id: "kubelet.credential_name", script: `echo "new-$(hostname)" >/etc/hostname`,
		stage: func(t *testing.T, s site) { s.Reboot(t) }},
	{name: "the Node is deleted", id: "kubelet.node_deleted", stage: func(t *testing.T, s site) { s.cluster.Kubectl(t, "delete", "node", s.NodeName()) }},
	{name: "a stale line hides the API's address", id: "hosts.api_address", stage: func(t *testing.T, s site) {
		master := s.cluster.Master()
		s.Shell(t, fmt.Sprintf("sed -i s,//%s:,//%s:, /etc/kubernetes/kubelet.conf; echo %s %[2]s >>/etc/hosts", master.Address, master.Name, s.Address)+restartKubelet)
	}},
}

var runtimeFaults = []fault{
	{name: "containerd stops under a running kubelet", id: "runtime.stopped", says: "containerd is not running", script: "systemctl stop containerd"},
	{name: "containerd and the kubelet are disabled", id: "runtime.stopped", script: "systemctl disable --now kubelet containerd"},
	{name: "containerd is masked", id: "runtime.stopped", script: "systemctl mask --now containerd" + restartKubelet},
	{name: "containerd is frozen", id: "runtime.not_answering", script: "systemctl kill --kill-who=main --signal=STOP containerd"},
	{
		name: "CRI is turned off", id: "runtime.cri_disabled", says: "/etc/containerd/config.toml:2 has cri in disabled_plugins",
		script: `sed -i '1a disabled_plugins = [\n  "io.containerd.grpc.v1.cri",\n]'` + containerdConfig + restartContainerd + restartKubelet,
	},
	{
		name: "the kubelet dials CRI-O's socket", id: "runtime.wrong_socket", says: "crio.sock.*containerd.sock",
		script: "sed -i 's,^containerRuntimeEndpoint: .*,containerRuntimeEndpoint: unix:///var/run/crio/crio.sock,'" + kubeletConfig + restartKubelet,
	},
	{
		name: "containerd 2 cannot pull the pause image through its mirror", id: "runtime.pause_image", says: absentPause +
			".*pulling it fails",
		machine: machines.Options{Containerd2: true}, needsPod: true,
		script: appendLines("/etc/containerd/certs.d/_default/hosts.toml", "") +
			"sed -i s," + machines.SandboxImage + "," + absentPause + "," + containerdConfig + restartContainerd,
	},
}

var podFaults = []fault{
	{
		name: "systemd-resolved's file is gone", id: "kubelet.resolv_conf_missing",
		script: "echo 'resolvConf: /run/systemd/resolve/resolv.conf' >>" + kubeletConfig + restartKubelet,
	},
	{
		name: "a broken CNI file comes first", id: "cni.config_unusable", says: "05-old.conflist",
		script: `echo '{"name": "old",' >/etc/cni/net.d/05-old.conflist` + restartContainerd,
	},
	{
		name: "the CNI plugins are in another folder", id: "cni.plugin_missing", says: "/opt/cni/bin lacks bridge",
		script: "sed -i s,/usr/lib/cni,/opt/cni/bin," + containerdConfig + restartContainerd,
	},
	{
		name: "an earlier cluster left its bridge", id: "cni.stale_bridge", says: "cni0", needsPod: true,
		script: "ip link add cni0 type bridge; ip address add 10.99.0.1/24 dev cni0",
	},
	{
		name: "iptables forwards nothing", id: "cni.forward_blocked", says: "cni0", script: "iptables --policy FORWARD DROP",
		mend: func(t *testing.T, s site, remedy []finding.Step) { s.follow(t, remedy[:2]) },
	},
	{name: "the network plugin's file is deleted", id: "cni.not_configured", stage: func(t *testing.T, s site) {
		s.Shell(t, "mv /etc/cni/net.d/10-lab.conflist /etc/cni/source")
		s.runNetworkPlugin(t, "busybox cp /cni/source /cni/net.d/10-lab.conflist; exec busybox sleep 2147483647")
		s.Await(t, "rm /etc/cni/net.d/10-lab.conflist")
		lab.Eventually(t, "the plugin's pod", func() error {
			pods, err := s.cluster.TryGet("/api/v1/pods?labelSelector=on=" + s.Name)
			if items := pods.Objects("items"); err == nil && (len(items) == 0 || !machines.IsReady(items[0])) {
				err = fmt.Errorf("it is not Ready: %s", pods)
			}
			return err
		})
	}},
	{name: "the node is cordoned", id: "node.cordoned", stage: func(t *testing.T, s site) { s.cluster.Kubectl(t, "cordon", s.NodeName()) }},
	{
		name: "no cloud controller removes the taint", id: "node.cloud_taint", alternative: true,
		prepare: `echo "KUBELET_EXTRA_ARGS=--cloud-provider=external --node-ip=$(hostname -I)" >/etc/default/kubelet`,
	},
}

var credentialFaults = []fault{
	{name: "the host has never joined", id: "kubelet.not_joined", unjoined: true},
	{name: "the client certificate has expired", id: "kubelet.credential_expired", says: "expired at", stage: func(t *testing.T, s site) {
		expireClient(t, s.cluster, s.Machine)
	}},
	{name: "the client certificate is rejected", id: "kubelet.credential_rejected", stage: func(t *testing.T, s site) {
		foreign := lab.NewAuthority(t, "other").Issue(t, nodeCertificate(s.NodeName(), time.Now().AddDate(1, 0, 0)))
		s.Shell(t, "cd "+kubeletPKI+"; echo '"+foreign.Cert+foreign.Key+"' >foreign.pem; ln -sf $PWD/foreign.pem kubelet-client-current.pem"+restartKubelet)
	}},
	{name: "the cluster was installed again", id: "host.other_cluster", byHand: "kubelet.other_cluster", alternative: true, stage: func(t *testing.T, s site) {
		earlier := lab.NewAuthority(t, "kubernetes")
		replaceCertificate(t, s.Machine, kubeletPKI, "client", earlier.Issue(t, nodeCertificate(s.NodeName(), time.Now().AddDate(1, 0, 0))))
		s.Shell(t, fmt.Sprintf("cd /etc/kubernetes; echo '%s' >pki/ca.crt; sed -i 's,authority-data: .*,authority-data: %s,' kubelet.conf",
			earlier.Cert, base64.StdEncoding.EncodeToString([]byte(earlier.Cert)))+restartKubelet)
		s.cluster.Kubectl(t, "delete", "node", s.NodeName())
	}},
	{name: "the kubeconfig is gone", id: "kubelet.no_credential", script: "rm /etc/kubernetes/kubelet.conf" + restartKubelet},
	{name: "the client keys are gone", id: "kubelet.no_credential", script: "rm " + kubeletPKI + "/kubelet-client-*" + restartKubelet},
	{
		name: "a renamed host moves to its new name", id: "kubelet.renamed", alternative: true, script: `hostnamectl set-hostname "new-$(hostname)"`,
		stage: func(t *testing.T, s site) {
			s.cluster.Kubectl(t, "label", "node", s.NodeName(), "example.com/disk=ssd", "node-role.kubernetes.io/db=")
			s.cluster.Kubectl(t, "taint", "node", s.NodeName(), "dedicated=db:PreferNoSchedule")
		},
		after: func(t *testing.T, s site) {
			node := s.cluster.Get(t, "/api/v1/nodes/new-"+s.NodeName())
			assert.Equal(t, "ssd", node.Text("metadata", "labels", "example.com/disk"))
			assert.Contains(t, node.Object("metadata", "labels"), "node-role.kubernetes.io/db")
			assert.Contains(t, node.Objects("spec", "taints"), lab.Object{"key": "dedicated", "value": "db", "effect": "PreferNoSchedule"})
		},
	},
	{name: "a client refuses the self-signed certificate", id: "kubelet.serving_rotation_off", stage: func(t *testing.T, s site) {
		s.Shell(t, "sed -i /serverTLSBootstrap/d"+kubeletConfig+"; rm "+kubeletPKI+"/kubelet-server-*"+restartKubelet)
		lab.Eventually(t, "a client to refuse it", func() error {
			// kubectl verifies its server against the cluster's CA, as metrics-server does a kubelet.
			_, _ = s.cluster.TryKubectl("--server=https://"+s.Address.String()+":10250", "get", "--raw", "/healthz")
			return s.Check("journalctl -u kubelet | grep 'tls: bad certificate'")
		})
	}},
}

// runNetworkPlugin has a DaemonSet with Flannel's name run a script on this node alone, with /etc/cni as /cni.
func (s site) runNetworkPlugin(t *testing.T, script string) {
	const daemonSets = "/apis/apps/v1/namespaces/default/daemonsets"
	type object = lab.Object
	name, labels := "kube-flannel-"+s.Name, object{"on": s.Name}
	_, err := s.cluster.Request("POST", daemonSets, object{"metadata": object{"name": name}, "spec": object{
		"selector": object{"matchLabels": labels},
		"template": object{"metadata": object{"labels": labels}, "spec": object{
			"nodeSelector": object{"kubernetes.io/hostname": s.NodeName()}, "tolerations": []object{{"operator": "Exists"}},
			"hostNetwork": true, "automountServiceAccountToken": false, "terminationGracePeriodSeconds": 1,
			"volumes": []object{{"name": "cni", "hostPath": object{"path": "/etc/cni"}}},
			"containers": []object{{
				"name": "flannel", "image": machines.BusyboxImage, "command": []string{"busybox", "sh", "-c", script},
				"volumeMounts": []object{{"name": "cni", "mountPath": "/cni"}},
			}},
		}},
	}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = s.cluster.Request("DELETE", daemonSets+"/"+name, nil) })
}
