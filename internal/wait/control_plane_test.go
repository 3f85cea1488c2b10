package wait

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodejoin/internal/finding"
	"nodejoin/internal/host"
	"nodejoin/internal/kube"
	"nodejoin/internal/logtext"
	"nodejoin/internal/textfile"
)

var testTime = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

// objects decodes YAML, one object to a text.
func objects[T kube.Object](t testing.TB, texts ...string) *collection[T] {
	t.Helper()
	c := &collection[T]{items: map[string]T{}, deleted: map[string]bool{}}
	for _, text := range texts {
		var object T
		data, err := textfile.YAMLToJSON([]byte(text))
		require.NoError(t, err)
		require.NoError(t, json.Unmarshal(data, &object))
		c.items[object.Meta().Name] = object
	}
	return c
}

// exits is a container's state: nil if it is up, else its restarts and its last line.
type exits struct {
	restarts int
	last     string
}

const refusedLine, ownLine = "dial tcp 192.0.2.10:2379: connection refused", "unknown field in the config"

// plane is a master m1 with a running kubelet that the API accepts. Each pod shows its state on the host and in the API alike.
func plane(t *testing.T, etcd, api, controllers *exits) controlPlaneFacts {
	t.Helper()
	f := controlPlaneFacts{node: "m1", now: testTime}
	f.Clock, f.Kubelet.PID, f.Hostname, f.API.Server = testTime, 8, "m1", "https://m1:8443"
	var pods []string
	for name, state := range map[string]*exits{"master-etcd": etcd, "master-api": api, "master-controllers": controllers} {
		m := manifest{path: "/pods/" + name + ".yaml"}
		m.Metadata.Name, m.Metadata.Namespace = name, "kube-system"
		log := containerLog{ContainerLog: host.ContainerLog{Namespace: "kube-system", Pod: name + "-m1", Container: "main", Written: testTime.Add(-time.Minute)}}
		status := `conditions: [{type: Ready, status: "True"}]`
		if state != nil {
			log.Restarts, log.words = state.restarts, []string{state.last}
			status = fmt.Sprintf(`phase: Running, containerStatuses: [{name: main, restartCount: %d, state: {waiting: {reason: CrashLoopBackOff}}}]`, state.restarts)
			f.Log.Pods = append(f.Log.Pods, logtext.Entry{Level: 'E', Time: testTime.Add(-30 * time.Second),
				Text: `Error syncing pod 1 ("` + name + `-m1_kube-system(1)"), skipping: failed to "StartContainer" for "main" with CrashLoopBackOff: "Back-off 40s"`})
		}
		f.manifests, f.logs = append(f.manifests, m), append(f.logs, log)
		pods = append(pods, fmt.Sprintf(`{metadata: {name: %s-m1, annotations: {%s: x}}, spec: {nodeName: m1}, status: {%s}}`, name, mirrorAnnotation, status))
	}
	f.namespaces = map[string]namespaceView{"kube-system": {pods: objects[kube.Pod](t, pods...), warnings: objects[kube.Report](t)}}
	return f
}

func withoutAPI(f controlPlaneFacts) controlPlaneFacts {
	f.outage = cause{state: stateUnknown, Finding: finding.Finding{ID: "api.refused", Severity: finding.Error, Summary: "Refused."}}
	return f
}

func hopeless(v verdict) bool {
	for _, id := range v.definiteCauses() {
		if id == "" {
			return false
		}
	}
	return len(v.causes) > 0
}

func TestWhenACrashIsDefinite(t *testing.T) {
	for name, c := range map[string]struct {
		etcd, api, controllers *exits
		apiUp, apiDown         bool
		blamed                 string
	}{
		"twice is too few":          {api: &exits{2, ownLine}, blamed: "master-api-m1"},
		"thrice with the others up": {api: &exits{3, ownLine}, apiUp: true, apiDown: true, blamed: "master-api-m1"},
		"the API awaits etcd":       {api: &exits{9, refusedLine}, apiUp: true, blamed: "master-api-m1"},
		"and the controllers it":    {api: &exits{9, refusedLine}, controllers: &exits{9, refusedLine}, blamed: "master-api-m1"},
		"etcd takes the others down": {
			etcd: &exits{3, ownLine}, api: &exits{3, refusedLine}, controllers: &exits{1, refusedLine}, apiUp: true, apiDown: true, blamed: "master-etcd-m1",
		},
		"two fail in their own ways":   {etcd: &exits{5, ownLine}, api: &exits{5, ownLine}, blamed: "master-api-m1"},
		"the controllers need the API": {controllers: &exits{5, ownLine}, apiUp: true, blamed: "master-controllers-m1"},
	} {
		t.Run(name, func(t *testing.T) {
			f := plane(t, c.etcd, c.api, c.controllers)
			up, down := f.judge(), withoutAPI(f).judge()
			assert.Equal(t, []bool{c.apiUp, c.apiDown}, []bool{hopeless(up), hopeless(down)})
			assert.Equal(t, []string{c.blamed, c.blamed}, []string{up.explanation()[0].Subject, down.explanation()[0].Subject})
		})
	}
}

func TestACrashIsDefiniteOnlyOnceItHasTriedWithTheOthersUp(t *testing.T) {
	for lastTry, want := range map[string]bool{"11:58:00": false, "11:59:00": false, "11:59:01": true} {
		f := plane(t, nil, &exits{5, refusedLine}, nil)
		pods := f.namespaces["kube-system"].pods.items
		pods["master-etcd-m1"].Status.Conditions[0].Since = testTime.Add(-time.Minute)
		require.NoError(t, json.Unmarshal([]byte(`{"terminated": {"exitCode": 1, "startedAt": "2026-01-01T`+lastTry+`Z"}}`),
			&pods["master-api-m1"].Status.ContainerStatuses[0].LastState))
		assert.Equal(t, want, hopeless(f.judge()), lastTry)
	}
}

func TestAContainerThatHasRunSinceItsLastBackOffIsNotCrashing(t *testing.T) {
	f := withoutAPI(plane(t, nil, &exits{5, "serving"}, nil))
	for i := range f.logs {
		f.logs[i].Written = testTime
	}
	assert.False(t, hopeless(f.judge()))
	assert.Equal(t, "api.refused", f.judge().explanation()[0].ID)
}

func TestOnlyTheManifestsOwnMirrorPodIsASuccess(t *testing.T) {
	const name = "master-api-m1"
	for want, spoil := range map[string]func(*kube.Pod){
		stateReady:    func(*kube.Pod) {},
		stateOutdated: func(p *kube.Pod) { p.Spec.Containers = []kube.Container{{Image: "old"}} },
		stateNotReady: func(p *kube.Pod) { p.Metadata.DeletionTimestamp = testTime },
	} {
		f := plane(t, nil, nil, nil)
		pod := f.namespaces["kube-system"].pods.items[name]
		spoil(&pod)
		f.namespaces["kube-system"].pods.items[name] = pod
		assert.Equal(t, want, f.judge().states[name])
	}
	f := plane(t, nil, nil, nil)
	clear(f.namespaces["kube-system"].pods.items[name].Metadata.Annotations)
	assert.NotEmpty(t, f.judge().causes, "a pod of that name that mirrors nothing")
	assert.NotEmpty(t, controlPlaneFacts{}.judge().causes, "no manifests")
}

// Behind one NAT, every master has the same address.
func TestAnotherMastersPodsAreNeverADefiniteCause(t *testing.T) {
	f := plane(t, nil, nil, nil)
	f.node, f.Hostname, f.logs = "m2", "m2", nil
	f.Network.Addresses = []netip.Addr{netip.MustParseAddr("10.0.2.15")}
	for name, pod := range f.namespaces["kube-system"].pods.items {
		pod.Status.HostIP = "10.0.2.15"
		f.namespaces["kube-system"].pods.items[name] = pod
	}
	v := f.judge()
	assert.Len(t, v.causes, 3)
	assert.False(t, hopeless(v))
}
