package preflight

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodejoin/internal/finding"
)

func reportOf(label, name, address string, found ...finding.Finding) Report {
	h := peerAt(name, address, Node)
	return Report{Label: label, Host: &h, Findings: found}
}

func judged(c Cluster) []finding.Finding { return finding.Rank(JudgeCluster(c), c.Ignore...) }

func TestHostsAreCompared(t *testing.T) {
	a := reportOf("a", "kube", "192.0.2.10")
	symptom := wrongAddress.New("kube", "kube resolves to 192.0.2.10.", "Fix it.")
	for title, c := range map[string]struct {
		b          Report
		want, says []string
	}{
		"the control":            {b: reportOf("b", "other", "192.0.2.11")},
		"one name":               {reportOf("b", "Kube", "192.0.2.11", symptom), list("error name.duplicate"), list("a, b would share")},
		"one address":            {reportOf("b", "other", "192.0.2.10"), list("error net.duplicate_address"), list("192.0.2.10")},
		"an unreachable host":    {Report{Label: "b", Unreachable: "No route"}, list("error host.unreachable"), list("on b", "No route")},
		"a check that never ran": {Report{Label: "b", Failure: "Missing sudo password"}, list("error host.check_failed"), list("sudo")},
		"no report":              {Report{Label: "b"}, list("unknown host.not_checked"), nil},
	} {
		t.Run(title, func(t *testing.T) { expect(t, judged(Cluster{Reports: []Report{a, c.b}}), c.want, c.says...) })
	}
}

func TestAFaultOf200HostsIsSaidOnce(t *testing.T) {
	var reports []Report
	for i := range 200 {
		name, address := fmt.Sprintf("w%d.example.com", i), fmt.Sprintf("192.0.2.%d", i+1)
		found := []finding.Finding{
			noRecord.New(name, fmt.Sprintf("This host cannot resolve %s (%s).", name, address), "Add "+name),
			staleAddress.New(name, fmt.Sprintf("It is at 198.51.100.%d.", i), "Fix it."),
		}
		if i == 7 {
			found = append(found, noRecord.New("api.example.com", "This host cannot resolve api.example.com.", "Add it."))
		}
		reports = append(reports, reportOf(name, name, address, found...))
	}
	found := judged(Cluster{Reports: reports})
	require.Len(t, found, 202)
	assert.Len(t, found[200].Hosts, 200)
	assert.Contains(t, found[200].Evidence[0], "shown for w0.example.com")
	assert.Equal(t, list("w7.example.com"), found[201].Hosts)

	lines := Text(Rows(reports, found), found)
	assert.Less(t, len(lines), 70)
	assert.Contains(t, lines, "... and 197 more of hosts.stale_address, which the JSON report has.")
	assert.Contains(t, lines, "... and 170 more hosts, 0 of them ok")
	assert.Equal(t, "200 hosts: 202 errors, 0 warnings, 0 not checked.", lines[len(lines)-1])
}

func TestSkewIsToldFromDelay(t *testing.T) {
	const t0 = 1_700_000_000
	at := func(asked, lag, lead float64) Clock {
		return Clock{t0 + asked, t0 + asked + lag + lead, t0 + asked + lag + lead + 1}
	}
	for title, c := range map[string]struct {
		clocks     []Clock
		collected  float64
		want, says []string
	}{
		"reports twenty minutes apart": {clocks: []Clock{at(0, 1, 0), at(600, 90, 0), at(1200, 1, 0)}, collected: t0 + 1203},
		"only the controller is wrong": {clocks: []Clock{at(0, 1, 3600), at(1, 1, 3600)}, collected: t0 + 4},
		"one behind": {
			[]Clock{at(0, 1, 0), at(0, 1, -1260), at(1, 1, 0)}, t0 + 4, list("error clock.skew"), list("on h1\n", "at least 20m56s behind"),
		},
		"one of two ahead": {[]Clock{at(0, 1, 0), at(0, 1, 600)}, t0 + 3, list("error clock.skew"), list("on h1\n", "ahead")},
		"a little":         {[]Clock{at(0, 1, 0), at(0, 1, 15)}, t0 + 3, list("warning clock.skew"), nil},
		"untimed and near": {clocks: []Clock{at(0, 1, 0), at(200, 1, 0)}},
		"untimed and far":  {clocks: []Clock{at(0, 1, 0), at(0, 1, 1260)}, want: list("warning clock.skew")},
	} {
		t.Run(title, func(t *testing.T) {
			cluster := Cluster{CollectedAt: c.collected}
			for i, clock := range c.clocks {
				r := reportOf(fmt.Sprint("h", i), fmt.Sprint("h", i), fmt.Sprint("192.0.2.", i+1))
				r.Host.Clock = clock
				cluster.Reports = append(cluster.Reports, r)
			}
			expect(t, judged(cluster), c.want, c.says...)
		})
	}
}

func TestEachReleaseHasItsAnsibleVersions(t *testing.T) {
	for pair, supported := range map[string]bool{
		"3.11 2.6.5": true, "v3.11 2.9.13": true, "3.11 2.7.0": false, "3.11.154-1.git.0 2.7.18": true, "3.11 2.5.15": false,
		"3.11 2.14.18": false, "3.10 2.7.1": true, "3.10 2.8.0": false, "3.9 2.4.2.0": false, "4.12 2.14.18": true, "latest 2.9": true,
	} {
		release, ansible, _ := strings.Cut(pair, " ")
		assert.Equal(t, supported, len(unsupportedAnsible(Installer{release, ansible})) == 0, pair)
	}
}

func FuzzParseVersion(f *testing.F) {
	f.Add("v3.11.154-1.git.0")
	f.Fuzz(func(t *testing.T, text string) {
		if v, err := ParseVersion(text); err == nil {
			again, err := ParseVersion(fmt.Sprintf("%d.%d.%d", v[0], v[1], v[2]))
			require.NoError(t, err)
			assert.Equal(t, v, again)
		}
	})
}
