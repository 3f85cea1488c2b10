package csr

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"nodejoin/internal/finding"
	"nodejoin/internal/kube"
	"nodejoin/internal/logtext"
)

const (
	// probeTimeout cuts short the API server's own dial, which takes 30 s or more to fail on a filtered port.
	probeTimeout = 5 * time.Second
	// patientProbeTimeout is for a probe that decides a rejoin, or that follows one which timed out.
	patientProbeTimeout = 15 * time.Second
)

type probeOutcome string

const (
	probeNotRun  probeOutcome = ""
	probeHealthy probeOutcome = "healthy"
	// probeUnreachable means that no kubelet took the API server's connection.
	probeUnreachable probeOutcome = "unreachable"
	// probeTimedOut is caused by a slow kubelet or a firewall as well as by a dead one.
	probeTimedOut   probeOutcome = "timed_out"
	probeUnresolved probeOutcome = "unresolved"
	// probeNoCertificate is a kubelet that awaits its serving certificate.
	probeNoCertificate probeOutcome = "no_certificate"
	probeUntrusted     probeOutcome = "untrusted"
	probeFailed        probeOutcome = "failed"
)

// Probe is the result of asking a kubelet's health through the API server. The zero value was never made.
type Probe struct {
	Outcome probeOutcome `json:"outcome"`
	Detail  string       `json:"detail,omitempty"`
	Patient bool         `json:"patient,omitempty"`
	Began   time.Time    `json:"began"`
	Ended   time.Time    `json:"ended"`
}

// probe returns an error only for a fault of the API, which says nothing of the kubelet.
func (api *liveAPI) probe(ctx context.Context, c call) (Probe, error) {
	limit := probeTimeout
	if c.patient {
		limit = patientProbeTimeout
	}
	limit += 2 * api.latency
	_, err := api.client.TextWithin(ctx, kube.NodePath(c.node)+"/proxy/healthz", limit)
	status, replied := errors.AsType[*kube.StatusError](err)
	switch {
	case err == nil:
		return Probe{Outcome: probeHealthy}, nil
	case errors.Is(err, context.DeadlineExceeded):
		// A stalled API server must not be blamed on the kubelet.
		quick, cancel := context.WithTimeout(ctx, probeTimeout/2+2*api.latency)
		defer cancel()
		return Probe{Outcome: probeTimedOut, Detail: "timed out after " + finding.Span(limit)}, api.client.Get(quick, kube.NodePath(c.node), nil)
	case kube.Fatal(err) && api.mayProxy(ctx):
		// The kubelet wrote this refusal, however much it looks like the API's, and must not end the other nodes' wait.
	case !replied, status.Code == http.StatusTooManyRequests, status.FromAPI && status.Code < 500 && status.Code != http.StatusBadRequest:
		return Probe{}, err
	}
	return Probe{Outcome: classifyProxyError(status.Message), Detail: proxyErrorText(status)}, nil
}

// mayProxy asks for a name that no Node can have. The API checks the permission before it looks for the Node.
func (api *liveAPI) mayProxy(ctx context.Context) bool {
	_, err := api.client.Text(ctx, kube.NodePath("NoSuchNode")+"/proxy/healthz")
	return kube.Code(err) == http.StatusNotFound
}

// classifyProxyError goes by text, which is all that the API server passes on of its own error.
func classifyProxyError(message string) probeOutcome {
	has := func(phrases ...string) bool { return logtext.Mentions(message, phrases...) }
	switch {
	case has("proxyconnect"):
		return probeFailed
	case has("tls: internal error"):
		return probeNoCertificate
	case has("x509:"):
		return probeUntrusted
	case has("lookup "):
		return probeUnresolved
	case has("connection refused", "no route to host", "network is unreachable"):
		return probeUnreachable
	// The last is a connection from before the fault, whose ping has got no answer.
	case has("i/o timeout", "connection timed out", "http2: client connection lost"):
		return probeTimedOut
	}
	return probeFailed
}

func proxyErrorText(status *kube.StatusError) string {
	text := strings.Join(strings.Fields(strings.TrimPrefix(status.Message, "error trying to reach service: ")), " ")
	if status.Code != http.StatusServiceUnavailable {
		text = fmt.Sprintf("HTTP %d: %s", status.Code, text)
	}
	return fmt.Sprintf("%.300s", text)
}
