package csr

import "nodejoin/internal/finding"

// reason is one way of not having joined: a finding, and the state that `nodes` shows for it.
type reason struct {
	*finding.Kind
	state string
}

func define(state, id, meaning string) reason {
	return reason{finding.Define(finding.Kind{ID: id, Severity: finding.Error, Meaning: meaning}), state}
}

// defineSymptom is for a reason that gives only what the API can see of a fault on the node.
func defineSymptom(state, id, meaning string) reason {
	r := define(state, id, meaning)
	r.CauseIsOnNode = true
	return r
}

// definePassing is for a symptom that a restart of the kubelet, or of its API server, also has.
func definePassing(state, id, meaning string) reason {
	r := defineSymptom(state, id, meaning)
	r.Passes = finding.WithAnyRestart
	return r
}

// The states that no finding of this package goes with.
const (
	// StateJoined is a node that is registered, has its certificates and answers.
	StateJoined = "joined"
	// stateUnknown is for when the API could not be asked.
	stateUnknown = "unknown"
)

var (
	NoRequest = defineSymptom("no_request", "csr.no_request",
		"No request has arrived under the node's name or one like it. The cause is on the node or on its way to the API.")
	abandoned = defineSymptom("no_request", "csr.abandoned",
		"A request is pending that no running kubelet can be waiting for: it is from before the kubelet started, or so old that a "+
			"kubelet would have given up on it. It is left alone. It is an error where the node has no other, and otherwise a warning.")
	WouldApprove = define("approvable", "csr.pending",
		"A request meets the approval policy and is still pending. Only a look that approves nothing, such as check mode, reports this.")
	rivalKey = define("refused", "csr.rival_key",
		"Bootstrap credentials have asked for one node's name with more than one key. A kubelet that restarts does that, and so does a "+
			"second machine. At most one key is approved. It is an error where it keeps the node from joining, and otherwise a warning.")
	NearName = define("near_name", "csr.near_name",
		"Nothing has arrived under the expected name, but a request or a Node has under a similar one: the short name for the FQDN, "+
			"other letter case, an EC2 `ip-…` name or `localhost`. A near miss is never approved.")
	RefusedRequest = define("refused", "csr.refused",
		"A request for an expected node breaks a rule of the approval policy, and is left pending. "+
			"It is an error where it keeps the node from joining, and otherwise a warning.")
	deniedRequest = define("denied", "csr.denied", "Another approver or a person has denied the node's newest request.")
	notApproved   = define("not_approved", "csr.not_approved",
		"A request is acceptable, but its approval has not gone through.")
	notSigned = define("not_signed", "csr.not_signed",
		"A request is approved, but the controller manager has not signed it, or has marked it failed.")
	awaitingNode = define("not_registered", "csr.awaiting_node",
		"A serving request has a SAN that only the Node's status could vouch for, and the Node has not registered.")
	NotRegistered = defineSymptom("not_registered", "node.not_registered",
		"The node's certificate is signed, but its kubelet has not registered a Node.")
	NameTaken = define("name_taken", "node.other_machine",
		"The host's node name is that of a live Node on another machine, as two of their addresses, machine ids and boot ids show. "+
			"The host does not count as joined, and does not get that node's entry on the roster.")
	nodeDeleted = define("deleted", "node.deleted",
		"The Node appeared and was then deleted, usually by a cloud controller that finds no instance of that name.")
	NoServingRequest = defineSymptom("no_serving_request", "csr.no_serving_request",
		"The Node is registered, its kubelet has no serving certificate that the API server trusts, and it has not asked for one.")
	NodeUnreachable = definePassing("unreachable", "node.unreachable",
		"The certificates are in order, but the API server cannot reach the kubelet.")
	NodeNotReady = definePassing("not_ready", "node.not_ready",
		"The node has joined, but its Node is not Ready, and the wait was asked to last until it is.")

	// NotOnRoster is also what diagnose says before the node has asked.
	NotOnRoster = finding.Define(finding.Kind{ID: "renewal.not_on_roster", Severity: finding.Warning,
		Meaning: "A node asks for its certificates with its own credential, but the renewal service's roster does not list it, so its requests stay pending."})
	earlierCertificate = finding.Define(finding.Kind{ID: "node.earlier_certificate", Severity: finding.Warning,
		Meaning: "A Node's name has gone to a new machine. Kubernetes cannot revoke a certificate, so the old machine's works until it ends."})
	nodeSilent = finding.Define(finding.Kind{ID: "node.not_reporting", Severity: finding.Warning, CauseIsOnNode: true,
		Meaning: "A node counts as joined, but its Ready condition is Unknown: its kubelet has stopped reporting to the API."})
)
