// Package waittest helps to test the judges of waits.
package waittest

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"nodejoin/internal/kube"
	"nodejoin/internal/textfile"
	"nodejoin/internal/wait"
)

// Now is the time of every observation in a test.
var Now = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

// Objects decodes YAML, one object to a text.
func Objects[T kube.Object](t testing.TB, texts ...string) *wait.Collection[T] {
	t.Helper()
	c := &wait.Collection[T]{Items: map[string]T{}, Deleted: map[string]bool{}}
	for _, text := range texts {
		var object T
		data, err := textfile.YAMLToJSON([]byte(text))
		require.NoError(t, err)
		require.NoError(t, json.Unmarshal(data, &object))
		c.Items[object.Meta().Name] = object
	}
	return c
}

// Judged judges an observation, and fails the test unless one that has been stored and read again is judged alike.
func Judged[O any](t testing.TB, o O, judge func(O) wait.Verdict) wait.Verdict {
	t.Helper()
	data, err := json.Marshal(o)
	require.NoError(t, err)
	var stored O
	require.NoError(t, json.Unmarshal(data, &stored))
	v := judge(o)
	require.Equal(t, v.Outcome(), judge(stored).Outcome())
	return v
}

// Hopeless says whether a wait would give up on this verdict.
func Hopeless(v wait.Verdict) bool {
	for _, c := range v.Causes {
		if !c.Definite {
			return false
		}
	}
	return len(v.Causes) > 0
}
