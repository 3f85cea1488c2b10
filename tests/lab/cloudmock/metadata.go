// Package cloudmock plays the providers' metadata services and the EC2 API, as plain HTTP handlers.
package cloudmock

import (
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
)

const token = "mock-imds-token"

// Metadata serves one instance's metadata. Set its fields before the first request.
type Metadata struct {
	// Paths maps a request's path and query to its answer. Anything else is 404.
	Paths map[string]string
	// Header holds what every request must carry.
	Header map[string]string
	// Tokens serves IMDSv2 tokens, and TokenRequired refuses IMDSv1.
	Tokens, TokenRequired bool
	// HopLimit never answers the request for a token, as a caller inside a container sees it.
	HopLimit bool

	mu   sync.Mutex
	seen []string
}

// Requests counts every request so far.
func (m *Metadata) Requests() int { return len(m.Seen()) }

// Seen lists the paths asked for so far.
func (m *Metadata) Seen() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.seen)
}

func (m *Metadata) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	m.mu.Lock()
	m.seen = append(m.seen, r.URL.RequestURI())
	m.mu.Unlock()
	for key, value := range m.Header {
		if r.Header.Get(key) != value {
			http.Error(w, "missing header "+key, http.StatusForbidden)
			return
		}
	}
	body, found := m.Paths[r.URL.RequestURI()]
	given := r.Header.Get("X-Aws-Ec2-Metadata-Token")
	const ttl = "X-Aws-Ec2-Metadata-Token-Ttl-Seconds"
	switch wantsToken := r.Method == http.MethodPut && r.URL.Path == "/latest/api/token"; {
	case wantsToken && m.HopLimit:
		<-r.Context().Done()
	case wantsToken && (m.Tokens || m.TokenRequired):
		w.Header().Set(ttl, r.Header.Get(ttl))
		_, _ = io.WriteString(w, token)
	case given != token && (given != "" || m.TokenRequired):
		w.WriteHeader(http.StatusUnauthorized)
	case !found || r.Method != http.MethodGet:
		http.NotFound(w, r)
	default:
		_, _ = io.WriteString(w, body)
	}
}

// ec2Paths adds the listings to EC2-style keys, and leaves out the empty ones.
func ec2Paths(keys map[string]string) map[string]string {
	listings := map[string][]string{}
	paths := map[string]string{}
	for key, value := range keys {
		if value == "" {
			continue
		}
		path := "/latest/meta-data/"
		for _, part := range strings.SplitAfter(key, "/") {
			listings[path] = append(listings[path], part)
			path += part
		}
		paths[path] = value
	}
	for folder, names := range listings {
		slices.Sort(names)
		paths[folder] = strings.Join(slices.Compact(names), "\n")
	}
	return paths
}
