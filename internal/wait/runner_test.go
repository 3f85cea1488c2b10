package wait

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodejoin/internal/finding"
)

// run waits for one item, which shows each of causes for 6 s, and the last for ever.
func run(ctx context.Context, config Config, causes ...Cause) (Outcome, error) {
	r := NewRunner(ctx)
	var current Cause
	r.Start(func(ctx context.Context, update Update) error {
		return Every(ctx, 6*time.Second, func() error {
			if len(causes) > 0 {
				update(true, func() { current, causes = causes[0], causes[1:] })
			}
			return nil
		})
	})
	_, outcome, err := Run(r, config, func() Cause { return current }, func(c Cause) Verdict {
		v := NewVerdict("pod")
		v.Set("a", c)
		return v
	})
	return outcome, err
}

var (
	slow   = Because(NotReady, finding.Finding{ID: "pod.slow"})
	broken = Because(NotReady, finding.Finding{ID: "pod.broken", Definite: true})
)

func TestWhenAWaitEnds(t *testing.T) {
	patient, hasty := Config{Timeout: time.Minute}, Config{Timeout: time.Minute, FailFast: true}
	for name, c := range map[string]struct {
		config Config
		causes []Cause
		want   string
	}{
		"as soon as all is ready":           {hasty, []Cause{slow, {}}, "After 6 s: 1 of 1 pod ready."},
		"after one look with no time":       {Config{}, []Cause{slow, {}}, "After 0 s: 0 of 1 pod ready."},
		"at the timeout while in doubt":     {hasty, []Cause{slow}, "After 60 s: 0 of 1 pod ready."},
		"once a definite cause has lasted":  {hasty, []Cause{slow, broken}, "After 16 s: 0 of 1 pod ready."},
		"not over one that passes":          {hasty, []Cause{broken, slow, broken, {}}, "After 18 s: 1 of 1 pod ready."},
		"not over any, without a fast fail": {patient, []Cause{broken}, "After 60 s: 0 of 1 pod ready."},
	} {
		synctest.Test(t, func(t *testing.T) {
			outcome, err := run(t.Context(), c.config, c.causes...)
			require.NoError(t, err)
			assert.Equal(t, c.want, outcome.Summary, name)
		})
	}
}

func TestEachChangeIsLoggedOnceAndAnInterruptedWaitSaysWhereItStood(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		var lines []string
		_, err := run(ctx, Config{Timeout: time.Hour, Progress: func(line string) { lines = append(lines, line) }}, slow, slow, broken)
		assert.Equal(t, []string{"0 of 1 pod ready; pod.slow: a", "0 of 1 pod ready; pod.broken: a"}, lines)
		assert.EqualError(t, err, "interrupted while waiting: "+lines[1])
	})
}
