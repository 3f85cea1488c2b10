package netpath

import (
	"fmt"
	"maps"
	"slices"
)

// sampleSize is how many other nodes each node tries the overlay with. It is even, so that each pair is tried both ways.
const sampleSize = 8

// Plan decides which host tries which target. All nodes talk to all over the overlay, so there it takes a sample of the
// pairs. Every other service has few hosts at one end or the other.
type Plan struct {
	targets []Target
	// byService holds the indexes of the TCP targets, and overlay those of the others, by host.
	byService, overlay map[string][]int
	// nodes are the keys of overlay, in order.
	nodes []string
}

// NewPlan takes the targets of all hosts.
func NewPlan(targets []Target) Plan {
	p := Plan{targets: targets, byService: map[string][]int{}, overlay: map[string][]int{}}
	for i, t := range targets {
		if isUDP(t.Service) {
			p.overlay[t.host()] = append(p.overlay[t.host()], i)
		} else {
			p.byService[t.Service] = append(p.byService[t.Service], i)
		}
	}
	p.nodes = slices.Sorted(maps.Keys(p.overlay))
	return p
}

// For returns the targets that a host should try, in their given order. The name is the host's as in a Target.
// A host without roles may be anything.
func (p Plan) For(name string, roles []string) []Target {
	var chosen []int
	for service, indexes := range p.byService {
		if dialledBy(service, roles) {
			chosen = append(chosen, indexes...)
		}
	}
	if dialledBy(Overlay, roles) {
		for _, peer := range p.peers(name) {
			chosen = append(chosen, p.overlay[peer]...)
		}
	}
	slices.Sort(chosen)
	targets := make([]Target, len(chosen))
	for i, index := range chosen {
		targets[i] = p.targets[index]
	}
	return targets
}

// peers sees the nodes as a ring. It takes a host's neighbours, which are often in its rack, and others from all round.
func (p Plan) peers(name string) []string {
	n := len(p.nodes)
	if n <= sampleSize+1 {
		return slices.DeleteFunc(slices.Clone(p.nodes), func(node string) bool { return node == name })
	}
	at, _ := slices.BinarySearch(p.nodes, name)
	var peers []string
	for i := range sampleSize / 2 {
		// The distances are all different, and all less than half of the ring.
		distance := 1 + i*((n-1)/2-1)/(sampleSize/2-1)
		peers = append(peers, p.nodes[(at+distance)%n], p.nodes[(at+n-distance)%n])
	}
	return peers
}

// Note says that the overlay was tried on a sample only. It is empty if every pair was.
func (p Plan) Note() string {
	if len(p.nodes) <= sampleSize+1 {
		return ""
	}
	return fmt.Sprintf("The pod network's tunnel was tried on a sample: each node tried %d of %d, so a filter between just two nodes can be missed.",
		sampleSize, len(p.nodes))
}
