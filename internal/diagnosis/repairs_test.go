package diagnosis

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodejoin/internal/change"
	"nodejoin/internal/cri"
	"nodejoin/internal/distro"
	"nodejoin/internal/etcd"
	"nodejoin/internal/facts"
	"nodejoin/internal/finding"
)

// storedRepair is the first look of a run of repair.
func storedRepair(t *testing.T, name string) Snapshot {
	s, err := Read("testdata/repair/" + name + ".json")
	require.NoError(t, err)
	s.Repairs = &RepairLog{}
	return s
}

// planOf lists each repair as "the host's number, its means, what it puts at risk".
func planOf(s Snapshot) (lines []string) {
	for _, r := range Judge(s).Repairs {
		line := fmt.Sprint(slices.IndexFunc(s.Hosts, func(h Host) bool { return h.Name == r.Host }), " ", r.Means, " ", r.Disrupts)
		if r.Later {
			line += "later"
		}
		lines = append(lines, strings.TrimSpace(line))
	}
	return lines
}

func idsOf(s Snapshot) (ids []string) {
	for _, f := range Judge(s).Findings {
		ids = append(ids, f.ID)
	}
	return ids
}

func onAllHosts(change func(*Host)) func(*Snapshot) {
	return func(s *Snapshot) {
		for i := range s.Hosts {
			change(&s.Hosts[i])
		}
	}
}

func onCertificates(suffix string, change func(*facts.Certificate)) func(*Snapshot) {
	return onAllHosts(func(h *Host) {
		for i, c := range h.Look.Facts.Expiry.Certificates {
			if strings.HasSuffix(c.Path, suffix) {
				change(&h.Look.Facts.Expiry.Certificates[i])
			}
		}
	})
}

type repairCase struct {
	change func(*Snapshot)
	plan   []string
	// says is the id of a finding that the report must have.
	says string
}

func checkPlans(t *testing.T, stored string, cases map[string]repairCase) {
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			s := storedRepair(t, stored)
			c.change(&s)
			assert.Equal(t, c.plan, planOf(s), text(Judge(s)))
			if c.says != "" {
				assert.Contains(t, idsOf(s), c.says)
			}
		})
	}
}

func TestWhenTheMastersOfAWorkingClusterAreRenewed(t *testing.T) {
	all := []string{"0 renewal control_plane", "1 renewal control_plane", "2 renewal control_plane"}
	newerKubelet := func(version string, cordoned bool) func(*Snapshot) {
		return func(s *Snapshot) { s.API.Nodes[0].KubeletVersion, s.API.Nodes[1].Cordoned = version, cordoned }
	}
	checkPlans(t, "three-masters", map[string]repairCase{
		"they are due":     {change: func(*Snapshot) {}, plan: all},
		"they are not due": {change: func(s *Snapshot) { s.Settings.WarnDays = 30 }},
		"that is ignored":  {change: onAllHosts(func(h *Host) { h.Ignore = []string{"cert.expiring"} })},
		"the CA is external": {
			change: onCertificates("", func(c *facts.Certificate) { c.NoIssuerKey = c.Use != distro.Authority }), says: "cert.external_ca",
		},
		"a CA has ended": {
			change: onCertificates("etcd/ca.crt", func(c *facts.Certificate) { c.NotAfter = time.Unix(0, 0) }), says: "cert.ca_ended",
		},
		"OpenShift has made them": {
			change: onAllHosts(func(h *Host) { h.Look.Facts.Kubelet.Distro = distro.OpenShift3 }), says: "cert.installer_owned",
		},
		"a master is lost": {
			change: func(s *Snapshot) {
				s.Hosts[2].Look, s.Hosts[2].Unreachable = Look{}, "No route to host"
				onAllHosts(func(h *Host) { loseMember(h, s.Hosts[2].Name) })(s)
			},
			says: "etcd.no_spare",
		},
		"one is a minor version ahead":             {change: newerKubelet("v1.35.0", false), says: "repair.upgrading"},
		"one is a patch ahead":                     {change: newerKubelet("v1.34.9", false), plan: all},
		"one is a patch ahead and one is cordoned": {change: newerKubelet("v1.34.9", true), says: "repair.upgrading"},
		"the versions are meant to differ": {
			change: func(s *Snapshot) {
				newerKubelet("v1.35.0", false)(s)
				onAllHosts(func(h *Host) { h.Ignore = []string{"repair.upgrading"} })(s)
			},
			plan: all,
		},
		"the run is refused": {change: func(s *Snapshot) { s.Found = []finding.Finding{{ID: "api.another_run", Severity: finding.Error}} }},
		"a renewal was cut short": {
			change: func(s *Snapshot) {
				s.Settings.WarnDays, s.Hosts[1].Look.Facts.Machine.MidRepair = 30, []string{change.Renew}
			},
			plan: all[1:2], says: "repair.unfinished",
		},
	})
}

func TestAClusterThatWasOffIsRenewedAtOnceAndItsWorkersLater(t *testing.T) {
	checkPlans(t, "year-off-3", map[string]repairCase{
		"three masters":    {change: func(*Snapshot) {}, plan: []string{"0 renewal", "1 renewal", "2 renewal"}},
		"one is left out":  {change: limitTo(2), plan: []string{"0 renewal", "1 renewal"}},
		"two are left out": {change: limitTo(1), says: "repair.left_alone"},
	})
	checkPlans(t, "year-off-1", map[string]repairCase{
		"a master and a worker":  {change: func(*Snapshot) {}, plan: []string{"0 renewal", "1 enroll later"}},
		"the master is left out": {change: func(s *Snapshot) { s.Hosts = s.Hosts[1:] }},
		"the master's clock is a year ahead": {
			change: func(s *Snapshot) { moveClock(&s.Hosts[0], 365*24*time.Hour) }, says: "clock.skew",
		},
	})
}

func TestWhenAStoppedKubeletIsStarted(t *testing.T) {
	uncordon := func(s *Snapshot) {
		for i := range s.API.Nodes {
			s.API.Nodes[i].Cordoned = false
		}
	}
	then := func(change func(*Snapshot)) func(*Snapshot) { return func(s *Snapshot) { uncordon(s); change(s) } }
	checkPlans(t, "parked", map[string]repairCase{
		"its Node is cordoned":  {change: func(*Snapshot) {}, says: "repair.left_alone"},
		"it is not":             {change: uncordon, plan: []string{"0 steps"}},
		"it has no Node":        {change: func(s *Snapshot) { s.API.Nodes = nil }, says: "repair.left_alone"},
		"the Nodes were unseen": {change: then(func(s *Snapshot) { s.API.NodesListed = false })},
		"that is ignored":       {change: then(onAllHosts(func(h *Host) { h.Ignore = []string{"kubelet.not_running"} }))},
		"that id is mistyped": {
			change: then(onAllHosts(func(h *Host) { h.Ignore = []string{"kubelet.stopped"} })), says: "repair.left_alone",
		},
		"its runtime is stopped too": {change: then(onAllHosts(stopRuntime)), plan: []string{"0 steps"}},
		"and the kubelet is disabled": {
			change: then(onAllHosts(func(h *Host) { stopRuntime(h); h.Look.Facts.Kubelet.Service.Boot = "disabled" })), says: "repair.left_alone",
		},
		"and the kubelet is to stay so": {
			change: then(onAllHosts(func(h *Host) { stopRuntime(h); h.Ignore = []string{"kubelet.not_running"} })), says: "repair.left_alone",
		},
		"it is not proven there": {
			change: then(onAllHosts(func(h *Host) { h.Look.Facts.Kubelet.Distro = distro.OpenShift4 })), says: "kubelet.not_running",
		},
		"it has been started once": {
			change: then(func(s *Snapshot) {
				s.Repairs.Done = []Attempt{{Repair: Judge(*s).Repairs[0], Changes: []string{"restart"}}}
			}),
			says: "kubelet.not_running",
		},
	})
}

func TestAFixLeadsWithRepairOnlyWhereThatWouldMendIt(t *testing.T) {
	s := storedRepair(t, "parked")
	s.Repairs = nil
	assert.Empty(t, Judge(s).Findings[0].Repair)

	for i := range s.API.Nodes {
		s.API.Nodes[i].Cordoned = false
	}
	first := Judge(s).Findings[0]
	require.Len(t, first.Repair, 1)
	assert.Contains(t, strings.Join(first.Repair[0].Argv, " "), "--limit "+s.Hosts[0].Name+" nodejoin.openshift.repair")
	assert.Less(t, strings.Index(first.Fix, "openshift.repair"), strings.Index(first.Fix, "systemctl"))
}

func TestARestartIsCheckedByTheJobThatHasFoundItsFault(t *testing.T) {
	restart := finding.Do("Restart it").Run("systemctl", "restart", "nodejoin-renewals")
	f := finding.Finding{Hosts: []string{"a", "b"}}.FixedBy(restart).OnEachHost()
	for job, want := range map[Job]Job{Diagnose: Diagnose, Certificates: Certificates, Preflight: Preflight, Enroll: Preflight} {
		playbook, limit, _ := Snapshot{Job: job}.Concrete(f).Remedy[1].PlaybookRun()
		assert.Equal(t, []string{string(want), "a"}, []string{playbook, limit})
	}
}

func TestNoRestartIsPrintedForAMasterThatEtcdCannotSpare(t *testing.T) {
	for _, job := range []Job{Diagnose, Certificates} {
		s := storedRepair(t, "three-masters")
		s.Job, s.Repairs = job, nil
		assert.Contains(t, text(Judge(s)), "manifests.renewing", job)

		s.Hosts[2].Look, s.Hosts[2].Unreachable = Look{}, "No route to host"
		onAllHosts(func(h *Host) { loseMember(h, s.Hosts[2].Name) })(&s)
		assert.NotContains(t, text(Judge(s)), "manifests.renewing", job)
		assert.Contains(t, text(Judge(s)), "First bring back", job)
	}
}

func TestARunThatLeavesOutTheMastersOfADeadAPISaysSo(t *testing.T) {
	s := storedRepair(t, "year-off-1")
	assert.NotContains(t, text(Judge(s)), "without --limit")
	slices.Reverse(s.Hosts)
	limitTo(1)(&s)
	assert.Contains(t, text(Judge(s)), "without --limit")
}

func limitTo(count int) func(*Snapshot) {
	return func(s *Snapshot) {
		for _, h := range s.Hosts[count:] {
			s.LeftOut = append(s.LeftOut, Listed{Name: h.Name, Roles: h.Roles})
		}
		s.Hosts = s.Hosts[:count]
	}
}

func stopRuntime(h *Host) {
	r := &h.Look.Facts.Runtime
	r.State, r.Service.State = cri.Down, "inactive"
}

func loseMember(h *Host, name string) {
	for i := 0; h.Look.Etcd != nil && i < len(h.Look.Etcd.Cluster.Members); i++ {
		if m := &h.Look.Etcd.Cluster.Members[i]; m.Name == name {
			m.Answer = etcd.Answer{State: etcd.Down, Failure: "no route to host"}
		}
	}
}

func moveClock(h *Host, by time.Duration) {
	f := h.Look.Facts
	f.Started, f.Ended = f.Started.Add(by), f.Ended.Add(by)
}
