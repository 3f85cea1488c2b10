package machines

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// confined runs a program without the capabilities that reach past a machine's namespaces.
var confined = []string{"/usr/bin/setpriv", "--bounding-set=-sys_time,-sys_module,-sys_rawio,-syslog,-audit_control"}

// kubeletSysctls are machine-wide, and a kubelet insists on writing them. Each machine gets plain files in their place.
var kubeletSysctls = []string{
	"vm/overcommit_memory", "vm/panic_on_oom", "kernel/panic", "kernel/panic_on_oops",
	"kernel/keys/root_maxkeys", "kernel/keys/root_maxbytes",
}

// boot runs as process 1 of a machine's new namespaces, on the main thread, and becomes systemd.
func boot(description string) error {
	var m Machine
	if err := json.Unmarshal([]byte(description), &m); err != nil {
		return err
	}
	for _, step := range []func() error{
		func() error { return mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, "") },
		enterCgroups,
		// Standard input closes once the cables are in.
		func() error { _, err := io.Copy(io.Discard, os.Stdin); return err },
		m.configureNetwork,
		func() error { return os.Chdir(m.root()) },
		func() error { return mount(m.disk()+"/var", "var", "", unix.MS_BIND, "") },
		mountKernel,
		mountDevices,
		shieldSysctls,
		func() error { return unix.PivotRoot(".", ".") },
		func() error { return unix.Unmount(".", unix.MNT_DETACH) },
		func() error { return os.Chdir("/") },
		func() error { return mount("", "/", "", unix.MS_REC|unix.MS_SHARED, "") },
	} {
		if err := step(); err != nil {
			return fmt.Errorf("booting %s: %w", m.Name, err)
		}
	}
	return syscall.Exec(confined[0], append(confined, "/lib/systemd/systemd"), []string{"container=lab"})
}

func mountKernel() error {
	return errors.Join(
		mount("proc", "proc", "proc", 0, ""),
		mount("sysfs", "sys", "sysfs", unix.MS_RDONLY, ""),
		mountCgroups("sys/fs/cgroup"),
		mount("tmpfs", "run", "tmpfs", 0, "mode=755"),
	)
}

func mountDevices() error {
	if err := mount("tmpfs", "dev", "tmpfs", 0, "mode=755"); err != nil {
		return err
	}
	null := unix.Mkdev(1, 3)
	var errs []error
	for name, device := range map[string]uint64{
		"null": null, "kmsg": null, "console": null, "zero": unix.Mkdev(1, 5), "full": unix.Mkdev(1, 7),
		"random": unix.Mkdev(1, 8), "urandom": unix.Mkdev(1, 9), "tty": unix.Mkdev(5, 0),
	} {
		errs = append(errs, unix.Mknod("dev/"+name, unix.S_IFCHR, int(device)), os.Chmod("dev/"+name, 0o666))
	}
	return errors.Join(append(errs,
		mount("devpts", "dev/pts", "devpts", 0, "newinstance,ptmxmode=666,mode=620,gid=5"),
		os.Symlink("pts/ptmx", "dev/ptmx"),
		mount("tmpfs", "dev/shm", "tmpfs", 0, ""),
	)...)
}

// shieldSysctls leaves only net/ writable, which belongs to the machine's own namespace.
func shieldSysctls() error {
	errs := []error{
		mount("proc/sys/net", "proc/sys/net", "", unix.MS_BIND, ""),
		mount("proc/sys", "proc/sys", "", unix.MS_BIND|unix.MS_REC, ""),
		mount("", "proc/sys", "", unix.MS_BIND|unix.MS_REMOUNT|unix.MS_RDONLY, ""),
		standIn("proc/sys/kernel/random/boot_id", "proc/sys/kernel/random/uuid"),
		standIn("proc/sysrq-trigger", "dev/null"),
	}
	for _, name := range kubeletSysctls {
		errs = append(errs, standIn("proc/sys/"+name, "proc/sys/"+name))
	}
	return errors.Join(errs...)
}

// standIn covers a kernel file, if this kernel has it, with a plain file that starts as a copy of source.
func standIn(path, source string) error {
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	content, err := os.ReadFile(source)
	if err != nil {
		return err
	}
	file := "run/lab/" + strings.ReplaceAll(path, "/", ".")
	return errors.Join(writeFile(file, content), mount(file, path, "", unix.MS_BIND, ""))
}

// mount makes the folder to mount on if there is nothing there.
func mount(source, target, kind string, flags uintptr, options string) error {
	if _, err := os.Stat(target); err != nil {
		if err := os.MkdirAll(target, 0o755); err != nil {
			return err
		}
	}
	if err := unix.Mount(source, target, kind, flags, options); err != nil {
		return &fs.PathError{Op: "mount " + kind, Path: target, Err: err}
	}
	return nil
}

func writeFile(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, content, 0o644)
}
