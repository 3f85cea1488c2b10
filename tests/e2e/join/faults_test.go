package join

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodejoin/tests/lab"
)

func TestANodeJoinsThroughEachFaultOfTheAPI(t *testing.T) {
	t.Parallel()
	// An injection applies its fault to the first few requests that match.
	type injection struct {
		times   int32
		matches func(*http.Request) bool
		fault   fault
	}
	requestWatch := func(r *http.Request) bool { return isWatch(r, "certificatesigningrequests") }
	status := func(code int) fault {
		return func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
			w.WriteHeader(code)
			fmt.Fprintf(w, `{"kind":"Status","code":%d,"message":"injected"}`, code)
		}
	}
	for name, in := range map[string]injection{
		"watch cut": {3, requestWatch, func(w http.ResponseWriter, r *http.Request, api http.Handler) {
			ctx, cancel := context.WithTimeout(r.Context(), 20*time.Millisecond)
			defer cancel()
			api.ServeHTTP(w, r.WithContext(ctx))
		}},
		"watch silent": {1, requestWatch, func(w http.ResponseWriter, r *http.Request, _ http.Handler) { goSilent(w, r) }},
		"watch expired": {2, requestWatch, func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
			_, _ = io.WriteString(w, `{"type":"ERROR","object":{"kind":"Status","code":410,"message":"too old resource version"}}`)
		}},
		"watch gone":        {2, requestWatch, status(http.StatusGone)},
		"conflict":          {3, isApproval, status(http.StatusConflict)},
		"approval fails":    {3, isApproval, status(http.StatusInternalServerError)},
		"no API behind yet": {5, func(*http.Request) bool { return true }, status(http.StatusServiceUnavailable)},
		"a web page": {2, func(r *http.Request) bool { return r.URL.Path == "/api/v1/nodes" }, func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
			_, _ = io.WriteString(w, "<html>Sign in</html>")
		}},
		"answer to an approval lost": {2, isApproval, func(_ http.ResponseWriter, r *http.Request, api http.Handler) {
			api.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cluster, node := lab.SharedCluster(t, "1.34"), newName()
			var matched atomic.Int32
			args := through(t, cluster, func(w http.ResponseWriter, r *http.Request, api http.Handler) {
				if in.matches(r) && matched.Add(1) <= in.times {
					in.fault(w, r, api)
					return
				}
				api.ServeHTTP(w, r)
			})
			cluster.SimulateKubelet(t, lab.SimOptions{Name: node}).ClientCSR(t)

			result := approve(t, cluster, []string{node}, args)

			requireJoined(t, result, node)
			assert.Equal(t, []string{"client", "serving"}, column(result.Objects("approved"), "kind"))
			assert.GreaterOrEqual(t, matched.Load(), in.times)
		})
	}
}

func TestARetriedApprovalThatTheWatchShowsFirstIsReportedOnce(t *testing.T) {
	t.Parallel()
	cluster, node := lab.SharedCluster(t, "1.34"), newName()
	var approvals atomic.Int32
	servingSeen := make(chan struct{})
	args := through(t, cluster, func(w http.ResponseWriter, r *http.Request, api http.Handler) {
		if !isApproval(r) {
			api.ServeHTTP(w, r)
			return
		}
		switch approvals.Add(1) {
		case 1:
			w.WriteHeader(http.StatusInternalServerError)
		case 2:
			answer := httptest.NewRecorder()
			api.ServeHTTP(answer, r)
			<-servingSeen
			_, _ = answer.Body.WriteTo(w)
		case 3:
			close(servingSeen)
			fallthrough
		default:
			api.ServeHTTP(w, r)
		}
	})
	cluster.SimulateKubelet(t, lab.SimOptions{Name: node})

	result := approve(t, cluster, []string{node}, args)

	requireJoined(t, result, node)
	assert.Equal(t, []string{"client", "serving"}, column(result.Objects("approved"), "kind"))
}

func TestRetryAfterIsHonoured(t *testing.T) {
	t.Parallel()
	cluster, node := lab.SharedCluster(t, "1.34"), newName()
	var notBefore atomic.Int64
	var early atomic.Bool
	args := through(t, cluster, func(w http.ResponseWriter, r *http.Request, api http.Handler) {
		if isApproval(r) && notBefore.CompareAndSwap(0, time.Now().Add(2*time.Second).UnixNano()) {
			w.Header().Set("Retry-After", "2")
			w.WriteHeader(http.StatusTooManyRequests)
			return
		}
		if isApproval(r) && time.Now().UnixNano() < notBefore.Load() {
			early.Store(true)
		}
		api.ServeHTTP(w, r)
	})
	cluster.SimulateKubelet(t, lab.SimOptions{Name: node})

	requireJoined(t, approve(t, cluster, []string{node}, args), node)
	assert.False(t, early.Load())
}

func TestListsAreReadToTheLastPage(t *testing.T) {
	onBothVersions(t, func(t *testing.T, cluster *lab.Cluster) {
		node := newName()
		for range 3 {
			cluster.FileCSR(t, lab.CSR{Node: newName()})
		}
		last := cluster.FileCSR(t, lab.CSR{Node: node, Name: "zzz-" + node})
		var pages atomic.Int32
		args := through(t, cluster, func(w http.ResponseWriter, r *http.Request, api http.Handler) {
			r.URL.RawQuery = strings.Replace(r.URL.RawQuery, "limit=500", "limit=3", 1)
			// The list's snapshot expires once, part of the way through.
			if r.URL.Query().Has("continue") && pages.Add(1) == 1 {
				w.WriteHeader(http.StatusGone)
				return
			}
			api.ServeHTTP(w, r)
		})
		run := startApprove(t, cluster, []string{node}, args)

		cluster.AwaitCSR(t, last, lab.Issued)
		assert.Greater(t, pages.Load(), int32(1))

		require.NoError(t, run.Cmd.Process.Signal(syscall.SIGTERM))
		result := run.Wait(t)
		assert.Contains(t, result.Text("msg"), "csr_approve was interrupted")
		assert.Equal(t, []string{last}, column(result.Objects("approved"), "csr"))
	})
}

func TestARequestSwappedBetweenJudgingAndApprovingIsNotApproved(t *testing.T) {
	onBothVersions(t, func(t *testing.T, cluster *lab.Cluster) {
		node := newName()
		request := cluster.FileCSR(t, lab.CSR{Node: node})
		judged, swapped := make(chan struct{}), make(chan struct{})
		announce := sync.OnceFunc(func() { close(judged) })
		args := through(t, cluster, func(w http.ResponseWriter, r *http.Request, api http.Handler) {
			if isApproval(r) {
				announce()
				<-swapped
			}
			api.ServeHTTP(w, r)
		})
		args["timeout"] = 0
		run := startApprove(t, cluster, []string{node}, args)

		<-judged
		cluster.Delete(t, cluster.CSRPath(request))
		cluster.FileCSR(t, lab.CSR{Node: node, Name: request, As: lab.User("developer")})
		close(swapped)
		result := run.Wait(t)

		assert.Empty(t, result.Objects("approved"))
		assert.Equal(t, []string{"client_requestor"}, column(result.Objects("refused"), "rule"))
		assert.Equal(t, lab.Pending, cluster.CSRState(t, request))
	})
}

func TestASilentWatchOfNodesDoesNotHideALiveNode(t *testing.T) {
	t.Parallel()
	cluster, node := lab.SharedCluster(t, "1.34"), newName()
	listed := make(chan struct{})
	announce := sync.OnceFunc(func() { close(listed) })
	args := through(t, cluster, func(w http.ResponseWriter, r *http.Request, api http.Handler) {
		if isWatch(r, "nodes") {
			announce()
			goSilent(w, r)
			return
		}
		api.ServeHTTP(w, r)
	})
	run := startApprove(t, cluster, []string{node}, args)
	<-listed
	cluster.SimulateKubelet(t, lab.SimOptions{Name: node, HasClientCertificate: true, Serving: lab.CASigned}).AwaitJoined(t)
	intruder := cluster.FileCSR(t, lab.CSR{Node: node})

	result := run.Wait(t)

	assert.Equal(t, []string{"existing_node"}, column(result.Objects("refused"), "rule"))
	assert.Equal(t, lab.Pending, cluster.CSRState(t, intruder))
}

func TestAKubeletThatAnswersLikeTheAPIHoldsUpNoOtherNode(t *testing.T) {
	onBothVersions(t, func(t *testing.T, cluster *lab.Cluster) {
		odd, late := newName(), newName()
		asked := make(chan struct{})
		announce := sync.OnceFunc(func() { close(asked) })
		args := through(t, cluster, func(w http.ResponseWriter, r *http.Request, api http.Handler) {
			if r.URL.Path != "/api/v1/nodes/"+odd+"/proxy/healthz" {
				api.ServeHTTP(w, r)
				return
			}
			w.WriteHeader(http.StatusForbidden)
			_, _ = io.WriteString(w, `{"kind":"Status","code":403,"message":"not today"}`)
			announce()
		})
		cluster.SimulateKubelet(t, lab.SimOptions{Name: odd, HasClientCertificate: true, Serving: lab.CASigned}).AwaitJoined(t)
		run := startApprove(t, cluster, []string{odd, late}, args)
		<-asked

		cluster.SimulateKubelet(t, lab.SimOptions{Name: late}).AwaitJoined(t)

		require.NoError(t, run.Cmd.Process.Signal(syscall.SIGTERM))
		result := run.Wait(t)
		assert.NotContains(t, column(result.Objects("findings"), "id"), "api.forbidden")
		assert.Regexp(t, odd+`[^"]*HTTP 403: not today`, result.String())
	})
}

func TestTwoApproversShareTheWork(t *testing.T) {
	onBothVersions(t, func(t *testing.T, cluster *lab.Cluster) {
		var nodes []string
		for range 8 {
			nodes = append(nodes, newName())
		}
		runs := []*lab.ModuleRun{startApprove(t, cluster, nodes, nil), startApprove(t, cluster, nodes, nil)}
		for _, node := range nodes {
			cluster.SimulateKubelet(t, lab.SimOptions{Name: node, StartAfter: 500 * time.Millisecond})
		}
		var approved []string
		for _, run := range runs {
			result := run.Wait(t)
			requireJoined(t, result, nodes...)
			approved = append(approved, column(result.Objects("approved"), "csr")...)
		}
		assert.Len(t, approved, 2*len(nodes))
	})
}

func TestANodeJoinsThroughAnAPIThatTakesSixSecondsForEachCall(t *testing.T) {
	t.Parallel()
	cluster, node := lab.SharedCluster(t, "1.34"), newName()
	args := through(t, cluster, func(w http.ResponseWriter, r *http.Request, api http.Handler) {
		pause(r.Context(), 6*time.Second)
		api.ServeHTTP(w, r)
	})
	cluster.SimulateKubelet(t, lab.SimOptions{Name: node}).ClientCSR(t)

	requireJoined(t, approve(t, cluster, []string{node}, args), node)
}
