package csr

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"slices"
	"strings"
	"time"

	"nodejoin/internal/kube"
)

const (
	nodePrefix = "system:node:"
	nodesGroup = "system:nodes"
)

// kind is what a certificate is for.
type kind string

const (
	client  kind = "client"
	serving kind = "serving"
)

// object is a CertificateSigningRequest of either v1 or v1beta1.
type object struct {
	kube.Header
	Spec struct {
		Request    []byte   `json:"request"`
		SignerName string   `json:"signerName"`
		Usages     []string `json:"usages"`
		Username   string   `json:"username"`
		Groups     []string `json:"groups"`
	} `json:"spec"`
	Status struct {
		Conditions  kube.Conditions `json:"conditions"`
		Certificate string          `json:"certificate"`
	} `json:"status"`
}

// request is one version of an object, with its PEM parsed.
type request struct {
	object
	kind kind
	// x509 is nil if malformed is set.
	x509      *x509.CertificateRequest
	malformed error
}

func parseRequest(o object) request {
	r := request{object: o, kind: client}
	if slices.Contains(o.Spec.Usages, "server auth") && !slices.Contains(o.Spec.Usages, "client auth") {
		r.kind = serving
	}
	block, rest := pem.Decode(o.Spec.Request)
	switch {
	case block == nil || block.Type != "CERTIFICATE REQUEST":
		r.malformed = errors.New("something other than a PEM certificate request")
	// Decode skips a damaged block, which the signer's parser might read instead.
	case len(bytes.TrimSpace(rest)) > 0 || bytes.Count(o.Spec.Request, []byte("-----BEGIN")) > 1:
		r.malformed = errors.New("more than the one PEM block")
	default:
		r.x509, r.malformed = x509.ParseCertificateRequest(block.Bytes)
	}
	return r
}

// claim returns the node name that a request asks for, however badly it asks.
func (r request) claim() string {
	if r.x509 != nil {
		return strings.TrimPrefix(r.x509.Subject.CommonName, nodePrefix)
	}
	if name, ok := strings.CutPrefix(r.Spec.Username, nodePrefix); ok {
		return name
	}
	return ""
}

func (r request) name() string       { return r.Metadata.Name }
func (r request) created() time.Time { return r.Metadata.CreationTimestamp }
func (r request) signed() bool       { return r.Status.Certificate != "" }
func (r request) approved() bool     { return r.has("Approved") && !r.has("Denied") }
func (r request) pending() bool      { return !r.has("Approved") && !r.has("Denied") && !r.has("Failed") }

func (r request) has(condition string) bool {
	c := r.Status.Conditions.Find(condition)
	return c.Type != "" && c.Status != "False"
}

func (r request) from(node string) bool {
	return r.Spec.Username == nodePrefix+node && slices.Contains(r.Spec.Groups, nodesGroup)
}
