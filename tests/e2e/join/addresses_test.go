package join

import (
	"net/http"
	"net/url"
	"os"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodejoin/tests/lab"
)

func TestASingleMasterGetsTheAddressThatItIsDialledAt(t *testing.T) {
	onBothVersions(t, func(t *testing.T, cluster *lab.Cluster) {
		args := through(t, cluster, func(w http.ResponseWriter, r *http.Request, api http.Handler) { api.ServeHTTP(w, r) })
		kubeconfig, err := os.ReadFile(args.Text("kubeconfig"))
		require.NoError(t, err)
		dialled, err := url.Parse(regexp.MustCompile(`https://[0-9.]+`).FindString(string(kubeconfig)))
		require.NoError(t, err)
		args["_ansible_check_mode"] = true

		for primary, refusals := range map[string][]string{cluster.Address.String(): {}, lab.NewAddress(t).String(): {"protected_san"}} {
			name, addresses := newName(), []string{primary, dialled.Hostname()}
			cluster.FileCSR(t, lab.CSR{Node: name, Serving: true, SANs: append(addresses, name)})

			result := approve(t, cluster, []lab.Object{{"name": name, "addresses": addresses}}, args)

			assert.Equal(t, refusals, column(result.Objects("refused"), "rule"))
			assert.Len(t, result.Objects("approved"), 1-len(refusals))
		}
	})
}

func TestAProvidersAddressesAreApprovedInASecondRequest(t *testing.T) {
	t.Parallel()
	cluster, name := lab.SharedCluster(t, "1.34"), newName()
	path := "/api/v1/nodes/" + name
	cluster.Create(t, "/api/v1/nodes", lab.Object{"metadata": lab.Object{"name": name},
		"spec": lab.Object{"taints": []lab.Object{{"key": "node.cloudprovider.kubernetes.io/uninitialized", "effect": "NoSchedule"}}}})
	kubelet := cluster.SimulateKubelet(t, lab.SimOptions{Name: name, HasClientCertificate: true})
	run := startWatched(t, cluster, []string{name}, nil)
	run.awaitProgress(t, "1 of 1 node joined; waiting")

	cluster.Patch(t, path+"/status", lab.Object{"status": lab.Object{"addresses": []lab.Object{
		{"type": "InternalIP", "address": kubelet.Address.String()}, {"type": "ExternalDNS", "address": "public." + name},
	}}})
	cluster.Patch(t, path, `{"spec":{"taints":null}}`)
	second := cluster.FileCSR(t, lab.CSR{Node: name, Serving: true, SANs: []string{name, kubelet.Address.String(), "public." + name}})
	result := run.Wait(t)

	requireJoined(t, result, name)
	assert.ElementsMatch(t, []string{kubelet.ServingCSR(t), second}, column(result.Objects("approved"), "csr"))
}

func TestTheNodeThatARenamedHostLeftBehindIsNamedAndRemovingItCures(t *testing.T) {
	onBothVersions(t, func(t *testing.T, cluster *lab.Cluster) {
		host := lab.NewHost(t, lab.HostOptions{Hostname: newName()})
		old := liveNode(t, cluster, lab.SimOptions{Host: host})
		old.Stop()
		markDown(t, cluster, old.Name)
		cluster.SimulateKubelet(t, lab.SimOptions{Host: host, HasClientCertificate: true}).ServingCSR(t)
		nodes := []lab.Object{{"name": host.Hostname(), "addresses": host.Address.String()}}

		f := findingFor(t, approve(t, cluster, nodes, lookOnce), host.Hostname())

		assert.Equal(t, old.Name, f.Text("args", "stale_node"))
		assert.NotContains(t, f.Text("fix"), "extra_sans")
		runRemedy(t, cluster, f)
		requireJoined(t, approve(t, cluster, nodes, nil), host.Hostname())
	})
}
