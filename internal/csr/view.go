package csr

import (
	"context"
	"time"

	"nodejoin/internal/kube"
)

const certificatesGroup = "certificates.k8s.io"

// feed is one of the things that a decision rests on.
type feed int

const (
	discovery feed = iota
	requests
	nodes
	services
	feedCount
)

// view is the loop's copy of the cluster.
type view struct {
	// directory is nil until discovery is done.
	directory     *directory
	requestsPath  string
	synced        [feedCount]bool
	lost          [feedCount]error
	watchingNodes bool

	// members is in the operator's order.
	members []*member
	byName  map[string]*member
	// holders maps a request's name to the member that holds it.
	holders   map[string]*member
	strangers strangers
	// waiting counts the members that have not joined.
	waiting int
	dirty   map[*member]bool
	// contested holds the members with a refusal that another Node or a Service could lift.
	contested map[*member]bool
}

func newView(expected []Node) view {
	v := view{
		byName: map[string]*member{}, holders: map[string]*member{}, strangers: newStrangers(),
		waiting: len(expected), dirty: map[*member]bool{}, contested: map[*member]bool{},
	}
	for _, n := range expected {
		m := &member{Node: n}
		v.members = append(v.members, m)
		v.byName[n.Name], v.dirty[m] = m, true
	}
	return v
}

func (v *view) sync(source feed) { v.synced[source], v.lost[source] = true, nil }

func (v *view) lose(source feed, err error) { v.lost[source] = err }

// listed reports whether every feed has been read whole, at some time.
func (v *view) listed() bool { return v.synced == [feedCount]bool{true, true, true, true} }

// current reports whether the view is fit to decide on.
func (v *view) current() bool { return v.listed() && v.outage() == nil }

func (v *view) outage() error {
	for _, err := range v.lost {
		if err != nil {
			return err
		}
	}
	return nil
}

func (a *approver) onRequest(ctx context.Context, e kube.Event[object]) {
	switch e.Type {
	case kube.Changed:
		a.setRequest(e.Object, e.Raw)
	case kube.Deleted:
		a.dropRequest(e.Key)
	case kube.Synced:
		// Nodes are listed second, so that what we know of them is newer than every request so far.
		if !a.watchingNodes {
			a.watchingNodes = true
			follow(ctx, a, nodes, "/api/v1/nodes", a.onNode)
		}
	case kube.Lost:
	}
}

func (a *approver) setRequest(o object, raw []byte) {
	name := o.Metadata.Name
	if m := a.holders[name]; m != nil {
		// A request's spec cannot change, so the same UID needs no second look at its PEM.
		if t := m.find(name); t.Metadata.UID == o.Metadata.UID {
			a.updateRequest(m, t, o, raw)
			return
		}
	}
	a.dropRequest(name)
	r := parseRequest(o)
	m := a.byName[r.claim()]
	if m == nil {
		a.strangers.addRequest(r)
		return
	}
	t := &tracked{request: r, arrived: time.Now(), nodeChecked: !a.watchingNodes}
	if r.pending() {
		t.raw, t.shape = raw, checkShape(r, m.Name)
	}
	m.requests = append(m.requests, t)
	a.holders[name] = m
	a.touch(m)
}

func (a *approver) updateRequest(m *member, t *tracked, o object, raw []byte) {
	// A decision is final, so an undecided version that follows one is an old event arriving late.
	if t.Metadata.ResourceVersion == o.Metadata.ResourceVersion || !t.pending() && (request{object: o}).pending() {
		return
	}
	wasSigned := t.signed()
	if t.object, t.raw = o, raw; !t.pending() {
		t.raw = nil
	}
	if t.uncertain && t.Status.Conditions.Find("Approved").Reason == approvalReason {
		a.record(m, t)
	}
	if t.signed() && !wasSigned {
		m.advanced = true
		m.probeAfter(settleAfterSigning)
	}
	a.touch(m)
}

func (a *approver) dropRequest(name string) {
	a.strangers.dropRequest(name)
	if m := a.holders[name]; m != nil {
		m.remove(name)
		delete(a.holders, name)
		a.touch(m)
	}
}

func (a *approver) onNode(e kube.Event[kube.Node]) {
	switch e.Type {
	case kube.Changed:
		a.setNode(e.Key, &e.Object)
	case kube.Deleted:
		a.setNode(e.Key, nil)
	case kube.Synced, kube.Lost:
	}
}

// setNode records a Node, or its deletion if node is nil.
func (a *approver) setNode(name string, node *kube.Node) {
	if a.directory.setNode(name, node) {
		a.reopenContested()
	}
	m := a.byName[name]
	if m == nil {
		a.strangers.setNode(name, node != nil)
		return
	}
	if node != nil {
		node.Metadata.Labels, node.Metadata.Annotations = nil, nil
	}
	// A heartbeat is no movement, but may be a reason to judge again.
	a.dirty[m] = true
	if node == nil || m.node == nil || node.Metadata.UID != m.node.Metadata.UID {
		m.deleted, m.probe, m.registered = node == nil, probeResult{}, time.Now()
		m.probeAfter(0)
		if node != nil && a.synced[nodes] {
			m.advanced = true
			m.probeAfter(settleAfterRegistering)
			// Old kubelets get their serving certificate first, and have nothing more to ask for.
			if m.newestApproved(serving) != nil {
				m.probeAfter(settleAfterSigning)
			}
		}
		a.touch(m)
	}
	m.node = node
}

func (a *approver) onService(e kube.Event[kube.Service]) {
	if e.Type == kube.Changed && a.directory.setService(e.Key, &e.Object) || e.Type == kube.Deleted && a.directory.setService(e.Key, nil) {
		a.reopenContested()
	}
}

func (v *view) reopenContested() {
	for m := range v.contested {
		v.dirty[m] = true
	}
}

// touch notes that something has moved for m.
func (a *approver) touch(m *member) {
	a.dirty[m], a.moved = true, time.Now()
}
