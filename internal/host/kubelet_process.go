package host

import (
	"fmt"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"
)

// clockTick is USER_HZ, which Linux fixes on every architecture that we build for.
const clockTick = 10 * time.Millisecond

func (m Machine) runningKubelet() (int, []word) {
	entries, _ := os.ReadDir(m.Path("/proc"))
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		file := fmt.Sprintf("/proc/%d/cmdline", pid)
		raw, _ := os.ReadFile(m.Path(file))
		args := strings.Split(strings.TrimSuffix(string(raw), "\x00"), "\x00")
		if !isKubelet(args) || !m.trusted(pid) || !m.sharesNetwork(pid) {
			continue
		}
		words := make([]word, len(args))
		for i, arg := range args {
			words[i] = word{text: arg, file: file}
		}
		return pid, words
	}
	return 0, nil
}

func isKubelet(args []string) bool {
	if slices.Contains(args, "--version") || slices.Contains(args, "--help") {
		return false
	}
	switch path.Base(args[0]) {
	case "kubelet":
		return true
	case "hyperkube":
		return len(args) > 1 && args[1] == "kubelet"
	case "openshift":
		return len(args) > 2 && args[1] == "start" && args[2] == "node"
	}
	return false
}

// trusted keeps another user from choosing the node's name by calling a process "kubelet".
func (m Machine) trusted(pid int) bool {
	status, err := m.ReadText(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return false
	}
	for line := range strings.Lines(status) {
		if f := strings.Fields(line); len(f) > 1 && f[0] == "Uid:" {
			return f[1] == "0" || f[1] == strconv.Itoa(os.Getuid())
		}
	}
	return false
}

// sharesNetwork leaves out the kubelets of nodes that are containers on this host. Each network
// namespace has its own inode for net/dev, which unlike ns/net needs no privilege to look at.
func (m Machine) sharesNetwork(pid int) bool {
	ours, err := os.Stat(m.Path("/proc/self/net/dev"))
	if err != nil {
		return true
	}
	theirs, err := os.Stat(m.Path(fmt.Sprintf("/proc/%d/net/dev", pid)))
	return err == nil && os.SameFile(ours, theirs)
}

func (m Machine) startTime(pid int) time.Time {
	const startField = 19 // counted from the one after the command's name, which may hold spaces
	stat, _ := m.ReadText(fmt.Sprintf("/proc/%d/stat", pid))
	fields := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])
	system, _ := m.ReadText("/proc/stat")
	_, after, _ := strings.Cut(system, "btime ")
	var boot, ticks int64
	if len(fields) <= startField {
		return time.Time{}
	}
	if _, err := fmt.Sscan(fields[startField]+" "+after, &ticks, &boot); err != nil {
		return time.Time{}
	}
	return time.Unix(boot, 0).Add(time.Duration(ticks) * clockTick)
}
