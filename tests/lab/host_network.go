package lab

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

func (h *Host) connect(t T, number uint32, options HostOptions) {
	t.Helper()
	var gateways []netip.Prefix
	if options.IPv6 || options.IPv6Only {
		h.Address6 = nthAddress(t, gateway6, number)
		gateways = append(gateways, gateway6)
	}
	if !options.IPv6Only {
		gateways = append(gateways, gateway)
	}
	h.plug(t, "eth0", mainBridge, number)
	for _, via := range gateways {
		h.Address = nthAddress(t, via, number)
		must(t, h.Do(func() error {
			return errors.Join(
				bringUp("eth0", netip.PrefixFrom(h.Address, via.Bits())),
				netlink.RouteAdd(&netlink.Route{Gw: via.Addr().AsSlice()}),
			)
		}), "configuring eth0")
	}
	// Old kubelets look for a cloud's metadata whatever their flags say. This way they send nothing, and do not wait.
	linkLocal := &netlink.Route{Dst: ipNet(netip.MustParsePrefix("169.254.0.0/16")), Type: unix.RTN_UNREACHABLE}
	must(t, h.Do(func() error { return netlink.RouteAdd(linkLocal) }), "closing the link-local range")

	if options.SecondInterface {
		h.SecondAddress = nthAddress(t, secondGateway, number)
		h.plug(t, "eth1", secondBridge, number)
		must(t, h.Do(func() error { return bringUp("eth1", netip.PrefixFrom(h.SecondAddress, secondGateway.Bits())) }), "configuring eth1")
	}
}

func (h *Host) plug(t T, name, bridgeName string, number uint32) {
	t.Helper()
	bridge, err := netlink.LinkByName(bridgeName)
	must(t, err, "finding the bridge")
	attributes := netlink.NewLinkAttrs()
	attributes.Name = fmt.Sprintf("h%d-%s", number, name)
	attributes.MasterIndex = bridge.Attrs().Index
	cable := netlink.NewVeth(attributes)
	cable.PeerName, cable.PeerNamespace = name, netlink.NsPid(h.init.Pid)
	must(t, netlink.LinkAdd(cable), "plugging in "+name)
	must(t, netlink.LinkSetUp(cable), "plugging in "+name)
}

// AddInterface gives the host an interface that leads nowhere, such as ("docker0", "172.17.0.1/16").
func (h *Host) AddInterface(t T, name, cidr string) {
	t.Helper()
	address, err := netip.ParsePrefix(cidr)
	must(t, err, "adding "+name)
	must(t, h.Do(func() error {
		return errors.Join(netlink.LinkAdd(&netlink.Bridge{LinkAttrs: netlink.LinkAttrs{Name: name}}), bringUp(name, address))
	}), "adding "+name)
}

// Listen opens a TCP port of the host, such as ":6443", until the end of t.
// The socket belongs to the test process, so no process on the host is seen to hold it.
func (h *Host) Listen(t T, address string) net.Listener {
	t.Helper()
	var listener net.Listener
	must(t, h.Do(func() (err error) {
		listener, err = net.Listen("tcp", address)
		return err
	}), "listening on a host")
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

// Dial connects from the host to an IP address and port. It fits http.Transport's DialContext.
func (h *Host) Dial(ctx context.Context, network, address string) (conn net.Conn, err error) {
	err = h.Do(func() (err error) {
		conn, err = new(net.Dialer).DialContext(ctx, network, address)
		return err
	})
	return conn, err
}
