package kube

import (
	"sync"
	"time"
)

// startupWindow is how long a server's 401 or 403 is put down to its start: it answers before it has loaded its roles and tokens.
const startupWindow = 10 * time.Second

// startup tracks when the server last came up, as far as this client saw.
type startup struct {
	mu   sync.Mutex
	down bool
	// since is zero if the server has shown no sign of a start.
	since time.Time
}

func (s *startup) noAnswer() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.down = true
}

// answered opens the window, and noAnswer does not, because a starting server can hold a connection for many seconds.
func (s *startup) answered(lacksRoles bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.down || lacksRoles && s.since.IsZero() {
		s.down, s.since = false, time.Now()
	}
}

func (s *startup) recent() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return time.Since(s.since) < startupWindow
}
