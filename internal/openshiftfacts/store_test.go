package openshiftfacts

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"nodejoin/internal/atomicfile"
)

var storeNode = Call{Role: "node", Facts: dict{"a": "1"}}

func TestFilesAsPeopleSaveThemAreReadAndLeftAlone(t *testing.T) {
	const clean = "{\n \"common\": {\"dns_domain\": \"k8s.test\"}\n}\n"
	wide := "\xff\xfe" + strings.Join(strings.Split(clean, ""), "\x00") + "\x00"
	for _, saved := range []string{strings.ReplaceAll(clean, "\n", "\r\n"), "\ufeff" + clean, wide, "\n\t " + clean + "  \n\n"} {
		m := newHost(t, saved)
		out := mustRun(t, m, Call{})
		assert.Equal(t, "k8s.test", fact(out, "common.dns_domain"))
		assert.Empty(t, out.Warnings)
		assert.Equal(t, saved, read(t, m.Path(Path)))
	}
}

func TestWhatWouldBeLostIsBackedUpFirst(t *testing.T) {
	for stored, cause := range map[string]string{
		"[common]\n":                    "not valid JSON: line 1",
		`{"common": {"a": `:             "cut short",
		`[]`:                            "not an object",
		"{\"node\": {\"a\": \"\xe9\"}}": "save it as UTF-8",
		`{"Common": {"a": 1}}`:          "no longer stores: Common.",
		`{"master": "text"}`:            "no longer stores: master.",
		`{"master": {"etcd_port": 1}}`:  "master.etcd_port",
		`{"master": {"admission_plugin_config": {"A": 1}, "kube_admission_plugin_config": {"A": 2}}}`: "part of master.admission_plugin_config",
	} {
		m := newHost(t, stored)
		check := storeNode
		check.CheckMode = true
		assert.Contains(t, fmt.Sprint(mustRun(t, m, check).Warnings), "would be kept")
		files, _ := filepath.Glob(filepath.Dir(m.Path(Path)) + "/*")
		assert.Len(t, files, 1)

		assert.Contains(t, fmt.Sprint(mustRun(t, m, storeNode).Warnings), cause)
		backups, _ := filepath.Glob(m.Path(Path) + ".*.bak")
		require.Len(t, backups, 1)
		assert.Equal(t, stored, read(t, backups[0]))
		info, _ := os.Stat(backups[0])
		assert.Equal(t, os.FileMode(0o600), info.Mode())
		assert.Empty(t, mustRun(t, m, storeNode).Warnings)
	}
}

func TestAFileThatCannotBeReadIsNeverReplaced(t *testing.T) {
	m := newHost(t, "{}")
	require.NoError(t, os.Truncate(m.Path(Path), maxFileBytes+1))
	assert.Contains(t, fmt.Sprint(mustRun(t, m, Call{}).Warnings), "larger than the limit of 16 MiB")
	_, err := Run(t.Context(), m, storeNode)
	require.ErrorContains(t, err, "what it holds would be lost")
	assert.Len(t, read(t, m.Path(Path)), maxFileBytes+1)
}

func TestRewritingKeepsLinkOwnerAndExtendedAttributes(t *testing.T) {
	m := newHost(t, "", "/srv/facts", "{}", filepath.Dir(Path)+"/other.fact", "{}")
	target := m.Path("/srv/facts")
	require.NoError(t, os.Symlink(target, m.Path(Path)))
	// Only root can give a file away, and not every file system has extended attributes.
	_ = os.Chown(target, 12, 34)
	_ = unix.Setxattr(target, "user.note", []byte("kept"), 0)
	_ = unix.Setxattr(target, atomicfile.SELinuxXattr, []byte("system_u:object_r:etc_t:s0\x00"), 0)
	describe := func() string {
		var stat syscall.Stat_t
		require.NoError(t, syscall.Stat(target, &stat))
		return fmt.Sprintf("%d:%d %q %q", stat.Uid, stat.Gid, atomicfile.Xattr(target, "user.note"), atomicfile.Xattr(target, atomicfile.SELinuxXattr))
	}
	before := describe()
	t.Log(before)
	mustRun(t, m, storeNode)
	assert.JSONEq(t, `{"node": {"a": "1"}}`, read(t, target))
	assert.Equal(t, before, describe())
}

func TestBadAttributesAreRefusedBeforeWriting(t *testing.T) {
	for want, attrs := range map[string]Attributes{
		"option mode": {Mode: "rw-r"}, `passwd database has no "nobody"`: {Owner: "nobody"},
		`group database has no "x"`: {Group: "x"}, "option attributes": {Flags: "+q"},
	} {
		m, call := newHost(t, ""), storeNode
		call.Attributes = attrs
		_, err := Run(t.Context(), m, call)
		require.ErrorContains(t, err, want)
		assert.NoFileExists(t, m.Path(Path))
	}
}

func TestModesFlagsAndLabels(t *testing.T) {
	for spelled, want := range map[any]uint32{
		"644": 0o644, "0o600": 0o600, json.Number("416"): 0o640, "u=rw,g=r,o=": 0o640, "a+r": 0o644, "go=u-w": 0o644, "+X": 0o640, "u+x,g+X": 0o750, "=": 0,
	} {
		mode, err := parseMode(spelled)
		require.NoError(t, err)
		assert.Equal(t, want, mode(0o640), spelled)
	}
	const extents, immutable, noDump = 0x80000, 0x10, 0x40
	for spelled, want := range map[string]uint32{"+i": extents | noDump | immutable, "-d": extents, "ie": extents | immutable} {
		flags, err := parseFlags(spelled)
		require.NoError(t, err)
		assert.Equal(t, want, flags(extents|noDump), spelled)
	}
	assert.Equal(t, "u:r:new_t:s0:c1", relabel("u:r:t:s0:c1", [4]string{"_default", "", "new_t"}))
	assert.Empty(t, relabel("", [4]string{"u"}))
}

func FuzzModesStayWithinTheirBits(f *testing.F) {
	f.Add("u=rw,go+X-w=u,+t")
	f.Fuzz(func(t *testing.T, spelled string) {
		if mode, err := parseMode(spelled); err == nil {
			require.LessOrEqual(t, mode(0o600), uint32(allModeBits))
		}
	})
}

func TestConcurrentWritersLoseNothing(t *testing.T) {
	const writers = 20
	m := newHost(t, "")
	var group sync.WaitGroup
	for i := range writers {
		group.Go(func() {
			_, err := Run(t.Context(), m, Call{Role: "node", Facts: dict{fmt.Sprint(i): "x"}})
			assert.NoError(t, err)
		})
	}
	group.Wait()
	assert.Len(t, child(object(t, read(t, m.Path(Path))), "node"), writers)
}

func TestWaitingForTheLockCanBeInterrupted(t *testing.T) {
	m := newHost(t, "{}")
	unlock, err := atomicfile.Lock(t.Context(), filepath.Dir(m.Path(Path)), lockTimeout)
	require.NoError(t, err)
	defer unlock()
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err = Run(ctx, m, storeNode)
	require.ErrorIs(t, err, context.DeadlineExceeded)
	assert.Equal(t, "{}", read(t, m.Path(Path)))
}

func TestAKilledWriterLeavesTheOldFileOrTheNew(t *testing.T) {
	const variable = "NODEJOIN_TEST_WRITE_FOREVER"
	contents := []string{strings.Repeat("a", 1<<16), strings.Repeat("b", 1<<15)}
	if path := os.Getenv(variable); path != "" {
		fmt.Println("writing")
		for i := 0; ; i++ {
			_, err := save(t.Context(), path, attributes{uid: unchanged, gid: unchanged}, false, func(dict) (change, error) {
				return change{facts: dict{"node": dict{"a": contents[i%2]}}}, nil
			})
			require.NoError(t, err)
		}
	}
	m := newHost(t, `{"node": {"a": "`+contents[0]+`"}}`)
	seen := map[string]bool{}
	for moment := 0; moment < 60 || len(seen) < 2; moment++ {
		require.Less(t, moment, 1000, "no writer lived to write")
		writer := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		writer.Env = append(os.Environ(), variable+"="+m.Path(Path))
		output, err := writer.StdoutPipe()
		require.NoError(t, err)
		require.NoError(t, writer.Start())
		_, _ = bufio.NewReader(output).ReadString('\n')
		time.Sleep(time.Duration(moment) * 250 * time.Microsecond)
		require.NoError(t, writer.Process.Kill())
		require.EqualError(t, writer.Wait(), "signal: killed")
		content := text(child(object(t, read(t, m.Path(Path))), "node")["a"])
		require.True(t, content == contents[0] || content == contents[1])
		seen[content] = true
	}
	mustRun(t, m, storeNode)
	left, _ := os.ReadDir(filepath.Dir(m.Path(Path)))
	assert.Len(t, left, 1)
}
