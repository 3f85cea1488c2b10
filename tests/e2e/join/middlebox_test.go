package join

import (
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"nodejoin/tests/lab"
)

// A fault handles a request in the real API server's place, or calls api to pass it on.
type fault func(w http.ResponseWriter, r *http.Request, api http.Handler)

// through puts a fault between the module and the cluster, and returns the arguments that lead through it.
func through(t *testing.T, cluster *lab.Cluster, f fault) lab.Object {
	target, err := url.Parse(cluster.URL)
	require.NoError(t, err)
	admin := cluster.Credentials(t, lab.Admin)
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: cluster.CA.Pool(), Certificates: []tls.Certificate{admin.TLS(t)}}}
	t.Cleanup(transport.CloseIdleConnections)
	api := &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }, Transport: transport,
		FlushInterval: -1, ErrorLog: log.New(io.Discard, "", 0),
	}
	address := lab.NewAddress(t).String()
	certificate := cluster.CA.Issue(t, lab.Certificate{CommonName: "middlebox", SANs: []string{address}})
	listener, err := tls.Listen("tcp", net.JoinHostPort(address, "443"), &tls.Config{Certificates: []tls.Certificate{certificate.TLS(t)}})
	require.NoError(t, err)
	lab.Serve(t, listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { f(w, r, api) }))
	return lab.Object{"kubeconfig": saveKubeconfig(t, lab.KubeconfigFor("https://"+address, cluster.CA.Cert, admin))}
}

func saveKubeconfig(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func isWatch(r *http.Request, resource string) bool {
	return r.URL.Query().Has("watch") && strings.HasSuffix(r.URL.Path, resource)
}

func isApproval(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, "/approval") }

// goSilent answers with a header, and then with nothing for as long as the client stays.
func goSilent(w http.ResponseWriter, r *http.Request) {
	_ = http.NewResponseController(w).Flush()
	<-r.Context().Done()
}
