package join

import (
	"crypto/x509/pkix"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodejoin/tests/lab"
)

func TestWrongRequestsStayPendingWithTheirRuleNamed(t *testing.T) {
	onBothVersions(t, func(t *testing.T, cluster *lab.Cluster) {
		name, newcomer := newName(), newName()
		cluster.SimulateKubelet(t, lab.SimOptions{Name: name}).Join(t)
		other := cluster.SimulateKubelet(t, lab.SimOptions{Name: newName()})
		other.Join(t)
		service := cluster.Create(t, "/api/v1/namespaces/default/services", `{"metadata":{"generateName":"web-"},"spec":{"ports":[{"port":80}]}}`)
		nextSecond()
		subject := func(organization, common string) *pkix.Name {
			return &pkix.Name{Organization: []string{organization}, CommonName: common}
		}
		serving := func(sans ...string) lab.CSR { return lab.CSR{Node: name, Serving: true, SANs: append(sans, name)} }
		cases := []struct {
			rule    string
			request lab.CSR
			// newAPIRefuses marks what 1.34 does not let anyone file.
			newAPIRefuses bool
		}{
			{rule: "subject", request: lab.CSR{Subject: subject("system:masters", "system:node:"+newcomer)}},
			{rule: "subject", request: lab.CSR{Subject: subject("other", "system:node:"+newcomer), Signer: "kubernetes.io/kube-apiserver-client"}},
			{rule: "subject", request: lab.CSR{Subject: subject("system:nodes", newcomer)}},
			{rule: "usages", request: lab.CSR{Node: newcomer, Usages: []string{"digital signature", "client auth", "server auth"}}},
			{rule: "usages", request: lab.CSR{Node: newcomer, Usages: []string{"digital signature", "client auth", "code signing"}}},
			{rule: "client_sans", request: lab.CSR{Node: newcomer, SANs: []string{newcomer}}},
			{rule: "client_requestor", request: lab.CSR{Node: newcomer, As: lab.User("developer")}},
			{rule: "client_requestor", request: lab.CSR{Node: newcomer, As: lab.SystemAdmin}},
			{rule: "client_requestor", request: lab.CSR{Node: newcomer, As: lab.OpenShift4Bootstrapper}},
			{rule: "client_requestor", request: lab.CSR{Node: newcomer, As: lab.Node(other.Name)}, newAPIRefuses: true},
			{rule: "existing_node", request: lab.CSR{Node: name}},
			{rule: "serving_requestor", request: lab.CSR{Node: name, Serving: true, As: lab.Bootstrap}},
			{rule: "serving_requestor", request: lab.CSR{Node: name, Serving: true, As: lab.Node(other.Name)}, newAPIRefuses: true},
			{rule: "protected_san", request: serving(other.Name)},
			{rule: "protected_san", request: serving(other.Address.String())},
			{rule: "protected_san", request: serving("kubernetes.default")},
			{rule: "protected_san", request: serving("10.96.0.1")},
			{rule: "protected_san", request: serving(service.Text("spec", "clusterIP"))},
			{rule: "protected_san", request: serving(cluster.Address.String())},
			{rule: "unknown_san", request: serving("bank.example.org")},
		}
		want := map[string]string{}
		for _, c := range cases {
			request, err := cluster.TryFileCSR(t, c.request)
			if c.newAPIRefuses && cluster.Version == "1.34" {
				require.Equal(t, http.StatusForbidden, lab.StatusCode(err))
				continue
			}
			require.NoError(t, err)
			want[request] = c.rule
		}
		nextSecond()
		cluster.SimulateKubelet(t, lab.SimOptions{Name: newcomer}).ClientCSR(t)

		result := approve(t, cluster, []string{name, newcomer}, nil)

		requireJoined(t, result, name, newcomer)
		got := map[string]string{}
		for _, refusal := range result.Objects("refused") {
			got[refusal.Text("csr")] = refusal.Text("rule")
			assert.Regexp(t, "^wanted .*, found ", refusal.Text("detail"))
		}
		assert.Equal(t, want, got)
		assert.Len(t, result.Objects("approved"), 2)
		for request := range want {
			assert.Equal(t, lab.Pending, cluster.CSRState(t, request))
		}
	})
}

func TestTextFromARequestIsDefused(t *testing.T) {
	t.Parallel()
	cluster, name := lab.SharedCluster(t, "1.34"), newName()
	cluster.FileCSR(t, lab.CSR{Subject: &pkix.Name{Organization: []string{"{{ 6*7 }}\x1b[2J"}, CommonName: "system:node:" + name}})
	cluster.FileCSR(t, lab.CSR{Node: name, As: lab.User("{% raw %}\x1b]0;title\a")})

	run := startApprove(t, cluster, []string{name}, lab.Object{"timeout": 0})

	assert.Len(t, run.Wait(t).Objects("refused"), 2)
	stdout, _ := run.Output()
	assert.Contains(t, stdout, "6*7")
	assert.NotRegexp(t, `\{\{|\{%|[^\\]\\u001b`, stdout)
}
