package wait

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

	"nodejoin/tests/lab"
	"nodejoin/tests/lab/dnsmock"
	"nodejoin/tests/lab/realkubelet"
)

const serviceWait = "service_wait"

// catalog is OpenShift 3's service catalog: three API servers, each given etcd's name, behind one Service.
type catalog struct {
	namespace, url string
	ca             *lab.Authority
	// broken is how many of the three fail their etcd check.
	broken    atomic.Int32
	endpoints []string
	// proxy stands for the cluster IP. It always reaches a healthy pod.
	proxy *lab.Host
}

func newCatalog(t *testing.T, cluster *lab.Cluster, namespace string) *catalog {
	t.Helper()
	c := &catalog{namespace: namespace, url: "https://apiserver." + namespace + ".svc/healthz", ca: lab.NewAuthority(t, "service-catalog-signer")}
	serve := func(port int, index int32) *lab.Host {
		return serveTLS(t, port, func(string) lab.KeyPair {
			return c.ca.Issue(t, lab.Certificate{SANs: []string{"apiserver." + namespace + ".svc"}})
		}, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			if index < c.broken.Load() {
				http.Error(w, "[+]ping ok\n[-]etcd failed: reason withheld\nhealthz check failed", http.StatusInternalServerError)
				return
			}
			fmt.Fprint(w, "ok")
		}))
	}
	c.proxy = serve(443, 3)
	base, labels := "/api/v1/namespaces/"+namespace, lab.Object{"app": "apiserver"}
	cluster.Create(t, "/api/v1/namespaces", lab.Object{"metadata": lab.Object{"name": namespace}})
	var addresses []lab.Object
	for i := range int32(3) {
		name, address := fmt.Sprint("apiserver-", i), serve(6443, i).Address.String()
		cluster.Create(t, base+"/pods", lab.Object{"metadata": lab.Object{"name": name, "labels": labels}, "spec": lab.Object{"containers": []lab.Object{{
			"name": "apiserver", "image": realkubelet.Healthy, "args": []string{"apiserver", "--etcd-servers", "https://node1.k8s.example.com:2379"},
		}}}})
		addresses = append(addresses, lab.Object{"ip": address, "targetRef": lab.Object{"kind": "Pod", "name": name}})
		c.endpoints = append(c.endpoints, address+":6443")
	}
	cluster.Create(t, base+"/services", lab.Object{"metadata": lab.Object{"name": "apiserver"}, "spec": lab.Object{
		"selector": labels, "ports": []lab.Object{{"name": "metrics", "port": 9090}, {"name": "secure", "port": 443, "targetPort": 6443}},
	}})
	cluster.Create(t, base+"/endpoints", lab.Object{"metadata": lab.Object{"name": "apiserver"}, "subsets": []lab.Object{{
		"addresses": addresses, "ports": []lab.Object{{"name": "metrics", "port": 9090}, {"name": "secure", "port": 6443}},
	}}})
	return c
}

// resolveThrough gives the host a name server that knows etcd's host, and the records.
func resolveThrough(t *testing.T, host *lab.Host, records ...string) {
	t.Helper()
	server := lab.ServeDNS(t, dnsmock.New(append(records, "node1.k8s.example.com A 192.0.2.11")...))
	host.WriteFile(t, "/etc/resolv.conf", fmt.Sprintf("search cluster.local k8s.example.com\nnameserver %s\n", server))
}

func (c *catalog) record() string {
	return fmt.Sprintf("apiserver.%s.svc.cluster.local A %s", c.namespace, c.proxy.Address)
}

const wildcard = "*.k8s.example.com A 192.0.2.100"

// openshift-ansible#7611
func TestAWildcardThatCapturesEtcdsNameIsTheCauseOfAnUnhealthyCatalog(t *testing.T) {
	onEachVersion(t, func(t *testing.T, version string) {
		cluster := lab.SharedCluster(t, version)
		master, catalog := newMaster(t, cluster, "node1.k8s.example.com", nil), newCatalog(t, cluster, unique("kube-service-catalog"))
		catalog.broken.Store(2)
		resolveThrough(t, master, catalog.record(), wildcard)

		result := fails(t, master, serviceWait, lab.Object{"url": catalog.url, "timeout": forever}, "dns.wildcard_capture",
			`Pods resolve node1.k8s.example.com to 192.0.2.100 instead of 192.0.2.11.* wildcard \*.k8s.example.com.*2 of its 3 endpoints.*\[-\]etcd failed`)
		assert.Equal(t, lab.Object{
			catalog.endpoints[0]: "unhealthy", catalog.endpoints[1]: "unhealthy", catalog.endpoints[2]: "ready", catalog.url: "not_ready",
		}, result.Object("endpoints"))
	})
}

func TestAServiceThatIsOnlySlowIsAwaited(t *testing.T) {
	t.Parallel()
	cluster := lab.SharedCluster(t, "1.34")
	master, catalog := newMaster(t, cluster, "", nil), newCatalog(t, cluster, unique("slow"))
	catalog.broken.Store(1)
	resolveThrough(t, master, catalog.record(), "*.apps.k8s.example.com A 192.0.2.100")
	master.WriteFile(t, "/etc/catalog-ca.crt", catalog.ca.Cert)
	run := master.StartModule(t, serviceWait, lab.Object{"url": catalog.url, "url_ca_cert": "/etc/catalog-ca.crt", "timeout": forever})

	fails(t, master, serviceWait, lab.Object{"url": catalog.url, "timeout": 0}, "service.unhealthy", `1 of its 3 endpoints \(apiserver-0 .*\[-\]etcd failed`)
	fails(t, master, serviceWait, lab.Object{"url": catalog.url, "url_ca_cert": cluster.CAFile, "timeout": 0}, "service.unreachable", "unknown authority.*url_ca_cert")
	fails(t, master, serviceWait, lab.Object{"url": catalog.url, "service": catalog.namespace + "/other", "timeout": 0}, "service.missing", "namespace has apiserver")
	stillWaiting(t, run)
	catalog.broken.Store(0)

	assert.Len(t, passed(t, run.Wait(t)).Object("endpoints"), 4)
	cluster.Delete(t, "/api/v1/namespaces/"+catalog.namespace+"/endpoints/apiserver")
	fails(t, master, serviceWait, lab.Object{"url": catalog.url, "timeout": 0}, "pod.not_ready", "apiserver-0 is not Ready: its phase is Pending")
	cluster.Delete(t, "/api/v1/namespaces/"+catalog.namespace+"/pods")
	fails(t, master, serviceWait, lab.Object{"url": catalog.url, "timeout": 0}, "service.no_endpoints", "has no endpoints")
}

// openshift-ansible#10375
func TestANameThatDoesNotResolveHereIsToldFromAnUnhealthyService(t *testing.T) {
	t.Parallel()
	cluster := lab.SharedCluster(t, "1.9")
	master, catalog := newMaster(t, cluster, "", nil), newCatalog(t, cluster, unique("catalog"))
	resolveThrough(t, master)

	fails(t, master, serviceWait, lab.Object{"url": catalog.url, "timeout": forever}, "service.unresolved",
		`svc does not resolve on this host. The service itself is healthy, at its 3 endpoints.*dnsmasq`)
}
