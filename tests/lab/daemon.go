package lab

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// A Daemon is a long-running program. The end of its log is shown if the test that started it fails.
type Daemon struct {
	name    string
	process *os.Process
	log     *os.File
	exited  chan struct{}
}

// StartDaemon runs a program on the host, appending its output to the host's file logPath, until Stop or the end of t.
func (h *Host) StartDaemon(t T, logPath, program string, args ...string) *Daemon {
	t.Helper()
	d := &Daemon{name: filepath.Base(program), exited: make(chan struct{})}
	must(t, h.Do(func() (err error) {
		d.log, err = os.OpenFile(logPath, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o644)
		return err
	}), "opening the log of "+d.name)
	cmd := exec.Command(program, args...)
	cmd.Stdout, cmd.Stderr = d.log, d.log
	h.Start(t, cmd)
	d.process = cmd.Process
	go func() {
		_ = cmd.Wait()
		close(d.exited)
	}()
	t.Cleanup(func() {
		d.Stop()
		if hasFailed(t) {
			t.Logf("lab: the log of %s ends:\n%s", d.name, d.tail())
		}
		_ = d.log.Close()
	})
	return d
}

// Stop kills the program, as a crash would, and returns once it is gone.
func (d *Daemon) Stop() {
	_ = d.process.Kill()
	<-d.exited
}

// Running reports whether the program has yet to exit.
func (d *Daemon) Running() bool {
	select {
	case <-d.exited:
		return false
	default:
		return true
	}
}

// Log returns everything in the program's log file.
func (d *Daemon) Log() string {
	info, err := d.log.Stat()
	if err != nil {
		return err.Error()
	}
	content := make([]byte, info.Size())
	n, _ := d.log.ReadAt(content, 0)
	return string(content[:n])
}

// Await is [Eventually], but fails at once if the program exits.
func (d *Daemon) Await(t T, what string, check func() error) {
	t.Helper()
	Eventually(t, what, func() error {
		if !d.Running() {
			t.Fatalf("lab: %s exited while waiting for %s:\n%s", d.name, what, d.tail())
		}
		return check()
	})
}

func (d *Daemon) tail() string {
	const maxLines, maxWidth = 8, 300
	lines := strings.Split(strings.TrimSpace(d.Log()), "\n")
	lines = lines[max(0, len(lines)-maxLines):]
	for i, line := range lines {
		lines[i] = line[:min(len(line), maxWidth)]
	}
	return strings.Join(lines, "\n")
}
