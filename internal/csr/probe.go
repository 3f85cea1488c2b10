package csr

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"nodejoin/internal/kube"
)

// probeTimeout cuts short the API server's own dial, which takes 30 s to fail on a filtered port.
const probeTimeout = 5 * time.Second

type probeOutcome int

const (
	probeNotRun probeOutcome = iota
	probeHealthy
	// probeUnreachable means that no kubelet took the connection.
	probeUnreachable
	// probeNoCertificate is a kubelet that awaits its serving certificate.
	probeNoCertificate
	probeUntrusted
	probeFailed
)

type probeResult struct {
	outcome probeOutcome
	detail  string
	began   time.Time
}

func nodePath(name string) string { return "/api/v1/nodes/" + url.PathEscape(name) }

// probeKubelet asks the kubelet's health through the API server. An error is the API's, and says nothing of the kubelet.
func probeKubelet(ctx context.Context, c *kube.Client, node string) (probeResult, error) {
	result := probeResult{outcome: probeHealthy, began: time.Now()}
	bounded, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	_, err := c.Text(bounded, nodePath(node)+"/proxy/healthz")
	status, replied := errors.AsType[*kube.StatusError](err)
	switch {
	case err == nil:
		return result, nil
	case bounded.Err() != nil:
		// A stalled API server must not pass for a dead kubelet, since `rejoin` acts on that.
		quick, cancel := context.WithTimeout(ctx, probeTimeout/2)
		defer cancel()
		result.outcome, result.detail = probeUnreachable, fmt.Sprintf("timed out after %s", probeTimeout)
		return result, c.Get(quick, nodePath(node), &kube.Node{})
	case kube.Fatal(err) && mayProxy(ctx, c):
		// The kubelet wrote this refusal, however much it looks like the API's, and must not end the other nodes' wait.
	case !replied, status.Code == http.StatusTooManyRequests, status.FromAPI && status.Code < 500 && status.Code != http.StatusBadRequest:
		return result, err
	}
	result.outcome, result.detail = classifyProxyError(status.Message), proxyErrorText(status)
	return result, nil
}

// mayProxy asks for a name that no Node can have. The API checks the permission before it looks for the Node.
func mayProxy(ctx context.Context, c *kube.Client) bool {
	_, err := c.Text(ctx, nodePath("NoSuchNode")+"/proxy/healthz")
	return kube.Code(err) == http.StatusNotFound
}

// classifyProxyError goes by text, which is all that the API server passes on of its own error.
func classifyProxyError(message string) probeOutcome {
	has := func(phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(p string) bool { return strings.Contains(message, p) })
	}
	switch {
	case has("proxyconnect"):
		return probeFailed
	case has("tls: internal error"):
		return probeNoCertificate
	case has("x509:"):
		return probeUntrusted
	case has("connection refused", "no route to host", "i/o timeout", "connection timed out", "network is unreachable"):
		return probeUnreachable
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
