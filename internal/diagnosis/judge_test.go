package diagnosis

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodejoin/internal/check"
	"nodejoin/internal/facts"
	"nodejoin/internal/finding"
	"nodejoin/internal/host"
	"nodejoin/internal/inventory"
)

func failed(v Verdict) []string { return slices.Sorted(maps.Keys(v.Failures)) }

func asJoin(s Snapshot) Snapshot {
	s.Job, s.API.Approvals.DryRun = Join, false
	return s
}

func TestAJoinOnlyWarnsOfANodeThatCannotRunPods(t *testing.T) {
	s := asJoin(stored(t, "diagnose-no-cni"))
	assert.Equal(t, []string{"warning cni.not_configured: 1"}, outline(Judge(s)))
	assert.True(t, Judge(s).Passed())

	s.API.Approvals.WaitReady = true
	assert.Equal(t, []string{"error cni.not_configured: 1"}, outline(Judge(s)))
}

func TestOnlyADefiniteFaultLetsAJoinGiveUp(t *testing.T) {
	causes := func(name string) (ids []string) {
		s := stored(t, name)
		for _, n := range s.Expected() {
			if n.Cause != nil {
				ids = append(ids, n.Cause.ID)
			}
		}
		return ids
	}
	assert.Equal(t, []string{"kubelet.credential_expired"}, causes("diagnose-expired-and-pending"))
	assert.Empty(t, causes("diagnose-no-cni"))
}

func TestEachNodeGetsThePolicyOfItsOwnHost(t *testing.T) {
	s := stored(t, "diagnose-healthy")
	s.Hosts[1].Variables, s.Hosts[2].Variables = inventory.Variables{"nodejoin_rejoin": true}, inventory.Variables{"nodejoin_rejoin": "perhaps"}
	nodes := s.Expected()
	require.Len(t, nodes, 2)
	assert.Equal(t, []bool{false, true}, []bool{nodes[0].Policy.Rejoin, nodes[1].Policy.Rejoin})
	assert.Contains(t, Judge(s).Failures[s.Hosts[2].Name], "nodejoin_rejoin")
}

func TestAKubeletWithAProviderHasItsStatusTrusted(t *testing.T) {
	s := stored(t, "diagnose-healthy")
	s.Hosts[1].Look.Facts.Kubelet.Flags["cloud-provider"] = host.Setting{Value: "external"}
	nodes := s.Expected()
	assert.Equal(t, []bool{true, false}, []bool{nodes[1].Policy.TrustNodeStatus, nodes[2].Policy.TrustNodeStatus})
}

func TestWithoutTheAPIAJoinFailsEveryNodeAndADiagnosisTheHostThatAsked(t *testing.T) {
	s := stored(t, "diagnose-healthy")
	s.API = &APILook{From: s.API.From, NotAsked: "no kubeconfig on this host"}
	assert.Equal(t, []string{s.API.From}, failed(Judge(s)))
	assert.Equal(t, []string{"error api.not_asked: 3"}, outline(Judge(asJoin(s))))
}

func TestAnEnrollThatIsStoppedDoesNotPrescribeItself(t *testing.T) {
	s := asJoin(stored(t, "diagnose-healthy"))
	s.API = &APILook{From: s.API.From, NotAsked: "no kubeconfig on this host"}
	f := s.Hosts[2].Look.Facts
	f.Client, f.API, f.Kubelet.PID, f.Lacks = facts.Credential{Absent: true}, facts.API{}, 0, []facts.Lack{{Flag: "config"}}
	require.Equal(t, []string{"error kubelet.not_joined: 1", "error api.not_asked: 2"}, outline(Judge(s)))

	s.Found = []finding.Finding{StepFailed("there is no credential")}
	assert.Equal(t, []string{"error host.check_failed: 3"}, outline(Judge(s)))
}

func TestIgnoreIsEachHostsOwnAndNeverPassesANodeThatHasNotJoined(t *testing.T) {
	s := stored(t, "diagnose-expired-and-pending")
	s.Hosts[2].Ignore = []string{"csr.pending"}
	assert.NotContains(t, failed(Judge(s)), s.Hosts[2].Name)
	assert.Contains(t, failed(Judge(s)), s.Hosts[3].Name)
	assert.Contains(t, failed(Judge(asJoin(s))), s.Hosts[2].Name)
}

func TestAFaultOfAHostOutsideThePlayStillFailsTheRun(t *testing.T) {
	s := stored(t, "preflight-healthy")
	s.Hosts = append(s.Hosts, Host{Host: inventory.Host{Name: "m2"}, LeftOut: true})
	assert.True(t, Judge(s).Passed())
	s.Settings.FailOn = "warning"
	assert.Len(t, failed(Judge(s)), 4)
}

func TestMetricsServerIsNamedOnlyBesideASelfSignedKubelet(t *testing.T) {
	s := stored(t, "diagnose-healthy")
	s.API.Verifier = "metrics-server"
	assert.Empty(t, outline(Judge(s)))
	delete(s.Hosts[1].Look.Facts.Kubelet.Flags, "rotate-server-certificates")
	assert.Equal(t, []string{"warning kubelet.serving_rotation_off: 1"}, outline(Judge(s)))
	assert.Contains(t, text(Judge(s)), "metrics-server")
	s.API.Verifier = ""
	assert.Empty(t, outline(Judge(s)))
}

func TestARemedyRunsThePlaybookAsThisRunWasStarted(t *testing.T) {
	s := stored(t, "diagnose-expired-and-pending")
	s.Settings.Sources, s.Settings.Dropin = []string{"my hosts", "more"}, "/opt/dropin"
	pending := Judge(s).Findings[1]
	assert.Equal(t, []string{"ansible-playbook", "-i", "my hosts", "-i", "more"}, pending.Remedy[0].Argv[:5])
	assert.Regexp(t, "-i 'my hosts' -i more .*/opt/dropin/join.yml", pending.Fix)
}

func TestOnlyMastersAreToldOfEveryNode(t *testing.T) {
	plan := stored(t, "preflight-healthy").Plan()
	assert.Equal(t, []int{3, 1, 1}, []int{len(plan["m1"].Peers), len(plan["w1"].Peers), len(plan["w2"].Peers)})
}

func TestAClosedKubeletPortIsBlamedOnlyWhenTheAPICannotReachIt(t *testing.T) {
	var h check.Host
	h.Kubelet.PID = 8
	assert.Len(t, BothSides(&h, nil, finding.Finding{ID: "csr.no_request"}), 1)
	cause := BothSides(&h, nil, finding.Finding{ID: "node.unreachable", Summary: "It is away."})[0]
	assert.Contains(t, cause.Summary, "does not listen on port 10250")
	assert.Contains(t, cause.Fix, "enableServer")
	assert.Contains(t, cause.Evidence, "From the API: It is away.")
}

func TestAFaultThatOnlyBreaksPodsIsNotWhyARunningKubeletHasNotAsked(t *testing.T) {
	first := func(pid int) string {
		var h check.Host
		h.Kubelet.PID = pid
		own := []finding.Finding{{ID: "host.ip_forward", Severity: finding.Error}}
		return BothSides(&h, own, finding.Finding{ID: "csr.no_request", Severity: finding.Error})[0].ID
	}
	assert.Equal(t, "csr.no_request", first(8))
	assert.Equal(t, "host.ip_forward", first(0), "kubeadm refuses such a host")
}

func TestAStepWithAMastersKubeconfigIsNotForTheController(t *testing.T) {
	s := inCluster(t)
	s.API.From, s.Cluster.Asked = "", []Asked{{Talks: true, Answer: Answer{API: clusterOf("ours")}}, masterOf("m1", clusterOf("ours"))}
	placed := func(argv ...string) string {
		return s.Concrete(finding.Finding{}.FixedBy(finding.Do("Do it").On(finding.Master).Run(argv...))).Remedy[0].Host
	}
	assert.Equal(t, "m1", placed("kubectl", "--kubeconfig=/etc/kubernetes/admin.conf", "get", "nodes"))
	assert.Equal(t, "localhost", placed("kubectl", "--kubeconfig", "/home/ops/config", "get", "nodes"))
}

func TestADiagnosisReportsAClockThatIsTenMinutesOff(t *testing.T) {
	judged := func(lead time.Duration) Verdict {
		s := stored(t, "diagnose-healthy")
		for i, h := range s.Hosts {
			f := h.Look.Facts
			at := float64(f.Clock.Unix())
			f.AskedAt, f.AnsweredAt = at-1, at+2
			if i == 1 {
				f.Clock = f.Clock.Add(lead)
			}
			f.Started, f.Ended = f.Clock, f.Clock.Add(time.Second)
		}
		return Judge(s)
	}
	assert.Empty(t, outline(judged(0)))
	for _, lead := range []time.Duration{10 * time.Minute, -10 * time.Minute} {
		assert.Equal(t, []string{"error clock.skew: 1"}, outline(judged(lead)), lead)
		assert.Equal(t, []string{"w1"}, failed(judged(lead)), lead)
	}
}

func TestADiagnosisWarnsOfAnUnfinishedEnrollAndOfAnAPIBehindTheProxy(t *testing.T) {
	s := stored(t, "diagnose-healthy")
	f := s.Hosts[1].Look.Facts
	f.Parts, f.Proxy = append(f.Parts, facts.PartNetwork), facts.Proxy{Set: true, NoProxy: "w1,198.18.100.0/24"}
	assert.Empty(t, outline(Judge(s)))

	f.Machine.MidEnroll, f.Proxy.NoProxy = true, "w1,"+f.Address().String()
	assert.ElementsMatch(t, []string{"warning proxy.not_excluded: 1", "warning enroll.unfinished: 1"}, outline(Judge(s)))
	assert.Contains(t, text(Judge(s)), "Requests to 198.18.100.10 would go")
}
