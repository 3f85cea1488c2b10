package nodename

import (
	"net/netip"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"nodejoin/internal/cloud"
	"nodejoin/internal/finding"
)

// Node is the prediction for one host.
type Node struct {
	// Name is empty if the provider decides it and did not say.
	Name string `json:"name"`
	// Source says in a few words where the name came from.
	Source   string `json:"source"`
	Hostname string `json:"hostname"`
	FQDN     string `json:"fqdn"`
	// Addresses are the IPs and host names that the node's serving certificate may hold.
	Addresses []string `json:"addresses"`
	// KubeletStarted is zero if no kubelet is running.
	KubeletStarted time.Time `json:"kubelet_started,omitzero"`
	// Findings are ranked. With an error among them, no kubelet will join under Name.
	Findings []finding.Finding `json:"findings"`
}

// Judge applies the naming rule. It does no I/O.
func Judge(f Facts) Node {
	name, source := f.name()
	return Node{
		Name: name, Source: source, Hostname: f.Hostname, FQDN: f.FQDN, Addresses: f.addresses(),
		KubeletStarted: f.Kubelet.Started.UTC().Truncate(time.Second),
		Findings:       finding.Rank(slices.Concat(nameFindings(f, name, source), cloudFindings(f, name))),
	}
}

// OwnName is the name that the kubelet takes when no provider gives it one.
func (f Facts) OwnName() string {
	if f.Override.Value != "" {
		return normal(f.Override.Value)
	}
	return normal(f.Hostname)
}

// Valid reports whether Kubernetes accepts the name for a Node.
func Valid(name string) bool { return len(validation.IsDNS1123Subdomain(name)) == 0 }

func normal(name string) string { return strings.ToLower(strings.TrimSpace(name)) }

func firstLabel(name string) string {
	label, _, _ := strings.Cut(name, ".")
	return label
}

func ignoresOverride(provider string) bool {
	return provider == cloud.AWS || provider == cloud.OpenStack || provider == cloud.VSphere
}

func (f Facts) name() (name, source string) {
	switch {
	case f.Provider == cloud.AWS && f.Instance.Name != "":
		return f.Instance.Name, "EC2 PrivateDnsName"
	case f.Provider == cloud.AWS && f.Instance.Hostname != "" && f.Instance.Region != "":
		return firstLabel(f.Instance.Hostname) + "." + regionalDomain(f.Instance.Region), "derived from EC2 metadata"
	case f.Provider == cloud.OpenStack && f.Instance.Name != "":
		return f.Instance.Name, "OpenStack instance name"
	case f.Provider == cloud.AWS, f.Provider == cloud.OpenStack:
		return "", "unknown"
	case f.Provider == cloud.VSphere:
		return f.Hostname, "kernel hostname, case kept"
	case f.Override.Value == "":
		return f.OwnName(), "kernel hostname"
	case f.Override.Key == "":
		return f.OwnName(), f.Override.File
	case strings.HasPrefix(f.Override.File, "/proc/"):
		return f.OwnName(), f.Override.Key + " of the running kubelet"
	}
	return f.OwnName(), f.Override.Key + " in " + f.Override.File
}

func regionalDomain(region string) string {
	if region == "us-east-1" {
		return "ec2.internal"
	}
	return region + ".compute.internal"
}

func (f Facts) addresses() []string {
	ips := slices.Clone(f.Network.Addresses)
	configured, _ := f.Kubelet.Flag("node-ip")
	for text := range strings.SplitSeq(configured.Value, ",") {
		if ip, err := netip.ParseAddr(strings.TrimSpace(text)); err == nil {
			ips = append(ips, ip)
		}
	}
	addresses := []string{}
	for _, ip := range slices.Concat(ips, f.Instance.PrivateIPs, f.Instance.PublicIPs) {
		if text := ip.Unmap().WithZone("").String(); ip.IsGlobalUnicast() && !slices.Contains(addresses, text) {
			addresses = append(addresses, text)
		}
	}
	for _, name := range []string{f.Hostname, f.Instance.Name, f.Instance.Hostname, f.Instance.PublicHostname} {
		ip, err := netip.ParseAddr(name)
		if err == nil && !ip.IsGlobalUnicast() {
			continue
		}
		if name = normal(name); Valid(name) && !isLocalhost(name) && !slices.Contains(addresses, name) {
			addresses = append(addresses, name)
		}
	}
	return addresses
}

func isLocalhost(name string) bool {
	return slices.Contains([]string{"localhost", "localhost4", "localhost6"}, firstLabel(name))
}
