package finding

import (
	"errors"
	"net/netip"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSummaryIsMadeFromTypedArguments(t *testing.T) {
	kind := Kind{ID: "host.example", Severity: Error}
	f := kind.Found("w1", "{name:q} at {address} has {count} of {names} since {at} ({age}): {why}.",
		"w1", netip.MustParseAddr("192.0.2.1"), uint16(3), []string{"a", "b"}, time.Unix(0, 0), 3*time.Minute,
		Say("{name} says {error}", "w2", errors.New("{{ no }}\x1b")))
	assert.Equal(t, `"w1" at 192.0.2.1 has 3 of a, b since 1970-01-01T00:00:00Z (3 min): w2 says { { no }}\x1b.`, f.Summary)
	assert.Equal(t, "{name:q} at {address} has {count} of {names} since {at} ({age}): {name_2} says {error}.", f.Template)
	assert.Equal(t, Args{
		"name": "w1", "address": "192.0.2.1", "count": 3, "names": []string{"a", "b"}, "at": "1970-01-01T00:00:00Z", "age": 180.0,
		"name_2": "w2", "error": `{ { no }}\x1b`,
	}, f.Args)
}

func TestFixIsMadeFromTheRemedy(t *testing.T) {
	f := Kind{ID: "host.example"}.Found("", "It is wrong.").
		FixedBy(Do("Read its log").Run("kubectl", "logs", "x; id").On(Master), Do("Restart {unit}", "kubelet").Run("systemctl", "restart", "kubelet")).
		Or(Do("Leave it")).Placed("w1", "m1")
	assert.Equal(t, "Read its log (on a master): `kubectl logs 'x; id'`. Restart kubelet: `systemctl restart kubelet`. Or, instead: Leave it.", f.Fix)
	assert.Equal(t, []string{"m1", "w1"}, []string{f.Remedy[0].Host, f.Remedy[1].Host})
}

func TestShellGivesBackTheArgvOfAPrintedCommand(t *testing.T) {
	argv := []string{"plain", "", "x; id", "$(id)", "`id`", "it's", "a\nb\tc", "{{ 7 }}", "{%{#", "\x1b[2J", "\xff", "é *", "~", `\`}
	line := Command(append([]string{"printf", `%s\0`}, argv...)...)
	assert.Equal(t, line, Printable(line))
	out, err := exec.Command("bash", "-c", line).Output()
	require.NoError(t, err)
	assert.Equal(t, argv, strings.Split(strings.TrimSuffix(string(out), "\x00"), "\x00"))
}

func TestLongValueIsCutBetweenWords(t *testing.T) {
	assert.Regexp(t, `^(seventy )+\.\.\.$`, Say("{text}", strings.Repeat("seventy ", 200)).String())
}
