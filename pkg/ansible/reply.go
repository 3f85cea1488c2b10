package ansible

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf16"
)

const masked = "********"

// reply writes the one JSON object that Ansible reads, and returns the exit code.
func (t *Task) reply(w io.Writer, r Result) int {
	out := maps.Clone(r.Values)
	if out == nil {
		out = map[string]any{}
	}
	out["changed"] = r.Changed
	if r.Failed {
		out["failed"] = true
	}
	if r.Skipped {
		out["skipped"] = true
	}
	if r.Msg != "" {
		out["msg"] = plain(r.Msg)
	}
	// A null here crashes the task.
	if len(r.Facts) > 0 {
		out["ansible_facts"] = r.Facts
	}
	if t.diff && r.Diff != nil {
		out["diff"] = r.Diff
	}
	if t.display && len(r.Display) > 0 {
		out[displayKey] = r.Display
	}
	if warnings := t.plainWarnings(); len(warnings) > 0 {
		out["warnings"] = warnings
	}
	data, err := json.Marshal(out)
	if err == nil {
		data, err = t.maskJSON(data)
	}
	if err != nil {
		return t.reply(w, Result{Changed: r.Changed, Failed: true, Msg: fmt.Sprintf("cannot encode the result: %v", err)})
	}
	if _, err := w.Write(append(toASCII(data), '\n')); err != nil || r.Failed {
		return exitFailed
	}
	return exitOK
}

// toASCII escapes the rest of Unicode in JSON, which Ansible's async wrapper cannot read under Python 2.
func toASCII(data []byte) []byte {
	ascii := make([]byte, 0, len(data)+1)
	for _, r := range string(data) {
		if r <= unicode.MaxASCII {
			ascii = append(ascii, byte(r))
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			ascii = fmt.Appendf(ascii, `\u%04x`, unit)
		}
	}
	return ascii
}

func (t *Task) plainWarnings() []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	var warnings []string
	for _, w := range t.warnings {
		warnings = append(warnings, plain(w))
	}
	return warnings
}

func (t *Task) masker() *strings.Replacer {
	t.mu.Lock()
	defer t.mu.Unlock()
	// Longest first, or a secret that starts with another would keep its tail.
	slices.SortFunc(t.secrets, func(a, b string) int { return len(b) - len(a) })
	var pairs []string
	for _, secret := range t.secrets {
		quoted := fmt.Sprintf("%q", secret)
		pairs = append(pairs, secret, masked, quoted[1:len(quoted)-1], masked, plain(secret), masked)
	}
	return strings.NewReplacer(pairs...)
}

// maskJSON masks values and leaves keys alone, so that a secret such as "failed" cannot change the outcome.
func (t *Task) maskJSON(data []byte) ([]byte, error) {
	t.mu.Lock()
	none := len(t.secrets) == 0
	t.mu.Unlock()
	if none {
		return data, nil
	}
	dec := json.NewDecoder(bytes.NewReader(data))
	dec.UseNumber()
	var tree any
	if err := dec.Decode(&tree); err != nil {
		return nil, err
	}
	return json.Marshal(maskTree(tree, t.masker()))
}

func maskTree(value any, masker *strings.Replacer) any {
	switch v := value.(type) {
	case string:
		return masker.Replace(v)
	case []any:
		for i := range v {
			v[i] = maskTree(v[i], masker)
		}
	case map[string]any:
		for key := range v {
			v[key] = maskTree(v[key], masker)
		}
	}
	return value
}

// plain defuses terminal escapes and Jinja openers in text that a person will be shown.
func plain(text string) string {
	var b strings.Builder
	var previous rune
	for _, r := range text {
		if previous == '{' && strings.ContainsRune("{%#", r) {
			b.WriteByte(' ')
		}
		if previous = r; r != '\n' && r != '\t' && !unicode.IsPrint(r) {
			r = '?'
		}
		b.WriteRune(r)
	}
	return b.String()
}
