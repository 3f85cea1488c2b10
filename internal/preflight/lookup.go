package preflight

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"strings"
	"time"

	"nodejoin/internal/cloud"
	"nodejoin/internal/dnsprobe"
	"nodejoin/internal/host"
	"nodejoin/internal/parallel"
	"nodejoin/internal/platform"
)

const (
	// dnsBudget bounds a run against servers that answer some names and drop others.
	dnsBudget = 30 * time.Second
	// getentBudget keeps a host with a dead server, where `hostname -f` has taken 6 s, under 10 s.
	getentBudget = 2500 * time.Millisecond
	// getentSample is how many names that do resolve are also put to libc, at a process each.
	getentSample  = 16
	getentAtOnce  = 8
	maxAddresses  = 32
	wildcardStart = "*."
)

// resolver is dnsprobe.Client. Tests put one before it that moves port 53 to their mocks.
type resolver interface {
	LookupEach(ctx context.Context, conf dnsprobe.Config, name string) []dnsprobe.Answer
	Replay(ctx context.Context, pod dnsprobe.Config, names []dnsprobe.Name) []dnsprobe.Capture
}

// purpose is why a name has to resolve.
type purpose int

const (
	own purpose = iota
	metadata
	peer
	required
	public
)

// lookup is one name, and what each source says of it.
type lookup struct {
	name    string
	purpose purpose
	// want is empty if any address will do. Its first is the one to suggest.
	want    []netip.Addr
	entries []host.HostsEntry
	answers []dnsprobe.Answer
	system  host.SystemAnswer
}

func (l lookup) isOurs() bool { return l.purpose == own || l.purpose == metadata }

func (l lookup) fromFile() []netip.Addr {
	var addresses []netip.Addr
	for _, entry := range l.entries {
		addresses = append(addresses, entry.Address)
	}
	return addresses
}

// fromDNS is the answer that a resolver would take: the first that says anything of the name.
func (l lookup) fromDNS() dnsprobe.Answer {
	if len(l.answers) == 0 {
		return dnsprobe.Answer{Status: dnsprobe.NXDomain}
	}
	if i := slices.IndexFunc(l.answers, func(a dnsprobe.Answer) bool { return a.Status.Definite() }); i >= 0 {
		return l.answers[i]
	}
	return l.answers[max(0, slices.IndexFunc(l.answers, func(a dnsprobe.Answer) bool { return !a.Status.Silent() }))]
}

// addresses leaves getent out: libc makes up an answer for the host's own name, which no other host sees.
func (l lookup) addresses() []netip.Addr {
	if len(l.entries) > 0 {
		return l.fromFile()
	}
	return l.fromDNS().Addresses
}

// greet asks each server for the hostname, which any working server answers or denies.
func greet(ctx context.Context, m host.Machine, dns resolver, conf dnsprobe.Config) []dnsprobe.Answer {
	name, _ := m.Hostname()
	if !usable(name) {
		name = "localhost"
	}
	conf.Search = nil
	return dns.LookupEach(ctx, conf, name)
}

// ownAddresses are those that this host's names may lead to, the likeliest first.
func (f *Facts) ownAddresses() []netip.Addr {
	var addresses []netip.Addr
	for _, addr := range slices.Concat([]netip.Addr{f.NodeIP}, f.naming.Network.Addresses, f.naming.Instance.PublicIPs) {
		if addr.IsValid() && !slices.Contains(addresses, addr) {
			addresses = append(addresses, addr)
		}
	}
	return addresses
}

// needs lists each name once, this host's own first.
func (f *Facts) needs() []lookup {
	var needs []lookup
	seen := map[string]bool{}
	add := func(name string, why purpose, want []netip.Addr) {
		name = dnsprobe.Canonical(name)
		if !seen[name] && (usable(strings.TrimPrefix(name, wildcardStart)) || why >= required && name != "" && !isAddress(name)) {
			seen[name] = true
			needs = append(needs, lookup{name: name, purpose: why, want: want})
		}
	}
	ours := f.ownAddresses()
	if f.Roles.kubelet() {
		add(f.node.Name, own, ours)
	}
	if provider := f.Naming.Provider; provider == cloud.AWS || provider == cloud.GCE {
		add(f.naming.Instance.Hostname, metadata, ours)
	}
	if f.Roles.has(Master, Etcd) && (f.reachedByName() || !f.Roles.kubelet()) {
		add(f.urlName(), own, ours)
	}
	for _, p := range f.Peers {
		if f.Roles.has(Master) {
			add(p.Name, peer, p.Addresses)
		}
		servesUs := p.Roles.has(Etcd) && f.Roles.has(Master) || p.Roles.has(Master) && f.Roles.kubelet() && f.APIName == ""
		if f.Platform == platform.OpenShift3 && servesUs {
			add(p.URLName, peer, p.Addresses)
		}
	}
	for _, name := range f.Names {
		// A name that is asked for must resolve, whatever else it is, and to what the operator says.
		if i := slices.IndexFunc(needs, func(l lookup) bool { return l.name == dnsprobe.Canonical(name.Name) }); i >= 0 && len(name.Addresses) > 0 {
			needs[i].want = name.Addresses
		}
		add(name.Name, required, name.Addresses)
	}
	add(f.APIName, required, nil)
	for _, name := range f.PublicNames {
		add(name, public, nil)
	}
	return needs
}

func isAddress(name string) bool {
	_, err := netip.ParseAddr(name)
	return err == nil
}

func (f *Facts) resolve(ctx context.Context, m host.Machine, dns resolver) {
	bounded, cancel := context.WithTimeout(ctx, dnsBudget)
	defer cancel()
	f.lookups = parallel.Map(bounded, dnsprobe.Concurrency, f.needs(), func(ctx context.Context, l lookup) lookup {
		query := l.name
		if domain, wildcard := strings.CutPrefix(l.name, wildcardStart); wildcard {
			query = dnsprobe.RandomLabel() + "." + domain + "."
		}
		l.entries, l.answers = f.hosts.Lookup(l.name), dns.LookupEach(ctx, f.resolv, query)
		return l
	})

	var sample, unresolved []*lookup
	var names []dnsprobe.Name
	for i, l := range f.lookups {
		if strings.HasPrefix(l.name, wildcardStart) {
			continue
		}
		if i < getentSample {
			sample = append(sample, &f.lookups[i])
		} else if len(l.addresses()) == 0 {
			unresolved = append(unresolved, &f.lookups[i])
		}
		if l.purpose != public {
			names = append(names, dnsprobe.Name{Name: l.name, Addresses: slices.Concat(l.want, l.fromFile())})
		}
	}
	group, inner := parallel.NewGroup(bounded)
	group.Go(func() {
		if len(f.servers) > 0 && !slices.ContainsFunc(f.servers, func(a dnsprobe.Answer) bool { return a.Status != dnsprobe.Timeout }) {
			// libc would only wait for the same servers.
			return
		}
		ctx, cancel := context.WithTimeout(inner, getentBudget)
		defer cancel()
		parallel.Map(ctx, getentAtOnce, append(sample, unresolved...), func(ctx context.Context, l *lookup) struct{} {
			l.system = m.Getent(ctx, l.name)
			return struct{}{}
		})
	})
	if f.Roles.kubelet() {
		group.Go(func() { f.captures = dns.Replay(inner, f.inherited.ForPod(f.ClusterDomain), names) })
	}
	group.Wait()
}

// address is the node's IP, as the kubelet picks it: the one it is given, or the local one that its
// name leads to, or the default route's. OpenShift 3 binds etcd to the last whatever the name says.
func (f *Facts) address() netip.Addr {
	var named netip.Addr
	if len(f.lookups) > 0 && f.lookups[0].purpose == own && !cloud.HasMetadata(f.Naming.Provider) {
		local := f.local(f.lookups[0].addresses())
		if i := slices.IndexFunc(local, netip.Addr.Is4); len(local) > 0 {
			named = local[max(0, i)]
		}
	}
	return cmp.Or(append([]netip.Addr{f.NodeIP, named}, f.naming.Network.Addresses...)...)
}

// local returns those of the addresses that are on this host's interfaces.
func (f *Facts) local(addresses []netip.Addr) []netip.Addr {
	return slices.DeleteFunc(slices.Clone(addresses), func(addr netip.Addr) bool {
		return !slices.Contains(f.naming.Network.Addresses, addr)
	})
}
