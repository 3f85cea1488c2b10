// Package parallel runs goroutines whose panics reach the caller. A panic in a bare goroutine
// would end the process before the module could write its one JSON result.
package parallel

import (
	"context"
	"fmt"
	"runtime/debug"
	"sync"
)

// Group is a set of goroutines that share a context.
type Group struct {
	cancel context.CancelFunc
	wg     sync.WaitGroup
	once   sync.Once
	crash  error
}

// NewGroup returns a group, and a context that ends when a member panics or Stop is called.
func NewGroup(ctx context.Context) (*Group, context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	return &Group{cancel: cancel}, ctx
}

// Go runs fn in a new goroutine.
func (g *Group) Go(fn func()) {
	g.wg.Go(func() {
		defer func() {
			if r := recover(); r != nil {
				g.once.Do(func() { g.crash = fmt.Errorf("%v\n%s", r, debug.Stack()) })
				g.cancel()
			}
		}()
		fn()
	})
}

// Wait waits for every member, then repeats the first panic among them.
func (g *Group) Wait() {
	g.wg.Wait()
	g.cancel()
	if g.crash != nil {
		panic(g.crash)
	}
}

// Stop ends the group's context and waits.
func (g *Group) Stop() {
	g.cancel()
	g.Wait()
}

// Map calls fn for each item, at most limit at a time, and returns the results in order.
func Map[In, Out any](ctx context.Context, limit int, items []In, fn func(context.Context, In) Out) []Out {
	out := make([]Out, len(items))
	group, ctx := NewGroup(ctx)
	slots := make(chan struct{}, limit)
	for i, item := range items {
		slots <- struct{}{}
		group.Go(func() {
			defer func() { <-slots }()
			out[i] = fn(ctx, item)
		})
	}
	group.Wait()
	return out
}
