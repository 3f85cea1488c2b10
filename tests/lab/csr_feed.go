package lab

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"sync"
	"time"
)

// A csrFeed tells all of a cluster's simulated kubelets about their requests from one watch. With a watch each, the
// API server's work would grow with the square of their number, and a benchmark would measure that.
type csrFeed struct {
	start func()

	mu       sync.Mutex
	outcomes map[string]*csrOutcome // by UID
}

type csrOutcome struct {
	known       chan struct{}
	certificate []byte // PEM; nil if the request was denied, failed or deleted
}

func newCSRFeed(ctx context.Context, client *Client, path string) *csrFeed {
	feed := &csrFeed{outcomes: map[string]*csrOutcome{}}
	feed.start = sync.OnceFunc(func() {
		go func() {
			for ctx.Err() == nil {
				feed.watch(ctx, client, path)
				pause(ctx, 200*time.Millisecond)
			}
		}()
	})
	return feed
}

// watch gives no resource version, so after a break the API server first repeats every request's present state.
func (f *csrFeed) watch(ctx context.Context, client *Client, path string) {
	response, err := client.send(ctx, http.MethodGet, path+"?watch=true", nil)
	if err != nil {
		return
	}
	defer func() { _ = response.Body.Close() }()
	for events := json.NewDecoder(response.Body); ; {
		var event Object
		if events.Decode(&event) != nil {
			return
		}
		request := event.Object("object")
		if state := stateOf(request); state == Pending || state == Approved {
			if event.Text("type") != "DELETED" {
				continue
			}
		}
		outcome := f.outcome(request.Text("metadata", "uid"))
		select {
		case <-outcome.known:
		default:
			if certificate, _ := base64.StdEncoding.DecodeString(request.Text("status", "certificate")); len(certificate) > 0 {
				outcome.certificate = certificate
			}
			close(outcome.known)
		}
	}
}

func (f *csrFeed) outcome(uid string) *csrOutcome {
	f.start()
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.outcomes[uid] == nil {
		f.outcomes[uid] = &csrOutcome{known: make(chan struct{})}
	}
	return f.outcomes[uid]
}

func pause(ctx context.Context, duration time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(duration):
	}
}
