package csr

import (
	"encoding/json"
	"slices"
	"time"

	"nodejoin/internal/kube"
)

// member is the progress of one expected node.
type member struct {
	Node
	requests []*tracked
	// node is nil while it is not registered; deleted says that it has been.
	node       *kube.Node
	deleted    bool
	registered time.Time
	// advanced says that the node got a certificate or registered during this run.
	advanced bool
	joined   bool

	probe     probeResult
	probing   bool
	probes    int
	nextProbe time.Time

	// busy is set while a read of the Node is on its way.
	busy bool
	// failure is the last error of a call made for this node, and failures counts them in a row.
	failure  error
	failures int
	nextCall time.Time
	// alarm is when the loop will next look at this node unprompted.
	alarm time.Time
}

// tracked is a request that claims an expected node.
type tracked struct {
	request
	raw json.RawMessage
	// shape is checkShape's verdict, kept because it verifies a signature.
	shape   verdict
	verdict verdict
	// superseded requests are older than another that serves.
	superseded bool
	arrived    time.Time
	// nodeChecked says that what we know of the Node is no older than this request.
	nodeChecked bool
	sending     bool
	// uncertain says that an approval was sent and its answer was lost.
	uncertain bool
	recorded  bool
	// granted stands in for the Approved condition in check mode.
	granted bool
}

func (t *tracked) open() bool { return t.pending() && !t.granted }

// counts reports whether an approved request gives its node the certificate that it needs. Someone else
// may have approved what we would not have, and that is success as long as it is for this node.
func (t *tracked) counts(node string) bool {
	signable := t.signed() || t.Spec.SignerName == "" || t.Spec.SignerName == signers[t.kind]
	return t.granted || t.approved() && !t.has("Failed") && signable && t.x509 != nil &&
		t.x509.Subject.CommonName == nodePrefix+node && slices.Contains(t.x509.Subject.Organization, nodesGroup)
}

func (m *member) find(name string) *tracked {
	if i := slices.IndexFunc(m.requests, func(t *tracked) bool { return t.name() == name }); i >= 0 {
		return m.requests[i]
	}
	return nil
}

func (m *member) remove(name string) {
	m.requests = slices.DeleteFunc(m.requests, func(t *tracked) bool { return t.name() == name })
}

// newest returns the newest request that matches, or nil. On a tie it prefers one that is signed.
func (m *member) newest(match func(*tracked) bool) *tracked {
	var newest *tracked
	for _, t := range m.requests {
		if match(t) && (newest == nil || t.created().After(newest.created()) || t.created().Equal(newest.created()) && t.signed()) {
			newest = t
		}
	}
	return newest
}

func (m *member) newestApproved(k kind) *tracked {
	return m.newest(func(t *tracked) bool { return t.kind == k && t.counts(m.Name) })
}

// review judges every open request, and returns those to approve now.
func (m *member) review(p Policy, d *directory, canProbe bool) []*tracked {
	var due []*tracked
	for _, t := range m.requests {
		if t.verdict, t.superseded = t.shape, false; t.open() && t.shape.approves() {
			t.verdict = p.judge(t.request, snapshot{directory: d, expected: m.Node, node: m.node, kubelet: m.livenessSince(t.arrived, canProbe)})
		}
	}
	for _, k := range []kind{client, serving} {
		// A request that this node's own join has overtaken is history, not a refusal.
		overtakable := func(t *tracked) bool { return t.verdict.rule == "" || t.verdict.rule == ruleExistingNode }
		approved := m.newestApproved(k)
		best := m.newest(func(t *tracked) bool { return t.kind == k && t.open() && t.verdict.rule == "" })
		for _, t := range m.requests {
			if t.kind != k || !t.open() || !overtakable(t) {
				continue
			}
			t.superseded = olderThan(t, approved) || olderThan(t, best)
			if !t.superseded && t.verdict.approves() {
				due = append(due, t)
			}
		}
	}
	return due
}

func olderThan(t, other *tracked) bool { return other != nil && t.created().Before(other.created()) }

// livenessSince trusts silence only from a probe that began after the request arrived.
func (m *member) livenessSince(arrived time.Time, canProbe bool) liveness {
	switch {
	case !canProbe:
		return answering
	case m.probe.began.Before(arrived):
		return unprobed
	// Since 1.14, a reinstalled kubelet opens its port while it still has no certificate at all.
	case m.probe.outcome == probeUnreachable, m.probe.outcome == probeNoCertificate:
		return silent
	}
	return answering
}

// outstanding returns the newest acceptable request that is not signed yet, or nil.
func (m *member) outstanding() *tracked {
	for _, k := range []kind{client, serving} {
		if t := m.newest(func(t *tracked) bool { return t.kind == k && t.open() && t.verdict.rule == "" && !t.superseded }); t != nil {
			return t
		}
		if t := m.newestApproved(k); t != nil && !t.signed() {
			return t
		}
	}
	return nil
}

func (m *member) refusals() []*tracked {
	var refused []*tracked
	for _, t := range m.requests {
		if t.open() && t.verdict.rule != "" && !t.superseded {
			refused = append(refused, t)
		}
	}
	slices.SortStableFunc(refused, func(a, b *tracked) int { return b.created().Compare(a.created()) })
	return refused
}
