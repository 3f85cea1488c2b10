// Package portprobe proves that a TCP port can be reached before the service that will use it runs.
// A short-lived listener stands in for the service, and answers with a nonce so that it cannot be
// mistaken for a proxy or another host.
package portprobe

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"time"
)

// ListenerName is the command name of a detached listener, as ps shows it.
const ListenerName = "nodejoin-listener"

// The requests are HTTP so that a real server, with or without TLS, answers or hangs up at once.
const (
	hello      = "GET /nodejoin-preflight HTTP/1.0\r\n"
	stop       = "DELETE /nodejoin-preflight HTTP/1.0\r\n"
	replyStart = "HTTP/1.0 200 OK\r\nContent-Type: text/plain\r\n\r\nnodejoin "

	maxMessage  = 512
	maxClients  = 256
	clientLimit = 5 * time.Second
	firstFile   = 3
)

// Bind takes a port on every address of the host.
func Bind(ctx context.Context, port int) (*net.TCPListener, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", ":"+strconv.Itoa(port))
	if err != nil {
		return nil, err
	}
	return listener.(*net.TCPListener), nil
}

// Detach hands the listeners to a copy of this program, which outlives the caller and exits after
// lifetime. The ports accept connections throughout. The program's main must call RunIfListener.
func Detach(listeners []*net.TCPListener, nonce string, lifetime time.Duration) error {
	cmd := &exec.Cmd{
		// Ansible deletes a module's file as soon as it returns, but this path stays good.
		Path: "/proc/self/exe",
		Args: []string{ListenerName, strconv.Itoa(len(listeners)), lifetime.String(), nonce},
		Env:  []string{},
		Dir:  "/",
		// A session of its own spares it the hang-up when ssh's terminal closes.
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	for _, listener := range listeners {
		defer listener.Close()
		file, err := listener.File()
		if err != nil {
			return err
		}
		defer file.Close()
		cmd.ExtraFiles = append(cmd.ExtraFiles, file)
	}
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("starting the listener: %w", err)
	}
	return cmd.Process.Release()
}

// RunIfListener serves and then exits, if this process was started by Detach. Otherwise it returns.
func RunIfListener() {
	if len(os.Args) != 4 || os.Args[0] != ListenerName {
		return
	}
	count, _ := strconv.Atoi(os.Args[1])
	lifetime, _ := time.ParseDuration(os.Args[2])
	stopped := make(chan struct{}, 1)
	for i := range count {
		listener, err := net.FileListener(os.NewFile(uintptr(firstFile+i), "listener"))
		if err != nil {
			os.Exit(1)
		}
		go serve(listener, os.Args[3], stopped)
	}
	select {
	case <-stopped:
	case <-time.After(lifetime):
	}
	os.Exit(0)
}

func serve(listener net.Listener, nonce string, stopped chan<- struct{}) {
	slots := make(chan struct{}, maxClients)
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			time.Sleep(10 * time.Millisecond)
			continue
		}
		slots <- struct{}{}
		go func() {
			defer func() { <-slots }()
			defer conn.Close()
			_ = conn.SetDeadline(time.Now().Add(clientLimit))
			request, _ := bufio.NewReader(io.LimitReader(conn, maxMessage)).ReadString('\n')
			switch {
			case request == hello:
				_, _ = io.WriteString(conn, replyStart+nonce+"\n")
			case request == stop && conn.RemoteAddr().(*net.TCPAddr).IP.IsLoopback():
				_, _ = io.WriteString(conn, replyStart+nonce+"\n")
				stopped <- struct{}{}
			}
		}()
	}
}

// Stop ends this host's detached listener on the port, with all its other ports, and waits until
// the port is free. It reports whether there was one. Nothing else that holds the port is told to stop.
func Stop(ctx context.Context, port int) bool {
	ctx, cancel := context.WithTimeout(ctx, clientLimit)
	defer cancel()
	address := netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), uint16(port)).String()
	for _, request := range []string{hello, stop} {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
		if err != nil {
			return false
		}
		nonce := converse(conn, request, clientLimit)
		if _ = conn.Close(); nonce == "" {
			return false
		}
	}
	for ctx.Err() == nil {
		if listener, err := Bind(ctx, port); err == nil {
			return listener.Close() == nil
		}
		time.Sleep(5 * time.Millisecond)
	}
	return true
}
