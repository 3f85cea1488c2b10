package preflight

import (
	"cmp"
	"net/netip"
	"slices"

	"nodejoin/internal/dnsprobe"
	"nodejoin/internal/finding"
	"nodejoin/internal/host"
)

var (
	noAddress = finding.Define(finding.Kind{
		ID: "net.no_address", Severity: finding.Error,
		Meaning: "The host does not have the node IP that it is given, or has no address but loopback and link-local ones.",
	})
	wrongInterface = finding.Define(finding.Kind{
		ID: "net.wrong_interface", Severity: finding.Error,
		Meaning: "The host's name leads to one of its addresses, while its services will use another: the node IP, or else the default " +
			"route's. It is an error where etcd is dialled by name, as on OpenShift 3, and otherwise a warning.",
	})
	apiIsOwnAddress = finding.Define(finding.Kind{
		ID: "net.api_is_own_address", Severity: finding.Error,
		Meaning: "The API's address is on a plain node's own interface, so the node would dial itself. This happens when a master " +
			"advertises a NAT address that every machine has, as under Vagrant.",
	})
	wrongFamily = finding.Define(finding.Kind{
		ID: "net.address_family", Severity: finding.Warning,
		Meaning: "A name has only IPv6 addresses where IPv4 will be used, or the other way round. It is an error if this host " +
			"cannot reach that family at all. An IPv6-only name on an IPv6 node is no fault.",
	})
)

func nodeAddress(f *Facts) []finding.Finding {
	network := f.Observed.Network
	describe := func(addr netip.Addr) finding.Text {
		nic, _ := network.InterfaceOf(addr)
		return finding.Say("{address} on {interface}", addr, nic.Name)
	}
	if len(network.Addresses) == 0 {
		return one(noAddress.Found("", "The host has no address that another host could reach.").FixedBy(finding.Do("Bring up its network interface")))
	}
	if _, local := network.InterfaceOf(f.NodeIP); f.NodeIP.IsValid() && !local {
		return one(noAddress.Found("", "The node IP is set to {node_ip}, which is on none of this host's interfaces.", f.NodeIP).
			Showing("this host: " + dnsprobe.List(network.Addresses)).FixedBy(finding.Do("Set it to {address}, or leave it unset", network.Addresses[0])))
	}
	used, why := cmp.Or(f.NodeIP, network.Default), "the default route's address"
	if f.NodeIP.IsValid() {
		why = "the node IP"
	}
	var found []finding.Finding
	for _, l := range f.Lookups {
		named := f.local(l.addresses())
		switch {
		case l.Purpose != own || len(named) == 0 || !used.IsValid() || slices.Contains(named, used):
		case hasFamily(named, used):
			found = append(found, wrongInterface.Found(l.Name, "{name} resolves to {resolved}, but services will listen on {used}, {why}.", l.Name, describe(named[0]), describe(used), why).
				Showing(l.source()...).ErrorIf(f.Roles.Has(Master, Etcd) && f.reachedByName()).
				FixedBy(finding.Do("Point the name at {used}, or set the node IP (and etcd_ip, for etcd) to {resolved}", used, named[0])))
		case !hasFamily(named, f.address()):
			found = append(found, wrongFamily.Found(l.Name, "{name} resolves only to {resolved}, but the node's address will be {address}.", l.Name, named, f.address()).
				Showing(l.source()...).FixedBy(finding.Do("Set the node IP to {resolved}, or add the record `{record}`", named[0], record(l.Name, []netip.Addr{f.address()}))))
		}
	}
	return fold(found)
}

// apiOnThisNode leaves alone a host on which something serves the API's port, such as a local proxy.
func apiOnThisNode(f *Facts) []finding.Finding {
	own := f.local(f.apiAddresses())
	served := slices.ContainsFunc(f.Sockets, func(s host.Socket) bool { return int(s.Address.Port()) == f.lbPort() })
	if len(own) == 0 || served || f.Roles.Has(Master, LoadBalancer) {
		return nil
	}
	return one(apiIsOwnAddress.Found("", "The API's address {address} is this node's own, so the node would dial itself.", own[0]).
		Showing("this host: " + dnsprobe.List(f.Observed.Network.Addresses)).
		FixedBy(finding.Do("Give the master an address on the network that the hosts share (kubeadm's --apiserver-advertise-address), and join by that address")))
}

// apiAddresses are those that the API's name leads to.
func (f *Facts) apiAddresses() []netip.Addr {
	if addr, err := netip.ParseAddr(f.APIName); err == nil {
		return []netip.Addr{addr.Unmap()}
	}
	if i := slices.IndexFunc(f.Lookups, func(l lookup) bool { return l.Name == dnsprobe.Canonical(f.APIName) }); i >= 0 {
		return f.Lookups[i].addresses()
	}
	return nil
}

// source quotes where the name's addresses came from.
func (l lookup) source() []string {
	if len(l.Entries) > 0 {
		return texts(l.Entries)
	}
	return []string{l.fromDNS().String()}
}
