package delivery

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"nodejoin/tests/lab"
)

const namePlaybook = "testdata/name.yml"

func TestBinaryIsUploadedOnce(t *testing.T) {
	onVersions(t, "2.6 2.20", func(t *testing.T, c controller) {
		piped := newTarget(t, "piped", lab.SSHOptions{}, nil)
		unpiped := newTarget(t, "unpiped", lab.SSHOptions{}, map[string]any{"ansible_ssh_pipelining": false})
		c.mustPlay(t, inventoryOf(piped, unpiped), namePlaybook)
		assert.Equal(t, 1, piped.uploads(), "the binary")
		assert.Equal(t, 2, unpiped.uploads(), "the arguments and the binary")
		assert.Equal(t, 7, piped.ssh.Sessions())
		assert.Equal(t, 8, unpiped.ssh.Sessions())

		c.mustPlay(t, inventoryOf(piped, unpiped), namePlaybook)

		assert.Equal(t, 7+1, piped.ssh.Sessions(), "one ssh call")
		assert.Equal(t, 8+5, unpiped.ssh.Sessions())
		assert.Equal(t, 3, unpiped.uploads(), "only the arguments")
		piped.assertCached(t, rootCache, "root")
		unpiped.assertCached(t, rootCache, "root")
	})
}

func TestTwentyForksFillOneCache(t *testing.T) {
	onVersions(t, "2.9", func(t *testing.T, c controller) {
		host := newTarget(t, "crowded", lab.SSHOptions{}, nil)
		var inventory lab.Inventory
		for i := range 20 {
			inventory.Hosts = append(inventory.Hosts, lab.InventoryHost{Name: fmt.Sprint("alias", i), SSH: host.ssh, Vars: host.vars})
		}
		output := c.mustPlay(t, inventory, namePlaybook, "--forks=20")
		assert.Equal(t, 20, strings.Count(output, "All assertions passed"))
		host.assertCached(t, rootCache, "root")
	})
}

// prepared returns a target on which a script has run, with $cache, $binary and $entry, its place in the cache, set.
func prepared(t *testing.T, name, script string) target {
	host := newTarget(t, name, lab.SSHOptions{}, nil)
	host.Shell(t, fmt.Sprintf("set -e; cache=%s binary=%s; entry=$cache/%s; mkdir -m 700 $cache; %s", rootCache, lab.Binary(t), cachedName(t), script))
	return host
}

const fill = "install -m 700 $binary $entry; "

func TestDamagedCacheIsRepairedAndOldBinariesArePruned(t *testing.T) {
	onVersions(t, "2.16", func(t *testing.T, c controller) {
		sound := prepared(t, "sound", fill)
		damaged := []target{
			prepared(t, "truncated", fill+"truncate -s 1M $entry"),
			prepared(t, "same-size", fill+"printf damage | dd of=$entry bs=1 seek=5000000 conv=notrunc status=none"),
			prepared(t, "foreign-file", fill+"chown nobody $entry"),
		}
		crowded := prepared(t, "crowded", `cd $cache; touch -d '3 days ago' oldest; touch -d '2 days ago' older
			touch -d '1 day ago' previous .new.abandoned; touch .new.underway`)

		c.mustPlay(t, inventoryOf(append(damaged, sound, crowded)...), namePlaybook)

		assert.Zero(t, sound.uploads())
		for _, host := range damaged {
			assert.Equal(t, 1, host.uploads(), host.Hostname())
			host.assertCached(t, rootCache, "root")
		}
		assert.ElementsMatch(t, []string{cachedName(t), "previous", ".new.underway"}, crowded.list(t, rootCache))
	})
}

func TestUnsafeOrUnusableCacheIsLeftAlone(t *testing.T) {
	onVersions(t, "2.20", func(t *testing.T, c controller) {
		off := prepared(t, "switched-off", fill)
		off.vars["nodejoin_cache"] = "no"
		// Those that hold a sound binary would have had no upload if it had been trusted.
		hosts := []target{
			off,
			prepared(t, "foreign", fill+"chown nobody $cache"),
			prepared(t, "shared", fill+"chmod g+w $cache"),
			prepared(t, "shared-home", fill+"chmod o+w /root"),
			prepared(t, "link", fill+"mv $cache /root/other; ln -s other $cache"),
			prepared(t, "noexec", "mount -t tmpfs -o mode=700,noexec none $cache"),
			prepared(t, "full", "mount -t tmpfs -o mode=700,size=64k none $cache"),
			prepared(t, "read-only", "mount -t tmpfs -o mode=700,ro none $cache"),
		}
		const describe = "find " + rootCache + "/ -type f -printf '%p %i %u %m %s\\n'"
		var before []string
		for _, host := range hosts {
			before = append(before, host.Shell(t, describe))
		}

		c.mustPlay(t, inventoryOf(hosts...), namePlaybook, "--forks=8")

		for i, host := range hosts {
			assert.Equal(t, 1, host.uploads(), host.Hostname())
			assert.Equal(t, before[i], host.Shell(t, describe), host.Hostname())
		}
	})
}
