package diagnosis

import (
	"slices"

	"nodejoin/internal/finding"
	"nodejoin/internal/nodename"
	"nodejoin/internal/report"
)

func (s Snapshot) judgeNames() (t trial) {
	for _, h := range s.Hosts {
		t.members = append(t.members, h.member(func(m *member) { m.Findings = nodename.Judge(*h.Look.naming()).Findings }))
	}
	return t
}

// namesReport says where each name came from, in place of the usual table.
func (s Snapshot) namesReport(findings []finding.Finding) []report.Line {
	cells := [][]string{{"INVENTORY NAME", "KUBELET NAME", "SOURCE"}}
	for _, h := range s.Hosts {
		node := nodename.Node{Source: "failed or unreachable"}
		if naming := h.Look.naming(); naming != nil {
			node = nodename.Judge(*naming)
		}
		cells = append(cells, []string{h.Name, node.Name, node.Source})
	}
	return slices.Concat(report.Table(cells), []report.Line{{}}, report.Findings(findings))
}
