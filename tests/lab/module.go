package lab

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"os/exec"
	"time"
)

// A ModuleRun is the product, running as Ansible runs a binary module.
type ModuleRun struct {
	// Cmd gives the process to signal and, after Wait, its exit code and resource usage.
	Cmd *exec.Cmd

	name           string
	stdout, stderr bytes.Buffer
	done           chan struct{}
}

// RunModule runs a module on the controller, which suits those that only talk to the API. See [Host.RunModule].
func RunModule(t T, name string, args map[string]any, env ...string) Object {
	t.Helper()
	return StartModule(t, name, args, env...).Wait(t)
}

// StartModule is [RunModule] without the wait.
func StartModule(t T, name string, args map[string]any, env ...string) *ModuleRun {
	t.Helper()
	return (*Host)(nil).StartModule(t, name, args, env...)
}

// RunModule runs a module on the host and returns its result, failed or not. args may hold Ansible's own keys, such as
// _ansible_check_mode. env holds NAME=value pairs.
func (h *Host) RunModule(t T, name string, args map[string]any, env ...string) Object {
	t.Helper()
	return h.StartModule(t, name, args, env...).Wait(t)
}

// StartModule is [Host.RunModule] without the wait.
func (h *Host) StartModule(t T, name string, args map[string]any, env ...string) *ModuleRun {
	t.Helper()
	all := Object{"_ansible_module_name": name}
	maps.Copy(all, args)
	ctx, cancel := context.WithTimeout(context.Background(), 2*patience)
	t.Cleanup(cancel)

	run := &ModuleRun{name: name, done: make(chan struct{})}
	run.Cmd = exec.CommandContext(ctx, Binary(t), saveFile(t, newDir(t, "module"), "args", all.String()))
	run.Cmd.Env, run.Cmd.Stdout, run.Cmd.Stderr = env, &run.stdout, &run.stderr
	run.Cmd.WaitDelay = 10 * time.Second
	h.Start(t, run.Cmd)
	go func() {
		// Ansible ignores the exit code too.
		_ = run.Cmd.Wait()
		close(run.done)
	}()
	return run
}

// Done is closed when the module has exited.
func (r *ModuleRun) Done() <-chan struct{} { return r.done }

// Wait returns the module's result. It fails unless standard output is exactly one JSON object.
func (r *ModuleRun) Wait(t T) Object {
	t.Helper()
	stdout, stderr := r.Output()
	var result Object
	if err := json.Unmarshal([]byte(stdout), &result); err != nil {
		t.Fatalf("lab: %s (%v) gave no single JSON result: %v\nstdout: %s\nstderr: %s", r.name, r.Cmd.ProcessState, err, stdout, stderr)
	}
	return result
}

// Output waits for the module, and returns what it wrote.
func (r *ModuleRun) Output() (stdout, stderr string) {
	<-r.done
	return r.stdout.String(), r.stderr.String()
}
