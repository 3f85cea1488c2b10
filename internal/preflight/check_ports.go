package preflight

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"nodejoin/internal/dnsprobe"
	"nodejoin/internal/finding"
	"nodejoin/internal/host"
	"nodejoin/internal/platform"
	"nodejoin/internal/portprobe"
)

var (
	inUse = finding.Define(finding.Kind{
		ID: "port.in_use", Severity: finding.Error,
		Meaning: "Another program holds a port that the API server, etcd or the kubelet needs. The service itself, on a live cluster, " +
			"is no fault. The severity is `unknown` if the program cannot be seen, which takes root.",
		Explains: []string{"port.shared_with_lb"},
	})
	sharedWithLB = finding.Define(finding.Kind{
		ID: "port.shared_with_lb", Severity: finding.Error,
		Meaning: "A host of an OpenShift 3 inventory is both a master and the load balancer, so HAProxy and the API server would want the same port.",
	})
)

// The services whose ports are checked. outsideLB is a load balancer that the inventory does not have.
const (
	apiService      = "api"
	etcdService     = "etcd"
	etcdPeerService = "etcd-peer"
	kubeletService  = "kubelet"
	lbService       = "lb"
	outsideLB       = "outside-lb"
)

// services says who dials each, and which programs may hold its port. Any may, if none is listed.
var services = map[string]struct {
	title    string
	clients  Roles
	programs []string
}{
	apiService:      {"the API server", Roles{Master, Node, LoadBalancer}, []string{"kube-apiserver", "openshift", "hypershift", "hyperkube"}},
	etcdService:     {"etcd", Roles{Master}, []string{"etcd", "openshift"}},
	etcdPeerService: {"etcd's peers", Roles{Etcd}, []string{"etcd", "openshift"}},
	kubeletService:  {"the kubelet", Roles{Master}, []string{"kubelet", "hyperkube", "openshift"}},
	lbService:       {"the load balancer", Roles{Master, Node}, nil},
	outsideLB:       {"the load balancer", Roles{Master, Node}, nil},
}

// Services lists what a Port's or Target's Service may be.
func Services() []string {
	return []string{apiService, etcdService, etcdPeerService, kubeletService, lbService, outsideLB}
}

// Port is a TCP port that a host will serve.
type Port struct {
	Port int `json:"port"`
	// Service is empty for a port that no program may hold.
	Service string `json:"service"`
	// Firewall is set if the installer will open the port in that firewall of the host.
	Firewall string `json:"firewall,omitempty"`
}

func portNumbers(ports []Port) []int {
	numbers := make([]int, len(ports))
	for i, p := range ports {
		numbers[i] = p.Port
	}
	return numbers
}

func (f *Facts) apiPort() int {
	if f.Platform == platform.OpenShift3 {
		return cmp.Or(f.APIPort, 8443)
	}
	return cmp.Or(f.APIPort, 6443)
}

func (f *Facts) lbPort() int { return cmp.Or(f.LoadBalancerPort, f.apiPort()) }

func (f *Facts) ports() []Port {
	ports := []Port{}
	add := func(wanted bool, service string, port int) {
		if p := (Port{Port: port, Service: service}); wanted {
			if f.Platform == platform.OpenShift3 {
				p.Firewall = f.firewall
			}
			ports = append(ports, p)
		}
	}
	kubelet, _ := strconv.Atoi(f.flag("port"))
	add(f.Roles.has(Master), apiService, f.apiPort())
	add(f.Roles.has(LoadBalancer) && !f.Roles.has(Master), lbService, f.lbPort())
	add(f.Roles.has(Etcd), etcdService, cmp.Or(f.EtcdPort, 2379))
	add(f.Roles.has(Etcd), etcdPeerService, cmp.Or(f.EtcdPeerPort, 2380))
	add(f.Roles.kubelet(), kubeletService, cmp.Or(kubelet, 10250))
	return ports
}

// outsideAPI lists the addresses of the API's name that are no inventory host's, and so get no listener.
func (f *Facts) outsideAPI() []Target {
	const enough = 3
	addresses := []string{}
	if isAddress(f.APIName) {
		addresses = append(addresses, f.APIName)
	}
	if i := slices.IndexFunc(f.lookups, func(l lookup) bool { return l.name == dnsprobe.Canonical(f.APIName) }); i >= 0 {
		for _, addr := range f.lookups[i].addresses() {
			if hasFamily(f.naming.Network.Addresses, addr) && !addr.IsLoopback() {
				addresses = append(addresses, addr.String())
			}
		}
	}
	service := outsideLB
	if f.Platform == platform.OpenShift4 {
		// Its nodes are only ever added to a cluster that is up.
		service = apiService
	}
	inside := quote(f.ownAddresses())
	for _, p := range f.Peers {
		inside = append(inside, quote(p.Addresses)...)
	}
	targets := []Target{}
	for _, address := range addresses {
		if !slices.Contains(inside, address) && len(targets) < enough {
			targets = append(targets, Target{Address: address, Port: f.lbPort(), Name: f.APIName, Service: service})
		}
	}
	return targets
}

func heldPorts(f *Facts) []finding.Finding {
	var found []finding.Finding
	for _, p := range f.ports() {
		found = append(found, heldByStranger(p, f.sockets)...)
	}
	if f.Platform == platform.OpenShift3 && f.Roles.has(Master) && f.Roles.has(LoadBalancer) && f.lbPort() == f.apiPort() {
		found = append(found, sharedWithLB.New(strconv.Itoa(f.apiPort()),
			fmt.Sprintf("This host is both a master and the load balancer, and both would listen on port %d.", f.apiPort()),
			"Take it out of the lb group, and put the load balancer on a host of its own."))
	}
	return found
}

// heldByStranger passes the listener of an earlier run, which gives way when it is asked to.
func heldByStranger(p Port, sockets []host.Socket) []finding.Finding {
	service, known := services[p.Service]
	subject, title := strconv.Itoa(p.Port), cmp.Or(service.title, "the check")
	for _, s := range sockets {
		switch {
		case int(s.Address.Port()) != p.Port, s.Program == portprobe.ListenerName,
			known && (service.programs == nil || slices.Contains(service.programs, s.Program)):
		case s.PID == 0:
			return one(inUse.New(subject, fmt.Sprintf("Port %d, which is for %s, is held by a program that this user cannot see.", p.Port, title),
				"Run as root (`become: true`).", fmt.Sprintf("a socket listens on %s", s.Address)).As(finding.Unknown))
		default:
			return one(inUse.New(subject, fmt.Sprintf("Port %d, which is for %s, is held by %s.", p.Port, title, s.Program),
				fmt.Sprintf("Stop %s or move it to another port.", s.Program),
				fmt.Sprintf("%s (pid %d) listens on %s", s.Program, s.PID, s.Address)))
		}
	}
	return nil
}
