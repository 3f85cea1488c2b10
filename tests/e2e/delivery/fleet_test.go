// Package delivery tests the action plugin over a real sshd and sudo, and so needs real root.
package delivery

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodejoin/tests/e2e/product"
	"nodejoin/tests/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }

const (
	rootCache    = "/root/.nodejoin-cache"
	everyVersion = "2.6 2.9 2.14 2.16 2.19 2.20 newest"
)

// A target is a host with an sshd, and its place in the inventory.
type target struct {
	*lab.Host
	ssh  *lab.SSHServer
	vars map[string]any
}

// newTarget has pipelining on, unless vars says otherwise.
func newTarget(t *testing.T, name string, options lab.SSHOptions, vars map[string]any) target {
	host := lab.NewHost(t, lab.HostOptions{Hostname: name})
	all := map[string]any{"kernel_name": name, "ansible_ssh_pipelining": true}
	maps.Copy(all, vars)
	return target{host, host.StartSSH(t, options), all}
}

func (h target) uploads() int { return strings.Count(h.ssh.Log(), "subsystem 'sftp'") }

func (h target) list(t *testing.T, dir string) []string {
	return strings.Fields(h.Shell(t, "[ ! -e "+dir+" ] || ls -A "+dir+"/"))
}

// assertCached wants the binary alone in a private cache, and no temporary file left.
func (h target) assertCached(t *testing.T, cache, owner string) {
	t.Helper()
	name := cachedName(t)
	assert.Equal(t, []string{name}, h.list(t, cache))
	assert.Equal(t, fmt.Sprintf("700 %s\n700 %[1]s\n", owner), h.Shell(t, fmt.Sprintf("stat -c '%%a %%U' %s %[1]s/%s", cache, name)))
	h.Shell(t, fmt.Sprintf("cmp %s/%s %s", cache, name, lab.Binary(t)))
	assert.Empty(t, h.Shell(t, "find /root /home /tmp /var/tmp -name 'ansible-tmp-*'"))
}

func cachedName(t *testing.T) string {
	binary, err := os.ReadFile(lab.Binary(t))
	require.NoError(t, err)
	return fmt.Sprintf("%x", sha256.Sum256(binary))
}

func inventoryOf(targets ...target) lab.Inventory {
	var inventory lab.Inventory
	for _, h := range targets {
		inventory.Hosts = append(inventory.Hosts, lab.InventoryHost{SSH: h.ssh, Vars: h.vars})
	}
	return inventory
}

// A controller runs the playbooks of testdata: through the drop-in on an old Ansible, else through the collection.
type controller struct {
	*lab.Ansible
	dropin bool
}

func newController(t *testing.T, version string) controller {
	c := controller{product.Collection(t, version), version == "2.6" || version == "2.9"}
	// Ansible's default, less compression, which would be most of these tests' time.
	c.Env = append(c.Env, "ANSIBLE_SSH_ARGS=-o ControlMaster=auto -o ControlPersist=60s", "ANSIBLE_TIMEOUT=60")
	return c
}

// play takes playbooks by name, and flags.
func (c controller) play(t *testing.T, inventory lab.Inventory, args ...string) lab.AnsibleRun {
	t.Helper()
	var words []string
	if c.dropin {
		words = append(words, product.Dropin(t)+"/enable.yml")
	}
	for _, arg := range args {
		if c.dropin && strings.HasSuffix(arg, ".yml") {
			arg = withShortNames(t, arg)
		}
		words = append(words, arg)
	}
	return c.Playbook(t, inventory, words...)
}

func (c controller) mustPlay(t *testing.T, inventory lab.Inventory, args ...string) string {
	t.Helper()
	run := c.play(t, inventory, args...)
	require.Zero(t, run.Code, run.Output)
	return run.Output
}

func withShortNames(t *testing.T, playbook string) string {
	text, err := os.ReadFile(playbook)
	require.NoError(t, err)
	path := filepath.Join(t.TempDir(), filepath.Base(playbook))
	edited := strings.NewReplacer("nodejoin.openshift.", "", "ansible.builtin.", "").Replace(string(text))
	require.NoError(t, os.WriteFile(path, []byte(edited), 0o644))
	return path
}

func onVersions(t *testing.T, versions string, test func(*testing.T, controller)) {
	t.Parallel()
	for version := range strings.FieldsSeq(versions) {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			test(t, newController(t, version))
		})
	}
}
