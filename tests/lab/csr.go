package lab

import (
	"cmp"
	"crypto"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"net/http"
	"strings"
)

// CSR describes a certificate request. With only Node set, it is an honest kubelet's client request, in the shape of
// the cluster's version; each other field changes one thing.
type CSR struct {
	Node    string
	Serving bool
	SANs    []string // host names and IP addresses; nil on a serving request: the node's name
	As      Identity // zero: Bootstrap, or the node itself for a serving request

	Name    string // the object's; empty: csr-xxxxx
	Subject *pkix.Name
	Usages  []string
	Signer  string // 1.9 has no such field
	Key     crypto.Signer
	Edit    func(*x509.CertificateRequest) // last word on the template: extensions, URIs, the algorithm
	PEM     string                         // file this text instead of making a request
}

// A CSRState is how far a request has got.
type CSRState string

// The states. Approved means not signed yet, and Failed that the signer gave up on an approved request.
const (
	Pending  CSRState = "pending"
	Approved CSRState = "approved"
	Issued   CSRState = "issued"
	Denied   CSRState = "denied"
	Failed   CSRState = "failed"
)

// CSRPath returns the API path of a request, or of them all if name is empty.
func (c *Cluster) CSRPath(name string) string {
	version := "v1"
	if c.old() {
		version = "v1beta1"
	}
	return strings.TrimSuffix("/apis/certificates.k8s.io/"+version+"/certificatesigningrequests/"+name, "/")
}

// FileCSR files a request and returns its name.
func (c *Cluster) FileCSR(t T, request CSR) string {
	t.Helper()
	name, err := c.TryFileCSR(t, request)
	must(t, err, "filing a certificate request")
	return name
}

// TryFileCSR is FileCSR for requests that the API server may turn away.
func (c *Cluster) TryFileCSR(t T, request CSR) (string, error) {
	t.Helper()
	if request.As.User == "" {
		request.As = Bootstrap
		if request.Serving {
			request.As = Node(request.Node)
		}
	}
	c.AllowCSRs(t, request.As)
	object, err := c.csrObject(request)
	must(t, err, "making a certificate request")
	filed, err := c.Client(t, request.As).Do(http.MethodPost, c.CSRPath(""), object)
	return filed.Text("metadata", "name"), err
}

func (c *Cluster) csrObject(request CSR) (Object, error) {
	text, err := request.encode()
	if err != nil {
		return nil, err
	}
	purpose, signer := "client auth", "kubernetes.io/kube-apiserver-client-kubelet"
	if request.Serving {
		purpose, signer = "server auth", "kubernetes.io/kubelet-serving"
	}
	spec := Object{"request": []byte(text), "usages": []string{"digital signature", "key encipherment", purpose}}
	if !c.old() {
		spec["usages"], spec["signerName"] = []string{"digital signature", purpose}, cmp.Or(request.Signer, signer)
	}
	if request.Usages != nil {
		spec["usages"] = request.Usages
	}
	if request.Name != "" {
		return Object{"metadata": Object{"name": request.Name}, "spec": spec}, nil
	}
	return Object{"metadata": Object{"generateName": "csr-"}, "spec": spec}, nil
}

func (r CSR) encode() (string, error) {
	if r.PEM != "" {
		return r.PEM, nil
	}
	if r.Key == nil {
		r.Key = newKey()
	}
	if r.Serving && r.SANs == nil {
		r.SANs = []string{r.Node}
	}
	template := &x509.CertificateRequest{
		Subject: *cmp.Or(r.Subject, &pkix.Name{CommonName: nodePrefix + r.Node, Organization: []string{nodesGroup}}),
	}
	template.DNSNames, template.IPAddresses = splitSANs(r.SANs)
	if r.Edit != nil {
		r.Edit(template)
	}
	der, err := x509.CreateCertificateRequest(rand.Reader, template, r.Key)
	return encodePEM("CERTIFICATE REQUEST", der), err
}

// CSRState reads a request's state.
func (c *Cluster) CSRState(t T, name string) CSRState {
	t.Helper()
	return stateOf(c.Get(t, c.CSRPath(name)))
}

// AwaitCSR waits for a request to be in a state.
func (c *Cluster) AwaitCSR(t T, name string, want CSRState) {
	t.Helper()
	Eventually(t, name+" to be "+string(want), func() error { return c.hasState(t, name, want) })
}

func (c *Cluster) hasState(t T, name string, want CSRState) error {
	t.Helper()
	if state := c.CSRState(t, name); state != want {
		return fmt.Errorf("%s is %s", name, state)
	}
	return nil
}

func stateOf(request Object) CSRState {
	state := Pending
	for _, condition := range request.Objects("status", "conditions") {
		switch condition.Text("type") {
		case "Denied":
			return Denied
		case "Failed":
			return Failed
		case "Approved":
			state = Approved
		}
	}
	if request.Text("status", "certificate") != "" {
		return Issued
	}
	return state
}

// Approve approves a request, as an administrator or another approver would.
func (c *Cluster) Approve(t T, name string) {
	t.Helper()
	c.decide(t, name, "Approved")
}

// Deny denies a request.
func (c *Cluster) Deny(t T, name string) {
	t.Helper()
	c.decide(t, name, "Denied")
}

func (c *Cluster) decide(t T, name, decision string) {
	t.Helper()
	for {
		request := c.Get(t, c.CSRPath(name))
		if state := stateOf(request); decision == "Approved" && (state == Approved || state == Issued) {
			return
		}
		request["status"] = Object{"conditions": []Object{
			{"type": decision, "status": "True", "reason": "Lab", "message": decision + " by a test"},
		}}
		if _, err := c.own.Do(http.MethodPut, c.CSRPath(name)+"/approval", request); StatusCode(err) != http.StatusConflict {
			must(t, err, "deciding on "+name)
			return
		}
	}
}
