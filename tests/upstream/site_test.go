//go:build upstream

package upstream

import (
	"fmt"
	"strings"
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"

	"nodejoin/tests/lab"
	"nodejoin/tests/lab/cloudmock"
	"nodejoin/tests/lab/dnsmock"
)

// A node is on a mock EC2, where its PTR record and its metadata give another name than its hostname.
type node struct {
	*lab.Host
	name     string // what its kubelet registers
	groups   []string
	provider bool
	ssh      *lab.SSHServer
	metadata *cloudmock.Metadata
}

type site struct {
	nodes   []node
	cluster *lab.Cluster // nil where only the init playbooks run
}

func newSite(t *testing.T, joins bool) site {
	s := site{nodes: []node{
		newNode(t, "master1.lab.example.com", false, "masters", "etcd", "nodes"),
		newNode(t, "Worker1.Lab.Example.COM", false, "nodes"),
	}}
	if !joins {
		return s
	}
	s.nodes = append(s.nodes, newNode(t, "worker2.lab.example.com", true, "nodes"))
	master := s.nodes[0]
	// As in OpenShift 3, the API's certificate names its master.
	s.cluster = lab.NewCluster(t, lab.ClusterOptions{Version: "1.9", Host: master.Host, Port: 8443, SANs: []string{master.name}})
	master.WriteFile(t, "/etc/origin/master/admin.kubeconfig", s.cluster.KubeconfigText(t, lab.SystemAdmin))
	master.WriteFile(t, "/etc/origin/master/bootstrap.kubeconfig", s.cluster.KubeconfigText(t, lab.OpenShift3Bootstrapper))
	for _, n := range s.nodes {
		n.Shell(t, "mkdir -p /etc/origin/node")
		options := lab.SimOptions{Host: n.Host, Name: n.name, As: lab.OpenShift3Bootstrapper}
		if n.Host == master.Host {
			options.As = lab.SystemAdmin
		}
		s.cluster.SimulateKubelet(t, options).ClientCSR(t)
	}
	return s
}

func newNode(t *testing.T, hostname string, provider bool, groups ...string) node {
	n := node{Host: lab.NewHost(t, lab.HostOptions{Hostname: hostname}), name: strings.ToLower(hostname), groups: groups, provider: provider}
	address := n.Address.String()
	ec2Name := "ip-" + strings.ReplaceAll(address, ".", "-") + ".ec2.internal"
	if provider {
		n.name = ec2Name
	}
	n.metadata = cloudmock.AWS(cloudmock.Instance{Name: ec2Name, Hostname: ec2Name, Zone: "us-east-1a", PrivateIP: address})
	n.Setenv("NODEJOIN_METADATA_URL", lab.ServeHTTP(t, n.metadata))
	reverse, err := dns.ReverseAddr(address)
	require.NoError(t, err)
	zone := dnsmock.New(hostname+" A "+address, reverse+" PTR "+ec2Name+".")
	n.WriteFile(t, "/etc/resolv.conf", fmt.Sprintf("nameserver %v\n", lab.ServeDNS(t, zone)))
	n.WriteFile(t, "/etc/hosts", "127.0.0.1 localhost\n")
	n.Shell(t, fmt.Sprintf(`set -e
		mkdir /root/class; cp -a /sys/class/net /root/class; mkdir -p /root/class/dmi/id
		for file in bios_vendor sys_vendor; do echo 'Amazon EC2' >/root/class/dmi/id/$file; done
		mount --bind /root/class /sys/class
		cp -r '%s/tests/upstream/testdata/standins' /root/standins; ln -s '%s' /root/standins/
		mount -t overlay -o lowerdir=/root/standins:/usr/bin none /usr/bin`, lab.Repository(), lab.Tool(t, "kubernetes-1.9", "kubectl")))
	n.ssh = n.StartSSH(t, lab.SSHOptions{})
	return n
}

func (s site) inventory() lab.Inventory {
	inventory := lab.Inventory{
		Children: map[string][]string{"OSEv3": {"masters", "nodes", "etcd"}},
		Vars:     map[string]any{"openshift_deployment_type": "origin", "openshift_clusterid": "lab"},
	}
	for _, n := range s.nodes {
		vars := map[string]any{"openshift_node_group_name": "node-config-compute"}
		if n.Host == s.nodes[0].Host {
			vars["openshift_node_group_name"] = "node-config-master-infra"
		}
		if n.provider {
			vars["openshift_cloudprovider_kind"] = "aws"
		}
		inventory.Hosts = append(inventory.Hosts, lab.InventoryHost{Name: strings.ToLower(n.Hostname()), SSH: n.ssh, Groups: n.groups, Vars: vars})
	}
	return inventory
}
