// Package wait waits for a control plane, a DaemonSet or a service, and says why when one does not come up.
package wait

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"nodejoin/internal/finding"
	"nodejoin/internal/kube"
	"nodejoin/internal/parallel"
	"nodejoin/internal/patience"
)

const (
	// tick is how often the clock alone makes us judge again, and breath the least time between two judgements.
	tick   = 250 * time.Millisecond
	breath = 20 * time.Millisecond
	// maxFindings keeps the result for thousands of nodes small. Their states are all given.
	maxFindings = 50
)

// The states that every wait has.
const (
	stateReady    = "ready"
	stateNotReady = "not_ready"
	stateUnknown  = "unknown"
)

// Config is what every wait is told.
type Config struct {
	// Timeout is zero to look once.
	Timeout  time.Duration
	FailFast bool
	// Progress is given a line at each change.
	Progress func(line string)
}

// Outcome is how a wait ended.
type Outcome struct {
	Failed bool
	// States holds each pod, node or endpoint.
	States map[string]string
	// Findings has root causes first.
	Findings []finding.Finding
	// Summary counts what is ready, and says how long that took.
	Summary string
}

// cause is why something is not ready. The zero value means that it is.
type cause struct {
	state string
	finding.Finding
	// definite says that waiting will not help.
	definite bool
}

// verdict is one judgement of everything that is known.
type verdict struct {
	states map[string]string
	// causes holds what is unfinished. It is empty once the wait has succeeded.
	causes map[string]cause
	// findings explains them, if their own findings in order would not do.
	findings []finding.Finding
}

func newVerdict() verdict { return verdict{states: map[string]string{}, causes: map[string]cause{}} }

func (v verdict) set(item string, c cause) {
	if v.states[item] = cmp.Or(c.state, stateReady); c.state != "" {
		v.causes[item] = c
	} else {
		delete(v.causes, item)
	}
}

// block records a cause that is no single item's.
func (v verdict) block(c cause) verdict {
	v.causes[""] = c
	return v
}

// explanation puts the definite causes first, and says each thing once.
func (v verdict) explanation() []finding.Finding {
	all := slices.Clone(v.findings)
	for _, definite := range []bool{true, false} {
		for _, item := range slices.Sorted(maps.Keys(v.causes)) {
			if c := v.causes[item]; c.definite == definite && c.ID != "" {
				all = append(all, c.Finding)
			}
		}
	}
	said, findings := map[string]bool{}, []finding.Finding{}
	for _, f := range all {
		if !said[f.Summary] && len(findings) < maxFindings {
			said[f.Summary], findings = true, append(findings, f)
		}
	}
	return findings
}

func (v verdict) tally(noun string) string {
	if len(v.states) == 0 {
		return "nothing ready"
	}
	ready := 0
	for _, state := range v.states {
		if state == stateReady {
			ready++
		}
	}
	return fmt.Sprintf("%d of %s ready", ready, finding.Plural(len(v.states), noun))
}

// progress is the same line for as long as nothing changes.
func (v verdict) progress(noun string) string {
	byReason := map[string][]string{}
	for item, c := range v.causes {
		reason := cmp.Or(c.ID, c.state)
		byReason[reason] = append(byReason[reason], item)
	}
	parts := []string{v.tally(noun)}
	for _, reason := range slices.Sorted(maps.Keys(byReason)) {
		items := slices.DeleteFunc(slices.Sorted(slices.Values(byReason[reason])), func(item string) bool { return item == "" })
		parts = append(parts, strings.TrimSuffix(reason+": "+finding.List(items), ": "))
	}
	return finding.Printable(strings.Join(parts, "; "))
}

// board holds what a wait's sources have learnt. They write to it under its lock, and the loop judges it under the same.
type board struct {
	group   *parallel.Group
	ctx     context.Context
	changed chan struct{}

	mu sync.Mutex
	// silent counts the sources that have yet to report.
	silent int
	fatal  error
}

func newBoard(ctx context.Context) *board {
	b := &board{changed: make(chan struct{}, 1)}
	b.group, b.ctx = parallel.NewGroup(ctx)
	return b
}

// update is how a source writes. With reported, it says that its first look is complete.
type update func(reported bool, write func())

// start runs a source until the wait ends. An error from it ends the wait.
func (b *board) start(source func(ctx context.Context, update update) error) {
	b.locked(func() { b.silent++ })
	heard := false
	write := func(reported bool, write func()) {
		// What a source makes of being cancelled is no news.
		if b.ctx.Err() != nil {
			return
		}
		b.locked(func() {
			write()
			if reported && !heard {
				heard = true
				b.silent--
			}
		})
		select {
		case b.changed <- struct{}{}:
		default:
		}
	}
	b.group.Go(func() {
		if err := source(b.ctx, write); err != nil {
			write(true, func() { b.fatal = cmp.Or(b.fatal, err) })
		}
	})
}

func (b *board) locked(f func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	f()
}

// await judges at each change, until all is ready, the time is up, or waiting cannot help. Even with no time at all,
// it lets each source look once. The client explains an API error that ends the wait.
func (b *board) await(config Config, client *kube.Client, noun string, judge func() verdict) (Outcome, error) {
	defer b.group.Stop()
	began := time.Now()
	var tracker patience.Tracker
	logged := ""
	for {
		var v verdict
		var err error
		judging := time.Now()
		b.locked(func() {
			if err = b.fatal; err == nil && b.silent == 0 {
				v = judge()
			}
		})
		if kube.Fatal(err) {
			return newVerdict().block(apiFailure(client, err)).outcome(noun, began), nil
		}
		if b.ctx.Err() != nil {
			err = errors.New("interrupted while waiting: " + cmp.Or(logged, "nothing was known yet"))
		}
		if err != nil {
			return Outcome{}, err
		}
		if v.causes != nil {
			if line := v.progress(noun); line != logged && config.Progress != nil {
				config.Progress(line)
				logged = line
			}
			hopeless := tracker.Exhausted(v.definiteCauses(), time.Now()) && config.FailFast
			if len(v.causes) == 0 || hopeless || time.Since(began) >= config.Timeout {
				return v.outcome(noun, began), nil
			}
		}
		// A large fleet changes all the time, and judging it must not take a master's core.
		time.Sleep(min(max(breath, 4*time.Since(judging)), tick))
		select {
		case <-b.changed:
		case <-b.ctx.Done():
		case <-time.After(tick):
		}
	}
}

func (v verdict) definiteCauses() map[string]string {
	ids := make(map[string]string, len(v.causes))
	for item, c := range v.causes {
		if ids[item] = ""; c.definite {
			ids[item] = cmp.Or(c.ID, c.state)
		}
	}
	return ids
}

func (v verdict) outcome(noun string, began time.Time) Outcome {
	return Outcome{
		Failed: len(v.causes) > 0, States: v.states, Findings: v.explanation(),
		Summary: fmt.Sprintf("After %.0f s: %s.", time.Since(began).Seconds(), v.tally(noun)),
	}
}

// every calls look until the wait ends or look fails, and rests between the calls.
func every(ctx context.Context, rest time.Duration, look func() error) error {
	for {
		if err := look(); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(rest):
		}
	}
}
