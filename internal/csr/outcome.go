package csr

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"nodejoin/internal/finding"
)

// A result lists this many of a node's refusals, newest first, and explains fewer still:
// a kubelet that is refused can file thousands.
const (
	maxRefusals        = 20
	maxRefusalFindings = 2
)

var (
	errConflict = errors.New("the server reports a conflict, though the request has not changed")
	errNoAnswer = errors.New("it had not sent its lists when the wait ended")
)

// Outcome is what a run did and found.
type Outcome struct {
	Failed   bool
	Approved []Approval
	Refused  []Refusal
	// States maps each expected node to StateJoined, or to a word for why it has not.
	States   map[string]string
	Findings []finding.Finding
}

// Approval is a request that this run approved, or would have.
type Approval struct {
	CSR  string `json:"csr"`
	Node string `json:"node"`
	Kind string `json:"kind"`
}

// Refusal is a request that breaks a rule.
type Refusal struct {
	Approval
	Rule   string `json:"rule"`
	Detail string `json:"detail"`
}

func (a *approver) diagnosis(now time.Time) diagnosis {
	d := diagnosis{now: now, strangers: &a.strangers, advice: a.Advice, oldKubelets: a.directory != nil && a.directory.oldKubelets}
	d.localhost, d.ec2 = a.strangers.newestAnonymous()
	return d
}

// causes explains each node that has not joined. While the API cannot be asked, that is every node's cause.
func (a *approver) causes(now time.Time) []cause {
	var causes []cause
	var api cause
	if err := a.apiError(); err != nil {
		api.state = stateUnknown
		api.finding, api.definite = a.client.Explain(err)
	}
	d := a.diagnosis(now)
	for _, m := range a.members {
		switch api.node = m.Name; {
		case m.joined:
		case api.state != "":
			causes = append(causes, api)
		default:
			causes = append(causes, d.explain(m))
		}
	}
	return causes
}

func (a *approver) apiError() error {
	if err := cmp.Or(a.fatal, a.outage()); err != nil || a.listed() {
		return err
	}
	return errNoAnswer
}

func (a *approver) progressLine(causes []cause) string {
	byState := map[string][]string{}
	for _, c := range causes {
		byState[c.state] = append(byState[c.state], c.node)
	}
	line := fmt.Sprintf("%d of %s joined", len(a.members)-len(causes), finding.Plural(len(a.members), "node"))
	if byState[stateUnknown] != nil {
		return line + "; " + causes[0].finding.Summary
	}
	for _, state := range slices.Sorted(maps.Keys(byState)) {
		line += fmt.Sprintf("; %s: %s", strings.ReplaceAll(state, "_", " "), finding.List(byState[state]))
	}
	return line
}

func (a *approver) outcome() Outcome {
	now := time.Now()
	out := Outcome{Approved: append([]Approval{}, a.approved...), Refused: []Refusal{}, States: map[string]string{}}
	slices.SortFunc(out.Approved, func(x, y Approval) int {
		return cmp.Or(cmp.Compare(x.Node, y.Node), cmp.Compare(x.Kind, y.Kind), cmp.Compare(x.CSR, y.CSR))
	})
	for _, m := range a.members {
		out.States[m.Name] = StateJoined
		if a.listed() {
			m.review(a.Policy, a.directory, a.VerifyKubelet)
		}
	}

	causes := a.causes(now)
	a.Progress(a.progressLine(causes))
	explained := map[string]bool{}
	for _, c := range causes {
		out.States[c.node] = c.state
		if c.state == stateApprovable || explained[c.finding.Summary] {
			continue
		}
		explained[c.finding.Summary] = true
		// Check mode does not wait, so a node that has not joined yet is no failure there.
		if a.DryRun && c.state != stateUnknown {
			c.finding = c.finding.As(finding.Warning)
		}
		out.Findings = append(out.Findings, c.finding)
	}
	out.Failed = finding.Count(out.Findings, finding.Error) > 0

	d := a.diagnosis(now)
	for _, m := range a.members {
		refusals := m.refusals()
		for i, t := range refusals[:min(len(refusals), maxRefusals)] {
			out.Refused = append(out.Refused, Refusal{
				Approval: Approval{CSR: finding.Printable(t.name()), Node: m.Name, Kind: string(t.kind)},
				Rule:     t.verdict.rule, Detail: finding.Printable(t.verdict.detail),
			})
			if f := d.refusal(m, t); i < maxRefusalFindings && !explained[f.Summary] {
				out.Findings = append(out.Findings, f.As(finding.Warning))
			}
		}
		if m.joined && m.node != nil && m.node.Ready() == "Unknown" {
			out.Findings = append(out.Findings, nodeSilent.New(m.Name, fmt.Sprintf("The Node %s exists, but its kubelet has stopped reporting.", m.Name),
				"Run kubelet_check there: its client certificate may have expired.", conditionText(m.node.Status.Conditions.Find("Ready"))))
		}
	}
	out.Findings = finding.Rank(out.Findings)
	return out
}
