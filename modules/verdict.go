package main

import (
	"fmt"

	"nodejoin/internal/diagnosis"
	"nodejoin/internal/finding"
	"nodejoin/internal/report"
	"nodejoin/pkg/ansible"
)

var verdictReturns = []ansible.Return{
	findingsReturn,
	{Name: "report", Type: "list", Doc: "Lines for people: a table of hosts, the findings, and a count."},
	{Name: "hosts", Type: "list", Contains: rowKeys, Doc: "How each host stands."},
	{Name: "certificates", Type: "list", When: "job certificates", Doc: "Every certificate, soonest end first: its `host`, `use`, `path`, " +
		"`not_after`, `days_left`, `renewed_by` and, if nothing renews it, the steps of a `remedy`."},
	{Name: "passed", Type: "bool", Doc: "Whether no finding fails the run."},
}

// verdictResult is the result of a module that judges many hosts. Its message is the first root cause.
func verdictResult(v diagnosis.Verdict, passed bool) ansible.Result {
	result := explain(v.Findings, !passed, finding.Tally(v.Findings)+".")
	if !passed && len(v.Findings[0].Hosts) > 0 {
		result.Msg = fmt.Sprintf("On %s: %s", finding.List(v.Findings[0].Hosts), result.Msg)
	}
	result.Text = report.Text(v.Report)
	result.Values["report"], result.Values["hosts"], result.Values["passed"] = result.Text, v.Rows, passed
	if v.Certificates != nil {
		result.Values["certificates"] = v.Certificates
	}
	return result
}

// display gives a report's lines Ansible's tones.
func display(lines []report.Line) []ansible.Line {
	tones := map[report.Tone]string{report.Good: "ok", report.Warning: "warning", report.Bad: "error"}
	shown := make([]ansible.Line, len(lines))
	for i, line := range lines {
		shown[i] = ansible.Line{Tone: tones[line.Tone], Text: line.Text}
	}
	return shown
}
