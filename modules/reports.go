package main

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"nodejoin/internal/diagnosis"
	"nodejoin/internal/finding"
	"nodejoin/internal/preflight"
)

// registered is a task's result, as `register` leaves it.
type registered struct {
	Host        *preflight.Host    `json:"host"`
	Findings    *[]finding.Finding `json:"findings"`
	Unreachable bool               `json:"unreachable"`
	Skipped     bool               `json:"skipped"`
	Msg         any                `json:"msg"`
}

// hostResults is an item of cluster_check's hosts: one result, or a label and several.
type hostResults struct {
	registered
	Label   string       `json:"label"`
	Results []registered `json:"results"`
}

func decodePeers(value any) ([]preflight.Host, error) {
	value, err := structured(value)
	items, isList := value.([]any)
	if err != nil || value == nil {
		return nil, err
	} else if !isList {
		return nil, errors.New("wanted a list")
	}
	peers, err := decodeItems[preflight.Host](items, "host_check")
	if i := slices.IndexFunc(peers, func(h preflight.Host) bool { return len(h.Roles) == 0 }); i >= 0 {
		return nil, fmt.Errorf("item %d has no roles; give the `host` of host_check's result", i+1)
	}
	return peers, err
}

func decodeReports(value any) ([]diagnosis.Checked, error) {
	value, err := structured(value)
	if err != nil {
		return nil, err
	}
	items, _ := value.([]any)
	if byLabel, ok := value.(map[string]any); ok {
		for _, label := range slices.Sorted(maps.Keys(byLabel)) {
			results, isList := byLabel[label].([]any)
			if !isList {
				results = []any{byLabel[label]}
			}
			items = append(items, map[string]any{"label": label, "results": results})
		}
	}
	if len(items) == 0 {
		return nil, errors.New("it holds no host, so there is nothing to check")
	}
	hosts, err := decodeItems[hostResults](items, "host_check")
	reports := make([]diagnosis.Checked, len(hosts))
	taken := map[string]bool{}
	for i, h := range hosts {
		r := h.report()
		if r.Label = finding.Printable(r.Label); r.Label == "" || taken[r.Label] {
			r.Label = fmt.Sprintf("%s#%d", cmp.Or(r.Label, "host"), i+1)
		}
		reports[i], taken[r.Label] = r, true
	}
	return reports, err
}

// report lets a later host_check replace an earlier one, which knew fewer peers, and adds the other results' findings.
func (h hostResults) report() diagnosis.Checked {
	r := diagnosis.Checked{Label: h.Label}
	var own, others []finding.Finding
	for _, result := range append(h.Results, h.registered) {
		switch {
		case result.Unreachable:
			r.Unreachable = fmt.Sprint(cmp.Or(result.Msg, any("no reason was given")))
		case result.Findings != nil && result.Host != nil:
			r.Host, own = result.Host, *result.Findings
		case result.Findings != nil:
			others = append(others, *result.Findings...)
		case !result.Skipped && result.Msg != nil:
			r.Failure = cmp.Or(r.Failure, fmt.Sprint(result.Msg))
		}
	}
	if r.Host != nil {
		r.Label = cmp.Or(r.Label, r.Host.Label)
	}
	// The text has been through other hands since it was made safe.
	for _, f := range slices.Concat(own, others) {
		r.Findings = append(r.Findings, f.Defused())
	}
	return r
}
