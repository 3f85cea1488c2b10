package preflight

import (
	"os"
	"slices"
	"strings"

	"nodejoin/internal/finding"
	"nodejoin/internal/host"
)

var serverIgnored = finding.Define(finding.Kind{
	ID: "dns.server_ignored", Severity: finding.Error,
	Meaning: "The C library passes over a `nameserver` line of `/etc/resolv.conf`, because it is indented, ends in a carriage return " +
		"or starts with a byte-order mark. It is a warning while another line names a server.",
	Explains: []string{"host.file_encoding", "dns.no_record", "dns.lookup_failed", "dns.system_differs", "cloud.hostname_unresolved"},
})

// serverLine is a line of resolv.conf that names a server.
type serverLine struct {
	host.Line
	// Flaw says why libc passes over the line. It is empty for a line that counts.
	Flaw string `json:"flaw,omitempty"`
}

// readServerLines reads the file's bytes, since ReadText mends exactly what libc does not.
func readServerLines(m host.Machine) []serverLine {
	if _, err := m.ReadText(resolvPath); err != nil {
		return nil
	}
	raw, _ := os.ReadFile(m.Path(resolvPath))
	var lines []serverLine
	for i, text := range strings.Split(string(raw), "\n") {
		unmarked := strings.TrimPrefix(text, "\ufeff")
		fields := strings.FieldsFunc(unmarked, func(r rune) bool { return r == ' ' || r == '\t' })
		if len(fields) < 2 || fields[0] != "nameserver" {
			continue
		}
		line := serverLine{Line: host.Line{File: resolvPath, Number: i + 1, Text: text}}
		switch {
		case unmarked != text:
			line.Flaw = "starts with a byte-order mark"
		case !strings.HasPrefix(text, fields[0]):
			line.Flaw = "is indented"
		case strings.HasSuffix(fields[1], "\r"):
			line.Flaw = "ends in a carriage return"
		}
		lines = append(lines, line)
	}
	return lines
}

func ignoredServers(f *Facts) []finding.Finding {
	flawed := slices.DeleteFunc(slices.Clone(f.ServerLines), func(l serverLine) bool { return l.Flaw == "" })
	if len(flawed) == 0 {
		return nil
	}
	// Another C library, or systemd-resolved behind it, may forgive the line.
	worksAnyway := slices.ContainsFunc(f.Lookups, func(l lookup) bool {
		return len(l.Entries) == 0 && len(l.System.Addresses) > 0 && !f.mayBeMadeUp(l)
	})
	return one(serverIgnored.Found("", "The C library passes over the name server on {line}, because that line {flaw}.", flawed[0].Where(), flawed[0].Flaw).
		Showing(texts(flawed)...).ErrorIf(len(flawed) == len(f.ServerLines) && !worksAnyway).
		FixedBy(finding.Do("Take out the indents, carriage returns and byte-order mark").
			Run("sed", "-i.bak", "--follow-symlinks", "-e", `1s/^\xEF\xBB\xBF//`, "-e", `s/^[[:space:]]*//`, "-e", `s/\r$//`, resolvPath)))
}
