package csr

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"nodejoin/internal/kube"
)

func filed(t *testing.T, name string, second int, conditions ...string) *tracked {
	s := clientScene()
	s.decide(t)
	s.object.Metadata.Name, s.object.Metadata.CreationTimestamp = name, time.Unix(int64(second), 0)
	for _, condition := range conditions {
		s.object.Status.Conditions = append(s.object.Status.Conditions, kube.Condition{Type: condition})
	}
	return &tracked{request: parseRequest(s.object)}
}

func TestWhichOfSeveralAcceptableRequestsAreDue(t *testing.T) {
	refused := filed(t, "refused", 9)
	refused.shape = refuse(ruleKey, "weak")
	foreign := filed(t, "foreign", 9, "Approved")
	foreign.Spec.SignerName = "example.com/nobody"
	for name, c := range map[string]struct {
		requests []*tracked
		want     []string
	}{
		"the newest":                  {[]*tracked{filed(t, "old", 1), filed(t, "new", 2)}, []string{"new"}},
		"all on a tie":                {[]*tracked{filed(t, "old", 1), filed(t, "a", 2), filed(t, "b", 2)}, []string{"a", "b"}},
		"none before an approved one": {[]*tracked{filed(t, "old", 1), filed(t, "done", 2, "Approved")}, nil},
		"one after an approved one":   {[]*tracked{filed(t, "done", 1, "Approved"), filed(t, "new", 2)}, []string{"new"}},
		"a refused one hides nothing": {[]*tracked{filed(t, "good", 1), refused}, []string{"good"}},
		"nor does a failed one":       {[]*tracked{filed(t, "good", 1), filed(t, "bad", 2, "Approved", "Failed")}, []string{"good"}},
		"nor one for another signer":  {[]*tracked{filed(t, "good", 1), foreign}, []string{"good"}},
		"never a denied one":          {[]*tracked{filed(t, "denied", 1, "Denied")}, nil},
	} {
		m := &member{Node: Node{Name: worker}, requests: c.requests}
		var got []string
		for _, due := range m.review(Policy{}, &directory{}, true) {
			got = append(got, due.name())
		}
		assert.Equal(t, c.want, got, name)
	}
}

func TestWhatCountsAsANearName(t *testing.T) {
	for _, c := range []struct {
		asked      string
		addresses  []string
		registered bool
		// signedAt is the second at which the node itself asked, unless zero. The other name asked at 5.
		signedAt int
		state    string
		definite bool
	}{
		{asked: "worker1", state: "near_name", definite: true},
		{asked: "worker1.corp.example.com", state: "near_name", definite: true},
		{asked: "worker1.corp.example.com", registered: true, state: "near_name"},
		{asked: "lease-41.example.com", addresses: []string{"lease-41.example.com"}, state: "near_name", definite: true},
		{asked: "ip-192-0-2-11.ec2.internal", addresses: []string{workerIP}, state: "near_name", definite: true},
		{asked: "ip-192-0-2-11.ec2.internal", state: "near_name"},
		{asked: "ip-192-0-2-12.ec2.internal", addresses: []string{workerIP}, state: "no_request"},
		{asked: "ip-192-0-2-12.ec2.internal", registered: true, state: "no_request"},
		{asked: "localhost.localdomain", addresses: []string{workerIP}, state: "near_name"},
		{asked: "worker10.example.com", state: "no_request"},
		{asked: "worker1", signedAt: 4, state: "near_name"},
		{asked: "worker1", signedAt: 6, state: "not_registered"},
		{asked: "ip-192-0-2-11.ec2.internal", signedAt: 4, state: "not_registered"},
		{asked: "localhost.localdomain", signedAt: 4, state: "not_registered"},
	} {
		s := clientScene()
		s.template.Subject.CommonName = nodePrefix + c.asked
		s.decide(t)
		s.object.Metadata.Name, s.object.Metadata.CreationTimestamp = "csr-1", time.Unix(5, 0)
		index := newStrangers()
		index.addRequest(parseRequest(s.object))
		index.setNode(c.asked, c.registered)
		d := diagnosis{strangers: &index}
		d.localhost, d.ec2 = index.newestAnonymous()
		m := &member{Node: Node{Name: worker, Addresses: c.addresses}}
		if c.signedAt != 0 {
			m.requests = []*tracked{filed(t, "own", c.signedAt, "Approved")}
			m.requests[0].Status.Certificate = "issued"
		}

		got := d.explain(m)

		assert.Equal(t, c.signedAt == 0, strings.Contains(got.finding.Summary, "has not asked"), got.finding.Summary)
		assert.Equal(t, c.state, got.state, c)
		assert.Equal(t, c.definite, got.definite, c)
	}
}
