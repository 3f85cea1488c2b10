package preflight

import (
	"fmt"
	"slices"
	"strings"

	"nodejoin/internal/finding"
)

// sharedFindings merges the findings that are the same but for each host's own names and addresses.
type sharedFindings struct {
	groups []sharedFinding
	index  map[string]int
}

type sharedFinding struct {
	finding.Finding
	// varies is whether the text differs between the hosts.
	varies bool
}

func (s *sharedFindings) add(r Report, f finding.Finding) {
	key := f.ID + " " + string(f.Severity) + " " + r.anonymous(f.Summary)
	i, seen := s.index[key]
	if !seen {
		if s.index == nil {
			s.index = map[string]int{}
		}
		i, f.Hosts = len(s.groups), nil
		s.index[key], s.groups = i, append(s.groups, sharedFinding{Finding: f})
	}
	group := &s.groups[i]
	if n := len(group.Hosts); n == 0 || group.Hosts[n-1] != r.Label {
		group.Hosts = append(group.Hosts, r.Label)
		group.varies = group.varies || f.Summary != group.Summary || f.Fix != group.Fix
	}
}

func (s *sharedFindings) findings() []finding.Finding {
	var all []finding.Finding
	for _, group := range s.groups {
		if group.varies {
			// Without this, the first host's fix would be pasted on all of them.
			note := fmt.Sprintf("shown for %s; each of the others has its own name and address here", group.Hosts[0])
			group.Evidence = append(slices.Clone(group.Evidence), note)
		}
		all = append(all, group.Finding)
	}
	return all
}

// anonymous returns the words of a text, without those that stand for this host.
func (r Report) anonymous(text string) string {
	own := []string{strings.ToLower(r.Label)}
	if r.Host != nil {
		own = append(own, strings.ToLower(r.Host.Name), r.Host.URLName)
	}
	for _, name := range slices.Clone(own) {
		if !isAddress(name) {
			own = append(own, firstLabel(name))
		}
	}
	if r.Host != nil {
		own = append(own, quote(r.Host.Addresses)...)
	}
	words := strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return strings.ContainsRune(" ,;()[]\"`", r) })
	for i, word := range words {
		word = strings.TrimRight(word, ".:")
		if slices.Contains(own, word) {
			words[i] = "@"
		} else if label, domain, dotted := strings.Cut(word, "."); dotted && slices.Contains(own, label) {
			words[i] = "@." + domain
		}
	}
	return strings.Join(words, " ")
}
