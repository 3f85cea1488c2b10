package wait

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"time"

	"nodejoin/internal/finding"
	"nodejoin/internal/logtext"
)

const (
	probeTimeout = 4 * time.Second
	maxBody      = 64 << 10
	// inARow is how many answers the URL must give, each on a new connection: a load balancer may have one good server in three.
	inARow = 10
)

// answer is what one health check gave. The zero value stands for none made.
type answer struct {
	status int
	// failing holds the [-] lines, or else the start of the body of a bad answer.
	failing []string
	err     error
	// peer is the address that was dialled, if a connection was made.
	peer netip.Addr
}

func (a answer) made() bool { return a.status != 0 || a.err != nil }

func (a answer) healthy() bool { return a.err == nil && a.status/100 == 2 && len(a.failing) == 0 }

// nameAbsent is false for a name server that fails, which says nothing of the name.
func (a answer) nameAbsent() bool {
	dnsErr, ok := errors.AsType[*net.DNSError](a.err)
	return ok && dnsErr.IsNotFound
}

func (a answer) String() string {
	if a.err != nil {
		return sentence(a.err.Error())
	}
	return strings.TrimSuffix(fmt.Sprintf("HTTP %d: %s", a.status, finding.List(a.failing)), ": ")
}

func isAbsent(ctx context.Context, name string) bool {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	_, err := net.DefaultResolver.LookupHost(ctx, name)
	return answer{err: err}.nameAbsent()
}

func (s Service) probeURL(ctx context.Context) (a answer) {
	for range inARow {
		if a = s.probe(ctx, netip.AddrPort{}); !a.healthy() {
			break
		}
	}
	return a
}

// probe asks for the URL at an address, or at its own if that is not valid. It sends no credential, and uses no proxy.
func (s Service) probe(ctx context.Context, at netip.AddrPort) (a answer) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	address := net.JoinHostPort(s.URL.Hostname(), s.port())
	if at.IsValid() {
		address = at.String()
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return answer{err: err}
	}
	defer conn.Close()
	peer, _ := netip.ParseAddrPort(conn.RemoteAddr().String())
	a.peer = peer.Addr().Unmap()
	transport := &http.Transport{
		DialContext: func(context.Context, string, string) (net.Conn, error) { return conn, nil },
		//nolint:gosec // As with a kubelet's probes, nothing secret is sent, and a pod's certificate is rarely from a CA that the host has.
		TLSClientConfig:   &tls.Config{RootCAs: s.Roots, InsecureSkipVerify: s.Roots == nil, MinVersion: tls.VersionTLS12},
		DisableKeepAlives: true, MaxResponseHeaderBytes: maxBody,
	}
	resp, err := transport.RoundTrip((&http.Request{Method: http.MethodGet, URL: s.URL, Header: http.Header{"User-Agent": {"nodejoin"}}}).WithContext(ctx))
	if err != nil {
		a.err = err
		return a
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxBody))
	a.status, a.err = resp.StatusCode, err
	a.failing = failingLines(string(body), a.status)
	return a
}

func (s Service) port() string {
	if s.URL.Scheme == "http" {
		return cmp.Or(s.URL.Port(), "80")
	}
	return cmp.Or(s.URL.Port(), "443")
}

func failingLines(body string, status int) []string {
	var failing []string
	for line := range strings.Lines(body) {
		if strings.HasPrefix(line, "[-]") {
			failing = append(failing, sentence(line))
		}
	}
	if failing == nil && status/100 != 2 && strings.TrimSpace(body) != "" {
		return []string{strings.TrimRight(logtext.Quote(body, quoteWidth/2), ".")}
	}
	return failing
}
