package csr

import (
	"maps"
	"slices"
	"strings"
	"time"

	"nodejoin/internal/finding"
)

const (
	// clockAllowance is how far a host's clock may be from the API server's without changing a verdict.
	clockAllowance = 5 * time.Minute

	// A kubelet gives up on a request after this long, and files another. Older ones waited longer, and a kubelet
	// may be a few versions older than its server.
	kubeletPatience        = 15 * time.Minute
	oldKubeletPatience     = time.Hour
	lastPatientServerMinor = 17

	// oneKeyFor is a time within which a kubelet that keeps running never asks with a second key.
	oneKeyFor = 10 * time.Minute
	// timeToAsk is how long a kubelet that has just started is given to file its request.
	timeToAsk = 15 * time.Second
)

// reusable reports whether a kubelet may take this request up again after a restart. One that keeps its key on disk
// names the request after the key, and finds it again by that name.
func (r *Request) reusable() bool { return r.Kind == client && strings.HasPrefix(r.Name, "node-csr-") }

func (h *hearing) onDisk(r *Request) bool { return slices.Contains(h.node.PendingKeys, r.Key) }

func supersede(template string, values ...any) verdict {
	return verdict{decision: superseded, detail: finding.Say(template, values...)}
}

// leaveOvertaken leaves alone the requests that the node has since done without. The Node is evidence of that too,
// since the cluster deletes an approved request after an hour, and a pending one only after a day.
func (h *hearing) leaveOvertaken() {
	latest := map[kind]*Request{client: h.node.newestApproved(client), serving: h.node.newestApproved(serving)}
	each(func(h *hearing, r *Request) verdict {
		node := h.node.Registered
		switch {
		case r.Direct:
		case latest[r.Kind] != nil && r.Created.Before(latest[r.Kind].Created) && !h.onDisk(r):
			return supersede("{winner} is newer, and is approved", latest[r.Kind].Name)
		case node == nil || !h.bootstraps(r, h.node.Name) || h.onDisk(r):
		case node.Created.After(r.Created):
			return supersede("the Node was registered after it was filed")
		case node.lastHeartbeat().After(r.Created.Add(clockAllowance)):
			return supersede("the Node's kubelet went on reporting after it was filed")
		}
		return verdict{}
	})(h)
}

// judgeAge leaves alone a request that no running kubelet can be waiting for.
func (h *hearing) judgeAge(r *Request) verdict {
	patience := kubeletPatience
	if h.Minor <= lastPatientServerMinor {
		patience = oldKubeletPatience
	}
	switch started := h.kubeletStarted; {
	case r.Direct, h.onDisk(r), r.reusable() && len(h.node.PendingKeys) == 0:
	case r.Created.Before(started.Add(-clockAllowance)):
		return verdict{decision: expired, detail: finding.Say("it was filed {gap} before the kubelet started", started.Sub(r.Created))}
	case !r.reusable() && h.now.Sub(r.Created) > patience+clockAllowance:
		return verdict{decision: expired, detail: finding.Say("a kubelet gives up on a request after {patience}", patience)}
	case r.Created.Before(started) && h.bootstraps(r, h.node.Name):
		// Either the clocks differ, or the kubelet has restarted and is about to ask with a new key, which
		// approving this one would shut out.
		if until := slices.MinFunc([]time.Time{started, h.began}, time.Time.Compare).Add(timeToAsk); h.now.Before(until) {
			return verdict{decision: deferred, awaits: awaitsNewRequest, until: until}
		}
	}
	return verdict{}
}

// refuseSecondKey keeps a name from going to a second key while the first may still be about to use it.
func (h *hearing) refuseSecondKey() {
	holders := maps.Clone(h.node.Granted)
	if holders == nil {
		holders = map[string]string{}
	}
	for i := range h.node.Requests {
		if r := &h.node.Requests[i]; r.counts() && h.bootstraps(r, h.node.Name) && !h.spent(r) {
			holders[r.Name] = r.Key
		}
	}
	each(func(h *hearing, r *Request) verdict {
		var rivals []string
		for name, key := range holders {
			if key != r.Key && h.bootstraps(r, h.node.Name) {
				rivals = append(rivals, name)
			}
		}
		if len(rivals) == 0 {
			return verdict{}
		}
		slices.Sort(rivals)
		v := refuse(ruleRivalKey, "wanted one key for this name, found that another is already approved in {rivals}", rivals)
		v.rivals = rivals
		return v
	})(h)
}

// spent reports whether an approved request has stopped holding the name: its certificate has been put to use, so
// that the rule for an existing Node takes over, or the kubelet has restarted and lost its key.
func (h *hearing) spent(approved *Request) bool {
	since := func(t time.Time) bool { return !t.Before(approved.Created) }
	if node := h.node.Registered; node != nil && (since(node.Created) || since(node.lastHeartbeat())) {
		return true
	}
	return approved.Created.Before(h.kubeletStarted) && !h.onDisk(approved) ||
		h.node.newest(func(r *Request) bool { return r.from(h.node.Name) && since(r.Created) }) != nil
}

// chooseOneKey picks among bootstrap requests. A key on the host's disk beats any other, and otherwise the newest wins,
// since each restart of a kubelet leaves a request behind. If no restart can explain two keys, neither wins.
func (h *hearing) chooseOneKey() {
	var contenders []*judged
	for i := range h.open {
		if j := &h.open[i]; j.standing() && h.bootstraps(j.Request, h.node.Name) {
			contenders = append(contenders, j)
		}
	}
	if len(contenders) < 2 {
		return
	}
	best := slices.MaxFunc(contenders, func(a, b *judged) int {
		switch onDisk := h.onDisk(a.Request); {
		case onDisk == h.onDisk(b.Request):
			return a.Created.Compare(b.Created)
		case onDisk:
			return 1
		}
		return -1
	})
	tied := []*judged{best}
	for _, j := range contenders {
		switch {
		case j.Key == best.Key:
		case h.onDisk(best.Request) && !h.onDisk(j.Request):
			j.object(supersede("the key of {winner} is on the host's disk, and its own is not", best.Name))
		case j.Created.Equal(best.Created), h.oneKubeletRun(j.Request, best.Request):
			tied = append(tied, j)
		default:
			j.object(supersede("{winner} is newer", best.Name))
		}
	}
	if len(tied) == 1 {
		return
	}
	var names []string
	for _, j := range tied {
		names = append(names, j.Name)
	}
	slices.Sort(names)
	v := refuse(ruleRivalKey, "wanted one key for this name, found {count} that no restart of its kubelet explains, in {rivals}", len(names), names)
	v.rivals = names
	for _, j := range contenders {
		if j.standing() {
			j.object(v)
		}
	}
}

// oneKubeletRun reports whether two requests were filed close together while one kubelet is known to have been running.
func (h *hearing) oneKubeletRun(older, newer *Request) bool {
	return !h.kubeletStarted.IsZero() && older.Created.After(h.kubeletStarted) && !newer.Created.After(h.hostRead) &&
		newer.Created.Sub(older.Created) < oneKeyFor
}

// leaveAllButNewest keeps the newest request of each kind. The API's times are whole seconds, so there may be several.
func (h *hearing) leaveAllButNewest() {
	newest := map[kind]*Request{}
	for _, j := range h.open {
		if j.standing() && (newest[j.Kind] == nil || j.Created.After(newest[j.Kind].Created)) {
			newest[j.Kind] = j.Request
		}
	}
	each(func(_ *hearing, r *Request) verdict {
		if r.Created.Before(newest[r.Kind].Created) {
			return supersede("{winner} is newer", newest[r.Kind].Name)
		}
		return verdict{}
	})(h)
}
