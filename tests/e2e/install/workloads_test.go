package install

import (
	"fmt"
	"net/http"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"

	"nodejoin/tests/lab"
)

// workloads writes what kubelets and controllers would, since real kubelets need root. tests/e2e/wait runs real ones.
type workloads struct {
	cluster   *lab.Cluster
	namespace string
	host      *lab.Host
}

var containers = []lab.Object{{"name": "main", "image": "registry.example.com/main:1"}}

func newWorkloads(t *testing.T, cluster *lab.Cluster, namespace string, host *lab.Host) workloads {
	cluster.Create(t, "/api/v1/namespaces", lab.Object{"metadata": lab.Object{"name": namespace}})
	cluster.SimulateKubelet(t, lab.SimOptions{Name: host.Hostname()}).Join(t)
	return workloads{cluster, namespace, host}
}

func (w workloads) path(kind string) string { return "/api/v1/namespaces/" + w.namespace + "/" + kind }

func (w workloads) readyPod(t *testing.T, metadata lab.Object) {
	w.cluster.Create(t, w.path("pods"), lab.Object{"metadata": metadata, "spec": lab.Object{"nodeName": w.host.Hostname(), "containers": containers}})
	w.cluster.Patch(t, w.path("pods/"+metadata.Text("name")+"/status"), lab.Object{"status": lab.Object{
		"phase": "Running", "conditions": []lab.Object{{"type": "Ready", "status": "True"}},
	}})
}

func (w workloads) staticPod(t *testing.T, name string) {
	manifest := lab.Object{
		"apiVersion": "v1", "kind": "Pod", "metadata": lab.Object{"name": name, "namespace": w.namespace}, "spec": lab.Object{"containers": containers},
	}
	w.host.WriteFile(t, "/etc/kubernetes/manifests/"+name+".json", manifest.String())
	w.readyPod(t, lab.Object{"name": name + "-" + w.host.Hostname(), "annotations": lab.Object{"kubernetes.io/config.mirror": "1"}})
}

func (w workloads) daemonSet(t *testing.T, name string) {
	path, labels := "/apis/apps/v1/namespaces/"+w.namespace+"/daemonsets", lab.Object{"app": name}
	set := w.cluster.Create(t, path, lab.Object{"metadata": lab.Object{"name": name}, "spec": lab.Object{
		"selector": lab.Object{"matchLabels": labels},
		"template": lab.Object{"metadata": lab.Object{"labels": labels}, "spec": lab.Object{"containers": containers}},
	}})
	w.cluster.Patch(t, path+"/"+name+"/status", lab.Object{"status": lab.Object{"observedGeneration": 1, "desiredNumberScheduled": 1}})
	w.readyPod(t, lab.Object{
		"name": name + "-1", "labels": lab.Object{"app": name, "pod-template-generation": "1"},
		"ownerReferences": []lab.Object{{"apiVersion": "apps/v1", "kind": "DaemonSet", "name": name, "uid": set.Text("metadata", "uid"), "controller": true}},
	})
}

// service has one endpoint, where /healthz passes and /readyz fails. It returns that endpoint's URL.
func (w workloads) service(t *testing.T, name string) string {
	url := lab.ServeHTTP(t, http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/healthz" {
			http.Error(out, "[-]etcd failed", http.StatusInternalServerError)
			return
		}
		fmt.Fprint(out, "ok")
	}))
	address, err := netip.ParseAddr(url[len("http://"):])
	require.NoError(t, err)
	metadata, ports := lab.Object{"name": name}, []lab.Object{{"port": 80}}
	w.cluster.Create(t, w.path("services"), lab.Object{"metadata": metadata, "spec": lab.Object{"ports": ports}})
	w.cluster.Create(t, w.path("endpoints"), lab.Object{"metadata": metadata, "subsets": []lab.Object{{"addresses": []lab.Object{{"ip": address}}, "ports": ports}}})
	return url
}
