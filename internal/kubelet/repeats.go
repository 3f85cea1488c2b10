package kubelet

import (
	"cmp"
	"slices"
	"strings"
	"time"
	"unicode"

	"nodejoin/internal/logtext"
)

const (
	// An error counts as repeated if it was logged repeatCount times within repeatWindow, over at least repeatSpan.
	// The span leaves out the burst of errors with which every kubelet starts.
	repeatCount  = 3
	repeatWindow = 5 * time.Minute
	repeatSpan   = 20 * time.Second
	mostRepeats  = 3
)

// Repeat is an error that the running kubelet keeps logging.
type Repeat struct {
	// Text is the newest of the lines.
	Text  string    `json:"text"`
	Count int       `json:"count"`
	First time.Time `json:"first"`
	Last  time.Time `json:"last"`
}

// repeats leaves out an error that has stopped, which is one that has been silent for twice its longest pause.
func repeats(newestFirst []logtext.Entry, now time.Time) []Repeat {
	type series struct {
		Repeat
		longestPause time.Duration
	}
	var all []*series
	byShape := map[string]*series{}
	for _, e := range newestFirst {
		// Until it has its Node, a healthy kubelet too logs one error after another.
		if strings.Contains(e.Text, acceptedLine) {
			break
		}
		if e.Level != 'E' || now.Sub(e.Time) > repeatWindow || aboutAWorkload(e.Text) {
			continue
		}
		key := shape(e.Text)
		s := byShape[key]
		if s == nil {
			s = &series{Repeat: Repeat{Text: e.Text, First: e.Time, Last: e.Time.UTC()}}
			byShape[key], all = s, append(all, s)
		}
		s.longestPause = max(s.longestPause, s.First.Sub(e.Time))
		s.Count, s.First = s.Count+1, e.Time.UTC()
	}
	slices.SortStableFunc(all, func(a, b *series) int { return cmp.Compare(b.Count, a.Count) })
	var found []Repeat
	for _, s := range all {
		if s.Count >= repeatCount && s.Last.Sub(s.First) >= repeatSpan && now.Sub(s.Last) <= 2*s.longestPause && len(found) < mostRepeats {
			s.Text = logtext.Quote(s.Text, quoteWidth)
			found = append(found, s.Repeat)
		}
	}
	return found
}

// aboutAWorkload tells the errors that a healthy node logs for someone's broken pod.
func aboutAWorkload(text string) bool {
	return slices.ContainsFunc([]string{` pod="`, "Error syncing pod", "for pod \"", "RunPodSandbox", "PullImage", "pull image", "ContainerStatus", "ExecSync", "MountVolume", "Couldn't get "},
		func(phrase string) bool { return strings.Contains(text, phrase) })
}

// shape is the start of a line without its words that hold digits, such as ids, addresses and times.
func shape(text string) string {
	const compared = 240
	words := strings.Fields(text[:min(len(text), compared)])
	return strings.Join(slices.DeleteFunc(words, func(w string) bool { return strings.ContainsFunc(w, unicode.IsDigit) }), " ")
}
