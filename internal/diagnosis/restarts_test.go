package diagnosis

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodejoin/internal/kube"
)

// These are snapshots of three real masters and a worker, all of which dial the first master.
func storedRestart(t *testing.T, name string) Snapshot {
	s, err := Read("testdata/restarts/" + name + ".json")
	require.NoError(t, err)
	return s
}

// waits returns how long a diagnosis goes on if every look is this one.
func waits(s Snapshot, timeout time.Duration) (waited time.Duration, hosts []string) {
	v, began := Judge(s), time.Now()
	for rounds := (Rounds{}); ; waited += RestartPause {
		next, again := rounds.Next(s, v, timeout, began.Add(waited))
		if !again {
			return waited, rounds.Hosts
		}
		rounds = next
	}
}

func TestOnlyWhatMayBeARestartIsWaitedFor(t *testing.T) {
	for name, c := range map[string]struct {
		stored          string
		change          func(*Host)
		timeout, waited time.Duration
		hosts           int
	}{
		"kubelets wait for their runtimes": {"kubelets", func(*Host) {}, time.Hour, longestRestart, 3},
		"with no time to wait":             {"kubelets", func(*Host) {}, 0, 0, 0},
		"with little":                      {"kubelets", func(*Host) {}, 25 * time.Second, 2 * RestartPause, 3},
		"kubelets that systemd has given up": {"kubelets", func(h *Host) {
			h.Look.Facts.Kubelet.Service.State, h.Look.Facts.Runtime.Service.State = "failed", "active"
		}, time.Hour, 0, 0},
		"kubelets that came up during the look": {"kubelets", func(h *Host) {
			h.Look.Facts.Kubelet.Service.State, h.Look.Facts.Runtime.Service.State = "active", "active"
		}, time.Hour, RestartPause, 3},
		"an API server ends its watches": {"endpoint", func(*Host) {}, time.Hour, longestRestart, 4},
		"one that has been silent for long": {"endpoint", func(h *Host) {
			h.Look.Facts.Clock = h.Look.Facts.Clock.Add(time.Hour)
			h.Ignore, h.Look.Facts.Runtime.Service.State = []string{"clock.skew"}, "active"
		}, time.Hour, RestartPause, 4},
		"schedulers with an unknown flag": {"schedulers", func(*Host) {}, time.Hour, 0, 0},
	} {
		s := storedRestart(t, c.stored)
		for i := range s.Hosts {
			c.change(&s.Hosts[i])
		}
		waited, hosts := waits(s, c.timeout)
		assert.Equal(t, c.waited, waited, name)
		assert.Len(t, hosts, c.hosts, name)
	}
}

func TestOnlyAnAPIServerThatIsStartingMayRefuseTheAdministrator(t *testing.T) {
	for _, id := range []string{"api.forbidden", "api.unauthorized"} {
		for starting, want := range map[bool]time.Duration{true: longestRestart, false: 0} {
			s := storedRestart(t, "endpoint")
			s.API.NotAsked, s.API.Approvals.Failure = "", &kube.Failure{ID: id, Starting: starting}
			waited, _ := waits(s, time.Hour)
			assert.Equal(t, want, waited, "%s, starting: %t", id, starting)
		}
	}
}

func TestRestartsOneAfterAnotherOutlastTheTimeoutButNotForEver(t *testing.T) {
	s, now := storedRestart(t, "endpoint"), time.Now()
	for ago, want := range map[time.Duration]bool{6 * time.Minute: true, longestRoll: false} {
		_, again := Rounds{Began: now.Add(-ago)}.Next(s, Judge(s), 5*time.Minute, now)
		assert.Equal(t, want, again, ago)
	}
}

func TestAMasterThatTheOthersDialIsNoLoadBalancer(t *testing.T) {
	s := storedRestart(t, "endpoint")
	v := Judge(s)
	require.Equal(t, []string{"error api.refused: 1"}, outline(v))
	assert.Equal(t, []string{"cp1"}, v.Findings[0].Hosts)
	assert.Equal(t, []string{"api.refused"}, v.Rows[3].AffectedBy)

	s.Hosts[0].Look, s.Hosts[0].Unreachable = Look{}, "No route to host"
	assert.NotRegexp(t, "load balancer|out of the inventory", text(Judge(s)))
}

func TestOneFaultOfEveryMasterIsSaidOnce(t *testing.T) {
	assert.Equal(t, "error pod.crashing: 3", outline(Judge(storedRestart(t, "schedulers")))[0])
	assert.Equal(t, []string{"error kubelet.not_running: 2", "error kubelet.not_running: 1"}, outline(Judge(storedRestart(t, "kubelets"))))
}
