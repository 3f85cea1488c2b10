package preflight

import (
	"cmp"
	"slices"

	"nodejoin/internal/dnsprobe"
	"nodejoin/internal/finding"
)

var fileUnreadable = finding.Define(finding.Kind{
	ID: "host.file_unreadable", Severity: finding.Unknown,
	Meaning: "A file that the checks depend on exists but could not be read or parsed, so a fault in it would be missed.",
})

var checks = []func(*Facts) []finding.Finding{
	unreadableFiles,
	nodeName, fqdnMismatch, renamedAtBoot, noClusterID,
	aliasFirst, reusedAddress, erasedAtBoot, foreignEncodings,
	dnsmasqLoop, deadServers, captured, resolution, stubResolver, kubeletLimits, unmanagedInterface,
	nodeAddress, uncoveredByNoProxy, heldPorts, leftoverCertificates,
}

// Judge runs every check of one host. The findings are not yet ranked.
func Judge(f Facts) (Host, []finding.Finding) {
	var found []finding.Finding
	for _, check := range checks {
		found = append(found, check(&f)...)
	}
	addresses := f.ownAddresses()
	h := Host{
		Label: cmp.Or(f.InventoryName, f.naming.Hostname), Roles: f.Roles, Platform: f.Platform,
		URLName: f.urlName(), Address: f.address(), Addresses: addresses[:min(len(addresses), maxAddresses)],
		Listen: f.ports(), Probe: f.outsideAPI(),
		Clock: Clock{Asked: f.AskedAt, Started: seconds(f.started), Ended: seconds(f.ended)},
	}
	if f.Roles.kubelet() {
		h.Name = f.node.Name
	}
	return h, found
}

func unreadableFiles(f *Facts) []finding.Finding {
	var found []finding.Finding
	for _, err := range f.unreadable {
		found = append(found, fileUnreadable.New("", "A file could not be checked: "+err.Error()+".", "Run as root (`become: true`), or repair the file."))
	}
	return found
}

func captured(f *Facts) []finding.Finding { return dnsprobe.CaptureFindings(f.captures) }

// errorIf keeps a fault that stops some installs, and not this one, a warning.
func errorIf(fatal bool, f finding.Finding) finding.Finding {
	if fatal {
		return f.As(finding.Error)
	}
	return f.As(finding.Warning)
}

func one(f finding.Finding) []finding.Finding { return []finding.Finding{f} }

// fold makes one finding of those with the same id and severity: the first, which then lists the other subjects.
func fold(all []finding.Finding) []finding.Finding {
	var folded []finding.Finding
	others := map[int][]string{}
	for _, f := range all {
		if i := slices.IndexFunc(folded, func(g finding.Finding) bool { return g.ID == f.ID && g.Severity == f.Severity }); i >= 0 {
			others[i] = append(others[i], f.Subject)
		} else {
			folded = append(folded, f)
		}
	}
	for i, subjects := range others {
		folded[i].Summary += " The same goes for " + finding.List(subjects) + "."
	}
	return folded
}

func quote[T interface{ String() string }](items []T) []string {
	lines := make([]string, len(items))
	for i, item := range items {
		lines[i] = item.String()
	}
	return lines
}
