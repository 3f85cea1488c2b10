package diagnosis

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"nodejoin/internal/csr"
	"nodejoin/internal/facts"
	"nodejoin/internal/finding"
	"nodejoin/internal/nodename"
	"nodejoin/internal/retired"
)

var (
	unlistedNode = finding.Define(finding.Kind{
		ID: "node.unlisted", Severity: finding.Warning,
		Meaning: "A Node that is not Ready belongs to no host of the inventory, so nothing looks at its machine.",
	})
	unlistedEntry = finding.Define(finding.Kind{
		ID: "renewal.unlisted", Severity: finding.Warning,
		Meaning: "The roster has a node that belongs to no host of the inventory. The renewal service goes on approving its requests.",
	})
)

func (a *APILook) nodesByName() map[string]*csr.Registration {
	nodes := map[string]*csr.Registration{}
	for i := 0; a != nil && i < len(a.Nodes); i++ {
		nodes[a.Nodes[i].Name] = &a.Nodes[i]
	}
	return nodes
}

// matching says which names of the cluster are which hosts'.
type matching struct {
	// unseen holds each host of the run that the approver is not told of, with its Node if it has one.
	unseen map[string]*csr.Registration
	// taken holds the name of each host's node.
	taken map[string]bool
	// leftOut holds the name for each host that the run does not play.
	leftOut map[string]string
	// unmatched are the hosts that gave no name, and whose claims lead to none. Any Node that is left may be theirs.
	unmatched, unmatchedLeftOut []string
}

// matchNodes goes by a host's own word where it has given one, and otherwise by what the inventory says of it.
func (s Snapshot) matchNodes() matching {
	m, nodes := matching{unseen: map[string]*csr.Registration{}, taken: map[string]bool{}, leftOut: map[string]string{}}, s.API.nodesByName()
	var silent []Host
	for _, h := range s.Hosts {
		seen := h.named()
		name := strings.ToLower(seen.NodeName)
		if name == "" && h.onlyEtcd() {
			continue
		} else if name == "" {
			silent = append(silent, h)
		} else if m.taken[name] = true; h.barred == nil && seen.expected == "" && csr.OtherMachine(h.node(name), nodes[name]) == nil {
			m.unseen[h.Name] = nodes[name]
		}
	}
	index := s.API.namesByClaim(m.taken)
	// A host that was renamed has two names, and each is its own.
	find := func(claims []string) (first string) {
		for _, claim := range slices.Concat(claims, stems(claims)) {
			for _, name := range index[claim] {
				first, m.taken[name] = cmp.Or(first, name), true
			}
		}
		return first
	}
	for _, h := range silent {
		name := find(h.Claims)
		if m.unseen[h.Name] = nodes[name]; name == "" {
			m.unmatched = append(m.unmatched, h.Name)
		}
	}
	for _, h := range s.LeftOut {
		if m.leftOut[h.Name] = find(h.Claims); m.leftOut[h.Name] == "" && h.Roles.Has(facts.Master, facts.Node) {
			m.unmatchedLeftOut = append(m.unmatchedLeftOut, h.Name)
		}
	}
	return m
}

// namesByClaim maps whatever leads to a Node or to a roster entry to its name, but for those that are taken.
// A name itself comes before an address, and that before a name's first label.
func (a *APILook) namesByClaim(taken map[string]bool) map[string][]string {
	addresses := map[string][]string{}
	for _, entry := range a.Approvers.Roster.Nodes {
		addresses[entry.Name] = entry.Addresses[:min(1, len(entry.Addresses))]
	}
	for _, node := range a.Nodes {
		addresses[node.Name] = nil
		for _, address := range node.Addresses {
			addresses[node.Name] = append(addresses[node.Name], strings.ToLower(address.Address))
		}
	}
	maps.DeleteFunc(addresses, func(name string, _ []string) bool { return taken[name] })
	index, names := map[string][]string{}, slices.Sorted(maps.Keys(addresses))
	for _, keys := range []func(string) []string{
		func(name string) []string { return []string{name} },
		func(name string) []string { return addresses[name] },
		func(name string) []string { return stems([]string{name}) },
	} {
		for _, name := range names {
			for _, key := range keys(name) {
				index[key] = append(index[key], name)
			}
		}
	}
	return index
}

// stems returns the first label of each host name that has several.
func stems(claims []string) (labels []string) {
	for _, claim := range claims {
		if _, err := netip.ParseAddr(claim); err != nil && strings.Contains(claim, ".") {
			labels = append(labels, nodename.FirstLabel(claim))
		}
	}
	return labels
}

// works reports whether the API shows that a Node's kubelet is at work, where its host could not be looked at.
func (a *APILook) works(node *csr.Registration) bool {
	if node == nil {
		return false
	}
	answers, probed := a.Answers[node.Name]
	return answers || !probed && node.Ready() == "True"
}

// withAPIView adds to a host that Ansible cannot reach what the API says of it, which tells a dead machine from a wrong key.
func (a *APILook) withAPIView(f finding.Finding, host string, node *csr.Registration) finding.Finding {
	check := func(what string) finding.Step { return finding.Do("{what}", what).On(finding.Controller) }
	state := "down"
	switch {
	case node == nil:
		state, f = "absent", f.Adding("The cluster has no Node of its name or address.")
	case a.works(node):
		state, f = "up", f.Adding("Its Node {node} is at work, so the machine is up.", node.Name).
			FixedBy(check("Check its address, ssh user and key in the inventory, and its ssh server. "+
				"If it was sudo that timed out, as it does with a dead name server, run this with -T 60"))
	case node.Ready() == "Unknown":
		f = f.Adding("Its Node {node} has stopped reporting too.", node.Name)
	default:
		f = f.Adding("The API server cannot reach the kubelet of its Node {node} either.", node.Name)
	}
	if node != nil {
		f = f.Showing("From the API: " + readiness(node))
	}
	if state == "down" {
		f = f.FixedBy(check("Start the machine, or mend its network")).
			Or(retired.Retire("If it is gone for good, retire it", host), check("Then replace it, or take it out of the inventory"))
	}
	f.Args["node_state"] = state
	return f
}

func readiness(node *csr.Registration) string {
	ready := node.Conditions.Find("Ready")
	text := fmt.Sprintf("%s has Ready=%s", node.Name, cmp.Or(ready.Status, "Unknown"))
	if !ready.Since.IsZero() {
		text += " since " + finding.Stamp(ready.Since)
	}
	return strings.TrimSuffix(text+": "+ready.Message, ": ")
}

// unlisted warns of what the cluster has and the inventory lacks.
func (m matching) unlisted(a *APILook) (found []finding.Finding) {
	var spare, down, entries, evidence []string
	for _, node := range a.Nodes {
		if m.taken[node.Name] {
			continue
		}
		if spare = append(spare, node.Name); node.Ready() != "True" {
			down, evidence = append(down, node.Name), append(evidence, readiness(&node))
		}
	}
	for _, entry := range a.Approvers.Roster.Nodes {
		if !m.taken[entry.Name] {
			spare, entries = append(spare, entry.Name), append(entries, entry.Name)
		}
	}
	// Each of them may be a host that --limit left out, under a name that the inventory does not tell.
	if slices.Sort(spare); len(slices.Compact(spare)) <= len(m.unmatchedLeftOut) {
		return nil
	}
	doubt := ""
	if hosts := slices.Concat(m.unmatched, m.unmatchedLeftOut); len(hosts) > 0 {
		doubt = "the node names of " + finding.List(hosts) + " are not known, so one may be among them"
	}
	add := finding.Do("If the machines still belong to the cluster, add them to the inventory").On(finding.Controller)
	if len(down) > 0 {
		found = append(found, unlistedNode.Found("", "Not Ready, and no host of the inventory: {nodes}.", down).Showing(doubt).Showing(evidence...).
			FixedBy(add).Or(retired.Retire("If they are gone for good, retire them", strings.Join(down, ","))))
	}
	if len(entries) > 0 {
		found = append(found, unlistedEntry.Found("", "On the renewal service's roster, and no host of the inventory: {nodes}.", entries).Showing(doubt).
			FixedBy(add).Or(retired.Retire("If they have left, retire them", strings.Join(entries, ","))))
	}
	return found
}
