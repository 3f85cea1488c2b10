package ansible

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"sync"
	"syscall"
	"time"
)

const (
	heartbeatInterval = 250 * time.Millisecond
	// Progress is shown at most every minProgressGap, so a short task shows none, and at least every maxProgressGap.
	minProgressGap = 2 * time.Second
	maxProgressGap = 8 * time.Second
	// progressPrefix starts a line for the action plugin. Ansible skips whatever comes before the result.
	progressPrefix = "#progress "
)

var errCallerGone = errors.New("the Ansible that started it has gone")

// caller is the Ansible that waits for the result on standard output.
//
// Without a terminal, no signal tells a module that its ssh session has ended, but a write fails. So the module keeps
// writing a space, which JSON allows before the result. Under async the reader is Ansible's wrapper, which stays.
type caller struct {
	// stop ends the watch. Nothing is written after it has returned.
	stop func()

	mu       sync.Mutex
	wanted   bool
	latest   string
	shown    string
	started  time.Time
	lastShow time.Time
}

// watchCaller returns a context that ends when the caller has gone.
func watchCaller(ctx context.Context, stdout io.Writer) (context.Context, *caller) {
	ctx, cancel := context.WithCancelCause(ctx)
	done := make(chan struct{})
	// stop takes this lock for good. Waiting for the goroutine instead would make a short task wait for watchLocalWorker.
	var writing sync.Mutex
	c := &caller{started: time.Now(), lastShow: time.Now()}
	c.stop = func() {
		close(done)
		writing.Lock()
		cancel(nil)
	}
	if stdout == os.Stdout {
		// Otherwise the failed write would kill the process, wherever it was in its work.
		signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	}
	go func() {
		orphaned := watchLocalWorker()
		ticker := time.NewTicker(heartbeatInterval)
		defer ticker.Stop()
		for {
			select {
			case <-done:
				return
			case <-ticker.C:
			}
			if !writing.TryLock() {
				return
			}
			_, err := io.WriteString(stdout, c.next(time.Now()))
			if writing.Unlock(); err != nil || orphaned() {
				cancel(errCallerGone)
				return
			}
		}
	}()
	return ctx, c
}

// showProgress turns progress on. The line stands in until the module has logged one.
func (c *caller) showProgress(line string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.wanted, c.latest, c.shown = true, line, line
}

func (c *caller) note(line string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.latest = strings.Join(strings.Fields(line), " ")
}

// next returns what to write now: a line of progress if one is due, or else a space.
func (c *caller) next(now time.Time) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	gap := maxProgressGap
	if c.latest != c.shown {
		gap = minProgressGap
	}
	if !c.wanted || now.Sub(c.lastShow) < gap {
		return " "
	}
	c.shown, c.lastShow = c.latest, now
	return fmt.Sprintf("%s%d s: %s\n", progressPrefix, int(now.Sub(c.started).Seconds()), c.latest)
}
