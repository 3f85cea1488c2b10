package finding

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	maxLine     = 1000
	maxEvidence = 10
)

// Sentence is the finding as a task's message: the cause, then the fix.
func (f Finding) Sentence() string {
	return strings.TrimSpace(f.Summary + " " + f.Fix)
}

// Lines is the finding as a block of a report.
func (f Finding) Lines() []string {
	head := fmt.Sprintf("%s %s", strings.ToUpper(string(f.Severity)), f.ID)
	if len(f.Hosts) > 0 {
		head += " on " + List(f.Hosts)
	}
	lines := []string{head, "  " + f.Summary}
	for _, line := range f.Evidence {
		lines = append(lines, "  | "+line)
	}
	if f.Fix != "" {
		lines = append(lines, "  Fix: "+f.Fix)
	}
	return lines
}

// Report is every finding's block, in order.
func Report(all []Finding) []string {
	lines := []string{}
	for _, f := range all {
		lines = append(lines, f.Lines()...)
	}
	return lines
}

// Tally counts findings in words: "1 error, 2 warnings, 0 not checked".
func Tally(all []Finding) string {
	return fmt.Sprintf("%s, %s, %d not checked",
		Plural(Count(all, Error), "error"), Plural(Count(all, Warning), "warning"), Count(all, Unknown))
}

// Plural counts a noun that takes a plain s.
func Plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// List names the first few items and counts the rest.
func List(items []string) string {
	const shown = 4
	if len(items) <= shown+1 {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:shown], ", "), len(items)-shown)
}

// Printable makes someone else's text one bounded line that neither a terminal nor Jinja acts on.
func Printable(text string) string {
	var b strings.Builder
	var previous rune
	for _, r := range text {
		switch {
		case b.Len() >= maxLine:
			return b.String() + "..."
		case r == '\t':
			b.WriteByte(' ')
		case r == utf8.RuneError:
			b.WriteByte('?')
		case !unicode.IsPrint(r):
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		case previous == '{' && strings.ContainsRune("{%#", r):
			b.WriteByte(' ')
			b.WriteRune(r)
		default:
			b.WriteRune(r)
		}
		previous = r
	}
	return b.String()
}

// ShellWord quotes text for a command in a fix, which the reader will paste into a root shell.
func ShellWord(text string) string {
	plain := func(r rune) bool {
		return r < utf8.RuneSelf && (unicode.IsLetter(r) || unicode.IsDigit(r)) || strings.ContainsRune("-_./:=@,", r)
	}
	if text != "" && !strings.ContainsFunc(text, func(r rune) bool { return !plain(r) }) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
