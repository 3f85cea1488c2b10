package install

import (
	"testing"

	"nodejoin/tests/lab"
	"nodejoin/tests/lab/cloudmock"
	"nodejoin/tests/lab/dnsmock"
)

// stage sets up what the integration targets need, and returns the host to run them on and their variables.
// Every name starts with prefix, since the cluster is shared.
func stage(t *testing.T, prefix string) (*lab.Host, lab.Object) {
	cluster := lab.SharedCluster(t, "1.34")
	name := prefix + ".example.com"
	host := lab.NewHost(t, lab.HostOptions{Hostname: name})
	zone := dnsmock.New(name+" A "+host.Address.String(), "api.example.com A "+cluster.Address.String())
	host.WriteFile(t, "/etc/resolv.conf", "nameserver "+lab.ServeDNS(t, zone).String()+"\n")
	metadata := cloudmock.OpenStack(cloudmock.Instance{Name: "nova-instance", PrivateIP: host.Address.String()})

	waiting := func(node string) string {
		node = prefix + "-" + node
		cluster.SimulateKubelet(t, lab.SimOptions{Name: node}).ClientCSR(t)
		return node
	}
	cluster.FileCSR(t, lab.CSR{Node: prefix + "-impostor", As: lab.User("mallory")})

	running := newWorkloads(t, cluster, prefix, host)
	running.staticPod(t, "scheduler")
	running.daemonSet(t, "sync")

	return host, lab.Object{
		"lab_namespace":     prefix,
		"lab_service_url":   running.service(t, "catalog"),
		"lab_hostname":      name,
		"lab_address":       host.Address.String(),
		"lab_metadata_url":  lab.ServeHTTP(t, metadata),
		"lab_kubeconfig":    cluster.AdminKubeconfig,
		"lab_waiting_nodes": []string{waiting("a"), waiting("b"), waiting("c")},
		"lab_lapsed_files":  cluster.LapsedKubelet(t, prefix+"-lapsed"),
		"lab_impostor":      prefix + "-impostor",
	}
}
