package kubelet

import "strings"

// word is one argument of a command, with the place where it was written.
type word struct {
	text, file string
	line       int
}

// assignment is KEY=value in a unit or an environment file. The value keeps its quotes and line breaks.
type assignment struct {
	key, value, file string
	line             int
}

// unquote drops the quotes around a value, and whatever follows them, such as a comment.
func unquote(value string) string {
	if value == "" || value[0] != '"' && value[0] != '\'' {
		return value
	}
	for i := 1; i < len(value); i++ {
		switch value[i] {
		case '\\':
			i++
		case value[0]:
			return strings.ReplaceAll(value[1:i], `\"`, `"`)
		}
	}
	return value
}

// assignments reads an environment file. A value goes on after a backslash, or to its closing quote.
func assignments(file, text string) []assignment {
	var all []assignment
	lines := strings.Split(text, "\n")
	for i := range lines {
		if lines[i] = strings.TrimSpace(lines[i]); strings.HasPrefix(lines[i], "#") || strings.HasPrefix(lines[i], ";") {
			lines[i] = `\`
		}
	}
	for i := 0; i < len(lines); i++ {
		key, value, found := strings.Cut(lines[i], "=")
		if !found {
			continue
		}
		first := i
		lines[i] = strings.TrimSpace(value)
		quotes := 0
		for ; i+1 < len(lines); i++ {
			if strings.HasPrefix(lines[first], `"`) {
				quotes += strings.Count(lines[i], `"`) - strings.Count(lines[i], `\"`)
			}
			if quotes%2 == 0 && !strings.HasSuffix(lines[i], `\`) {
				break
			}
		}
		value = strings.ReplaceAll(strings.Join(lines[first:i+1], "\n"), "\\\n", " \n")
		all = append(all, assignment{strings.TrimSpace(key), value, file, first + 1})
	}
	return all
}

// words splits at spaces outside quotes.
func (a assignment) words() []word {
	var words []word
	var text strings.Builder
	var quote rune
	line, start := a.line, 0
	for _, c := range a.value + "\n" {
		space := c == ' ' || c == '\t' || c == '\n'
		if start == 0 && !space {
			start = line
		}
		switch {
		case quote != 0 && c == quote:
			quote = 0
		case quote == 0 && (c == '"' || c == '\''):
			quote = c
		case quote != 0 || !space:
			text.WriteRune(c)
		case start != 0:
			words = append(words, word{text.String(), a.file, start})
			text.Reset()
			start = 0
		}
		if c == '\n' {
			line++
		}
	}
	return words
}
