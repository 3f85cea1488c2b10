package wait

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"nodejoin/internal/finding"
	"nodejoin/internal/kube"
	"nodejoin/internal/patience"
)

const (
	stateNoPod        = "no_pod"
	stateNoAnnotation = "no_annotation"

	templateGeneration    = "deprecated.daemonset.template.generation"
	podTemplateGeneration = "pod-template-generation"
)

// DaemonSet waits for a DaemonSet's current pods.
type DaemonSet struct {
	Config
	Client          *kube.Client
	Namespace, Name string
	// Nodes is empty for every node that the DaemonSet should run on.
	Nodes []string
	// Annotation is KEY or KEY=VALUE, or empty.
	Annotation string
}

// daemonSetFacts is one moment of a DaemonSet. Judging it does no I/O.
type daemonSetFacts struct {
	DaemonSet
	sets       *collection[kube.DaemonSet]
	pods       *collection[kube.Pod]
	nodes      *collection[kube.Node]
	events     *collection[kube.Report]
	logs       podLogs
	began, now time.Time

	// judge fills in the rest.
	set      kube.DaemonSet
	podOn    map[string]kube.Pod
	warnings map[string]kube.Report
	kin      kinship
	// unplaced holds, by node, why a controller from before 1.12 found no room there. It leaves such a node out of its count.
	unplaced map[string]kube.Report
}

// Wait waits.
func (d DaemonSet) Wait(ctx context.Context) (Outcome, error) {
	b := newBoard(ctx)
	f := daemonSetFacts{
		DaemonSet: d, began: time.Now(),
		sets:   watch[kube.DaemonSet](b, d.Client, namespaced("/apis/apps/v1", d.Namespace, "daemonsets"), "", required),
		pods:   watch[kube.Pod](b, d.Client, namespaced("/api/v1", d.Namespace, "pods"), "", required),
		nodes:  watch[kube.Node](b, d.Client, "/api/v1/nodes", "", required),
		events: watchWarnings(b, d.Client, d.Namespace),
	}
	f.logs = followLogs(b, d.Client, f.pods, func(pod kube.Pod) bool {
		return ownedBy(pod, f.sets.items[d.Name]) && (len(d.Nodes) == 0 || slices.Contains(d.Nodes, nodeOf(pod)))
	}, f.sets.looked)
	return b.await(d.Config, d.Client, "node", func() verdict {
		if err := cmp.Or(f.sets.err, f.pods.err, f.nodes.err); err != nil {
			return d.unknownNodes().block(apiFailure(d.Client, err))
		}
		f.now = time.Now()
		return f.judge()
	})
}

func (d DaemonSet) unknownNodes() verdict {
	v := newVerdict()
	for _, node := range d.Nodes {
		v.states[node] = stateUnknown
	}
	return v
}

func (d DaemonSet) title() string { return d.Namespace + "/" + d.Name }

func ownedBy(pod kube.Pod, set kube.DaemonSet) bool {
	for _, owner := range pod.Metadata.OwnerReferences {
		if owner.UID == set.Metadata.UID {
			return true
		}
	}
	return false
}

func (f daemonSetFacts) judge() verdict {
	var exists bool
	if f.set, exists = f.sets.items[f.Name]; !exists {
		return f.unknownNodes().block(cause{state: stateMissing, Finding: noDaemonSet.New(f.title(), absence("DaemonSet", f.Namespace, f.Name, f.sets),
			"Create it, or correct `namespace` and `name`.")})
	}
	status := f.set.Status
	const checkController = "Check that the controller manager runs, and read its log."
	f.warnings, f.kin, f.podOn = newestWarnings(f.events), newKinship(f.nodes), map[string]kube.Pod{}
	// A controller that cannot create pods may not get as far as writing its status.
	observed := status.ObservedGeneration >= f.set.Metadata.Generation
	if !observed && f.refusal().Message == "" {
		return f.unknownNodes().block(cause{state: stateOutdated, Finding: notObserved.New(f.title(),
			fmt.Sprintf("The DaemonSet %s is at generation %d, but its controller has seen only %d.", f.title(), f.set.Metadata.Generation, status.ObservedGeneration),
			checkController)})
	}
	for _, pod := range f.pods.items {
		if old, twice := f.podOn[nodeOf(pod)]; ownedBy(pod, f.set) && (!twice || pod.Metadata.CreationTimestamp.After(old.Metadata.CreationTimestamp) ||
			!old.Metadata.DeletionTimestamp.IsZero()) {
			f.podOn[nodeOf(pod)] = pod
		}
	}
	f.unplaced = map[string]kube.Report{}
	for _, e := range f.events.items {
		if quoted := strings.Split(e.Message, `"`); e.About.UID == f.set.Metadata.UID && e.Reason == "FailedPlacement" && len(quoted) > 2 {
			f.unplaced[quoted[1]] = e
		}
	}
	v := newVerdict()
	for _, name := range f.expected(observed) {
		v.set(name, f.explain(name))
	}
	switch {
	case len(v.causes) > 0:
	case len(v.states) == 0:
		why := "the cluster has no Node"
		if names := slices.Sorted(maps.Keys(f.nodes.items)); len(names) > 0 {
			why = fmt.Sprintf("on %s, %s", names[0], cmp.Or(rulesOut(f.set.Spec.Template.Spec, f.nodes.items[names[0]]), "its controller wants none"))
		}
		v.block(cause{state: stateNoPod, Finding: noNodes.New(f.title(), fmt.Sprintf("The DaemonSet %s runs on no node: %s.", f.title(), why),
			"Join or label the nodes, or correct its nodeSelector and tolerations.")})
	case !observed || len(f.Nodes) == 0 && min(status.Available, status.Updated) < status.Desired:
		v.block(cause{state: stateNotReady, Finding: notObserved.New(f.title(),
			fmt.Sprintf("The controller of %s wants %d pods, and counts %d as up to date and %d as available.", f.title(), status.Desired, status.Updated, status.Available),
			checkController)})
	}
	return v
}

// absence says that an object is not there, and what is.
func absence[T kube.Object](kind, namespace, name string, all *collection[T]) string {
	switch {
	case all.deleted[name]:
		return fmt.Sprintf("The %s %s/%s was there, and was then deleted.", kind, namespace, name)
	case len(all.items) > 0:
		return fmt.Sprintf("There is no %s %s/%s; that namespace has %s.", kind, namespace, name, finding.List(slices.Sorted(maps.Keys(all.items))))
	}
	return fmt.Sprintf("There is no %s %s/%s, nor any other in that namespace.", kind, namespace, name)
}

// expected lets the controller's count decide whether any pod is missing: it knows rules that we do not, such as a project's node selector.
func (f daemonSetFacts) expected(observed bool) []string {
	if len(f.Nodes) > 0 {
		return f.Nodes
	}
	var with, without []string
	for name, node := range f.nodes.items {
		pod, has := f.podOn[name]
		suits := rulesOut(f.set.Spec.Template.Spec, node) == ""
		if has && (suits || pod.Metadata.DeletionTimestamp.IsZero()) {
			with = append(with, name)
		} else if suits {
			without = append(without, name)
		}
	}
	if observed && len(with) >= f.set.Status.Desired {
		without = slices.DeleteFunc(without, func(name string) bool { return f.unplaced[name].Message == "" })
	}
	return append(with, without...)
}

func (f daemonSetFacts) explain(name string) cause {
	node, registered := f.nodes.items[name]
	if !registered {
		return f.kin.explainAbsent(name, f.Nodes)
	}
	if node.Ready() == "Unknown" {
		return f.kin.explainSilent(node)
	}
	pod, has := f.podOn[name]
	if !has {
		return f.explainNoPod(node)
	}
	label := fmt.Sprintf("On %s, the pod %s", name, pod.Metadata.Name)
	// After a rollback a pod can be up to date under an old number, which only the controller's count shows.
	if generation := f.set.Metadata.Annotations[templateGeneration]; pod.Metadata.Labels[podTemplateGeneration] != generation && f.set.Status.Updated < f.set.Status.Desired {
		fix := "The rollout goes on only as the new pods on other nodes become ready."
		if f.set.Spec.UpdateStrategy.Type == "OnDelete" {
			fix = fmt.Sprintf("The update strategy is OnDelete: run `kubectl -n %s delete pod %s`.", f.Namespace, pod.Metadata.Name)
		}
		return cause{state: stateOutdated, Finding: podOutdated.New(name, fmt.Sprintf("%s is from an earlier generation of %s.", label, f.title()), fix)}
	}
	if !pod.Ready() {
		return podFacts{Pod: pod, label: label, subject: name, warning: f.warnings[pod.Metadata.UID], lastWords: f.logs.of(pod), now: f.now}.explain()
	}
	key, want, exact := strings.Cut(f.Annotation, "=")
	if got, has := node.Metadata.Annotations[key]; key != "" && (!has || exact && got != want) {
		return cause{state: stateNoAnnotation, Finding: noAnnotation.New(name, fmt.Sprintf("%s is ready, but the Node does not have the annotation %s.", label, f.Annotation),
			fmt.Sprintf("If it is only slow, raise `timeout`; otherwise read `kubectl -n %s logs %s`.", f.Namespace, pod.Metadata.Name))}
	}
	return cause{}
}

// refusal is the controller's last word on why it could not create a pod.
func (f daemonSetFacts) refusal() kube.Report {
	if e := f.warnings[f.set.Metadata.UID]; e.Reason == "FailedCreate" {
		return e
	}
	return kube.Report{}
}

func (f daemonSetFacts) explainNoPod(node kube.Node) cause {
	name := node.Metadata.Name
	start := fmt.Sprintf("%s has no pod of %s", name, f.title())
	if why := rulesOut(f.set.Spec.Template.Spec, node); why != "" {
		return cause{state: stateNoPod, Finding: noPod.New(name, fmt.Sprintf("%s: %s.", start, why), "Change the Node or the DaemonSet, or leave the node out of `nodes`.")}
	}
	symptom := ""
	if ready := node.Status.Conditions.Find("Ready"); ready.Status == "False" {
		symptom = "the Node is not Ready, which may only follow from this: " + sentence(ready.Message)
	}
	refusal := f.refusal()
	if e, found := f.unplaced[name]; found {
		refusal = e
	}
	if refusal.Message == "" {
		return cause{state: stateNoPod, Finding: noPod.New(name, start+", and no event says why.",
			"Check that the controller manager runs, and the namespace's node selector.", symptom)}
	}
	fix := "Correct what refuses it; the controller then tries again by itself."
	if strings.Contains(refusal.Message, "security context constraint") {
		fix = "Grant its service account a security context constraint that admits it (`oc adm policy add-scc-to-user`), or repair that constraint."
	}
	// An old refusal may be cured already, with the controller yet to try again. Quotas and service accounts settle by themselves.
	definite := strings.Contains(refusal.Message, "is forbidden") && refusal.LastSeen.After(f.began.Add(-patience.Grace)) &&
		!strings.Contains(refusal.Message, "quota") && !strings.Contains(refusal.Message, "service account")
	return cause{stateNoPod, noPod.New(name, fmt.Sprintf("%s: %s.", start, sentence(refusal.Message)), fix,
		fmt.Sprintf("event %s, %s", refusal.Reason, finding.Plural(max(refusal.Count, 1), "time")), symptom), definite}
}
