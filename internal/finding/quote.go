package finding

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

const maxLine = 1000

// Printable makes someone else's text one bounded line that neither a terminal nor Jinja acts on.
func Printable(text string) string { return defuse(cut(text, maxLine)) }

// cut shortens text at a space, unless its last word is very long.
func cut(text string, limit int) string {
	const longestWord = 80
	if len(text) <= limit {
		return text
	}
	if space := strings.LastIndexByte(text[:limit+1], ' '); space > 0 && space > limit-longestWord {
		return text[:space] + " ..."
	}
	return strings.ToValidUTF8(text[:limit], "") + "..."
}

func opensTemplate(previous, r rune) bool { return previous == '{' && strings.ContainsRune("{%#", r) }

func defuse(text string) string {
	if !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' || r == '{' }) {
		return text
	}
	var b strings.Builder
	var previous rune
	for _, r := range text {
		switch {
		case r == '\t':
			b.WriteByte(' ')
		case r == utf8.RuneError:
			b.WriteByte('?')
		case !unicode.IsPrint(r):
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		case opensTemplate(previous, r):
			b.WriteByte(' ')
			b.WriteRune(r)
		default:
			b.WriteRune(r)
		}
		previous = r
	}
	return b.String()
}

// Command is an argv as a line that the reader can paste into a root shell. It is the only place that quotes for one.
// The line is also safe to print as it is, so nothing later has to alter it.
func Command(argv ...string) string {
	words := make([]string, len(argv))
	for i, arg := range argv {
		words[i] = shellWord(arg)
	}
	return strings.Join(words, " ")
}

func shellWord(text string) string {
	special := func(r rune) bool {
		return (r >= utf8.RuneSelf || !unicode.IsLetter(r) && !unicode.IsDigit(r)) && !strings.ContainsRune("-_./:=@,+", r)
	}
	if text != "" && !strings.ContainsFunc(text, special) {
		return text
	}
	var b strings.Builder
	var previous rune
	for rest := text; rest != ""; {
		r, size := utf8.DecodeRuneInString(rest)
		switch {
		case r == '\'':
			b.WriteString(`'\''`)
		case r == utf8.RuneError || !unicode.IsPrint(r):
			b.WriteString(`'$'`)
			for _, c := range []byte(rest[:size]) {
				fmt.Fprintf(&b, `\%03o`, c)
			}
			b.WriteString(`''`)
		case opensTemplate(previous, r):
			b.WriteString(`''` + string(r))
		default:
			b.WriteRune(r)
		}
		previous, rest = r, rest[size:]
	}
	return "'" + b.String() + "'"
}
