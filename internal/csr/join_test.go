package csr

import (
	"context"
	"encoding/json"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodejoin/internal/finding"
	"nodejoin/internal/kube"
	"nodejoin/internal/patience"
)

// scripted is a backend whose cluster a test changes at set times. It signs whatever is approved.
type scripted struct {
	mu      sync.Mutex
	cluster *fakeCluster
	events  chan event
	script  script
}

// script maps a second of the run to what happens then. Second 0 is before the run lists the cluster.
type script map[time.Duration]func(*fakeCluster)

func (s *scripted) follow(ctx context.Context, emit func(event)) {
	for second, change := range s.script {
		if second > 0 {
			timer := time.AfterFunc(second*time.Second, func() {
				s.mu.Lock()
				defer s.mu.Unlock()
				change(s.cluster)
			})
			defer timer.Stop()
		}
	}
	for {
		select {
		case e := <-s.events:
			emit(e)
		case <-ctx.Done():
			return
		}
	}
}

func (s *scripted) perform(_ context.Context, c call) answer {
	s.mu.Lock()
	defer s.mu.Unlock()
	a := s.cluster.perform(c)
	if a.accepted {
		s.cluster.sign(c.request.Name)
	}
	return a
}

func (s script) backend() *scripted {
	b := &scripted{cluster: newFakeCluster(time.Now, func(feed, event) {}), script: s}
	if s[0] != nil {
		s[0](b.cluster)
	}
	b.relist()
	return b
}

// relist prepares the backend for a new run.
func (s *scripted) relist() {
	s.events = make(chan event, 100)
	for _, e := range s.cluster.list() {
		s.events <- e
	}
	s.cluster.emit = func(_ feed, e event) { s.events <- e }
}

func asks(w wish) func(*fakeCluster) { return func(c *fakeCluster) { c.file(w) } }

func comesUp(ready string) func(*fakeCluster) {
	return func(c *fakeCluster) {
		c.health = probeHealthy
		c.report(ready)
	}
}

func TestWhenTheWaitEnds(t *testing.T) {
	const timeout = 300
	honest, junk := wish{kind: client, by: "bootstrap"}, wish{kind: client, by: "developer", key: 1}
	grace := patience.Grace / time.Second
	faulty := func(c *Config) { c.Nodes[0].Cause = &finding.Finding{ID: "cert.expired"} }
	awaitsCloud := func(c *fakeCluster) {
		comesUp("True")(c)
		c.editNode(func(n *kube.Node) { n.Spec.Taints = []kube.Taint{{Key: uninitializedTaint}} })
		c.file(wish{kind: serving, by: "node"})
	}
	for name, c := range map[string]struct {
		configure func(*Config)
		script    script
		state     string
		// The run ends within two seconds of this one.
		ends      time.Duration
		approvals int
	}{
		"silence lasts to the timeout":           {nil, nil, "no_request", timeout, 0},
		"a refusal ends it after the grace":      {nil, script{5: asks(junk)}, "refused", 5 + grace, 0},
		"but not without fail_fast":              {func(c *Config) { c.FailFast = false }, script{5: asks(junk)}, "refused", timeout, 0},
		"nor if the node comes within the grace": {nil, script{0: asks(junk), grace - 1: asks(honest), 100: comesUp("True")}, StateJoined, 100, 1},
		"nor if the node is under way":           {nil, script{0: asks(honest), 1: asks(junk), 100: comesUp("True")}, StateJoined, 100, 1},
		"nor if it is from before the kubelet started": {
			func(c *Config) { c.Nodes[0].KubeletStarted = time.Now().Add(time.Second) },
			script{0: asks(junk), 99: asks(honest), 100: comesUp("True")}, StateJoined, 100, 1},
		"the host's own fault ends it too":    {faulty, nil, "no_request", grace, 0},
		"unless the node makes progress":      {faulty, script{5: asks(honest), 100: comesUp("True")}, StateJoined, 100, 1},
		"a node need not be Ready":            {nil, script{0: comesUp("False")}, StateJoined, 0, 0},
		"unless that is asked for":            {func(c *Config) { c.WaitReady = true }, script{0: comesUp("False"), 50: comesUp("True")}, StateJoined, 50, 0},
		"and then it is the cause":            {func(c *Config) { c.WaitReady = true }, script{0: comesUp("False")}, "not_ready", timeout, 0},
		"a look ends at once":                 {func(c *Config) { c.DryRun = true }, script{0: asks(honest)}, "approvable", 0, 1},
		"a second key is shut out":            {nil, script{0: asks(honest), 1: asks(wish{kind: client, by: "bootstrap", key: 1})}, "refused", timeout, 1},
		"a cloud's taint is given a while":    {nil, script{0: awaitsCloud}, StateJoined, 30, 1},
		"stillness ends it, if that is asked": {func(c *Config) { c.Settle = 3 * time.Second }, script{2: asks(honest)}, "not_registered", 5, 1},
		"but not while a rejoin is decided": {
			func(c *Config) { c.Settle, c.Nodes[0].Policy.Rejoin = 3*time.Second, true },
			script{0: func(c *fakeCluster) { c.report("True"); c.file(honest) }}, "unreachable", 15 + 3, 1},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				config := Config{Timeout: timeout * time.Second, FailFast: true}
				config.Nodes = []Node{{Name: worker, Addresses: []string{workerIP}, Policy: Policy{VerifyKubelet: true}}}
				if c.configure != nil {
					c.configure(&config)
				}
				began := time.Now()

				out := join(t.Context(), c.script.backend(), describeFake, config)

				assert.Equal(t, c.state, out.States[worker])
				assert.Len(t, out.Approved, c.approvals)
				assert.WithinRange(t, time.Now(), began.Add(c.ends*time.Second), began.Add((c.ends+2)*time.Second))
			})
		})
	}
}

func TestNothingIsApprovedOnceTheRunIsCancelled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		var request string
		backend := script{5: func(c *fakeCluster) {
			cancel()
			request = c.file(wish{kind: serving, by: "node"})
		}}.backend()
		var lines []string

		join(ctx, backend, describeFake, Config{
			Nodes: []Node{{Name: worker, Addresses: []string{workerIP}}}, Timeout: time.Hour, Progress: func(line string) { lines = append(lines, line) },
		})

		synctest.Wait()
		assert.Equal(t, stagePending, backend.cluster.requests[request].stage())
		assert.Contains(t, lines, "0 of 1 node joined; no request: "+worker)
	})
}

func TestAWaitThatPausesGoesOnAsOneRun(t *testing.T) {
	honest, rival := wish{kind: client, by: "bootstrap"}, wish{kind: client, by: "bootstrap", key: 1}
	for name, c := range map[string]struct {
		// between happens during the first pause, and cause is what each later look at the host shows.
		between func(*fakeCluster)
		cause   *finding.Finding
		state   string
		// The last run ends within three seconds of this one.
		ends time.Duration
		runs int
	}{
		"a node that comes late joins":         {comesUp("True"), nil, StateJoined, 10, 2},
		"a fault that the look shows ends it":  {func(*fakeCluster) {}, &finding.Finding{ID: "cert.expired"}, "not_registered", 20, 2},
		"the timeout covers all of the runs":   {func(*fakeCluster) {}, nil, "not_registered", 300, 11},
		"a second key stays shut out for good": {func(c *fakeCluster) { clear(c.requests); c.file(rival) }, nil, "refused", 20, 2},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				config := Config{Timeout: 300 * time.Second, FailFast: true, MayPause: true}
				config.Nodes = []Node{{Name: worker, Addresses: []string{workerIP}, Policy: Policy{VerifyKubelet: true}}}
				began, backend := time.Now(), script{0: asks(honest)}.backend()

				out, runs := join(t.Context(), backend, describeFake, config), 1
				c.between(backend.cluster)
				for ; out.Handover != nil; runs++ {
					text, err := json.Marshal(out.Handover)
					require.NoError(t, err)
					config.Resume, config.Nodes[0].Cause = nil, c.cause
					require.NoError(t, json.Unmarshal(text, &config.Resume))
					backend.relist()
					out = join(t.Context(), backend, describeFake, config)
				}

				assert.Equal(t, c.state, out.States[worker])
				assert.Equal(t, []Approval{{CSR: "csr-1", Node: worker, Kind: "client"}}, out.Approved)
				assert.Equal(t, c.runs, runs)
				assert.WithinRange(t, time.Now(), began.Add(c.ends*time.Second), began.Add((c.ends+3)*time.Second))
			})
		})
	}
}
