package ansible

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestCodeSpanWithAParenthesisLeavesItsNeighboursAlone(t *testing.T) {
	assert.Equal(t, "`f(x)` or C(y), C(z)", markup("`f(x)` or `y`, `z`"))
}
