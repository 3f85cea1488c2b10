package diagnosis

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodejoin/internal/approver"
	"nodejoin/internal/approver/roster"
	"nodejoin/internal/csr"
	"nodejoin/internal/facts"
	"nodejoin/internal/kube"
	"nodejoin/internal/report"
)

func registration(name, ready, address string) csr.Registration {
	return csr.Registration{
		Name: name, Conditions: kube.Conditions{{Type: "Ready", Status: ready}}, Addresses: []kube.NodeAddress{{Type: "InternalIP", Address: address}},
	}
}

func TestAHostThatAnsibleCannotReachGetsTheAPIsView(t *testing.T) {
	for name, c := range map[string]struct {
		node        csr.Registration
		answers     map[string]bool
		state, note string
	}{
		"a wrong ssh key":            {registration("w3", "True", "192.0.2.3"), map[string]bool{"w3": true}, "up", "4 of 4 nodes"},
		"a machine that just died":   {registration("w3", "True", "192.0.2.3"), map[string]bool{"w3": false}, "down", "3 of 4 nodes"},
		"one that died a while ago":  {registration("w3.example.com", "Unknown", "192.0.2.3"), nil, "down", "3 of 4 nodes"},
		"a Node known by address":    {registration("ip-192-0-2-30", "Unknown", "192.0.2.30"), nil, "down", "3 of 4 nodes"},
		"a host that has never come": {registration("stranger", "True", "192.0.2.99"), nil, "absent", "3 of 4 nodes"},
	} {
		s := inCluster(t)
		h := Host{Claims: []string{"192.0.2.30", "w3"}, Unreachable: "no route"}
		h.Name = "w3"
		s.Hosts, s.API.Nodes, s.API.Answers = append(s.Hosts, h), append(s.API.Nodes, c.node), c.answers
		v := Judge(s)
		require.Equal(t, []string{"error host.unreachable: 1"}, outline(v), name)
		assert.Equal(t, c.state, v.Findings[0].Args["node_state"], name)
		assert.Contains(t, text(v), c.note, name)
	}
}

func TestWhatTheInventoryLacksIsNamed(t *testing.T) {
	leftOut := func(claim string) []Listed {
		return []Listed{{Name: "w9", Roles: facts.Roles{facts.Node}, Claims: []string{claim}}}
	}
	for name, c := range map[string]struct {
		ready    string
		onRoster bool
		leftOut  []Listed
		want     []string
	}{
		"a Node that is Ready":               {"True", false, nil, nil},
		"one that is not":                    {"Unknown", false, nil, []string{unlistedNode.ID}},
		"a roster entry":                     {"True", true, nil, []string{unlistedEntry.ID}},
		"a host outside the limit":           {"Unknown", true, leftOut("w3"), nil},
		"one that is known by its address":   {"Unknown", true, leftOut("192.0.2.3"), nil},
		"one whose node name cannot be told": {"Unknown", true, leftOut("elsewhere"), nil},
	} {
		s := inCluster(t)
		s.API.Nodes, s.LeftOut = append(s.API.Nodes, registration("w3", c.ready, "192.0.2.3")), c.leftOut
		if c.onRoster {
			s.API.Approvers.Roster = roster.Roster{Nodes: []csr.Node{{Name: "w1"}, {Name: "w3"}}}
		}
		var ids []string
		for _, f := range Judge(s).Findings {
			ids = append(ids, f.ID)
			assert.Equal(t, []string{"w3"}, f.Args["nodes"], name)
		}
		assert.Equal(t, c.want, ids, name)
		assert.True(t, Judge(s).Passed(), name)
	}
}

func TestAHostWithoutARoleIsNotCheckedIfItWasMeant(t *testing.T) {
	for name, c := range map[string]struct {
		host Listed
		says string
	}{
		"it is a Node":              {Listed{Claims: []string{"192.0.2.3"}, Unsorted: true}, "w3 has Ready=Unknown"},
		"it is in the play":         {Listed{Claims: []string{"db"}, Unsorted: true, InPlay: true}, "checked for other"},
		"it is neither":             {Listed{Claims: []string{"db"}, Unsorted: true}, ""},
		"it is left out on purpose": {Listed{Claims: []string{"w3"}, InPlay: true}, ""},
	} {
		s := inCluster(t)
		c.host.Name, s.Settings.FailOn = "other", "warning"
		if s.LeftOut = []Listed{c.host}; c.host.Claims[0] != "db" {
			s.API.Nodes = append(s.API.Nodes, registration("w3", "Unknown", "192.0.2.3"))
		}
		v := Judge(s)
		assert.Equal(t, c.says != "", slices.Contains(idsOf(s), noRole.ID), name)
		assert.Equal(t, c.says == "", v.Passed(), name)
		assert.Contains(t, text(v), c.says, name)
	}
}

func TestAHostWhoseSideWasNotSeenIsNotOK(t *testing.T) {
	s := inCluster(t)
	assert.Equal(t, report.StatusOK, Judge(s).Rows[1].Status)
	s.API = &APILook{From: "m1", NotAsked: "no kubeconfig on this host"}
	row := Judge(s).Rows[1]
	assert.Equal(t, []any{report.StatusAffected, []string{apiNotAsked.ID}}, []any{row.Status, row.AffectedBy})
	assert.Regexp(t, `w1 .* affected by api.not_asked`, text(Judge(s)))
}

func TestBothNamesOfARenamedHostOutsideTheLimitAreItsOwn(t *testing.T) {
	s := inCluster(t)
	s.API.Nodes = append(s.API.Nodes, registration("w3", "Unknown", "192.0.2.3"), registration("w3new", "False", "192.0.2.3"))
	s.LeftOut = []Listed{{Name: "w3", Roles: facts.Roles{facts.Node}, Claims: []string{"192.0.2.3", "w3"}}}
	assert.Empty(t, outline(Judge(s)))
}

func TestANodeThatTheRosterLacksIsWarnedOf(t *testing.T) {
	s := inCluster(t)
	for i := range s.Hosts {
		s.Hosts[i].Look.Facts.Expiry = facts.Expiry{}
	}
	s.API.Approvers = Approvers{
		Known: true, Roster: roster.Roster{Exists: true, Nodes: []csr.Node{{Name: "m1"}, {Name: "w1"}, {Name: "w2"}}},
		Heartbeats: approver.Heartbeats{Read: true, Masters: []approver.Heartbeat{{Master: "m1"}}},
	}
	assert.Empty(t, outline(Judge(s)))
	s.API.Approvers.Roster.Nodes = s.API.Approvers.Roster.Nodes[:2]
	assert.Equal(t, []string{"warning renewal.not_on_roster: 1"}, outline(Judge(s)))
}
