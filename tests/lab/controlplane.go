package lab

import (
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
)

func (c *Cluster) file(name string) string { return filepath.Join(c.dir, name) }

func (c *Cluster) writeCredentials(t T) {
	t.Helper()
	sans := []string{
		c.Address.String(), "127.0.0.1", "10.96.0.1", "localhost",
		"kubernetes", "kubernetes.default", "kubernetes.default.svc", "kubernetes.default.svc.cluster.local",
	}
	if c.options.Host != nil {
		sans = append(sans, strings.ToLower(c.options.Host.Hostname()))
	}
	for name, pair := range map[string]KeyPair{
		"ca":             c.CA.KeyPair,
		"apiserver":      c.CA.Issue(t, Certificate{CommonName: "kube-apiserver", SANs: append(sans, c.options.SANs...)}),
		"kubelet-client": c.CA.Issue(t, Certificate{CommonName: "kube-apiserver-kubelet-client", Organizations: []string{mastersGroup}}),
	} {
		saveFile(t, c.dir, name+".crt", pair.Cert)
		saveFile(t, c.dir, name+".key", pair.Key)
	}
	saveFile(t, c.dir, "signer.conf", c.KubeconfigText(t, User("lab:signer", mastersGroup)))
}

// launch ties a part to the cluster's lifetime, since a subtest may be the one to restart it.
func (c *Cluster) launch(t T, tool, program string, flags []string) *Daemon {
	t.Helper()
	return c.options.Host.StartDaemon(withCleanup{t, c.atStop}, c.file(program+".log"), Tool(t, tool, program), flags...)
}

// etcdURL avoids etcd's usual ports, which a test may want for itself on the same host.
func (c *Cluster) etcdURL(port int) string {
	if c.options.Host != nil {
		return fmt.Sprintf("http://127.0.0.1:%d", port)
	}
	return fmt.Sprintf("http://%v:%d", c.Address, port)
}

const etcdClientPort, etcdPeerPort = 12379, 12380

func (c *Cluster) startEtcd(t T) {
	t.Helper()
	clients, peers := c.etcdURL(etcdClientPort), c.etcdURL(etcdPeerPort)
	etcd := c.launch(t, "etcd", "etcd", []string{
		"--data-dir=" + c.file("etcd"), "--unsafe-no-fsync", "--logger=zap", "--log-level=error",
		"--heartbeat-interval=20", "--election-timeout=100",
		"--listen-client-urls=" + clients, "--advertise-client-urls=" + clients,
		"--listen-peer-urls=" + peers, "--initial-advertise-peer-urls=" + peers, "--initial-cluster=default=" + peers,
	})
	probe := &Client{url: clients, http: &http.Client{
		Transport: &http.Transport{DialContext: c.options.Host.Dial, DisableKeepAlives: true},
	}}
	etcd.Await(t, "etcd", func() error {
		_, err := probe.Do(http.MethodGet, "/health", nil)
		return err
	})
}

// StartAPIServer starts the API server after StopAPIServer, and returns once it is healthy.
func (c *Cluster) StartAPIServer(t T) {
	t.Helper()
	c.apiServer = c.launch(t, "kubernetes-"+c.Version, "kube-apiserver", c.apiServerFlags(t))
	health := "/readyz"
	if c.old() {
		health = "/healthz"
	}
	c.apiServer.Await(t, "the API server", func() error {
		_, err := c.own.Do(http.MethodGet, health, nil)
		if err == nil {
			_, err = c.own.Do(http.MethodGet, "/api/v1/namespaces/kube-system", nil)
		}
		if err == nil {
			_, err = c.own.Do(http.MethodGet, "/api/v1/namespaces/default/services/kubernetes", nil)
		}
		return err
	})
}

// StopAPIServer kills the API server. Its data stays.
func (c *Cluster) StopAPIServer() { c.apiServer.Stop() }

func (c *Cluster) apiServerFlags(t T) []string {
	t.Helper()
	bind := c.Address.String()
	if c.options.Host != nil {
		bind = "0.0.0.0"
	}
	flags := []string{
		"--etcd-servers=" + c.etcdURL(etcdClientPort),
		"--bind-address=" + bind, "--advertise-address=" + c.Address.String(), fmt.Sprint("--secure-port=", c.options.Port),
		"--tls-cert-file=" + c.file("apiserver.crt"), "--tls-private-key-file=" + c.file("apiserver.key"),
		"--cert-dir=" + c.dir, "--client-ca-file=" + c.CAFile,
		"--authorization-mode=Node,RBAC", "--enable-bootstrap-token-auth", "--allow-privileged",
		"--service-account-key-file=" + c.file("apiserver.key"), "--service-cluster-ip-range=10.96.0.0/16",
		"--kubelet-client-certificate=" + c.file("kubelet-client.crt"), "--kubelet-client-key=" + c.file("kubelet-client.key"),
	}
	// Given twice, this flag would add to its list.
	const dialBy = "--kubelet-preferred-address-types="
	if !slices.ContainsFunc(c.options.APIServerFlags, func(flag string) bool { return strings.HasPrefix(flag, dialBy) }) {
		flags = append(flags, dialBy+"InternalIP")
	}
	if c.old() {
		flags = append(flags, "--insecure-port=0", "--cloud-provider=", "--storage-backend=etcd3",
			"--admission-control=NamespaceLifecycle,NodeRestriction")
	} else {
		// No controller here makes service accounts, or takes the not-ready taint off a new Node.
		flags = append(flags, "--enable-admission-plugins=NodeRestriction", "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
			"--service-account-issuer=https://kubernetes.default.svc", "--service-account-signing-key-file="+c.file("apiserver.key"))
	}
	if !c.options.TrustAnyKubelet {
		flags = append(flags, "--kubelet-certificate-authority="+c.CAFile)
	}
	return slices.Concat(flags, c.auditFlags(t), c.options.APIServerFlags)
}

// StartSigner starts the signer and the other controllers after StopSigner, and returns once it has signed a request.
func (c *Cluster) StartSigner(t T) {
	t.Helper()
	flags := []string{
		"--kubeconfig=" + c.file("signer.conf"), "--leader-elect=false", "--cloud-provider=",
		"--controllers=" + strings.Join(append([]string{"csrsigning"}, c.options.Controllers...), ","),
		"--cluster-signing-cert-file=" + c.CAFile, "--cluster-signing-key-file=" + c.file("ca.key"),
	}
	if c.old() {
		// This version cannot do without its status port, but takes a free one.
		flags = append(flags, "--address=127.0.0.1", "--port=0")
	} else {
		flags = append(flags, "--secure-port=0")
	}
	if c.options.UnthrottledSigner {
		flags = append(flags, "--kube-api-qps=2000", "--kube-api-burst=4000")
	}
	c.signer = c.launch(t, "kubernetes-"+c.Version, "kube-controller-manager", flags)

	probe := c.FileCSR(t, CSR{Node: "signer-probe", As: labIdentity})
	c.Approve(t, probe)
	c.signer.Await(t, "the signer", func() error { return c.hasState(t, probe, Issued) })
	c.Delete(t, c.CSRPath(probe))
}

// startScheduler leaves 1.9 out: there the DaemonSet controller places its own pods.
func (c *Cluster) startScheduler(t T) {
	t.Helper()
	if !c.old() && slices.Contains(c.options.Controllers, "daemonset") {
		c.launch(t, "kubernetes-"+c.Version, "kube-scheduler",
			[]string{"--kubeconfig=" + c.file("signer.conf"), "--leader-elect=false", "--secure-port=0"})
	}
}

// StopSigner kills the signer, so that approved requests get no certificate.
func (c *Cluster) StopSigner() { c.signer.Stop() }
