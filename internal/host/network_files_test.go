package host_test

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodejoin/internal/host"
	"nodejoin/internal/host/hosttest"
)

func TestAHostsFileGivesEachLineOfANameOnce(t *testing.T) {
	file := host.ParseHosts("# 192.0.2.9 a\n192.0.2.1\tA a b#c\n192.0.2.300 a\n192.0.2.2\n::ffff:192.0.2.3 a\n192.0.2.4 a.\n")
	assert.Equal(t, "[/etc/hosts:2: 192.0.2.1 A a b /etc/hosts:5: ::ffff:192.0.2.3 a]", fmt.Sprint(file.Lookup("a")))
	assert.Equal(t, "192.0.2.3", file.Lookup("A")[1].Address.String())
	assert.Empty(t, file.Lookup("c"))
}

func TestDnsmasqUpstreamsLeaveOutSingleDomains(t *testing.T) {
	m := hosttest.Host{Files: map[string]string{
		"/etc/dnsmasq.conf":      "#server=192.0.2.1\nserver=/a.test/192.0.2.2\nserver = 192.0.2.3#5353 # ours\nresolv-file=\"/etc/up\"\n",
		"/etc/dnsmasq.d/v6.conf": "server=2001:db8::4@eth0\r\n",
		"/etc/up":                "nameserver\t192.0.2.5\n",
	}}.Machine(t)
	var servers []string
	for _, upstream := range m.DnsmasqUpstreams() {
		servers = append(servers, upstream.Server.String())
	}
	assert.Equal(t, []string{"192.0.2.3:5353", "[2001:db8::4]:53", "192.0.2.5:53"}, servers)
}

func TestAListeningSocketNamesItsProgram(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	sockets := host.Machine{}.Listening(listener.Addr().(*net.TCPAddr).Port)
	require.Len(t, sockets, 1)
	assert.Equal(t, listener.Addr().String(), sockets[0].Address.String())
	assert.Equal(t, os.Getpid(), sockets[0].PID)
	assert.Equal(t, filepath.Base(os.Args[0]), sockets[0].Program)
}

func FuzzNetworkFiles(f *testing.F) {
	f.Add("192.0.2.1 a # b\nserver=::1#53\nKEY=\"\nhosts: files\n")
	f.Add("0: 0100007F:0001 00000000:0000 0A 0 0 0 0 0 7\n")
	f.Fuzz(func(t *testing.T, text string) {
		m := host.Machine{Root: t.TempDir()}
		for _, name := range []string{"/etc/dnsmasq.conf", "/etc/nsswitch.conf", "/proc/net/tcp", "/etc/cloud/cloud.cfg"} {
			hosttest.Write(t, m, name, text)
		}
		file := host.ParseHosts(text)
		for _, entry := range file.Entries {
			assert.Contains(t, file.Lookup(entry.Names[0]), entry)
		}
		for _, upstream := range m.DnsmasqUpstreams() {
			assert.True(t, upstream.Server.IsValid())
		}
		for key := range m.Assignments("/etc/dnsmasq.conf") {
			assert.False(t, strings.HasPrefix(key, "#"))
		}
		for _, socket := range m.Listening(1) {
			assert.EqualValues(t, 1, socket.Address.Port())
		}
		m.NSSHosts()
		m.CloudInit()
	})
}
