package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func typeExplain(args ...string) (code int, output string) {
	var b strings.Builder
	code = program().Main(withFileOption(append([]string{"nodejoin", "explain"}, args...)), strings.NewReader(""), &b, &b)
	return code, b.String()
}

// savedSnapshot is alone in its folder. Each pair of texts is an edit.
func savedSnapshot(t *testing.T, edits ...string) (path, text string) {
	data, err := os.ReadFile("../internal/diagnosis/testdata/version1/diagnose-expired-and-pending.json")
	require.NoError(t, err)
	path, text = filepath.Join(t.TempDir(), "cluster.json"), strings.NewReplacer(edits...).Replace(string(data))
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path, text
}

func TestAnAnonymousCopyExplainsAsWasPrinted(t *testing.T) {
	from, _ := savedSnapshot(t, `"m1"`, `"master"`)
	to := filepath.Join(t.TempDir(), "vendor.json")
	for _, args := range [][]string{{from, "--anonymize", to}, {"--anonymize", to, from}, {"--anonymize=" + to, from}, {"anonymize=" + to, "file=" + from}} {
		code, printed := typeExplain(args...)
		require.Zero(t, code, printed)
		assert.Contains(t, printed, "master keeps its name")

		code, again := typeExplain(to)
		assert.Equal(t, 1, code)
		assert.Contains(t, again, "kubelet.credential_expired")
		assert.Contains(t, printed, again)
		require.NoError(t, os.Remove(to))
	}
}

func TestACopyReplacesOnlyASnapshot(t *testing.T) {
	from, text := savedSnapshot(t)
	to := filepath.Join(t.TempDir(), "there")
	for before, want := range map[string]int{text: 0, "": 0, "[masters]\nm1\n": 1} {
		require.NoError(t, os.WriteFile(to, []byte(before), 0o600))
		code, printed := typeExplain(from, "--anonymize", to)
		after, _ := os.ReadFile(to)
		assert.Equal(t, want, code, printed)
		assert.Equal(t, want == 1, string(after) == before, printed)
	}
}

func TestNothingIsWrittenButAWholeCopy(t *testing.T) {
	from, text := savedSnapshot(t, `"job":`, `"found":[{"id":"site.zebra"}],"job":`)
	sound, _ := savedSnapshot(t)
	folder := filepath.Dir(from)
	to := filepath.Join(folder, "vendor.json")
	for want, c := range map[string]struct {
		code int
		args []string
	}{
		"would lack the finding site.zebra": {1, []string{from, "--anonymize", to}},
		"is the snapshot itself":            {1, []string{from, "--anonymize", from}},
		"is no plain file":                  {1, []string{sound, "--anonymize", folder}},
		"--anonymize":                       {2, []string{sound, "--anonymize"}},
		"Would write":                       {0, []string{sound, "--anonymize", to, "--check"}},
	} {
		code, printed := typeExplain(c.args...)
		assert.Equal(t, c.code, code, printed)
		assert.Contains(t, printed, want)
		files, _ := filepath.Glob(folder + "/*")
		assert.Equal(t, []string{from}, files)
		data, _ := os.ReadFile(from)
		assert.Equal(t, text, string(data))
	}
}
