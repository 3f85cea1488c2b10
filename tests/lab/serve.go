package lab

import (
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"

	"github.com/miekg/dns"
)

// ServeHTTP serves handler on port 80 of a new address, and returns its URL, with no trailing slash.
func ServeHTTP(t T, handler http.Handler) string {
	t.Helper()
	address := NewAddress(t)
	listener, err := net.Listen("tcp", netip.AddrPortFrom(address, 80).String())
	must(t, err, "listening for HTTP")
	Serve(t, listener, handler)
	return "http://" + address.String()
}

// Serve serves handler on a listener, such as one from [Host.Listen] or tls.NewListener, until stop or the end of t.
func Serve(t T, listener net.Listener, handler http.Handler) (stop func()) {
	// Failed handshakes are what many tests are about.
	server := &http.Server{Handler: handler, ErrorLog: log.New(io.Discard, "", 0), ReadHeaderTimeout: patience}
	go func() { _ = server.Serve(listener) }()
	stop = func() {
		_ = server.Close()
		_ = listener.Close()
	}
	t.Cleanup(stop)
	return stop
}

// ServeDNS serves handler on UDP and TCP port 53 of a new address, and returns that address.
func ServeDNS(t T, handler dns.Handler) netip.Addr {
	t.Helper()
	address := NewAddress(t)
	ServeDNSAt(t, address, handler)
	return address
}

// ServeDNSAt is [ServeDNS] on an address from [NewAddress] or [NewAddress6].
func ServeDNSAt(t T, address netip.Addr, handler dns.Handler) {
	t.Helper()
	requireInside(t)
	serveDNS(t, nil, address, handler)
}

// ServeDNS serves handler on port 53 of one of the host's own addresses, as its dnsmasq or stub resolver would.
func (h *Host) ServeDNS(t T, address netip.Addr, handler dns.Handler) {
	t.Helper()
	serveDNS(t, h, address, handler)
}

func serveDNS(t T, host *Host, address netip.Addr, handler dns.Handler) {
	t.Helper()
	udp, tcp := &dns.Server{Handler: handler}, &dns.Server{Handler: handler}
	endpoint := netip.AddrPortFrom(address, 53).String()
	must(t, host.Do(func() (err error) {
		if udp.PacketConn, err = net.ListenPacket("udp", endpoint); err == nil {
			tcp.Listener, err = net.Listen("tcp", endpoint)
		}
		return err
	}), "listening for DNS")
	go func() { _ = udp.ActivateAndServe() }()
	go func() { _ = tcp.ActivateAndServe() }()
	// Shutdown would wait for handlers, and a test's handler may hang on purpose.
	t.Cleanup(func() {
		_ = udp.PacketConn.Close()
		_ = tcp.Listener.Close()
	})
}
