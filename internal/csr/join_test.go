package csr

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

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
	b := &scripted{cluster: newFakeCluster(time.Now, func(feed, event) {}), events: make(chan event, 100), script: s}
	if s[0] != nil {
		s[0](b.cluster)
	}
	for _, e := range b.cluster.list() {
		b.events <- e
	}
	b.cluster.emit = func(_ feed, e event) { b.events <- e }
	return b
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
