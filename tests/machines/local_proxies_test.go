//go:build machines

package machines_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodejoin/tests/e2e/product"
	"nodejoin/tests/kubespray/workerfaults"
	"nodejoin/tests/lab"
	"nodejoin/tests/lab/machines"
)

func useLocalProxies(t *testing.T) {
	master, worker := machines.New(t, machines.Options{}), machines.New(t, machines.Options{Containerd2: true})
	cluster := machines.Install(t, machines.ClusterOptions{SelfSigned: true, Addons: true},
		[]*machines.Machine{master}, []*machines.Machine{worker})
	cluster.UseLocalProxies(t)
	ansible := product.Collection(t, "2.20")
	site := workerfaults.Site{
		Cluster: cluster, Inventory: ansible.WriteInventory(t, cluster.Inventory()), Ansible: func(*testing.T) *lab.Ansible { return ansible },
	}
	site.Run(t)

	t.Run("kube-proxy dials where no API is", func(t *testing.T) {
		const kubectl = adminKubectl + " --namespace=kube-system "
		master.Shell(t, "KUBE_EDITOR='sed -i s/:6443$/:6444/' "+kubectl+"edit configmap kube-proxy; "+
			kubectl+"delete pod --selector=k8s-app=kube-proxy --field-selector=spec.nodeName="+worker.NodeName())
		worker.Await(t, "test $(cat /var/log/pods/*kube-proxy*/*/*.log | grep -c 'Failed to watch.*:6444') -gt 5")

		run := site.Play(t, "diagnose", "-e", "nodejoin_timeout=0")

		require.Equal(t, []string{"pod.proxy_cut_off on " + worker.Name}, run.Errors())
		remedy := run.Findings[0].Remedy
		master.Run(t, append([]string{"env", "KUBE_EDITOR=sed -i s/:6444$/:6443/"}, remedy[0].Argv...)...)
		site.Follow(t, remedy[1:])
		site.IsQuiet(t)
	})

	t.Run("it is retired, and comes back with its installer's settings", func(t *testing.T) {
		require.Empty(t, retire(t, cluster.Inventory(), worker.Name).ids())
		assert.Empty(t, worker.Shell(t, "ctr --namespace k8s.io containers list --quiet; find "+kubeletPKI+" /etc/kubernetes -name '*.pem' -o -name kubelet.conf"))

		requireFailedHosts(t, runEnroll(t, cluster.Inventory(), "--limit", worker.Name, "-e", "nodejoin_rejoin=true"))

		assert.Contains(t, worker.ReadFile(t, "/etc/kubernetes/kubelet.conf"), "https://localhost:6443")
		cluster.AwaitHealthy(t, worker)
	})
}
