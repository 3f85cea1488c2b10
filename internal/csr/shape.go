package csr

import (
	"crypto/ecdsa"
	"crypto/rsa"
	"crypto/x509"
	"encoding/asn1"
	"fmt"
	"slices"
	"strings"
)

const (
	minRSABits = 2048
	// maxRSABits keeps a huge key from stalling the signature check.
	maxRSABits = 16384

	tagDNSName   = 2
	tagIPAddress = 7
)

var (
	oidSAN   = asn1.ObjectIdentifier{2, 5, 29, 17}
	purposes = map[kind]string{client: "client auth", serving: "server auth"}
	signers  = map[kind]string{client: "kubernetes.io/kube-apiserver-client-kubelet", serving: "kubernetes.io/kubelet-serving"}
)

// Flaw is a rule that a request breaks by itself, whatever the cluster holds.
type Flaw struct {
	Rule   string `json:"rule"`
	Detail string `json:"detail"`
}

// checkShape applies the rules that depend on the request alone: it must be what a kubelet named node would send.
func checkShape(r parsed, node string) *Flaw {
	if r.malformed != nil {
		return flaw(ruleRequest, "wanted one PEM certificate request, found: %.120v", r.malformed)
	}
	if found := badKey(r.x509); found != "" {
		return flaw(ruleKey, "wanted ECDSA, or RSA of %d to %d bits, found %s", minRSABits, maxRSABits, found)
	}
	if err := r.x509.CheckSignature(); err != nil {
		return flaw(ruleRequest, "wanted a signature by the request's own key, found: %v", err)
	}
	// Names holds every attribute, where Organization and CommonName would hide a second CN or an unknown one.
	subject := r.x509.Subject
	if len(subject.Names) != 2 || !slices.Equal(subject.Organization, []string{nodesGroup}) || subject.CommonName != nodePrefix+node {
		return flaw(ruleSubject, "wanted O=%s, CN=%s%s, found %.200q", nodesGroup, nodePrefix, node, subjectText(r.x509))
	}
	if !kubeletUsages(r) {
		return flaw(ruleUsages, "wanted digital signature and one of client auth or server auth, found %.120q", strings.Join(r.Spec.Usages, ", "))
	}
	if r.Spec.SignerName != "" && r.Spec.SignerName != signers[r.kind] {
		return flaw(ruleSigner, "wanted the signer %s, found %.120q", signers[r.kind], r.Spec.SignerName)
	}
	for _, extension := range r.x509.Extensions {
		if !extension.Id.Equal(oidSAN) {
			return flaw(ruleExtensions, "wanted no extension but SANs, found %.60s", extension.Id)
		}
		if found := foreignSAN(extension.Value); found != "" {
			return flaw(ruleExtensions, "wanted only DNS and IP SANs, found %s", found)
		}
	}
	return nil
}

func flaw(rule, format string, args ...any) *Flaw {
	return &Flaw{Rule: rule, Detail: fmt.Sprintf(format, args...)}
}

func badKey(csr *x509.CertificateRequest) string {
	switch key := csr.PublicKey.(type) {
	case *ecdsa.PublicKey:
		return ""
	case *rsa.PublicKey:
		if bits := key.N.BitLen(); bits < minRSABits || bits > maxRSABits {
			return fmt.Sprintf("RSA of %d bits", bits)
		}
		return ""
	}
	return "a key of type " + csr.PublicKeyAlgorithm.String()
}

func subjectText(csr *x509.CertificateRequest) string {
	short := map[string]string{"2.5.4.3": "CN", "2.5.4.10": "O", "2.5.4.11": "OU"}
	var parts []string
	for _, attribute := range csr.Subject.Names {
		name := attribute.Type.String()
		if short[name] != "" {
			name = short[name]
		}
		parts = append(parts, fmt.Sprintf("%s=%v", name, attribute.Value))
	}
	return strings.Join(parts, ", ")
}

func kubeletUsages(r parsed) bool {
	purpose, usages := purposes[r.kind], r.Spec.Usages
	return slices.Contains(usages, "digital signature") && slices.Contains(usages, purpose) &&
		!slices.ContainsFunc(usages, func(u string) bool { return u != "digital signature" && u != "key encipherment" && u != purpose })
}

// foreignSAN reads the extension itself, because package x509 passes over the types that it does not know.
func foreignSAN(der []byte) string {
	var names []asn1.RawValue
	if rest, err := asn1.Unmarshal(der, &names); err != nil || len(rest) > 0 {
		return "a malformed list"
	}
	for _, name := range names {
		if name.Class != asn1.ClassContextSpecific || name.IsCompound || name.Tag != tagDNSName && name.Tag != tagIPAddress {
			if known := map[int]string{1: "an email address", 6: "a URI"}[name.Tag]; known != "" {
				return known
			}
			return fmt.Sprintf("one of type %d", name.Tag)
		}
	}
	return ""
}
