package machines

import (
	"crypto/rand"
	"sync"

	"nodejoin/tests/lab"
)

// Fault runs the script do now, and the script undo at the end of t. Calling the result undoes the fault sooner.
func (m *Machine) Fault(t lab.T, do, undo string) (undoNow func()) {
	t.Helper()
	undoNow = m.atEnd(t, func() { m.Shell(t, undo) })
	m.Shell(t, do)
	return undoNow
}

// ReadFile returns a file of the machine.
func (m *Machine) ReadFile(t lab.T, path string) string {
	t.Helper()
	return m.Run(t, "cat", "--", path)
}

// WriteFile writes a file, and at the end of t puts back what was there. The scripts in reload, such as
// "systemctl restart kubelet", run after each of the two. Calling the result puts the file back sooner.
func (m *Machine) WriteFile(t lab.T, path, content string, reload ...string) (restoreNow func()) {
	t.Helper()
	restoreNow = m.Preserve(t, path, reload...)
	m.write(t, path, content)
	for _, script := range reload {
		m.Shell(t, script)
	}
	return restoreNow
}

func (m *Machine) write(t lab.T, path, content string) {
	t.Helper()
	_, err := m.run(content, "sh", "-ec", `mkdir -p "$(dirname "$1")"; cat >"$1"`, "-", path)
	must(t, err, "writing "+path)
}

// Preserve puts a file, link or folder back as it is now, at the end of t, and then runs the scripts in reload.
// What does not exist now is removed then. Calling the result does it sooner.
func (m *Machine) Preserve(t lab.T, path string, reload ...string) (restoreNow func()) {
	t.Helper()
	const copyIfThere = `if [ -e "$1" ] || [ -L "$1" ]; then cp --archive --no-target-directory "$1" "$2"; fi`
	saved := "/opt/lab/saved-" + rand.Text()
	m.Run(t, "sh", "-ec", copyIfThere, "-", path, saved)
	return m.atEnd(t, func() {
		m.Run(t, "sh", "-ec", `rm -rf "$2"; `+copyIfThere+`; rm -rf "$1"`, "-", saved, path)
		for _, script := range reload {
			m.Shell(t, script)
		}
	})
}

// atEnd does nothing on a machine that a test has left switched off.
func (m *Machine) atEnd(t lab.T, undo func()) func() {
	once := sync.OnceFunc(func() {
		if m.pid() != 0 {
			undo()
		}
	})
	t.Cleanup(once)
	return once
}
