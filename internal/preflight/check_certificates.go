package preflight

import (
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"

	"nodejoin/internal/dnsprobe"
	"nodejoin/internal/finding"
	"nodejoin/internal/host"
	"nodejoin/internal/platform"
)

var (
	staleCertificate = finding.Define(finding.Kind{
		ID: "cert.leftover", Severity: finding.Error,
		Meaning: "A certificate from an earlier attempt does not name this host, or was not signed by the CA beside it. " +
			"Installers keep the certificates that they find, so the new install would use it.",
	})
	outOfDate = finding.Define(finding.Kind{
		ID: "cert.out_of_date", Severity: finding.Error,
		Meaning: "By this host's clock, a certificate that is already on it has expired or is not yet valid.",
	})
)

// certificateFile is where an installer puts a certificate.
type certificateFile struct {
	platform, path string
	// ca is the file that must hold the issuer, if it exists. A kubelet's client certificate has none on the host.
	ca string
	// byAddress is set for those that are dialled by IP.
	byAddress bool
}

var certificateFiles = []certificateFile{
	{platform.OpenShift3, "/etc/origin/master/master.server.crt", "/etc/origin/master/ca.crt", false},
	{platform.OpenShift3, "/etc/etcd/server.crt", "/etc/etcd/ca.crt", false},
	{platform.OpenShift3, "/etc/etcd/peer.crt", "/etc/etcd/ca.crt", true},
	{platform.OpenShift3, "/etc/origin/node/certificates/kubelet-server-current.pem", "/etc/origin/node/client-ca.crt", false},
	{platform.OpenShift3, "/etc/origin/node/certificates/kubelet-client-current.pem", "", false},
	{platform.Kubernetes, "/etc/kubernetes/pki/apiserver.crt", "/etc/kubernetes/pki/ca.crt", true},
	{platform.Kubernetes, "/etc/kubernetes/pki/etcd/server.crt", "/etc/kubernetes/pki/etcd/ca.crt", true},
	{platform.Kubernetes, "/etc/kubernetes/pki/etcd/peer.crt", "/etc/kubernetes/pki/etcd/ca.crt", true},
	{platform.Kubernetes, "/var/lib/kubelet/pki/kubelet-client-current.pem", "", false},
}

// leftover is a certificate that is already on the host.
type leftover struct {
	certificateFile
	// chain starts with the certificate itself.
	chain, authorities []*x509.Certificate
}

func (f *Facts) readCertificates(m host.Machine) []leftover {
	parse := func(path string) []*x509.Certificate {
		var certificates []*x509.Certificate
		text := f.read(m, path)
		for block, rest := pem.Decode([]byte(text)); block != nil; block, rest = pem.Decode(rest) {
			if certificate, err := x509.ParseCertificate(block.Bytes); block.Type == "CERTIFICATE" && err == nil {
				certificates = append(certificates, certificate)
			}
		}
		if text != "" && len(certificates) == 0 {
			f.note(fmt.Errorf("%s holds no certificate that can be parsed", path))
		}
		return certificates
	}
	var found []leftover
	for _, file := range certificateFiles {
		if f.Platform != platform.Auto && (file.platform == platform.OpenShift3) != (f.Platform == platform.OpenShift3) {
			continue
		}
		if l := (leftover{certificateFile: file, chain: parse(file.path)}); len(l.chain) > 0 {
			if file.ca != "" {
				// While a CA is being replaced, the bundle has the old one too.
				l.authorities = append(parse(file.ca), parse(strings.TrimSuffix(file.ca, ".crt")+"-bundle.crt")...)
			}
			found = append(found, l)
		}
	}
	return found
}

func leftoverCertificates(f *Facts) []finding.Finding {
	var found []finding.Finding
	for _, l := range f.certificates {
		leaf := l.chain[0]
		fix := fmt.Sprintf("If it is from a failed attempt, run the uninstall playbook or remove %s. On a live cluster, have it issued again.", l.path)
		if l.platform == platform.Kubernetes {
			fix = strings.Replace(fix, "the uninstall playbook", "`kubeadm reset`", 1)
		}
		names := slices.Concat(leaf.DNSNames, quote(leaf.IPAddresses))
		evidence := []string{fmt.Sprintf("%s: subject %s, issuer %s, names [%s]", l.path, leaf.Subject, leaf.Issuer, strings.Join(names, " "))}
		if missing := f.unnamed(l); missing != "" {
			found = append(found, staleCertificate.New(l.path, fmt.Sprintf("%s was not issued for %s.", l.path, missing), fix, evidence...))
		} else if !l.chains() {
			found = append(found, staleCertificate.New(l.path, fmt.Sprintf("%s was not signed by the CA in %s.", l.path, l.ca), fix,
				append(evidence, fmt.Sprintf("%s: subject %s", l.ca, l.authorities[0].Subject))...))
		}
		stamp := func(t time.Time) string { return t.UTC().Format("2006-01-02 15:04 MST") }
		if f.ended.After(leaf.NotAfter) {
			found = append(found, outOfDate.New(l.path,
				fmt.Sprintf("%s expired at %s; this host's clock says %s.", l.path, stamp(leaf.NotAfter), stamp(f.ended)), fix, evidence...))
		} else if f.ended.Before(leaf.NotBefore) {
			found = append(found, outOfDate.New(l.path,
				fmt.Sprintf("%s is not valid until %s; this host's clock says %s.", l.path, stamp(leaf.NotBefore), stamp(f.ended)),
				"Set the clocks of this host and of the one that issued it by NTP.", evidence...))
		}
	}
	return fold(found)
}

// unnamed returns the name or address that the certificate should have and lacks.
func (f *Facts) unnamed(l leftover) string {
	leaf := l.chain[0]
	if strings.Contains(l.path, "kubelet-") {
		// The node authorizer compares the names exactly, case included.
		if want := "system:node:" + f.node.Name; f.Roles.kubelet() && f.node.Name != "" && leaf.Subject.CommonName != want {
			return want
		}
		return ""
	}
	var addresses []netip.Addr
	for _, ip := range leaf.IPAddresses {
		if addr, ok := netip.AddrFromSlice(ip); ok && !net.IP.IsLoopback(ip) {
			addresses = append(addresses, addr.Unmap())
		}
	}
	hasAddress := dnsprobe.Overlap(addresses, f.ownAddresses())
	if l.byAddress && len(addresses) > 0 {
		if hasAddress {
			return ""
		}
		return f.address().String()
	}
	for _, name := range []string{f.urlName(), f.node.Name, f.hostname(), f.Naming.Override} {
		if name != "" && (leaf.VerifyHostname(name) == nil || len(leaf.DNSNames) == 0 && strings.EqualFold(leaf.Subject.CommonName, name)) {
			return ""
		}
	}
	return f.urlName()
}

// chains checks signatures alone, so that a date does not pass for a foreign CA.
func (l leftover) chains() bool {
	signs := func(parent, child *x509.Certificate) bool {
		err := child.CheckSignatureFrom(parent)
		// Go will not check a SHA-1 signature, which old installs may have.
		return err == nil || errors.As(err, new(x509.InsecureAlgorithmError)) && slices.Equal(child.RawIssuer, parent.RawSubject)
	}
	for i, child := range l.chain {
		if i > 0 && !signs(child, l.chain[i-1]) {
			break
		}
		if slices.ContainsFunc(l.authorities, func(ca *x509.Certificate) bool { return signs(ca, child) }) {
			return true
		}
	}
	return len(l.authorities) == 0
}
