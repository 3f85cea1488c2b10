package preflight

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"nodejoin/internal/dnsprobe"
	"nodejoin/internal/finding"
	"nodejoin/internal/host"
)

var (
	noRecord = finding.Define(finding.Kind{
		ID: "dns.no_record", Severity: finding.Error,
		Meaning: "Neither DNS nor `/etc/hosts` has a name that this host needs: its own, the API's or, on a master, a node's. " +
			"It is a warning for public names and the apps wildcard. On Kubernetes and OpenShift 4 it is also one for the host's own " +
			"name, and for nodes' names where the master's own has no record either.",
	})
	metadataUnresolved = finding.Define(finding.Kind{
		ID: "cloud.hostname_unresolved", Severity: finding.Error,
		Meaning: "The hostname in the cloud's metadata has no DNS record, as happens with a custom DHCP domain. With a provider set, " +
			"OpenShift 3 puts that name in the URLs of etcd and the API. On other hosts and platforms it is a warning.",
	})
	wrongAddress = finding.Define(finding.Kind{
		ID: "dns.wrong_address", Severity: finding.Error,
		Meaning: "DNS gives a cluster name an address that its host does not have.",
	})
	serversDisagree = finding.Define(finding.Kind{
		ID: "dns.servers_disagree", Severity: finding.Error,
		Meaning: "One name server has the right answer and another has a wrong one or none. dnsmasq and cluster DNS ask any of them, " +
			"so lookups fail some of the time. It is a warning if they only give different addresses and either may be right.",
	})
	lookupFailed = finding.Define(finding.Kind{
		ID: "dns.lookup_failed", Severity: finding.Error,
		Meaning: "No server said whether the name exists: they timed out, refused or answered SERVFAIL. The record may well be fine. " +
			"The severity is `unknown` if the check itself ran out of time.",
	})
	truncated = finding.Define(finding.Kind{
		ID: "dns.truncated", Severity: finding.Error,
		Meaning: "An answer did not fit in a UDP packet, and the server could not be asked again over TCP.",
	})
	systemDiffers = finding.Define(finding.Kind{
		ID: "dns.system_differs", Severity: finding.Error,
		Meaning: "DNS or `/etc/hosts` has the right answer, but the C library (`getent ahosts`) gives another or none. " +
			"Something in `/etc/nsswitch.conf`, or a cache such as nscd, gets in the way.",
	})
)

// resolution gives each name's first fault. The host's own names are kept apart from the others,
// so that a report can tell what is the same on many hosts.
func resolution(f *Facts) []finding.Finding {
	var ours, others []finding.Finding
	for _, l := range f.lookups {
		faults := f.lookupFault(l)
		for i := range faults {
			if l.purpose == public && faults[i].Severity == finding.Error {
				faults[i].Severity = finding.Warning
			}
		}
		if l.isOurs() {
			ours = append(ours, faults...)
		} else {
			others = append(others, faults...)
		}
	}
	return append(fold(ours), fold(others)...)
}

// wrong returns the addresses that the name should not have. One of a family in which none is wanted
// is no fault beside a right one.
func (l lookup) wrong(got []netip.Addr) []netip.Addr {
	if len(l.want) == 0 {
		return nil
	}
	anyRight := dnsprobe.Overlap(got, l.want)
	return slices.DeleteFunc(slices.Clone(got), func(addr netip.Addr) bool {
		return slices.Contains(l.want, addr) || anyRight && (addr.IsLinkLocalUnicast() || !hasFamily(l.want, addr))
	})
}

func hasFamily(addresses []netip.Addr, of netip.Addr) bool {
	return slices.ContainsFunc(addresses, func(addr netip.Addr) bool { return addr.Is4() == of.Is4() })
}

func (f *Facts) lookupFault(l lookup) []finding.Finding {
	if len(l.entries) > 0 {
		return f.fileFault(l)
	}
	if fault := disagreement(l); fault != nil {
		return fault
	}
	answer := l.fromDNS()
	if answer.Status != dnsprobe.Found {
		return f.unresolved(l)
	}
	// A local resolver may add the loopback address to the host's own name.
	wrong := slices.DeleteFunc(l.wrong(answer.Addresses), func(addr netip.Addr) bool {
		return l.isOurs() && addr.IsLoopback() && answer.Server.Addr().IsLoopback()
	})
	if len(wrong) > 0 {
		return one(wrongAddress.New(l.name,
			fmt.Sprintf("%s resolves to %s, but it is at %s.", l.name, dnsprobe.List(wrong), l.want[0]),
			fmt.Sprintf("Make `%s` the name's only record of that type.", record(l.name, l.want)), answer.String()))
	}
	if ours := f.naming.Network.Addresses; !slices.ContainsFunc(answer.Addresses, func(addr netip.Addr) bool { return hasFamily(ours, addr) }) {
		return one(wrongFamily.New(l.name,
			fmt.Sprintf("%s resolves only to %s, and this host has no address of that family.", l.name, dnsprobe.List(answer.Addresses)),
			"Give the name an address of this host's family, or the host one of the name's.",
			answer.String(), "this host: "+dnsprobe.List(ours)).As(finding.Error))
	}
	return f.systemFault(l)
}

func record(name string, want []netip.Addr) string {
	switch {
	case len(want) == 0:
		return name + " A <address>"
	case want[0].Is6():
		return fmt.Sprintf("%s AAAA %s", name, want[0])
	}
	return fmt.Sprintf("%s A %s", name, want[0])
}

func disagreement(l lookup) []finding.Finding {
	var right, other []dnsprobe.Answer
	for _, answer := range l.answers {
		if answer.Status == dnsprobe.Found && len(l.wrong(answer.Addresses)) == 0 {
			right = append(right, answer)
		} else if answer.Status.Definite() {
			other = append(other, answer)
		}
	}
	if len(right) == 0 {
		return nil
	}
	fatal := len(other) > 0
	// A name behind a CNAME is often a cloud's load balancer, whose addresses differ from one answer to the next.
	if i := slices.IndexFunc(right, func(a dnsprobe.Answer) bool { return !dnsprobe.Overlap(a.Addresses, right[0].Addresses) }); i >= 0 &&
		len(l.want) == 0 && len(right[0].Aliases) == 0 {
		other = append(other, right[i])
	}
	if len(other) == 0 {
		return nil
	}
	good, bad := dnsprobe.ServerName(right[0].Server), dnsprobe.ServerName(other[0].Server)
	return one(errorIf(fatal, serversDisagree.New(l.name,
		fmt.Sprintf("The name servers %s and %s give different answers for %s.", good, bad, l.name),
		fmt.Sprintf("Give %s the same records as %s, or take it out of %s.", bad, good, resolvPath), quote(l.answers)...)))
}

// systemFault compares libc's answer with a right one from the hosts file or DNS.
func (f *Facts) systemFault(l lookup) []finding.Finding {
	got := l.system.Addresses
	usableHere := slices.ContainsFunc(l.addresses(), func(addr netip.Addr) bool { return hasFamily(f.naming.Network.Addresses, addr) })
	if !l.system.Known || !usableHere || len(got) > 0 && (len(l.want) == 0 || dnsprobe.Overlap(got, l.want) || dnsprobe.Overlap(got, l.addresses())) {
		return nil
	}
	said, source, file := "nothing", l.fromDNS().String(), resolvPath
	if len(got) > 0 {
		said = dnsprobe.List(got)
	}
	if len(l.entries) > 0 {
		source, file = l.entries[0].String(), host.HostsPath
	}
	fix := "Put `files dns` first on the hosts line of /etc/nsswitch.conf, or repair the source before them (systemd-resolved, nscd, sssd)."
	if how := f.encodings[file]; how != "" && len(got) == 0 {
		if how == host.CRLF && file == resolvPath {
			// The cluster's Go programs do read such a file, so foreignEncodings warns of it instead.
			return nil
		}
		fix = fmt.Sprintf("Save %s as plain ASCII with LF line ends: it has %s.", file, how)
	}
	return one(systemDiffers.New(l.name,
		fmt.Sprintf("The system's resolver gives %s for %s, though it should give %s.", said, l.name, dnsprobe.List(l.addresses())),
		fix, fmt.Sprintf("getent ahosts %s: %s", l.name, said), source, f.nss.String()))
}

// reliesOnNames is false for a cluster that goes by IP alone, as one of kubespray's may: even this host's name leads nowhere.
func (f *Facts) reliesOnNames() bool {
	return f.reachedByName() || slices.ContainsFunc(f.lookups, func(l lookup) bool { return l.purpose == own && len(f.local(l.addresses())) > 0 })
}

// unresolved judges a name that neither the hosts file nor DNS gave an address.
func (f *Facts) unresolved(l lookup) []finding.Finding {
	// myhostname and systemd-resolved make up an answer for the host's own name. Any other source, such as LDAP, is real.
	madeUp := l.isOurs() && (strings.Contains(f.nss.Text, "myhostname") || strings.Contains(f.nss.Text, "resolve"))
	if got := l.system.Addresses; len(got) > 0 && !madeUp && len(l.wrong(got)) == 0 {
		return nil
	}
	answer, evidence := l.fromDNS(), quote(l.answers)
	server := dnsprobe.ServerName(answer.Server)
	asked := slices.ContainsFunc(f.Names, func(n dnsprobe.Name) bool { return dnsprobe.Canonical(n.Name) == l.name }) ||
		dnsprobe.Canonical(f.APIName) == l.name
	fatal := asked || l.purpose == peer && f.reliesOnNames() || l.isOurs() && f.reachedByName() && len(l.system.Addresses) == 0
	switch {
	case answer.Status == dnsprobe.Unfinished:
		return one(lookupFailed.New(l.name, fmt.Sprintf("There was no time left to look up %s.", l.name),
			"Find out why the name servers are slow.", evidence...).As(finding.Unknown))
	case answer.Status == dnsprobe.Truncated:
		return one(truncated.New(l.name, fmt.Sprintf("The answer for %s is too long for UDP, and %s does not answer over TCP.", l.name, server),
			fmt.Sprintf("Open TCP port 53 to %s.", server), evidence...))
	case !answer.Status.Absent():
		return one(errorIf(fatal, lookupFailed.New(l.name,
			fmt.Sprintf("No name server says whether %s exists (%s: %s).", l.name, server, answer.Status),
			fmt.Sprintf("Check that %s serves this host, and can reach the servers that it forwards to.", server), evidence...)))
	}
	if dotted := f.hosts.Lookup(l.name + "."); len(dotted) > 0 {
		evidence = append(evidence, dotted[0].String()+" (libc does not match a name with a trailing dot)")
	} else {
		evidence = append(evidence, host.HostsPath+" has no line for it")
	}
	fix := fmt.Sprintf("Add the DNS record `%s`.", record(l.name, l.want))
	switch {
	case l.purpose == metadata:
		return one(errorIf(f.reachedByName() && f.Roles.has(Master, Etcd), metadataUnresolved.New(l.name,
			fmt.Sprintf("The metadata's hostname %s does not resolve, and OpenShift 3 uses that name for etcd and the API.", l.name),
			fix+" Or go back to the provider's own DHCP domain.", evidence...)))
	case l.purpose == peer && f.Roles.has(Master):
		fix += " If you add it to /etc/hosts instead, do so on every master, then restart dnsmasq and the control-plane pods."
	case len(l.system.Addresses) > 0:
		evidence = append(evidence, fmt.Sprintf("getent ahosts %s: %s, which holds on this host alone", l.name, dnsprobe.List(l.system.Addresses)))
	}
	return one(errorIf(fatal, noRecord.New(l.name, fmt.Sprintf("This host cannot resolve %s.", l.name), fix, evidence...)))
}
