package daemonset

import "nodejoin/internal/finding"

// These are the states of a node, beside those of packages wait and pod.
const (
	stateNoNode       = "no_node"
	stateStale        = "stale"
	stateNodeDown     = "node_down"
	stateNoPod        = "no_pod"
	stateNoAnnotation = "no_annotation"
)

var (
	nodeStale = finding.Define(finding.Kind{ID: "node.stale", Severity: finding.Error,
		Meaning: "A Node has stopped reporting, and a live one looks like the same machine under another name. Whatever waits for every Node waits for it in vain."})
	nodeDown = finding.Define(finding.Kind{ID: "node.down", Severity: finding.Error,
		Meaning: "A node's kubelet has stopped reporting, so no pod there can become ready."})
	noNode = finding.Define(finding.Kind{ID: "node.missing", Severity: finding.Error,
		Meaning: "There is no Node of a name that is waited for."})

	noDaemonSet = finding.Define(finding.Kind{ID: "daemonset.missing", Severity: finding.Error,
		Meaning: "The DaemonSet does not exist."})
	noNodes = finding.Define(finding.Kind{ID: "daemonset.no_nodes", Severity: finding.Error,
		Meaning: "The DaemonSet suits no Node, so it runs nowhere."})
	notObserved = finding.Define(finding.Kind{ID: "daemonset.not_observed", Severity: finding.Error,
		Meaning: "The DaemonSet's controller has not acted on its current generation, or does not count all its pods as available."})
	NoPod = finding.Define(finding.Kind{ID: "daemonset.no_pod", Severity: finding.Error,
		Meaning: "A node has no pod of a DaemonSet."})
	noAnnotation = finding.Define(finding.Kind{ID: "daemonset.annotation_missing", Severity: finding.Error,
		Meaning: "A node's pod is ready, but the Node does not have the annotation that shows its work is done."})
)
