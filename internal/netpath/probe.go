package netpath

import (
	"context"
	"io"
	"net"
	"net/netip"
	"strings"
	"time"

	"nodejoin/internal/finding"
	"nodejoin/internal/host"
	"nodejoin/internal/netfault"
	"nodejoin/internal/parallel"
)

const probesAtOnce = 256

// State is what came of a probe: one of these, or a netfault.Fault.
type State string

const (
	// Open means that the listener answered or, without a nonce to expect, that a connection was made.
	Open State = "open"
	// Stranger means that an answer came, but not from the listener with the nonce.
	Stranger State = "someone else answered"
	// NoAnswer means that a connection was made, and was then silent or was reset.
	NoAnswer State = "no answer"
)

// Path is a target and what came of probing it, as plain data.
type Path struct {
	Target
	State State  `json:"state"`
	Error string `json:"error,omitempty"`
	// OwnMTU is that of this host's interface towards the target, or 0 if it is not known.
	OwnMTU int `json:"own_mtu,omitempty"`
	// LargeLost says that small packets pass and those of full size vanish, with no word from the network.
	LargeLost bool `json:"large_lost,omitempty"`
	// Passed is then, over UDP, the size of the largest packet that did pass.
	Passed int `json:"passed,omitempty"`
}

// Probe tries the targets. The timeout holds for each step of a probe.
func Probe(ctx context.Context, m host.Machine, targets []Target, timeout time.Duration) []Path {
	interfaces, _ := m.Interfaces()
	m.Interfaces = func() ([]host.Interface, error) { return interfaces, nil }
	return parallel.Map(ctx, probesAtOnce, targets, func(ctx context.Context, t Target) Path {
		p := Path{Target: t}
		if isUDP(t.Service) {
			p.probeUDP(ctx, m, timeout)
		} else {
			p.probeTCP(ctx, m, timeout)
		}
		return p
	})
}

func (p *Path) fail(state State, err error) {
	if p.State = state; err != nil {
		p.Error = finding.Printable(err.Error())
	}
}

// stateOf judges a reply, which may have been cut short. Only one that cannot be the listener's is someone else's.
func (t Target) stateOf(reply string) State {
	switch want := replyStart + t.Nonce + "\n"; {
	case strings.HasPrefix(reply, want):
		return Open
	case strings.HasPrefix(want, reply):
		return NoAnswer
	}
	return Stranger
}

func (p *Path) probeTCP(ctx context.Context, m host.Machine, timeout time.Duration) {
	request := hello + "\r\n"
	if p.Nonce == "" {
		// A real service is sent nothing.
		request = ""
	}
	began := time.Now()
	reply, local, err := askTCP(ctx, p.endpoint(), request, timeout)
	if !local.IsValid() {
		p.fail(State(netfault.Of(err)), err)
		return
	}
	if p.State, p.OwnMTU = Open, mtuOf(m, local); request == "" {
		return
	}
	if p.stateOf(reply) == NoAnswer {
		// A busy host gets a second chance.
		reply, _, err = askTCP(ctx, p.endpoint(), request, timeout)
	}
	if state := p.stateOf(reply); state != Open {
		p.fail(state, err)
	} else if time.Since(began) < timeout/4 {
		p.LargeLost = p.losesBulk(ctx, timeout)
	}
}

// losesBulk says whether a large exchange stalls on a path that is quick for a small one, both before and after.
func (p *Path) losesBulk(ctx context.Context, timeout time.Duration) bool {
	reply, local, err := askTCP(ctx, p.endpoint(), bulk+strings.Repeat(" ", bulkSize), timeout)
	if err == nil || !local.IsValid() || netfault.Of(err) != netfault.TimedOut || len(reply) >= bulkSize {
		return false
	}
	reply, _, _ = askTCP(ctx, p.endpoint(), hello+"\r\n", timeout/4)
	return p.stateOf(reply) == Open
}

// askTCP returns as much of the reply as came. The local address is valid if a connection was made.
func askTCP(ctx context.Context, address, request string, timeout time.Duration) (reply string, local netip.Addr, err error) {
	conn, err := (&net.Dialer{Timeout: timeout}).DialContext(ctx, "tcp", address)
	if err != nil {
		return "", local, err
	}
	defer conn.Close()
	if local = conn.LocalAddr().(*net.TCPAddr).AddrPort().Addr().Unmap(); request == "" {
		return "", local, nil
	}
	_ = conn.SetDeadline(time.Now().Add(timeout))
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	// A server that hangs up on the request may still have said who it is.
	_, _ = io.WriteString(conn, request)
	data, err := io.ReadAll(io.LimitReader(conn, maxMessage+bulkSize))
	return string(data), local, err
}
