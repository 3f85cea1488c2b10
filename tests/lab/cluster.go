package lab

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"sync"
)

const (
	currentVersion = "1.34"
	oldVersion     = "1.9"
)

// Versions lists the Kubernetes versions of the lab. OpenShift 3.11 is Kubernetes 1.11, and much like 1.9.
var Versions = []string{currentVersion, oldVersion}

// ClusterOptions describes a control plane. The zero value is a plain 1.34 one.
type ClusterOptions struct {
	Version string
	Host    *Host    // run on this host, listening on all its addresses; nil: on an address of its own
	Port    uint16   // zero: 6443
	SANs    []string // more names and addresses for the API server's certificate

	Audit             bool     // record requests, for Cluster.Requests
	UnthrottledSigner bool     // lift the limit of 20 certificates a second
	TrustAnyKubelet   bool     // do not verify kubelets' serving certificates, as under kubeadm
	Controllers       []string // run beside the signer, such as "daemonset", whose pods are then bound to their nodes
	APIServerFlags    []string
}

// A Cluster is a real etcd, kube-apiserver and signer, with Node and RBAC authorization and no approver.
// Its Services are in 10.96.0.0/16.
type Cluster struct {
	Version         string
	Address         netip.Addr
	URL             string
	CA              *Authority // signs the API server's, clients' and kubelets' certificates
	CAFile          string
	AdminKubeconfig string // for Admin

	options ClusterOptions
	dir     string
	own     *Client
	feed    *csrFeed
	// slots keeps thousands of simulated kubelets below the API server's limit on concurrent requests.
	slots chan struct{}

	apiServer, signer *Daemon

	clients    sync.Map // by identity
	mayFileCSR sync.Map // by user name

	mu    sync.Mutex
	stops []func()
}

// NewCluster starts a control plane, and returns once it signs certificates.
func NewCluster(t T, options ClusterOptions) *Cluster {
	t.Helper()
	options.Version, options.Port = cmp.Or(options.Version, currentVersion), cmp.Or(options.Port, 6443)
	if !slices.Contains(Versions, options.Version) {
		t.Fatalf("lab: there is no Kubernetes %q; choose from %v", options.Version, Versions)
	}
	c := &Cluster{
		Version: options.Version, Address: NewAddress(t), CA: NewAuthority(t, "lab-ca"),
		options: options, dir: newDir(t, "cluster"), slots: make(chan struct{}, 32),
	}
	t.Cleanup(c.stop)
	if options.Host != nil {
		c.Address = options.Host.Address
	}
	c.URL = "https://" + netip.AddrPortFrom(c.Address, options.Port).String()
	c.CAFile = saveFile(t, c.dir, "ca.crt", c.CA.Cert)
	c.AdminKubeconfig = saveFile(t, c.dir, "admin.conf", c.KubeconfigText(t, Admin))
	c.own = c.Client(t, labIdentity)

	c.writeCredentials(t)
	c.startEtcd(t)
	c.StartAPIServer(t)
	c.allowBootstrap(t)
	ctx, cancel := context.WithCancel(context.Background())
	c.atStop(cancel)
	c.feed = newCSRFeed(ctx, c.own, c.CSRPath(""))
	c.startScheduler(t)
	c.StartSigner(t)
	return c
}

var sharedClusters = map[string]*struct {
	sync.Mutex
	cluster *Cluster
}{currentVersion: {}, oldVersion: {}}

// SharedCluster returns this process's one cluster of a version, starting it on first use. It records requests.
// Do not stop its parts, and give nodes names that no other test uses.
func SharedCluster(t T, version string) *Cluster {
	t.Helper()
	shared := sharedClusters[version]
	if shared == nil {
		t.Fatalf("lab: there is no Kubernetes %q; choose from %v", version, Versions)
		return nil
	}
	shared.Lock()
	defer shared.Unlock()
	if shared.cluster == nil {
		shared.cluster = NewCluster(withCleanup{t, func(func()) {}}, ClusterOptions{Version: version, Audit: true})
	}
	return shared.cluster
}

// withCleanup reports to one T, but gives what it starts another lifetime.
type withCleanup struct {
	T
	cleanup func(func())
}

func (w withCleanup) Cleanup(f func()) { w.cleanup(f) }

func (c *Cluster) atStop(f func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stops = append(c.stops, f)
}

func (c *Cluster) stop() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, f := range slices.Backward(c.stops) {
		f()
	}
}

func (c *Cluster) old() bool { return c.Version == oldVersion }
