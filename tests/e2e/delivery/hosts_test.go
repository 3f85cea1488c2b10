package delivery

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"nodejoin/tests/lab"
)

const noexecHome = "mount -t tmpfs -o noexec,uid=1000,mode=700 none /home/deploy"

func TestBecome(t *testing.T) {
	onVersions(t, "2.6 2.14", func(t *testing.T, c controller) {
		bare := newTarget(t, "no-python", lab.SSHOptions{User: "deploy", NoPython: true}, map[string]any{"ansible_become": true})
		bare.Shell(t, noexecHome)
		tty := newTarget(t, "requiretty", lab.SSHOptions{User: "deploy", RequireTTY: true},
			map[string]any{"ansible_become": true, "ansible_ssh_pipelining": false})
		lesser := newTarget(t, "unprivileged", lab.SSHOptions{User: "deploy"},
			map[string]any{"ansible_user": "root", "ansible_become": true, "ansible_become_user": "deploy", "ansible_ssh_pipelining": false})
		lesser.Shell(t, "chmod 550 /root")

		c.mustPlay(t, inventoryOf(bare, tty, lesser), namePlaybook)

		bare.assertCached(t, rootCache, "root")
		tty.assertCached(t, rootCache, "root")
		assert.False(t, tty.Exists("/home/deploy/.nodejoin-cache"))
		lesser.assertCached(t, "/home/deploy/.nodejoin-cache", "deploy")
	})
}

func TestHostThatCannotRunTheBinaryIsToldWhy(t *testing.T) {
	onVersions(t, "2.9", func(t *testing.T, c controller) {
		posingAs := func(name, uname string) target {
			host := newTarget(t, name, lab.SSHOptions{}, nil)
			host.WriteFile(t, "/root/uname", "#!/bin/sh\necho "+uname+"\n")
			host.Shell(t, "chmod +x /root/uname; mount --bind /root/uname $(command -v uname)")
			return host
		}
		locked := newTarget(t, "locked", lab.SSHOptions{User: "deploy"}, nil)
		locked.Shell(t, noexecHome)
		typo := newTarget(t, "typo", lab.SSHOptions{}, map[string]any{"nodejoin_cache": "perhaps"})

		run := c.play(t, inventoryOf(locked, typo, posingAs("bsd", "FreeBSD amd64"), posingAs("mainframe", "Linux s390x")), namePlaybook)

		assert.Regexp(t, `\[locked\]: FAILED! .*mounted noexec.*Set ansible_remote_tmp`, run.Output)
		assert.Regexp(t, `\[typo\]: FAILED! .*nodejoin_cache must be true or false, not \\"perhaps`, run.Output)
		assert.Regexp(t, `\[bsd\]: FAILED! .*nodejoin runs on Linux .*FreeBSD`, run.Output)
		assert.Regexp(t, `\[mainframe\]: FAILED! .*has no binary for s390x`, run.Output)
	})
}

func TestAsync(t *testing.T) {
	onVersions(t, "2.6 2.20", func(t *testing.T, c controller) {
		host := newTarget(t, "background", lab.SSHOptions{User: "deploy"}, nil)
		c.mustPlay(t, inventoryOf(host), "testdata/async.yml")
		assert.Equal(t, "finished", storedFacts(t, host).Text("common", "background"))
	})
}
