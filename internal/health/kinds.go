package health

import "nodejoin/internal/finding"

var (
	WriteRefused = finding.Define(finding.Kind{ID: "api.write_refused", Severity: finding.Error,
		Meaning: "The API refuses a dry-run write of a Node, a Lease or a pod. " +
			"It is a warning where the refusal may be meant for that one request, where a webhook that has no server guards only other writes, " +
			"and in `join` if it holds up no node of the run."})
	NoHeartbeats = finding.Define(finding.Kind{ID: "api.no_heartbeats", Severity: finding.Error, Passes: finding.WithAnyRestart,
		Meaning: "The Lease of every Node is stale, whatever the Nodes' status says. The API can be read, but the kubelets cannot write to it."})
	NoLeader = finding.Define(finding.Kind{ID: "api.no_leader", Severity: finding.Error, Passes: finding.WithAnyRestart,
		Meaning: "The controller manager or the scheduler elects a leader, and none has renewed its Lease for a minute."})
	notLookedAt = finding.Define(finding.Kind{ID: "api.not_looked_at", Severity: finding.Unknown,
		Meaning: "The credential lacks a right that some invariants need, so it is not known whether they hold."})
	noNodes = finding.Define(finding.Kind{ID: "node.none", Severity: finding.Error,
		Meaning: "The cluster has no Node, so nothing can run on it."})
	leaseStale = finding.Define(finding.Kind{ID: "node.lease_stale", Severity: finding.Error, Passes: finding.WithAnyRestart,
		Meaning: "A kubelet has stopped renewing its Node's Lease, or has never made one. The Node may still say that it is Ready."})
	unhealthy = finding.Define(finding.Kind{ID: "node.unhealthy", Severity: finding.Error,
		Meaning: "For two minutes a Node has not been Ready, has had no network, has been short of a resource, or has waited for its " +
			"cloud controller. Only `cluster_health` reports it, since `diagnose` asks the host why."})
	staleTaint = finding.Define(finding.Kind{ID: "node.stale_taint", Severity: finding.Error,
		Meaning: "A Node keeps a taint that stands for a condition which it does not have, so no pod is scheduled on it."})
	noAddress = finding.Define(finding.Kind{ID: "node.no_address", Severity: finding.Error,
		Meaning: "A Node's status has no IP address, so neither the API server nor other nodes can reach it."})
	noRange = finding.Define(finding.Kind{ID: "node.no_pod_range", Severity: finding.Error,
		Meaning: "Other Nodes have a range of addresses for their pods, and this one has none. Most network plugins cannot start without it."})
	podNotReady = finding.Define(finding.Kind{ID: "daemonset.pod_not_ready", Severity: finding.Error,
		Meaning: "The pod of the network plugin, the proxy or DNS on a node keeps failing, or has not been ready for two minutes."})
	noDNS = finding.Define(finding.Kind{ID: "service.dns_down", Severity: finding.Error,
		Meaning: "The Service of the cluster's DNS has no ready endpoint, so pods cannot resolve names."})
)
