package delivery

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodejoin/tests/lab"
)

// A playing is an ansible-playbook that runs in a process group of its own, as it does under a shell.
type playing struct {
	pid    int
	log    string
	exited chan error
}

func startPlaying(t *testing.T, ansible *lab.Ansible, inventory lab.Inventory, tasks string) playing {
	return startPlaybook(t, ansible, inventory, playOf(t, tasks))
}

func startPlaybook(t *testing.T, ansible *lab.Ansible, inventory lab.Inventory, playbook string) playing {
	p := playing{log: filepath.Join(t.TempDir(), "log"), exited: make(chan error, 1)}
	log, err := os.Create(p.log)
	require.NoError(t, err)
	defer log.Close()
	cmd := ansible.Command(t, "ansible-playbook", "--forks=10", "-i", ansible.WriteInventory(t, inventory), playbook)
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = log, log, &syscall.SysProcAttr{Setpgid: true}
	require.NoError(t, cmd.Start())
	p.pid = cmd.Process.Pid
	go func() { p.exited <- cmd.Wait() }()
	return p
}

func (p playing) output() string {
	text, _ := os.ReadFile(p.log)
	return string(text)
}

// await waits until read holds format, filled in with the name of each host.
func (p playing) await(t *testing.T, limit time.Duration, read func() string, format string, inventory lab.Inventory) {
	t.Helper()
	deadline := time.Now().Add(limit)
	for _, host := range inventory.Hosts {
		for want := fmt.Sprintf(format, host.Name); !strings.Contains(read(), want); time.Sleep(50 * time.Millisecond) {
			require.True(t, time.Now().Before(deadline), "no %q in:\n%s\nAnsible said:\n%s", want, read(), p.output())
		}
	}
}

// everyConnection reaches one host in each way that changes what stands between Ansible and the module.
func everyConnection(t *testing.T) (host target, inventory lab.Inventory, trace func() string) {
	host = newTarget(t, "waiting", lab.SSHOptions{User: "deploy"}, nil)
	host.Shell(t, "install -m 666 /dev/null /etc/trace")
	inventory.Hosts = []lab.InventoryHost{{Name: "local", Host: host.Host}}
	for name, vars := range map[string]map[string]any{
		"piped":      {},
		"piped-sudo": {"ansible_become": true},
		"tty-sudo":   {"ansible_become": true, "ansible_ssh_pipelining": false},
		"unshared":   {"ansible_ssh_args": "-o ControlMaster=no"},
	} {
		all := maps.Clone(host.vars)
		maps.Copy(all, vars)
		inventory.Hosts = append(inventory.Hosts, lab.InventoryHost{Name: name, SSH: host.ssh, Vars: all})
	}
	return host, inventory, func() string { return host.ReadFile(t, "/etc/trace") }
}

const (
	waitingTask = "\n    - sample: {label: '{{ inventory_hostname }}.', trace: /etc/trace, until: /etc/go}"
	// generous allows for a busy machine. A module that is not told waits for ever, so any limit finds it.
	generous = 3 * time.Minute
)

func TestProgressIsLiveAndTheWaitEndsWithAnsible(t *testing.T) {
	// Ansible's workers changed in 2.14, which sends their output through the main process, and in 2.19, which detaches them.
	for how, stop := range map[string]func(pid int) error{
		"Ctrl-C":  func(pid int) error { return syscall.Kill(-pid, syscall.SIGINT) },
		"SIGKILL": func(pid int) error { return syscall.Kill(pid, syscall.SIGKILL) },
	} {
		t.Run(how, func(t *testing.T) {
			onVersions(t, "2.6 2.9 2.16 newest", func(t *testing.T, c controller) {
				_, inventory, trace := everyConnection(t)
				p := startPlaying(t, c.withSample(t, true), inventory, waitingTask)
				p.await(t, generous, p.output, " s: waiting for %s.\n", inventory)
				assert.Regexp(t, `(?m)^waiting: \[piped\] \d+ s: waiting for piped\.$`, p.output())
				require.NotContains(t, trace(), "ended")

				stopped := time.Now()
				require.NoError(t, stop(p.pid))

				p.await(t, generous/6, trace, "ended %s.\n", inventory)
				t.Logf("every module had ended after %v", time.Since(stopped))
			})
		})
	}
}

func TestJoinApprovesNothingAfterCtrlC(t *testing.T) {
	onVersions(t, "2.20", func(t *testing.T, c controller) {
		cluster := lab.SharedCluster(t, "1.34")
		master := newTarget(t, "interrupted", lab.SSHOptions{}, map[string]any{"nodejoin_timeout": 86400, "nodejoin_fail_fast": false})
		master.WriteFile(t, "/etc/kubernetes/admin.conf", cluster.KubeconfigText(t, lab.Admin))
		inventory := inventoryOf(master)
		inventory.Hosts[0].Groups = []string{"masters"}
		running := func() bool {
			return master.Shell(t, "ls -l /proc/[0-9]*/exe 2>/dev/null | grep nodejoin-cache || true") != ""
		}
		p := startPlaybook(t, c.Ansible, inventory, "nodejoin.openshift.join")
		require.Eventually(t, func() bool { return strings.Contains(p.output(), "0 of 1 node") }, generous, 50*time.Millisecond)
		require.True(t, running(), p.output())

		require.NoError(t, syscall.Kill(-p.pid, syscall.SIGINT))

		require.Eventually(t, func() bool { return !running() }, generous, 50*time.Millisecond)
		request := cluster.FileCSR(t, lab.CSR{Node: "interrupted"})
		assert.Equal(t, lab.Pending, cluster.CSRState(t, request))
		c.play(t, inventory, "nodejoin.openshift.join", "-e", "nodejoin_timeout=0")
		assert.NotEqual(t, lab.Pending, cluster.CSRState(t, request), "a join that runs approves it")
	})
}

func TestBareBinaryEndsWithAnsible(t *testing.T) {
	onVersions(t, "2.6", func(t *testing.T, c controller) {
		_, inventory, trace := everyConnection(t)
		ansible := c.withSample(t, false)
		p := startPlaying(t, ansible, inventory, waitingTask)
		p.await(t, generous, trace, "started %s.\n", inventory)
		require.NoError(t, syscall.Kill(-p.pid, syscall.SIGINT))
		p.await(t, generous/6, trace, "ended %s.\n", inventory)

		// Over ssh, a worker that has lost its parent keeps the session open, so nothing on the host can tell.
		// A test host cannot see the controller's processes, so this one is the controller itself.
		local := lab.Inventory{Hosts: []lab.InventoryHost{{Name: "killed", Vars: map[string]any{"ansible_connection": "local"}}}}
		file := filepath.Join(t.TempDir(), "trace")
		trace = func() string { text, _ := os.ReadFile(file); return string(text) }
		p = startPlaying(t, ansible, local, strings.Replace(waitingTask, "/etc/trace", file, 1))
		p.await(t, generous, trace, "started %s.\n", local)
		t.Cleanup(func() { _ = syscall.Kill(-p.pid, syscall.SIGKILL) })
		require.NoError(t, syscall.Kill(p.pid, syscall.SIGKILL))
		p.await(t, generous/6, trace, "ended %s.\n", local)
	})
}

func TestAsyncTaskOutlivesAnsible(t *testing.T) {
	onVersions(t, "2.9 newest", func(t *testing.T, c controller) {
		host, all, trace := everyConnection(t)
		inventory := lab.Inventory{Hosts: all.Hosts[:2]}
		// The second task ends with Ansible, and so shows when the first would have.
		p := startPlaying(t, c.withSample(t, true), inventory, `
    - {sample: {label: 'async-{{ inventory_hostname }}.', trace: /etc/trace, until: /etc/go}, async: 600, poll: 0}`+waitingTask)
		p.await(t, generous, trace, "started %s.\n", inventory)
		require.NoError(t, syscall.Kill(-p.pid, syscall.SIGINT))
		p.await(t, generous/6, trace, "ended %s.\n", inventory)

		host.WriteFile(t, "/etc/go", "")

		p.await(t, generous/6, trace, "finished async-%s.\n", inventory)
	})
}

func TestNoLogShowsNoProgress(t *testing.T) {
	onVersions(t, "2.6 2.20", func(t *testing.T, c controller) {
		host := lab.NewHost(t, lab.HostOptions{})
		inventory := lab.Inventory{Hosts: []lab.InventoryHost{{Name: "hidden", Host: host}, {Name: "shown", Host: host}}}
		p := startPlaying(t, c.withSample(t, true), inventory, waitingTask+"\n      no_log: \"{{ inventory_hostname == 'hidden' }}\"")
		// The line comes again when nothing has changed, long after the other host's first would have.
		require.Eventually(t, func() bool { return strings.Count(p.output(), "waiting for shown.") > 1 }, generous, 50*time.Millisecond)

		host.WriteFile(t, "/etc/go", "")

		require.NoError(t, <-p.exited, p.output())
		assert.Contains(t, host.ReadFile(t, "/etc/trace"), "finished hidden.")
		assert.NotContains(t, p.output(), "for hidden")
		assert.NotContains(t, p.output(), "#progress")
	})
}
