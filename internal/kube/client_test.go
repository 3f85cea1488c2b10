package kube

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodejoin/internal/distro"
)

func clientOf(t *testing.T, handler http.HandlerFunc) *Client {
	server := httptest.NewTLSServer(handler)
	t.Cleanup(server.Close)
	client, err := Connect(Options{Host: server.URL, APIKey: "s3cret", Verify: new(false)})
	require.NoError(t, err)
	return client
}

func TestARedirectIsNotFollowed(t *testing.T) {
	client := clientOf(t, func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "/first", r.URL.Path)
		http.Redirect(w, r, "/second", http.StatusFound)
	})
	_, err := client.Text(t.Context(), "/first")
	assert.Equal(t, http.StatusFound, Code(err))
}

func TestAnEndlessReplyEndsTheWatch(t *testing.T) {
	client := clientOf(t, func(w http.ResponseWriter, _ *http.Request) {
		for chunk := strings.Repeat(" ", 1<<20); ; {
			if _, err := io.WriteString(w, chunk); err != nil {
				return
			}
		}
	})
	assert.ErrorIs(t, Watch(t.Context(), client, "/nodes", nil, func(Event[Node]) {}), errTooLarge)
}

func TestWhatVanishesDuringAnOutageIsReportedDeleted(t *testing.T) {
	replies := make(chan string, 5)
	replies <- `{"items":[]}`
	replies <- `{"metadata":{"resourceVersion":"1"},"items":[{"metadata":{"name":"a"}},{"metadata":{"name":"b"}}]}`
	replies <- `{"type":"ERROR","object":{"code":410}}`
	replies <- `{"metadata":{"resourceVersion":"2"},"items":[{"metadata":{"name":"b"}}]}`
	replies <- `{"type":"ERROR","object":{"code":403}}`
	client := clientOf(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, <-replies) })

	var got []string
	err := Watch(t.Context(), client, "/nodes", nil, func(e Event[Node]) {
		got = append(got, map[EventType]string{Changed: "+", Deleted: "-", Synced: "synced", Lost: "lost"}[e.Type]+e.Key)
	})

	assert.Equal(t, http.StatusForbidden, Code(err))
	assert.Equal(t, []string{"lost", "+a", "+b", "synced", "lost", "+b", "-a", "synced"}, got)
}

func TestARefusalIsExcusedOnlyWhileTheServerStarts(t *testing.T) {
	for name, c := range map[string]struct {
		hasRoles bool
		paths    []string
		fatal    bool
	}{
		"no sign of a start":                   {true, []string{"/nodes"}, true},
		"even the version is refused":          {false, []string{"/nodes"}, false},
		"and still is, after the window":       {false, []string{"/nodes", "/slow"}, true},
		"a late first answer after an outage":  {true, []string{"/down", "/slow"}, false},
		"a late second answer after an outage": {true, []string{"/down", "/nodes", "/slow"}, true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			client := clientOf(t, func(w http.ResponseWriter, r *http.Request) {
				switch {
				case r.URL.Path == "/down":
					panic(http.ErrAbortHandler)
				case r.URL.Path == "/slow":
					time.Sleep(startupWindow)
				case r.URL.Path == versionPath && c.hasRoles:
					return
				}
				w.WriteHeader(http.StatusForbidden)
			})
			var err error
			for _, path := range c.paths {
				err = client.Get(t.Context(), path, nil)
			}
			assert.Equal(t, http.StatusForbidden, Code(err))
			assert.Equal(t, c.fatal, Fatal(err))
		})
	}
}

func TestAnAPIThatAcceptsAndThenHangsIsNotCalledFiltered(t *testing.T) {
	mute, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer mute.Close()
	beforeTLS, err := Connect(Options{Host: "https://" + mute.Addr().String(), APIKey: "s3cret"})
	require.NoError(t, err)
	// A handler that ended with its request could still answer a client that is hanging up.
	for name, client := range map[string]*Client{
		"before the handshake": beforeTLS,
		"before the header":    clientOf(t, func(http.ResponseWriter, *http.Request) { <-t.Context().Done() }),
		"within the body": clientOf(t, func(w http.ResponseWriter, _ *http.Request) {
			_ = http.NewResponseController(w).Flush()
			<-t.Context().Done()
		}),
	} {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		failure := client.Describe(client.Get(ctx, "/nodes", nil))
		cancel()

		var stored Failure
		data, err := json.Marshal(failure)
		require.NoError(t, err)
		require.NoError(t, json.Unmarshal(data, &stored))
		assert.Equal(t, "api.hanging", stored.Finding().ID, name)
		assert.Equal(t, failure.Finding(), stored.Finding(), name)
	}
	assert.Equal(t, "api.filtered", beforeTLS.Describe(&net.OpError{Op: "dial", Err: context.DeadlineExceeded}).ID)
}

func TestBackoffDoublesUpToALimitAndIsSpread(t *testing.T) {
	for failures, least := range map[int]time.Duration{1: 100, 2: 200, 4: 800, 5: 1600, 1000: 1600} {
		seen := map[time.Duration]bool{}
		for range 20 {
			delay := Backoff(failures, nil)
			seen[delay] = true
			assert.InDelta(t, 1.125, float64(delay)/float64(least*time.Millisecond), 0.125, failures)
		}
		assert.Greater(t, len(seen), 1)
	}
}

func TestAPageMayBeLargerThanAReply(t *testing.T) {
	const items = maxReplyBytes>>20 + 2
	item := `{"metadata":{"name":"` + strings.Repeat("a", 1<<20) + `"}}`
	client := clientOf(t, func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"kind":"List","items":[`+item+strings.Repeat(","+item, items-1)+`],"metadata":{"resourceVersion":"1"}}`)
	})

	count := 0
	require.NoError(t, List(t.Context(), client, "/nodes", nil, func(Header) { count++ }))

	assert.Equal(t, items, count)
}

func TestOnlyAWholeListIsAList(t *testing.T) {
	const start = `{"metadata":{"resourceVersion":"1"},"items":`
	for reply, whole := range map[string]bool{
		start + `null}`: true, start + `[{}]}`: true,
		start + `[{}`: false, start + `[{}]`: false, start + `{}}`: false, `null`: false, `[]`: false, `<html>`: false, ``: false,
	} {
		client := clientOf(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, reply) })
		assert.Equal(t, whole, List(t.Context(), client, "/nodes", nil, func(Header) {}) == nil, reply)
	}
}

func TestAPageThatIsTooMuchForTheServerIsAskedForInSmallerOnes(t *testing.T) {
	var limits []string
	client := clientOf(t, func(w http.ResponseWriter, r *http.Request) {
		limits = append(limits, r.URL.Query().Get("limit"))
		w.WriteHeader([]int{http.StatusGatewayTimeout, http.StatusUnauthorized}[len(limits)-1])
	})

	require.Error(t, Watch(t.Context(), client, "/nodes", nil, func(Event[Node]) {}))

	assert.Equal(t, []string{"500", "25"}, limits)
}

func TestKubectlIsLedToTheSameCluster(t *testing.T) {
	t.Chdir("/")
	for want, c := range map[string]struct {
		options  Options
		platform string
	}{
		"kubectl --kubeconfig /a --context b": {Options{Kubeconfig: "a", Context: "b"}, distro.PlatformKubernetes},
		"env KUBECONFIG=/a:/b kubectl":        {Options{Kubeconfig: "/a:b"}, distro.PlatformKubernetes},
		"oc --config /a":                      {Options{Kubeconfig: "/a"}, distro.PlatformOpenShift3},
		"oc --kubeconfig /a":                  {Options{Kubeconfig: "/a"}, distro.PlatformOpenShift4},
		"kubectl --server https://api":        {Options{Host: "api", APIKey: "s3cret"}, distro.PlatformKubernetes},
	} {
		client := &Client{kubectl: c.options.kubectl("https://api")}
		assert.Equal(t, want, strings.Join(client.Kubectl(c.platform), " "))
	}
}

func TestOnlyANameThatDoesNotResolveIsCalledUnresolved(t *testing.T) {
	client := clientOf(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok") })
	_, err := client.Text(t.Context(), "/healthz")
	require.NoError(t, err)

	unresolved := &net.OpError{Op: "dial", Err: &net.DNSError{Err: "no such host", Name: "api.example.com", IsNotFound: true}}
	assert.Equal(t, "api.unresolved", client.Describe(unresolved).Finding().ID)
	assert.Equal(t, "api.refused", client.Describe(&net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}).Finding().ID)
}
