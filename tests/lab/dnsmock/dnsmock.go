// Package dnsmock is a name server for tests: records in zone-file form, wildcards, CNAMEs, and
// the ways in which real servers misbehave.
package dnsmock

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/miekg/dns"
)

// Mode is how the server treats every question.
type Mode int

// Truncate sends every UDP client to TCP; TruncateOnly does too, and then hangs up on it there.
const (
	Healthy Mode = iota
	Drop
	DropAAAA
	Truncate
	TruncateOnly
	Garbage
	ServFail
	Refuse
)

const maxChain = 8

// Server is a dns.Handler that answers as a recursive server would, for a world of its records alone.
// Its methods are safe to call while it serves.
type Server struct {
	// Addr is set by Start and Serve.
	Addr netip.AddrPort

	mu      sync.Mutex
	records map[string][]dns.RR
	// exists also holds the names that only have children, since those stop a wildcard too.
	exists  map[string]bool
	mode    Mode
	queries []string
}

// New returns a server of records such as "*.apps.example.com A 192.0.2.1". It panics on a malformed one.
func New(records ...string) *Server {
	s := &Server{}
	s.Set(records...)
	return s
}

// Start serves the records on a free loopback port until the test ends.
func Start(t testing.TB, records ...string) *Server {
	t.Helper()
	var err error
	// The port that UDP picks may be taken for TCP.
	for range 20 {
		var udp net.PacketConn
		var tcp net.Listener
		if udp, tcp, err = Listen("127.0.0.1:0"); err == nil {
			s := New(records...)
			s.Serve(t, udp, tcp)
			return s
		}
	}
	t.Fatal(err)
	return nil
}

// Listen opens the two sockets for Serve. Call it inside the network namespace that they belong in.
func Listen(address string) (net.PacketConn, net.Listener, error) {
	udp, err := net.ListenPacket("udp", address)
	if err != nil {
		return nil, nil, err
	}
	tcp, err := net.Listen("tcp", udp.LocalAddr().String())
	if err != nil {
		return nil, nil, errors.Join(err, udp.Close())
	}
	return udp, tcp, nil
}

// Serve answers on the sockets until the test ends, and then closes them.
func (s *Server) Serve(t testing.TB, udp net.PacketConn, tcp net.Listener) {
	t.Helper()
	s.Addr = netip.MustParseAddrPort(udp.LocalAddr().String())
	for _, server := range []*dns.Server{{PacketConn: udp, Handler: s}, {Listener: tcp, Handler: s}} {
		started := make(chan error, 2)
		server.NotifyStartedFunc = func() { started <- nil }
		go func() { started <- server.ActivateAndServe() }()
		if err := <-started; err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = server.Shutdown() })
	}
}

// Set replaces every record.
func (s *Server) Set(records ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.records, s.exists = map[string][]dns.RR{}, map[string]bool{".": true}
	for _, text := range records {
		rr, err := dns.NewRR(text)
		if err != nil || rr == nil {
			panic(fmt.Sprintf("dnsmock: record %q: %v", text, err))
		}
		name := strings.ToLower(rr.Header().Name)
		s.records[name] = append(s.records[name], rr)
		for ; name != "."; name = parent(name) {
			s.exists[name] = true
		}
	}
}

// SetMode changes how later questions are treated.
func (s *Server) SetMode(mode Mode) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.mode = mode
}

// Queries lists the questions so far, each as "name. TYPE".
func (s *Server) Queries() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.queries)
}

// ServeDNS implements dns.Handler.
func (s *Server) ServeDNS(w dns.ResponseWriter, query *dns.Msg) {
	question := query.Question[0]
	reply := new(dns.Msg).SetReply(query)
	reply.RecursionAvailable = true

	s.mu.Lock()
	s.queries = append(s.queries, question.Name+" "+dns.TypeToString[question.Qtype])
	mode := s.mode
	reply.Answer, reply.Rcode = s.resolve(question)
	s.mu.Unlock()

	udp := w.LocalAddr().Network() == "udp"
	switch {
	case mode == Drop, mode == DropAAAA && question.Qtype == dns.TypeAAAA:
		return
	case mode == Garbage:
		_, _ = w.Write([]byte("<html>this is not a name server</html>"))
		return
	case mode == TruncateOnly && !udp:
		_ = w.Close()
		return
	case (mode == Truncate || mode == TruncateOnly) && udp:
		reply.Answer, reply.Truncated = nil, true
	case mode == ServFail:
		reply.Answer, reply.Rcode = nil, dns.RcodeServerFailure
	case mode == Refuse:
		reply.Answer, reply.Rcode = nil, dns.RcodeRefused
	case udp:
		reply.Truncate(dns.MinMsgSize)
	}
	_ = w.WriteMsg(reply)
}

func (s *Server) resolve(question dns.Question) (answer []dns.RR, rcode int) {
	name := question.Name
	for range maxChain {
		records, exists := s.match(strings.ToLower(name))
		if !exists {
			return answer, dns.RcodeNameError
		}
		next := ""
		for _, rr := range records {
			alias, isAlias := rr.(*dns.CNAME)
			if !isAlias && rr.Header().Rrtype != question.Qtype {
				continue
			}
			if isAlias && question.Qtype != dns.TypeCNAME {
				next = alias.Target
			}
			rr = dns.Copy(rr)
			rr.Header().Name = name
			answer = append(answer, rr)
		}
		if next == "" {
			return answer, dns.RcodeSuccess
		}
		name = next
	}
	return nil, dns.RcodeServerFailure
}

// match follows RFC 4592: only the wildcard under the nearest ancestor that exists can answer.
func (s *Server) match(name string) ([]dns.RR, bool) {
	if s.exists[name] {
		return s.records[name], true
	}
	for !s.exists[name] {
		name = parent(name)
	}
	records, ok := s.records["*."+strings.TrimPrefix(name, ".")]
	return records, ok
}

func parent(name string) string {
	if next, last := dns.NextLabel(name, 0); !last {
		return name[next:]
	}
	return "."
}
