package csr

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"time"

	"nodejoin/internal/finding"
	"nodejoin/internal/kube"
)

const (
	// Probes have their own lane, so that kubelets that hang cannot hold up approvals.
	maxCalls  = 16
	maxProbes = 64

	// A kubelet needs a moment to load a certificate, and a new one to ask for it. A probe before that is wasted.
	settleAfterSigning     = 100 * time.Millisecond
	settleAfterRegistering = time.Second
	firstProbeRetry        = 250 * time.Millisecond
	slowestProbeRetry      = 4 * time.Second

	approvalReason = "NodejoinApprove"
)

// lane bounds the calls in flight. What waits for a place is the node and not the call, so that
// a request is judged at the moment that its approval is sent.
type lane struct {
	free  int
	queue []*member
}

// dispatch runs call if the lane has room, and then the closure that it returns, in the loop.
func (a *approver) dispatch(ctx context.Context, l *lane, m *member, call func() func()) bool {
	if l.free == 0 {
		l.queue = append(l.queue, m)
		return false
	}
	l.free--
	a.group.Go(func() {
		then := call()
		a.post(ctx, func() {
			l.free++
			a.dirty[m] = true
			then()
		})
	})
	return true
}

// advance does whatever is now due.
func (a *approver) advance(ctx context.Context) {
	for _, l := range []*lane{&a.calls, &a.probes} {
		for l.free > 0 && len(l.queue) > 0 {
			m := l.queue[0]
			l.queue = l.queue[1:]
			a.step(ctx, m)
		}
	}
	for m := range a.dirty {
		a.step(ctx, m)
	}
	// A fresh map, since ranging over a cleared one costs as much as when it was full.
	a.dirty = map[*member]bool{}
}

func (a *approver) step(ctx context.Context, m *member) {
	due := m.review(a.Policy, a.directory, a.VerifyKubelet)
	if a.DryRun && len(due) > 0 {
		for _, t := range due {
			t.granted = true
			a.record(m, t)
		}
		due = m.review(a.Policy, a.directory, a.VerifyKubelet)
	}
	if len(due) > 0 && a.reached(ctx, m, m.nextCall) {
		a.send(ctx, m, due)
	}

	outstanding := m.outstanding()
	settled := m.node != nil && outstanding == nil
	joined := settled && (!a.VerifyKubelet || m.probe.outcome == probeHealthy)
	if joined != m.joined {
		if m.joined, a.moved = joined, time.Now(); joined {
			a.waiting--
		} else {
			a.waiting++
		}
	}
	decidesRejoin := outstanding != nil && outstanding.verdict.needs == needProbe
	if decidesRejoin && !m.probing && m.probe.outcome != probeNotRun {
		m.probe = probeResult{}
		m.probeAfter(0)
	}
	if (settled && !joined || decidesRejoin) && !m.probing && a.reached(ctx, m, m.nextProbe) {
		a.probe(ctx, m)
	}

	delete(a.contested, m)
	if slices.ContainsFunc(m.requests, func(t *tracked) bool { return t.open() && t.verdict.rule == ruleProtectedSAN }) {
		a.contested[m] = true
	}
}

// reached reports whether a time has come. If it has not, the loop will look at m again then.
func (a *approver) reached(ctx context.Context, m *member, at time.Time) bool {
	now := time.Now()
	if !at.After(now) {
		return true
	}
	if !m.alarm.After(now) || at.Before(m.alarm) {
		m.alarm = at
		time.AfterFunc(at.Sub(now), func() { a.post(ctx, func() { a.dirty[m] = true }) })
	}
	return false
}

func (a *approver) send(ctx context.Context, m *member, due []*tracked) {
	// The watch of Nodes may lag or have gone silent, and "there is no such Node" must not be stale.
	stale := func(t *tracked) bool {
		return t.kind == client && !t.nodeChecked && !a.Policy.fromNodeOrAdmin(t.request, m.Name)
	}
	if slices.ContainsFunc(due, stale) {
		a.readNode(ctx, m)
		return
	}
	for _, t := range due {
		if !t.sending && !a.approve(ctx, m, t) {
			return
		}
	}
}

func (a *approver) readNode(ctx context.Context, m *member) {
	covered := slices.Clone(m.requests)
	m.busy = m.busy || a.dispatch(ctx, &a.calls, m, func() func() {
		var node kube.Node
		err := a.client.Get(ctx, nodePath(m.Name), &node)
		return func() {
			m.busy = false
			if err == nil {
				a.setNode(m.Name, &node)
			} else if kube.Code(err) != http.StatusNotFound {
				a.failed(m, err)
				return
			}
			for _, t := range covered {
				t.nodeChecked = true
			}
		}
	})
}

// approve sends back the very version that was judged, so the server refuses it if anything has changed.
func (a *approver) approve(ctx context.Context, m *member, t *tracked) bool {
	path, raw, judged := a.requestsPath+"/"+url.PathEscape(t.name()), t.raw, t.Metadata.ResourceVersion
	t.sending = a.dispatch(ctx, &a.calls, m, func() func() {
		var latest json.RawMessage
		body, err := withApproval(raw, time.Now())
		if err == nil {
			err = a.client.Put(ctx, path+"/approval", body, &latest)
		}
		accepted, unanswered := err == nil, err != nil && (kube.Code(err) == 0 || kube.Code(err) >= 500)
		if kube.Code(err) == http.StatusConflict {
			err = a.client.Get(ctx, path, &latest)
		}
		var o object
		if err == nil {
			err = json.Unmarshal(latest, &o)
		}
		return func() {
			a.approving--
			t.sending, t.uncertain = false, t.uncertain || unanswered
			if accepted || t.uncertain && t.Status.Conditions.Find("Approved").Reason == approvalReason {
				a.record(m, t)
			}
			// The watch may have brought something newer in the meantime.
			unchanged := m.find(t.name()) == t && t.Metadata.ResourceVersion == judged
			switch {
			case !unchanged:
			case kube.Code(err) == http.StatusNotFound:
				a.dropRequest(t.name())
			case err != nil:
				a.failed(m, err)
			case o.Metadata.ResourceVersion == judged:
				a.failed(m, errConflict)
			default:
				a.setRequest(o, latest)
			}
		}
	})
	if t.sending {
		a.approving++
	}
	return t.sending
}

// withApproval keeps every field of the object, since the server would drop labels that were left out.
func withApproval(raw json.RawMessage, now time.Time) (map[string]any, error) {
	var whole map[string]json.RawMessage
	var status struct {
		Conditions []any `json:"conditions"`
	}
	if err := json.Unmarshal(raw, &whole); err != nil {
		return nil, err
	}
	if err := json.Unmarshal(whole["status"], &status); err != nil && whole["status"] != nil {
		return nil, err
	}
	status.Conditions = append(status.Conditions, map[string]string{
		"type": "Approved", "status": "True", "reason": approvalReason,
		"message": "nodejoin expected this node, and the request met its policy.", "lastUpdateTime": now.UTC().Format(time.RFC3339),
	})
	body := map[string]any{}
	for key, value := range whole {
		body[key] = value
	}
	body["status"] = status
	return body, nil
}

// record may hear of one approval twice: from the watch, and from the answer to a retry.
func (a *approver) record(m *member, t *tracked) {
	if t.recorded {
		return
	}
	t.recorded, m.advanced, m.failure, m.failures = true, true, nil, 0
	a.approved = append(a.approved, Approval{CSR: finding.Printable(t.name()), Node: m.Name, Kind: string(t.kind)})
	a.moved = time.Now()
}

func (a *approver) failed(m *member, err error) {
	if kube.Fatal(err) {
		a.fatal = err
	}
	m.failure = err
	m.failures++
	m.nextCall = time.Now().Add(kube.Backoff(m.failures, err))
}

func (a *approver) probe(ctx context.Context, m *member) {
	registered := m.registered
	m.probing = a.dispatch(ctx, &a.probes, m, func() func() {
		result, err := probeKubelet(ctx, a.client, m.Name)
		return func() {
			if m.probing = false; !m.registered.Equal(registered) {
				return
			}
			delay := min(firstProbeRetry<<min(m.probes, 8), slowestProbeRetry)
			m.probes++
			if err == nil {
				m.probe, m.failure = result, nil
			} else {
				a.failed(m, err)
				delay = max(delay, kube.Backoff(1, err))
			}
			// Unless something has since given a reason to look sooner.
			if m.nextProbe.Before(result.began) {
				m.nextProbe = time.Now().Add(delay)
			}
		}
	})
}

func (m *member) probeAfter(delay time.Duration) {
	m.probes, m.nextProbe = 0, time.Now().Add(delay)
}
