package enroll

import (
	"fmt"
	"slices"

	"nodejoin/internal/finding"
	"nodejoin/internal/report"
)

// shownRows keeps the table short in a large cluster. Every host's plan is also returned as data.
const shownRows = 30

// Summary is what the host gets, in a few words.
func (d Decision) Summary() string {
	if d.Grant.Refusal != "" {
		return "refused"
	}
	return d.Grant.Plan.String()
}

// Report returns every finding once, ranked, and the plan as people read it. The last line is a count.
func (o Outcome) Report(dryRun bool) ([]finding.Finding, []report.Line) {
	var shared finding.Shared
	var refused, enrolled, healthy []Decision
	for _, d := range o.Decisions {
		for _, f := range d.Findings {
			shared.Add(f, d.Host, d.Grant.Node)
		}
		switch {
		case d.Grant.Refusal != "":
			refused = append(refused, d)
		case d.Grant.Plan.Empty():
			healthy = append(healthy, d)
		default:
			enrolled = append(enrolled, d)
		}
	}
	findings := finding.Rank(append(shared.Findings(), o.Findings...))

	rows := o.Decisions
	if len(rows) > shownRows {
		rows = slices.Concat(refused, enrolled, healthy)[:shownRows]
	}
	cells := [][]string{{"HOST", "NODE NAME", "PLAN"}}
	for _, d := range rows {
		cells = append(cells, []string{d.Host, d.Grant.Node, d.Summary()})
	}
	lines := report.Table(cells)
	for i, d := range rows {
		if d.Grant.Refusal != "" {
			lines[i+1].Tone = report.Bad
		}
	}
	if more := len(o.Decisions) - len(rows); more > 0 {
		lines = append(lines, report.Line{Text: "... and " + finding.Plural(more, "more host")})
	}
	lines = append(append(lines, report.Line{}), report.Findings(findings)...)
	if o.TurnedServingOn {
		verb := map[bool]string{false: "is now", true: "would be"}[dryRun]
		lines = append(lines, report.Line{Tone: report.Warning, Text: "serverTLSBootstrap " + verb + " on for every node that kubeadm joins or upgrades."})
	}
	count := report.Line{Tone: report.Good, Text: fmt.Sprintf("%s: %d to enroll, %d with nothing to do, %d refused.",
		finding.Plural(len(o.Decisions), "host"), len(enrolled), len(healthy), len(refused))}
	if len(refused) > 0 {
		count.Tone = report.Bad
	}
	return findings, append(lines, count)
}
