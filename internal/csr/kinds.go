package csr

import "nodejoin/internal/finding"

// reason is one way of not having joined: a finding, and the state that `nodes` shows for it.
type reason struct {
	finding.Kind
	state string
}

func define(state, id, meaning string) reason {
	return reason{finding.Define(finding.Kind{ID: id, Severity: finding.Error, Meaning: meaning}), state}
}

// The states that no finding goes with.
const (
	// StateJoined is a node that is registered, has its certificates and answers.
	StateJoined = "joined"
	// stateApprovable is shown in check mode, for a node with a request that would be approved.
	stateApprovable = "approvable"
	// stateUnknown is for when the API could not be asked.
	stateUnknown = "unknown"
)

var (
	noRequest = define("no_request", "csr.no_request",
		"No request has arrived under the node's name or one like it. The cause is on the node or on its way to the API.")
	nearName = define("near_name", "csr.near_name",
		"Nothing has arrived under the expected name, but a request or a Node has under a similar one: the short name for the FQDN, "+
			"other letter case, an EC2 `ip-…` name or `localhost`. A near miss is never approved.")
	refusedRequest = define("refused", "csr.refused",
		"A request for an expected node breaks a rule of the approval policy, and is left pending. "+
			"It is an error where it keeps the node from joining, and otherwise a warning.")
	deniedRequest = define("denied", "csr.denied", "Another approver or a person has denied the node's newest request.")
	notApproved   = define("not_approved", "csr.not_approved",
		"A request is acceptable, but its approval has not gone through. The evidence holds the API's error.")
	notSigned = define("not_signed", "csr.not_signed",
		"A request is approved, but the controller manager has not signed it, or has marked it failed.")
	awaitingNode = define("not_registered", "csr.awaiting_node",
		"A serving request has a SAN that only the Node's status could vouch for, and the Node has not registered.")
	notRegistered = define("not_registered", "node.not_registered",
		"The node's certificate is signed, but its kubelet has not registered a Node.")
	nodeDeleted = define("deleted", "node.deleted",
		"The Node appeared and was then deleted, usually by a cloud controller that finds no instance of that name.")
	noServingRequest = define("no_serving_request", "csr.no_serving_request",
		"The Node is registered, its kubelet has no serving certificate that the API server trusts, and it has not asked for one.")
	nodeUnreachable = define("unreachable", "node.unreachable",
		"The certificates are in order, but the API server cannot reach the kubelet. The summary holds the real error.")

	nodeSilent = finding.Define(finding.Kind{ID: "node.not_reporting", Severity: finding.Warning,
		Meaning: "A node counts as joined, but its Ready condition is Unknown: its kubelet has stopped reporting to the API."})
)
