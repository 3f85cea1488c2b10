//go:build machines

package machines_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodejoin/tests/e2e/product"
	"nodejoin/tests/lab"
	"nodejoin/tests/lab/machines"
	"nodejoin/tools/pack"
)

const typedProgram = "/home/" + machines.User + "/nodejoin"

// copyByHand runs the manual's own line. A release has the binary packed for every architecture but amd64.
func copyByHand(t *testing.T, m *machines.Machine, packed bool) {
	page, err := os.ReadFile(lab.Repository() + "/docs/by-hand.md")
	require.NoError(t, err)
	line := regexp.MustCompile(`(?m)^xz .*`).FindString(string(page))
	require.NotEmpty(t, line)
	home, binary := t.TempDir(), "plugins/bin/nodejoin-linux-"+runtime.GOARCH
	installed := filepath.Join(home, ".ansible/collections", pack.CollectionDir, binary)
	script := fmt.Sprintf("install -D -m644 %s %s\n", filepath.Join(product.CollectionDir(t), binary), installed)
	if packed {
		script += "xz -0 " + installed + "\n"
	}
	login := fmt.Sprint(m.In().Vars["ansible_ssh_common_args"], " ", machines.User, "@", m.Address)
	cmd := exec.Command("bash", "-eo", "pipefail", "-c", script+strings.NewReplacer("HOST", login, "amd64", runtime.GOARCH).Replace(line))
	cmd.Env = []string{"HOME=" + home, "PATH=" + strings.Join([]string{
		filepath.Dir(lab.Tool(t, "xz", "xz")), filepath.Dir(lab.Tool(t, "openssh", "ssh")), os.Getenv("PATH"),
	}, ":")}
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
}

// typed runs a command on a machine as root. Its report is read only under --json.
func typed(t *testing.T, m *machines.Machine, words string) (r reported) {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd := m.Command(t.Context(), append([]string{typedProgram}, strings.Fields(words)...)...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	_ = cmd.Run()
	r.Code, r.Output = cmd.ProcessState.ExitCode(), stderr.String()+stdout.String()
	assert.NotRegexp(t, `PRIVATE KEY|LS0tLS1CRUdJTi`, r.Output)
	if strings.Contains(words, "--json") {
		require.NoError(t, json.Unmarshal(stdout.Bytes(), &r), r.Output)
	} else {
		t.Logf("%s# nodejoin %s\n%s", m.Name, words, r.Output)
	}
	return r
}

// commandsOnAWorker needs it healthy, and leaves it so.
func commandsOnAWorker(t *testing.T, s site) {
	master := s.cluster.Master()
	copyByHand(t, master, false)
	copyByHand(t, s.Machine, true)
	changesNothing := func(words string) reported {
		before := s.Shell(t, nodeState)
		run := typed(t, s.Machine, words)
		require.Equal(t, before, s.Shell(t, nodeState), run.Output)
		return run
	}

	// The shared master may have another test's request pending, or its roster, so it only plans.
	for command, unseen := range map[string]string{
		"diagnose": "api.not_asked", "certificates": "api.not_asked", "preflight": "host.not_checked", "repair --check": "api.not_asked",
	} {
		onMaster, onWorker := typed(t, master, command), changesNothing(command)
		assert.Zero(t, onMaster.Code, onMaster.Output)
		assert.NotRegexp(t, `unlisted|api.not_asked`, onMaster.Output)
		assert.Zero(t, onWorker.Code, onWorker.Output)
		assert.Contains(t, onWorker.Output, "UNKNOWN "+unseen)
	}
	out, err := s.Try("runuser -u " + machines.User + " " + typedProgram + " diagnose")
	assert.Error(t, err)
	assert.Contains(t, out, "needs root")

	s.cluster.Kubectl(t, "cordon", s.NodeName())
	s.Shell(t, "systemctl mask --now kubelet")
	parked := changesNothing("repair --json")
	assert.Contains(t, parked.ids(), "repair.left_alone", parked.Output)
	s.cluster.Kubectl(t, "uncordon", s.NodeName())

	found := changesNothing("diagnose --json")
	require.Equal(t, 1, found.Code, found.Output)
	require.Equal(t, []string{"kubelet.masked", "api.not_asked"}, found.ids(), found.Output)
	require.Equal(t, []string{typedProgram, "repair"}, found.Findings[0].Repair[0].Argv)
	assert.NotContains(t, changesNothing("diagnose").Output, "ansible-playbook")

	plan := changesNothing("repair --check --diff")
	assert.Zero(t, plan.Code, plan.Output)
	assert.Contains(t, plan.Output, "+restart kubelet")

	run := typed(t, s.Machine, "repair --json")
	require.Zero(t, run.Code, run.Output)
	assert.Equal(t, []string{"kubelet.masked"}, run.repaired())
	assert.Equal(t, "enabled", s.Shell(t, "systemctl is-enabled kubelet"))
	s.awaitWorking(t)

	killDuringARepair(t, s)
	assert.Contains(t, changesNothing("repair").Output, "Repair has changed nothing")
}

// killDuringARepair kills the process that was typed, as a dropped connection may, while the kubelet is starting.
func killDuringARepair(t *testing.T, s site) {
	undo := s.WriteFile(t, "/etc/systemd/system/kubelet.service.d/hold.conf", holdStart, "systemctl daemon-reload")
	defer undo()
	s.Shell(t, "rm -f /run/held; touch /run/hold; systemctl disable --now kubelet")
	cmd := s.Command(t.Context(), typedProgram, "repair")
	require.NoError(t, cmd.Start())
	s.Await(t, "test -e /run/held -a -e /var/lib/nodejoin/repair-journal.json")

	s.Shell(t, processesOf+"kill -9 $(pids '^"+typedProgram+".repair.$')")
	require.Error(t, cmd.Wait())
	s.Shell(t, "rm /run/hold")

	s.Await(t, "! [ -e /var/lib/nodejoin/repair-journal.json ] && flock --nonblock /var/lib/nodejoin true")
	assert.Equal(t, "enabled", s.Shell(t, "systemctl is-active --quiet kubelet; systemctl is-enabled kubelet"))
	s.awaitWorking(t)
}

// commandsAfterAYear needs a lone master and one worker.
func commandsAfterAYear(t *testing.T, cluster *machines.Cluster) {
	master, worker := cluster.Master(), cluster.Workers[0]
	copyByHand(t, master, false)
	copyByHand(t, worker, false)
	// The machines share the kernel's clock, of which a test must assume nothing.
	wrap(t, master, "timedatectl", "status", "echo System clock synchronized: no")
	wrap(t, worker, "timedatectl", "status", "echo System clock synchronized: yes")
	cluster.SwitchOffForAYear(t)
	before := master.Shell(t, membershipFiles)

	found := typed(t, master, "diagnose timeout=0")
	assert.Equal(t, 1, found.Code)
	assert.Contains(t, found.Output, typedProgram+" repair timeout=0")
	held := typed(t, master, "repair timeout=0")
	assert.Equal(t, 1, held.Code)
	assert.Contains(t, held.Output, typedProgram+" repair ignore=clock.skew timeout=0")
	assert.Contains(t, typed(t, master, "repair ignore=clock.skew timeout=0 --check --diff").Output, "+run kubeadm certs renew")
	require.Equal(t, before, master.Shell(t, membershipFiles))

	run := typed(t, master, "repair ignore=clock.skew")

	require.Zero(t, run.Code, run.Output)
	assert.Contains(t, run.Output, "REPAIRED cert.control_plane_expired")
	assert.Contains(t, typed(t, worker, "diagnose timeout=0").Output, typedProgram+" repair timeout=0 kubeconfig=FILE")
	worker.WriteFile(t, "/root/admin.conf", master.ReadFile(t, strings.TrimSpace(adminConf)))

	run = typed(t, worker, "repair kubeconfig=/root/admin.conf")

	require.Zero(t, run.Code, run.Output)
	assert.Contains(t, run.Output, "REPAIRED kubelet.credential_expired")
	assert.NoError(t, verifyKubelet(cluster, worker))
}

// anExpiredMasterOfThreeIsNotRenewedByHand can learn of the others only from etcd's data.
func anExpiredMasterOfThreeIsNotRenewedByHand(t *testing.T, cluster *machines.Cluster, expired *machines.Machine) {
	copyByHand(t, expired, false)
	before := expired.Shell(t, membershipFiles)

	run := typed(t, expired, "repair ignore=clock.skew timeout=0 --json")

	assert.Empty(t, run.Repairs, run.Output)
	assert.Equal(t, before, expired.Shell(t, membershipFiles))
	held := saved{AnsibleRun: run.AnsibleRun, Findings: run.Findings}.find(t, "repair.left_alone", "")
	assert.Len(t, held.Args["masters"], len(cluster.Masters)-1, run.Output)
}
