package install

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodejoin/tests/lab"
	"nodejoin/tools/pack"
)

// A script, which is quick to pack, stands in for the arm64 binary, on a host whose uname says aarch64.
func TestAPackedBinaryIsUnpackedOnceOrCalledDamaged(t *testing.T) {
	t.Parallel()
	collections, script := t.TempDir(), filepath.Join(t.TempDir(), "nodejoin")
	require.NoError(t, os.WriteFile(script, []byte("#!/bin/sh\nexec "+lab.Binary(t)+` "$@"`), 0o700))
	require.NoError(t, pack.Collection(lab.Repository(), collections, pack.Binaries{"arm64": script}))
	packed := filepath.Join(collections, pack.CollectionDir, "plugins/bin/nodejoin-linux-arm64.xz")
	host := lab.NewHost(t, lab.HostOptions{Hostname: "arm.example.com"})
	host.WriteFile(t, "/root/uname", "#!/bin/sh\necho Linux aarch64\n")
	host.Shell(t, "chmod +x /root/uname; mount --bind /root/uname $(command -v uname)")
	inventory := lab.Inventory{Hosts: []lab.InventoryHost{{Host: host}}, Vars: map[string]any{"nodejoin_cache": false}}
	play := func(home string) string {
		ansible := lab.NewAnsible(t, "2.20")
		ansible.Env = append(ansible.Env, "ANSIBLE_COLLECTIONS_PATH="+collections, "HOME="+home)
		return user{Ansible: ansible}.withoutGo(t).Playbook(t, inventory, "nodejoin.openshift.node_names").Output
	}
	home := t.TempDir()

	assert.Regexp(t, `arm.example.com +kernel hostname`, play(home))

	require.NoError(t, os.Truncate(packed, 40))
	assert.Regexp(t, `arm.example.com +kernel hostname`, play(home), "the unpacked copy serves")
	assert.Contains(t, play(t.TempDir()), "nodejoin-linux-arm64.xz is damaged")
}
