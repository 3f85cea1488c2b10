package parallel

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestMapKeepsTheOrder(t *testing.T) {
	assert.Equal(t, []int{2, 4, 6}, Map(t.Context(), 2, []int{1, 2, 3}, func(_ context.Context, n int) int { return 2 * n }))
}

func TestAPanicStopsTheOthersAndReachesTheCaller(t *testing.T) {
	group, ctx := NewGroup(t.Context())
	group.Go(func() { <-ctx.Done() })
	group.Go(func() { panic("boom") })
	assert.Panics(t, group.Wait)
}
