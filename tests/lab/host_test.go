package lab

import (
	"context"
	"net"
	"net/http"
	"net/netip"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"
)

func TestHostsKeepToThemselves(t *testing.T) {
	t.Parallel()
	one, other := NewHost(t, HostOptions{Hostname: "One.Example.COM", SecondInterface: true}), NewHost(t, HostOptions{})
	require.Equal(t, "One.Example.COM\neth0\neth1\nlo\n", one.Shell(t, "uname -n; ls /sys/class/net"))

	for _, dir := range []string{"/etc", "/var/lib", "/var/log", "/var/tmp", "/var/cache", "/run", "/root", "/tmp"} {
		path := dir + "/lab-test/file"
		one.WriteFile(t, path, "mine")
		require.Equal(t, "mine", one.Shell(t, "cat "+path))
		require.False(t, other.Exists(path), path)
		require.NoFileExists(t, path)
	}

	one.StartDaemon(t, "/var/log/sleep.log", "sleep", "600")
	require.Contains(t, one.Shell(t, "cat /proc/[0-9]*/comm"), "sleep")
	require.NotContains(t, other.Shell(t, "cat /proc/[0-9]*/comm"), "sleep")
}

func TestHostsResolveThroughTheLabsNameServers(t *testing.T) {
	t.Parallel()
	zone := dns.HandlerFunc(func(w dns.ResponseWriter, question *dns.Msg) {
		answer := new(dns.Msg).SetReply(question)
		if q := question.Question[0]; q.Qtype == dns.TypeA {
			answer.Answer = []dns.RR{&dns.A{Hdr: dns.RR_Header{Name: q.Name, Rrtype: q.Qtype, Class: q.Qclass}, A: net.IPv4(192, 0, 2, 7)}}
		}
		_ = w.WriteMsg(answer)
	})
	server6 := NewAddress6(t)
	ServeDNSAt(t, server6, zone)
	for server, host := range map[netip.Addr]*Host{
		ServeDNS(t, zone): NewHost(t, HostOptions{}),
		server6:           NewHost(t, HostOptions{IPv6Only: true}),
	} {
		for _, transport := range []string{"", "options use-vc\n"} {
			host.WriteFile(t, "/etc/resolv.conf", "nameserver "+server.String()+"\n"+transport)
			require.Contains(t, host.Shell(t, "getent hosts api.example.com"), "192.0.2.7")
		}
	}
}

func TestPacketFilters(t *testing.T) {
	t.Parallel()
	client, server := NewHost(t, HostOptions{}), NewHost(t, HostOptions{})
	Serve(t, server.Listen(t, ":6443"), http.NotFoundHandler())
	connect := func(timeout time.Duration) error {
		ctx, cancel := context.WithTimeout(t.Context(), timeout)
		defer cancel()
		conn, err := client.Dial(ctx, "tcp", netip.AddrPortFrom(server.Address, 6443).String())
		if err != nil {
			return err
		}
		return conn.Close()
	}
	for direction, host := range map[Direction]*Host{Inbound: server, Outbound: client} {
		for action, want := range map[Action]error{Reject: syscall.ECONNREFUSED, Prohibit: syscall.EHOSTUNREACH} {
			remove := host.Filter(t, action, direction, 6443)
			require.ErrorIs(t, connect(patience), want)
			remove()
		}
		remove := host.Filter(t, Drop, direction, 6443)
		var silence net.Error
		require.ErrorAs(t, connect(200*time.Millisecond), &silence)
		require.True(t, silence.Timeout(), silence)
		remove()
		require.NoError(t, connect(patience))
	}
}

func TestModulesRunOnTheirHost(t *testing.T) {
	standIn := t.TempDir() + "/module"
	require.NoError(t, writeExecutable(standIn, "#!/bin/sh\n"+`echo "{\"on\": \"$(uname -n) $A\", \"args\": $(cat "$1")}"`))
	t.Setenv(binaryVariable, standIn)
	t.Setenv(buildErrorVariable, "")

	result := NewHost(t, HostOptions{Hostname: "worker"}).RunModule(t, "probe", Object{"count": 2}, "A=b")
	require.Equal(t, "worker b", result.Text("on"))
	require.Equal(t, Object{"_ansible_module_name": "probe", "count": 2.0}, result.Object("args"))
	require.Equal(t, labHostname+" "+os.Getenv("A"), RunModule(t, "probe", nil).Text("on"))
}
