// Package finding says what is wrong, with the evidence and the fix.
package finding

import (
	"cmp"
	"slices"
)

// Severity says how sure and how serious a finding is.
type Severity string

// Unknown means "could not check", which is never a pass.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
	Unknown Severity = "unknown"
)

// Finding is one fault. Make it with Kind.New, which makes its text safe to print.
type Finding struct {
	ID       string   `json:"id"`
	Severity Severity `json:"severity"`
	// Subject is empty when the finding is about the whole host or cluster.
	Subject  string   `json:"subject,omitempty"`
	Summary  string   `json:"summary"`
	Evidence []string `json:"evidence"`
	Fix      string   `json:"fix"`
	// Hosts is set only in a report that covers several hosts.
	Hosts []string `json:"hosts,omitempty"`
}

// As returns the finding with another severity.
func (f Finding) As(s Severity) Finding {
	f.Severity = s
	return f
}

// Rank drops the ignored ids, hides symptoms, and puts root causes first. It never returns nil.
//
// A cause hides a symptom that its kind explains, if it is at least as severe, has the same subject
// or none, and covers the symptom's hosts.
func Rank(all []Finding, ignore ...string) []Finding {
	all = slices.DeleteFunc(slices.Clone(all), func(f Finding) bool { return slices.Contains(ignore, f.ID) })
	type symptom struct{ id, subject string }
	causes := map[symptom][]Finding{}
	for _, f := range all {
		for _, id := range catalog[f.ID].Explains {
			causes[symptom{id, f.Subject}] = append(causes[symptom{id, f.Subject}], f)
		}
	}
	ranked := []Finding{}
	for _, f := range all {
		if !slices.ContainsFunc(causes[symptom{f.ID, f.Subject}], f.hiddenBy) &&
			!slices.ContainsFunc(causes[symptom{f.ID, ""}], f.hiddenBy) {
			ranked = append(ranked, f)
		}
	}
	slices.SortStableFunc(ranked, func(a, b Finding) int {
		return cmp.Or(b.Severity.weight()-a.Severity.weight(), area(a.ID)-area(b.ID))
	})
	return ranked
}

func (f Finding) hiddenBy(cause Finding) bool {
	if cause.Severity.weight() < f.Severity.weight() {
		return false
	}
	return len(cause.Hosts) == 0 ||
		!slices.ContainsFunc(f.Hosts, func(host string) bool { return !slices.Contains(cause.Hosts, host) })
}

func (s Severity) weight() int {
	return slices.Index([]Severity{Unknown, Warning, Error}, s)
}

// Count returns how many findings have the severity.
func Count(all []Finding, s Severity) int {
	n := 0
	for _, f := range all {
		if f.Severity == s {
			n++
		}
	}
	return n
}
