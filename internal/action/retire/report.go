package retire

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"nodejoin/internal/diagnosis"
	"nodejoin/internal/facts"
	"nodejoin/internal/finding"
	"nodejoin/internal/report"
)

// Summary is a target as a report's file has it.
type Summary struct {
	Name    string   `json:"name"`
	Node    string   `json:"node_name"`
	Result  string   `json:"result"`
	Changes []string `json:"changes"`
}

func (r *Run) result(t *Target) string {
	switch {
	case slices.ContainsFunc(t.Findings, failed.Is):
		return "unfinished"
	case t.failed():
		return "refused"
	case !r.GoesOn:
		return "left alone"
	case len(t.Changes) == 0:
		return "nothing to do"
	case t.Copy:
		return map[bool]string{true: "would disarm", false: "disarmed"}[r.DryRun]
	}
	return map[bool]string{true: "would retire", false: "retired"}[r.DryRun]
}

func (r *Run) Summaries() []Summary {
	all := []Summary{}
	for _, t := range r.Targets {
		all = append(all, Summary{finding.Printable(t.Name), finding.Printable(t.Node), r.result(t), append([]string{}, t.Changes...)})
	}
	return all
}

// Verdict fails each target that has an error. An error that is no host's fails the one that stands in, which must be in the play.
func (r *Run) Verdict(s diagnosis.Snapshot, standIn string) diagnosis.Verdict {
	v := diagnosis.Verdict{Failures: map[string]string{}, Cluster: s.Named(), Rows: []report.Row{}, LeftOut: s.NotPlayed()}
	var shared finding.Shared
	var blocks []report.Line
	cells, counts := [][]string{{"NAME", "ROLE", "NODE NAME", "RESULT"}}, map[string]int{}
	fail := func(host string, f finding.Finding) {
		if host = cmp.Or(host, standIn); f.Severity == finding.Error && v.Failures[host] == "" {
			v.Failures[host] = f.ID + ": " + f.Summary
		}
	}
	for _, t := range r.Targets {
		role, result := map[bool]string{true: facts.Master, false: facts.Node}[t.Master], r.result(t)
		v.Rows = append(v.Rows, report.Row{Host: finding.Printable(t.Name), Roles: []string{role}, NodeName: finding.Printable(t.Node)})
		cells = append(cells, []string{t.Name, role, t.Node, result})
		for _, f := range t.Findings {
			shared.Add(f.Defused(), finding.Printable(t.Name))
			fail(t.Host, f)
		}
		switch counts[result]++; {
		case r.GoesOn && len(t.Changes) > 0:
			blocks = append(blocks, report.Change(strings.ToUpper(result)+" "+t.Name, "", brief(t.Changes), t.Had)...)
		case r.DryRun && len(t.Had) > 0:
			blocks = append(blocks, report.Change("WOULD GO WITH "+t.Name, "", nil, t.Had)...)
		case !r.DryRun && len(t.Changes) > 0:
			blocks = append(blocks, report.Change("CHANGED "+t.Name, "", t.Changes, nil)...)
		}
	}
	for _, f := range r.Found {
		shared.Add(f, standIn)
		fail(standIn, f)
	}
	for _, f := range finding.Rank(shared.Findings()) {
		v.Findings = append(v.Findings, s.Concrete(f))
	}
	v.Findings = append([]finding.Finding{}, v.Findings...)
	report.Mark(v.Rows, v.Findings, diagnosis.Fails("error"))
	v.Report = []report.Line{{Text: s.Heading()}, {}}
	if len(cells) > 1 {
		v.Report = append(append(v.Report, report.Table(cells)...), report.Line{})
	}
	v.Report = slices.Concat(v.Report, blocks, report.Findings(v.Findings), []report.Line{r.closing(counts, v)})
	return v
}

func (r *Run) closing(counts map[string]int, v diagnosis.Verdict) report.Line {
	line := report.Line{Tone: report.Good, Text: "No node was retired"}
	switch {
	case counts["unfinished"] > 0:
		line.Text = "Retire has not finished"
	case counts["retired"] > 0:
		line.Text = "Retired " + finding.Plural(counts["retired"], "node")
	case counts["would retire"] > 0:
		line.Text = "Would retire " + finding.Plural(counts["would retire"], "node")
	}
	if line.Text += ": " + finding.Tally(v.Findings) + "."; !v.Passed() {
		line.Tone = report.Bad
	}
	return line
}

// brief counts the files that are deleted from one folder, where they are many. --diff and the report's file list each.
func brief(changes []string) (lines []string) {
	folderOf := func(change string) string {
		if file, is := strings.CutPrefix(change, "delete /"); is {
			return path.Dir("/" + file)
		}
		return change
	}
	for _, group := range finding.Groups(changes, folderOf) {
		if len(group) > 2 && folderOf(group[0]) != group[0] {
			group = []string{fmt.Sprintf("delete %d files in %s", len(group), folderOf(group[0]))}
		}
		lines = append(lines, group...)
	}
	return lines
}
