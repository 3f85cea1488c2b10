// Package renew tests the renewal service as a process, against real API servers. tests/machines installs it under systemd.
package renew

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodejoin/tests/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }

const entries = "/api/v1/namespaces/nodejoin/configmaps"

// account is the service's. Here it shows a certificate with its name, since no controller makes tokens.
var account = lab.ServiceAccount("nodejoin", "nodejoin-renewals")

type service struct {
	socket, journalFile string
}

func startService(t *testing.T, kubeconfig string, flags ...string) service {
	// A socket's path is short, so it cannot hold the test's name.
	folder, err := os.MkdirTemp("", "renew")
	require.NoError(t, err)
	s := service{socket: filepath.Join(folder, "socket"), journalFile: filepath.Join(folder, "journal")}
	journal, err := os.Create(s.journalFile)
	require.NoError(t, err)
	cmd := exec.Command(lab.Binary(t), append([]string{"renew", "--kubeconfig", kubeconfig, "--socket", s.socket}, flags...)...)
	cmd.Stdout, cmd.Stderr = journal, journal
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		assert.NoError(t, cmd.Process.Signal(os.Interrupt))
		assert.NoError(t, cmd.Wait())
		if t.Failed() {
			t.Log(s.journal(t))
		}
		journal.Close()
		os.RemoveAll(folder)
	})
	return s
}

func (s service) journal(t *testing.T) string {
	text, err := os.ReadFile(s.journalFile)
	require.NoError(t, err)
	return string(text)
}

func (s service) awaitJournal(t *testing.T, text string) {
	t.Helper()
	lab.Eventually(t, "the journal to say "+text, func() error { return holds(s.journal(t), text) })
}

func (s service) awaitHealth(t *testing.T, text string) {
	t.Helper()
	lab.Eventually(t, "the check to say "+text, func() error {
		out, err := exec.Command(lab.Binary(t), "renew", "--check", "--socket", s.socket).Output()
		assert.Equal(t, strings.HasPrefix(string(out), "Healthy"), err == nil, "%s", out)
		return holds(string(out), text)
	})
}

func holds(text, part string) error {
	if !strings.Contains(text, part) {
		return fmt.Errorf("it says %q", text)
	}
	return nil
}

func fillRoster(t *testing.T, cluster *lab.Cluster, nodes ...lab.Object) lab.Object {
	t.Helper()
	result := lab.RunModule(t, "renewal_roster", lab.Object{"kubeconfig": cluster.AdminKubeconfig, "nodes": nodes})
	require.False(t, result.Bool("failed"), result.String())
	return result
}

func renewal(node string, sans ...string) lab.CSR {
	return lab.CSR{Node: node, Serving: true, SANs: append(sans, node)}
}

func onBothVersions(t *testing.T, test func(*testing.T, *lab.Cluster)) {
	t.Parallel()
	for _, version := range lab.Versions {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			test(t, lab.NewCluster(t, lab.ClusterOptions{Version: version}))
		})
	}
}

// The steps share one cluster and one roster, and so run in order.
func TestTheService(t *testing.T) {
	onBothVersions(t, func(t *testing.T, cluster *lab.Cluster) {
		t.Run("the roster is written once", func(t *testing.T) { rosterIsWrittenOnce(t, cluster) })
		kubeconfig, port := cluster.Kubeconfig(t, account), map[string]string{"1.9": "9809", "1.34": "9810"}[cluster.Version]
		services := []service{startService(t, kubeconfig, "--metrics-port", port), startService(t, kubeconfig), startService(t, kubeconfig)}
		for _, s := range services {
			s.awaitHealth(t, "Healthy, with 3 nodes")
		}
		t.Run("three at once approve each request once", func(t *testing.T) { eachIsApprovedOnce(t, cluster, services) })
		t.Run("only a listed node's own request is approved", func(t *testing.T) { othersStayPending(t, cluster, services) })
		t.Run("a flood holds nobody up", func(t *testing.T) { floodHoldsNobodyUp(t, cluster, services[0]) })
		t.Run("a bad roster approves nothing", func(t *testing.T) { badRosterApprovesNothing(t, cluster, services, port) })
		t.Run("it outlasts the API server", func(t *testing.T) {
			cluster.StopAPIServer()
			services[0].awaitHealth(t, "refuses connections")
			cluster.StartAPIServer(t)
			cluster.AwaitCSR(t, cluster.FileCSR(t, renewal("cloud1.example.com")), lab.Issued)
			services[0].awaitHealth(t, "Healthy")
		})
		t.Run("it follows its CA file", func(t *testing.T) { caFileIsFollowed(t, cluster) })
		t.Run("removal leaves it no permission", func(t *testing.T) { removalRevokes(t, cluster, services[0]) })
	})
}

func eachIsApprovedOnce(t *testing.T, cluster *lab.Cluster, services []service) {
	var requests []string
	for range 5 {
		for _, request := range []lab.CSR{renewal("worker1.example.com", "192.0.2.11"), {Node: "worker2.example.com", As: lab.Node("worker2.example.com")}} {
			requests = append(requests, cluster.FileCSR(t, request))
			cluster.AwaitCSR(t, requests[len(requests)-1], lab.Issued)
		}
	}
	for _, request := range requests {
		journals := ""
		lab.Eventually(t, "an approval in a journal", func() error {
			journals = services[0].journal(t) + services[1].journal(t) + services[2].journal(t)
			return holds(journals, "Approved "+request)
		})
		assert.Equal(t, 1, strings.Count(journals, "Approved "+request))
		assert.Len(t, cluster.Get(t, cluster.CSRPath(request)).Objects("status", "conditions"), 1)
	}
}

func othersStayPending(t *testing.T, cluster *lab.Cluster, services []service) {
	bootstrap := cluster.FileCSR(t, lab.CSR{Node: "worker1.example.com"})
	refused := map[string]string{
		cluster.FileCSR(t, renewal("worker1.example.com", "bank.example.org")):                     "nodejoin_extra_sans",
		cluster.FileCSR(t, renewal("worker2.example.com", "192.0.2.11")):                           "protected_san",
		cluster.FileCSR(t, lab.CSR{Node: "worker2.example.com", Serving: true, As: lab.Bootstrap}): "serving_requestor",
		cluster.FileCSR(t, renewal("unlisted.example.com")):                                        "not on the roster",
	}
	for request := range refused {
		for _, s := range services {
			s.awaitJournal(t, request)
		}
	}
	var events []lab.Object
	lab.Eventually(t, "an Event for each refusal", func() error {
		events = cluster.Get(t, "/api/v1/namespaces/default/events?fieldSelector=reason=CertificateRequestRefused").Objects("items")
		return holds(fmt.Sprint(len(events) >= len(refused)), "true")
	})
	require.Len(t, events, len(refused))
	for request, why := range refused {
		assert.Equal(t, 1, strings.Count(services[0].journal(t), "("+request+","))
		assert.True(t, slices.ContainsFunc(events, func(e lab.Object) bool {
			message := e.Text("message")
			return strings.Contains(message, request) && strings.Contains(message, why) && strings.HasPrefix(message, e.Text("involvedObject", "name"))
		}), "no Event says %q of %s", why, request)
		assert.Equal(t, lab.Pending, cluster.CSRState(t, request))
	}
	assert.Equal(t, lab.Pending, cluster.CSRState(t, bootstrap))
}

func floodHoldsNobodyUp(t *testing.T, cluster *lab.Cluster, s service) {
	for range 100 {
		cluster.FileCSR(t, lab.CSR{Node: "cloud1.example.com", Serving: true, As: lab.User("developer")})
	}
	cluster.AwaitCSR(t, cluster.FileCSR(t, renewal("cloud1.example.com")), lab.Issued)
	s.awaitJournal(t, `found "developer"`)
	assert.Less(t, strings.Count(s.journal(t), `found "developer"`), 5)
}

func scrape(t *testing.T, url string) (int, string) {
	reply, err := http.Get(url)
	require.NoError(t, err)
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	require.NoError(t, err)
	return reply.StatusCode, string(body)
}

func badRosterApprovesNothing(t *testing.T, cluster *lab.Cluster, services []service, port string) {
	const entry = entries + "/worker2.example.com"
	cluster.Patch(t, entry, `{"data":{"format":"2"}}`)
	for _, s := range services {
		s.awaitHealth(t, "a newer nodejoin wrote it")
	}
	request := cluster.FileCSR(t, renewal("worker1.example.com"))
	overwrite := lab.RunModule(t, "renewal_roster", lab.Object{"kubeconfig": cluster.AdminKubeconfig, "nodes": "worker2.example.com"})
	assert.Contains(t, overwrite.Text("msg"), "is left as it is")
	cluster.Patch(t, entry, `{"data":{"format":"1","addresses":"<html>"}}`)
	for _, s := range services {
		s.awaitHealth(t, "worker2.example.com is damaged")
	}
	code, _ := scrape(t, "http://127.0.0.1:"+port+"/healthz")
	assert.Equal(t, http.StatusServiceUnavailable, code)
	require.Equal(t, lab.Pending, cluster.CSRState(t, request))

	cluster.Delete(t, entry)

	cluster.AwaitCSR(t, request, lab.Issued)
	services[0].awaitHealth(t, "Healthy, with 2 nodes")
	_, metrics := scrape(t, "http://127.0.0.1:"+port+"/metrics")
	for _, line := range []string{"healthy 1", "roster_nodes 2", `refused_total{rule="unknown_san"} 1`} {
		assert.Contains(t, metrics, "\nnodejoin_renewals_"+line+"\n")
	}
}

func caFileIsFollowed(t *testing.T, cluster *lab.Cluster) {
	caFile, kubeconfig := filepath.Join(t.TempDir(), "ca.crt"), filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, os.WriteFile(caFile, []byte(lab.NewAuthority(t, "earlier").Cert), 0o600))
	text := regexp.MustCompile(`certificate-authority-data("?): *"?[A-Za-z0-9+/=]+"?`).
		ReplaceAllString(cluster.KubeconfigText(t, account), `certificate-authority$1: "`+caFile+`"`)
	require.NoError(t, os.WriteFile(kubeconfig, []byte(text), 0o600))
	s := startService(t, kubeconfig)
	s.awaitHealth(t, "does not chain")

	require.NoError(t, os.WriteFile(caFile, []byte(cluster.CA.Cert), 0o600))

	s.awaitHealth(t, "Healthy")
}
