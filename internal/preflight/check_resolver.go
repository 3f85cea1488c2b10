package preflight

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"nodejoin/internal/dnsprobe"
	"nodejoin/internal/finding"
	"nodejoin/internal/platform"
)

var (
	serverDown = finding.Define(finding.Kind{
		ID: "dns.server_down", Severity: finding.Error,
		Meaning: "A server in `/etc/resolv.conf` times out, cannot be reached or does not speak DNS. It is a warning while another " +
			"answers, and when none is needed and none keeps a lookup waiting.",
		Explains: []string{"dns.lookup_failed", "dns.stub_resolver"},
	})
	forwardingLoop = finding.Define(finding.Kind{
		ID: "dns.loop", Severity: finding.Error,
		Meaning: "The host's dnsmasq is set to forward to the host itself. It is a warning if it has another upstream server too. " +
			"The host's own address in `/etc/resolv.conf` is no fault.",
		Explains: []string{"dns.server_down", "dns.lookup_failed"},
	})
	stub = finding.Define(finding.Kind{
		ID: "dns.stub_resolver", Severity: finding.Error,
		Meaning: "The resolv.conf that the kubelet gives to pods has only loopback servers, so cluster DNS would forward to itself and crash. " +
			"It is a warning while the kubelet has no settings, as most installers pick the right file themselves.",
	})
	overLimit = finding.Define(finding.Kind{
		ID: "dns.over_limit", Severity: finding.Warning,
		Meaning: "The kubelet will cut the host's resolver settings short for pods. It keeps 3 name servers, and 6 search domains " +
			"of 256 characters in all (32 and 2048 from Kubernetes 1.26), of which the cluster takes 3.",
	})
	unmanaged = finding.Define(finding.Kind{
		ID: "dns.networkmanager", Severity: finding.Error,
		Meaning: "OpenShift 3 relies on a NetworkManager script to write `/etc/origin/node/resolv.conf`, and the node does not start " +
			"without that file. `NM_CONTROLLED=no` on the default route's interface is an error, and `PEERDNS=no` a warning.",
	})
)

func deadServers(f *Facts) []finding.Finding {
	var dead []dnsprobe.Answer
	var names []string
	for i, greeting := range f.servers {
		spoke := slices.ContainsFunc(f.lookups, func(l lookup) bool {
			return !l.answers[i].Status.Silent() && l.answers[i].Status != dnsprobe.Unfinished
		})
		if greeting.Status.Silent() && !spoke {
			dead, names = append(dead, greeting), append(names, dnsprobe.ServerName(greeting.Server))
		}
	}
	if len(dead) == 0 {
		return nil
	}
	fix := fmt.Sprintf("Check that UDP and TCP port 53 of %s can be reached from here, or list other servers in %s.", finding.List(names), resolvPath)
	if len(dead) < len(f.servers) {
		return one(serverDown.New(names[0], fmt.Sprintf("The name server %s does not answer (%s).", finding.List(names), dead[0].Status),
			fix, quote(dead)...).As(finding.Warning))
	}
	stalls := slices.ContainsFunc(dead, func(a dnsprobe.Answer) bool { return a.Status != dnsprobe.NoServer })
	needed := slices.ContainsFunc(f.lookups, func(l lookup) bool { return l.purpose != public && len(l.entries)+len(l.system.Addresses) == 0 })
	return one(errorIf(stalls || needed, serverDown.New("",
		fmt.Sprintf("None of this host's name servers answers (%s: %s).", names[0], dead[0].Status), fix, quote(dead)...)))
}

func dnsmasqLoop(f *Facts) []finding.Finding {
	isLocal := func(server netip.AddrPort) bool {
		return slices.Contains(f.naming.Network.Addresses, server.Addr()) || server.Addr() == netip.AddrFrom4([4]byte{127, 0, 0, 1})
	}
	var evidence []string
	var self netip.Addr
	for _, upstream := range f.upstreams {
		if isLocal(upstream.Server) && slices.Contains(f.resolv.Servers, upstream.Server) {
			evidence, self = append(evidence, upstream.String()), upstream.Server.Addr()
		}
	}
	if len(evidence) == 0 {
		return nil
	}
	return one(errorIf(len(evidence) == len(f.upstreams), forwardingLoop.New("",
		fmt.Sprintf("dnsmasq forwards to %s, which is itself, so names outside this host get no answer.", self),
		"Put the network's real name server on that line, and restart dnsmasq.", append(evidence, quote(f.servers)...)...)))
}

func stubResolver(f *Facts) []finding.Finding {
	servers := f.inherited.Asked()
	// OpenShift 3 points pods at the node's dnsmasq, whatever the file says.
	if !f.Roles.kubelet() || f.Platform == platform.OpenShift3 || len(servers) == 0 ||
		slices.ContainsFunc(servers, func(s netip.AddrPort) bool { return !s.Addr().IsLoopback() }) {
		return nil
	}
	path, better := cmp.Or(f.inherited.Path, resolvPath), "a file that lists the real name servers"
	if f.hasResolved && path != resolvedPath {
		better = resolvedPath
	}
	evidence := []string{fmt.Sprintf("%s: nameserver %s", path, servers[0].Addr())}
	if setting, ok := f.naming.Kubelet.Flag("resolv-conf"); ok {
		evidence = append(evidence, setting.String())
	}
	settled := f.ResolvConf == path || f.ResolvConf == "" && (f.naming.Kubelet.PID != 0 || f.flag("cluster-dns") != "")
	return one(errorIf(settled, stub.New(path,
		fmt.Sprintf("Pods would inherit the loopback name server %s from %s, and cluster DNS would forward to itself.", servers[0].Addr(), path),
		fmt.Sprintf("Set the kubelet's resolvConf (--resolv-conf) to %s.", better), evidence...)))
}

func kubeletLimits(f *Facts) []finding.Finding {
	if !f.Roles.kubelet() {
		return nil
	}
	var found []finding.Finding
	path := cmp.Or(f.inherited.Path, resolvPath)
	if extra := f.inherited.Servers[len(f.inherited.Asked()):]; len(extra) > 0 {
		found = append(found, overLimit.New("nameserver",
			fmt.Sprintf("%s lists %d name servers, but only the first %d are ever used.", path, len(f.inherited.Servers), dnsprobe.MaxServers),
			"Keep the three that matter.", "left out: "+dnsprobe.ServerName(extra[0])))
	}
	const firstWithLongLists = 26
	maxDomains, maxLength, which := 6, 256, "a kubelet before 1.26"
	if f.kubeletMinor() >= firstWithLongLists {
		maxDomains, maxLength, which = 32, 2048, "the kubelet"
	}
	cluster := []string{"default.svc." + f.ClusterDomain, "svc." + f.ClusterDomain, f.ClusterDomain}
	search := slices.Concat(cluster, f.inherited.ForPod(f.ClusterDomain).Search)
	kept := min(len(search), maxDomains)
	for kept > 0 && len(strings.Join(search[:kept], " ")) > maxLength {
		kept--
	}
	if kept < len(search) {
		found = append(found, overLimit.New("search",
			fmt.Sprintf("Pods will not search %s: %s keeps %d domains of %d characters in all, and the cluster's own 3 come first.",
				finding.List(search[kept:]), which, maxDomains, maxLength),
			fmt.Sprintf("Shorten the search list in %s.", path), path+": search "+strings.Join(f.inherited.Search, " ")))
	}
	return found
}

func unmanagedInterface(f *Facts) []finding.Finding {
	if f.Platform != platform.OpenShift3 || !f.Roles.kubelet() {
		return nil
	}
	for _, key := range []string{"NM_CONTROLLED", "PEERDNS"} {
		if setting := f.ifcfg[key]; slices.Contains([]string{"no", "n", "false", "f", "0"}, strings.ToLower(setting.Value)) {
			return one(errorIf(key == "NM_CONTROLLED", unmanaged.New("",
				fmt.Sprintf("With %s=no, NetworkManager may never write /etc/origin/node/resolv.conf, which the node service needs to start.", key),
				fmt.Sprintf("Set %s=yes in %s, and restart NetworkManager.", key, setting.File), setting.String())))
		}
	}
	return nil
}
