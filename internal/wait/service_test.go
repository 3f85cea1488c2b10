package wait

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodejoin/internal/dnsprobe"
	"nodejoin/internal/kube"
)

// served returns a service whose nth answer is written by reply.
func served(t *testing.T, reply func(n int32, w http.ResponseWriter)) Service {
	t.Helper()
	var count atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { reply(count.Add(1), w) }))
	t.Cleanup(server.Close)
	address, err := url.Parse(server.URL + "/healthz")
	require.NoError(t, err)
	return Service{URL: address}
}

func TestAURLIsHealthyOnlyIfEveryAnswerIs(t *testing.T) {
	for want, reply := range map[string]func(int32, http.ResponseWriter){
		`HTTP 500: \[-\]etcd failed`: func(n int32, w http.ResponseWriter) {
			if n%3 == 0 {
				http.Error(w, "[+]ping ok\n[-]etcd failed\n", http.StatusInternalServerError)
			}
		},
		`HTTP 200: \[-\]x \{ \{ 1 }} \\x1b\[2J --token=\*+\.`: func(_ int32, w http.ResponseWriter) { fmt.Fprint(w, "[-]x {{ 1 }} \x1b[2J --token=s3cr3t") },
		`HTTP 302\.`: func(_ int32, w http.ResponseWriter) {
			w.Header().Set("Location", "/login")
			w.WriteHeader(http.StatusFound)
		},
		`HTTP 503: <html>(x|\.| ){100,160} Read`: func(_ int32, w http.ResponseWriter) {
			http.Error(w, "<html>"+strings.Repeat("x", 1<<20), http.StatusServiceUnavailable)
		},
	} {
		outcome, err := served(t, reply).Wait(t.Context())
		require.NoError(t, err)
		require.True(t, outcome.Failed, want)
		assert.Regexp(t, want, outcome.Findings[0].Sentence())
	}
}

func TestAWaitEndsWhenAllIsReadyAndLogsEachChangeOnce(t *testing.T) {
	s := served(t, func(n int32, w http.ResponseWriter) {
		if n <= 2 {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	var lines []string
	s.Config = Config{Timeout: time.Hour, FailFast: true, Progress: func(line string) { lines = append(lines, line) }}

	outcome, err := s.Wait(t.Context())

	require.NoError(t, err)
	assert.False(t, outcome.Failed)
	assert.Equal(t, []string{"0 of 1 target ready; service.unhealthy: " + s.URL.String(), "1 of 1 target ready"}, lines)
}

func TestAnInterruptedWaitSaysWhereItStood(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	s := served(t, func(_ int32, w http.ResponseWriter) { w.WriteHeader(http.StatusServiceUnavailable) })
	s.Config = Config{Timeout: time.Hour, Progress: func(string) { cancel() }}
	_, err := s.Wait(ctx)
	assert.ErrorContains(t, err, "interrupted while waiting: 0 of 1 target ready; service.unhealthy")
}

func TestTheHostNamesThatAPodIsGiven(t *testing.T) {
	pod := objects[kube.Pod](t, `spec:
  hostAliases: [{hostnames: [aliased.example.com]}]
  containers:
  - command: [sh, -c, "run --db=db1:5432,db2:5432 --config=/etc/app.yaml --version=1.2"]
    args: [--etcd-servers, "https://Etcd1.example.com:2379,https://192.0.2.1:2379,https://me:s3cr3t@etcd2.example.com", "http://localhost:80"]
    env: [{name: A, value: "https://aliased.example.com"}, {name: B, value: "https://kubernetes.default.svc"}, {name: C, value: "cache.example.com:6379"}]`).items[""]
	assert.Equal(t, []string{"db1", "db2", "etcd1.example.com", "etcd2.example.com", "cache.example.com"}, namesIn(pod.Spec))
}

func TestOnlyAPodWithClusterDNSSearchesFirst(t *testing.T) {
	conf := dnsprobe.ParseConfig("search cluster.local k8s.example.com\n")
	for spec, searches := range map[string]bool{
		"": true, "hostNetwork: true": false, "hostNetwork: true, dnsPolicy: ClusterFirstWithHostNet": true, "dnsPolicy: Default": false,
		`dnsConfig: {options: [{name: ndots, value: "1"}]}`: false, "dnsPolicy: None": false,
	} {
		first := podResolver(objects[kube.Pod](t, "spec: {"+spec+"}").items[""].Spec, conf, "cluster.local").Candidates("node1.k8s.example.com")[0]
		assert.Equal(t, searches, first == "node1.k8s.example.com.k8s.example.com", spec)
	}
}
