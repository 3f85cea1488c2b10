package diagnosis

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"nodejoin/internal/check/certs"
	"nodejoin/internal/check/cluster"
	"nodejoin/internal/check/etcdcheck"
	"nodejoin/internal/csr"
	"nodejoin/internal/distro"
	"nodejoin/internal/facts"
	"nodejoin/internal/finding"
	"nodejoin/internal/nodename"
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
	Certificates []certs.Entry
	// Cluster is nil if the run has seen none.
	Cluster *Named
	LeftOut []LeftOut
	// Repairs are those that repair may make now.
	Repairs []Repair
}

func (v Verdict) Passed() bool { return len(v.Failures) == 0 }

// trial is a verdict in the making.
type trial struct {
	members []member
	// across holds the findings that are about several hosts, or about the cluster if they have no Hosts.
	across []finding.Finding
	// outage holds the causes of an API that is down, or serves no kubelet. They hide their symptoms on every host.
	outage []finding.Finding
	// blind holds the causes for which the API's side of every host is not known.
	blind []finding.Finding
	notes []string
	etcd  etcdcheck.Verdict
}

// Judge gives the verdict on a snapshot. It is a pure function.
func Judge(s Snapshot) Verdict {
	s = s.asLimited().screened()
	v := Verdict{Cluster: s.Named(), LeftOut: s.NotPlayed()}
	var t trial
	switch refusal := s.Cluster.Refusal(); {
	case refusal != nil:
		// Nothing was done, so no setting makes the run a pass.
		s.Settings.FailOn, t = "error", s.refuse(*refusal)
	case s.Job == Preflight:
		t = s.judgePreflight()
	case s.Job == Certificates:
		t, v.Certificates = s.judgeCertificates()
		v.Repairs = t.planRepairs(s)
	case s.Job == Join, s.Job == Diagnose:
		v.Approvals = csr.Judge(s.API.Approvals, nil)
		t = s.judgeBothSides(v.Approvals)
		t.addInvariants(s)
		v.Repairs = t.planRepairs(s)
		t.addAttempts(s)
	default:
		t = s.judgeSteps()
	}
	t.withholdRestarts(s, v.Certificates)
	t.addUnseen(s)
	t.across = append(t.across, s.overlooked()...)
	if s.Cluster != nil {
		t.across = append(t.across, s.Cluster.unchecked(s.hostNames())...)
	}
	if v.Findings = s.assignHosts(t.merge(), t, v.Approvals); s.Job == Diagnose {
		slices.SortStableFunc(v.Findings, finding.AsideLater)
	}
	if s.Repairs == nil {
		s.offerRepairs(v.Findings, v.Repairs)
	}
	for i, f := range v.Findings {
		v.Findings[i] = s.Concrete(f)
	}
	v.Rows, v.Failures = t.rows(v.Findings, s.Settings.FailOn)
	v.Report = s.report(v, slices.Concat(t.notes, leftOutNotes(v.LeftOut), s.unseenCauseNote(), s.Repairs.note()))
	return v
}

func (s Snapshot) report(v Verdict, notes []string) []report.Line {
	var heading, table []report.Line
	if text := s.Heading(); text != "" {
		heading = []report.Line{{Text: text}, {}}
	}
	switch {
	case s.Job == Enroll:
		// Its plan has had the heading and the table.
		return report.Closing(v.Rows, v.Findings, notes...)
	case s.Job == Names:
		table = s.namesTable()
	case len(v.Certificates) > 0:
		table = certs.Table(v.Certificates)
	default:
		table = report.HostTable(v.Rows)
	}
	return slices.Concat(heading, table, []report.Line{{}}, s.Repairs.lines(), report.Closing(v.Rows, v.Findings, notes...))
}

// refuse is the trial of a run that may do nothing. What its hosts show is not judged, since it is not known for which cluster.
func (s Snapshot) refuse(why finding.Finding) (t trial) {
	for _, h := range s.Hosts {
		h.barred, h.Found = nil, nil
		m := h.named()
		m.ignore = slices.DeleteFunc(slices.Clone(m.ignore), func(id string) bool { return id == why.ID })
		t.members = append(t.members, m)
	}
	t.across = []finding.Finding{why}
	return t
}

// judgeSteps is for a job whose steps have judged for themselves, or that looks only at names.
func (s Snapshot) judgeSteps() (t trial) {
	for _, h := range s.Hosts {
		t.members = append(t.members, h.member(func(m *member) {
			if waited := h.Look.Waited; waited != nil {
				t.notes = append(t.notes, m.Host+": "+finding.Printable(waited.Summary))
				for _, f := range waited.Findings {
					m.add(f.Defused())
				}
			} else {
				m.Findings = h.Look.Facts.Predicted().Findings
			}
		}))
	}
	t.addAPIView(s)
	t.notes = append(t.notes, t.renewalsSummary(s)...)
	for _, f := range s.Found {
		if talker := s.Cluster.Talker(); isError(f) && talker != nil {
			t.onAPIHost(talker.Host, f)
			t.blind = append(t.blind, f)
		} else {
			t.across = append(t.across, f)
		}
	}
	return t
}

func (s Snapshot) hostNames() map[string]bool {
	names := map[string]bool{}
	for _, h := range s.Hosts {
		names[h.Name] = true
	}
	return names
}

// merge hides each host's symptoms, notes on its row what they came from, and says a fault that hosts share once.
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
			} else if f.Severity == finding.Error {
				t.members[i].affectedBy(slices.DeleteFunc(slices.Clone(causes), func(cause finding.Finding) bool {
					return !finding.Explained(f, []finding.Finding{cause})
				}))
			}
		}
		t.members[i].affectedBy(t.blind)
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

// Fails says which findings fail a host, under a value of fail_on.
func Fails(failOn string) func(finding.Finding) bool {
	return func(f finding.Finding) bool {
		return failOn == "warning" || failOn != "never" && f.Severity == finding.Error
	}
}

func (t trial) rows(findings []finding.Finding, failOn string) ([]report.Row, map[string]string) {
	rows := make([]report.Row, len(t.members))
	for i, m := range t.members {
		rows[i] = m.Row
	}
	report.Mark(rows, findings, Fails(failOn))
	failures := map[string]string{}
	for _, f := range findings {
		for i, name := range f.Hosts {
			switch {
			case !Fails(failOn)(f) || failures[name] != "":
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
func (s Snapshot) assignHosts(findings []finding.Finding, t trial, approvals csr.Outcome) []finding.Finding {
	var inPlay []string
	failing := map[string]bool{}
	for i, m := range t.members {
		if !s.Hosts[i].LeftOut {
			inPlay = append(inPlay, m.Host)
		}
	}
	for i, f := range findings {
		if !Fails(s.Settings.FailOn)(f) {
			continue
		}
		if !slices.ContainsFunc(f.Hosts, func(name string) bool { return slices.Contains(inPlay, name) }) {
			if f.Subject != "" && !slices.Contains(inPlay, f.Subject) {
				findings[i] = f.Showing("this is no fault of one host of this run, so it fails them all")
			}
			findings[i].Hosts = append(f.Hosts, inPlay...)
		}
		for _, name := range findings[i].Hosts {
			failing[name] = true
		}
	}
	if s.Job != Join || s.API.Approvals.DryRun {
		return findings
	}
	// A node that has not joined, and has no fault of its own, is held up by that of the API, or else by the first.
	var heldUp []string
	for _, m := range t.members {
		if m.expected != "" && !failing[m.Host] && approvals.States[m.expected] != csr.StateJoined {
			heldUp = append(heldUp, m.Host)
		}
	}
	i := slices.IndexFunc(findings, func(f finding.Finding) bool { return isError(f) && slices.ContainsFunc(t.blind, sameAs(f)) })
	if i < 0 {
		i = slices.IndexFunc(findings, func(f finding.Finding) bool { return isError(f) && !unreachable.Is(f) })
	}
	if i >= 0 && len(heldUp) > 0 {
		findings[i] = findings[i].Showing("this also keeps " + finding.List(heldUp) + " from joining")
		findings[i].Hosts = append(findings[i].Hosts, heldUp...)
	}
	return findings
}

// masters returns the masters that answered.
func (s Snapshot) masters() []string {
	var names []string
	for _, h := range s.Hosts {
		if h.Roles.Has(facts.Master) && h.Look.Facts != nil {
			names = append(names, h.Name)
		}
	}
	return names
}

// cluster is what the inventory, the API and the hosts tell of the cluster, in that order of precedence.
func (s Snapshot) cluster() facts.Cluster {
	c := s.Settings.Known
	if s.API != nil {
		c = c.WithNetworks(s.API.Known.PodNetworks, s.API.Known.ServiceNetworks).WithVersion(s.API.Approvals.Cluster.Version)
		c.NetworkPlugin = cmp.Or(c.NetworkPlugin, s.API.Known.NetworkPlugin)
		c.Masters, c.SystemPolicies = s.masterAddresses(), s.API.SystemPolicies
	}
	for _, h := range s.Hosts {
		if h.Roles.Has(facts.Master) && h.barred == nil && h.Look.Facts != nil {
			c = c.With(h.Look.Facts.Machine)
		}
	}
	return c
}

func (s Snapshot) clones(members []member) []finding.Finding {
	var machines []cluster.Member
	for i, h := range s.Hosts {
		if naming := h.Look.Facts; naming != nil {
			machines = append(machines, cluster.Member{
				Host: members[i].Host, Identity: naming.Machine.Identity, Network: naming.Network, Address: members[i].address,
			})
		}
	}
	return cluster.Clones(machines)
}

func (s Snapshot) clockSkew() []finding.Finding {
	var hosts []facts.Peer
	for _, h := range s.Hosts {
		if h.Look.Facts != nil {
			hosts = append(hosts, facts.Peer{Label: finding.Printable(h.Name), Clock: h.Look.Facts.Peer().Clock})
		}
	}
	return cluster.Skew(hosts)
}

// Concrete fills in what a host alone cannot know: which master a step is for, and how this run's playbooks are started.
func (s Snapshot) Concrete(f finding.Finding) finding.Finding {
	if slices.Contains([]Job{Join, Diagnose, Certificates}, s.Job) {
		f = f.WithEachStep(s.recheckedByThisJob)
	}
	if s.ByHand != nil && len(s.Hosts) == 1 {
		return s.concreteByHand(f)
	}
	master, masters := "localhost", s.masters()
	if s.API != nil && s.API.From != "" {
		master = s.API.From
	} else if talker := s.Cluster.Talker(); talker != nil {
		master = cmp.Or(talker.Host, master)
	} else if s.API == nil && len(masters) > 0 {
		master = masters[0]
	}
	// A step that uses a master's own programs or kubeconfig cannot be taken on the controller, even if that asked the API.
	if master == "localhost" && slices.ContainsFunc(slices.Concat(f.Remedy, f.Alternative), distro.NeedsMaster) {
		// A master that has answered will do, in the run or not. Without one, the step is for "a master".
		for _, a := range cmp.Or(s.Cluster, &ClusterLook{}).Asked {
			if a.Master && a.Own.CAHash() != "" && s.Cluster.holds(a.Own) {
				masters = append(masters, a.Host)
			}
		}
		master = append(masters, "")[0]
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

// recheckedByThisJob keeps preflight from passing for a fault that it does not look for.
func (s Snapshot) recheckedByThisJob(step finding.Step) finding.Step {
	if playbook, _, _ := step.PlaybookRun(); step.Verifies && playbook == string(Preflight) {
		step.Argv = append(slices.Clone(step.Argv[:len(step.Argv)-1]), "nodejoin.openshift."+string(s.Job))
	}
	return step
}

// namesTable says where each name came from, in place of the usual table.
func (s Snapshot) namesTable() []report.Line {
	cells := [][]string{{"INVENTORY NAME", "KUBELET NAME", "SOURCE"}}
	for _, h := range s.Hosts {
		node := nodename.Node{Source: "failed or unreachable"}
		if naming := h.Look.Facts; naming != nil {
			node = naming.Predicted()
		}
		cells = append(cells, []string{h.Name, node.Name, node.Source})
	}
	return report.Table(cells)
}
