package csr

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"nodejoin/internal/finding"
	"nodejoin/internal/nodename"
)

// maxNodes is twice what Kubernetes supports in one cluster.
const maxNodes = 10000

var badList = finding.Define(finding.Kind{ID: "csr.bad_node_list", Severity: finding.Error,
	Meaning: "The list of nodes to wait for holds a name twice, a name that Kubernetes would reject, or more names than the limit. " +
		"Nothing is approved."})

// Node is a node that the operator expects.
type Node struct {
	Name string
	// Addresses are the IPs and host names that the operator vouches for. The first IP is the primary one.
	Addresses []string
	// KubeletStarted is zero where it is not known.
	KubeletStarted time.Time
}

func (n Node) primaryIP() string {
	if i := slices.IndexFunc(n.Addresses, isIP); i >= 0 {
		return n.Addresses[i]
	}
	return ""
}

// normalize spells names as kubelets do, and finds those that could never join.
func normalize(nodes []Node) ([]Node, []finding.Finding) {
	if len(nodes) > maxNodes {
		return nil, []finding.Finding{badList.New("",
			fmt.Sprintf("%d nodes are listed, and the limit is %d.", len(nodes), maxNodes), "Split them over several tasks.")}
	}
	var faults []finding.Finding
	normal := make([]Node, len(nodes))
	position := map[string]int{}
	for i, n := range nodes {
		name := strings.ToLower(strings.TrimSpace(n.Name))
		normal[i] = Node{Name: name, Addresses: canonicalAll(n.Addresses), KubeletStarted: n.KubeletStarted}
		if !nodename.Valid(name) {
			faults = append(faults, badList.New(name,
				fmt.Sprintf("%.300q cannot be a node's name, which is at most 253 letters, digits, hyphens and dots, with no empty label.", n.Name),
				"Give the name that node_name_facts predicts for that host."))
		} else if first, seen := position[name]; seen {
			faults = append(faults, badList.New(name,
				fmt.Sprintf("%s is listed twice (items %d and %d). Two machines with one name would share one Node.", name, first+1, i+1),
				"Give each machine its own hostname, or list the one machine once.",
				fmt.Sprintf("item %d: %q %v", first+1, nodes[first].Name, nodes[first].Addresses),
				fmt.Sprintf("item %d: %q %v", i+1, n.Name, n.Addresses)))
		} else {
			position[name] = i
		}
	}
	return normal, faults
}
