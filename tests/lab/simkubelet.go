package lab

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const kubeletPort = 10250

// ServingCertificate says where a simulated kubelet gets the certificate for its own port.
type ServingCertificate int

// The sources. Only the first files a serving request.
const (
	Requested  ServingCertificate = iota
	CASigned                      // placed there by an installer
	SelfSigned                    // fails the API server's check, unless ClusterOptions.TrustAnyKubelet
	NotServing                    // the port is closed
)

// SimOptions describes a simulated kubelet. It needs a Name or a Host.
type SimOptions struct {
	Name string   // lower-cased to give the node's name; empty: the host's name
	Host *Host    // whose address, port and packet filters it uses; nil: an address of its own
	As   Identity // files the client request; zero: Bootstrap

	Serving        ServingCertificate
	ExtraSANs      []string // in the serving request only
	ExtraAddresses []string // in the Node's status, as ExternalIP or InternalDNS, and in the serving request

	HasClientCertificate bool // skip the client request, as a node that has joined before
	NeverRegister        bool // stop once the client certificate is there
	NotReady             bool
	AskAgain             bool          // file a new request after one is denied or deleted, as real kubelets do
	StartAfter           time.Duration // before it does anything
	ServingAfter         time.Duration // between getting the client certificate and filing the serving request
}

// A SimKubelet goes through a kubelet's TLS bootstrap against the real API, and answers /healthz. It runs no pods and
// sends no heartbeats. On 1.9 it registers only once it has its serving certificate.
type SimKubelet struct {
	Name    string
	Address netip.Addr

	cluster *Cluster
	options SimOptions
	serving atomic.Pointer[tls.Certificate]
	cancel  context.CancelFunc
	hangUp  func()
	done    chan struct{}

	mu                      sync.Mutex
	clientCSRs, servingCSRs []string
	lastErr                 error
	joined                  bool
}

// SimulateKubelet starts a simulated kubelet and returns at once. It runs until Stop or the end of t, and keeps trying
// while the API server is out of reach.
func (c *Cluster) SimulateKubelet(t T, options SimOptions) *SimKubelet {
	t.Helper()
	k := &SimKubelet{cluster: c, hangUp: func() {}, done: make(chan struct{})}
	if options.Host != nil {
		options.Name, k.Address = cmp.Or(options.Name, options.Host.Hostname()), options.Host.Address
	} else {
		k.Address = NewAddress(t)
	}
	if options.Name == "" {
		t.Fatalf("lab: a simulated kubelet needs a Name or a Host")
	}
	k.Name = strings.ToLower(options.Name)
	if options.HasClientCertificate {
		options.As = Node(k.Name)
	} else if options.As.User == "" {
		options.As = Bootstrap
	}
	k.options = options

	c.AllowCSRs(t, options.As)
	client := c.Client(t, options.As)
	if options.Host != nil {
		client = c.newClient(options.Host, client.token, client.http.Transport.(*http.Transport).TLSClientConfig.Certificates...)
	}
	k.listen(t)

	var ctx context.Context
	ctx, k.cancel = context.WithCancel(context.Background())
	go func() {
		defer close(k.done)
		err := k.join(ctx, client)
		k.mu.Lock()
		defer k.mu.Unlock()
		k.joined = err == nil
		if ctx.Err() == nil {
			k.lastErr = err
		}
	}()
	t.Cleanup(k.Stop)
	return k
}

func (k *SimKubelet) listen(t T) {
	t.Helper()
	names := Certificate{CommonName: k.Name, SANs: []string{k.Name, k.Address.String()}}
	switch k.options.Serving {
	case NotServing:
		return
	case CASigned:
		k.serving.Store(new(k.cluster.CA.Issue(t, names).TLS(t)))
	case SelfSigned:
		k.serving.Store(new(NewAuthority(t, k.Name+"-ca").Issue(t, names).TLS(t)))
	case Requested:
	}
	config := &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		if certificate := k.serving.Load(); certificate != nil {
			return certificate, nil
		}
		return nil, errors.New("no serving certificate yet")
	}}
	routes := http.NewServeMux()
	routes.HandleFunc("/healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok") })
	listener := k.options.Host.Listen(t, netip.AddrPortFrom(k.Address, kubeletPort).String())
	k.hangUp = Serve(t, tls.NewListener(listener, config), routes)
}

// Stop ends the kubelet and closes its port. Its Node and its requests stay as they are.
func (k *SimKubelet) Stop() {
	k.cancel()
	k.hangUp()
	<-k.done
}

// ClientCSR waits until the kubelet has filed a client request, and returns the name of the newest.
func (k *SimKubelet) ClientCSR(t T) string {
	t.Helper()
	return k.newest(t, "client", &k.clientCSRs)
}

// ServingCSR waits until the kubelet has filed a serving request, and returns the name of the newest.
func (k *SimKubelet) ServingCSR(t T) string {
	t.Helper()
	return k.newest(t, "serving", &k.servingCSRs)
}

func (k *SimKubelet) newest(t T, kind string, names *[]string) (name string) {
	t.Helper()
	k.await(t, "file a "+kind+" request", func() bool {
		if len(*names) > 0 {
			name = (*names)[len(*names)-1]
		}
		return name != ""
	})
	return name
}

// AwaitJoined waits until the kubelet has done all that its options allow.
func (k *SimKubelet) AwaitJoined(t T) {
	t.Helper()
	k.await(t, "join", func() bool { return k.joined })
}

// Join approves the kubelet's requests as they come, for a test that starts from a live node.
func (k *SimKubelet) Join(t T) {
	t.Helper()
	if !k.options.HasClientCertificate {
		k.cluster.Approve(t, k.ClientCSR(t))
	}
	if k.options.Serving == Requested && !k.options.NeverRegister {
		k.cluster.Approve(t, k.ServingCSR(t))
	}
	k.AwaitJoined(t)
}

func (k *SimKubelet) await(t T, goal string, reached func() bool) {
	t.Helper()
	Eventually(t, k.Name+" to "+goal, func() error {
		ended := false
		select {
		case <-k.done:
			ended = true
		default:
		}
		k.mu.Lock()
		ok, err := reached(), cmp.Or(k.lastErr, errors.New("it met no error"))
		k.mu.Unlock()
		if ok {
			return nil
		}
		if ended {
			t.Fatalf("lab: %s ended and did not %s: %v", k.Name, goal, err)
		}
		return err
	})
}
