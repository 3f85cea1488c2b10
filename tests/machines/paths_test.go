//go:build machines

package machines_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodejoin/tests/e2e/product"
	"nodejoin/tests/lab/machines"
)

func TestPreflightProvesTheTunnelAndLargePackets(t *testing.T) {
	t.Parallel()
	master, worker := machines.New(t, machines.Options{}), machines.New(t, machines.Options{})
	inventory := machines.Inventory([]*machines.Machine{master}, []*machines.Machine{worker})
	inventory.Vars = map[string]any{"nodejoin_network_plugin": "flannel", "nodejoin_ignore": []string{"host.kernel_module"}}

	worker.Shell(t, "iptables -A INPUT -i eth0 -p udp --dport 8472 -j DROP")
	master.Shell(t, "iptables -A INPUT -i eth0 -p udp -m length --length 1451:65535 -j DROP")
	run := machines.Playbook(t, "2.20", inventory, "preflight")
	require.NotZero(t, run.Code, run.Output)
	assert.Regexp(t, `(?s)port.blocked.*8472/udp.*Open UDP port 8472`, product.Account(run.Output, master.Name), run.Output)
	assert.Regexp(t, `(?s)path.large_packets_lost.*packets of 1450\s+bytes`, product.Account(run.Output, worker.Name), run.Output)

	// A tunnel that runs holds its port in the kernel, and answers nothing.
	master.Shell(t, "iptables -F INPUT; ip link add flannel.1 type vxlan id 1 dev eth0 dstport 8472; ip link set flannel.1 up")
	worker.Shell(t, "iptables -F INPUT")
	run = machines.Playbook(t, "2.20", inventory, "preflight")
	require.Zero(t, run.Code, run.Output)
	assert.NotRegexp(t, `port\.[a-z]|path\.[a-z]`, run.Output)
}
