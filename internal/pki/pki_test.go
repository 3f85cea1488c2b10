package pki

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var start = time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)

// issue makes a certificate that lasts ten hours. Without a parent it signs itself.
func issue(t *testing.T, name string, parent *x509.Certificate, parentKey *ecdsa.PrivateKey) (*x509.Certificate, *ecdsa.PrivateKey) {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotBefore: start, NotAfter: start.Add(10 * time.Hour), IsCA: true, BasicConstraintsValid: true,
		DNSNames: []string{"w1"}, IPAddresses: []net.IP{net.ParseIP("192.0.2.1")},
	}
	if parent == nil {
		parent, parentKey = template, key
	}
	der, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), parentKey)
	require.NoError(t, err)
	certificate, err := x509.ParseCertificate(der)
	require.NoError(t, err)
	return certificate, key
}

func TestAKubeletsFileGivesItsCertificateAndItsKey(t *testing.T) {
	certificate, key := issue(t, "system:node:w1", nil, nil)
	der, err := x509.MarshalECPrivateKey(key)
	require.NoError(t, err)
	file := slices.Concat(
		pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der}), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Raw}))

	described := First(file)
	parsed, err := ParseKey(file)

	require.NoError(t, err)
	assert.Equal(t, fmt.Sprintf("%x", sha256.Sum256(certificate.RawSubjectPublicKeyInfo)), KeyID(parsed.Public()))
	assert.Equal(t, KeyID(parsed.Public()), described.KeyID)
	assert.Equal(t, "w1", NodeName(described.CommonName))
	assert.Equal(t, []string{"w1", "192.0.2.1"}, described.Names())
	assert.InDelta(t, 0.8, described.Used(start.Add(8*time.Hour)), 1e-9)
	assert.False(t, described.Expired(start.Add(10*time.Hour)))
	assert.True(t, described.Expired(start.Add(11*time.Hour)))

	var again Certificate
	text, _ := json.Marshal(described)
	require.NoError(t, json.Unmarshal(text, &again))
	assert.Equal(t, described, again)

	_, err = ParseKey(file[20:])
	require.ErrorIs(t, err, ErrNoKey)
	assert.False(t, First(file[:len(file)-40]).Exists())
}

func TestAChainIsKnownByItsSignaturesNotItsNames(t *testing.T) {
	root, rootKey := issue(t, "kubernetes", nil, nil)
	namesake, _ := issue(t, "kubernetes", nil, nil)
	middle, middleKey := issue(t, "signer", root, rootKey)
	leaf, _ := issue(t, "w1", middle, middleKey)
	type list = []*x509.Certificate
	assert.True(t, SignedBy(list{leaf, middle}, list{namesake, root}))
	assert.False(t, SignedBy(list{leaf, middle}, list{namesake}))
	assert.False(t, SignedBy(list{namesake, middle}, list{root}))
}
