package dropin

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodejoin/tests/lab"
	"nodejoin/tools/pack"
)

const factsPlugin = "roles/facts/action_plugins/openshift_facts.py"

// snapshot maps each path to its mode and content.
func snapshot(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	require.NoError(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		content, _ := os.Readlink(path)
		if info.Mode().IsRegular() {
			var data []byte
			data, err = os.ReadFile(path)
			content = fmt.Sprintf("%x", sha256.Sum256(data))
		}
		files[strings.TrimPrefix(path, dir)] = info.Mode().String() + " " + content
		return err
	}))
	return files
}

// smallDropin holds text where the binary would be, and returns its script.
func smallDropin(t *testing.T, binary string) string {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(dir+"/binary", []byte(binary), 0o644))
	require.NoError(t, pack.Dropin(lab.Repository(), dir+"/drop in", pack.Binaries{"amd64": dir + "/binary"}))
	return dir + "/drop in/install.sh"
}

func runScript(t *testing.T, script string, args ...string) {
	t.Helper()
	out, err := exec.Command("sh", append([]string{script}, args...)...).CombinedOutput()
	require.NoError(t, err, "%s", out)
}

// linkedBinary returns the binary that the checkout's plugin would deliver, or "" where there is no plugin.
func linkedBinary(t *testing.T, checkout string) string {
	t.Helper()
	if _, err := os.Lstat(filepath.Join(checkout, factsPlugin)); err != nil {
		return ""
	}
	plugin, err := filepath.EvalSymlinks(filepath.Join(checkout, factsPlugin))
	require.NoError(t, err)
	require.FileExists(t, filepath.Join(plugin, "../../bin/index"))
	binary, err := os.ReadFile(filepath.Join(plugin, "../../bin/nodejoin-linux-amd64"))
	require.NoError(t, err)
	return string(binary)
}

func TestInstallOnlyAddsAndCanBeRepeatedAndUpgraded(t *testing.T) {
	t.Parallel()
	checkout, first, second := newCheckout(t), smallDropin(t, "one"), smallDropin(t, "two")
	original := snapshot(t, checkout)

	runScript(t, first, checkout)
	installed := snapshot(t, checkout)
	assert.Subset(t, installed, original)
	runScript(t, first, checkout)
	assert.Equal(t, installed, snapshot(t, checkout))

	runScript(t, second, checkout)
	assert.Equal(t, "two", linkedBinary(t, checkout))
	assert.Len(t, snapshot(t, checkout), len(installed), "the older release is gone")

	for range 2 {
		runScript(t, first, "--undo", checkout)
		assert.Equal(t, original, snapshot(t, checkout))
	}
}

func TestUndoKeepsWhatOthersAddedSince(t *testing.T) {
	t.Parallel()
	checkout, script := newCheckout(t), smallDropin(t, "one")
	runScript(t, script, checkout)
	theirs := checkout + "/roles/facts/action_plugins/theirs.py"
	require.NoError(t, os.WriteFile(theirs, nil, 0o644))

	runScript(t, script, "--undo", checkout)

	assert.FileExists(t, theirs)
	assert.Empty(t, linkedBinary(t, checkout))
}

// killedAt runs the script, which is killed as it starts its nth program that changes a file. It reports whether it was.
func killedAt(t *testing.T, n int, script string, args ...string) bool {
	t.Helper()
	const fuse = `
		left=$1 script=$2; shift 2
		step() { left=$((left - 1)); [ "$left" -ge 0 ] || kill -KILL $$; command "$@"; }
		cp() { step cp "$@"; }; mv() { step mv "$@"; }; ln() { step ln "$@"; }; rm() { step rm "$@"; }
		mkdir() { step mkdir "$@"; }; rmdir() { step rmdir "$@"; }
		. "$script"`
	cmd := exec.Command("sh", append([]string{"-c", fuse, script, strconv.Itoa(n), script}, args...)...)
	out, _ := cmd.CombinedOutput()
	require.LessOrEqual(t, cmd.ProcessState.ExitCode(), 0, "%s", out)
	return !cmd.ProcessState.Exited()
}

func TestKillAtAnyStepLeavesACheckoutThatWorksAndCanBeRestored(t *testing.T) {
	t.Parallel()
	old, script := smallDropin(t, "old"), smallDropin(t, "new")
	for name, c := range map[string]struct {
		installed bool
		flags     []string
		may       []string
	}{
		"install": {may: []string{"", "new"}},
		"upgrade": {installed: true, may: []string{"old", "new"}},
		"undo":    {installed: true, flags: []string{"--undo"}, may: []string{"old", ""}},
	} {
		t.Run(name, func(t *testing.T) {
			checkout := newCheckout(t)
			original := snapshot(t, checkout)
			step := 0
			for killed := true; killed; step++ {
				if c.installed {
					runScript(t, old, checkout)
				}
				killed = killedAt(t, step, script, append(c.flags, checkout)...)
				require.Contains(t, c.may, linkedBinary(t, checkout), "step %d", step)
				if name == "upgrade" {
					runScript(t, script, checkout)
					require.Equal(t, "new", linkedBinary(t, checkout), "step %d", step)
				}
				runScript(t, script, "--undo", checkout)
				require.Equal(t, original, snapshot(t, checkout), "step %d", step)
			}
			assert.Greater(t, step, 5)
		})
	}
}

func TestInstallRefusesAndChangesNothing(t *testing.T) {
	t.Parallel()
	script := smallDropin(t, "one")
	for want, prepare := range map[string]string{
		"exists, and is not nodejoin's": "mkdir roles/facts/action_plugins && touch " + factsPlugin,
		"no openshift-ansible checkout": "rm -r roles/*/library",
		"through a symbolic link":       "mv roles/facts elsewhere && ln -s ../elsewhere roles/facts",
	} {
		checkout := newCheckout(t)
		runScript(t, "-c", `cd "$0" && `+prepare, checkout)
		before := snapshot(t, checkout)

		out, err := exec.Command("sh", script, checkout).CombinedOutput()

		require.Error(t, err)
		assert.Contains(t, string(out), want)
		assert.Equal(t, before, snapshot(t, checkout))
	}
}

func TestMakeAsksForTheCheckoutBeforeBuilding(t *testing.T) {
	t.Parallel()
	out, err := exec.Command("make", "-C", lab.Repository(), "install-dropin", "DEST=").CombinedOutput()
	require.Error(t, err)
	assert.Contains(t, string(out), "make install-dropin DEST=<folder>")
	assert.NotContains(t, string(out), "tools/dist")
}
