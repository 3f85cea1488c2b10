package ansible

import (
	"fmt"
	"slices"
	"sync"
)

// Task is one call of a module. Its methods are safe for concurrent use.
type Task struct {
	// CheckMode means that the module must change nothing.
	CheckMode bool
	// AnsibleVersion is empty when the module is run by hand.
	AnsibleVersion string

	diff     bool
	display  bool
	progress func(line string)

	mu       sync.Mutex
	warnings []string
	secrets  []string
}

// Warnf adds a warning to the result.
func (t *Task) Warnf(format string, args ...any) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if warning := fmt.Sprintf(format, args...); !slices.Contains(t.warnings, warning) {
		t.warnings = append(t.warnings, warning)
	}
}

// Logf reports progress to the host's syslog, or to the terminal when the module is run by hand. Under no_log it does
// nothing. The action plugin shows the latest line every two seconds at most, so each line should stand on its own.
func (t *Task) Logf(format string, args ...any) {
	if t.progress != nil {
		t.progress(plain(t.masker().Replace(fmt.Sprintf(format, args...))))
	}
}

// Mask keeps a secret that the module came across out of the result and the log.
func (t *Task) Mask(secret string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if secret != "" && !slices.Contains(t.secrets, secret) {
		t.secrets = append(t.secrets, secret)
	}
}
