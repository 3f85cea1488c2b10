package csr

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"nodejoin/internal/finding"
	"nodejoin/internal/kube"
	"nodejoin/internal/parallel"
	"nodejoin/internal/patience"
	"nodejoin/internal/platform"
)

const (
	// tick paces progress lines and the decision to give up. Approvals never wait for it.
	tick = 250 * time.Millisecond
	// lastAnswers is how long a run that is over waits to hear of approvals that it has sent.
	lastAnswers = time.Second
	// longestLook bounds a run that does not wait.
	longestLook = time.Minute
)

// Config is one run.
type Config struct {
	Nodes  []Node
	Policy Policy
	// Timeout of zero looks once: it approves what is there, and waits for nothing more.
	Timeout time.Duration
	// Settle, unless zero, ends the run once nothing has moved for that long.
	Settle        time.Duration
	FailFast      bool
	VerifyKubelet bool
	// DryRun looks once and writes nothing.
	DryRun bool
	// Advice says, as the end of a sentence, how this caller's user sets an option to a YAML value.
	Advice func(option, value string) string
	// Progress is given a line at each change.
	Progress func(line string)
}

// approver is the state of one run. Only the loop's goroutine touches it: watches and calls
// post closures to the inbox.
type approver struct {
	Config
	client *kube.Client
	group  *parallel.Group
	inbox  chan func()
	view

	calls, probes lane
	// approving counts the calls that are approvals.
	approving int
	approved  []Approval
	moved     time.Time
	fatal     error
	patience  patience.Tracker
	lastLine  string
}

// Approve approves the requests of the expected nodes as they come, until all have joined or the wait is over.
// It connects only if there is a node to wait for, and its only error is that of connect.
func Approve(ctx context.Context, connect func() (*kube.Client, error), config Config) (Outcome, error) {
	nodes, faults := normalize(config.Nodes)
	nothing := Outcome{Failed: len(faults) > 0, Findings: finding.Rank(faults), Approved: []Approval{}, Refused: []Refusal{}, States: map[string]string{}}
	if nothing.Failed || len(nodes) == 0 {
		return nothing, nil
	}
	client, err := connect()
	if err != nil {
		return nothing, err
	}
	config.Nodes = nodes
	a := &approver{
		Config: config, client: client, inbox: make(chan func(), 256), view: newView(nodes), moved: time.Now(),
		calls: lane{free: maxCalls}, probes: lane{free: maxProbes},
	}
	// Calls outlive an interrupt by a moment, so that no approval goes unreported.
	var work context.Context
	a.group, work = parallel.NewGroup(context.WithoutCancel(ctx))
	defer a.group.Stop()
	a.group.Go(func() { a.start(work) })
	a.loop(ctx, work)
	a.collectLastAnswers()
	return a.outcome(), nil
}

func (a *approver) looksOnce() bool { return a.DryRun || a.Timeout == 0 }

func (a *approver) post(ctx context.Context, fn func()) {
	select {
	case a.inbox <- fn:
	case <-ctx.Done():
	}
}

// start learns what the server is, and then starts the watches.
func (a *approver) start(ctx context.Context) {
	var server kube.Server
	var endpoints []string
	err := kube.Retry(ctx, func() (err error) {
		if server, err = a.client.Discover(ctx); err != nil {
			return err
		}
		if server.Versions[certificatesGroup] == "" {
			return fmt.Errorf("it does not serve %s", certificatesGroup)
		}
		endpoints, err = apiEndpoints(ctx, a.client)
		return err
	}, func(err error) { a.post(ctx, func() { a.lose(discovery, err) }) })
	a.post(ctx, func() {
		if a.fatal = err; err != nil {
			return
		}
		if a.Policy.Platform == platform.Auto {
			a.Policy.Platform = server.Platform()
		}
		a.directory = newDirectory(server, endpoints, a.Nodes)
		a.requestsPath = "/apis/" + certificatesGroup + "/" + server.Versions[certificatesGroup] + "/certificatesigningrequests"
		a.sync(discovery)
		follow(ctx, a, services, "/api/v1/services", a.onService)
		follow(ctx, a, requests, a.requestsPath, func(e kube.Event[object]) { a.onRequest(ctx, e) })
	})
}

func apiEndpoints(ctx context.Context, client *kube.Client) ([]string, error) {
	var endpoints kube.Endpoints
	if err := client.Get(ctx, "/api/v1/namespaces/default/endpoints/kubernetes", &endpoints); kube.Code(err) != http.StatusNotFound && err != nil {
		return nil, err
	}
	var ips []string
	for _, subset := range endpoints.Subsets {
		for _, address := range subset.Addresses {
			ips = append(ips, address.IP)
		}
	}
	return ips, nil
}

// follow feeds one collection's events to the loop.
func follow[T kube.Object](ctx context.Context, a *approver, source feed, path string, handle func(kube.Event[T])) {
	a.group.Go(func() {
		err := kube.Watch(ctx, a.client, path, nil, func(e kube.Event[T]) {
			a.post(ctx, func() {
				switch e.Type {
				case kube.Lost:
					a.lose(source, e.Err)
					return
				case kube.Synced:
					a.sync(source)
				case kube.Changed, kube.Deleted:
				}
				handle(e)
			})
		})
		if !errors.Is(err, context.Canceled) {
			a.post(ctx, func() { a.fatal = err })
		}
	})
}

func (a *approver) loop(ctx, work context.Context) {
	limit := a.Timeout
	if a.looksOnce() {
		limit = longestLook
	}
	deadline := time.After(limit)
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-work.Done():
			return
		case <-deadline:
			return
		case <-ticker.C:
			if a.givesUp() {
				return
			}
		case fn := <-a.inbox:
			// Taking a burst whole lets a node be judged once, on its newest request.
			fn()
			for range len(a.inbox) {
				(<-a.inbox)()
			}
			if a.fatal != nil {
				return
			}
			if a.current() {
				a.advance(work)
			}
			if a.finished() {
				return
			}
		}
	}
}

func (a *approver) finished() bool {
	if a.looksOnce() && a.outage() != nil {
		return true
	}
	return a.current() && a.approving == 0 && (a.waiting == 0 || a.looksOnce() && a.calls.free == maxCalls && a.probes.free == maxProbes)
}

// givesUp also reports progress, from the same diagnosis.
func (a *approver) givesUp() bool {
	if !a.listed() && a.outage() == nil {
		return false
	}
	now := time.Now()
	causes := a.causes(now)
	if line := a.progressLine(causes); line != a.lastLine {
		a.lastLine = line
		a.Progress(line)
	}
	definite := make(map[string]string, len(causes))
	for _, c := range causes {
		if definite[c.node] = ""; c.definite {
			definite[c.node] = c.finding.ID
		}
	}
	return a.patience.Exhausted(definite, now) && a.FailFast || a.Settle > 0 && now.Sub(a.moved) >= a.Settle && !a.awaitsAnswer()
}

// awaitsAnswer reports whether a call is under way that could still move a node on.
func (a *approver) awaitsAnswer() bool {
	if a.outage() != nil {
		return false
	}
	for _, m := range a.members {
		if m.probing && m.probes == 0 {
			return true
		}
	}
	return a.calls.free < maxCalls
}

func (a *approver) collectLastAnswers() {
	for deadline := time.After(lastAnswers); a.approving > 0; {
		select {
		case fn := <-a.inbox:
			fn()
		case <-deadline:
			return
		}
	}
}
