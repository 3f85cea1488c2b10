package lab

import (
	"cmp"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"time"
)

// A KeyPair is a certificate and its key, in PEM.
type KeyPair struct{ Cert, Key string }

// TLS returns the pair in the form that a tls.Config takes.
func (p KeyPair) TLS(t T) tls.Certificate {
	t.Helper()
	certificate, err := tls.X509KeyPair([]byte(p.Cert), []byte(p.Key))
	must(t, err, "loading a key pair")
	return certificate
}

// An Authority is a certificate authority.
type Authority struct {
	KeyPair
	certificate *x509.Certificate
	key         crypto.Signer
}

// Certificate describes what an [Authority] issues. It is good for both clients and servers.
type Certificate struct {
	CommonName    string
	Organizations []string
	SANs          []string  // host names and IP addresses
	NotBefore     time.Time // zero: a day ago
	NotAfter      time.Time // zero: in a year
}

// NewAuthority makes a self-signed authority.
func NewAuthority(t T, name string) *Authority {
	t.Helper()
	template := Certificate{CommonName: name}.template()
	template.IsCA, template.KeyUsage, template.ExtKeyUsage = true, x509.KeyUsageCertSign|x509.KeyUsageDigitalSignature, nil
	key := newKey()
	a := &Authority{certificate: template, key: key}
	a.KeyPair = a.sign(t, template, key)
	a.certificate = a.TLS(t).Leaf
	return a
}

// LoadAuthority returns an authority that something else has made.
func LoadAuthority(t T, pair KeyPair) *Authority {
	t.Helper()
	loaded := pair.TLS(t)
	return &Authority{KeyPair: pair, certificate: loaded.Leaf, key: loaded.PrivateKey.(crypto.Signer)}
}

// Issue makes a key and signs a certificate for it.
func (a *Authority) Issue(t T, certificate Certificate) KeyPair {
	t.Helper()
	return a.sign(t, certificate.template(), newKey())
}

// Pool returns a pool that trusts this authority alone.
func (a *Authority) Pool() *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AddCert(a.certificate)
	return pool
}

func (a *Authority) sign(t T, template *x509.Certificate, key *ecdsa.PrivateKey) KeyPair {
	t.Helper()
	certificate, err := x509.CreateCertificate(rand.Reader, template, a.certificate, key.Public(), a.key)
	must(t, err, "signing a certificate")
	private, err := x509.MarshalECPrivateKey(key)
	must(t, err, "encoding a key")
	return KeyPair{Cert: encodePEM("CERTIFICATE", certificate), Key: encodePEM("EC PRIVATE KEY", private)}
}

func (c Certificate) template() *x509.Certificate {
	names, addresses := splitSANs(c.SANs)
	return &x509.Certificate{
		Subject:  pkix.Name{CommonName: c.CommonName, Organization: c.Organizations},
		DNSNames: names, IPAddresses: addresses,
		NotBefore:             cmp.Or(c.NotBefore, time.Now().AddDate(0, 0, -1)),
		NotAfter:              cmp.Or(c.NotAfter, time.Now().AddDate(1, 0, 0)),
		KeyUsage:              x509.KeyUsageDigitalSignature,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth, x509.ExtKeyUsageServerAuth},
		BasicConstraintsValid: true,
	}
}

func splitSANs(sans []string) (names []string, addresses []net.IP) {
	for _, san := range sans {
		if address := net.ParseIP(san); address != nil {
			addresses = append(addresses, address)
		} else {
			names = append(names, san)
		}
	}
	return names, addresses
}

func newKey() *ecdsa.PrivateKey {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		panic(err) // crypto/rand is documented never to fail
	}
	return key
}

func encodePEM(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}
