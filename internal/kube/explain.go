package kube

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"nodejoin/internal/finding"
	"nodejoin/internal/netfault"
)

var (
	apiRefused = finding.Define(finding.Kind{ID: "api.refused", Severity: finding.Error,
		Meaning: "The API server's address refuses connections: it is not running, or a firewall rejects them."})
	apiFiltered = finding.Define(finding.Kind{ID: "api.filtered", Severity: finding.Error,
		Meaning: "Connections to the API server time out or have no route: a firewall, a security group, or a host that is down."})
	apiUnresolved = finding.Define(finding.Kind{ID: "api.unresolved", Severity: finding.Error,
		Meaning: "The API server's name does not resolve on this host."})
	apiProxied = finding.Define(finding.Kind{ID: "api.proxied", Severity: finding.Error,
		Meaning: "Requests to the API server go through a web proxy, and fail there."})
	apiUntrusted = finding.Define(finding.Kind{ID: "api.untrusted", Severity: finding.Error,
		Meaning: "The API server's certificate is from another CA, is for other names, has expired or is not valid yet."})
	apiUnauthorized = finding.Define(finding.Kind{ID: "api.unauthorized", Severity: finding.Error,
		Meaning: "The API server rejects the credential (401): it has expired, or belongs to another cluster."})
	apiForbidden = finding.Define(finding.Kind{ID: "api.forbidden", Severity: finding.Error,
		Meaning: "The credential lacks a permission (403). The summary names it."})
	apiFailed = finding.Define(finding.Kind{ID: "api.failed", Severity: finding.Error,
		Meaning: "The API server's address answers, but with an error or with something that is not the Kubernetes API."})
)

// Explain says why a request to the API failed, and whether that is a definite cause.
func (c *Client) Explain(err error) (f finding.Finding, definite bool) {
	server, port := c.Server(), c.server.Port()
	if port == "" {
		port = "443"
	}
	status, replied := errors.AsType[*StatusError](err)
	if bad, ok := errors.AsType[*tls.CertificateVerificationError](err); ok && len(bad.UnverifiedCertificates) > 0 {
		return c.explainCertificate(bad), true
	}
	switch fault := netfault.Of(err); {
	case c.proxy != nil && (!replied || !status.FromAPI):
		return apiProxied.New("", fmt.Sprintf("Requests to the API at %s go through the proxy %s, and fail.", server, c.proxy.Host),
			fmt.Sprintf("Add %s to NO_PROXY.", c.server.Hostname()), err.Error()), false
	case Code(err) == http.StatusUnauthorized:
		return apiUnauthorized.New("", fmt.Sprintf("The API at %s rejects the credential from %s.", server, c.source),
			"Replace it: it has expired, or belongs to another cluster or an earlier install.", err.Error()), !status.starting
	case Code(err) == http.StatusForbidden:
		return apiForbidden.New("", fmt.Sprintf("The credential from %s lacks a permission: %s.", c.source, status.Message),
			"Grant it, or use an admin kubeconfig.", err.Error()), !status.starting
	case fault == netfault.Refused:
		return apiRefused.New("", fmt.Sprintf("The API at %s refuses connections.", server),
			fmt.Sprintf("Start the API server, or remove the firewall rule that rejects port %s.", port), err.Error()), false
	case fault == netfault.TimedOut, fault == netfault.Unreachable:
		return apiFiltered.New("", fmt.Sprintf("The API at %s does not answer (%s): the path is filtered, or its host is down.", server, fault),
			fmt.Sprintf("Open TCP port %s from this host to %s.", port, c.server.Hostname()), err.Error()), false
	case fault == netfault.Unresolved:
		return apiUnresolved.New("", fmt.Sprintf("The API's name %s does not resolve on this host.", c.server.Hostname()),
			"Add a DNS record or a line in /etc/hosts for it.", err.Error()), false
	}
	return apiFailed.New("", fmt.Sprintf("The API at %s fails: %.300s.", server, err),
		"Check that this is the API server's address, and read its log.", err.Error()), false
}

func (c *Client) explainCertificate(bad *tls.CertificateVerificationError) finding.Finding {
	cert, now := bad.UnverifiedCertificates[0], time.Now()
	stamp := func(t time.Time) string { return t.UTC().Format(time.RFC3339) }
	_, wrongName := errors.AsType[x509.HostnameError](bad)
	var problem, fix string
	switch {
	case now.Before(cert.NotBefore):
		problem = fmt.Sprintf("is not valid until %s, and this host's clock says %s", stamp(cert.NotBefore), stamp(now))
		fix = "Synchronise the clocks of this host and of the one that issued it."
	case now.After(cert.NotAfter):
		problem = fmt.Sprintf("expired at %s, and this host's clock says %s", stamp(cert.NotAfter), stamp(now))
		fix = "Renew the certificate, or correct the clock."
	case wrongName:
		problem = fmt.Sprintf("is not for %s, but for [%s]", c.server.Hostname(), finding.List(certificateNames(cert)))
		fix = "Issue it again with that name as a SAN, or use a name that it covers."
	default:
		problem = fmt.Sprintf("is issued by %q and does not chain to the CA in %s", cert.Issuer, c.source)
		fix = "If a load balancer presents it, pass TLS through. If it is left from an earlier install, issue the certificates again."
	}
	return apiUntrusted.New("", fmt.Sprintf("The certificate of the API at %s %s.", c.Server(), problem), fix,
		bad.Err.Error(), fmt.Sprintf("subject %q, issuer %q", cert.Subject, cert.Issuer))
}

func certificateNames(cert *x509.Certificate) []string {
	names := slices.Clone(cert.DNSNames)
	for _, ip := range cert.IPAddresses {
		names = append(names, ip.String())
	}
	return names
}
