// Package netpath proves that a port can be reached, and with packets of full size, before the service that will use it runs.
// A short-lived listener stands in for the service, and answers with a nonce so that it cannot be mistaken for a proxy
// or another host. Listen, Probe and Stop return plain data, and the judges read nothing else.
package netpath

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
	"strings"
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
	// bulk is followed by bulkSize bytes, and its reply is padded with as many. That fills packets of any MTU, both ways.
	bulk     = "POST /nodejoin-preflight HTTP/1.0\r\n"
	bulkSize = 20 << 10

	maxMessage  = 512
	maxClients  = 256
	clientLimit = 10 * time.Second
	firstFile   = 3
)

// bind takes a TCP or UDP port on every address of the host.
func bind(ctx context.Context, network string, port int) (*os.File, error) {
	var socket io.Closer
	var err error
	if address := ":" + strconv.Itoa(port); network == "udp" {
		socket, err = new(net.ListenConfig).ListenPacket(ctx, network, address)
	} else {
		socket, err = new(net.ListenConfig).Listen(ctx, network, address)
	}
	if err != nil {
		return nil, err
	}
	defer socket.Close()
	if conn, ok := socket.(*net.UDPConn); ok {
		askForDestinations(conn)
	}
	return socket.(interface{ File() (*os.File, error) }).File()
}

// detach hands the sockets to a copy of this program, which outlives the caller and exits after lifetime.
// The ports accept connections throughout. The program's main must call RunIfListener.
func detach(sockets []*os.File, nonce string, lifetime time.Duration) error {
	cmd := &exec.Cmd{
		// Ansible deletes a module's file as soon as it returns, but this path stays good.
		Path:       "/proc/self/exe",
		Args:       []string{ListenerName, strconv.Itoa(len(sockets)), lifetime.String(), nonce},
		Env:        []string{},
		Dir:        "/",
		ExtraFiles: sockets,
		// A session of its own spares it the hang-up when ssh's terminal closes.
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("starting the listener: %w", err)
	}
	return cmd.Process.Release()
}

// RunIfListener serves and then exits, if this process was started by Listen. Otherwise it returns.
func RunIfListener() {
	if len(os.Args) != 4 || os.Args[0] != ListenerName {
		return
	}
	count, _ := strconv.Atoi(os.Args[1])
	lifetime, _ := time.ParseDuration(os.Args[2])
	reply, stopped := replyStart+os.Args[3]+"\n", make(chan struct{}, 1)
	for i := range count {
		file := os.NewFile(uintptr(firstFile+i), "listener")
		if conn, err := net.FilePacketConn(file); err == nil {
			go serveUDP(conn.(*net.UDPConn), reply, stopped)
		} else if listener, err := net.FileListener(file); err == nil {
			go serveTCP(listener, reply, stopped)
		} else {
			os.Exit(1)
		}
	}
	select {
	case <-stopped:
	case <-time.After(lifetime):
	}
	os.Exit(0)
}

func serveTCP(listener net.Listener, reply string, stopped chan<- struct{}) {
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
			reader := bufio.NewReader(io.LimitReader(conn, maxMessage+bulkSize))
			switch request, _ := reader.ReadString('\n'); {
			case request == hello:
				_, _ = io.WriteString(conn, reply)
			case request == bulk:
				if _, err := reader.Discard(bulkSize); err == nil {
					_, _ = io.WriteString(conn, reply+strings.Repeat(" ", bulkSize))
				}
			case request == stop && conn.RemoteAddr().(*net.TCPAddr).IP.IsLoopback():
				_, _ = io.WriteString(conn, reply)
				stopped <- struct{}{}
			}
		}()
	}
}

// stopListener ends this host's detached listener on the port, with all its other ports, and waits until the port is
// free. It reports whether there was one.
func stopListener(ctx context.Context, network string, port int) bool {
	ctx, cancel := context.WithTimeout(ctx, clientLimit)
	defer cancel()
	address := netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), uint16(port)).String()
	for _, request := range []string{hello, stop} {
		var reply string
		if network == "udp" {
			reply = askLocalUDP(ctx, address, request)
		} else {
			reply, _, _ = askTCP(ctx, address, request+"\r\n", clientLimit/2)
		}
		if !strings.HasPrefix(reply, replyStart) {
			return false
		}
	}
	for ctx.Err() == nil {
		if file, err := bind(ctx, network, port); err == nil {
			return file.Close() == nil
		}
		time.Sleep(5 * time.Millisecond)
	}
	return true
}
