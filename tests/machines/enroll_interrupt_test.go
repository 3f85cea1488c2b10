//go:build machines

package machines_test

import (
	"bytes"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodejoin/tests/e2e/product"
	"nodejoin/tests/lab/machines"
)

const (
	// holdStart keeps each start of the kubelet waiting for as long as /run/hold exists.
	holdStart = `[Service]
ExecStartPre=/bin/sh -c 'while [ -e /run/hold ]; do touch /run/held; sleep .1; done'
`
	// breaksOnServing lets a kubelet run until serverTLSBootstrap is set.
	breaksOnServing = "KUBELET_EXTRA_ARGS=--feature-gates=RotateKubeletServerCertificate=false\n"
	installHasEnded = "! [ -e /var/lib/nodejoin/enroll-journal.json ] && flock --nonblock /var/lib/nodejoin true"
	// processesOf prints the ids of a machine's processes whose command lines match a pattern.
	processesOf = `pids() { grep -laE "$1" /proc/[0-9]*/cmdline 2>/dev/null | cut -d/ -f3; }; `
)

func TestAHostThatHasBegunEndsItsWorkWhateverBecomesOfAnsible(t *testing.T) {
	t.Parallel()
	cluster := machines.NewCluster(t, machines.ClusterOptions{SelfSigned: true, Workers: 2})
	first, second := cluster.Workers[0], cluster.Workers[1]
	args := []string{"--limit", first.Name + "," + second.Name, "--extra-vars", `{"nodejoin_serving_certificates": true}`}
	first.WriteFile(t, "/etc/systemd/system/kubelet.service.d/hold.conf", holdStart, "systemctl daemon-reload")
	mend := first.WriteFile(t, "/etc/default/kubelet", breaksOnServing)
	files, untouched := first.Shell(t, membershipFiles), second.Shell(t, kubeletRun+"; cat /var/lib/kubelet/config.yaml")

	// interrupt cuts a run short in the first worker's restart, and lets that restart go on once Ansible has ended.
	interrupt := func(cut func(ansible *exec.Cmd)) {
		ansible, output := unpipelined(product.Collection(t, "2.20")), &bytes.Buffer{}
		cmd := ansible.Command(t, "ansible-playbook",
			append([]string{"--become", "-i", ansible.WriteInventory(t, cluster.Inventory()), "nodejoin.openshift.enroll"}, args...)...)
		cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = output, output, &syscall.SysProcAttr{Setpgid: true}
		first.Shell(t, "rm -f /run/held; touch /run/hold")
		require.NoError(t, cmd.Start())
		first.Await(t, "test -e /run/held")
		cut(cmd)
		// By now a module that is not detached has given up, and sudo has killed it.
		time.Sleep(4 * time.Second)
		first.Shell(t, "rm /run/hold")
		require.Error(t, cmd.Wait(), output)
		assert.Equal(t, untouched, second.Shell(t, kubeletRun+"; cat /var/lib/kubelet/config.yaml"), output)
	}
	signal := func(s syscall.Signal) func(*exec.Cmd) {
		return func(cmd *exec.Cmd) { require.NoError(t, syscall.Kill(-cmd.Process.Pid, s)) }
	}
	dropSSH := func(*exec.Cmd) { first.Shell(t, processesOf+"kill -9 $(pids '^sshd[^ ]*: "+machines.User+"')") }

	for name, cut := range map[string]func(*exec.Cmd){"SIGKILL": signal(syscall.SIGKILL), "a dropped ssh": dropSSH} {
		interrupt(cut)
		first.Await(t, installHasEnded)
		assert.Equal(t, files, first.Shell(t, membershipFiles), name)
		cluster.AwaitHealthy(t)
	}

	// Only a kill of the module itself leaves the work to the next run.
	interrupt(func(*exec.Cmd) { first.Shell(t, processesOf+`kill -9 $(pids '^[^ ]*nodejoin[^ ]*.-.$')`) })
	first.Shell(t, "test -e /var/lib/nodejoin/enroll-journal.json; echo 'maxPods: 77' >>/var/lib/kubelet/config.yaml")
	run := runEnroll(t, cluster.Inventory(), args...)
	requireFailedHosts(t, run, first.Name, second.Name)
	assert.Contains(t, run.Output, "enroll.rolled_back")
	assert.Equal(t, "maxPods: 77", first.Shell(t, "grep -E '^(maxPods|serverTLSBootstrap)' /var/lib/kubelet/config.yaml"))
	cluster.AwaitHealthy(t)

	mend()
	interrupt(signal(syscall.SIGINT))
	first.Await(t, installHasEnded)
	assert.NoError(t, verifyKubelet(cluster, first))
	requireNoStrayKey(t, first)
	assert.Contains(t, first.Shell(t, "cat /var/lib/nodejoin/copies/*-enroll/*-config.yaml"), "maxPods: 77")
}
