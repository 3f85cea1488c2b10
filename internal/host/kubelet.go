package host

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"
)

// HostnameOverrideFile is where OpenShift 3.10's upgrade pins a node's name.
const HostnameOverrideFile = "/etc/sysconfig/KUBELET_HOSTNAME_OVERRIDE"

// Setting is a value that the kubelet is given, and where it was found.
type Setting struct {
	Value string
	// Key is the setting as its file spells it: --node-ip, or nodeIP.
	Key  string
	File string
	// Line is 0 for a command line.
	Line int
}

// Where is the file and line.
func (s Setting) Where() string {
	if s.Line == 0 {
		return s.File
	}
	return fmt.Sprintf("%s:%d", s.File, s.Line)
}

// String quotes the setting as evidence.
func (s Setting) String() string {
	if s.Key == "" {
		return s.Where() + ": " + s.Value
	}
	return fmt.Sprintf("%s: %s=%s", s.Where(), s.Key, s.Value)
}

// Kubelet is what a host's kubelet runs with or, if none is running, what it would start with.
type Kubelet struct {
	// PID is 0 if no kubelet is running.
	PID int
	// Started is zero if it is not known.
	Started time.Time
	// Unit is the name of the systemd service, if one is installed.
	Unit string
	// OpenShift3 means that the settings come from a node-config.
	OpenShift3 bool
	// Unreadable holds an error for each file that may have settings but could not be read.
	Unreadable []error

	flags flagSet
}

// Flag looks up a setting by the name of its flag, without dashes, even if it was made in a
// configuration file: "rotate-server-certificates" finds serverTLSBootstrap. An empty value is not set.
func (k Kubelet) Flag(name string) (Setting, bool) {
	s := k.flags[name]
	return s, s.Value != ""
}

type flagSet map[string]Setting

// fillFrom adds settings of lower precedence.
func (f flagSet) fillFrom(lower flagSet) {
	for name, s := range lower {
		if f[name].Value == "" {
			f[name] = s
		}
	}
}

// word is one argument of a command.
type word struct {
	text, file string
	line       int
}

// parseFlags lets the last of a repeated flag win, as the kubelet does.
func parseFlags(words []word) flagSet {
	flags := flagSet{}
	for i, w := range words {
		if !strings.HasPrefix(w.text, "--") {
			continue
		}
		key, value, joined := strings.Cut(w.text, "=")
		if !joined {
			value = "true"
			if i+1 < len(words) && !strings.HasPrefix(words[i+1].text, "-") {
				value = words[i+1].text
			}
		}
		flags[strings.ReplaceAll(key[2:], "_", "-")] = Setting{Value: strings.TrimSpace(value), Key: key, File: w.file, Line: w.line}
	}
	return flags
}

// kubeletReader notes the files that it cannot read, and carries on.
type kubeletReader struct {
	Machine
	unreadable []error
}

func (r *kubeletReader) read(name string) (string, bool) {
	text, err := r.ReadText(name)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		r.unreadable = append(r.unreadable, err)
	}
	return text, err == nil
}

// Kubelet gathers the kubelet's settings. A command line beats a configuration file.
func (m Machine) Kubelet() Kubelet {
	r := &kubeletReader{Machine: m}
	var k Kubelet
	var command []word
	k.Unit, command = r.service()
	if pid, running := m.runningKubelet(); pid != 0 {
		k.PID, k.Started, command = pid, m.startTime(pid), running
	}
	guessed := len(command) == 0
	if guessed {
		command = r.looseEnvironment()
	}
	k.flags = parseFlags(command)

	config := k.flags["config"].Value
	switch {
	case !guessed && isPlainKubelet(command, k.Unit):
		k.flags.fillFrom(r.kubeletConfig(config, k.flags["config-dir"].Value))
	case guessed && config == "":
		k.OpenShift3 = r.openShift3(k.flags, "")
		k.flags.fillFrom(r.kubeletConfig("/var/lib/kubelet/config.yaml", ""))
	default:
		if k.OpenShift3 = r.openShift3(k.flags, config); !k.OpenShift3 {
			k.flags.fillFrom(r.kubeletConfig(config, k.flags["config-dir"].Value))
		}
	}
	k.Unreadable = r.unreadable
	return k
}

// isPlainKubelet tells a kubelet that ignores whatever an earlier OpenShift 3 left behind.
func isPlainKubelet(command []word, unit string) bool {
	return unit == "kubelet.service" || strings.HasSuffix("/"+command[0].text, "/kubelet")
}

// PinnedName reads HostnameOverrideFile. Without that file, the value is empty.
func (m Machine) PinnedName() (Setting, error) {
	text, err := m.ReadText(HostnameOverrideFile)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return Setting{Value: strings.TrimSpace(text), File: HostnameOverrideFile}, err
}
