package openshiftfacts

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	lockTimeout = 30 * time.Second
	lockPoll    = 5 * time.Millisecond
	// maxXattr is the kernel's limit on an extended attribute, and on the list of their names.
	maxXattr     = 64 << 10
	selinuxXattr = "security.selinux"
)

// lockFolder locks the folder, not the file: a rename would leave a waiter with a lock on the old file.
func lockFolder(ctx context.Context, folder string) (unlock func(), err error) {
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return nil, err
	}
	dir, err := os.Open(folder)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, lockTimeout, fmt.Errorf("another process has held the lock on %s for %v", folder, lockTimeout))
	defer cancel()
	for {
		if err = unix.Flock(int(dir.Fd()), unix.LOCK_EX|unix.LOCK_NB); err == nil {
			return func() { _ = dir.Close() }, nil
		}
		if errors.Is(err, unix.EWOULDBLOCK) {
			select {
			case <-time.After(lockPoll):
				continue
			case <-ctx.Done():
				err = context.Cause(ctx)
			}
		}
		_ = dir.Close()
		return nil, err
	}
}

func replaceWithBackup(path string, data []byte, attrs attributes, backup string, old []byte) error {
	if backup != "" {
		if err := replace(backup, old, path, attributes{uid: unchanged, gid: unchanged}); err != nil {
			return fmt.Errorf("making a backup: %w", err)
		}
	}
	return replace(path, data, path, attrs)
}

// replace puts a whole new file at path, with mode 0600 and the owner and labels of model, and then attrs.
// The caller holds the lock, so one temporary name will do, and the next writer clears what a killed one left.
func replace(path string, data []byte, model string, attrs attributes) error {
	temporary := filepath.Join(filepath.Dir(path), ".nodejoin.tmp")
	_ = os.Remove(temporary)
	f, err := os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer os.Remove(temporary)
	_, err = f.Write(data)
	if err = errors.Join(err, inherit(f, model), f.Chmod(0o600)); err == nil {
		_, err = attrs.applyOwnership(temporary, false)
	}
	if err = errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	if err := os.Rename(temporary, path); err != nil {
		return err
	}
	// The new file is in place either way, and some file systems cannot sync a folder.
	if dir, err := os.Open(filepath.Dir(path)); err == nil {
		_, _ = dir.Sync(), dir.Close()
	}
	return nil
}

// inherit gives f the owner and extended attributes of model, if that exists.
func inherit(f *os.File, model string) error {
	var stat syscall.Stat_t
	if err := syscall.Stat(model, &stat); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if err := f.Chown(int(stat.Uid), int(stat.Gid)); err != nil {
		return fmt.Errorf("keeping its owner: %w", err)
	}
	names := make([]byte, maxXattr)
	n, _ := unix.Listxattr(model, names)
	for name := range strings.SplitSeq(string(names[:max(n, 0)]), "\x00") {
		// The other security attributes vouch for the old content.
		if name != selinuxXattr && !strings.HasPrefix(name, "user.") {
			continue
		}
		if value := xattr(model, name); value != xattr(f.Name(), name) {
			if err := unix.Setxattr(f.Name(), name, []byte(value), 0); err != nil {
				return fmt.Errorf("keeping its %s: %w", name, err)
			}
		}
	}
	return nil
}

// xattr is empty if the file has no such attribute.
func xattr(path, name string) string {
	value := make([]byte, maxXattr)
	n, _ := unix.Getxattr(path, name, value)
	return string(value[:max(n, 0)])
}
