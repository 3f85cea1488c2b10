package realkubelet

import (
	"os"
	"path"

	"golang.org/x/sys/unix"
)

// wantedSysctls are machine-wide. A kubelet sets them, or with protectKernelDefaults refuses to start without them.
var wantedSysctls = map[string]string{
	"vm/overcommit_memory": "1", "vm/panic_on_oom": "0", "kernel/panic": "10", "kernel/panic_on_oops": "1",
	"kernel/keys/root_maxkeys": "1000000", "kernel/keys/root_maxbytes": "25000000",
}

// shieldSysctls makes a host's sysctls read-only, and shows the kubelet ordinary files with the values that it wants.
// The host's cgroups are read-only already.
func shieldSysctls() error {
	const root, standIns = "/proc/sys", "/run/lab-sysctls"
	if err := unix.Mount(root, root, "", unix.MS_BIND, ""); err != nil {
		return err
	}
	if err := unix.MountSetattr(unix.AT_FDCWD, root, 0, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}); err != nil {
		return err
	}
	if err := os.MkdirAll(standIns, 0o755); err != nil {
		return err
	}
	for name, value := range wantedSysctls {
		file := path.Join(standIns, path.Base(name))
		if err := os.WriteFile(file, []byte(value+"\n"), 0o644); err != nil {
			return err
		}
		if err := unix.Mount(file, path.Join(root, name), "", unix.MS_BIND, ""); err != nil {
			return &os.PathError{Op: "mount", Path: path.Join(root, name), Err: err}
		}
	}
	return nil
}
