package wait

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodejoin/tests/e2e/product"
	"nodejoin/tests/lab"
	"nodejoin/tests/lab/dnsmock"
	"nodejoin/tests/lab/realkubelet"
)

func ansibleFor(kubernetes string) string {
	return map[string]string{"1.34": "2.20", "1.9": "2.6"}[kubernetes]
}

// finalMessages returns the message with which each host failed.
func finalMessages(t *testing.T, run lab.AnsibleRun) map[string]string {
	t.Helper()
	messages := map[string]string{}
	for _, match := range regexp.MustCompile(`(?m)^fatal: \[(\S+?)\]: FAILED! => (.*)$`).FindAllStringSubmatch(run.Output, -1) {
		var result lab.Object
		require.NoError(t, json.Unmarshal([]byte(match[2]), &result))
		messages[match[1]] = result.Text("msg")
		assert.Less(t, strings.Count(result.Text("msg"), "\n"), 14)
		t.Logf("%s failed with:\n%s", match[1], result.Text("msg"))
	}
	return messages
}

func TestThePredictedNameIsTheOneThatARealKubeletRegisters(t *testing.T) {
	onEachVersion(t, func(t *testing.T, version string) {
		cluster := lab.SharedCluster(t, version)
		inventory := lab.Inventory{Vars: map[string]any{"nodejoin_kubeconfig": cluster.AdminKubeconfig}}
		kubelets := map[string]*realkubelet.Kubelet{}
		for i, c := range []struct{ hostname, override, want string }{
			{"plain.example.com", "", "plain.example.com"},
			{"Upper.Example.COM", "", "upper.example.com"},
			{"short", "", "short"},
			{"kernel.example.com", "Override.Example.COM", "override.example.com"},
		} {
			host := lab.NewHost(t, lab.HostOptions{Hostname: c.hostname})
			// An alias comes first, so `hostname -f` is not the node's name on any of them.
			host.WriteFile(t, "/etc/hosts", fmt.Sprintf("127.0.0.1 localhost\n%s alias%d.example.com %s\n", host.Address, i, c.hostname))
			kubelets[c.want] = realkubelet.Start(t, cluster, host, realkubelet.Options{HostnameOverride: c.override})
			node := host.RunModule(t, "node_name_facts", nil).Object("ansible_facts", "nodejoin_node")
			assert.Equal(t, c.want, node.Text("name"))
			assert.Equal(t, fmt.Sprintf("alias%d.example.com", i), node.Text("fqdn"))
			inventory.Hosts = append(inventory.Hosts, lab.InventoryHost{Name: fmt.Sprint("host", i), Host: host, Groups: []string{"nodes"}})
		}

		run := playbook(t, ansibleFor(version), inventory, "join")

		require.Zero(t, run.Code, run.Output)
		for predicted, kubelet := range kubelets {
			assert.Equal(t, predicted, kubelet.RegisteredName(t))
			assert.NoError(t, cluster.KubeletHealth(predicted))
		}
	})
}

// Each of these made openshift-ansible say "Could not find csr for nodes".
func TestJoinGivesEachNodeOneCauseFromBothSides(t *testing.T) {
	t.Parallel()
	cluster := lab.SharedCluster(t, "1.34")
	inventory := lab.Inventory{Vars: map[string]any{"nodejoin_kubeconfig": cluster.AdminKubeconfig, "nodejoin_timeout": 20}}
	want := map[string]string{}
	node := func(name, hostname, pattern string) *lab.Host {
		host := lab.NewHost(t, lab.HostOptions{Hostname: hostname})
		inventory.Hosts = append(inventory.Hosts, lab.InventoryHost{
			Name: name, Host: host, Groups: []string{"nodes"}, Vars: map[string]any{"nodejoin_name_override": name + ".example.com"},
		})
		want[name] = pattern
		return host
	}
	usual := func(name, pattern string) *lab.Host { return node(name, name+".example.com", pattern) }
	start := func(host *lab.Host) *realkubelet.Kubelet {
		return realkubelet.Start(t, cluster, host, realkubelet.Options{})
	}
	const silent = `.* From the API: \S+ has not asked for a certificate, and has no Node.* Fix: `

	// A real kubelet may take longer to ask than this join waits.
	cluster.SimulateKubelet(t, lab.SimOptions{Host: usual("healthy", "")})
	host := usual("dropped", `timed out`+silent+`Open TCP port 6443`)
	host.Filter(t, lab.Drop, lab.Outbound, 6443)
	start(host)
	host = usual("rejected", `refuses connections`+silent+`.*rejects port 6443`)
	host.Filter(t, lab.Reject, lab.Outbound, 6443)
	start(host)

	host = usual("stale", `/etc/hosts:\d+ sends that name to \S+, where DNS says `+cluster.Address.String())
	host.WriteFile(t, "/etc/resolv.conf", fmt.Sprintf("nameserver %s\n", lab.ServeDNS(t, dnsmock.New("api.example.com A "+cluster.Address.String()))))
	host.AppendFile(t, "/etc/hosts", lab.NewAddress(t).String()+" api.example.com\n")
	stale := realkubelet.Install(t, cluster, host, realkubelet.Options{})
	host.WriteFile(t, realkubelet.BootstrapKubeconfig,
		strings.Replace(host.ReadFile(t, realkubelet.BootstrapKubeconfig), cluster.Address.String(), "api.example.com", 1))
	stale.Start(t)

	// openshift-ansible#9935
	near := start(node("near", "near", `runs as "near" \(its kernel hostname\).*From the API: .*but "near" has .*hostnamectl set-hostname near.example.com`))
	// openshift-ansible#11842
	walledHost := usual("walled", `certificates are issued, but the API server cannot reach its kubelet: .*(timed out|connection lost).*On the node: .*listens on port 10250.* Fix: Open TCP port 10250`)
	walled := start(walledHost)
	selfSigned := realkubelet.Start(t, cluster, usual("selfsigned", `The API server cannot verify the kubelet.*has not asked for a serving certificate.* Fix: .*(serverTLSBootstrap|nodejoin_serving_certificates)`),
		realkubelet.Options{Serving: lab.SelfSigned})
	dead := realkubelet.Start(t, cluster, usual("dead", `--bogus`+silent),
		realkubelet.Options{Flags: []string{"--bogus"}})
	refused := realkubelet.Start(t, cluster, usual("refused", `refused by the rule client_requestor.*On the node: .*accepts its bootstrap credential.* Fix: .*nodejoin_extra_requestors`),
		realkubelet.Options{As: lab.User("installer")})
	walled.Join(t)
	walledHost.Filter(t, lab.Drop, lab.Inbound, 10250)
	selfSigned.Join(t)
	near.AwaitRequest(t)
	refused.AwaitRequest(t)
	awaitExit(t, dead)

	began := time.Now()
	run := playbook(t, "2.20", inventory, "join")
	t.Logf("join.yml took %.1f s", time.Since(began).Seconds())

	assert.NotZero(t, run.Code)
	messages := finalMessages(t, run)
	for name, pattern := range want {
		assert.Regexp(t, pattern, product.Account(run.Output, name))
		assert.Equal(t, pattern != "", messages[name] != "", name)
	}
	assert.NotContains(t, messages, "healthy")
	assert.NoError(t, cluster.KubeletHealth("healthy.example.com"))
	_, checks, _ := strings.Cut(run.Output, "Look again at each node")
	checks, _, _ = strings.Cut(checks, "TASK [")
	assert.Contains(t, checks, "ok: [dead]")
	assert.NotContains(t, checks, "ok: [healthy]")
	assert.NotContains(t, run.Output, lab.Bootstrap.Token)
}
