package lab

import (
	"testing"

	"github.com/stretchr/testify/require"
)

const recordingPlaybook = `
- hosts: cluster
  gather_facts: false
  tasks:
    - shell: echo $(uname -n) $(id -un) {{ count + 1 }} $SITE > /etc/recorded
      become: true
`

func record(t *testing.T, version string, hosts ...InventoryHost) AnsibleRun {
	inventory := Inventory{Hosts: hosts, Children: map[string][]string{"cluster": {"nodes", "masters"}}, Vars: Object{"count": 5}}
	return NewAnsible(t, version).Playbook(t, inventory, saveFile(t, t.TempDir(), "play.yml", recordingPlaybook))
}

func TestAnsibleRunsTasksOnTheirHosts(t *testing.T) {
	t.Parallel()
	for _, version := range []string{"2.20", "2.6"} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			host := NewHost(t, HostOptions{Hostname: "worker"})
			host.Setenv("SITE", "it's")
			run := record(t, version,
				InventoryHost{Host: host, Groups: []string{"nodes"}, Vars: Object{"count": 1}},
				InventoryHost{Name: "gone", Groups: []string{"nodes"}})

			require.Equal(t, 4, run.Code, run.Output)
			require.Regexp(t, `gone +: ok=0 +changed=0 +unreachable=1`, run.Output)
			require.Regexp(t, `worker +: ok=1 `, run.Output)
			require.Equal(t, "worker root 2 it's\n", host.ReadFile(t, "/etc/recorded"))
		})
	}
}

func TestSSHLetsAnsibleBecomeRoot(t *testing.T) {
	t.Parallel()
	host := NewHost(t, HostOptions{Hostname: "remote"})
	sshd := host.StartSSH(t, SSHOptions{User: "deploy", RequireTTY: true})
	run := record(t, "2.9", InventoryHost{SSH: sshd, Groups: []string{"nodes"}})
	require.Zero(t, run.Code, run.Output)
	require.Equal(t, "remote root 6\n", host.ReadFile(t, "/etc/recorded"))
}

func TestSSHCountsSessionsAndWithholdsWhatItShould(t *testing.T) {
	t.Parallel()
	sshd := NewHost(t, HostOptions{}).StartSSH(t, SSHOptions{User: "deploy", RequireTTY: true, NoPython: true})
	out, err := sshd.Command(t, "id -un; python3 -c pass || echo no python; sudo true").CombinedOutput()
	require.Error(t, err)
	for _, want := range []string{"deploy", "no python", "must have a tty"} {
		require.Contains(t, string(out), want)
	}
	require.Equal(t, 1, sshd.Sessions())
}
