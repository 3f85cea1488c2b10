package patience

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestPatienceEndsOnlyWhenEveryItemHasKeptItsCause(t *testing.T) {
	var tracker Tracker
	for _, step := range []struct {
		second     int64
		unfinished map[string]string
		exhausted  bool
	}{
		{0, map[string]string{"a": "x", "b": ""}, false},
		{20, map[string]string{"a": "x", "b": ""}, false},
		{21, map[string]string{"a": "x", "b": "x"}, false},
		{30, map[string]string{"a": "x", "b": "x"}, false},
		{31, map[string]string{"a": "x", "b": "x"}, true},
		{32, map[string]string{"a": "x", "b": "y"}, false},
		{33, map[string]string{"a": "x"}, true},
		{34, nil, false},
		{50, map[string]string{"a": "x"}, false},
	} {
		assert.Equal(t, step.exhausted, tracker.Exhausted(step.unfinished, time.Unix(step.second, 0)), step)
	}
}
