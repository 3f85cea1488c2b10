package diagnosis

import (
	"cmp"

	"nodejoin/internal/finding"
	"nodejoin/internal/preflight"
	"nodejoin/internal/report"
)

func (s Snapshot) judgePreflight() (t trial) {
	cluster := s.cluster()
	var hosts []preflight.Host
	for _, h := range s.Hosts {
		t.members = append(t.members, h.member(func(m *member) {
			described := h.Look.Preflight.Host()
			described.Label = m.Host
			m.describe(described)
			m.Findings = append(preflight.Judge(*h.Look.Preflight, cluster), h.Look.Paths.judge()...)
			hosts = append(hosts, described)
		}))
	}
	t.across = append(preflight.Compare(hosts, float64(s.Taken.Unix()), s.Settings.Installer), s.clones(t.members)...)
	if note := s.pathPlan().Note(); note != "" {
		t.notes = append(t.notes, note)
	}
	return t
}

func (m *member) describe(h preflight.Host) {
	m.NodeName, m.Platform, m.address, m.Address = finding.Printable(h.Name), finding.Printable(h.Platform), h.Address, ""
	if h.Address.IsValid() {
		m.Address = h.Address.String()
	}
	m.aliases = []string{h.Name, h.URLName}
	for _, addr := range h.Addresses {
		m.aliases = append(m.aliases, addr.String())
	}
}

// Checked is a host that host_check and port_check have judged already.
type Checked struct {
	Label string
	// Host is nil if the host's own check did not finish.
	Host     *preflight.Host
	Findings []finding.Finding
	// Unreachable and Failure hold Ansible's words.
	Unreachable, Failure string
}

// Compare gives the verdict on hosts that were judged one by one. collected is as for preflight.Compare.
func Compare(checked []Checked, collected float64, settings Settings, ignore []string) Verdict {
	var t trial
	var hosts []preflight.Host
	master := ""
	for _, c := range checked {
		m := member{Row: report.Row{Host: c.Label, Roles: []string{}}, ignore: ignore}
		if c.Host != nil {
			described := *c.Host
			described.Label, m.Roles = c.Label, c.Host.Roles
			m.describe(described)
			if hosts = append(hosts, described); described.Roles.Has(preflight.Master) {
				master = cmp.Or(master, c.Label)
			}
		}
		m.Findings = append(absence(c.Label, c.Unreachable, c.Failure, c.Host == nil), c.Findings...)
		t.members = append(t.members, m)
	}
	t.across = preflight.Compare(hosts, collected, settings.Installer)
	v := Verdict{Findings: t.merge()}
	for i, f := range v.Findings {
		v.Findings[i] = f.Placed("localhost", cmp.Or(master, "localhost"))
	}
	v.Rows, v.Failures = t.rows(v.Findings, settings.FailOn)
	v.Report = report.Whole(v.Rows, v.Findings)
	return v
}
