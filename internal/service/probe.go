package service

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"time"

	"nodejoin/internal/logtext"
	"nodejoin/internal/netfault"
	"nodejoin/internal/pod"
)

const (
	probeTimeout = 4 * time.Second
	bodyWidth    = 150
	maxBody      = 64 << 10
	// inARow is how many answers the URL must give, each on a new connection: a load balancer may have one good server in three.
	inARow = 10
)

// failed is the answer of a check that ended in err, which may be nil.
func failed(err error) Answer {
	if err == nil {
		return Answer{}
	}
	dnsErr, isDNS := errors.AsType[*net.DNSError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return Answer{Fault: netfault.Of(err), Error: pod.Quote(err.Error()), Untrusted: untrusted, NameAbsent: isDNS && dnsErr.IsNotFound}
}

func isAbsent(ctx context.Context, name string) bool {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	_, err := net.DefaultResolver.LookupHost(ctx, name)
	return failed(err).NameAbsent
}

func (s Options) probeURL(ctx context.Context) (a Answer) {
	for range inARow {
		if a = s.probe(ctx, netip.AddrPort{}); !a.healthy() {
			break
		}
	}
	return a
}

// probe asks for the URL at an address, or at its own if that is not valid. It sends no credential, and uses no proxy.
func (s Options) probe(ctx context.Context, at netip.AddrPort) (a Answer) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	address := net.JoinHostPort(s.URL.Hostname(), s.port())
	if at.IsValid() {
		address = at.String()
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return failed(err)
	}
	defer conn.Close()
	peer, _ := netip.ParseAddrPort(conn.RemoteAddr().String())
	defer func() { a.Peer = peer.Addr().Unmap() }()
	transport := &http.Transport{
		DialContext: func(context.Context, string, string) (net.Conn, error) { return conn, nil },
		//nolint:gosec // As with a kubelet's probes, nothing secret is sent, and a pod's certificate is rarely from a CA that the host has.
		TLSClientConfig:   &tls.Config{RootCAs: s.Roots, InsecureSkipVerify: s.Roots == nil, MinVersion: tls.VersionTLS12},
		DisableKeepAlives: true, MaxResponseHeaderBytes: maxBody,
	}
	resp, err := transport.RoundTrip((&http.Request{Method: http.MethodGet, URL: s.URL, Header: http.Header{"User-Agent": {"nodejoin"}}}).WithContext(ctx))
	if err != nil {
		return failed(err)
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxBody))
	a = failed(err)
	a.Status, a.Failing = resp.StatusCode, failingLines(string(body), resp.StatusCode)
	return a
}

func (s Options) port() string {
	if s.URL.Scheme == "http" {
		return cmp.Or(s.URL.Port(), "80")
	}
	return cmp.Or(s.URL.Port(), "443")
}

func failingLines(body string, status int) []string {
	var failing []string
	for line := range strings.Lines(body) {
		if strings.HasPrefix(line, "[-]") {
			failing = append(failing, pod.Quote(line))
		}
	}
	if failing == nil && status/100 != 2 && strings.TrimSpace(body) != "" {
		return []string{strings.TrimRight(logtext.Quote(body, bodyWidth), ".")}
	}
	return failing
}
