// Package dropin tests the ways into a checkout whose roles hold Python modules with the names of ours.
package dropin

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodejoin/tests/e2e/product"
	"nodejoin/tests/lab"
	"nodejoin/tools/pack"
)

func TestMain(m *testing.M) { lab.Main(m) }

const pythonAnswered = "facts=python approver=python name=from-python"

func nodejoinAnswered(t *testing.T) string {
	version, err := pack.Version(lab.Repository())
	require.NoError(t, err)
	return fmt.Sprintf("facts=%s approver=%[1]s name=worker.example.com", version)
}

// newCheckout has a name that a careless script would split or run.
func newCheckout(t *testing.T) string {
	dir := filepath.Join(t.TempDir(), "it's a `checkout`")
	require.NoError(t, os.CopyFS(dir, os.DirFS("testdata/checkout")))
	return dir
}

// play runs the checkout's playbook on a new host, and reports whether that host has cached the binary.
func play(t *testing.T, ansible *lab.Ansible, checkout string, before ...string) (output string, cached bool) {
	t.Helper()
	host := lab.NewHost(t, lab.HostOptions{Hostname: "Worker.Example.COM"})
	inventory := lab.Inventory{Hosts: []lab.InventoryHost{{Name: "worker", Host: host}}}
	run := ansible.Playbook(t, inventory, append(before, checkout+"/playbooks/site.yml")...)
	require.Zero(t, run.Code, run.Output)
	assert.NotContains(t, run.Output, "WARNING]")
	return run.Output, host.Exists("/root/.nodejoin-cache")
}

func onOldAnsible(t *testing.T, test func(*testing.T, *lab.Ansible)) {
	t.Parallel()
	for _, version := range []string{"2.6", "2.9"} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			test(t, lab.NewAnsible(t, version))
		})
	}
}

func TestModulePathFlagWinsOverTheRoles(t *testing.T) {
	onOldAnsible(t, func(t *testing.T, ansible *lab.Ansible) {
		output, cached := play(t, ansible, newCheckout(t), "-M", product.Dropin(t)+"/library")
		assert.Contains(t, output, nodejoinAnswered(t))
		assert.False(t, cached)
	})
}

func TestEnablePlaybookWinsOverTheRolesAndCaches(t *testing.T) {
	onOldAnsible(t, func(t *testing.T, ansible *lab.Ansible) {
		output, cached := play(t, ansible, newCheckout(t), "--limit", "worker", product.Dropin(t)+"/enable.yml")
		assert.Contains(t, output, nodejoinAnswered(t))
		assert.True(t, cached)
	})
}

func TestInstalledCheckoutNeedsNoFlagAndIsRestored(t *testing.T) {
	onOldAnsible(t, func(t *testing.T, ansible *lab.Ansible) {
		checkout := newCheckout(t)
		original := snapshot(t, checkout)
		runMake(t, "install-dropin", checkout)

		moved := checkout + " moved"
		require.NoError(t, os.Rename(checkout, moved))
		for range 2 {
			output, cached := play(t, ansible, moved)
			assert.Contains(t, output, nodejoinAnswered(t))
			assert.True(t, cached)
		}

		runMake(t, "uninstall-dropin", moved)
		assert.Equal(t, original, snapshot(t, moved))
	})
}

// openshift-ansible 4 runs on ansible-core, and still calls the module by its short name.
func TestEnablePlaybookWorksOnCurrentAnsible(t *testing.T) {
	t.Parallel()
	output, cached := play(t, lab.NewAnsible(t, "2.20"), newCheckout(t), product.Dropin(t)+"/enable.yml")
	assert.Contains(t, output, nodejoinAnswered(t))
	assert.True(t, cached)
}

func TestAnsibleLibraryLosesSilentlyOn29(t *testing.T) {
	t.Parallel()
	ansible := lab.NewAnsible(t, "2.9")
	ansible.Env = []string{"ANSIBLE_LIBRARY=" + product.Dropin(t) + "/library"}
	output, _ := play(t, ansible, newCheckout(t))
	assert.Contains(t, output, pythonAnswered)
}

func runMake(t *testing.T, target, checkout string) {
	t.Helper()
	out, err := exec.Command("make", "-C", lab.Repository(), "--old-file=dist", target, "DROPIN="+product.Dropin(t), "DEST="+checkout).CombinedOutput()
	require.NoError(t, err, "%s", out)
}
