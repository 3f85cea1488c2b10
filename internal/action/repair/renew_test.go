package repair

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"nodejoin/internal/change"
	"nodejoin/internal/check/etcdcheck"
	"nodejoin/internal/etcd"
	"nodejoin/internal/host/hosttest"
)

func TestOnlyALastingWantOfMembersStopsARenewal(t *testing.T) {
	const up, electing, down = etcd.Serving, etcd.Stalled, etcd.Down
	// The first member is the host's own, and the last look lasts.
	for name, c := range map[string]struct {
		looks   [][3]etcd.State
		refused bool
	}{
		"all work":                        {looks: [][3]etcd.State{{up, up, up}}},
		"its own is down":                 {looks: [][3]etcd.State{{down, up, up}}},
		"its own has just come back":      {looks: [][3]etcd.State{{up, electing, electing}, {up, up, up}}},
		"another is down":                 {looks: [][3]etcd.State{{up, up, down}}, refused: true},
		"and the two that are left elect": {looks: [][3]etcd.State{{up, up, down}, {electing, electing, down}, {up, up, down}}, refused: true},
		"and they do so at first":         {looks: [][3]etcd.State{{electing, electing, down}, {up, up, down}}, refused: true},
		"all elect":                       {looks: [][3]etcd.State{{electing, electing, electing}, {up, up, up}}},
		"its own is cut off":              {looks: [][3]etcd.State{{electing, up, up}}},
	} {
		asked := 0
		step := spared(func(context.Context) *etcdcheck.Look {
			look := &etcdcheck.Look{Local: &etcdcheck.Local{PeerURL: "a"}}
			for i, state := range c.looks[min(asked, len(c.looks)-1)] {
				look.Cluster.Members = append(look.Cluster.Members, etcd.Member{PeerURL: "abc"[i : i+1], Answer: etcd.Answer{State: state}})
			}
			asked++
			return look
		}, time.Second)

		engine := change.Engine{Machine: hosttest.Host{}.Machine(t)}
		err := engine.Run(t.Context(), change.Stage{Job: change.Renew, Steps: []change.Step{step}}).Err

		assert.Equal(t, c.refused, errors.As(err, new(needed)), "%s: %v", name, err)
		assert.Equal(t, c.refused, err != nil, "%s: %v", name, err)
	}
}
