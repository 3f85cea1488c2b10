package hostcheck

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"nodejoin/internal/finding"
)

var overlap = finding.Define(finding.Kind{
	ID: "net.overlap", Severity: finding.Error,
	Meaning: "The pod network or the service network overlaps a network that the host is on, or the two overlap each other. " +
		"Packets for those addresses then go to the wrong place, and the network plugin's pods often cannot reach the API.",
	Explains: []string{"pod.network_failing"},
})

// linkPrefixes start the names of the interfaces that lead to other hosts. A network plugin's own have other names.
var linkPrefixes = []string{"eth", "en", "em", "bond", "team", "ib", "wl", "br-ex"}

// ParseNetworks reads networks in CIDR form, and passes over empty items.
func ParseNetworks(items []string) ([]netip.Prefix, error) {
	var networks []netip.Prefix
	for _, item := range items {
		if item = strings.TrimSpace(item); item == "" {
			continue
		}
		network, err := netip.ParsePrefix(item)
		if err != nil {
			return nil, fmt.Errorf("%.80q is not a network, such as 10.244.0.0/16", item)
		}
		networks = append(networks, network.Masked())
	}
	return networks, nil
}

func networksOverlap(s Subject) []finding.Finding {
	move := func(kind string) finding.Step {
		return finding.Do("Choose a {kind} network that no host is on. A cluster that is set up already has to be set up again for that", kind)
	}
	var found []finding.Finding
	for _, pods := range s.Cluster.PodNetworks {
		if i := slices.IndexFunc(s.Cluster.ServiceNetworks, pods.Overlaps); i >= 0 {
			found = append(found, overlap.Found("", "The pod network {pods} overlaps the service network {services}.", pods, s.Cluster.ServiceNetworks[i]).
				FixedBy(finding.Do("Choose networks that have no address in common")))
		}
	}
	for _, kind := range []struct {
		name     string
		networks []netip.Prefix
	}{{"pod", s.Cluster.PodNetworks}, {"service", s.Cluster.ServiceNetworks}} {
		for _, network := range kind.networks {
			if nic, own, overlaps := s.linkIn(network); overlaps {
				found = append(found, overlap.Found("", "The {kind} network {network} overlaps the hosts' network {hosts}.", kind.name, network, own.Masked()).
					Showing(fmt.Sprintf("%s has %s", nic, own)).FixedBy(move(kind.name)))
			}
		}
	}
	return found
}

// linkIn finds an address of the host whose network overlaps another.
func (s Subject) linkIn(network netip.Prefix) (nic string, own netip.Prefix, found bool) {
	for _, i := range s.Network.Interfaces {
		isLink := slices.ContainsFunc(linkPrefixes, func(prefix string) bool { return strings.HasPrefix(i.Name, prefix) })
		for _, prefix := range i.Addresses {
			if i.Up && prefix.Overlaps(network) && (isLink || prefix.Addr() == s.Address || prefix.Addr() == s.Network.Default) {
				return i.Name, prefix, true
			}
		}
	}
	return "", netip.Prefix{}, false
}
