package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"nodejoin/internal/finding"
	"nodejoin/internal/host"
	"nodejoin/internal/netpath"
	"nodejoin/pkg/ansible"
)

func init() { register(portCheck) }

var targetKeys = []ansible.Return{
	{Name: "address", Type: "str", Doc: "The host's address.", Sample: "192.0.2.10"},
	{Name: "port", Type: "int", Doc: "The port.", Sample: 6443},
	{Name: "name", Type: "str", Doc: "The host's name."},
	{Name: "service", Type: "str", Doc: "What the port is for.", Sample: "api"},
	{Name: "nonce", Type: "str", When: "for a listener", Doc: "What the listener answers."},
	{Name: "firewall", Type: "str", When: "if given", Doc: "The firewall in which the installer will open the port."},
	{Name: "firewalld", Type: "bool", When: "if true", Since: since11, Doc: "Whether the host runs firewalld."},
	{Name: "mtu", Type: "int", When: "if known", Since: since11, Doc: "The MTU of the host's interface.", Sample: 1500},
}

var probeKeys = []ansible.Return{
	{Name: "state", Type: "str", Doc: "`open`, `refused`, `timed out`, `unreachable`, `unresolved`, `someone else answered`, `no answer` or `failed`."},
	{Name: "error", Type: "str", When: "if there was one", Doc: "The system's own words for the failure."},
	{Name: "own_mtu", Type: "int", When: "if known", Since: since11, Doc: "The MTU of this host's interface towards the target."},
	{Name: "large_lost", Type: "bool", When: "if true", Since: since11, Doc: "Whether small packets pass and those of full size vanish."},
	{Name: "passed", Type: "int", When: "with large_lost, over UDP", Since: since11, Doc: "The size of the largest packet that passed.", Sample: 1450},
}

func portCheck(machine host.Machine) ansible.Module {
	return ansible.Module{
		Name:    "port_check",
		Summary: "Prove that ports are open from host to host, before any service runs",
		Description: []string{
			"With `listen`, it leaves a small process behind that holds the ports and answers with a nonce. It exits after `lifetime`, " +
				"or when a later task gives `stop`. A port that its own service already holds is left alone, and is no fault.",
			"With `probe`, it connects to each target. Give it the `targets` that `listen` returned on other hosts.",
			"A listener is also sent packets of full size, which shows a path that loses them. The port of a network plugin's tunnel is a UDP port. " +
				"Where the running plugin holds it, it is not tried. With more than nine nodes, each tries the tunnel to eight of them.",
		},
		Examples: `- name: Stand in for the API server
  nodejoin.openshift.port_check:
    listen: [{port: 6443, service: api}]
  register: listener
  when: inventory_hostname in groups.masters

- name: Try it from every host
  nodejoin.openshift.port_check:
    probe: "{{ hostvars[groups.masters[0]].listener.targets }}"

- name: Give the port back
  nodejoin.openshift.port_check:
    stop: [6443]
  when: inventory_hostname in groups.masters
`,
		Returns: []ansible.Return{
			findingsReturn,
			{Name: "targets", Type: "list", Contains: targetKeys, Doc: "What other hosts should `probe`: each port that a listener or the right service holds."},
			{Name: "listening", Type: "list", Doc: "The ports that the listener holds, for `stop`.", Sample: []int{6443}},
			{Name: "probes", Type: "list", Contains: slices.Concat(targetKeys, probeKeys), Doc: "Each target that was tried, and what came of that."},
		},
		CheckMode: "Runs as usual, since nothing that it does lasts.",
		Declare: func(s *ansible.Spec) ansible.Run {
			var o portCheckOptions
			var verdict verdictOptions
			o.declare(s)
			verdict.declare(s)
			return func(ctx context.Context, task *ansible.Task) (ansible.Result, error) {
				if err := o.validate(); err != nil {
					return ansible.Result{}, err
				}
				stopped := netpath.Stop(ctx, o.stop)
				hostname, _ := machine.Hostname()
				o.self.Name = cmp.Or(o.self.Name, hostname)
				listening, err := o.startListener(ctx, machine)
				if err != nil {
					return ansible.Result{}, err
				}
				plan := netpath.NewPlan(o.probe)
				paths := netpath.Probe(ctx, machine, plan.For(o.self.Name, o.roles), time.Duration(o.timeout)*time.Second)
				if ctx.Err() != nil {
					return ansible.Result{}, ctx.Err()
				}
				result := verdict.verdict(task, slices.Concat(netpath.JudgeStopped(stopped), netpath.JudgeListening(listening), netpath.JudgePaths(paths)))
				var lines []string
				for _, t := range listening.Targets {
					if t.Nonce != "" {
						lines = append(lines, fmt.Sprintf("%s: listening for %d s", t, o.lifetime))
					}
				}
				for _, p := range paths {
					lines = append(lines, finding.Printable(fmt.Sprintf("%s: %s", p.Target, p.State)))
				}
				if note := plan.Note(); note != "" {
					lines, result.Msg = append(lines, note), result.Msg+" "+note
				}
				result.Values["targets"], result.Values["listening"], result.Values["probes"] = listening.Targets, listening.Ports(), paths
				result.Text = append(lines, result.Text...)
				return result, nil
			}
		},
	}
}

type portCheckOptions struct {
	listen            []netpath.Port
	self              netpath.Target
	probe             []netpath.Target
	roles             []string
	plugin            string
	stop              []int
	lifetime, timeout int
}

func (o *portCheckOptions) declare(s *ansible.Spec) {
	const firewallDoc = "A firewall of that host in which the installer will open the port. Its rejections are then only warnings."
	ansible.List(s, &o.listen, "listen", "Ports to hold, such as `host.listen` from `host_check`.", func(s *ansible.Spec, p *netpath.Port) {
		s.Int(&p.Port, "port", "The port: UDP for an overlay, and otherwise TCP.").Range(1, maxPort).Required()
		s.String(&p.Service, "service", "What the port is for, which decides the programs that may hold it.").Choices(netpath.Services()...)
		s.String(&p.Firewall, "firewall", firewallDoc)
	})
	s.String(&o.plugin, "network_plugin", "Also listen on the port of this plugin's tunnel, as it is by default. "+
		"For another port, give it in `listen` with the service `overlay`.").Choices(netpath.Plugins()...).Since(since11)
	s.String(&o.self.Address, "address", "This host's address, for `targets`. By default, that of the default route.")
	s.String(&o.self.Name, "name", "This host's name, for `targets`, and to find its own among those of `probe`. By default, its hostname.")
	s.String(&o.self.Nonce, "nonce", "What the listener answers. By default, a random word.")
	s.Int(&o.lifetime, "lifetime", "How many seconds the listener lasts.").Range(1, 86400).Default(120)
	ansible.List(s, &o.probe, "probe", "Targets to connect to.", func(s *ansible.Spec, t *netpath.Target) {
		s.String(&t.Address, "address", "An IP address or a name. It may end in `:port`.").Aliases("host").Required()
		s.Int(&t.Port, "port", "The port: UDP for an overlay, and otherwise TCP.").Range(1, maxPort)
		s.String(&t.Name, "name", "What to call that host.")
		s.String(&t.Service, "service", "What the port is for. See `roles`.").Choices(netpath.Services()...)
		s.String(&t.Nonce, "nonce", "The answer to expect. Without it, any connection counts as open.")
		s.String(&t.Firewall, "firewall", firewallDoc)
		s.Bool(&t.Firewalld, "firewalld", "Whether that host runs firewalld, for which the fix then has commands.").Since(since11)
		s.Int(&t.MTU, "mtu", "That host's MTU, to compare with this one's.").Since(since11)
	})
	declareRoles(s, &o.roles, "What this host will be. Targets of services that such a host never dials are left out.")
	s.Int(&o.timeout, "timeout", "How many seconds to wait for each target. Up to 256 are tried at once.").Range(1, 300).Default(4)
	s.Ints(&o.stop, "stop", "Ports whose listener should exit now. No other program is touched.").Range(1, maxPort)
}

func (o *portCheckOptions) validate() error {
	const maxListen, maxNonce = 256, 128
	o.listen = append(o.listen, netpath.OverlayPorts(o.plugin)...)
	switch {
	case o.listen == nil && o.probe == nil && o.stop == nil:
		return errors.New("give at least one of the options listen, probe and stop")
	case len(o.listen) > maxListen:
		return fmt.Errorf("option listen: %d ports are more than the limit of %d", len(o.listen), maxListen)
	case len(o.self.Nonce) > maxNonce:
		return fmt.Errorf("option nonce: it is longer than %d characters", maxNonce)
	}
	for i := range o.probe {
		t := &o.probe[i]
		if name, port, err := net.SplitHostPort(t.Address); err == nil && t.Port == 0 {
			t.Address = name
			t.Port, _ = strconv.Atoi(port)
		}
		t.Address = strings.Trim(t.Address, "[]")
		if t.Port < 1 || t.Port > maxPort || t.Address == "" || checkName("probe", t.Address) != nil {
			return fmt.Errorf("option probe: item %d needs an address and a port, such as 192.0.2.10:6443 or [2001:db8::10]:6443", i+1)
		}
		if t.Nonce == "" && (t.Service == netpath.Overlay || t.Service == netpath.CalicoVXLAN) {
			return fmt.Errorf("option probe: item %d needs a nonce, since only a listener answers on a tunnel's port", i+1)
		}
	}
	return nil
}

func (o *portCheckOptions) startListener(ctx context.Context, m host.Machine) (netpath.Listening, error) {
	if len(o.listen) == 0 {
		return netpath.Listening{Targets: []netpath.Target{}}, nil
	}
	self := o.self
	if self.Address == "" {
		network, err := m.Network()
		if err != nil {
			return netpath.Listening{}, err
		}
		if self.Address = "127.0.0.1"; len(network.Addresses) > 0 {
			self.Address = network.Addresses[0].String()
		}
	}
	self.Nonce = cmp.Or(self.Nonce, rand.Text())
	return netpath.Listen(ctx, m, self, o.listen, time.Duration(o.lifetime)*time.Second)
}
