package csr

import (
	"context"
	"time"

	"nodejoin/internal/parallel"
)

// lastAnswers is how long a run that is over waits to hear of approvals that it has sent.
const lastAnswers = time.Second

// now is the API server's clock, by which requests are dated.
func (e *engine) now() time.Time { return time.Now().Add(e.clockAhead) }

// run connects the engine to the cluster until ctx ends, an error is fatal, or over says so.
// It calls over after each batch of events, and at least once in each interval.
// Only this goroutine touches the engine: watches and calls post events to its inbox.
func (e *engine) run(ctx context.Context, cluster backend, interval time.Duration, over func(now time.Time) bool) {
	// Calls outlive an interrupt by a moment, so that no approval goes unreported.
	group, work := parallel.NewGroup(context.WithoutCancel(ctx))
	defer group.Stop()
	inbox := make(chan event, 256)
	post := func(news event) {
		select {
		case inbox <- news:
		case <-work.Done():
		}
	}
	group.Go(func() { cluster.follow(work, post) })
	defer e.collectLastAnswers(inbox)

	timer := time.NewTimer(interval)
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
		case <-work.Done():
		case <-timer.C:
		case news := <-inbox:
			// Taking a burst whole lets a node be judged once, on its newest request.
			news.apply(e, e.now())
			for range len(inbox) {
				(<-inbox).apply(e, e.now())
			}
		}
		if ctx.Err() != nil || work.Err() != nil || e.fatal != nil {
			return
		}
		now := e.now()
		for _, c := range e.due(now) {
			group.Go(func() { post(cluster.perform(work, c)) })
		}
		if over(now) {
			return
		}
		if timer.Reset(interval); len(e.alarms) > 0 {
			timer.Reset(min(interval, e.alarms[0].at.Sub(now)))
		}
	}
}

func (e *engine) collectLastAnswers(inbox <-chan event) {
	for deadline := time.After(lastAnswers); e.approving > 0; {
		select {
		case news := <-inbox:
			news.apply(e, e.now())
		case <-deadline:
			return
		}
	}
}
