package preflight

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	"nodejoin/internal/dnsprobe"
	"nodejoin/internal/finding"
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
	wrongFamily = finding.Define(finding.Kind{
		ID: "net.address_family", Severity: finding.Warning,
		Meaning: "A name has only IPv6 addresses where IPv4 will be used, or the other way round. It is an error if this host " +
			"cannot reach that family at all. An IPv6-only name on an IPv6 node is no fault.",
	})
)

func nodeAddress(f *Facts) []finding.Finding {
	network := f.naming.Network
	describe := func(addr netip.Addr) string {
		nic, _ := network.InterfaceOf(addr)
		return fmt.Sprintf("%s on %s", addr, nic.Name)
	}
	if len(network.Addresses) == 0 {
		return one(noAddress.New("", "The host has no address that another host could reach.", "Bring up its network interface."))
	}
	if _, local := network.InterfaceOf(f.NodeIP); f.NodeIP.IsValid() && !local {
		return one(noAddress.New("", fmt.Sprintf("The node IP is set to %s, which is on none of this host's interfaces.", f.NodeIP),
			fmt.Sprintf("Set it to %s, or leave it unset.", network.Addresses[0]), "this host: "+dnsprobe.List(network.Addresses)))
	}
	used, why := cmp.Or(f.NodeIP, network.Default), "the default route's address"
	if f.NodeIP.IsValid() {
		why = "the node IP"
	}
	var found []finding.Finding
	for _, l := range f.lookups {
		named := f.local(l.addresses())
		switch {
		case l.purpose != own || len(named) == 0 || !used.IsValid() || slices.Contains(named, used):
		case hasFamily(named, used):
			found = append(found, errorIf(f.Roles.has(Master, Etcd) && f.reachedByName(), wrongInterface.New(l.name,
				fmt.Sprintf("%s resolves to %s, but services will listen on %s, %s.", l.name, describe(named[0]), describe(used), why),
				fmt.Sprintf("Point the name at %s, or set the node IP (and etcd_ip, for etcd) to %s.", used, named[0]), l.source()...)))
		case !hasFamily(named, f.address()):
			found = append(found, wrongFamily.New(l.name,
				fmt.Sprintf("%s resolves only to %s, but the node's address will be %s.", l.name, dnsprobe.List(named), f.address()),
				fmt.Sprintf("Set the node IP to %s, or add the record `%s`.", named[0], record(l.name, []netip.Addr{f.address()})), l.source()...))
		}
	}
	return fold(found)
}

// source quotes where the name's addresses came from.
func (l lookup) source() []string {
	if len(l.entries) > 0 {
		return quote(l.entries)
	}
	return []string{l.fromDNS().String()}
}
