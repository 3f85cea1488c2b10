package lab

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
)

// Ansible is one version of Ansible, with a home directory of its own and an empty configuration.
type Ansible struct {
	Env    []string  // more NAME=value pairs for the controller, such as ANSIBLE_COLLECTIONS_PATH
	Dir    string    // the working directory; empty: this process's
	Output io.Writer // gets the output as it comes, besides AnsibleRun

	tool, home string
}

// An AnsibleRun is how a run ended.
type AnsibleRun struct {
	Output string // standard output and standard error, interleaved
	Code   int
}

// debianAnsibles names the tools of the versions that conda-forge lacks.
var debianAnsibles = map[string]string{"2.14": "ansible-debian12", "newest": "ansible-newest"}

// NewAnsible prepares Ansible "newest", "2.20", "2.19", "2.16", "2.14", "2.9" or "2.6". It skips a test that asks for
// one of Debian's, "newest" or "2.14", if that is not installed, so give each of those a subtest of its own.
func NewAnsible(t T, version string) *Ansible {
	t.Helper()
	tool, fromDebian := debianAnsibles[version]
	if fromDebian {
		skipWithout(t, tool)
	} else {
		tool = "ansible-" + version
	}
	trackSources()
	a := &Ansible{tool: tool, home: newDir(t, "ansible")}
	saveFile(t, a.home, ".ansible.cfg", "[defaults]\n")
	return a
}

// UseMitogen makes mitogen_linear the default strategy. It skips the test if Mitogen, from Debian, is not installed.
func (a *Ansible) UseMitogen(t T) {
	t.Helper()
	skipWithout(t, "mitogen")
	strategies := filepath.Join(os.Getenv(toolsVariable), "mitogen/lib/ansible_mitogen/plugins/strategy")
	a.Env = append(a.Env, "ANSIBLE_STRATEGY=mitogen_linear", "ANSIBLE_STRATEGY_PLUGINS="+strategies)
}

// UseRunner lets this Ansible's Python import ansible_runner.
func (a *Ansible) UseRunner(t T) {
	t.Helper()
	skipWithout(t, "ansible-runner")
	a.Env = append(a.Env, "PYTHONPATH="+filepath.Join(os.Getenv(toolsVariable), "ansible-runner/package/usr/lib/python3/dist-packages"))
}

// Playbook runs ansible-playbook on an inventory. args holds the playbooks and any flags.
func (a *Ansible) Playbook(t T, inventory Inventory, args ...string) AnsibleRun {
	t.Helper()
	return a.Run(t, "ansible-playbook", append([]string{"--inventory", a.WriteInventory(t, inventory)}, args...)...)
}

// refusedByATest is what a run says that has waited in vain for another test's, in a cluster that they share.
var refusedByATest = regexp.MustCompile(`ERROR api\.another_run[^:]*:\s+\S+\s+by\s+root@`)

// Run runs one of Ansible's programs. An exit code other than 0 is for the caller to judge.
// A run that another test's Lease has kept out has done nothing, and is run again.
func (a *Ansible) Run(t T, program string, args ...string) AnsibleRun {
	t.Helper()
	run := a.runOnce(t, program, args...)
	for deadline := time.Now().Add(5 * patience); refusedByATest.MatchString(run.Output) && time.Now().Before(deadline); {
		time.Sleep(2 * time.Second)
		run = a.runOnce(t, program, args...)
	}
	return run
}

func (a *Ansible) runOnce(t T, program string, args ...string) AnsibleRun {
	t.Helper()
	var output bytes.Buffer
	cmd := a.Command(t, program, args...)
	cmd.Stdout = &output
	if a.Output != nil {
		cmd.Stdout = io.MultiWriter(&output, a.Output)
	}
	cmd.Stderr = cmd.Stdout
	if err := cmd.Run(); !errors.As(err, new(*exec.ExitError)) && !errors.Is(err, exec.ErrWaitDelay) {
		must(t, err, "running "+program)
	}
	if !cmd.ProcessState.Exited() {
		t.Fatalf("lab: %s hung or was killed (%v):\n%s", program, cmd.ProcessState, &output)
	}
	return AnsibleRun{Output: output.String(), Code: cmd.ProcessState.ExitCode()}
}

// Command returns the command that Run would run.
func (a *Ansible) Command(t T, program string, args ...string) *exec.Cmd {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), 5*patience)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, Tool(t, a.tool, program), args...)
	cmd.Dir, cmd.WaitDelay = a.Dir, 5*time.Second
	cmd.Env = slices.Concat(os.Environ(), []string{
		"PATH=" + strings.Join([]string{toolBin(a.tool), toolBin("openssh"), os.Getenv("PATH")}, ":"),
		"HOME=" + a.home, "USER=root", "LOGNAME=root", "LC_ALL=C.UTF-8",
		"ANSIBLE_CONFIG=" + filepath.Join(a.home, ".ansible.cfg"),
		"ANSIBLE_RETRY_FILES_ENABLED=false", "ANSIBLE_NOCOWS=true",
		// Where a machine sets this, each task's worker would compile the plugin anew.
		"PYTHONDONTWRITEBYTECODE=",
	}, a.Env)
	return cmd
}

// OnOutput returns an [Ansible.Output] that acts once, when the text has been printed.
func OnOutput(text string, act func()) io.Writer { return &cue{text: text, act: act} }

type cue struct {
	text    string
	act     func()
	once    sync.Once
	written bytes.Buffer
}

func (c *cue) Write(p []byte) (int, error) {
	if c.written.Write(p); bytes.Contains(c.written.Bytes(), []byte(c.text)) {
		c.once.Do(c.act)
	}
	return len(p), nil
}
