package distro

import (
	_ "embed"
	"slices"
	"strings"

	"nodejoin/internal/finding"
)

// proven has a line for each remedy that the tests of real machines follow and see cure its fault. They hold it to that.
//
//go:embed proven.txt
var proven string

// repaired has a line for each remedy that repair may apply: it is the one right answer, it can be undone, and the tests of
// real machines see repair cure its fault.
//
//go:embed repaired.txt
var repaired string

// Proven returns the Signature of each remedy that real machines prove, by hand or through repair.
func Proven() []string { return append(strings.Split(strings.TrimSpace(proven), "\n"), Repaired()...) }

// Repaired returns the Signature of each remedy that repair may apply.
func Repaired() []string { return strings.Split(strings.TrimSpace(repaired), "\n") }

// Repairs reports whether repair may apply the remedy of a finding that has been through Fit. Beside a playbook of ours, a
// second way out is only the same by hand. Beside operations, it is a choice that a person must make.
func (d Distro) Repairs(f finding.Finding) bool {
	return f.Proven && slices.Contains(Repaired(), d.Signature(f)) && (len(f.Alternative) == 0 || isPlaybook(f.Remedy[0]))
}

// RepairsOtherwise reports whether repair mends a finding's fault, but only by other operations than this remedy has.
func (d Distro) RepairsOtherwise(f finding.Finding) bool {
	return !d.Repairs(f) && len(f.Alternative) == 0 && !slices.ContainsFunc(f.Remedy, func(s finding.Step) bool { return s.Op == nil }) &&
		slices.ContainsFunc(Repaired(), func(line string) bool { return strings.HasPrefix(line, d.Signature(finding.Finding{ID: f.ID})) })
}

// Signature is the same for two findings if one's remedy proves the other's: "ID on DISTRIBUTION: STEP; STEP".
func (d Distro) Signature(f finding.Finding) string {
	var shapes []string
	for _, s := range f.Remedy {
		shapes = append(shapes, shapeOf(s))
	}
	return f.ID + " on " + string(d) + ": " + strings.Join(slices.Compact(shapes), "; ")
}

func shapeOf(s finding.Step) string {
	isVerb := func(word string) bool { return strings.Trim(word, "abcdefghijklmnopqrstuvwxyz") == "" }
	switch {
	case s.Operation != "":
		return s.Operation
	case len(s.Argv) == 0:
		return "a person's step"
	case isPlaybook(s):
		return s.Argv[len(s.Argv)-1]
	}
	if i := slices.IndexFunc(s.Argv[1:], isVerb); i >= 0 {
		return s.Argv[0] + " " + s.Argv[1+i]
	}
	return s.Argv[0]
}

func isPlaybook(s finding.Step) bool { return len(s.Argv) > 0 && s.Argv[0] == "ansible-playbook" }

// Fit marks each finding of a host of this distribution whose remedy is proven there. A generic host keeps only the
// commands of our own playbooks, since any other would be a guess.
func (d Distro) Fit(found []finding.Finding) {
	// A step that has lost its operation has been through other hands.
	foreign := func(s finding.Step) bool { return s.Op == nil && s.Operation != "" }
	for i, f := range found {
		if d == Generic {
			found[i] = f.FixedBy(withoutCommands(f.Remedy)...).Or(withoutCommands(f.Alternative)...)
		}
		found[i].Proven = slices.Contains(Proven(), d.Signature(f)) && !slices.ContainsFunc(f.Remedy, foreign)
	}
}

func withoutCommands(steps []finding.Step) []finding.Step {
	steps = slices.Clone(steps)
	for i, s := range steps {
		if !isPlaybook(s) {
			steps[i].Argv, steps[i].Op, steps[i].Operation = []string{}, nil, ""
		}
	}
	return steps
}

// NeedsMaster reports whether a step can run only on a master, and not wherever an admin's kubeconfig is.
func NeedsMaster(step finding.Step) bool {
	return step.Where == finding.Master && slices.ContainsFunc(step.Argv, func(word string) bool {
		return word == "kubeadm" || strings.HasPrefix(strings.TrimPrefix(word, "--kubeconfig="), "/etc/")
	})
}
