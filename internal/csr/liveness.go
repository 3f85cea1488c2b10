package csr

import (
	"slices"
	"time"
)

const (
	// quietPeriod is how long a kubelet must send no heartbeat to count as stopped. A running one sends one every 10 s.
	quietPeriod = 15 * time.Second
	// evidenceLasts is how long a sign that a kubelet is down may be acted on.
	evidenceLasts = 30 * time.Second
)

// Heartbeat is what a run has seen of a kubelet's reports, which are its Node's status and, from 1.14 on, its Lease.
// It compares one reading with the next, so the host's clock does not matter.
type Heartbeat struct {
	// Lease is the Lease's last renewal, as the API gave it.
	Lease string `json:"lease,omitempty"`
	// No report came between QuietSince and Checked. Both are zero before the first reading.
	QuietSince time.Time `json:"quiet_since,omitzero"`
	Checked    time.Time `json:"checked,omitzero"`
	// Seen says that a report came during the run.
	Seen bool `json:"seen,omitempty"`
	// Forbidden says that this credential may not read the Lease.
	Forbidden bool `json:"forbidden,omitempty"`
}

// needsNodeDown reports whether a request could take a name from the machine that has it.
func (h *hearing) needsNodeDown(r *Request) bool {
	return r.Direct || h.bootstraps(r, h.node.Name)
}

// judgeExistingNode keeps a second machine from becoming a node that has joined.
func (h *hearing) judgeExistingNode(r *Request) verdict {
	n := h.node
	switch {
	case n.Registered == nil, !h.needsNodeDown(r):
		return verdict{}
	// A cloned disk holds the key too, so the key alone is not enough while the Node is alive at another address.
	case r.HoldsEarlierKey && slices.Contains(n.Addresses, n.Registered.internalIP()):
		return verdict{}
	case !n.Policy.Rejoin && r.Direct && !r.HoldsEarlierKey:
		return refuse(ruleExistingNode, "wanted a name with no Node, or proof that the host holds its earlier key, found neither").
			allowedBy("rejoin", true)
	case !n.Policy.Rejoin && !r.Direct:
		return refuse(ruleExistingNode, "wanted a name with no Node for the requestor {requestor:q}, found that the Node exists", r.Requestor).
			allowedBy("rejoin", true)
	}
	return h.judgeLiveness(r)
}

// judgeLiveness objects unless the kubelet neither answers nor reports.
func (h *hearing) judgeLiveness(r *Request) verdict {
	n := h.node
	alive := func(sign string, examine bool) verdict {
		v := refuse(ruleExistingNode, "wanted a Node that is down, found {sign}", sign)
		v.examine = examine
		return v
	}
	recent := func(t time.Time) bool { return !t.Before(r.Seen) && h.now.Sub(t) <= evidenceLasts }
	unknown := verdict{decision: deferred, awaits: awaitsLiveness, examine: true}
	const reporting = "one whose kubelet reports"
	switch probe, beat := n.Probe, n.Heartbeat; {
	case !n.Policy.VerifyKubelet && n.Registered.reports():
		return alive(reporting, false)
	case !n.Policy.VerifyKubelet:
		return verdict{}
	case probe.Outcome == probeHealthy && !probe.Began.Before(r.Seen):
		return alive("one whose kubelet answers", false)
	case !probe.Patient || probe.Began.Before(r.Seen) || !recent(probe.Ended):
		return unknown
	// The node controller has given up on it. A kubelet that has lost its credential may still answer, with an error.
	case !n.Registered.reports():
		return verdict{}
	case probe.Outcome == probeTimedOut:
		return alive(reporting+", and a probe that timed out, which proves nothing", true)
	// Since 1.14, a reinstalled kubelet opens its port while it still has no certificate at all.
	case probe.Outcome != probeUnreachable && probe.Outcome != probeNoCertificate:
		return alive(reporting+" and takes connections", true)
	case beat.Forbidden:
		return alive("one that is not marked down yet, and a Lease that this credential may not read", true)
	case recent(beat.Checked) && beat.Checked.Sub(beat.QuietSince) >= quietPeriod:
		return verdict{}
	case beat.Seen:
		return alive(reporting, true)
	}
	return unknown
}

// awaitFreshNode has the Node read once more before a name is given away, since a watch may lag or have gone silent.
func (h *hearing) awaitFreshNode(r *Request) verdict {
	if h.needsNodeDown(r) && !r.NodeChecked {
		return verdict{decision: deferred, awaits: awaitsFreshNode}
	}
	return verdict{}
}
