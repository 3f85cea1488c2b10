//go:build machines

package machines

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"nodejoin/tests/lab"
)

const victimVariable = "MACHINES_TEST_VICTIM"

func TestMain(m *testing.M) {
	if os.Getenv(victimVariable) != "" {
		Run(victim)
	}
	// Unlike Main, this never joins a kept lab, where other tests change the mounts.
	prepare()
	lab.Main(m)
}

// victim is a program whose machine runs a container, and a process that ignores signals and holds standard output open.
// That process prints the name of the lab's cgroups.
func victim(t lab.T) {
	m := New(t, Options{})
	m.Shell(t, "ctr -n k8s.io run --detach --null-io "+BusyboxImage+" sleeper")
	stubborn := m.Command(context.Background(), "setsid", "sh", "-c", `trap "" INT TERM HUP; echo "$1"; sleep 600`, "-", os.Getenv(cgroupNameVariable))
	stubborn.Stdout = os.Stdout
	must(t, stubborn.Run(), "running the stubborn process")
}

type runningVictim struct {
	*exec.Cmd
	output  io.Reader
	cgroups string
}

func startVictim(t *testing.T) runningVictim {
	reader, writer, err := os.Pipe()
	require.NoError(t, err)
	require.NoError(t, reader.SetDeadline(time.Now().Add(commandLimit)))
	program := exec.Command(self)
	program.Env = append(os.Environ(), victimVariable+"=1", "NODEJOIN_LAB_ROLE=", "NODEJOIN_LAB_JOINED=")
	program.Stdout, program.Stderr, program.SysProcAttr = writer, writer, &syscall.SysProcAttr{Setpgid: true}
	require.NoError(t, program.Start())
	require.NoError(t, writer.Close())
	output := bufio.NewReader(reader)
	line, err := output.ReadString('\n')
	require.NoError(t, err)
	require.Regexp(t, "^"+cgroupPrefix+`\w+\n$`, line)
	v := runningVictim{program, output, strings.TrimSpace(line)}
	require.Len(t, v.cgroupsLeft(), len(hierarchies()))
	return v
}

func (v runningVictim) cgroupsLeft() (left []string) {
	own, _ := os.ReadFile("/proc/self/cgroup")
	for _, h := range parseHierarchies(string(own)) {
		if _, err := os.Stat(h.labDir(v.cgroups)); err == nil {
			left = append(left, h.labDir(v.cgroups))
		}
	}
	return left
}

// end signals the whole process group, as a terminal and a CI runner do.
func (v runningVictim) end(t *testing.T, signal syscall.Signal) {
	require.NoError(t, syscall.Kill(-v.Process.Pid, signal))
	require.Error(t, v.Wait())
	_, err := io.ReadAll(v.output)
	require.NoError(t, err, "the pipe closes only when the last process is gone")
}

func TestNothingOutlivesTheMachines(t *testing.T) {
	// The image is the only place outside the lab's own memory that a machine can see.
	outside := func() string {
		mounts, err := os.ReadFile("/proc/self/mountinfo")
		require.NoError(t, err)
		files, err := exec.Command("find", os.Getenv(imageVariable), "-printf", `%p %T@ %s\n`).Output()
		require.NoError(t, err)
		return string(mounts) + string(files)
	}
	before := outside()
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGKILL} {
		v := startVictim(t)
		v.end(t, signal)
		require.Empty(t, v.cgroupsLeft(), signal)
	}
	require.True(t, before == outside(), "the mounts or the image have changed")
}

func TestTheNextLabRemovesTheCgroupsOfAKilledJanitor(t *testing.T) {
	t.Parallel()
	first := startVictim(t)
	processes, err := filepath.Glob("/proc/[0-9]*")
	require.NoError(t, err)
	killed := 0
	for _, process := range processes {
		environ, _ := os.ReadFile(process + "/environ")
		if strings.Contains(string(environ), first.cgroups) && strings.Contains(string(environ), roleVariable+"="+roleJanitor) {
			pid, _ := strconv.Atoi(filepath.Base(process))
			require.NoError(t, syscall.Kill(pid, syscall.SIGKILL))
			killed++
		}
	}
	require.Equal(t, 1, killed)
	first.end(t, syscall.SIGKILL)

	startVictim(t).end(t, syscall.SIGKILL)
	require.Empty(t, first.cgroupsLeft())
}

func TestAMachineIsConfined(t *testing.T) {
	t.Parallel()
	m := New(t, Options{})
	require.Equal(t, "running", m.Shell(t, "systemctl is-system-running --wait"))

	const clockAndModules = 1<<25 | 1<<16
	for _, process := range []string{"1", "self"} {
		var bounding uint64
		_, err := fmt.Sscanf(m.Shell(t, "grep CapBnd /proc/"+process+"/status"), "CapBnd: %x", &bounding)
		require.NoError(t, err)
		require.Zero(t, bounding&clockAndModules)
	}
	for path, mount := range map[string]string{
		"/proc/sys/vm/swappiness": "proc ro", "/sys/kernel": "sysfs ro", "/proc/sys/kernel/panic": "tmpfs rw", "/proc/sys/net/ipv4": "proc rw",
	} {
		require.Contains(t, strings.Join(strings.Fields(m.Shell(t, "findmnt -no FSTYPE,VFS-OPTIONS --target "+path)), " "), mount, path)
	}
	require.Empty(t, m.Shell(t, "find /dev -type b"))

	// Its only way leads to the lab, which has no way out and forwards nothing.
	require.Equal(t, "default via 198.18.0.1 dev eth0", m.Shell(t, "ip route show default"))
	forwarding, err := os.ReadFile("/proc/sys/net/ipv4/ip_forward")
	require.NoError(t, err)
	require.Equal(t, "0\n", string(forwarding))
}

func TestARebootKeepsTheDiskAndTheNetworks(t *testing.T) {
	t.Parallel()
	m, peer := New(t, Options{Hostname: "Other.Example.COM", SecondInterface: true}), New(t, Options{SecondInterface: true})
	const bootID = "cat /proc/sys/kernel/random/boot_id"
	before := m.Shell(t, "touch /etc/kept /var/kept /run/lost; "+bootID)
	m.Reboot(t)
	require.NotEqual(t, before, m.Shell(t, "ls /etc/kept /var/kept >/dev/null; test ! -e /run/lost; "+bootID))
	require.Equal(t, "Other.Example.COM", m.Shell(t, "hostname"))
	for _, address := range []string{m.Name, m.SecondAddress.String()} {
		require.Contains(t, peer.Shell(t, "head -n 1 </dev/tcp/"+address+"/22"), "OpenSSH")
	}
}

func TestFaultsEndWithTheirTest(t *testing.T) {
	t.Parallel()
	m := New(t, Options{})
	state := func() string {
		return m.Shell(t, "cat /etc/hosts; ls -A /etc/cni/net.d /etc/kubernetes; getent hosts "+m.Name+" || :; systemctl is-active containerd || :")
	}
	healthy := state()
	t.Run("broken", func(t *testing.T) {
		m.WriteFile(t, "/etc/hosts", "broken\n", "cp /etc/hosts /run/reloaded")
		m.WriteFile(t, "/etc/kubernetes/new", "")
		m.Preserve(t, "/etc/cni")
		m.Fault(t, "rm /etc/cni/net.d/*; systemctl stop containerd", "systemctl start containerd")
		m.SetRecords(t)
		require.Equal(t, "broken\n/etc/cni/net.d:\n\n/etc/kubernetes:\nmanifests\nnew\ninactive", state())
	})
	require.Equal(t, healthy, state())
	require.Equal(t, m.ReadFile(t, "/etc/hosts"), m.ReadFile(t, "/run/reloaded"))
}

func TestAModuleRunsWithAndWithoutAnsible(t *testing.T) {
	t.Parallel()
	m := New(t, Options{Hostname: "Some.Name"})
	for _, result := range []lab.Object{m.RunModule(t, "node_name_facts", nil), m.RunTask(t, "2.20", "node_name_facts", nil)} {
		require.Equal(t, "some.name", result.Text("ansible_facts", "nodejoin_node", "name"), result)
	}
}
