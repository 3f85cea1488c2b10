package kubelet

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os/exec"
	"slices"
	"strings"
	"time"

	"nodejoin/internal/clue"
	"nodejoin/internal/host"
	"nodejoin/internal/logtext"
)

const (
	// A kubelet that cannot reach the API writes hundreds of lines a minute, and a fatal one may dump every stack.
	logBytes     = 1 << 20
	quoteWidth   = 400
	acceptedLine = "Successfully registered node"
)

// Log is what matters in the kubelet's log, with no secret that logtext knows.
type Log struct {
	// Source is the file, or the unit in the journal. It is empty if no log was found.
	Source string `json:"source,omitempty"`
	// Failure says why a log that exists could not be read.
	Failure host.Failure `json:"failure,omitzero"`
	// Fatal is why the last run that has ended gave up. It is empty if that run gave no reason.
	Fatal string `json:"fatal,omitempty"`
	// Errors are the other distinct errors of that run, and Clues what Fatal names. Only a kubelet that is not running has them.
	Errors []string    `json:"errors,omitempty"`
	Clues  []clue.Clue `json:"clues,omitempty"`
	// Registered is the name that the running kubelet last tried to register, which a later change of hostname does not alter.
	Registered string `json:"registered,omitempty"`
	// Accepted means that the API then took that registration, or had the Node already.
	Accepted bool `json:"accepted,omitempty"`
	// Sandbox is the running kubelet's last failure to give a pod its sandbox, within the last minutes.
	Sandbox SandboxFailure `json:"sandbox,omitzero"`
	// CNIRefusal is a recent line in which a kubelet that drives Docker says why it passes over a CNI file.
	CNIRefusal string `json:"cni_refusal,omitempty"`
	// Distrusted is a recent line about a client that refused the kubelet's serving certificate.
	Distrusted string `json:"distrusted,omitempty"`
	// LeaseContested means that the running kubelet has just found, more than once, that another had renewed its Lease.
	LeaseContested bool `json:"lease_contested,omitempty"`
	// Repeated are the errors that the running kubelet keeps logging, the most frequent first.
	Repeated []Repeat `json:"repeated,omitempty"`
	// Pods holds the running kubelet's complaints about pods and their manifests, oldest first, if they were asked for.
	Pods []logtext.Entry `json:"pods,omitempty"`
}

// SandboxFailure is a pod that the runtime could not set up. The zero value stands for none.
type SandboxFailure struct {
	// Pod is NAMESPACE/NAME.
	Pod   string    `json:"pod"`
	Error string    `json:"error"`
	At    time.Time `json:"at"`
	// First is the earliest error of that pod, if it is another. A runtime that has failed to clear up tells only of that afterwards.
	First string `json:"first,omitempty"`
	// Clues are what Error names. Package facts looks them up, since it knows the runtime.
	Clues []clue.Clue `json:"clues,omitempty"`
}

// ReadLog reads the end of the kubelet's log, and fills in Log.Pods if pods is set.
func ReadLog(ctx context.Context, m host.Machine, k Facts, pods bool) Log {
	log, lines := tail(ctx, m, k)
	now := time.Now()
	entries := logtext.Read(lines, now)
	// PIDs come round again, above all after a reboot. A log in JSON has none.
	isCurrent := func(e logtext.Entry) bool {
		return k.Running() && (e.PID == k.PID || e.PID == 0 && !e.Time.IsZero()) && e.Time.After(k.Started.Add(-2*time.Second))
	}
	// current holds the records of the running kubelet, newest first.
	var current []logtext.Entry
	ended := len(entries)
	for i, e := range slices.Backward(entries) {
		if isCurrent(e) {
			current, ended = append(current, e), i
		} else if !e.Time.IsZero() {
			break
		}
	}
	if entries = entries[:ended]; k.Running() {
		entries = logtext.BeforeRun(entries)
	}
	exit := logtext.LastExit(entries)
	log.Fatal = logtext.Quote(exit.Reason, quoteWidth)
	if !k.Running() {
		log.Errors = exit.Errors
	}
	if !k.Running() && exit.Reason != "" {
		log.Clues = clue.Follow(m, Program(ctx, m, k), exit.Reason)
	}
	log.note(current, now)
	log.Repeated = repeats(current, now)
	if pods {
		log.Pods = podComplaints(current)
	}
	return log
}

// tail tries the journal, then the kubelet's own file, then syslog's. The lines are oldest first, without syslog's prefix.
func tail(ctx context.Context, m host.Machine, k Facts) (log Log, lines []string) {
	const ownFile = "/var/log/kubelet.log"
	unit := cmp.Or(k.Service.Name, unitNames[0])
	lines, err := m.Journal(ctx, unit)
	if len(lines) > 0 {
		return Log{Source: unit}, lines
	}
	// To a user who may not read it, the journal is simply empty.
	if k.Service.State != "" {
		m.NoteDenial("the journal", fs.ErrPermission)
	}
	for _, file := range []string{ownFile, "/var/log/messages", "/var/log/syslog"} {
		lines, err := m.Tail(file, logBytes)
		if file != ownFile {
			lines = kubeletsOwn(lines)
		}
		if len(lines) > 0 {
			return Log{Source: file}, lines
		}
		if !log.Failure.Failed() && !errors.Is(err, fs.ErrNotExist) {
			log.Failure = host.FailureOf(err)
		}
	}
	if k.Service.State != "" && !log.Failure.Failed() && !errors.Is(err, exec.ErrNotFound) {
		log.Failure = host.FailureOf(err)
	}
	return log, nil
}

// kubeletsOwn picks the kubelet's lines out of syslog, by their tag.
func kubeletsOwn(lines []string) []string {
	var own []string
	for _, line := range lines {
		prefix, text, _ := strings.Cut(line, ": ")
		tag, _, _ := strings.Cut(prefix[strings.LastIndexByte(prefix, ' ')+1:], "[")
		if tag == "hyperkube" || slices.Contains(unitNames, tag+".service") {
			own = append(own, text)
		}
	}
	return own
}

// note takes from the running kubelet's lines the newest of each kind that Log has a field for.
func (l *Log) note(newestFirst []logtext.Entry, now time.Time) {
	conflicts := 0
	for _, e := range newestFirst {
		if now.Sub(e.Time) < time.Minute && strings.Contains(e.Text, "Operation cannot be fulfilled on leases") {
			conflicts++
			l.LeaseContested = conflicts > 1
		}
		recent := now.Sub(e.Time) < repeatWindow
		if _, rest, found := strings.Cut(e.Text, "Attempting to register node"); found && l.Registered == "" {
			l.Registered = logtext.Quote(strings.Trim(strings.TrimPrefix(rest, `" node=`), `" `), quoteWidth)
		}
		l.Accepted = l.Accepted || strings.Contains(e.Text, acceptedLine)
		if strings.Contains(e.Text, "CreatePodSandbox for pod") {
			l.Sandbox.note(sandboxFailure(e), recent)
		}
		if recent && l.CNIRefusal == "" && (strings.Contains(e.Text, "Error validating CNI config") || strings.Contains(e.Text, "Error loading CNI config")) {
			l.CNIRefusal = logtext.Quote(e.Text, quoteWidth)
		}
		if recent && l.Distrusted == "" && strings.Contains(e.Text, "TLS handshake error") && strings.Contains(e.Text, "remote error: tls: bad certificate") {
			l.Distrusted = logtext.Quote(e.Text, quoteWidth)
		}
	}
}

// note takes the failures newest first.
func (s *SandboxFailure) note(older SandboxFailure, recent bool) {
	shape := func(text string) string { return logtext.Entry{Text: text}.Shape() }
	if s.Pod == "" && recent {
		*s = older
	} else if s.Pod != "" && s.Pod == older.Pod && shape(older.Error) != shape(s.Error) {
		s.First = older.Error
	}
}

// sandboxFailure reads `"CreatePodSandbox for pod failed" err="..." pod="NAMESPACE/NAME"`, and the older
// `CreatePodSandbox for pod "NAME_NAMESPACE(UID)" failed: ...`.
func sandboxFailure(e logtext.Entry) SandboxFailure {
	var pod string
	reason := e.Reason()
	if at := strings.LastIndex(e.Text, ` pod="`); at >= 0 {
		pod, _, _ = strings.Cut(e.Text[at+len(` pod="`):], `"`)
	} else if _, rest, found := strings.Cut(e.Text, `for pod "`); found {
		id, _, _ := strings.Cut(rest, "(")
		name, namespace, _ := strings.Cut(id, "_")
		pod = namespace + "/" + name
		_, reason, _ = strings.Cut(rest, "failed: ")
	}
	if _, description, found := strings.Cut(reason, " desc = "); found {
		reason = description
	}
	return SandboxFailure{Pod: logtext.Quote(pod, quoteWidth), Error: logtext.Quote(reason, quoteWidth), At: e.Time.UTC()}
}

// podComplaints keeps the newest of each line that is logged again and again.
func podComplaints(newestFirst []logtext.Entry) []logtext.Entry {
	const most, width = 60, 4000
	var kept []logtext.Entry
	seen := map[string]bool{}
	for _, e := range newestFirst {
		aboutPod := logtext.Mentions(e.Text, "Error syncing pod", "mirror pod", "process")
		if aboutPod && e.Level != 'I' && !seen[e.Text] && len(kept) < most {
			seen[e.Text] = true
			kept = append(kept, logtext.Entry{Level: e.Level, Time: e.Time.UTC(), Text: logtext.Quote(e.Text, width)})
		}
	}
	slices.Reverse(kept)
	return kept
}

// Last returns the newest of Pods that holds all the phrases.
func (l Log) Last(phrases ...string) (logtext.Entry, bool) {
	for _, e := range slices.Backward(l.Pods) {
		if !slices.ContainsFunc(phrases, func(p string) bool { return !strings.Contains(e.Text, p) }) {
			return e, true
		}
	}
	return logtext.Entry{}, false
}

func (l Log) Command() []string {
	if strings.HasPrefix(l.Source, "/") {
		return []string{"tail", "-n", "100", l.Source}
	}
	return []string{"journalctl", "--no-pager", "-n", "100", "-u", cmp.Or(l.Source, unitNames[0])}
}

// Where names the log in a sentence.
func (l Log) Where() string {
	switch {
	case l.Source == "":
		return "the kubelet's log"
	case strings.HasPrefix(l.Source, "/"):
		return l.Source
	}
	return "the journal of " + l.Source
}
