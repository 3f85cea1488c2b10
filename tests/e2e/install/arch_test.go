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

// This machine's binary stands in for the arm64 one, on a host whose uname says aarch64.
func TestAPackedBinaryIsUnpackedOnceOrCalledDamaged(t *testing.T) {
	t.Parallel()
	collections := t.TempDir()
	require.NoError(t, pack.Collection(lab.Repository(), collections, pack.Binaries{"arm64": lab.Binary(t)}))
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

	require.NoError(t, os.Truncate(packed, 1000))
	assert.Regexp(t, `arm.example.com +kernel hostname`, play(home), "the unpacked copy serves")
	assert.Contains(t, play(t.TempDir()), "nodejoin-linux-arm64.xz is damaged")
}
