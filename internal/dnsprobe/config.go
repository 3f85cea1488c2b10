// Package dnsprobe asks name servers questions, one server at a time, and replays a search list as
// a host or a pod would. It never uses the resolver of the machine that it runs on.
package dnsprobe

import (
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// MaxServers is how many name servers libc and the kubelet take from a resolv.conf.
const MaxServers = 3

const (
	port     = 53
	podNdots = 5
	maxNdots = 15
)

// Config is what a resolv.conf says.
type Config struct {
	// Path names the file in evidence and fixes; empty stands for /etc/resolv.conf.
	Path string `json:"path,omitempty"`
	// Servers holds every server listed, though only the first MaxServers are asked.
	Servers []netip.AddrPort `json:"servers,omitempty"`
	// Search holds lower-case domains with no trailing dot.
	Search []string `json:"search,omitempty"`
	// Ndots is how many dots a name needs to be tried as it stands before the search list.
	Ndots int `json:"ndots"`
}

// ParseConfig reads a resolv.conf as libc does: a keyword counts only in lower case at the start of
// its line, the last search or domain line wins, and anything else is passed over.
func ParseConfig(text string) Config {
	c := Config{Ndots: 1}
	for line := range strings.Lines(text) {
		fields := strings.Fields(line)
		if len(fields) < 2 || !strings.HasPrefix(line, fields[0]) {
			continue
		}
		switch fields[0] {
		case "nameserver":
			if addr, err := netip.ParseAddr(fields[1]); err == nil {
				c.Servers = append(c.Servers, netip.AddrPortFrom(addr.Unmap(), port))
			}
		case "domain":
			c.Search = domains(fields[1:2])
		case "search":
			c.Search = domains(fields[1:])
		case "options":
			for _, option := range fields[1:] {
				value, ok := strings.CutPrefix(option, "ndots:")
				if n, err := strconv.Atoi(value); ok && err == nil && n >= 0 {
					c.Ndots = min(n, maxNdots)
				}
			}
		}
	}
	return c
}

// domains stops at a comment. libc would search its words too, but nothing is ever found there.
func domains(words []string) []string {
	var list []string
	for _, word := range words {
		if word[0] == '#' || word[0] == ';' {
			break
		}
		if domain := Canonical(word); domain != "" && !slices.Contains(list, domain) {
			list = append(list, domain)
		}
	}
	return list
}

// Canonical is the form in which names are compared: lower case, with no trailing dot.
func Canonical(name string) string {
	return strings.ToLower(strings.TrimRight(name, "."))
}

// Asked returns the servers that a resolver would use.
func (c Config) Asked() []netip.AddrPort {
	return c.Servers[:min(len(c.Servers), MaxServers)]
}

// ForPod returns the view of a pod on a host with this configuration. The cluster's own domains,
// which come first in a pod, are left out: cluster DNS answers those itself and forwards the rest.
func (c Config) ForPod(clusterDomain string) Config {
	clusterDomain = Canonical(clusterDomain)
	c.Search = slices.DeleteFunc(slices.Clone(c.Search), func(domain string) bool {
		return domain == clusterDomain || strings.HasSuffix(domain, ".svc."+clusterDomain) || domain == "svc."+clusterDomain
	})
	c.Ndots = podNdots
	return c
}

// Candidates lists the queries that a resolver makes for a name, in order.
func (c Config) Candidates(name string) []string {
	bare := Canonical(name)
	if strings.HasSuffix(name, ".") {
		return []string{bare}
	}
	var searched []string
	for _, domain := range c.Search {
		searched = append(searched, bare+"."+domain)
	}
	if strings.Count(bare, ".") >= c.Ndots {
		return append([]string{bare}, searched...)
	}
	return append(searched, bare)
}
