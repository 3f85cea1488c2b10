package wait

import "nodejoin/internal/finding"

func define(id, meaning string) finding.Kind {
	return finding.Define(finding.Kind{ID: id, Severity: finding.Error, Meaning: meaning})
}

var (
	portTaken = define("api.port_taken",
		"Another program, often a load balancer on the same host, holds the port of this master's API server.")
	loadBalancer = define("api.load_balancer",
		"This master's own API server answers, but the address in the kubeconfig does not: the load balancer, or the way to it, is at fault.")

	nodeStale = define("node.stale",
		"A Node has stopped reporting, and a live one looks like the same machine under another name. Whatever waits for every Node waits for it in vain.")
	nodeDown = define("node.down", "A node's kubelet has stopped reporting, so no pod there can become ready.")
	noNode   = define("node.missing", "There is no Node of a name that is waited for. The summary says if it was deleted, or if one has a similar name.")

	noManifests = define("pod.no_manifests", "The host has no static pod manifest, so there is no control plane to wait for.")
	discarded   = define("pod.manifest_discarded", "The kubelet runs no pod for a manifest: it is not a valid pod, or is not in the kubelet's folder.")
	otherNode   = define("pod.other_node_name", "This host's static pods exist, but under another node name than the one that is waited for.")
	podMissing  = define("pod.missing", "A static pod's mirror pod has not appeared in the API.")
	podOutdated = define("pod.outdated", "The pod is from an earlier version of its manifest or DaemonSet, and has not been replaced.")
	podCrashing = define("pod.crashing", "A container keeps exiting. The summary quotes its last line, and the evidence a few more.")
	podImage    = define("pod.image_missing", "An image is not on the host and cannot be pulled. It may be the runtime's own pause image.")
	podNotReady = define("pod.not_ready", "A pod is not Ready, for none of the other reasons. The summary has its state and its last warning.")

	noDaemonSet  = define("daemonset.missing", "The DaemonSet does not exist.")
	noNodes      = define("daemonset.no_nodes", "The DaemonSet suits no Node, so it runs nowhere.")
	notObserved  = define("daemonset.not_observed", "The DaemonSet's controller has not acted on its current generation, or does not count all its pods as available.")
	noPod        = define("daemonset.no_pod", "A node has no pod of the DaemonSet. The summary quotes the event that refused it, or the selector or taint that rules the node out.")
	noAnnotation = define("daemonset.annotation_missing", "A node's pod is ready, but the Node does not have the annotation that shows its work is done.")

	noService   = define("service.missing", "The Service does not exist, or has no port that matches the URL.")
	noEndpoints = define("service.no_endpoints", "Nothing stands behind the Service.")
	unresolved  = define("service.unresolved", "The URL's name does not resolve on this host. That says nothing against the service, whose endpoints are probed by address.")
	unreachable = define("service.unreachable", "The URL or an endpoint gives no HTTP answer: refused, filtered, or a certificate that `url_ca_cert` does not vouch for.")
	unhealthy   = define("service.unhealthy", "The URL or an endpoint answers its health check with an error. The summary quotes the failing `[-]` lines.")
)
