package preflight

import (
	"net"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/vishvananda/netlink"

	"nodejoin/tests/lab"
)

const flannelPort = 8472

func (s *site) listenForFlannel(h *lab.Host, more lab.Object) verdict {
	s.Helper()
	more["network_plugin"] = "flannel"
	return s.run(h, "port_check", more).has()
}

func setMTU(t *testing.T, h *lab.Host, mtu int) {
	require.NoError(t, h.Do(func() error {
		link, err := netlink.LinkByName("eth0")
		if err != nil {
			return err
		}
		return netlink.LinkSetMTU(link, mtu)
	}))
}

func TestTheOverlaysPortIsProvenOverUDP(t *testing.T) {
	s := newSite(t)
	a, b := s.host("a.example.com"), s.host("b.example.com")
	earlier := s.listenForFlannel(b, lab.Object{})
	listener := s.listenForFlannel(b, lab.Object{})
	targets := listener.Get("targets")
	assert.Equal(t, "open", s.probe(a, targets).has().Objects("probes")[0].Text("state"))
	s.probe(a, earlier.Get("targets")).has("error port.someone_else")

	for action, state := range map[lab.Action]string{lab.Drop: "timed out", lab.Reject: "refused", lab.Prohibit: "unreachable"} {
		remove := b.Filter(t, action, lab.Inbound, flannelPort)
		result := s.probe(a, targets).has("error port.blocked")
		assert.Equal(t, state, result.Objects("probes")[0].Text("state"))
		assert.Contains(t, result.Text("msg"), "Open UDP port 8472")
		remove()
	}

	s.run(b, "port_check", lab.Object{"stop": listener.Get("listening")}).has()
	s.probe(a, targets).has("error port.blocked")
}

func TestTheListenerRepliesFromTheAddressThatWasAsked(t *testing.T) {
	s := newSite(t)
	a, b := s.host("a.example.com"), s.host("b.example.com")
	// No host has an address this far into their network.
	second := netip.MustParseAddr("198.18.90.1")
	require.NoError(t, b.Do(func() error {
		link, err := netlink.LinkByName("eth0")
		if err != nil {
			return err
		}
		return netlink.AddrAdd(link, &netlink.Addr{IPNet: &net.IPNet{IP: second.AsSlice(), Mask: net.CIDRMask(32, 32)}})
	}))
	require.Len(t, s.probe(a, s.listenForFlannel(b, lab.Object{"address": second.String()}).Get("targets")).has().Objects("probes"), 1)
}

func TestARunningOverlayIsNoFault(t *testing.T) {
	s := newSite(t)
	h := s.host("a.example.com")
	var socket net.PacketConn
	require.NoError(t, h.Do(func() (err error) {
		socket, err = net.ListenPacket("udp4", ":8472")
		return err
	}))
	defer socket.Close()
	assert.Empty(t, s.listenForFlannel(h, lab.Object{}).Objects("targets"))
}

func TestLargePacketsThatVanish(t *testing.T) {
	s := newSite(t)
	a, b := s.host("a.example.com"), s.host("b.example.com")
	targets := s.listenForFlannel(b, lab.Object{"listen": []lab.Object{{"port": 10250, "service": "kubelet"}}}).Objects("targets")
	s.probe(a, targets).has()

	remove := b.DropLargerThan(t, 1450)
	result := s.probe(a, targets).has("error path.large_packets_lost")
	assert.Contains(t, result.String(), "10250): a small exchange works, and one of 20 KiB stalls")
	assert.Contains(t, result.String(), "8472/udp): packets of 1450 bytes arrive, and those of 1500 do not")
	remove()

	// Only the answers are lost.
	a.DropLargerThan(t, 1450)
	s.probe(a, targets[:1]).has("error path.large_packets_lost")
}

func TestMTUsThatDiffer(t *testing.T) {
	s := newSite(t)
	a, b := s.host("a.example.com"), s.host("b.example.com")
	setMTU(t, b, 1400)
	targets := s.listenForFlannel(b, lab.Object{"listen": []lab.Object{{"port": 10250, "service": "kubelet"}}}).Objects("targets")

	// TCP agrees on the smaller size, and a tunnel does not.
	s.probe(a, targets[:1]).has("warning path.mtu_differs")
	assert.Contains(t, s.probe(a, targets).has("error path.large_packets_lost").String(), "its MTU is 1400")

	setMTU(t, a, 1400)
	s.probe(a, targets).has()
}
