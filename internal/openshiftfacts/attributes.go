package openshiftfacts

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"nodejoin/internal/atomicfile"
	"nodejoin/internal/host"
)

// Attributes are Ansible's usual file options. An empty one changes nothing.
type Attributes struct {
	// Mode is a number, or octal or symbolic text.
	Mode         any
	Owner, Group string
	// SELinux is the label's user, role, type and level.
	SELinux [4]string
	// Flags are chattr's letters, after +, - or =.
	Flags string
}

const unchanged = -1

// attributes are Attributes that have been checked and looked up.
type attributes struct {
	uid, gid    int
	selinux     [4]string
	mode, flags func(current uint32) uint32
}

func (a Attributes) resolve(ctx context.Context, m host.Machine) (r attributes, err error) {
	r.selinux = a.SELinux
	if r.mode, err = parseMode(a.Mode); err != nil {
		return r, fmt.Errorf("option mode: %w", err)
	}
	if r.flags, err = parseFlags(a.Flags); err != nil {
		return r, fmt.Errorf("option attributes: %w", err)
	}
	if r.uid, err = lookUpID(ctx, m, "passwd", a.Owner); err != nil {
		return r, fmt.Errorf("option owner: %w", err)
	}
	if r.gid, err = lookUpID(ctx, m, "group", a.Group); err != nil {
		return r, fmt.Errorf("option group: %w", err)
	}
	return r, nil
}

// lookUpID falls back on getent for accounts from LDAP and the like, which a static binary cannot see.
func lookUpID(ctx context.Context, m host.Machine, database, name string) (int, error) {
	if name == "" {
		return unchanged, nil
	}
	if id, err := strconv.ParseUint(name, 10, 31); err == nil {
		return int(id), nil
	}
	table, _ := m.ReadText("/etc/" + database)
	if !strings.Contains("\n"+table, "\n"+name+":") {
		ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
		defer cancel()
		table, _ = m.Run(ctx, "getent", database, "--", name)
	}
	for line := range strings.Lines(table) {
		if fields := strings.Split(line, ":"); len(fields) > 3 && fields[0] == name {
			return strconv.Atoi(fields[2])
		}
	}
	return 0, fmt.Errorf("this host's %s database has no %q", database, name)
}

// apply reports whether the file's attributes differed. A missing file has none.
func (a attributes) apply(path string, dryRun bool) (bool, error) {
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) && a.empty() {
		return false, nil
	}
	changed, err := a.applyOwnership(path, dryRun)
	if err != nil {
		return false, err
	}
	flagged, err := a.applyFlags(path, dryRun)
	return changed || flagged, err
}

func (a attributes) empty() bool {
	return a.uid == unchanged && a.gid == unchanged && a.selinux == [4]string{} && a.mode == nil && a.flags == nil
}

// applyOwnership sets the label, owner and mode.
func (a attributes) applyOwnership(path string, dryRun bool) (bool, error) {
	var stat syscall.Stat_t
	if err := syscall.Stat(path, &stat); err != nil {
		return false, err
	}
	var steps []func() error
	current := strings.TrimSuffix(atomicfile.Xattr(path, atomicfile.SELinuxXattr), "\x00")
	if label := relabel(current, a.selinux); label != current {
		steps = append(steps, func() error {
			return os.NewSyscallError("setting the SELinux label "+label, unix.Setxattr(path, atomicfile.SELinuxXattr, []byte(label+"\x00"), 0))
		})
	}
	if a.uid != unchanged && a.uid != int(stat.Uid) || a.gid != unchanged && a.gid != int(stat.Gid) {
		steps = append(steps, func() error { return os.Chown(path, a.uid, a.gid) })
	}
	if mode := stat.Mode & allModeBits; a.mode != nil && a.mode(mode) != mode {
		steps = append(steps, func() error { return os.NewSyscallError("chmod", syscall.Chmod(path, a.mode(mode))) })
	}
	for i := 0; i < len(steps) && !dryRun; i++ {
		if err := steps[i](); err != nil {
			return false, err
		}
	}
	return len(steps) > 0, nil
}

// relabel leaves a file without a label alone, as Ansible does where SELinux is off.
func relabel(label string, wanted [4]string) string {
	parts := strings.SplitN(label, ":", len(wanted))
	if len(parts) < 3 {
		return label
	}
	for i := range parts {
		if wanted[i] != "_default" {
			parts[i] = cmp.Or(wanted[i], parts[i])
		}
	}
	return strings.Join(parts, ":")
}

// applyFlags comes after the rename, which an immutable file would refuse.
func (a attributes) applyFlags(path string, dryRun bool) (bool, error) {
	if a.flags == nil {
		return false, nil
	}
	f, err := os.Open(path)
	if err != nil {
		return false, err
	}
	defer f.Close()
	current, err := unix.IoctlGetUint32(int(f.Fd()), unix.FS_IOC_GETFLAGS)
	differs := err == nil && a.flags(current) != current
	if differs && !dryRun {
		err = unix.IoctlSetPointerInt(int(f.Fd()), unix.FS_IOC_SETFLAGS, int(a.flags(current)))
	}
	if err != nil {
		return false, fmt.Errorf("option attributes: %w", err)
	}
	return differs, nil
}
