package openshiftfacts

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"nodejoin/internal/cloud"
	"nodejoin/internal/host"
)

// system is what the defaults are made from.
type system struct {
	kernelHostname string
	// hostname is the default of common.hostname, unless no name is usable.
	hostname string
	ip       string
	network  host.Network
	// mtu maps an address to its interface's MTU.
	mtu map[string]int
	// cloud is the provider that the firmware's strings suggest.
	cloud string
}

func gatherSystem(ctx context.Context, m host.Machine, given dict, warn *warnings) (system, error) {
	sys := system{mtu: map[string]int{}}
	var err error
	if sys.kernelHostname, err = m.Hostname(); err != nil {
		return sys, fmt.Errorf("reading the hostname: %w", err)
	}
	if sys.network, err = m.Network(); err != nil {
		return sys, err
	}
	if given == nil {
		given = ownSystemFacts(m, sys.network)
	}
	for _, key := range slices.Backward(slices.Sorted(maps.Keys(given))) {
		if mtu, err := strconv.Atoi(text(cloud.At(given, key, "mtu"))); err == nil {
			sys.mtu[cloud.Text(given, key, "address")] = mtu
		}
	}
	if sys.ip = cloud.Text(given, "ansible_default_ipv4", "address"); sys.ip == "" && len(sys.network.Addresses) > 0 {
		sys.ip = sys.network.Addresses[0].String()
		warn.addf("Ansible found no default IPv4 route on this host, so the default of common.ip is its first address, %s.", sys.ip)
	}
	fqdn, err := m.FQDN(ctx)
	if errors.Is(err, context.DeadlineExceeded) {
		warn.addf("`hostname -f` gave no answer in time, so common.hostname may differ from other runs'. Check the name servers in /etc/resolv.conf.")
	}
	nodename := cmp.Or(cloud.Text(given, "ansible_nodename"), sys.kernelHostname)
	sys.hostname = strings.ToLower(chooseHostname(fqdn, nodename, cloud.Text(given, "ansible_fqdn")))
	sys.cloud = firmwareCloud(given)
	return sys, ctx.Err()
}

// ownSystemFacts stands in for the option system_facts.
func ownSystemFacts(m host.Machine, network host.Network) dict {
	firmware := func(name string) string {
		content, _ := m.ReadText("/sys/class/dmi/id/" + name)
		return strings.TrimSpace(content)
	}
	facts := dict{
		"ansible_system_vendor": firmware("sys_vendor"), "ansible_product_name": firmware("product_name"),
		"ansible_product_version": firmware("product_version"),
	}
	if firmware("sys_vendor") == "Xen" {
		facts["ansible_virtualization_type"], facts["ansible_virtualization_role"] = "xen", "guest"
	}
	for _, address := range network.Addresses {
		nic, _ := network.InterfaceOf(address)
		facts[address.String()] = dict{"address": address.String(), "mtu": nic.MTU}
	}
	if network.Default.Is4() {
		facts["ansible_default_ipv4"] = facts[network.Default.String()]
	}
	return facts
}

func firmwareCloud(facts dict) string {
	fact := func(name string) string { return cloud.Text(facts, "ansible_"+name) }
	xenGuest := fact("virtualization_type") == "xen" && fact("virtualization_role") == "guest"
	switch {
	case fact("system_vendor") == "Google":
		return cloud.GCE
	case fact("system_vendor") == "Amazon EC2", xenGuest && strings.HasSuffix(fact("product_version"), ".amazon"):
		return cloud.AWS
	case strings.Contains(fact("product_name"), "OpenStack"):
		return cloud.OpenStack
	}
	return ""
}

// chooseHostname returns the first usable name, or else the first that is a dotted quad.
func chooseHostname(candidates ...string) string {
	quad := ""
	for _, name := range candidates {
		if ip, err := netip.ParseAddr(name); err == nil && ip.Is4() {
			quad = cmp.Or(quad, name)
		} else if usableHostname(name) {
			return name
		}
	}
	return quad
}

func usableHostname(name string) bool {
	const longestCommonName = 63
	return name != "" && len(name) <= longestCommonName && !strings.HasPrefix(name, "localhost") && !strings.HasSuffix(name, "localdomain")
}

// warnOfStaleValues covers keys that older installers stored, and that still beat the live values.
func warnOfStaleValues(common dict, sys system, warn *warnings) {
	stored := text(common["ip"])
	ip, _ := netip.ParseAddr(stored)
	if _, ours := sys.network.InterfaceOf(ip); stored != "" && stored != sys.ip && !ours {
		warn.addf("common.ip is %q, from openshift_ip or an earlier run, but this host has no such address. If it is stale, delete it from %s.", stored, Path)
	}
	if raw := text(common["raw_hostname"]); raw != "" && raw != sys.kernelHostname {
		warn.addf("common.raw_hostname is stored as %q, but the hostname is %q, and node.nodename follows the latter. Delete the key from %s.",
			raw, sys.kernelHostname, Path)
	}
}
