package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"nodejoin/internal/finding"
	"nodejoin/internal/preflight"
	"nodejoin/internal/textfile"
)

const maxHosts = 10000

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

// structured undoes a template's `to_json`.
func structured(value any) (any, error) {
	if text, ok := value.(string); ok {
		parsed, err := textfile.JSON([]byte(text))
		if err != nil {
			return nil, fmt.Errorf("wanted a list or JSON text (end the expression with `| list | to_json`): %w", err)
		}
		return parsed, nil
	}
	return value, nil
}

// decodeItems passes over keys that it does not know, as Ansible adds its own to every result.
func decodeItems[T any](items []any) ([]T, error) {
	if len(items) > maxHosts {
		return nil, fmt.Errorf("%d hosts are more than the limit of %d", len(items), maxHosts)
	}
	decoded := make([]T, len(items))
	for i, item := range items {
		data, err := json.Marshal(item)
		if _, isDict := item.(map[string]any); !isDict {
			err = errors.New("it is not a dictionary")
		}
		if err == nil {
			err = json.Unmarshal(data, &decoded[i])
		}
		if err != nil {
			return nil, fmt.Errorf("item %d is not what host_check returns: %w", i+1, err)
		}
	}
	return decoded, nil
}

func decodePeers(value any) ([]preflight.Host, error) {
	value, err := structured(value)
	items, isList := value.([]any)
	if err != nil || value == nil {
		return nil, err
	} else if !isList {
		return nil, errors.New("wanted a list")
	}
	peers, err := decodeItems[preflight.Host](items)
	if i := slices.IndexFunc(peers, func(h preflight.Host) bool { return len(h.Roles) == 0 }); i >= 0 {
		return nil, fmt.Errorf("item %d has no roles; give the `host` of host_check's result", i+1)
	}
	return peers, err
}

func decodeReports(value any) ([]preflight.Report, error) {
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
	hosts, err := decodeItems[hostResults](items)
	reports := make([]preflight.Report, len(hosts))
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
func (h hostResults) report() preflight.Report {
	r := preflight.Report{Label: h.Label}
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
		kind := finding.Kind{ID: finding.Printable(f.ID), Severity: f.Severity}
		if f.Severity != finding.Warning && f.Severity != finding.Unknown {
			kind.Severity = finding.Error
		}
		r.Findings = append(r.Findings, kind.New(f.Subject, f.Summary, f.Fix, f.Evidence...))
	}
	return r
}
