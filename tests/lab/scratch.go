package lab

import (
	"os"
	"path/filepath"
	"syscall"
)

// scratch is on the lab's own tmpfs, and has the same path on every host.
const scratch = "/run/lab"

const controllerHome = scratch + "/home"

// newDir differs from T.TempDir in that any user of a host can enter it, and its path is short enough for a socket.
func newDir(t T, kind string) string {
	t.Helper()
	requireInside(t)
	dir, err := os.MkdirTemp(scratch, kind+"-")
	must(t, err, "making a directory")
	must(t, os.Chmod(dir, 0o755), "making a directory")
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

func writeFile(path, content string, mode os.FileMode) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	if err := os.WriteFile(path, []byte(content), mode); err != nil {
		return err
	}
	return os.Chmod(path, mode)
}

func saveFile(t T, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	must(t, writeFile(path, content, 0o644), "writing "+name)
	return path
}

// writeExecutable holds forks off, because a child that inherits the open file makes running it fail as "busy".
func writeExecutable(path, content string) error {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return writeFile(path, content, 0o755)
}
