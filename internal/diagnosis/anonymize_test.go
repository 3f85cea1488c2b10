package diagnosis

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodejoin/internal/anonymize"
	"nodejoin/internal/facts"
	"nodejoin/internal/finding"
)

var (
	// labHost and labDetail match what tells the stored snapshots' machines from any others.
	labHost   = regexp.MustCompile(`(\b|_)((?:cp|m|n|w|node|etcd)\d+)(\b|_)`)
	labDetail = regexp.MustCompile(`\b(?:198\.18|10\.244|10\.233|10\.96)\.\d+\.[1-9]\d*|[0-9a-f]{16,}|(?:[0-9a-f]{2}:){5}[0-9a-f]{2}|inventory-\d+|csr-\w{5}\b`)
)

func sentences(v Verdict) (all []string) {
	for _, f := range v.Findings {
		all = append(all, f.ID+": "+f.Template)
	}
	return all
}

func TestAStoredSnapshotKeepsItsFindingsAndLosesItsNames(t *testing.T) {
	paths, err := filepath.Glob("testdata/*/*.json")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for i, path := range paths {
		data, err := os.ReadFile(path)
		require.NoError(t, err)
		// The hosts' longer names hold words that Kubernetes and its logs use too.
		for j, name := range []string{"$2", "acme-master-$2.store.zebrabank.com"} {
			original := labHost.ReplaceAllString(string(data), "${1}"+name+"${3}")
			s, err := parse([]byte(original))
			require.NoError(t, err)

			copied, err := Anonymize(s, anonymize.Key{byte(i), byte(j)})
			if !assert.NoError(t, err, "%s as %s", path, name) {
				continue
			}
			reread, err := parse([]byte(copied.Text))
			require.NoError(t, err)
			assert.ElementsMatch(t, outline(Judge(s)), outline(Judge(reread)), path)
			assert.ElementsMatch(t, sentences(Judge(s)), sentences(Judge(reread)), path)
			assert.Empty(t, regexp.MustCompile(`acme|store\.|zebrabank`).FindAllString(copied.Text, 3), path)
			for _, host := range labHost.FindAllStringSubmatch(original, -1) {
				require.NotContains(t, copied.Text, `"`+host[2]+`"`, path)
			}
			for _, node := range s.nodeNames() {
				assert.Contains(t, copied.Text, copied.Hosts[node]+`"`, path)
				assert.NotEmpty(t, copied.Hosts[node], path)
			}
			left := map[string]bool{}
			for _, detail := range labDetail.FindAllString(strings.ReplaceAll(copied.Text, `\`, ""), -1) {
				left[detail] = strings.Trim(detail, "0f:") != ""
			}
			for _, detail := range labDetail.FindAllString(original, -1) {
				require.False(t, left[detail], "%s keeps %s", path, detail)
			}
		}
	}
}

func TestTheOriginalIsLeftAsItWas(t *testing.T) {
	s := stored(t, "diagnose-expired-and-pending")
	_, err := Anonymize(s, anonymize.Key{})
	require.NoError(t, err)
	assert.Equal(t, stored(t, "diagnose-expired-and-pending"), s)
}

func TestThereIsNoCopyThatWouldHoldANameOrLoseAFinding(t *testing.T) {
	for want, edit := range map[string]func(*Snapshot){
		`would still hold "zebra"`: func(s *Snapshot) {
			s.Hosts[1].Name = "zebra"
			s.Hosts[1].Look.Facts.Parts = []facts.Part{"zebra"}
		},
		"would lack the finding site.zebra": func(s *Snapshot) {
			s.Found = []finding.Finding{{ID: "site.zebra", Severity: finding.Error}}
		},
	} {
		s := stored(t, "diagnose-healthy")
		edit(&s)
		copied, err := Anonymize(s, anonymize.Key{})
		require.ErrorContains(t, err, want)
		assert.Zero(t, copied)
	}
}

func TestAFindingThatOnlyTheCopyHasIsADifference(t *testing.T) {
	on := func(host string) []finding.Finding { return []finding.Finding{{ID: "a.b", Hosts: []string{host}}} }
	renamed := map[string]string{"w1": "q7"}
	require.NoError(t, sameFindings(on("w1"), on("q7"), renamed))
	require.ErrorContains(t, sameFindings(on("w1"), on("z3"), renamed), "lack the finding a.b")
	require.ErrorContains(t, sameFindings(nil, on("q7"), renamed), "new finding a.b")
}
