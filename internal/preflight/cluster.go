package preflight

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"nodejoin/internal/finding"
)

var (
	unreachable = finding.Define(finding.Kind{
		ID: "host.unreachable", Severity: finding.Error,
		Meaning: "Ansible could not connect to a host of the inventory, so it was not checked, and an install would fail there too.",
	})
	checkFailed = finding.Define(finding.Kind{
		ID: "host.check_failed", Severity: finding.Error,
		Meaning: "A check could not run on a host that Ansible did reach: `become` failed, say, or an inventory variable has a bad value.",
	})
	notChecked = finding.Define(finding.Kind{
		ID: "host.not_checked", Severity: finding.Unknown,
		Meaning: "There is no report from a host, as when `--limit` leaves out the masters. Whether they can resolve and reach the nodes is not known.",
	})
	duplicateName = finding.Define(finding.Kind{
		ID: "name.duplicate", Severity: finding.Error,
		Meaning:  "Several hosts would register under one name. Each join would seem to succeed, but there would be only one Node.",
		Explains: []string{"dns.wrong_address", "hosts.stale_address"},
	})
	duplicateAddress = finding.Define(finding.Kind{
		ID: "net.duplicate_address", Severity: finding.Error,
		Meaning: "Several hosts would use one IP, as virtual machines do whose first interface is behind NAT. The cluster looks healthy, " +
			"but logs and exec go to the wrong host.",
	})
)

// Report is what is known of one host.
type Report struct {
	Label string
	// Host is nil if the host's own check did not finish.
	Host     *Host
	Findings []finding.Finding
	// Unreachable and Failure hold Ansible's words.
	Unreachable, Failure string
}

// Cluster is every host's report, and what the operator says of the install.
type Cluster struct {
	Reports []Report
	// CollectedAt is the controller's clock after the last host answered, in Unix seconds; 0 if it is not known.
	CollectedAt float64
	Installer   Installer
	Ignore      []string
}

// JudgeCluster adds the checks that need more than one host, and says a fault that hosts share once.
// The findings are not yet ranked.
func JudgeCluster(c Cluster) []finding.Finding {
	var hosts []Host
	for _, r := range c.Reports {
		if r.Host != nil {
			hosts = append(hosts, *r.Host)
			hosts[len(hosts)-1].Label = r.Label
		}
	}
	names := duplicateNames(hosts)
	across := slices.Concat(unsupportedAnsible(c.Installer), names, duplicateAddresses(hosts), skew(hosts, c.CollectedAt))

	var shared sharedFindings
	for _, r := range c.Reports {
		// A name that two hosts have is bound to lead one of them to the wrong address.
		own := slices.DeleteFunc(slices.Concat(r.absence(), r.Findings), func(f finding.Finding) bool {
			return slices.Contains(duplicateName.Explains, f.ID) && !slices.Contains(c.Ignore, duplicateName.ID) &&
				slices.ContainsFunc(names, func(cause finding.Finding) bool { return cause.Subject == f.Subject })
		})
		for _, f := range finding.Rank(own, c.Ignore...) {
			shared.add(r, f)
		}
	}
	return append(across, shared.findings()...)
}

func (r Report) absence() []finding.Finding {
	switch {
	case r.Unreachable != "":
		return one(unreachable.New(r.Label, fmt.Sprintf("Ansible cannot reach %s.", r.Label),
			"Check its address, ssh user and key, or take it out of the inventory.", strings.TrimSpace(r.Unreachable)))
	case r.Failure != "":
		return one(checkFailed.New(r.Label, "A check could not run: "+strings.TrimSpace(r.Failure), "Correct that, and run the checks again."))
	case r.Host == nil:
		return one(notChecked.New(r.Label, fmt.Sprintf("%s was not checked, nor was anything checked from there.", r.Label),
			"Include it in the run, which changes nothing on a live host."))
	}
	return nil
}

// sharing groups the hosts that have a key in common, in the order in which they first come. The zero key is none.
func sharing[K comparable](hosts []Host, key func(Host) K) [][]Host {
	var groups [][]Host
	var none K
	index := map[K]int{}
	for _, h := range hosts {
		if k := key(h); k != none {
			if _, seen := index[k]; !seen {
				index[k], groups = len(groups), append(groups, nil)
			}
			groups[index[k]] = append(groups[index[k]], h)
		}
	}
	return slices.DeleteFunc(groups, func(group []Host) bool { return len(group) < 2 })
}

// about sets the hosts that a finding is about, and gives a line of evidence for each.
func about(hosts []Host, kind finding.Kind, subject, summary, fix string, line func(Host) string) finding.Finding {
	var evidence []string
	for _, h := range hosts {
		evidence = append(evidence, h.Label+": "+line(h))
	}
	f := kind.New(subject, summary, fix, evidence...)
	f.Hosts = labels(hosts)
	return f
}

func labels(hosts []Host) []string {
	list := make([]string, len(hosts))
	for i, h := range hosts {
		list[i] = h.Label
	}
	return list
}

func duplicateNames(hosts []Host) []finding.Finding {
	var found []finding.Finding
	for _, group := range sharing(hosts, func(h Host) string { return strings.ToLower(h.Name) }) {
		// Each host that is called localhost says so itself.
		if name := strings.ToLower(group[0].Name); !isLocalhost(name) {
			found = append(found, about(group, duplicateName, name,
				fmt.Sprintf("%s would share the node name %q.", finding.List(labels(group)), name),
				"Give each its own with `hostnamectl set-hostname`. If they are one machine, list it once in the inventory.",
				func(h Host) string { return fmt.Sprintf("%s at %s", h.Name, h.Address) }))
		}
	}
	return found
}

func duplicateAddresses(hosts []Host) []finding.Finding {
	var found []finding.Finding
	for _, group := range sharing(hosts, func(h Host) netip.Addr { return h.Address }) {
		// One machine may be in the inventory twice, once for each of its roles.
		if !slices.ContainsFunc(group, func(h Host) bool {
			return h.URLName != group[0].URLName || !slices.Equal(h.Addresses, group[0].Addresses)
		}) {
			continue
		}
		address := group[0].Address
		found = append(found, about(group, duplicateAddress, address.String(),
			fmt.Sprintf("%s would share the address %s.", finding.List(labels(group)), address),
			"Give each a node IP on the network that they share, or point each one's name at its address there.",
			func(h Host) string {
				others := slices.DeleteFunc(slices.Clone(h.Addresses), func(addr netip.Addr) bool { return addr == address })
				return fmt.Sprintf("would use %s; also has %s", address, cmp.Or(finding.List(quote(others)), "no other"))
			}))
	}
	return found
}
