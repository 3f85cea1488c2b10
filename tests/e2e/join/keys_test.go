package join

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"net/http"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodejoin/tests/lab"
)

func newKey(t *testing.T) (key *ecdsa.PrivateKey, fingerprint string) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	der, err := x509.MarshalPKIXPublicKey(key.Public())
	require.NoError(t, err)
	digest := sha256.Sum256(der)
	return key, hex.EncodeToString(digest[:])
}

func fromNow(d time.Duration) string { return time.Now().Add(d).Format(time.RFC3339) }

var lookOnce = lab.Object{"timeout": 0}

// runRemedy runs the commands of a finding's remedy, as they are given.
func runRemedy(t *testing.T, cluster *lab.Cluster, f lab.Object) {
	kubectl := lab.Tool(t, map[string]string{"1.9": "kubernetes-1.9", "1.34": "kubectl-1.34"}[cluster.Version], "kubectl")
	for _, step := range f.Objects("remedy") {
		if argv := step.Texts("argv"); len(argv) > 0 {
			require.Equal(t, "kubectl", argv[0])
			cmd := exec.Command(kubectl, argv[1:]...)
			cmd.Env = []string{"HOME=" + t.TempDir()}
			out, err := cmd.CombinedOutput()
			require.NoError(t, err, "%s", out)
		}
	}
}

func TestOfTwoKeysTheEvidencePicksOneOrNoneAndTheLoserIsReported(t *testing.T) {
	onBothVersions(t, func(t *testing.T, cluster *lab.Cluster) {
		unknown, onDisk, running, tied := newName(), newName(), newName(), newName()
		key, fingerprint := newKey(t)
		first, second := map[string]string{}, map[string]string{}
		for _, node := range []string{unknown, onDisk, running} {
			first[node] = cluster.FileCSR(t, lab.CSR{Node: node, Key: key})
		}
		nextSecond()
		for _, node := range []string{unknown, onDisk, running} {
			second[node] = cluster.FileCSR(t, lab.CSR{Node: node})
		}
		filedAt := func(name string) string {
			return cluster.Get(t, cluster.CSRPath(name)).Text("metadata", "creationTimestamp")
		}
		for second[tied] = cluster.FileCSR(t, lab.CSR{Node: tied}); first[tied] == "" || filedAt(first[tied]) != filedAt(second[tied]); {
			first[tied], second[tied] = second[tied], cluster.FileCSR(t, lab.CSR{Node: tied})
		}
		nodes := []any{unknown, tied, lab.Object{"name": onDisk, "pending_keys": fingerprint}, lab.Object{"name": running, "kubelet_started": fromNow(-time.Minute)}}

		result := approve(t, cluster, nodes, lookOnce)

		assert.ElementsMatch(t, []string{second[unknown], first[onDisk]}, column(result.Objects("approved"), "csr"))
		assert.ElementsMatch(t, []string{first[running], second[running], first[tied], second[tied], second[onDisk]}, column(result.Objects("refused"), "csr"))
		assert.Contains(t, result.String(), "and lost: "+first[unknown])
		assert.Equal(t, "csr.rival_key", findingFor(t, result, running).Text("id"))

		runRemedy(t, cluster, findingFor(t, result, running))
		cluster.SimulateKubelet(t, lab.SimOptions{Name: running})
		requireJoined(t, approve(t, cluster, nodes[3:], nil), running)
	})
}

func TestASecondKeyIsRefusedWhileTheFirstIsApprovedAndUnused(t *testing.T) {
	onBothVersions(t, func(t *testing.T, cluster *lab.Cluster) {
		name := newName()
		first := cluster.FileCSR(t, lab.CSR{Node: name})
		run := startWatched(t, cluster, []string{name}, nil)
		cluster.AwaitCSR(t, first, lab.Issued)
		second := cluster.SimulateKubelet(t, lab.SimOptions{Name: name}).ClientCSR(t)
		run.awaitProgress(t, "refused: "+name)
		require.NoError(t, run.Cmd.Process.Kill())
		<-run.Done()

		again := approve(t, cluster, []string{name}, lookOnce)
		assert.Equal(t, []string{"rival_key"}, column(again.Objects("refused"), "rule"))
		require.Equal(t, lab.Pending, cluster.CSRState(t, second))

		runRemedy(t, cluster, findingFor(t, again, name))
		requireJoined(t, approve(t, cluster, []string{name}, nil), name)
	})
}

func TestARequestThatNoKubeletAwaitsIsLeftAlone(t *testing.T) {
	onBothVersions(t, func(t *testing.T, cluster *lab.Cluster) {
		const day = 24 * time.Hour
		restarted, skewed, reusing, wiped := newName(), newName(), newName(), newName()
		key, fingerprint := newKey(t)
		_, other := newKey(t)
		cluster.FileCSR(t, lab.CSR{Node: restarted})
		cluster.FileCSR(t, lab.CSR{Node: wiped, Name: "node-csr-" + wiped})
		want := []string{cluster.FileCSR(t, lab.CSR{Node: skewed}), cluster.FileCSR(t, lab.CSR{Node: reusing, Name: "node-csr-" + reusing, Key: key})}

		result := approve(t, cluster, []lab.Object{
			{"name": restarted, "kubelet_started": fromNow(day)},
			{"name": skewed, "kubelet_started": fromNow(day - time.Hour), "clock": fromNow(day)},
			{"name": reusing, "kubelet_started": fromNow(day), "pending_keys": fingerprint},
			{"name": wiped, "kubelet_started": fromNow(day), "pending_keys": other},
		}, lookOnce)

		assert.ElementsMatch(t, want, column(result.Objects("approved"), "csr"))
		for _, node := range []string{restarted, wiped} {
			assert.Equal(t, "csr.abandoned", findingFor(t, result, node).Text("id"))
			assert.Equal(t, "no_request", result.Text("nodes", node))
		}
	})
}

func TestASupersededRequestStaysSoOnceTheApprovedOneIsCleanedAway(t *testing.T) {
	onBothVersions(t, func(t *testing.T, cluster *lab.Cluster) {
		joined, gone, reusing := newName(), newName(), newName()
		superseded := cluster.FileCSR(t, lab.CSR{Node: joined, Name: "node-csr-" + joined})
		cluster.FileCSR(t, lab.CSR{Node: gone})
		awaited := cluster.FileCSR(t, lab.CSR{Node: reusing, Name: "node-csr-" + reusing})
		nextSecond()
		kubelet := cluster.SimulateKubelet(t, lab.SimOptions{Name: joined, Serving: lab.NotServing})
		kubelet.Join(t)
		cluster.Delete(t, cluster.CSRPath(kubelet.ClientCSR(t)))
		markDown(t, cluster, joined)
		// The server's clock is the one that counts, and here it says that hours have passed.
		args := through(t, cluster, func(w http.ResponseWriter, r *http.Request, api http.Handler) {
			w.Header().Set("Date", time.Now().Add(3*time.Hour).UTC().Format(http.TimeFormat))
			api.ServeHTTP(w, r)
		})
		args["rejoin"], args["timeout"] = true, 0

		result := approve(t, cluster, []string{joined, gone, reusing}, args)

		assert.Equal(t, []string{awaited}, column(result.Objects("approved"), "csr"))
		assert.Equal(t, "csr.abandoned", findingFor(t, result, gone).Text("id"))
		assert.Contains(t, result.String(), "and lost: "+superseded)
	})
}
