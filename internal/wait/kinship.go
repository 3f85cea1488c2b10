package wait

import (
	"fmt"
	"slices"
	"strings"

	"nodejoin/internal/finding"
	"nodejoin/internal/kube"
)

const (
	stateNoNode   = "no_node"
	stateStale    = "stale"
	stateNodeDown = "node_down"
)

// kinship finds the live Nodes that may be the same machine as another name.
type kinship struct {
	nodes *collection[kube.Node]
	// Both hold only Nodes whose kubelets report.
	byIP, byShortName map[string][]string
}

func shortName(name string) string {
	label, _, _ := strings.Cut(name, ".")
	return label
}

func newKinship(nodes *collection[kube.Node]) kinship {
	k := kinship{nodes, map[string][]string{}, map[string][]string{}}
	for name, node := range nodes.items {
		if node.Ready() != "Unknown" {
			k.byShortName[shortName(name)] = append(k.byShortName[shortName(name)], name)
			if ip := node.InternalIP(); ip != "" {
				k.byIP[ip] = append(k.byIP[ip], name)
			}
		}
	}
	return k
}

// sameHostName is false for one short name in two domains, which can be two machines.
func sameHostName(a, b string) bool { return a == shortName(b) || b == shortName(a) }

func (k kinship) explainAbsent(name string, expected []string) cause {
	if k.nodes.deleted[name] {
		return cause{state: stateNoNode, Finding: noNode.New(name, fmt.Sprintf("The Node %s was there, and was then deleted.", name),
			"A cloud controller deletes a Node whose name matches no instance: compare the two, then restart the kubelet.")}
	}
	for _, other := range slices.Sorted(slices.Values(k.byShortName[shortName(name)])) {
		if !slices.Contains(expected, other) {
			return cause{stateNoNode, noNode.New(name,
				fmt.Sprintf("There is no Node %s, but there is one called %q. A kubelet registers its kernel hostname, not `hostname -f`.", name, other),
				fmt.Sprintf("Wait for %q, or run `hostnamectl set-hostname %s` there and join it again.", other, finding.ShellWord(name))), sameHostName(name, other)}
		}
	}
	return cause{state: stateNoNode, Finding: noNode.New(name, fmt.Sprintf("There is no Node %s.", name), "Join it first, or run kubelet_check there.")}
}

func (k kinship) explainSilent(node kube.Node) cause {
	name, ip := node.Metadata.Name, node.InternalIP()
	remove := fmt.Sprintf("`kubectl delete node %s`", finding.ShellWord(name))
	// Machines behind one NAT all have the same address.
	if twins := k.byIP[ip]; len(twins) == 1 {
		twin := k.nodes.items[twins[0]]
		return cause{stateStale, nodeStale.New(name,
			fmt.Sprintf("The Node %s is stale: its kubelet has stopped reporting, and its address %s now belongs to the Node %s.", name, ip, twins[0]),
			fmt.Sprintf("That machine was renamed or replaced: run %s.", remove)),
			sameHostName(name, twins[0]) || twin.Metadata.CreationTimestamp.After(node.Status.Conditions.Find("Ready").LastHeartbeat)}
	}
	for _, twin := range k.byShortName[shortName(name)] {
		if sameHostName(name, twin) {
			return cause{state: stateStale, Finding: nodeStale.New(name,
				fmt.Sprintf("The Node %s looks stale: its kubelet has stopped reporting, and there is a live Node %s.", name, twin),
				fmt.Sprintf("If they are one machine, run %s.", remove))}
		}
	}
	return cause{state: stateNodeDown, Finding: nodeDown.New(name, fmt.Sprintf("The kubelet of %s has stopped reporting.", name),
		fmt.Sprintf("Run kubelet_check there or, if that machine is gone, %s.", remove))}
}
