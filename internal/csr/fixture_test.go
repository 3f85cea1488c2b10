package csr

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"sync"

	"github.com/stretchr/testify/require"

	"nodejoin/internal/kube"
	"nodejoin/internal/platform"
)

const (
	worker   = "worker1.example.com"
	workerIP = "192.0.2.11"
)

var testKey = sync.OnceValues(func() (*ecdsa.PrivateKey, error) { return ecdsa.GenerateKey(elliptic.P256(), rand.Reader) })

// scene is a request and the cluster around it. It starts as one that is approved, and a test changes one thing.
type scene struct {
	template x509.CertificateRequest
	key      crypto.Signer
	editPEM  func([]byte) []byte
	object   object
	policy   Policy
	expected Node
	node     *kube.Node
	kubelet  liveness
	server   kube.Server
}

func clientScene() *scene {
	s := &scene{
		template: x509.CertificateRequest{Subject: pkix.Name{Organization: []string{nodesGroup}, CommonName: nodePrefix + worker}},
		policy:   Policy{Platform: platform.Kubernetes, TrustNodeStatus: true},
		expected: Node{Name: worker},
		server: kube.Server{
			Minor: 34, Addresses: []string{"api.example.com", "192.0.2.100"},
			CertificateNames: []string{"api.example.com", "192.0.2.100", "console.example.com", "master1.example.com", "192.0.2.10", "203.0.113.10"},
		},
	}
	s.object.Spec.Usages = []string{"digital signature", "client auth"}
	s.from("system:bootstrap:abcdef", "system:bootstrappers")
	return s
}

func servingScene() *scene {
	s := clientScene()
	s.object.Spec.Usages = []string{"digital signature", "server auth"}
	s.from(nodePrefix+worker, nodesGroup)
	s.node = nodeWith("True", workerIP)
	s.ask(worker, workerIP)
	return s
}

func (s *scene) from(user string, groups ...string) {
	s.object.Spec.Username, s.object.Spec.Groups = user, groups
}

func (s *scene) ask(sans ...string) {
	for _, san := range sans {
		if ip := net.ParseIP(san); ip != nil {
			s.template.IPAddresses = append(s.template.IPAddresses, ip)
		} else {
			s.template.DNSNames = append(s.template.DNSNames, san)
		}
	}
}

// become makes the scene that of another node, which asks for its own name and IP.
func (s *scene) become(name, ip string) {
	s.expected.Name, s.template.Subject.CommonName, s.node = name, nodePrefix+name, nodeWith("True", ip)
	s.template.DNSNames, s.template.IPAddresses = nil, nil
	s.from(nodePrefix+name, nodesGroup)
	s.ask(name, ip)
}

func nodeWith(ready string, addresses ...string) *kube.Node {
	node := &kube.Node{}
	node.Status.Conditions = kube.Conditions{{Type: "Ready", Status: ready}}
	for _, address := range addresses {
		node.Status.Addresses = append(node.Status.Addresses, kube.NodeAddress{Type: "InternalIP", Address: address})
	}
	return node
}

func (s *scene) decide(t require.TestingT) verdict {
	if s.key == nil {
		key, err := testKey()
		require.NoError(t, err)
		s.key = key
	}
	der, err := x509.CreateCertificateRequest(rand.Reader, &s.template, s.key)
	require.NoError(t, err)
	s.object.Spec.Request = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: der})
	if s.editPEM != nil {
		s.object.Spec.Request = s.editPEM(s.object.Spec.Request)
	}

	d := newDirectory(s.server, []string{"192.0.2.10", "192.0.2.20"}, []Node{s.expected, {Name: "worker3.example.com", Addresses: []string{"192.0.2.13"}}})
	d.setNode("worker2.example.com", nodeWith("True", "192.0.2.12"))
	d.setNode(s.expected.Name, s.node)
	service := &kube.Service{}
	service.Metadata.Name, service.Metadata.Namespace, service.Spec.ClusterIP = "web", "shop", "10.96.0.7"
	d.setService("shop/web", service)

	r := parseRequest(s.object)
	if v := checkShape(r, s.expected.Name); !v.approves() {
		return v
	}
	return s.policy.judge(r, snapshot{directory: d, expected: s.expected, node: s.node, kubelet: s.kubelet})
}
