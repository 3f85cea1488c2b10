package preflight

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"nodejoin/internal/finding"
	"nodejoin/internal/platform"
)

// A report stays short whatever the size of the cluster. The findings and rows themselves are all returned.
const (
	shownPerID = 3
	shownRows  = 30
)

// Row is one host's line in the report.
type Row struct {
	Host     string `json:"host"`
	Roles    Roles  `json:"roles"`
	Platform string `json:"platform"`
	NodeName string `json:"node_name"`
	Address  string `json:"address"`
	// Status is "ok", or the worst severity among Findings, which holds ids.
	Status   string   `json:"status"`
	Findings []string `json:"findings"`
}

const statusOK = "ok"

// Rows gives each host its share of the findings, which must be ranked.
func Rows(reports []Report, findings []finding.Finding) []Row {
	rows := make([]Row, len(reports))
	byLabel := map[string]*Row{}
	for i, r := range reports {
		rows[i] = Row{Host: r.Label, Roles: Roles{}, Status: statusOK, Findings: []string{}}
		if r.Host != nil {
			rows[i].Roles, rows[i].NodeName = r.Host.Roles, finding.Printable(r.Host.Name)
			rows[i].Platform = finding.Printable(r.Host.Platform)
			if r.Host.Address.IsValid() {
				rows[i].Address = r.Host.Address.String()
			}
		}
		byLabel[r.Label] = &rows[i]
	}
	for _, f := range findings {
		for _, label := range f.Hosts {
			if row := byLabel[label]; !slices.Contains(row.Findings, f.ID) {
				if row.Findings = append(row.Findings, f.ID); row.Status == statusOK {
					row.Status = string(f.Severity)
				}
			}
		}
	}
	return rows
}

// Text is the report for people: the findings, a table of hosts, and a count.
func Text(rows []Row, findings []finding.Finding) []string {
	var lines []string
	total, seen := map[string]int{}, map[string]int{}
	for _, f := range findings {
		total[f.ID+string(f.Severity)]++
	}
	for _, f := range findings {
		key := f.ID + string(f.Severity)
		if seen[key]++; seen[key] <= shownPerID {
			lines = append(append(lines, f.Lines()...), "")
		}
		if rest := total[key] - shownPerID; seen[key] == shownPerID && rest > 0 {
			lines = append(lines, fmt.Sprintf("... and %d more of %s, which the JSON report has.", rest, f.ID), "")
		}
	}
	lines = append(lines, table(rows)...)
	checked := finding.Plural(len(rows), "host")
	if i := slices.IndexFunc(rows, func(r Row) bool { return r.Platform != "" && r.Platform != platform.Auto }); i >= 0 {
		checked += " for " + rows[i].Platform
	}
	return append(lines, "", fmt.Sprintf("%s: %s.", checked, finding.Tally(findings)))
}

func table(rows []Row) []string {
	var rest []Row
	if len(rows) > shownRows {
		order := []string{string(finding.Error), string(finding.Warning), string(finding.Unknown), statusOK}
		rows = slices.SortedStableFunc(slices.Values(rows), func(a, b Row) int { return slices.Index(order, a.Status) - slices.Index(order, b.Status) })
		rows, rest = rows[:shownRows], rows[shownRows:]
	}
	var text strings.Builder
	w := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(w, "HOST\tROLES\tNODE NAME\tADDRESS\tRESULT")
	for _, r := range rows {
		result := r.Status
		if len(r.Findings) > 0 {
			result += ": " + finding.List(r.Findings)
		}
		_, _ = fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%s\n", r.Host, cmp.Or(finding.Printable(strings.Join(r.Roles, ",")), "-"),
			cmp.Or(r.NodeName, "-"), cmp.Or(r.Address, "-"), result)
	}
	_ = w.Flush()
	lines := strings.Split(strings.TrimSuffix(text.String(), "\n"), "\n")
	if len(rest) > 0 {
		count := len(rest)
		healthy := len(slices.DeleteFunc(rest, func(r Row) bool { return r.Status != statusOK }))
		lines = append(lines, fmt.Sprintf("... and %s, %d of them ok", finding.Plural(count, "more host"), healthy))
	}
	return lines
}
