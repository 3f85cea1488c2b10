package retire

import (
	"nodejoin/internal/finding"
)

func refusal(id, meaning string) *finding.Kind {
	return finding.Define(finding.Kind{ID: "retire." + id, Severity: finding.Error, Meaning: meaning})
}

var (
	unknown = refusal("unknown", "A name in `nodejoin_retire` is no host of this run and nothing that the cluster has, or it does not tell "+
		"which Node is meant. A group or a pattern is no name.")
	notThatNode = refusal("not_that_node", "The host was not shown to be the machine behind its Node or a member of etcd, "+
		"or its address seems to lead to another node than the inventory means.")
	stillUp = refusal("still_up", "Ansible cannot reach the machine, or the inventory lacks it, and its Node is not down. "+
		"Its kubelet would go on running pods, and could not be disarmed.")
	installerOwns = refusal("installer_owned", "An installer or a controller looks after this machine's etcd, its control plane or the machine itself. "+
		"The fix names what removes it.")
	lastMaster = refusal("last_master", "No other master was seen at work, so the cluster would have no API.")
	noQuorum   = refusal("no_quorum", "etcd was not seen to keep its quorum without the members that would go.")
	endpoint   = refusal("endpoint", "The address that the cluster gives to its nodes and clients leads only to a master that would go.")
	dependents = refusal("kubelets_depend", "Other kubelets reach the API only through a master that would go, or are at work and were not looked at.")
	runtimeOff = refusal("runtime_down", "Pods run on the host, and its runtime does not answer, so they could not be ended.")
	losesPods  = refusal("unmanaged_pods", "The Node has pods with no controller, which nothing would make again.")
	losesData  = refusal("local_volumes", "The Node has pods with an `emptyDir`, or bound volumes that no other Node can use.")
	budget     = refusal("budget", "A disruption budget does not let a pod go. Retire takes its own cordon back.")
	notDrained = refusal("not_drained", "A pod had not ended within `nodejoin_timeout`, or the API refused its eviction. "+
		"Retire takes its own cordon back.")
	failed = refusal("failed", "A step of the removal failed, or its result never came. Another run carries on from there.")

	wasCopy = finding.Define(finding.Kind{ID: "retire.copy", Severity: finding.Warning,
		Meaning: "The host is a copy of a node that is alive elsewhere. Only the copy is disarmed, and the Node and etcd are left alone."})
	notDisarmed = finding.Define(finding.Kind{ID: "retire.not_disarmed", Severity: finding.Warning,
		Meaning: "The node's machine could not be reached, so it keeps its keys. Kubernetes cannot revoke a certificate."})
)
