package lab

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"strings"
	"syscall"
)

const (
	hostReady = "ready\n"
	// hostMarker exists on hosts and not on the controller.
	hostMarker = "/run/lab-host"
)

// runHostInit is a host's process 1. It holds the namespaces open, and returns only if it cannot set them up.
func runHostInit(dir string) error {
	if err := mountHost(dir); err != nil {
		return err
	}
	syslog, err := net.ListenPacket("unixgram", "/dev/log")
	if err != nil {
		return err
	}
	if err := errors.Join(os.Chmod("/dev/log", 0o666), writeFile(hostMarker, "", 0o644), prepareNetworkStack()); err != nil {
		return err
	}
	// With SIGCHLD ignored, the kernel reaps the orphans that this process inherits.
	signal.Ignore(syscall.SIGCHLD)
	fmt.Fprint(os.Stderr, hostReady)

	message := make([]byte, 64<<10)
	for {
		n, _, err := syslog.ReadFrom(message)
		if err != nil {
			return err
		}
		// A test may have made the log unwritable, which is no reason for the host to die.
		_ = appendFile("/var/log/messages", strings.TrimRight(string(message[:n]), "\n\x00")+"\n")
	}
}
