// Package patience decides when a wait may give up before its timeout.
package patience

import "time"

// Grace is how long a definite cause must last. Failing a healthy install is worse than waiting.
const Grace = 10 * time.Second

// Tracker remembers since when each item has shown its cause. The zero value is ready for use.
type Tracker struct {
	seen map[string]sighting
}

type sighting struct {
	cause string
	since time.Time
}

// Exhausted takes every unfinished item, mapped to the id of its definite cause or to "" if it has none.
// It reports whether each of them has shown that same cause for the whole of Grace.
func (t *Tracker) Exhausted(unfinished map[string]string, now time.Time) bool {
	seen := make(map[string]sighting, len(unfinished))
	exhausted := len(unfinished) > 0
	for item, cause := range unfinished {
		s, known := t.seen[item]
		if !known || s.cause != cause {
			s = sighting{cause, now}
		}
		seen[item] = s
		exhausted = exhausted && cause != "" && now.Sub(s.since) >= Grace
	}
	t.seen = seen
	return exhausted
}
