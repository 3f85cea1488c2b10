package diagnosis

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"nodejoin/internal/csr"
	"nodejoin/internal/expiry"
	"nodejoin/internal/finding"
	"nodejoin/internal/hostcheck"
	"nodejoin/internal/preflight"
	"nodejoin/internal/report"
)

// Verdict is what a snapshot comes to.
type Verdict struct {
	// Findings are ranked, and each fault is there once, with its hosts.
	Findings []finding.Finding
	Rows     []report.Row
	// Failures maps each host that the playbook fails to its first cause.
	Failures map[string]string
	Report   []report.Line
	// Approvals is the API's side alone. It is empty for a job that does not ask the API.
	Approvals csr.Outcome
	// Certificates are those of every host, soonest end first. They are nil for any job but Certificates.
	Certificates []expiry.Entry
}

// Passed reports whether no host fails.
func (v Verdict) Passed() bool { return len(v.Failures) == 0 }

// trial is a verdict in the making.
type trial struct {
	members []member
	// across holds the findings that are about several hosts, or about the cluster if they have no Hosts.
	across []finding.Finding
	// outage holds the causes of an API that is down. They hide their symptoms on every host.
	outage []finding.Finding
	notes  []string
}

// Judge gives the verdict on a snapshot. It is a pure function.
func Judge(s Snapshot) Verdict {
	var t trial
	var v Verdict
	switch s.Job {
	case Names:
		t = s.judgeNames()
	case Preflight:
		t = s.judgePreflight()
	case Certificates:
		t, v.Certificates = s.judgeCertificates()
	case Join, Diagnose:
		v.Approvals = csr.Judge(s.API.Approvals, nil)
		t = s.judgeBothSides(v.Approvals)
	}
	v.Findings = s.assignHosts(t.merge(), t.members, v.Approvals)
	for i, f := range v.Findings {
		v.Findings[i] = s.concrete(f)
	}
	v.Rows, v.Failures = t.rows(v.Findings, s.Settings.FailOn)
	if v.Report = report.Whole(v.Rows, v.Findings, t.notes...); s.Job == Names {
		v.Report = s.namesReport(v.Findings)
	} else if s.Job == Certificates {
		v.Report = certificatesReport(v)
	}
	return v
}

// merge hides each host's symptoms, and says a fault that hosts share once.
func (t trial) merge() []finding.Finding {
	var shared finding.Shared
	var ignoredByAll []string
	for i, m := range t.members {
		if i == 0 {
			ignoredByAll = slices.Clone(m.ignore)
		}
		if m.ignore != nil || m.NodeName != "" {
			ignoredByAll = slices.DeleteFunc(ignoredByAll, func(id string) bool { return !slices.Contains(m.ignore, id) })
		}
		// A cause about one name hides that name's symptoms wherever they show.
		causes := slices.Clone(t.outage)
		for _, f := range t.across {
			if !slices.Contains(m.ignore, f.ID) && (f.Subject != "" || len(f.Hosts) == 0 || slices.Contains(f.Hosts, m.Host)) {
				causes = append(causes, f)
			}
		}
		for _, f := range m.ranked() {
			if !finding.Explained(f, causes) {
				shared.Add(f, m.Host, m.aliases...)
			}
		}
	}
	across := slices.DeleteFunc(slices.Clone(t.across), func(f finding.Finding) bool {
		return slices.Contains(ignoredByAll, f.ID) || len(f.Hosts) > 0 && !slices.ContainsFunc(t.members, func(m member) bool {
			return slices.Contains(f.Hosts, m.Host) && !slices.Contains(m.ignore, f.ID)
		})
	})
	for i := range across {
		across[i] = across[i].OnEachHost()
	}
	return finding.Rank(append(across, shared.Findings()...))
}

// fails says which findings fail a host, under a value of fail_on.
func fails(failOn string) func(finding.Finding) bool {
	return func(f finding.Finding) bool {
		return failOn == "warning" || failOn != "never" && f.Severity == finding.Error
	}
}

func (t trial) rows(findings []finding.Finding, failOn string) ([]report.Row, map[string]string) {
	rows := make([]report.Row, len(t.members))
	for i, m := range t.members {
		rows[i] = m.Row
	}
	report.Mark(rows, findings, fails(failOn))
	failures := map[string]string{}
	for _, f := range findings {
		for i, name := range f.Hosts {
			switch {
			case !fails(failOn)(f) || failures[name] != "":
			case i == 0:
				failures[name] = f.ID + ": " + f.Summary
			default:
				failures[name] = fmt.Sprintf("%s: the same as on %s, in the report above.", f.ID, f.Hosts[0])
			}
		}
	}
	return rows, failures
}

// assignHosts makes sure that whatever should fail the run fails a host that is in it, and that the report counts that host.
func (s Snapshot) assignHosts(findings []finding.Finding, members []member, approvals csr.Outcome) []finding.Finding {
	var inPlay []string
	failing := map[string]bool{}
	for i, m := range members {
		if !s.Hosts[i].LeftOut {
			inPlay = append(inPlay, m.Host)
		}
	}
	for i, f := range findings {
		if !fails(s.Settings.FailOn)(f) {
			continue
		}
		if !slices.ContainsFunc(f.Hosts, func(name string) bool { return slices.Contains(inPlay, name) }) {
			findings[i].Hosts = append(f.Hosts, inPlay...)
		}
		for _, name := range findings[i].Hosts {
			failing[name] = true
		}
	}
	if s.Job != Join || s.API.Approvals.DryRun {
		return findings
	}
	// A node that has not joined, and has no fault of its own, is held up by the first one that the cluster has.
	var heldUp []string
	for _, m := range members {
		if m.expected != "" && !failing[m.Host] && approvals.States[m.expected] != csr.StateJoined {
			heldUp = append(heldUp, m.Host)
		}
	}
	if i := slices.IndexFunc(findings, func(f finding.Finding) bool { return f.Severity == finding.Error && f.ID != unreachable.ID }); i >= 0 && len(heldUp) > 0 {
		findings[i] = findings[i].Showing("this also keeps " + finding.List(heldUp) + " from joining")
		findings[i].Hosts = append(findings[i].Hosts, heldUp...)
	}
	return findings
}

// masters returns the masters that answered.
func (s Snapshot) masters() []string {
	var names []string
	for _, h := range s.Hosts {
		if h.Roles.Has(preflight.Master) && h.Look.naming() != nil {
			names = append(names, h.Name)
		}
	}
	return names
}

// cluster is what the inventory, the API and the hosts tell of the cluster, in that order of precedence.
func (s Snapshot) cluster() hostcheck.Cluster {
	c := s.Settings.Known
	if s.API != nil {
		c = c.WithNetworks(s.API.Known.PodNetworks, s.API.Known.ServiceNetworks).WithVersion(s.API.Approvals.Cluster.Version)
		c.NetworkPlugin = cmp.Or(c.NetworkPlugin, s.API.Known.NetworkPlugin)
	}
	for _, h := range s.Hosts {
		if h.Roles.Has(preflight.Master) {
			c = c.With(h.Look.machine())
		}
	}
	return c
}

func (s Snapshot) clones(members []member) []finding.Finding {
	var machines []hostcheck.Member
	for i, h := range s.Hosts {
		if naming := h.Look.naming(); naming != nil {
			machines = append(machines, hostcheck.Member{
				Host: members[i].Host, Identity: h.Look.machine().Identity, Network: naming.Network, Address: members[i].address,
			})
		}
	}
	return hostcheck.Clones(machines)
}

// concrete fills in what a host alone cannot know: which master a step is for, and how this run's playbooks are started.
func (s Snapshot) concrete(f finding.Finding) finding.Finding {
	master := "localhost"
	if s.API != nil && s.API.From != "" {
		master = s.API.From
	} else if masters := s.masters(); s.API == nil && len(masters) > 0 {
		master = masters[0]
	}
	return f.Placed(master, master).Rewording(func(word string) []string {
		playbook, isOurs := strings.CutPrefix(word, "nodejoin.openshift.")
		switch {
		case word == finding.Inventory && len(s.Settings.Sources) > 0:
			return strings.Split(strings.Join(s.Settings.Sources, "\x00-i\x00"), "\x00")
		case isOurs && s.Settings.Dropin != "":
			return []string{path.Join(s.Settings.Dropin, playbook+".yml")}
		}
		return []string{word}
	})
}
