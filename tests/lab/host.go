package lab

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"io"
	"net/netip"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

const systemPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// HostOptions describes a host. The zero value is an IPv4 host with a unique name.
type HostOptions struct {
	Hostname        string
	IPv6            bool // an IPv6 address beside the IPv4 one
	IPv6Only        bool
	SecondInterface bool // eth1, on a network of its own that has no default route
}

// A Host has its own processes, hostname, interfaces, /etc, /dev, /run, /tmp, /root, /home and /var.
// Its /etc/hosts maps its first hostname to its address, its name server is a closed port, and what it sends to syslog
// lands in its /var/log/messages.
type Host struct {
	Address       netip.Addr // on eth0; IPv6 only if the host has no IPv4
	Address6      netip.Addr // on eth0, if asked for
	SecondAddress netip.Addr // on eth1, if asked for

	dir  string
	init *os.Process

	mu       sync.Mutex
	hostname string
	env      []string
}

// NewHost starts a host. Its processes are killed at the end of t.
func NewHost(t T, options HostOptions) *Host {
	t.Helper()
	h := &Host{
		dir: newDir(t, "host"),
		env: []string{"PATH=" + systemPath, "HOME=/root", "USER=root", "LOGNAME=root", "LANG=C.UTF-8", haltOnRace},
	}
	h.boot(t)
	number := hostsNumbered.Add(1) - 1
	h.connect(t, number, options)

	hostname := cmp.Or(options.Hostname, fmt.Sprintf("host%d.lab.test", number))
	h.SetHostname(t, hostname)
	h.WriteFile(t, "/etc/hosts", fmt.Sprintf("%s%v %s\n", localhosts, h.Address, hostname))
	h.WriteFile(t, "/etc/machine-id", fmt.Sprintf("%.16x\n", rand.Text()))
	return h
}

func (h *Host) boot(t T) {
	t.Helper()
	cmd := &exec.Cmd{
		Path: self, Args: []string{"init", h.dir}, Env: append(os.Environ(), roleVariable+"="+roleHostInit),
		SysProcAttr: &syscall.SysProcAttr{Cloneflags: ownNamespaces},
	}
	stderr, err := cmd.StderrPipe()
	must(t, err, "starting a host")
	must(t, cmd.Start(), "starting a host")
	h.init = cmd.Process
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		// This lasts until the test has waited for every command that it started on the host, which may be never.
		go func() { _ = cmd.Wait() }()
	})
	if said, _ := io.ReadAll(io.LimitReader(stderr, int64(len(hostReady)))); string(said) != hostReady {
		rest, _ := io.ReadAll(stderr)
		t.Fatalf("lab: starting a host: %s%s", said, rest)
	}
}

// Do calls f on a thread that is inside the host: f sees the host's files, and its sockets and child processes belong
// to the host. Goroutines that f starts are outside again, and so is Go's resolver. On a nil Host, Do just calls f.
func (h *Host) Do(f func() error) error {
	if h == nil {
		return f()
	}
	result := make(chan error, 1)
	go func() {
		// The thread stays locked, so that it ends with this goroutine and runs no other.
		runtime.LockOSThread()
		err := h.enter()
		if err == nil {
			err = f()
		}
		result <- err
	}()
	return <-result
}

func (h *Host) enter() error {
	if err := unix.Unshare(unix.CLONE_FS); err != nil {
		return os.NewSyscallError("unshare", err)
	}
	var joined error
	if err := h.init.WithHandle(func(pidfd uintptr) { joined = unix.Setns(int(pidfd), ownNamespaces) }); err != nil {
		return fmt.Errorf("the host is gone: %w", err)
	}
	return os.NewSyscallError("setns", joined)
}

// Hostname returns the name last given to the host.
func (h *Host) Hostname() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.hostname
}

// SetHostname sets the kernel's hostname and /etc/hostname, as hostnamectl does. It leaves /etc/hosts alone.
func (h *Host) SetHostname(t T, name string) {
	t.Helper()
	must(t, h.Do(func() error { return unix.Sethostname([]byte(name)) }), "setting the hostname")
	h.WriteFile(t, "/etc/hostname", name+"\n")
	h.mu.Lock()
	defer h.mu.Unlock()
	h.hostname = name
}

// Setenv sets a variable for the commands, modules, daemons and Ansible tasks that start on the host from now on.
func (h *Host) Setenv(name, value string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	// sshd takes the first of two values, where exec takes the last.
	h.env = slices.DeleteFunc(h.env, func(variable string) bool { return strings.HasPrefix(variable, name+"=") })
	h.env = append(h.env, name+"="+value)
}

func (h *Host) environment() []string {
	if h == nil {
		return os.Environ()
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.env)
}

// Command returns a command that runs on the host. Its process is nsenter: to signal the program itself, use Start.
func (h *Host) Command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command("nsenter", slices.Concat(h.nsenterArgs(), []string{program}, args)...)
	cmd.Env = h.environment()
	return cmd
}

func (h *Host) nsenterArgs() []string {
	return []string{"--target", strconv.Itoa(h.init.Pid), "--net", "--mount", "--uts", "--pid", "--ipc", "--"}
}

// Start starts an ordinary exec.Command on the host, with cmd.Env added to the host's environment.
func (h *Host) Start(t T, cmd *exec.Cmd) {
	t.Helper()
	cmd.Env = append(h.environment(), cmd.Env...)
	must(t, h.Do(cmd.Start), "starting "+cmd.Path)
}

// Shell runs a script on the host, fails unless it succeeds, and returns its output.
func (h *Host) Shell(t T, script string) string {
	t.Helper()
	out, err := h.Command("/bin/sh", "-ec", script).CombinedOutput()
	if err != nil {
		t.Fatalf("lab: running %q on %s: %v\n%s", script, h.Hostname(), err, out)
	}
	return string(out)
}
