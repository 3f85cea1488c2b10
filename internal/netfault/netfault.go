// Package netfault says why a connection was not made.
package netfault

import (
	"context"
	"errors"
	"net"
	"syscall"
)

// Fault is a reason that a dial failed, in the words that reports use.
type Fault string

const (
	// Refused means that nothing listens there, or a firewall sent a reset.
	Refused Fault = "refused"
	// TimedOut means that packets vanish: a dropping firewall, or a host that is down.
	TimedOut Fault = "timed out"
	// Unreachable means no route, or a firewall that answers with ICMP, as firewalld does.
	Unreachable Fault = "unreachable"
	// Unresolved means that the name gave no address.
	Unresolved Fault = "unresolved"
	// Other is any other error.
	Other Fault = "failed"
)

// Of classifies an error that is not nil.
func Of(err error) Fault {
	var dnsErr *net.DNSError
	var netErr net.Error
	switch {
	case errors.As(err, &dnsErr):
		return Unresolved
	case errors.Is(err, syscall.ECONNREFUSED):
		return Refused
	// The last two are how a local rule, and an IPv6 "administratively prohibited", come back.
	case errors.Is(err, syscall.EHOSTUNREACH), errors.Is(err, syscall.ENETUNREACH),
		errors.Is(err, syscall.EPERM), errors.Is(err, syscall.EACCES):
		return Unreachable
	case errors.Is(err, context.DeadlineExceeded), errors.As(err, &netErr) && netErr.Timeout():
		return TimedOut
	}
	return Other
}
