package wait

import (
	"cmp"
	"context"
	"crypto/x509"
	"maps"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"nodejoin/internal/dnsprobe"
	"nodejoin/internal/host"
	"nodejoin/internal/kube"
	"nodejoin/internal/parallel"
)

const (
	probeRest       = 500 * time.Millisecond
	probesAtOnce    = 64
	replayTimeout   = 3 * time.Second
	clusterDNSProbe = "kubernetes.default.svc"
)

// Service waits for a URL, and for every endpoint behind it.
type Service struct {
	Config
	Machine host.Machine
	URL     *url.URL
	// Roots is nil to verify no certificate.
	Roots *x509.CertPool
	// Client is nil to probe the URL alone.
	Client          *kube.Client
	Namespace, Name string
}

// ServiceOf returns the Service that a host name such as NAME.NAMESPACE.svc stands for.
func ServiceOf(hostname string) (namespace, name string, ok bool) {
	labels := strings.Split(strings.ToLower(hostname), ".")
	if len(labels) < 3 || labels[2] != "svc" {
		return "", "", false
	}
	return labels[1], labels[0], true
}

// endpoint is one server behind the Service.
type endpoint struct {
	address netip.AddrPort
	pod     string
	// listed is false while Kubernetes holds it to be not ready.
	listed bool
}

// round is one probe of everything.
type round struct {
	url       answer
	endpoints map[netip.AddrPort]answer
	// clusterIP is tried only if the URL's name does not resolve.
	clusterIP answer
	// noClusterDNS means that no Service's name resolves here.
	noClusterDNS bool
	// captures holds, by pod, the names that it would resolve wrongly.
	captures map[string][]dnsprobe.Capture
}

// serviceFacts is one moment of a service. Judging it does no I/O.
type serviceFacts struct {
	Service
	services  *collection[kube.Service]
	endpoints *collection[kube.Endpoints]
	pods      *collection[kube.Pod]
	events    *collection[kube.Report]
	logs      podLogs
	round     round
}

// Wait waits.
func (s Service) Wait(ctx context.Context) (Outcome, error) {
	b, f := newBoard(ctx), &serviceFacts{Service: s}
	var looked []chan struct{}
	if s.Client != nil {
		f.services = watch[kube.Service](b, s.Client, namespaced("/api/v1", s.Namespace, "services"), "", required)
		f.endpoints = watch[kube.Endpoints](b, s.Client, namespaced("/api/v1", s.Namespace, "endpoints"), "metadata.name="+s.Name, required)
		f.pods = watch[kube.Pod](b, s.Client, namespaced("/api/v1", s.Namespace, "pods"), "", optional)
		f.events = watchWarnings(b, s.Client, s.Namespace)
		f.logs = followLogs(b, s.Client, f.pods, f.selects, f.services.looked)
		looked = []chan struct{}{f.services.looked, f.endpoints.looked, f.pods.looked}
	}
	b.start(func(ctx context.Context, update update) error {
		awaitAll(ctx, looked...)
		return every(ctx, probeRest, func() error {
			r := f.probeAll(ctx, b)
			update(true, func() { f.round = r })
			return nil
		})
	})
	return b.await(s.Config, s.Client, "target", func() verdict {
		if s.Client != nil {
			if err := cmp.Or(f.services.err, f.endpoints.err); err != nil {
				return newVerdict().block(apiFailure(s.Client, err))
			}
		}
		return f.judge(time.Now())
	})
}

func (f *serviceFacts) selects(pod kube.Pod) bool {
	selector := f.services.items[f.Name].Spec.Selector
	for key, value := range selector {
		if pod.Metadata.Labels[key] != value {
			return false
		}
	}
	return len(selector) > 0 && pod.Metadata.DeletionTimestamp.IsZero() && pod.Status.Phase != "Succeeded" && pod.Status.Phase != "Failed"
}

// servicePort is the one that the URL uses. A Service with one port needs no match, as when the URL is a route's.
func (f *serviceFacts) servicePort() (kube.Port, bool) {
	ports := f.services.items[f.Name].Spec.Ports
	for _, port := range ports {
		if strconv.Itoa(int(port.Port)) == f.port() || len(ports) == 1 {
			return port, true
		}
	}
	return kube.Port{}, false
}

func (f *serviceFacts) currentEndpoints() []endpoint {
	if f.Client == nil {
		return nil
	}
	want, _ := f.servicePort()
	var all []endpoint
	for _, subset := range f.endpoints.items[f.Name].Subsets {
		for _, port := range subset.Ports {
			for i, a := range slices.Concat(subset.Addresses, subset.NotReadyAddresses) {
				if ip, err := netip.ParseAddr(a.IP); err == nil && port.Name == want.Name {
					all = append(all, endpoint{netip.AddrPortFrom(ip, port.Port), a.TargetRef.Name, i < len(subset.Addresses)})
				}
			}
		}
	}
	slices.SortFunc(all, func(a, b endpoint) int { return a.address.Compare(b.address) })
	return all
}

func (f *serviceFacts) probeAll(ctx context.Context, b *board) round {
	var endpoints []endpoint
	var clusterIP netip.AddrPort
	pods := map[string]kube.Pod{}
	b.locked(func() {
		if endpoints = f.currentEndpoints(); f.Client != nil {
			pods = maps.Clone(f.pods.items)
			port, _ := f.servicePort()
			ip, _ := netip.ParseAddr(f.services.items[f.Name].Spec.ClusterIP)
			clusterIP = netip.AddrPortFrom(ip, port.Port)
		}
	})
	r := round{endpoints: map[netip.AddrPort]answer{}}
	group, inner := parallel.NewGroup(ctx)
	group.Go(func() {
		if r.url = f.probeURL(inner); r.url.nameAbsent() && clusterIP.IsValid() {
			r.clusterIP = f.probe(inner, clusterIP)
			r.noClusterDNS = isAbsent(inner, clusterDNSProbe)
		}
	})
	group.Go(func() {
		var failing []kube.Pod
		for i, a := range parallel.Map(inner, probesAtOnce, endpoints, func(ctx context.Context, e endpoint) answer { return f.probe(ctx, e.address) }) {
			r.endpoints[endpoints[i].address] = a
			if pod, known := pods[endpoints[i].pod]; known && !a.healthy() {
				failing = append(failing, pod)
			}
		}
		r.captures = replayNames(inner, f.Machine, failing)
	})
	group.Wait()
	return r
}
