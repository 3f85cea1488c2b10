// Package preflight finds the faults that would stop an install, before it starts. Gather reads a host;
// every check is then a function from those facts to findings, and does no I/O.
package preflight

import (
	"net/netip"
	"slices"

	"nodejoin/internal/dnsprobe"
	"nodejoin/internal/netpath"
	"nodejoin/internal/nodename"
)

// The parts that a host can play. A master runs a kubelet too.
const (
	Master       = "master"
	Etcd         = "etcd"
	Node         = "node"
	LoadBalancer = "lb"
)

// Roles are a host's parts.
type Roles []string

func (r Roles) has(any ...string) bool {
	return slices.ContainsFunc(r, func(role string) bool { return slices.Contains(any, role) })
}

func (r Roles) kubelet() bool { return r.has(Master, Node) }

// Options are what the operator says about a host and its cluster. All but Roles may be left empty.
type Options struct {
	Naming        nodename.Options
	InventoryName string
	Roles         Roles
	Platform      string
	// KubeletVersion is the release to be installed, such as v1.30.2.
	KubeletVersion string
	NodeIP         netip.Addr
	// Names and APIName must resolve. PublicNames should, and may be wildcards.
	Names       []dnsprobe.Name
	APIName     string
	PublicNames []string
	// Peers are other hosts of the cluster. This host may be among them.
	Peers         []Host
	ClusterDomain string
	// ResolvConf is the file that the kubelet will give to pods.
	ResolvConf string
	// Proxy is what the install will set, or else what the task's environment has.
	Proxy Proxy
	// The ports are 0 for the platform's own.
	APIPort, LoadBalancerPort, EtcdPort, EtcdPeerPort int
	// AskedAt is the controller's clock before the task began, in Unix seconds.
	AskedAt float64
}

// Host is what one host tells the others, and the check of the whole cluster.
type Host struct {
	// Label is the inventory name, or else the hostname.
	Label    string `json:"label"`
	Roles    Roles  `json:"roles"`
	Platform string `json:"platform"`
	// Name is the Node's; it is empty without a kubelet.
	Name string `json:"name"`
	// URLName is the name that OpenShift 3 puts in the URLs and certificates of etcd and the API.
	URLName string `json:"url_name"`
	// Address is the one that the node will use. Addresses are all that a name may rightly lead to.
	Address   netip.Addr   `json:"address"`
	Addresses []netip.Addr `json:"addresses"`
	// Listen and Probe are for the port check: what this host will serve, and the API's addresses outside the inventory.
	Listen []netpath.Port   `json:"listen"`
	Probe  []netpath.Target `json:"probe"`
	Clock  Clock            `json:"clock"`
}
