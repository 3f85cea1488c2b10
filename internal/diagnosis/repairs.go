package diagnosis

import (
	"fmt"
	"slices"
	"strings"

	"nodejoin/internal/change"
	"nodejoin/internal/check/certs"
	"nodejoin/internal/check/controlplane"
	"nodejoin/internal/check/kubeletcheck"
	"nodejoin/internal/check/machine"
	"nodejoin/internal/csr"
	"nodejoin/internal/distro"
	"nodejoin/internal/facts"
	"nodejoin/internal/finding"
	"nodejoin/internal/inventory"
)

// Means is how repair mends a fault.
type Means string

// A host gets one of these in a round, and the first that it needs. ByFinishing is for a remedy that was cut short.
const (
	ByFinishing Means = "finishing"
	BySteps     Means = "steps"
	ByRenewal   Means = "renewal"
	ByEnroll    Means = "enroll"
	ByApproval  Means = "approval"
)

// Repair is a fault that repair may mend. It holds no operation: a host works its own out again, from its own facts.
type Repair struct {
	Host  string `json:"host"`
	Node  string `json:"node"`
	Means Means  `json:"means"`
	// ID and Summary are the finding's. Key is the same only for the very same change.
	ID      string `json:"id"`
	Summary string `json:"summary"`
	Key     string `json:"key"`
	// Disrupts is empty if nothing that works is put at risk.
	Disrupts finding.Disruption `json:"disrupts,omitempty"`
	// Later marks one that must wait for the API.
	Later   bool    `json:"later,omitempty"`
	Renewal Renewal `json:"renewal,omitzero"`

	// cures picks out the findings that it ends.
	cures func(finding.Finding) bool
}

// RemedyKey is the Key of a finding's own remedy.
func RemedyKey(f finding.Finding) string {
	key := []string{f.ID}
	for _, step := range f.Remedy {
		if step.Op != nil {
			key = append(key, step.Op.String())
		}
	}
	return strings.Join(key, "; ")
}

// planRepairs lists what repair may do now, each host's in the order in which to do it. In a run of repair it also tells
// each host why it is left alone, and what became of what was tried.
func (t *trial) planRepairs(s Snapshot) (all []Repair) {
	// Without the API, nothing tells a node that was parked or removed from one that is broken.
	down := s.API.Approvals.Failure != nil
	if !down && !s.API.NodesListed && !s.noAdmin() || finding.Count(s.Found, finding.Error) > 0 {
		return nil
	}
	p := planner{Snapshot: s, trial: t, apiDown: down, nodes: s.API.nodesByName(), upgrade: s.upgradeUnderWay()}
	for i := range s.Hosts {
		h, m := &s.Hosts[i], &t.members[i]
		if m.expected == "" || len(m.Findings) == 0 && !h.Roles.Has(facts.Master) || !h.judgeable() {
			continue
		}
		wanted, held := p.wanted(h, m)
		for _, r := range wanted {
			r.Host, r.Node = h.Name, m.expected
			r.Later = down && (!h.Roles.Has(facts.Master) || r.Means == ByEnroll)
			if s.Repairs.tried(r) {
				s.Repairs.markReturned(m, r)
			} else if why, is := p.obstacle(h, m, r); is {
				held = append(held, why)
			} else {
				all = append(all, r)
			}
		}
		if s.Repairs != nil {
			m.hold(held)
		}
	}
	if !slices.ContainsFunc(all, func(r Repair) bool { return !r.Later }) {
		return nil
	}
	return all
}

type planner struct {
	Snapshot
	trial   *trial
	apiDown bool
	nodes   map[string]*csr.Registration
	upgrade *finding.Finding
}

// wanted goes by the host's root causes. held says why one is not mended, or its control plane's certificates cannot be renewed.
func (p planner) wanted(h *Host, m *member) (all []Repair, held []finding.Finding) {
	f := h.Look.Facts
	renewal, held := p.renewal(h, m)
	var enrolls, approvals []Repair
	var unproven []string
	for _, found := range m.ranked() {
		r := Repair{ID: found.ID, Summary: found.Summary, Key: RemedyKey(found), cures: sameAs(found)}
		interrupts := slices.ContainsFunc(found.Remedy, func(s finding.Step) bool { return s.Disrupts != "" })
		switch {
		case machine.RepairUnfinished.Is(found) && slices.Contains(f.Machine.MidRepair, change.Repair):
			r.Means, r.Disrupts = ByFinishing, p.atRisk(h, m)
			all = slices.Insert(all, 0, r)
		case csr.WouldApprove.Is(found):
			r.Means, r.Key = ByApproval, found.ID
			approvals = append(approvals, r)
		case change.Unfinished().ID == found.ID && f.Kubelet.Distro.RunsKubeadm(), enrollRepairs(f.Kubelet.Distro, found):
			r.Means, r.Key, r.Disrupts = ByEnroll, string(ByEnroll), p.atRisk(h, m)
			enrolls = append(enrolls, r)
		case isError(found) && f.Kubelet.Distro.RepairsOtherwise(found):
			unproven = append(unproven, found.ID)
		// A warning is not worth a restart. Nor does a kubelet start without its certificate, which comes with the renewal.
		case !f.Kubelet.Distro.Repairs(found), interrupts && !isError(found):
		case kubeletcheck.NotRunning.Is(found) && len(renewal) > 0 && renewal[0].Renewal.Kubelet && f.Kubelet.Service.Boot != "disabled":
		default:
			if r.Means = BySteps; interrupts {
				r.Disrupts = p.atRisk(h, m)
			}
			all = append(all, r)
		}
	}
	if len(renewal) > 0 && renewal[0].Renewal.Kubelet {
		enrolls = nil
	}
	all = slices.Concat(all, renewal, enrolls[:min(1, len(enrolls))], approvals[:min(1, len(approvals))])
	if len(all) == 0 && len(unproven) > 0 {
		held = append(held, leftAlone.Found("", "Repair leaves {finding} alone: it takes only steps that are proven together, and this host needs others.", unproven[0]).
			FixedBy(finding.Do("Follow that finding's fix")))
	}
	return all, held
}

// enrollRepairs reports whether repair mends a finding by giving the kubelet a new certificate.
func enrollRepairs(d distro.Distro, f finding.Finding) bool {
	return d.Repairs(f) && f.Remedy[0].Op == nil
}

// atRisk is what a restart on the host could take down.
func (p planner) atRisk(h *Host, m *member) finding.Disruption {
	switch {
	case h.Roles.Has(facts.Master) && !p.apiDown:
		return finding.ControlPlane
	case h.Look.Facts.Kubelet.Running() && p.nodes[m.expected].Ready() == "True":
		return finding.Node
	}
	return ""
}

// offerRepairs has each finding's fix lead with repair, for those of its hosts on which that would end it.
func (s Snapshot) offerRepairs(findings []finding.Finding, repairs []Repair) {
	byHost := map[string][]Repair{}
	for _, r := range repairs {
		byHost[r.Host] = append(byHost[r.Host], r)
	}
	for i, f := range findings {
		hosts := slices.DeleteFunc(slices.Clone(f.Hosts), func(name string) bool {
			return !slices.ContainsFunc(byHost[name], func(r Repair) bool { return r.cures(f) })
		})
		if len(hosts) == 0 || machine.RepairUnfinished.Is(f) {
			continue
		}
		if s.ByHand != nil {
			findings[i] = f.RepairedBy(s.ByHand.command(finding.Playbook("Have nodejoin repair it", "repair"), "repair"))
			continue
		}
		// While the API is down, each host needs the masters to be in the run. So does a master that cannot ask etcd.
		var words []string
		if controlplane.CertificatesExpired.Is(f) {
			hosts = s.allMasters()
		}
		if s.API.Approvals.Failure == nil {
			words = []string{"--limit", strings.Join(hosts, ",")}
		}
		if certs.Expiring.Is(f) && s.Settings.WarnDays != inventory.DefaultWarnDays {
			words = append(words, "-e", fmt.Sprint("nodejoin_warn_days=", s.Settings.WarnDays))
		}
		findings[i] = f.RepairedBy(finding.Playbook("Have nodejoin repair it", "repair", words...))
	}
}
