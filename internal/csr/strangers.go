package csr

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"
	"time"
)

// strangers indexes the node names that nobody expects, to find what an expected node may be calling itself.
// It keeps little of each request, since a neglected cluster holds thousands.
type strangers struct {
	requests map[string]Stranger
	// byStem holds request names, and nodesByStem Node names, under the name's first label in lower case.
	byStem, nodesByStem map[string]map[string]bool
	// anonymous holds the requests under a name that says nothing of its host: localhost, or ip-a-b-c-d.
	anonymous map[string]bool
}

// Stranger is a pending request for a node name that nobody expects.
type Stranger struct {
	Request string    `json:"request"`
	Name    string    `json:"name"`
	Created time.Time `json:"created"`
}

func newStrangers() strangers {
	return strangers{
		requests: map[string]Stranger{}, anonymous: map[string]bool{},
		byStem: map[string]map[string]bool{}, nodesByStem: map[string]map[string]bool{},
	}
}

func stem(name string) string {
	label, _, _ := strings.Cut(strings.ToLower(name), ".")
	return label
}

// ec2Stem is the first label of the name that EC2 gives an IPv4 address.
func ec2Stem(ip string) string { return "ip-" + strings.ReplaceAll(ip, ".", "-") }

func isEC2Name(name string) bool {
	digits, ok := strings.CutPrefix(stem(name), "ip-")
	_, err := netip.ParseAddr(strings.ReplaceAll(digits, "-", "."))
	return ok && err == nil
}

func index(sets map[string]map[string]bool, key, item string, present bool) {
	switch {
	case !present:
		if delete(sets[key], item); len(sets[key]) == 0 {
			delete(sets, key)
		}
	case sets[key] == nil:
		sets[key] = map[string]bool{item: true}
	default:
		sets[key][item] = true
	}
}

func (s *strangers) addRequest(r Stranger) {
	s.requests[r.Request] = r
	index(s.byStem, stem(r.Name), r.Request, true)
	if stem(r.Name) == "localhost" || isEC2Name(r.Name) {
		s.anonymous[r.Request] = true
	}
}

func (s *strangers) dropRequest(request string) {
	if old, ok := s.requests[request]; ok {
		index(s.byStem, stem(old.Name), request, false)
		delete(s.anonymous, request)
		delete(s.requests, request)
	}
}

func (s *strangers) setNode(name string, exists bool) { index(s.nodesByStem, stem(name), name, exists) }

// stems lists the first labels that n's kubelet might use.
func (n Node) stems() []string {
	stems := []string{stem(n.Name)}
	for _, address := range n.Addresses {
		if isIP(address) {
			stems = append(stems, ec2Stem(address))
		} else {
			stems = append(stems, stem(address))
		}
	}
	return stems
}

// near returns the newest pending request under a name that resembles n's.
func (s *strangers) near(n Node) (match Stranger, found bool) {
	for _, key := range n.stems() {
		for request := range s.byStem[key] {
			if candidate := s.requests[request]; !found || candidate.newerThan(match) {
				match, found = candidate, true
			}
		}
	}
	return match, found
}

// nearNode returns a registered Node whose name resembles n's, or "".
func (s *strangers) nearNode(n Node) string {
	var names []string
	for _, key := range n.stems() {
		for name := range s.nodesByStem[key] {
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		return ""
	}
	return slices.Min(names)
}

// newestAnonymous returns the newest request from a localhost name, and the newest from an EC2 name.
// Those of a registered Node are that Node's own business.
func (s *strangers) newestAnonymous() (localhost, ec2 Stranger) {
	for request := range s.anonymous {
		candidate, newest := s.requests[request], &localhost
		if isEC2Name(candidate.Name) {
			newest = &ec2
		}
		if !s.nodesByStem[stem(candidate.Name)][candidate.Name] && candidate.newerThan(*newest) {
			*newest = candidate
		}
	}
	return localhost, ec2
}

func (s Stranger) newerThan(other Stranger) bool {
	return cmp.Or(s.Created.Compare(other.Created), strings.Compare(s.Request, other.Request)) > 0
}
