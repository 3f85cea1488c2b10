package preflight

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"nodejoin/internal/dnsprobe"
	"nodejoin/internal/finding"
	"nodejoin/internal/host"
)

var (
	onLoopback = finding.Define(finding.Kind{
		ID: "hosts.loopback", Severity: finding.Error,
		Meaning: "`/etc/hosts` puts the host's own name on a loopback address, where etcd and the API server do not expect to be dialled. " +
			"It is only a warning for Debian's usual 127.0.1.1, and on Kubernetes and OpenShift 4, which use IP addresses.",
	})
	staleAddress = finding.Define(finding.Kind{
		ID: "hosts.stale_address", Severity: finding.Error,
		Meaning: "`/etc/hosts` gives a cluster name an address that its host does not have. It is a warning if a right line comes first.",
	})
	strayAlias = finding.Define(finding.Kind{
		ID: "hosts.alias_first", Severity: finding.Warning,
		Meaning: "The first name on a line of `/etc/hosts` is what `hostname -f` prints, and here it is a short form or another name altogether. " +
			"On OpenShift 3 it is an error if that makes `hostname -f` differ from the node's name.",
		Explains: []string{"name.fqdn_differs"},
	})
	addressReused = finding.Define(finding.Kind{
		ID: "hosts.address_reused", Severity: finding.Warning,
		Meaning: "An earlier line of `/etc/hosts` gives the host's address to a name that the cluster does not know, often a retired " +
			"host's. Reverse lookups return that name.",
	})
	differsFromDNS = finding.Define(finding.Kind{
		ID: "hosts.differs_from_dns", Severity: finding.Warning,
		Meaning: "`/etc/hosts` and DNS give a name different addresses. This host follows the file; pods and other hosts follow DNS.",
	})
	erased = finding.Define(finding.Kind{
		ID: "hosts.cloud_init", Severity: finding.Warning,
		Meaning: "A name that the cluster needs is only in `/etc/hosts`, which cloud-init writes anew at every boot (`manage_etc_hosts`).",
	})
	foreignEncoding = finding.Define(finding.Kind{
		ID: "host.file_encoding", Severity: finding.Warning,
		Meaning: "`/etc/resolv.conf` has CR line ends, or it or `/etc/hosts` has a byte-order mark or is in UTF-16. The checks read " +
			"what was meant, but the C library may pass over those lines.",
	})
)

// debianLoopback is where Debian and Ubuntu put the hostname of a host that was installed with DHCP.
var debianLoopback = netip.AddrFrom4([4]byte{127, 0, 1, 1})

// fileFault judges a name that the hosts file has.
func (f *Facts) fileFault(l lookup) []finding.Finding {
	evidence := quote(l.entries)
	if i := slices.IndexFunc(l.entries, func(e host.HostsEntry) bool { return e.Address.IsLoopback() }); i >= 0 && l.isOurs() {
		entry := l.entries[i]
		fix := fmt.Sprintf("Take %s off that line", l.name)
		if len(l.want) > 0 {
			fix += fmt.Sprintf(", and unless DNS has it, add `%s %s`", l.want[0], l.name)
		}
		return one(errorIf(f.reachedByName() && entry.Address != debianLoopback, onLoopback.New(l.name,
			fmt.Sprintf("%s resolves to the loopback address %s on its own host (%s).", l.name, entry.Address, entry.Where()), fix+".", evidence...)))
	}
	if wrong := l.wrong(l.fromFile()); len(wrong) > 0 {
		i := slices.Index(l.fromFile(), wrong[0])
		return one(errorIf(i == 0, staleAddress.New(l.name,
			fmt.Sprintf("%s gives %s the address %s, but it is at %s.", l.entries[i].Where(), l.name, wrong[0], l.want[0]),
			fmt.Sprintf("Change %s to %s on that line, or delete the line if DNS has the name.", wrong[0], l.want[0]), evidence...)))
	}
	if fault := f.systemFault(l); fault != nil {
		return fault
	}
	// An answer through the search list is not DNS's word on this name, and one on loopback is the host's own idea.
	answer := l.fromDNS()
	if answer.Status == dnsprobe.Found && answer.Query == l.name && !l.entries[0].Address.IsLoopback() &&
		!dnsprobe.Overlap(answer.Addresses, slices.Concat(l.fromFile(), l.want)) {
		return one(differsFromDNS.New(l.name,
			fmt.Sprintf("%s is %s in %s, but %s in DNS, which pods and other hosts use.",
				l.name, dnsprobe.List(l.fromFile()), host.HostsPath, dnsprobe.List(answer.Addresses)),
			"Correct whichever is out of date.", append(evidence, answer.String())...))
	}
	return nil
}

func aliasFirst(f *Facts) []finding.Finding {
	name := f.hostname()
	entries := f.hosts.Lookup(name)
	if !f.Roles.has(Master, Node, Etcd) || !usable(name) || len(entries) == 0 || entries[0].Address.IsLoopback() {
		return nil
	}
	entry := entries[0]
	// The right first name is the hostname with a domain, if the line has one.
	best := name
	if i := slices.IndexFunc(entry.Names, func(n string) bool { return firstLabel(n) == name && dnsprobe.Canonical(n) != name }); i >= 0 {
		best = entry.Names[i]
	}
	first := entry.Names[0]
	if dnsprobe.Canonical(first) == dnsprobe.Canonical(best) {
		return nil
	}
	ordered := append([]string{best}, slices.DeleteFunc(slices.Clone(entry.Names), func(n string) bool { return n == best })...)
	return one(errorIf(first != name && f.surprises(), strayAlias.New(name,
		fmt.Sprintf("%s lists %s before %s, which makes it the canonical name that `hostname -f` prints.", entry.Where(), first, best),
		fmt.Sprintf("Change the line to `%s %s`. That changes `hostname -f`, not the kernel hostname %s.", entry.Address, strings.Join(ordered, " "), name),
		entry.String())))
}

func reusedAddress(f *Facts) []finding.Finding {
	known := map[string]bool{f.hostname(): true, firstLabel(f.hostname()): true, f.fqdn(): true, strings.ToLower(f.InventoryName): true}
	for _, l := range f.lookups {
		known[l.name] = true
	}
	for _, ours := range f.hosts.Lookup(f.hostname()) {
		first := f.hosts.Entries[slices.IndexFunc(f.hosts.Entries, func(e host.HostsEntry) bool { return e.Address == ours.Address })]
		if !ours.Address.IsLoopback() && !slices.ContainsFunc(first.Names, func(n string) bool { return known[dnsprobe.Canonical(n)] }) {
			return one(addressReused.New(f.hostname(),
				fmt.Sprintf("%s maps back to %s, which is not one of the cluster's names, instead of %s.", ours.Address, first.Names[0], f.hostname()),
				fmt.Sprintf("Delete %s, or move it below the host's own line.", first.Where()), first.String(), ours.String()))
		}
	}
	return nil
}

func erasedAtBoot(f *Facts) []finding.Finding {
	if f.cloudInit.RewritesHosts.Value == "" {
		return nil
	}
	template := host.ParseHosts(f.cloudInit.HostsTemplates)
	var found []finding.Finding
	for _, l := range f.lookups {
		if !l.isOurs() && len(l.entries) > 0 && l.fromDNS().Status != dnsprobe.Found && len(template.Lookup(l.name)) == 0 {
			found = append(found, erased.New(l.name,
				fmt.Sprintf("%s is only in %s, which cloud-init will overwrite at the next boot.", l.name, host.HostsPath),
				"Put the name in DNS, or in the hosts template under /etc/cloud/templates.",
				l.entries[0].String(), f.cloudInit.RewritesHosts.String()))
		}
	}
	return fold(found)
}

func foreignEncodings(f *Facts) []finding.Finding {
	var found []finding.Finding
	for _, path := range slices.Sorted(maps.Keys(f.encodings)) {
		// libc takes a CR in the hosts file for a space.
		if how := f.encodings[path]; how != "" && (path != host.HostsPath || how != host.CRLF) {
			var evidence []string
			if i := slices.IndexFunc(f.lookups, func(l lookup) bool {
				return l.system.Known && len(l.system.Addresses) == 0 && len(l.addresses()) > 0
			}); i >= 0 {
				evidence = append(f.lookups[i].source(), fmt.Sprintf("getent ahosts %s: nothing", f.lookups[i].name))
			}
			found = append(found, foreignEncoding.New(path,
				fmt.Sprintf("%s is saved with %s, so the C library may pass over its lines.", path, how),
				"Save it as plain ASCII with LF line ends.", evidence...))
		}
	}
	return found
}
