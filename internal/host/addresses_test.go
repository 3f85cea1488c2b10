package host_test

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodejoin/internal/host"
	"nodejoin/internal/host/hosttest"
)

func TestAddressesAreGlobalAndStartWithTheDefaultRoutes(t *testing.T) {
	nic := func(name string, up bool, prefixes ...string) host.Interface {
		i := host.Interface{Name: name, Up: up}
		for _, p := range prefixes {
			i.Addresses = append(i.Addresses, netip.MustParsePrefix(p))
		}
		return i
	}
	route := func(device, gateway string, metric int) string {
		return fmt.Sprintf("%s 00000000 %08X 0003 0 0 %d 00000000 0 0 0\n", device, binary.NativeEndian.Uint32(netip.MustParseAddr(gateway).AsSlice()), metric)
	}
	zeros := strings.Repeat("0", 32)
	route6 := fmt.Sprintf("%[1]s 00 %[1]s 00 fe80%[2]s 00000400 1 0 3 eth0\n%[1]s 00 %[1]s 00 %[1]s ffffffff 1 0 1 lo\n", zeros, zeros[4:])
	for name, c := range map[string]struct{ v4, v6, want, first string }{
		"the lowest metric, on the gateway's subnet": {
			route("eth0", "192.0.2.1", 200) + route("eth1", "198.51.100.1", 100), route6,
			"[198.51.100.5 192.0.2.10 2001:db8::10 203.0.113.5]", "198.51.100.5",
		},
		"only an IPv6 route": {"", route6, "[2001:db8::10 192.0.2.10 203.0.113.5 198.51.100.5]", "2001:db8::10"},
		"no default route":   {"", "", "[192.0.2.10 2001:db8::10 203.0.113.5 198.51.100.5]", "invalid IP"},
	} {
		t.Run(name, func(t *testing.T) {
			m := hosttest.Host{Files: map[string]string{"/proc/net/route": c.v4, "/proc/net/ipv6_route": c.v6}}.Machine(t)
			m.Interfaces = func() ([]host.Interface, error) {
				return []host.Interface{
					nic("lo", true, "127.0.0.1/8", "::1/128"),
					nic("eth0", true, "192.0.2.10/24", "169.254.0.5/16", "fe80::1/64", "2001:db8::10/64"),
					nic("eth1", true, "203.0.113.5/24", "198.51.100.5/24"),
					nic("down0", false, "10.0.0.1/32"),
					nic("kube-ipvs0", true, "10.96.0.1/32"),
				}, nil
			}
			network, err := m.Network()
			require.NoError(t, err)
			assert.Equal(t, c.want, fmt.Sprint(network.Addresses))
			assert.Equal(t, c.first, network.Default.String())
		})
	}
}
