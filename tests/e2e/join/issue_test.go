package join

import (
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodejoin/internal/csr"
	"nodejoin/internal/kube"
	"nodejoin/tests/lab"
)

func TestAHostsOwnRequestIsJudgedBeforeItIsFiled(t *testing.T) {
	onBothVersions(t, func(t *testing.T, cluster *lab.Cluster) {
		proven, claimed, cloned := liveNode(t, cluster, lab.SimOptions{}), liveNode(t, cluster, lab.SimOptions{}), liveNode(t, cluster, lab.SimOptions{})
		down := liveNode(t, cluster, lab.SimOptions{Serving: lab.NotServing})
		markDown(t, cluster, down.Name)
		config := csr.Config{Timeout: 2 * time.Minute}
		var applications []csr.Application
		var want []any
		for _, c := range []struct {
			name, address, san string
			proof              bool
			// rules refuse the client and the serving request.
			rules [2]any
		}{
			{name: newName()},
			{name: newName(), san: "bank.example.org", rules: [2]any{nil, "unknown_san"}},
			{name: down.Name},
			{name: proven.Name, address: proven.Address.String(), proof: true},
			{name: claimed.Name, rules: [2]any{"existing_node", "existing_node"}},
			{name: cloned.Name, proof: true, rules: [2]any{"existing_node", "existing_node"}},
		} {
			config.Nodes = append(config.Nodes, csr.Node{Name: c.name, Addresses: []string{c.address}, Policy: csr.Policy{Rejoin: true, VerifyKubelet: true}})
			for i, sans := range [][]string{nil, {c.name}} {
				if sans != nil && c.san != "" {
					sans = append(sans, c.san)
				}
				key, _ := newKey(t)
				subject := pkix.Name{Organization: []string{"system:nodes"}, CommonName: "system:node:" + c.name}
				der, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{Subject: subject, DNSNames: sans}, key)
				require.NoError(t, err)
				text := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: der})
				applications, want = append(applications, csr.Application{Node: c.name, Serving: i == 1, PEM: text, HoldsEarlierKey: c.proof}), append(want, c.rules[i])
			}
		}
		bystander := cluster.FileCSR(t, lab.CSR{Node: config.Nodes[0].Name})
		connect := func() (*kube.Client, error) { return kube.Connect(kube.Options{Kubeconfig: cluster.AdminKubeconfig}) }

		for _, config.DryRun = range []bool{true, false} {
			issued, err := csr.Issue(t.Context(), connect, config, applications)

			require.NoError(t, err)
			require.Len(t, issued, len(want))
			for i, got := range issued {
				if want[i] == nil {
					require.Nil(t, got.Failure, i)
				} else {
					require.NotNil(t, got.Failure, i)
					assert.Equal(t, want[i], got.Failure.Args["rule"], got.Failure.Summary)
				}
				if want[i] != nil || config.DryRun {
					assert.Empty(t, got.CSR)
					assert.Empty(t, got.Certificate)
					continue
				}
				block, _ := pem.Decode(got.Certificate)
				certificate, err := x509.ParseCertificate(block.Bytes)
				require.NoError(t, err)
				assert.Equal(t, "system:node:"+got.Node, certificate.Subject.CommonName)
			}
		}
		assert.Equal(t, lab.Pending, cluster.CSRState(t, bystander))
	})
}
