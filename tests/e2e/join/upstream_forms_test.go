package join

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodejoin/tests/lab"
)

// untilSucceeded retries as openshift-ansible 3.x does.
func untilSucceeded(t *testing.T, master *lab.Host, args lab.Object) (result lab.Object) {
	for range 30 {
		if result = master.RunModule(t, "oc_csr_approve", args); !result.Bool("failed") {
			break
		}
	}
	return result
}

func TestForm3JoinsAMasterAndWorkersAndDoesNotWaitForTheAbsent(t *testing.T) {
	t.Parallel()
	master := lab.NewHost(t, lab.HostOptions{Hostname: newName()})
	cluster := lab.NewCluster(t, lab.ClusterOptions{Version: "1.9", Host: master})
	master.WriteFile(t, "/etc/origin/master/admin.kubeconfig", cluster.KubeconfigText(t, lab.SystemAdmin))
	// A master's kubelet asks for both certificates as the admin, and the second holds the API's own address.
	asAdmin := []string{
		cluster.FileCSR(t, lab.CSR{Node: master.Hostname(), As: lab.SystemAdmin}),
		cluster.FileCSR(t, lab.CSR{Node: master.Hostname(), As: lab.SystemAdmin, Serving: true, SANs: []string{master.Hostname(), "", master.Address.String()}}),
	}
	worker := cluster.SimulateKubelet(t, lab.SimOptions{Name: newName(), As: lab.OpenShift3Bootstrapper})
	worker.ClientCSR(t)
	args := lab.Object{"oc_bin": "oc", "node_list": []string{master.Hostname(), strings.ToUpper(worker.Name)}}

	partial := master.RunModule(t, "oc_csr_approve", args)

	assert.True(t, partial.Bool("failed"))
	assert.True(t, partial.Bool("changed"))
	assert.Equal(t, 1, partial.Int("rc"))
	assert.Equal(t, "unknown", partial.Text("state"))
	assert.Equal(t, master.Hostname(), partial.Text("server_csrs", asAdmin[1]))
	assert.Equal(t, worker.Name, partial.Text("client_csrs", worker.ClientCSR(t)))
	assert.Contains(t, partial.Text("msg"), master.Hostname())
	for _, request := range asAdmin {
		cluster.AwaitCSR(t, request, lab.Issued)
	}

	cluster.SimulateKubelet(t, lab.SimOptions{Host: master, As: lab.SystemAdmin})
	result := untilSucceeded(t, master, args)

	requireJoined(t, result, master.Hostname(), worker.Name)
	assert.Equal(t, float64(0), result.Get("rc"))
	assert.NotEmpty(t, result.Text("nodejoin_version"))
	assert.Len(t, result.Objects("oc_get_nodes", "items"), 2)
}

func TestForm3RejoinsAnUpgradedNodeWhosePortIsFiltered(t *testing.T) {
	t.Parallel()
	cluster := lab.SharedCluster(t, "1.9")
	host := lab.NewHost(t, lab.HostOptions{Hostname: newName()})
	old := cluster.SimulateKubelet(t, lab.SimOptions{Host: host})
	old.Join(t)
	old.Stop()
	markDown(t, cluster, old.Name)
	host.Filter(t, lab.Drop, lab.Inbound, 10250)
	nextSecond()
	request := cluster.FileCSR(t, lab.CSR{Node: host.Hostname(), As: lab.OpenShift3Bootstrapper})

	result := host.RunModule(t, "oc_csr_approve", lab.Object{"node_list": host.Hostname(), "oc_conf": cluster.AdminKubeconfig})

	assert.Equal(t, []string{request}, column(result.Objects("approved"), "csr"), result.Text("msg"))
}

func TestRefusalNamesTheSettingThatThenAllowsTheRequest(t *testing.T) {
	t.Parallel()
	cluster, master := lab.SharedCluster(t, "1.9"), lab.NewHost(t, lab.HostOptions{})
	kubelet := cluster.SimulateKubelet(t, lab.SimOptions{Name: newName(), As: lab.User(`odd: "user", #1`)})
	kubelet.ClientCSR(t)
	args := lab.Object{"node_list": []string{kubelet.Name}, "oc_conf": cluster.AdminKubeconfig}

	refused := master.RunModule(t, "oc_csr_approve", args)

	advice := regexp.MustCompile("put the line `(.*)` under `(.*)` in (/etc/ansible/nodejoin.yml)").FindStringSubmatch(refused.Text("msg"))
	require.NotNil(t, advice, refused.String())
	master.WriteFile(t, advice[3], advice[2]+"\n  "+advice[1]+"\n")
	requireJoined(t, untilSucceeded(t, master, args), kubelet.Name)
}

func TestForm4JoinsTwentyHostsAtOnce(t *testing.T) {
	t.Parallel()
	cluster := lab.SharedCluster(t, "1.34")
	runs := map[string]*lab.ModuleRun{}
	for range 20 {
		name := newName()
		runs[name] = lab.StartModule(t, "oc_csr_approve", lab.Object{"nodename": name, "kubeconfig": cluster.AdminKubeconfig})
		cluster.SimulateKubelet(t, lab.SimOptions{Name: name, As: lab.OpenShift4Bootstrapper})
	}
	for name, run := range runs {
		result := run.Wait(t)
		requireJoined(t, result, name)
		assert.Len(t, result.Texts("client_approve_results"), 1)
		assert.Len(t, result.Texts("server_approve_results"), 1)
	}
}

func TestForm4TrustsOnlyItsOwnPlatformsAccount(t *testing.T) {
	t.Parallel()
	cluster, name := lab.SharedCluster(t, "1.34"), newName()
	cluster.FileCSR(t, lab.CSR{Node: name, As: lab.OpenShift3Bootstrapper})
	cluster.FileCSR(t, lab.CSR{Node: name, As: lab.SystemAdmin})

	result := lab.RunModule(t, "oc_csr_approve", lab.Object{"nodename": name, "kubeconfig": cluster.AdminKubeconfig, "timeout": 15})

	assert.Equal(t, []string{"client_requestor", "client_requestor"}, column(result.Objects("refused"), "rule"))
	assert.Equal(t, 1, result.Int("rc"))
	assert.Contains(t, result.Text("oc_describe_csr"), "csr.refused")
}

func TestUpstreamsEdgesAreKept(t *testing.T) {
	t.Parallel()
	assert.False(t, lab.RunModule(t, "oc_csr_approve", lab.Object{"node_list": []string{}}).Bool("failed"))
	assert.True(t, lab.RunModule(t, "oc_csr_approve", lab.Object{"node_list": "a", "_ansible_check_mode": true}).Bool("skipped"))
	for want, args := range map[string]lab.Object{
		"either node_list":           {"node_list": "a", "nodename": "a"},
		"needs kubeconfig":           {"nodename": "a"},
		"admin.kubeconfig: no such ": {"node_list": "a"},
	} {
		result := lab.NewHost(t, lab.HostOptions{}).RunModule(t, "oc_csr_approve", args)
		assert.Contains(t, result.Text("msg"), want)
		assert.Equal(t, 1, result.Int("rc"))
	}
}
