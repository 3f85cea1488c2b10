package host

import (
	"maps"
	"os"
	"path"
	"slices"
	"strings"
)

var (
	kubeletUnits = []string{"kubelet.service", "atomic-openshift-node.service", "origin-node.service"}
	// unitFolders are in systemd's order of precedence.
	unitFolders = []string{
		"/etc/systemd/system", "/run/systemd/system", "/usr/local/lib/systemd/system", "/usr/lib/systemd/system", "/lib/systemd/system",
	}
	// environmentFiles are read when there is no unit to name them. A later one wins.
	environmentFiles = []string{
		"/etc/kubernetes/kubelet.env", "/var/lib/kubelet/kubeadm-flags.env", "/etc/default/kubelet", "/etc/sysconfig/kubelet",
	}
)

// assignment is KEY=value in a unit or an environment file. The value keeps its quotes and line breaks.
type assignment struct {
	key, value, file string
	line             int
}

// service returns the kubelet's unit and the command that systemd would run.
func (r *kubeletReader) service() (string, []word) {
	for _, unit := range kubeletUnits {
		if command := r.execStart(unit); len(command) > 0 {
			return unit, command
		}
	}
	return "", nil
}

// unitFiles returns the unit's own file, then its drop-ins in the order of their names.
func (r *kubeletReader) unitFiles(unit string) []string {
	var files []string
	dropIns := map[string]string{}
	for _, folder := range slices.Backward(unitFolders) {
		if _, err := os.Stat(r.Path(path.Join(folder, unit))); err == nil {
			files = []string{path.Join(folder, unit)}
		}
		for _, file := range r.confFiles(path.Join(folder, unit+".d")) {
			dropIns[path.Base(file)] = file
		}
	}
	for _, name := range slices.Sorted(maps.Keys(dropIns)) {
		files = append(files, dropIns[name])
	}
	return files
}

func (r *kubeletReader) confFiles(folder string) []string {
	var files []string
	entries, _ := os.ReadDir(r.Path(folder))
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), ".conf") {
			files = append(files, path.Join(folder, entry.Name()))
		}
	}
	return files
}

// unit returns a unit's ExecStart and its environment.
func (r *kubeletReader) unit(name string) (start assignment, variables map[string]assignment) {
	var lines []assignment
	for _, file := range r.unitFiles(name) {
		text, _ := r.read(file)
		lines = append(lines, assignments(file, text)...)
	}
	var files []string
	variables = map[string]assignment{}
	for _, a := range lines {
		switch {
		case a.key == "ExecStart":
			start = a
		case a.key == "EnvironmentFile" && a.value == "":
			files = nil
		case a.key == "EnvironmentFile":
			files = append(files, strings.TrimPrefix(a.value, "-"))
		case a.key == "Environment" && a.value == "":
			clear(variables)
		case a.key == "Environment":
			for _, w := range a.words() {
				key, value, _ := strings.Cut(w.text, "=")
				variables[key] = assignment{key, value, w.file, w.line}
			}
		}
	}
	for _, a := range r.environment(files) {
		variables[a.key] = a
	}
	return start, variables
}

func (r *kubeletReader) execStart(unit string) []word {
	start, variables := r.unit(unit)
	var command []word
	for _, w := range start.words() {
		if name, whole := strings.CutPrefix(w.text, "$"); whole {
			command = append(command, variables[strings.Trim(name, "{}")].words()...)
			continue
		}
		w.text = os.Expand(w.text, func(name string) string {
			v, set := variables[name]
			if set {
				w.file, w.line = v.file, v.line
			}
			return v.value
		})
		command = append(command, w)
	}
	return command
}

func (r *kubeletReader) environment(files []string) []assignment {
	var all []assignment
	for _, file := range files {
		text, _ := r.read(file)
		for _, a := range assignments(file, text) {
			a.value = unquote(a.value)
			all = append(all, a)
		}
	}
	return all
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

func (r *kubeletReader) looseEnvironment() []word {
	var words []word
	for _, a := range r.environment(environmentFiles) {
		words = append(words, a.words()...)
	}
	return words
}

// assignments reads a unit or an environment file. A value goes on after a backslash, or to its closing quote.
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
