package kubeletcheck

import (
	"context"
	"slices"
	"strings"
	"time"

	"nodejoin/internal/host"
	"nodejoin/internal/logtext"
)

const quoteWidth = 400

// Log is what matters in the kubelet's log.
type Log struct {
	// Source is empty if no log was found.
	Source string
	Err    error
	// Fatal is why the last run that has ended gave up, ready to quote. It is empty if that run gave no reason.
	Fatal string
	// Current holds the lines of the running kubelet, oldest first.
	Current []logtext.Entry
}

func readLog(ctx context.Context, m host.Machine, k host.Kubelet) Log {
	raw := m.KubeletLog(ctx, k.Unit)
	log, now := Log{Source: raw.Source, Err: raw.Err}, time.Now()
	// lastRun is the PID of the last run that has ended. What came before it is history.
	lastRun := 0
	for _, line := range slices.Backward(raw.Lines) {
		e := logtext.Parse(line, now)
		// PIDs come round again, above all after a reboot.
		if k.PID != 0 && e.PID == k.PID && lastRun == 0 && e.Time.After(k.Started.Add(-2*time.Second)) {
			log.Current = append(log.Current, e)
			continue
		}
		if lastRun != 0 && e.PID != lastRun && (e.PID != 0 || e.Fatal()) {
			break
		}
		if e.Fatal() {
			log.Fatal = logtext.Quote(e.Reason(), quoteWidth)
			break
		}
		if e.PID != 0 {
			lastRun = e.PID
		}
	}
	slices.Reverse(log.Current)
	return log
}

// Last returns the running kubelet's newest line that holds all the phrases.
func (l Log) Last(phrases ...string) (logtext.Entry, bool) {
	for _, e := range slices.Backward(l.Current) {
		if !slices.ContainsFunc(phrases, func(p string) bool { return !strings.Contains(e.Text, p) }) {
			return e, true
		}
	}
	return logtext.Entry{}, false
}

// Where says where to read on.
func (l Log) Where() string {
	switch {
	case l.Source == "":
		return "the kubelet's log"
	case strings.HasPrefix(l.Source, "/"):
		return l.Source
	}
	return "`" + l.Source + "`"
}

// registeredName is the name in the running kubelet's log, which a later change of hostname does not alter.
func (l Log) registeredName() string {
	const phrase = "Attempting to register node"
	e, _ := l.Last(phrase)
	_, rest, _ := strings.Cut(e.Text, phrase)
	return strings.Trim(strings.TrimPrefix(rest, `" node=`), `" `)
}
