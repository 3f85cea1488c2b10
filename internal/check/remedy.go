package check

import (
	"cmp"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"nodejoin/internal/change/op"
	"nodejoin/internal/distro"
	"nodejoin/internal/finding"
	"nodejoin/internal/host"
)

func DNSRecord(name string, want []netip.Addr) string {
	switch {
	case len(want) == 0:
		return name + " A <address>"
	case want[0].Is6():
		return fmt.Sprintf("%s AAAA %s", name, want[0])
	}
	return fmt.Sprintf("%s A %s", name, want[0])
}

type Steps = []finding.Step

func Enroll() finding.Step { return finding.HostPlaybook("Give the node a new certificate", "enroll") }

// Rejoin is limited to this host. For the whole inventory, it would open the name of every Node that is down.
func Rejoin(reason, playbook string) finding.Step {
	return finding.HostPlaybook(reason, playbook, "-e", "nodejoin_rejoin=true")
}

// Kubectl runs a command as the cluster's administrator.
func (h *Host) Kubectl(step finding.Step, args ...string) finding.Step {
	return h.Kubelet.Distro.Kubectl().Run(step, args...)
}

// Kubeadm reports whether kubeadm has laid the kubelet out, or will.
func (h *Host) Kubeadm() bool { return h.Kubelet.Distro == distro.Kubeadm }

var mentionsUnit = regexp.MustCompile(`/systemd/system/|\b(unit|environment)\b`)

// EditsUnit reports whether systemd must read its units again after the step. A person's step has only its words to tell.
func EditsUnit(s finding.Step) bool {
	if len(s.Argv) == 0 {
		return mentionsUnit.MatchString(s.Reason)
	}
	return s.Op != nil && slices.ContainsFunc(s.Op.Files(), func(file string) bool { return strings.Contains(file, "/systemd/system/") })
}

// StartService gets a service running, now and after a reboot, whatever state its unit is in.
func StartService(what string, s host.Service) (all Steps) {
	switch {
	case s.Masked():
		unmask := op.Unit{Verb: op.Unmask, Name: s.Short()}
		if s.Boot == "masked-runtime" {
			unmask.Verb = op.UnmaskRuntime
		}
		all = append(all, finding.Do("Unmask {service}", what).By(unmask))
		fallthrough
	case s.Boot == "disabled":
		all = append(all, finding.Do("Have {service} start at boot", what).By(op.Unit{Verb: op.Enable, Name: s.Short()}))
	case s.Stale:
		all = append(all, finding.Do("Have systemd read its units again").By(op.ReloadUnits()))
	}
	return append(all, finding.Do("Restart {service}", what).By(op.Unit{Verb: op.Restart, Name: s.Short()}))
}

// ThenRestart follows the steps with a restart of the kubelet.
func (h *Host) ThenRestart(first ...finding.Step) Steps {
	service := h.Kubelet.Service
	service.Name = h.Kubelet.Unit()
	service.Stale = service.Stale || slices.ContainsFunc(first, EditsUnit)
	return slices.Concat(first, StartService("the kubelet", service))
}

func (h *Host) StopKubelet() finding.Step {
	return finding.Do("Stop the kubelet").By(op.Unit{Verb: op.Stop, Name: h.Kubelet.Unit()}).Disrupting(finding.Node)
}

// ChangeSetting gives a setting another value. It has no command for a setting that no line of a file spells out.
func ChangeSetting(s host.Setting, value string) finding.Step {
	if s.Line == 0 {
		return finding.Do("Set {key} to {value}", s.Key, value)
	}
	step := finding.Do("Set {key} to {value} in {file}", s.Key, value, s.File)
	if key, between := s.Spelling(); key != "" {
		return step.By(op.SetKey(s.File, key, between, s.Value, value))
	}
	return step
}

// DropFlag takes a flag, with its value, out of the line that has it.
func DropFlag(s host.Setting) finding.Step {
	if s.Line == 0 {
		return finding.Do("Take {flag} out of the kubelet's unit or environment file", s.Key)
	}
	_, between := s.Spelling()
	return finding.Do("Take {flag} out of {file}", s.Key, s.File).By(op.DropFlag(s.File, s.Key, between))
}

// SetAside renames a file or folder, so that nothing uses it and nothing is lost.
func SetAside(what, file string) finding.Step {
	return finding.Do("Set aside {what}", what).By(op.Move(file, file+".old"))
}

func (h *Host) ReadLog(reason string) finding.Step { return finding.Do(reason).Run(h.Log.Command()...) }

func (h *Host) RuntimeName() string { return cmp.Or(h.Runtime.Name, "the container runtime") }

func DescribeService(s host.Service) string {
	if s.State == "" && s.Boot == "" {
		return ""
	}
	return fmt.Sprintf("%s: %s", s.Name, strings.Trim(s.State+", "+s.Boot, ", "))
}
