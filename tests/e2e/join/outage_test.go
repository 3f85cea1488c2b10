package join

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"nodejoin/tests/lab"
)

// leastRules reads the ClusterRole that the manual gives.
func leastRules(t *testing.T) []lab.Object {
	page, err := os.ReadFile(filepath.Join(lab.Repository(), "docs", "approval.md"))
	require.NoError(t, err)
	block := regexp.MustCompile("(?s)```yaml\n(apiVersion: rbac.*?)```").FindSubmatch(page)
	require.NotNil(t, block)
	var role lab.Object
	require.NoError(t, yaml.Unmarshal(block[1], &role))
	return role.Objects("rules")
}

func TestTheDocumentedRoleRidesOutRestartsOfTheAPIServerAndTheSigner(t *testing.T) {
	t.Parallel()
	cluster, approver := lab.NewCluster(t, lab.ClusterOptions{}), lab.User("approver")
	cluster.Grant(t, approver, leastRules(t)...)
	args := lab.Object{"kubeconfig": cluster.Kubeconfig(t, approver)}
	early, late := newName(), newName()
	request := cluster.SimulateKubelet(t, lab.SimOptions{Name: early}).ClientCSR(t)
	cluster.StopSigner()
	cluster.StopAPIServer()

	down := approve(t, cluster, []string{early}, lab.Object{"timeout": 0})
	assert.Equal(t, []string{"api.refused"}, column(down.Objects("findings"), "id"))
	assert.Equal(t, "unknown", down.Text("nodes", early))

	run := startApprove(t, cluster, []string{early, late}, args)
	cluster.StartAPIServer(t)
	cluster.AwaitCSR(t, request, lab.Approved)
	unsigned := approve(t, cluster, []string{early}, lab.Object{"timeout": 0})
	assert.Equal(t, "not_signed", unsigned.Text("nodes", early))
	assert.Contains(t, unsigned.Text("msg"), "controller manager")

	cluster.StopAPIServer()
	cluster.StartAPIServer(t)
	cluster.StartSigner(t)
	cluster.SimulateKubelet(t, lab.SimOptions{Name: late})
	result := run.Wait(t)

	requireJoined(t, result, early, late)
	assert.Len(t, result.Objects("approved"), 4)
}

// These would outlast the lab's patience if they waited.
func TestEachMissingPermissionFailsAtOnceAndIsNamed(t *testing.T) {
	t.Parallel()
	cluster, rules := lab.SharedCluster(t, "1.34"), leastRules(t)
	for i, missing := range rules {
		resource, node := missing.Texts("resources")[0], newName()
		approver := lab.User("approver-of-" + node)
		cluster.Grant(t, approver, append(rules[:i:i], rules[i+1:]...)...)
		cluster.SimulateKubelet(t, lab.SimOptions{Name: node})

		result := approve(t, cluster, []string{node}, lab.Object{"kubeconfig": cluster.Kubeconfig(t, approver), "timeout": 3600, "fail_fast": false})

		assert.Equal(t, []string{"api.forbidden"}, column(result.Objects("findings"), "id"), resource)
		assert.Contains(t, result.Text("msg"), strings.TrimSuffix(resource, "s"))
	}
}

func TestARejectedTokenFailsAtOnceAndIsNotShown(t *testing.T) {
	onBothVersions(t, func(t *testing.T, cluster *lab.Cluster) {
		run := lab.StartModule(t, "csr_approve", lab.Object{"nodes": "a", "host": cluster.URL, "ca_cert": cluster.CAFile, "timeout": 3600, "fail_fast": false},
			"K8S_AUTH_API_KEY=s3cret.t0ken")

		assert.Equal(t, []string{"api.unauthorized"}, column(run.Wait(t).Objects("findings"), "id"))
		stdout, stderr := run.Output()
		assert.NotContains(t, stdout, "s3cret")
		assert.Empty(t, stderr)
	})
}

func TestAnUntrustedAPIIsADefiniteCause(t *testing.T) {
	t.Parallel()
	cluster := lab.SharedCluster(t, "1.34")
	foreign := lab.KubeconfigFor(cluster.URL, lab.NewAuthority(t, "another").Cert, cluster.Credentials(t, lab.Admin))

	result := approve(t, cluster, "a,b", lab.Object{"kubeconfig": saveKubeconfig(t, foreign), "timeout": 3600})

	assert.Equal(t, []string{"api.untrusted"}, column(result.Objects("findings"), "id"))
	assert.Contains(t, result.Text("msg"), "does not chain to the CA")
}

func TestProgressGoesToSyslogUnlessNoLogIsSet(t *testing.T) {
	t.Parallel()
	cluster, host, secret, shown := lab.SharedCluster(t, "1.34"), lab.NewHost(t, lab.HostOptions{}), newName(), newName()
	host.RunModule(t, "csr_approve", lab.Object{"kubeconfig": cluster.AdminKubeconfig, "nodes": secret, "timeout": 0, "_ansible_no_log": true})
	host.RunModule(t, "csr_approve", lab.Object{
		"kubeconfig": cluster.AdminKubeconfig, "nodes": []lab.Object{{"name": shown, "addresses": "192.0.2.98"}}, "timeout": 0,
	})

	require.Eventually(t, func() bool {
		return host.Exists("/var/log/messages") && strings.Contains(host.ReadFile(t, "/var/log/messages"), "0 of 1 node joined; no request: "+shown)
	}, time.Minute, 10*time.Millisecond)
	assert.NotContains(t, host.ReadFile(t, "/var/log/messages"), secret)
}
