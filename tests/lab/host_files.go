package lab

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
)

// WriteFile writes a file on the host, with mode 0644, making its directories.
func (h *Host) WriteFile(t T, path, content string) {
	t.Helper()
	h.change(t, path, func() error { return writeFile(path, content, 0o644) })
}

// AppendFile adds to a file on the host, making it if need be.
func (h *Host) AppendFile(t T, path, content string) {
	t.Helper()
	h.change(t, path, func() error { return appendFile(path, content) })
}

// Remove deletes a file or a whole directory on the host, if it exists.
func (h *Host) Remove(t T, path string) {
	t.Helper()
	h.change(t, path, func() error { return os.RemoveAll(path) })
}

// ReadFile returns a file of the host.
func (h *Host) ReadFile(t T, path string) string {
	t.Helper()
	var content []byte
	must(t, h.Do(func() (err error) {
		content, err = os.ReadFile(path)
		return err
	}), "reading a host's file")
	return string(content)
}

// Exists reports whether the host has a file or directory at path.
func (h *Host) Exists(path string) bool {
	return h.Do(func() error {
		_, err := os.Lstat(path)
		return err
	}) == nil
}

// change refuses paths such as /usr/bin/x, which are the real machine's.
func (h *Host) change(t T, path string, f func() error) {
	t.Helper()
	within := func(dir string) bool { return strings.HasPrefix(filepath.Clean(path), dir+"/") }
	private := within("/etc") || within("/dev")
	for _, dir := range hostDirectories {
		private = private || within(dir)
	}
	if !private {
		t.Fatalf("lab: %s is not in one of the host's own directories", path)
	}
	must(t, h.Do(f), "changing a host's file")
}

func appendFile(path, content string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	_, err = file.WriteString(content)
	return errors.Join(err, file.Close())
}
