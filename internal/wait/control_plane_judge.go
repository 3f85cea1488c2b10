package wait

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	"nodejoin/internal/finding"
	"nodejoin/internal/kube"
	"nodejoin/internal/kubeletcheck"
	"nodejoin/internal/logtext"
)

const (
	stateMissing   = "missing"
	stateOtherName = "other_name"
	stateDiscarded = "discarded"

	mirrorAnnotation = "kubernetes.io/config.mirror"
)

// controlPlaneFacts is one moment of a control plane. Judging it does no I/O.
type controlPlaneFacts struct {
	localFacts
	node, server string
	namespaces   map[string]namespaceView
	// outage is set while the API cannot be asked.
	outage cause
	now    time.Time
}

func fromKubelet(state string, c finding.Finding) cause {
	return cause{state, c, c.Definite}
}

func (f controlPlaneFacts) judge() verdict {
	v := newVerdict()
	stopped, isStopped := f.Stopped()
	switch {
	case len(f.manifests) == 0:
		return v.block(cause{stateMissing, noManifests.New("", fmt.Sprintf("This host has no static pod manifest in %s.", finding.List(f.dirs)),
			"Run this on a master once its manifests are written, or set manifests_dir."), true})
	case f.node == "" && isStopped:
		return v.block(fromKubelet(stateUnknown, stopped))
	case f.node == "":
		v.findings = f.Node().Findings
		return v.block(cause{state: stateUnknown})
	case f.outage.state != "":
		return f.judgeWithoutAPI()
	}
	for _, m := range f.manifests {
		// A backup copy beside a manifest names the same pod.
		if v.states[m.mirrorName(f.node)] != stateReady {
			v.set(m.mirrorName(f.node), f.explain(m))
		}
	}
	weighCrashes(v.causes)
	return v
}

func (c cause) waitsForAnother() bool {
	return c.state == stateCrashing && len(c.Evidence) > 0 && logtext.AboutConnection(c.Evidence[len(c.Evidence)-1])
}

// weighCrashes leaves a crash definite only while the other pods are up, or are its victims: they exit for want of a
// connection, and it does not. Victims share the fate of what they wait for.
func weighCrashes(causes map[string]cause) {
	rootIsDefinite := false
	for name, c := range causes {
		for otherName, other := range causes {
			if c.state == stateCrashing && otherName != name && (c.waitsForAnother() || !other.waitsForAnother()) {
				c.definite = false
			}
		}
		causes[name], rootIsDefinite = c, rootIsDefinite || c.definite
	}
	for name, c := range causes {
		if rootIsDefinite && c.waitsForAnother() && !c.definite {
			causes[name] = cause{state: stateCrashing, definite: true}
		}
	}
}

func (f controlPlaneFacts) explain(m manifest) cause {
	view, pod := f.namespaces[m.namespace()], f.mirrorOf(m)
	exists := pod.Metadata.Annotations[mirrorAnnotation] != "" && strings.EqualFold(pod.Spec.NodeName, f.node)
	if exists && pod.Ready() && m.runs(pod) {
		return cause{}
	}
	if c, found := f.discarded(m); found {
		return c
	}
	if c, found := f.underOtherName(m); found && !exists && c.definite {
		return c
	}
	state := stateMissing
	if exists {
		state = stateNotReady
	}
	if stopped, is := f.Stopped(); is {
		return fromKubelet(state, stopped)
	}
	// A kubelet that cannot write to the API leaves its mirror pods as they were.
	for _, c := range kubeletcheck.Judge(f.Facts, f.node) {
		if c.Severity == finding.Error {
			// Until a pod shows it, the kubelet's name is a prediction.
			c.Definite = c.Definite && c.ID != "kubelet.other_name"
			return fromKubelet(state, c)
		}
	}
	name := m.mirrorName(f.node)
	switch {
	case !exists:
		return f.explainMissing(m)
	case !m.runs(pod):
		return cause{state: stateOutdated, Finding: podOutdated.New(name, fmt.Sprintf("The pod %s is still that of an earlier %s.", name, m.path),
			fmt.Sprintf("If the kubelet does not replace it, read %s.", f.Log.Where()))}
	}
	c := podFacts{
		Pod: pod, label: "The pod " + name, subject: name, warning: newestWarnings(view.warnings)[pod.Metadata.Annotations[mirrorAnnotation]], now: f.now,
		othersUp: f.lastReady(),
		lastWords: func(c kube.ContainerStatus) []string {
			for _, log := range f.logsOf(m.namespace(), name) {
				if log.Container == c.Name {
					return log.words
				}
			}
			return view.logs.of(pod)(c)
		},
	}.explain()
	if local, found := f.fromHost(m); found && c.state == stateNotReady && local.state == stateNoImage {
		return local
	}
	return c
}

// lastReady is when the newest of this host's Ready pods became so.
func (f controlPlaneFacts) lastReady() (last time.Time) {
	for _, m := range f.manifests {
		pod := f.mirrorOf(m)
		if since := pod.Status.Conditions.Find("Ready").Since; pod.Ready() && since.After(last) {
			last = since
		}
	}
	return last
}

func (f controlPlaneFacts) mirrorOf(m manifest) kube.Pod {
	if m.err != nil {
		return kube.Pod{}
	}
	return f.namespaces[m.namespace()].pods.items[m.mirrorName(f.node)]
}

func (f controlPlaneFacts) explainMissing(m manifest) cause {
	name := m.mirrorName(f.node)
	if c, found := f.fromHost(m); found {
		return c
	}
	if c, found := f.underOtherName(m); found {
		return c
	}
	if folder, _ := f.Kubelet.Flag("pod-manifest-path"); !strings.HasPrefix(m.path, strings.TrimSuffix(cmp.Or(folder.Value, "none"), "/")) {
		return cause{state: stateDiscarded, Finding: discarded.New(name,
			fmt.Sprintf("The kubelet does not read %s: its folder for static pods is %s.", m.path, cmp.Or(folder.Value, "not set")),
			"Move the manifest, or set staticPodPath (--pod-manifest-path) and restart the kubelet.")}
	}
	if f.API.Bootstrapping {
		return cause{state: stateMissing, Finding: podMissing.New(f.node,
			fmt.Sprintf("No pod of %s has appeared in the API: its kubelet has no certificate yet, so it cannot register.", f.node),
			"Approve its request, with csr_approve or join.yml.")}
	}
	summary := fmt.Sprintf("The pod %s has not appeared in the API", name)
	if len(f.logsOf(m.namespace(), name)) > 0 {
		summary += ", though it runs on the host"
	}
	if refusal, found := f.Log.Last("mirror pod", name); found && refusal.Level != 'I' {
		summary += ". The kubelet says: " + sentence(refusal.Reason())
	}
	return cause{state: stateMissing, Finding: podMissing.New(name, summary+".", fmt.Sprintf("If it is only slow, raise `timeout`; otherwise read %s.", f.Log.Where()))}
}

// underOtherName tells this host's pods from those of the other masters.
func (f controlPlaneFacts) underOtherName(m manifest) (cause, bool) {
	report := func(other, pod string, definite bool) (cause, bool) {
		source, fix := f.NameAdvice(f.node)
		if source = " (" + source + ")"; !definite {
			source, fix = "", "If the kubelet still runs under that name, restart it. If not, delete the old Node."
		}
		return cause{stateOtherName, otherNode.New(f.node,
			fmt.Sprintf("There are no control-plane pods for the node name %q: this host's pods exist under %q%s.", f.node, other, source), fix,
			"found the pod "+pod), definite}, true
	}
	if m.err != nil {
		return cause{}, false
	}
	pods := f.namespaces[m.namespace()].pods.items
	if own := f.Name(); own != "" && !strings.EqualFold(own, f.node) {
		pod := m.mirrorName(own)
		if pods[pod].Spec.NodeName != "" || len(f.logsOf(m.namespace(), pod)) > 0 {
			return report(own, pod, true)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(pods)) {
		other := pods[name].Spec.NodeName
		address, _ := netip.ParseAddr(pods[name].Status.HostIP)
		if name == m.mirrorName(other) && !strings.EqualFold(other, f.node) && len(f.logsOf(m.namespace(), m.mirrorName(f.node))) == 0 &&
			(len(f.logsOf(m.namespace(), name)) > 0 || slices.Contains(f.Network.Addresses, address)) {
			return report(other, name, false)
		}
	}
	return cause{}, false
}
