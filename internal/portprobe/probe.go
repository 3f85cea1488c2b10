package portprobe

import (
	"context"
	"io"
	"net"
	"strings"
	"time"

	"nodejoin/internal/netfault"
)

// State is what came of a probe: one of these, or a netfault.Fault.
type State string

// Stranger means that the connection was made, but not to the listener with the nonce.
const (
	Open     State = "open"
	Stranger State = "someone else answered"
)

// Probe connects to host:port. Without a nonce to expect, any connection is open and nothing is sent on it.
// The timeout holds for the connection, and again for the answer. The error is that of a failed connection.
func Probe(ctx context.Context, address, nonce string, timeout time.Duration) (State, error) {
	conn, err := (&net.Dialer{Timeout: timeout}).DialContext(ctx, "tcp", address)
	if err != nil {
		return State(netfault.Of(err)), err
	}
	defer conn.Close()
	if nonce != "" && converse(conn, hello, timeout) != nonce {
		return Stranger, nil
	}
	return Open, nil
}

// converse returns the nonce in the reply, or "" if the reply is not a listener's.
func converse(conn net.Conn, request string, timeout time.Duration) string {
	_ = conn.SetDeadline(time.Now().Add(timeout))
	_, _ = io.WriteString(conn, request+"\r\n")
	reply, _ := io.ReadAll(io.LimitReader(conn, maxMessage))
	if nonce, ours := strings.CutPrefix(string(reply), replyStart); ours {
		return strings.TrimSpace(nonce)
	}
	return ""
}
