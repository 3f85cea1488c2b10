package lab

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"sync/atomic"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

const (
	mainBridge   = "lab0"
	secondBridge = "lab1"
)

// The lab's own addresses on its bridges, from the ranges set aside for benchmarks and documentation.
var (
	gateway       = netip.MustParsePrefix("198.18.0.1/16")
	gateway6      = netip.MustParsePrefix("2001:db8::1/64")
	secondGateway = netip.MustParsePrefix("198.19.0.1/16")

	// One local route gives the lab this whole half of the main network, so an address there costs nothing.
	serviceRange = netip.MustParsePrefix("198.18.128.0/17")

	hostsNumbered, servicesNumbered atomic.Uint32
)

// nthAddress keeps the last byte from 10 to 249, so that no address looks like a gateway's or a broadcast.
func nthAddress(t T, network netip.Prefix, n uint32) netip.Addr {
	t.Helper()
	const perBlock, blocks = 240, 128
	if n >= perBlock*blocks {
		t.Fatalf("lab: %v has no address left", network)
	}
	raw := network.Masked().Addr().AsSlice()
	raw[len(raw)-2] += byte(n / perBlock)
	raw[len(raw)-1] = byte(10 + n%perBlock)
	address, _ := netip.AddrFromSlice(raw)
	return address
}

// NewAddress returns an unused IPv4 address that the test process can listen on and that every host can reach.
// Until something listens there, connections are refused.
func NewAddress(t T) netip.Addr {
	t.Helper()
	requireInside(t)
	return nthAddress(t, serviceRange, servicesNumbered.Add(1)-1)
}

// NewAddress6 is [NewAddress] for IPv6.
func NewAddress6(t T) netip.Addr {
	t.Helper()
	requireInside(t)
	address := nthAddress(t, gateway6, hostsNumbered.Add(1)-1)
	must(t, bringUp(mainBridge, netip.PrefixFrom(address, gateway6.Bits())), "adding an address")
	return address
}

func createBridges() error {
	if err := prepareNetworkStack(); err != nil {
		return err
	}
	for i, name := range []string{mainBridge, secondBridge} {
		// Left to itself a bridge borrows a port's MAC address, and changes it when that host goes.
		attributes := netlink.LinkAttrs{Name: name, HardwareAddr: net.HardwareAddr{2, 0, 0, 0, 0, byte(i + 1)}}
		if err := netlink.LinkAdd(&netlink.Bridge{LinkAttrs: attributes, MulticastSnooping: new(false)}); err != nil {
			return fmt.Errorf("adding bridge %s: %w", name, err)
		}
	}
	loopback, err := netlink.LinkByName("lo")
	if err != nil {
		return err
	}
	return errors.Join(
		bringUp(mainBridge, gateway, gateway6),
		bringUp(secondBridge, secondGateway),
		netlink.RouteAdd(&netlink.Route{
			Dst: ipNet(serviceRange), LinkIndex: loopback.Attrs().Index,
			Type: unix.RTN_LOCAL, Table: unix.RT_TABLE_LOCAL, Scope: netlink.SCOPE_HOST,
		}),
	)
}

// prepareNetworkStack undoes what a new namespace inherits from the machine, and makes IPv6 addresses usable at once.
func prepareNetworkStack() error {
	errs := []error{bringUp("lo")}
	for _, name := range []string{
		"ipv4/ip_forward", "ipv4/conf/all/rp_filter", "ipv4/conf/default/rp_filter", "ipv4/icmp_ratelimit",
		"ipv6/conf/all/accept_dad", "ipv6/conf/default/accept_dad", "ipv6/conf/default/router_solicitations",
	} {
		errs = append(errs, os.WriteFile("/proc/sys/net/"+name, []byte("0"), 0))
	}
	return errors.Join(errs...)
}

func bringUp(name string, addresses ...netip.Prefix) error {
	link, err := netlink.LinkByName(name)
	if err != nil {
		return fmt.Errorf("finding %s: %w", name, err)
	}
	for _, address := range addresses {
		if err := netlink.AddrAdd(link, &netlink.Addr{IPNet: ipNet(address), Flags: unix.IFA_F_NODAD}); err != nil {
			return fmt.Errorf("adding %v to %s: %w", address, name, err)
		}
	}
	return netlink.LinkSetUp(link)
}

func ipNet(prefix netip.Prefix) *net.IPNet {
	return &net.IPNet{IP: prefix.Addr().AsSlice(), Mask: net.CIDRMask(prefix.Bits(), prefix.Addr().BitLen())}
}
