package csr

import (
	"flag"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"nodejoin/internal/platform"
)

func TestNoRequestThatBreaksARuleIsApproved(t *testing.T) {
	require.NoError(t, flag.Set("rapid.seed", "1"))
	require.NoError(t, flag.Set("rapid.checks", "1000"))
	outsiders := []string{"developer", nodePrefix + "worker2.example.com", nodePrefix + "WORKER1.example.com", "system:serviceaccount:shop:node-bootstrapper"}
	rapid.Check(t, func(t *rapid.T) {
		s := clientScene()
		isServing := rapid.Bool().Draw(t, "serving")
		if isServing {
			s = servingScene()
		}
		s.policy.Platform = rapid.SampledFrom([]string{platform.Kubernetes, platform.OpenShift3, platform.OpenShift4}).Draw(t, "platform")
		s.policy.Rejoin, s.policy.TrustNodeStatus = rapid.Bool().Draw(t, "rejoin"), rapid.Bool().Draw(t, "trust")
		s.server.Minor = rapid.IntRange(9, 34).Draw(t, "minor")
		s.expected.Addresses = []string{workerIP}
		require.True(t, s.decide(t).approves(), "the control")

		breaches := append(misshapen(),
			change{name: "an outsider", apply: func(s *scene) { s.from(rapid.SampledFrom(outsiders).Draw(t, "user"), nodesGroup) }},
			change{name: "a protected SAN that its status claims", apply: func(s *scene) {
				san := rapid.SampledFrom(protectedSANs).Draw(t, "san")
				s.node = nodeWith("True", san, workerIP)
				s.ask(san)
			}},
			change{name: "any other name", apply: func(s *scene) { s.ask(rapid.StringMatching(`[a-zA-Z0-9*.-]{1,12}`).Draw(t, "name") + ".test") }},
			change{name: "a bootstrap token, for a live node", apply: func(s *scene) {
				s.from("system:bootstrap:abcdef", "system:bootstrappers")
				s.node, s.kubelet = nodeWith("True", workerIP), answering
			}},
		)
		for _, i := range rapid.SliceOfNDistinct(rapid.IntRange(0, len(breaches)-1), 1, 3, rapid.ID).Draw(t, "breaches") {
			breaches[len(breaches)-1-i].apply(s)
		}
		require.False(t, s.decide(t).approves())
	})
}

func FuzzShapeAcceptsOnlyTheExactSubject(f *testing.F) {
	for _, s := range []*scene{clientScene(), servingScene()} {
		s.decide(f)
		f.Add(s.object.Spec.Request)
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		o := clientScene().object
		o.Spec.Request = text
		if r := parseRequest(o); checkShape(r, worker).approves() {
			require.Equal(t, "CN=system:node:worker1.example.com,O=system:nodes", r.x509.Subject.String())
		}
	})
}
