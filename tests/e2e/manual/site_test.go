package manual

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"testing"

	"nodejoin/tests/lab"
	"nodejoin/tests/lab/cloudmock"
	"nodejoin/tests/lab/dnsmock"
	"nodejoin/tests/lab/realkubelet"
)

const (
	catalogName = "apiserver.kube-service-catalog.svc"
	catalogIP   = "172.30.0.20"
)

// A site is the cluster that the examples speak of: a master that is up, and two workers that have asked to join.
type site struct {
	cluster   *lab.Cluster
	master    *lab.Host
	inventory lab.Inventory
}

func newSite(t *testing.T) site {
	s := site{cluster: lab.NewCluster(t, lab.ClusterOptions{Controllers: []string{"daemonset"}})}
	records := []string{"api.example.com A " + s.cluster.Address.String(), "worker6.example.com A 192.0.2.16", catalogName + " A " + catalogIP}
	for _, name := range []string{"master1.example.com", "worker1.example.com", "worker2.example.com"} {
		host := lab.NewHost(t, lab.HostOptions{Hostname: name})
		records = append(records, name+" A "+host.Address.String())
		s.inventory.Hosts = append(s.inventory.Hosts, lab.InventoryHost{Host: host, Groups: []string{"nodes"}, Vars: map[string]any{"l_kubelet_node_name": name}})
	}
	s.master = s.inventory.Hosts[0].Host
	s.inventory.Hosts[0].Groups = []string{"masters", "nodes", "oo_first_master"}
	s.inventory.Vars = map[string]any{"approval": lab.Object{"findings": []any{}}}

	for _, path := range []string{"/etc/origin/master/admin.kubeconfig", "/root/.kube/config"} {
		s.master.WriteFile(t, path, s.cluster.KubeconfigText(t, lab.Admin))
	}
	s.master.WriteFile(t, realkubelet.ManifestsDir+"/controllers.yaml", realkubelet.StaticPod("master-controllers", realkubelet.Healthy))
	nameServer := lab.ServeDNS(t, dnsmock.New(records...))
	for i, entry := range s.inventory.Hosts {
		entry.Host.WriteFile(t, "/etc/resolv.conf", fmt.Sprintf("nameserver %s\n", nameServer))
		putOnEC2(t, entry.Host)
		kubelet := realkubelet.Start(t, s.cluster, entry.Host, realkubelet.Options{HasClientCertificate: i == 0})
		if i == 0 {
			kubelet.Join(t)
		}
	}
	for namespace, names := range map[string][]string{
		"openshift-node": {"sync"}, "openshift-sdn": {"sdn"}, "kube-service-catalog": {"apiserver", "controller-manager"},
	} {
		s.cluster.Create(t, "/api/v1/namespaces", lab.Object{"metadata": lab.Object{"name": namespace}})
		for _, name := range names {
			s.createDaemonSet(t, namespace, name)
		}
	}
	s.serveCatalog(t)
	return s
}

func putOnEC2(t *testing.T, host *lab.Host) {
	instance := cloudmock.Instance{Name: host.Hostname(), Hostname: host.Hostname(), Zone: "us-east-1a", PrivateIP: host.Address.String()}
	host.Setenv("NODEJOIN_METADATA_URL", lab.ServeHTTP(t, cloudmock.AWS(instance)))
	host.Setenv("AWS_ENDPOINT_URL", lab.ServeHTTP(t, &cloudmock.EC2{Instances: []cloudmock.Instance{instance}}))
}

func (s site) createDaemonSet(t *testing.T, namespace, name string) {
	labels := lab.Object{"app": name}
	s.cluster.Create(t, "/apis/apps/v1/namespaces/"+namespace+"/daemonsets", lab.Object{"metadata": lab.Object{"name": name}, "spec": lab.Object{
		"selector": lab.Object{"matchLabels": labels},
		"template": lab.Object{"metadata": lab.Object{"labels": labels}, "spec": lab.Object{
			"hostNetwork": true, "tolerations": []lab.Object{{"operator": "Exists"}}, "containers": []lab.Object{{"name": name, "image": realkubelet.Healthy}},
		}},
	}})
}

// serveCatalog has the master answer for the service's cluster IP, and for its one endpoint.
func (s site) serveCatalog(t *testing.T) {
	ca := lab.NewAuthority(t, "service-catalog-signer")
	s.master.WriteFile(t, "/etc/origin/service-catalog/ca.crt", ca.Cert)
	s.master.AddInterface(t, "services", catalogIP+"/32")
	certificate := ca.Issue(t, lab.Certificate{SANs: []string{catalogName, catalogIP}}).TLS(t)
	listener := tls.NewListener(s.master.Listen(t, ":443"), &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12})
	lab.Serve(t, listener, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "ok") }))

	const base = "/api/v1/namespaces/kube-service-catalog/"
	metadata, ports := lab.Object{"name": "apiserver"}, []lab.Object{{"port": 443}}
	s.cluster.Create(t, base+"services", lab.Object{"metadata": metadata, "spec": lab.Object{"ports": ports}})
	s.cluster.Create(t, base+"endpoints", lab.Object{"metadata": metadata, "subsets": []lab.Object{{"addresses": []lab.Object{{"ip": s.master.Address}}, "ports": ports}}})
}

// annotateNodes does the work of OpenShift's sync pods, once the Nodes exist.
func (s site) annotateNodes(t *testing.T) {
	for _, entry := range s.inventory.Hosts {
		s.cluster.Patch(t, "/api/v1/nodes/"+entry.Host.Hostname(), lab.Object{"metadata": lab.Object{"annotations": lab.Object{"node.openshift.io/md5sum": "1"}}})
	}
}
