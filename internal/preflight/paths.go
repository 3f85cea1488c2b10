package preflight

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"nodejoin/internal/finding"
	"nodejoin/internal/host"
	"nodejoin/internal/netfault"
	"nodejoin/internal/parallel"
	"nodejoin/internal/portprobe"
)

var (
	blocked = finding.Define(finding.Kind{
		ID: "port.blocked", Severity: finding.Error,
		Meaning: "A host cannot connect to a port that it will need on another: the connection is refused, times out or is unreachable. " +
			"It is a warning where the target's own firewall rejects it and OpenShift 3's installer is about to open that.",
	})
	stranger = finding.Define(finding.Kind{
		ID: "port.someone_else", Severity: finding.Error,
		Meaning: "A connection was made, but not to the listener on the host that it was meant for. Another machine has that address, " +
			"or a proxy or NAT rule takes the traffic.",
	})
	lbUnreachable = finding.Define(finding.Kind{
		ID: "port.load_balancer", Severity: finding.Warning,
		Meaning: "The API's name leads to an address outside the inventory that drops this host's connections. Some load balancers will " +
			"not send a master back to itself. It is a warning while no API server runs, since the balancer may be waiting for one.",
	})
	cannotListen = finding.Define(finding.Kind{
		ID: "port.cannot_listen", Severity: finding.Unknown,
		Meaning: "A port could not be opened for the check, as one below 1024 cannot without root, so the path to it was not tested.",
	})
	listenerGone = finding.Define(finding.Kind{
		ID: "port.listener_gone", Severity: finding.Unknown,
		Meaning: "The listener had exited before it was told to, so other hosts may have been refused by nothing but its absence.",
	})
)

const probesAtOnce = 256

// Target is a port to probe.
type Target struct {
	Address string `json:"address"`
	Port    int    `json:"port"`
	// Name is the host's, for people.
	Name    string `json:"name"`
	Service string `json:"service"`
	// Nonce is empty if a real service holds the port.
	Nonce    string `json:"nonce,omitempty"`
	Firewall string `json:"firewall,omitempty"`
}

func (t Target) endpoint() string { return net.JoinHostPort(t.Address, strconv.Itoa(t.Port)) }

func (t Target) String() string {
	if t.Name == "" || t.Name == t.Address {
		return t.endpoint()
	}
	return fmt.Sprintf("%s (%s)", t.Name, t.endpoint())
}

// Listen stands in for the services on those ports that are free. It returns what other hosts should
// probe: self, once for each port that a listener or the right service now holds.
func Listen(ctx context.Context, m host.Machine, self Target, ports []Port, lifetime time.Duration) ([]Target, []finding.Finding, error) {
	sockets := m.Listening(portNumbers(ports)...)
	if slices.ContainsFunc(sockets, func(s host.Socket) bool { return s.Program == portprobe.ListenerName }) {
		for _, s := range sockets {
			if s.Program == portprobe.ListenerName {
				portprobe.Stop(ctx, int(s.Address.Port()))
			}
		}
		sockets = m.Listening(portNumbers(ports)...)
	}
	targets := []Target{}
	var listeners []*net.TCPListener
	var found []finding.Finding
	for i, p := range ports {
		if slices.Contains(portNumbers(ports[:i]), p.Port) {
			continue
		}
		target := self
		target.Port, target.Service, target.Firewall = p.Port, p.Service, p.Firewall
		listener, err := portprobe.Bind(ctx, p.Port)
		fault := heldByStranger(p, sockets)
		switch {
		case err == nil:
			listeners, targets = append(listeners, listener), append(targets, target)
		case !errors.Is(err, syscall.EADDRINUSE) || !slices.ContainsFunc(sockets, func(s host.Socket) bool { return int(s.Address.Port()) == p.Port }):
			found = append(found, cannotListen.New(strconv.Itoa(p.Port), fmt.Sprintf("Port %d could not be opened for the check.", p.Port),
				"Run as root (`become: true`), or try again.", err.Error()))
		case fault != nil:
			found = append(found, fault...)
		default:
			targets = append(targets, liveService(target, sockets)...)
		}
	}
	if len(listeners) == 0 {
		return targets, found, nil
	}
	return targets, found, portprobe.Detach(listeners, self.Nonce, lifetime)
}

// Stop ends the listener that holds the ports.
func Stop(ctx context.Context, ports []int) []finding.Finding {
	stopped := len(ports) == 0
	for _, port := range ports {
		stopped = portprobe.Stop(ctx, port) || stopped
	}
	if stopped {
		return nil
	}
	return one(listenerGone.New("", "The listener was gone before the check ended, so a refused connection to this host proves nothing.",
		"Give it a longer lifetime (nodejoin_listen_seconds), and check that logind's KillUserProcesses is off."))
}

// liveService aims at the address that the service is bound to. One that is only on loopback has no path to test.
func liveService(target Target, sockets []host.Socket) []Target {
	target.Nonce, target.Firewall = "", ""
	var bound []string
	for _, s := range sockets {
		switch addr := s.Address.Addr(); {
		case int(s.Address.Port()) != target.Port || addr.IsLoopback():
		case addr.IsUnspecified() || addr.String() == target.Address:
			return []Target{target}
		default:
			bound = append(bound, addr.String())
		}
	}
	if len(bound) == 0 {
		return nil
	}
	target.Address = bound[0]
	return []Target{target}
}

// Path is a target, and what came of probing it.
type Path struct {
	Target
	State portprobe.State `json:"state"`
	Error string          `json:"error,omitempty"`
}

// Probe tries the targets that a host with the roles needs; without roles, all of them.
func Probe(ctx context.Context, roles Roles, targets []Target, timeout time.Duration) []Path {
	targets = slices.DeleteFunc(slices.Clone(targets), func(t Target) bool {
		service, known := services[t.Service]
		return known && len(roles) > 0 && !roles.has(service.clients...)
	})
	return parallel.Map(ctx, probesAtOnce, targets, func(ctx context.Context, t Target) Path {
		state, err := portprobe.Probe(ctx, t.endpoint(), t.Nonce, timeout)
		path := Path{Target: t, State: state}
		if err != nil {
			path.Error = finding.Printable(err.Error())
		}
		return path
	})
}

// JudgePaths gives one finding for all the targets that fail in the same way on the same port.
func JudgePaths(paths []Path) []finding.Finding {
	type way struct {
		port              int
		service, firewall string
		state             portprobe.State
	}
	var ways []way
	failed := map[way][]Path{}
	for _, p := range paths {
		if w := (way{p.Port, p.Service, p.Firewall, p.State}); p.State != portprobe.Open {
			if failed[w] == nil {
				ways = append(ways, w)
			}
			failed[w] = append(failed[w], p)
		}
	}
	apiIsUp := slices.ContainsFunc(paths, func(p Path) bool { return p.Service == apiService && p.Nonce == "" && p.State == portprobe.Open })
	var found []finding.Finding
	for _, w := range ways {
		found = append(found, pathFault(failed[w], apiIsUp)...)
	}
	return found
}

func pathFault(paths []Path, apiIsUp bool) []finding.Finding {
	first := paths[0]
	var names, evidence []string
	for _, p := range paths {
		names = append(names, cmp.Or(p.Name, p.Address))
		evidence = append(evidence, fmt.Sprintf("%s: %s", p.Target, cmp.Or(p.Error, "the reply does not hold that host's nonce")))
	}
	subject, where := first.endpoint(), first.String()
	if len(paths) > 1 {
		where = fmt.Sprintf("port %d of %s", first.Port, finding.List(slices.Compact(names)))
	}
	if service, known := services[first.Service]; known {
		where = service.title + " at " + where
	}
	fault := netfault.Fault(first.State)
	summary := fmt.Sprintf("This host cannot reach %s: %s.", where, fault)
	switch {
	case first.State == portprobe.Stranger:
		return one(stranger.New(subject, fmt.Sprintf("Someone else answers this host in place of %s.", where),
			"Look for a second machine with that address, or a proxy or NAT rule on the way.", evidence...))
	case first.Service == outsideLB && !apiIsUp && fault == netfault.Refused:
		// That is how a balancer with no server behind it may answer.
		return nil
	case first.Service == outsideLB:
		if apiIsUp {
			summary += " The API server itself answers, so the fault is on the load balancer's path."
		}
		return one(errorIf(apiIsUp, lbUnreachable.New(subject, summary,
			"Let the load balancer take connections from this host, and send a master's back to that same master (hairpin).", evidence...)))
	case fault == netfault.Unreachable && first.Firewall != "":
		return one(blocked.New(subject, summary,
			fmt.Sprintf("The installer opens TCP port %d in %s there. If it is set not to, open the port yourself.", first.Port, first.Firewall),
			evidence...).As(finding.Warning))
	case fault == netfault.Unresolved:
		return one(blocked.New(subject, summary, "Add the name to DNS, or probe the address.", evidence...))
	}
	fix := fmt.Sprintf("Open TCP port %d in the firewalls and security groups on the way (`firewall-cmd --permanent --add-port=%[1]d/tcp`).", first.Port)
	if first.Nonce == "" && fault == netfault.Refused {
		fix = "Check that the service is running. If it is, o" + strings.TrimPrefix(fix, "O")
	}
	return one(blocked.New(subject, summary, fix, evidence...))
}
