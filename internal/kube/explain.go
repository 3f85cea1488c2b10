package kube

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"nodejoin/internal/finding"
	"nodejoin/internal/netfault"
	"nodejoin/internal/pki"
)

var (
	APIRefused = finding.Define(finding.Kind{ID: "api.refused", Severity: finding.Error, Passes: finding.WithAnyRestart,
		Meaning: "The API server's address refuses connections: it is not running, or a firewall rejects them."})
	APIFiltered = finding.Define(finding.Kind{ID: "api.filtered", Severity: finding.Error,
		Meaning: "Connections to the API server time out or have no route: a firewall, a security group, or a host that is down."})
	APIHanging = finding.Define(finding.Kind{ID: "api.hanging", Severity: finding.Error, Passes: finding.WithAnyRestart,
		Meaning: "The API server's address accepts connections, and then no answer comes. The port is open: the usual causes are " +
			"an etcd that cannot write or has lost its quorum, and a load balancer with no working master behind it."})
	APIUnresolved = finding.Define(finding.Kind{ID: "api.unresolved", Severity: finding.Error,
		Meaning: "The API server's name does not resolve on this host."})
	APIProxied = finding.Define(finding.Kind{ID: "api.proxied", Severity: finding.Error,
		Meaning: "Requests to the API server go through a web proxy, and fail there."})
	APIUntrusted = finding.Define(finding.Kind{ID: "api.untrusted", Severity: finding.Error, TellsWhose: true,
		Meaning: "The API server's certificate is from another CA, is for other names, has expired or is not valid yet."})
	APIUnauthorized = finding.Define(finding.Kind{ID: "api.unauthorized", Severity: finding.Error, Passes: finding.WithAnyRestart,
		Meaning: "The API server rejects the credential (401): it has expired, or belongs to another cluster."})
	apiForbidden = finding.Define(finding.Kind{ID: "api.forbidden", Severity: finding.Error, Passes: finding.WithAnyRestart,
		Meaning: "The credential lacks a permission (403)."})
	APIFailed = finding.Define(finding.Kind{ID: "api.failed", Severity: finding.Error, Passes: finding.WithAnyRestart,
		Meaning: "The API server's address answers, but with an error or with something that is not the Kubernetes API."})
)

// Failure is a request to the API that failed, as plain data.
type Failure struct {
	// ID is that of the finding.
	ID string `json:"id"`
	// Server is the API's URL, and Source is where the credential came from.
	Server string `json:"server"`
	Source string `json:"source"`
	Proxy  string `json:"proxy,omitempty"`
	Error  string `json:"error"`
	// Fault says how a connection failed. Code and Message are the server's, if it replied.
	Fault   netfault.Fault `json:"fault,omitempty"`
	Code    int            `json:"code,omitempty"`
	Message string         `json:"message,omitempty"`
	// Starting says that the server had only just come up, and may not have loaded its roles.
	Starting    bool                  `json:"starting,omitempty"`
	Certificate *UntrustedCertificate `json:"certificate,omitempty"`
}

// UntrustedCertificate is a server's certificate that did not verify.
type UntrustedCertificate struct {
	Subject   string    `json:"subject"`
	Issuer    string    `json:"issuer"`
	Names     []string  `json:"names"`
	NotBefore time.Time `json:"not_before"`
	NotAfter  time.Time `json:"not_after"`
	WrongName bool      `json:"wrong_name,omitempty"`
	// Checked is this host's clock at the time.
	Checked time.Time `json:"checked"`
}

// Describe turns the error of one of this client's requests into data.
func (c *Client) Describe(err error) Failure {
	f := Failure{ID: APIFailed.ID, Server: c.Server(), Source: c.source, Error: finding.Printable(err.Error())}
	status, replied := errors.AsType[*StatusError](err)
	if replied {
		f.Code, f.Message, f.Starting = status.Code, finding.Printable(status.Message), status.starting
	} else {
		f.Fault = netfault.Of(err)
	}
	_, hung := errors.AsType[hangError](err)
	switch bad, _ := errors.AsType[*tls.CertificateVerificationError](err); {
	case bad != nil && len(bad.UnverifiedCertificates) > 0:
		cert := bad.UnverifiedCertificates[0]
		_, wrongName := errors.AsType[x509.HostnameError](bad)
		f.ID, f.Error, f.Certificate = APIUntrusted.ID, finding.Printable(bad.Err.Error()), &UntrustedCertificate{
			Subject: cert.Subject.String(), Issuer: cert.Issuer.String(), Names: pki.Describe(cert).Names(),
			NotBefore: cert.NotBefore, NotAfter: cert.NotAfter, WrongName: wrongName, Checked: time.Now().UTC(),
		}
	case c.proxy != nil && (!replied || !status.FromAPI):
		f.ID, f.Proxy = APIProxied.ID, c.proxy.Host
	case f.Code == http.StatusUnauthorized:
		f.ID = APIUnauthorized.ID
	case f.Code == http.StatusForbidden:
		f.ID = apiForbidden.ID
	case hung:
		f.ID = APIHanging.ID
	case f.Fault == netfault.Refused:
		f.ID = APIRefused.ID
	case f.Fault == netfault.TimedOut, f.Fault == netfault.Unreachable:
		f.ID = APIFiltered.ID
	case f.Fault == netfault.Unresolved:
		f.ID = APIUnresolved.ID
	}
	return f
}

func (f Failure) Finding() finding.Finding {
	var host, port string
	if u, err := url.Parse(f.Server); err == nil {
		host, port = u.Hostname(), cmp.Or(u.Port(), "443")
	}
	var found finding.Finding
	switch {
	case f.Certificate != nil:
		return f.untrusted(host)
	case f.ID == APIProxied.ID:
		found = APIProxied.Found("", "Requests to the API at {server} go through the proxy {proxy}, and fail.", f.Server, f.Proxy).
			FixedBy(finding.Do("Add {host} to NO_PROXY", host))
	case f.ID == APIUnauthorized.ID:
		found = APIUnauthorized.Found("", "The API at {server} rejects the credential from {source}.", f.Server, f.Source).
			FixedBy(finding.Do("Replace it: it has expired, or belongs to another cluster or an earlier install")).Definitely(!f.Starting)
	case f.ID == apiForbidden.ID:
		found = apiForbidden.Found("", "The credential from {source} lacks a permission: {message}.", f.Source, f.Message).
			FixedBy(finding.Do("Grant it, or use an admin kubeconfig")).Definitely(!f.Starting)
	case f.ID == APIHanging.ID:
		found = APIHanging.Found("", "The API at {server} accepts connections, and then does not answer.", f.Server).
			FixedBy(finding.Do("Check etcd and the API server on each master, and any load balancer in front of them").On(finding.Master))
	case f.ID == APIRefused.ID:
		found = APIRefused.Found("", "The API at {server} refuses connections.", f.Server).
			FixedBy(finding.Do("Start the API server, or remove the firewall rule that rejects port {port}", port))
	case f.ID == APIFiltered.ID:
		found = APIFiltered.Found("", "The API at {server} does not answer ({fault}): the path is filtered, or its host is down.", f.Server, f.Fault).
			FixedBy(finding.Do("Open TCP port {port} from this host to {host}", port, host))
	case f.ID == APIUnresolved.ID:
		found = APIUnresolved.Found("", "The API's name {host} does not resolve on this host.", host).
			FixedBy(finding.Do("Add a DNS record or a line in /etc/hosts for it"))
	default:
		found = APIFailed.Found("", "The API at {server} fails: {error}.", f.Server, f.Error).
			FixedBy(finding.Do("Check that this is the API server's address, and read its log"))
	}
	return found.Showing(f.Error)
}

func (f Failure) untrusted(host string) finding.Finding {
	var problem finding.Text
	var fix finding.Step
	cert := f.Certificate
	switch {
	case cert.Checked.Before(cert.NotBefore):
		problem = finding.Say("is not valid until {not_before}, and this host's clock says {clock}", cert.NotBefore, cert.Checked)
		fix = finding.Do("Synchronise the clocks of this host and of the one that issued it")
	case cert.Checked.After(cert.NotAfter):
		problem = finding.Say("expired at {not_after}, and this host's clock says {clock}", cert.NotAfter, cert.Checked)
		fix = finding.Do("Renew the certificate, or correct the clock")
	case cert.WrongName:
		problem = finding.Say("is not for {host}, but for [{names}]", host, cert.Names)
		fix = finding.Do("Issue it again with that name as a SAN, or use a name that it covers")
	default:
		problem = finding.Say("is issued by {issuer:q} and does not chain to the CA in {source}", cert.Issuer, f.Source)
		fix = finding.Do("If a load balancer presents it, pass TLS through. If it is left from an earlier install, issue the certificates again")
	}
	return APIUntrusted.Found("", "The certificate of the API at {server} {problem}.", f.Server, problem).FixedBy(fix).Definitely(true).
		Showing(f.Error, fmt.Sprintf("subject %q, issuer %q", cert.Subject, cert.Issuer))
}
