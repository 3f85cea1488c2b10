package diagnosis

import (
	"fmt"
	"slices"
	"strings"

	"nodejoin/internal/facts"
	"nodejoin/internal/finding"
)

// Listed is a host of the inventory that a run does not play.
type Listed struct {
	Name string `json:"name"`
	// Roles is empty for a host that is in none of the groups that nodejoin knows.
	Roles  facts.Roles `json:"roles"`
	Claims []string    `json:"claims,omitempty"`
	// Unsorted means that nothing says what it is, not even an empty nodejoin_roles. InPlay means that Ansible's play has it.
	Unsorted bool `json:"unsorted,omitempty"`
	InPlay   bool `json:"in_play,omitempty"`
}

var noRole = finding.Define(finding.Kind{
	ID: "host.no_role", Severity: finding.Unknown,
	Meaning: "A host is in the play, or is a Node, but no known group gives it a role. So it was passed over.",
})

// overlooked is for the hosts without a role that were probably meant to have one.
func (s Snapshot) overlooked() []finding.Finding {
	if !slices.ContainsFunc(s.LeftOut, func(h Listed) bool { return h.Unsorted }) {
		return nil
	}
	var hosts, evidence []string
	nodes := s.API.nodesByName()
	var nodeOf map[string]string
	if len(nodes) > 0 {
		nodeOf = s.matchNodes().leftOut
	}
	for _, h := range s.LeftOut {
		if node := nodes[nodeOf[h.Name]]; h.Unsorted && (h.InPlay || node != nil) {
			if hosts = append(hosts, h.Name); node != nil && node.Ready() != "True" {
				evidence = append(evidence, "From the API: "+readiness(node))
			}
		}
	}
	if len(hosts) == 0 {
		return nil
	}
	return []finding.Finding{noRole.Found("", "Nothing was done or checked for {hosts}, since no known group gives a role.", hosts).Showing(evidence...).
		FixedBy(finding.Do("Put each in masters or nodes, or set its nodejoin_roles. An empty list leaves a host out on purpose").On(finding.Controller))}
}

// LeftOut is a host that a run does not play, and why: "limit", "other_role" or "no_role".
type LeftOut struct {
	Host   string `json:"host"`
	Reason string `json:"reason"`
}

// NotPlayed lists the inventory's other hosts.
func (s Snapshot) NotPlayed() []LeftOut {
	all := []LeftOut{}
	for _, h := range s.LeftOut {
		reason := "other_role"
		switch {
		case len(h.Roles) == 0:
			reason = "no_role"
		case s.Job == Preflight, h.Roles.Has(facts.Master), h.Roles.Has(facts.Node) && s.Job != WaitControlPlane,
			h.Roles.Has(facts.Etcd) && s.Job == Diagnose:
			reason = "limit"
		}
		all = append(all, LeftOut{finding.Printable(h.Name), reason})
	}
	return all
}

// leftOutNotes name each host that the run does not play, as far as a report can.
func leftOutNotes(all []LeftOut) (notes []string) {
	const shown = 30
	names := map[string][]string{}
	for _, h := range all {
		names[h.Reason] = append(names[h.Reason], h.Host)
	}
	for _, note := range [][2]string{
		{"no_role", "Left out, since no known group gives a role: %s. To play such a host, put it in masters or nodes, or set nodejoin_roles."},
		{"other_role", "Left out, since this playbook is not for their roles: %s."},
		{"limit", "Left out of this run: %s."},
	} {
		if hosts := names[note[0]]; len(hosts) > shown {
			notes = append(notes, fmt.Sprintf(note[1], fmt.Sprintf("%s and %d more", strings.Join(hosts[:shown], ", "), len(hosts)-shown)))
		} else if len(hosts) > 0 {
			notes = append(notes, fmt.Sprintf(note[1], strings.Join(hosts, ", ")))
		}
	}
	return notes
}

func (s Snapshot) MastersLeftOut() (names []string) {
	for _, h := range s.LeftOut {
		if h.Roles.Has(facts.Master) {
			names = append(names, h.Name)
		}
	}
	return names
}

// allMasters are those of the whole inventory.
func (s Snapshot) allMasters() (names []string) {
	for _, h := range s.Hosts {
		if h.Roles.Has(facts.Master) {
			names = append(names, h.Name)
		}
	}
	return append(names, s.MastersLeftOut()...)
}

func (s Snapshot) masterCount() int { return len(s.allMasters()) }

// unseenCauseNote is for a run that cannot use the API, and has not looked at every master.
func (s Snapshot) unseenCauseNote() []string {
	if s.API == nil || s.API.Approvals.Failure == nil || len(s.MastersLeftOut()) == 0 {
		return nil
	}
	if s.ByHand != nil {
		return []string{"The API's fault may have its cause on another master, so look at each before you follow any fix."}
	}
	return []string{"The API's fault may have its cause on a master, so run this without --limit before you follow any fix."}
}
