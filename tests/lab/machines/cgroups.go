package machines

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Cgroups are the one thing that does not vanish with the lab's namespaces. Each lab keeps its machines' cgroups below
// one folder in each hierarchy, and a janitor outside the lab removes those folders when the lab has ended.
const (
	cgroupRoot   = "/sys/fs/cgroup"
	cgroupPrefix = "nodejoin-lab-"
	// cgroupsVariable holds /proc/self/cgroup as the lab started, and cgroupNameVariable the name of the lab's folders.
	cgroupsVariable    = "NODEJOIN_MACHINES_CGROUPS"
	cgroupNameVariable = "NODEJOIN_MACHINES_CGROUP_NAME"
)

type hierarchy struct {
	controllers string // as in /proc/self/cgroup: "cpu,cpuacct" or "name=systemd"; empty for cgroup v2
	parent      string // the cgroup that holds the labs
}

func hierarchies() []hierarchy { return parseHierarchies(os.Getenv(cgroupsVariable)) }

// parseHierarchies returns those of cgroup v1 if the machine has any, or else the one of v2.
func parseHierarchies(membership string) []hierarchy {
	var found []hierarchy
	for line := range strings.Lines(membership) {
		if fields := strings.SplitN(strings.TrimSpace(line), ":", 3); len(fields) == 3 && fields[1] != "" {
			found = append(found, hierarchy{fields[1], fields[2]})
		}
	}
	if found == nil {
		// In v2, only the root can both hold processes and hand controllers down.
		return []hierarchy{{parent: "/"}}
	}
	return found
}

func (h hierarchy) mountPoint(root string) string {
	return filepath.Join(root, strings.TrimPrefix(h.controllers, "name="))
}

func (h hierarchy) labDir(name string) string {
	return filepath.Join(h.mountPoint(cgroupRoot), h.parent, name)
}

// mountCgroups mounts every hierarchy, writable, as the caller's cgroup namespace sees it.
func mountCgroups(root string) error {
	all := hierarchies()
	if all[0].controllers == "" {
		return mount("cgroup2", root, "cgroup2", 0, "")
	}
	errs := []error{mount("tmpfs", root, "tmpfs", 0, "mode=755")}
	for _, h := range all {
		options := h.controllers
		if strings.HasPrefix(options, "name=") {
			options = "none," + options
		}
		errs = append(errs, mount("cgroup", h.mountPoint(root), "cgroup", 0, options))
		if names := strings.Split(h.controllers, ","); len(names) > 1 {
			for _, name := range names {
				errs = append(errs, os.Symlink(h.controllers, filepath.Join(root, name)))
			}
		}
	}
	// Otherwise systemd would mount the remaining controllers, which makes new hierarchies for the whole machine.
	return errors.Join(append(errs, mount("", root, "", unix.MS_REMOUNT|unix.MS_RDONLY, "mode=755"))...)
}

// makeCgroup gives a new cpuset its parent's processors and memory, since it starts with none.
func makeCgroup(dir string) error {
	if err := os.Mkdir(dir, 0o755); err != nil {
		return err
	}
	for _, name := range []string{"cpuset.cpus", "cpuset.mems"} {
		if value, err := os.ReadFile(filepath.Join(filepath.Dir(dir), name)); err == nil {
			if err := os.WriteFile(filepath.Join(dir, name), value, 0); err != nil {
				return err
			}
		}
	}
	return nil
}

// enterCgroups moves the caller into new cgroups below the lab's, and makes those the root of what it sees.
func enterCgroups() error {
	if err := mountCgroups(cgroupRoot); err != nil {
		return err
	}
	name := rand.Text()
	for _, h := range hierarchies() {
		dir := filepath.Join(h.labDir(os.Getenv(cgroupNameVariable)), name)
		if err := makeCgroup(dir); err != nil {
			return err
		}
		if err := os.WriteFile(dir+"/cgroup.procs", []byte("0"), 0); err != nil {
			return err
		}
	}
	return os.NewSyscallError("unshare", unix.Unshare(unix.CLONE_NEWCGROUP))
}

// lifeline stays open until this process ends, however it ends. That is the janitor's cue.
var lifeline io.Closer

func startJanitor() error {
	own, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return err
	}
	if err := errors.Join(os.Setenv(cgroupsVariable, string(own)), os.Setenv(cgroupNameVariable, cgroupPrefix+rand.Text())); err != nil {
		return err
	}
	cmd := &exec.Cmd{
		Path: self, Args: []string{"nodejoin-lab-janitor"}, Env: append(os.Environ(), roleVariable+"="+roleJanitor),
		// Whoever reads the tests' output to its end thereby waits for the janitor.
		Stderr: os.Stderr,
		// A session of its own keeps it from the signals that a terminal or a CI runner sends to the tests.
		SysProcAttr: &syscall.SysProcAttr{Setsid: true, Unshareflags: syscall.CLONE_NEWNS},
	}
	if lifeline, err = cmd.StdinPipe(); err != nil {
		return err
	}
	ready, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	if _, err := ready.Read(make([]byte, 1)); err != nil {
		return errors.Join(errors.New("could not make the lab's cgroups"), lifeline.Close())
	}
	return nil
}

func runJanitor() error {
	if err := mountCgroups(cgroupRoot); err != nil {
		return err
	}
	name := os.Getenv(cgroupNameVariable)
	claim, err := claimCgroups(name)
	if err == nil {
		defer func() { _ = claim.Close() }()
		fmt.Println()
		_, err = io.Copy(io.Discard, os.Stdin)
	}
	return errors.Join(err, removeOnceEmpty(name))
}

// removeOnceEmpty keeps trying, since the kernel may still be killing the lab's processes.
func removeOnceEmpty(name string) error {
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(50 * time.Millisecond) {
		if left := removeCgroups(name); left == nil || time.Now().After(deadline) {
			return left
		}
	}
}

// claimCgroups makes the lab's cgroups, and holds a lock on the first. It also removes those of any lab that nobody
// holds, because its janitor was killed too.
func claimCgroups(name string) (io.Closer, error) {
	first := hierarchies()[0]
	turn, err := lockDir(first.labDir(""), 0)
	if err != nil {
		return nil, err
	}
	defer func() { _ = turn.Close() }()
	others, _ := filepath.Glob(first.labDir(cgroupPrefix + "*"))
	for _, other := range others {
		if abandoned, err := lockDir(other, syscall.LOCK_NB); err == nil {
			_ = errors.Join(removeOnceEmpty(filepath.Base(other)), abandoned.Close())
		}
	}
	for _, h := range hierarchies() {
		if err := makeCgroup(h.labDir(name)); err != nil {
			return nil, err
		}
		// By default, all of a lab's machines together would weigh as much as one thread outside, and starve under load.
		// The files are there only in the hierarchy of the cpu controller.
		_ = os.WriteFile(h.labDir(name)+"/cpu.shares", []byte("16384"), 0)
		_ = os.WriteFile(h.labDir(name)+"/cpu.weight", []byte("1600"), 0)
	}
	if available, err := os.ReadFile(first.labDir(name) + "/cgroup.controllers"); err == nil {
		for controller := range strings.FieldsSeq(string(available)) {
			if err := os.WriteFile(first.labDir(name)+"/cgroup.subtree_control", []byte("+"+controller), 0); err != nil {
				return nil, err
			}
		}
	}
	return lockDir(first.labDir(name), 0)
}

func lockDir(dir string, flags int) (io.Closer, error) {
	file, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|flags); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

func removeCgroups(name string) error {
	var dirs []string
	for _, h := range hierarchies() {
		_ = filepath.WalkDir(h.labDir(name), func(path string, entry fs.DirEntry, err error) error {
			switch {
			case err == nil && entry.IsDir():
				dirs = append(dirs, path)
			case err == nil && entry.Name() == "freezer.state":
				// A frozen process does not die until it is thawed.
				_ = os.WriteFile(path, []byte("THAWED"), 0)
			}
			return nil
		})
	}
	var failure error
	for _, dir := range slices.Backward(dirs) {
		if err := os.Remove(dir); err != nil && !errors.Is(err, fs.ErrNotExist) {
			failure = err
		}
	}
	return failure
}
