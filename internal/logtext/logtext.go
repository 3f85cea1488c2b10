// Package logtext reads programs' logs as whole records, says why a run ended, and takes secrets out of what it quotes.
package logtext

import (
	"slices"
	"strconv"
	"strings"
	"time"
)

// Entry is one record of a log.
type Entry struct {
	// Level is klog's I, W, E or F, whatever the log's format. It is zero for plain text, as Time and PID are where a record has none.
	Level byte      `json:"level,omitempty"`
	Time  time.Time `json:"time,omitzero"`
	PID   int       `json:"pid,omitempty"`
	// Text is the record after its header. A structured one reads as klog writes it. It may hold secrets until it has been through Quote.
	Text string `json:"text"`
}

// Reason returns the err="..." of a structured record, and the text of any other.
func (e Entry) Reason() string {
	if _, rest, found := strings.Cut(e.Text, ` err=`); found {
		if quoted, err := strconv.QuotedPrefix(rest); err == nil {
			text, _ := strconv.Unquote(quoted)
			return text
		}
	}
	return strings.TrimPrefix(e.Text, "Error: ")
}

// Quote makes someone else's text fit for a finding: no secrets that it can recognise, and at most limit bytes.
// It cuts the middle, since a Go error says what was tried at its start and why that failed at its end.
func Quote(text string, limit int) string {
	text = strings.Join(strings.Fields(mask(text)), " ")
	if len(text) > limit {
		text = text[:limit/2] + " ... " + text[len(text)-limit/2:]
	}
	return strings.ToValidUTF8(text, "")
}

// Fatal reports whether a program says such a thing as it gives up.
func (e Entry) Fatal() bool {
	if e.Level != 0 {
		// Since 1.21 a kubelet logs an error and exits, where it used to log at level F.
		return e.Level == 'F' || e.Level == 'E' && hasPrefix(e.Text,
			`"command failed"`, `"Failed to run kubelet"`, `"Failed to load kubelet config file"`, `"Failed to listen and serve"`,
			`"Failed to start ContainerManager"`, `"Failed to start cAdvisor"`, `"Failed to initialize internal modules"`)
	}
	return hasPrefix(strings.ToLower(e.Text[:min(len(e.Text), 16)]), "error: ", "panic: ", "fatal", "failed to run ")
}

func hasPrefix(text string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(p string) bool { return strings.HasPrefix(text, p) })
}

// Mentions reports whether the text holds any of the phrases.
func Mentions(text string, phrases ...string) bool {
	return slices.ContainsFunc(phrases, func(p string) bool { return strings.Contains(text, p) })
}

// Shape is equal for two records of one error. It leaves out the words that hold digits, such as ids, addresses and times.
func (e Entry) Shape() string {
	const compared = 240
	words := strings.Fields(e.Text[:min(len(e.Text), compared)])
	return strings.Join(slices.DeleteFunc(words, func(w string) bool { return strings.ContainsAny(w, "0123456789") }), " ")
}

// AboutConnection reports whether the text blames another server for not answering, which time may cure.
func AboutConnection(text string) bool {
	text = strings.ToLower(text)
	return Mentions(text,
		"connection refused", "connection reset", "cannot connect", "dial tcp", "dial unix", "deadline exceeded", "timed out", "i/o timeout",
		"timeout exceeded", "handshake timeout", "no route to host", "unavailable", "could not reach", "leaderelection lost", "waiting for",
		"not initialized yet",
	)
}
