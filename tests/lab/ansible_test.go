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

func TestAnsibleRunsTasksOnTheirHosts(t *testing.T) {
	t.Parallel()
	for _, version := range []string{"2.20", "2.6"} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			local, remote := NewHost(t, HostOptions{Hostname: "local"}), NewHost(t, HostOptions{Hostname: "remote"})
			local.Setenv("SITE", "it's")
			sshd := remote.StartSSH(t, SSHOptions{User: "deploy", RequireTTY: true})
			run := NewAnsible(t, version).Playbook(t, Inventory{
				Hosts: []InventoryHost{
					{Host: local, Groups: []string{"nodes"}, Vars: Object{"count": 1}},
					{SSH: sshd, Groups: []string{"nodes"}},
					{Name: "gone", Groups: []string{"nodes"}},
				},
				Children: map[string][]string{"cluster": {"nodes", "masters"}},
				Vars:     Object{"count": 5},
			}, saveFile(t, t.TempDir(), "play.yml", recordingPlaybook))

			require.Equal(t, 4, run.Code, run.Output)
			require.Regexp(t, `gone +: ok=0 +changed=0 +unreachable=1`, run.Output)
			require.Regexp(t, `remote +: ok=1 `, run.Output)
			require.Equal(t, "local root 2 it's\n", local.ReadFile(t, "/etc/recorded"))
			require.Equal(t, "remote root 6\n", remote.ReadFile(t, "/etc/recorded"))
		})
	}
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
