package controlplane

import (
	"slices"

	"nodejoin/internal/finding"
	"nodejoin/internal/kube"
	"nodejoin/internal/pod"
)

// These are the states of a static pod, beside those of packages wait and pod.
const (
	stateOtherName = "other_name"
	stateDiscarded = "discarded"
)

var (
	portTaken = finding.Define(finding.Kind{ID: "api.port_taken", Severity: finding.Error, Explains: pod.Outage,
		Meaning: "Another program, often a load balancer on the same host, holds the port of this master's API server."})
	LoadBalancer = finding.Define(finding.Kind{ID: "api.load_balancer", Severity: finding.Error, Passes: finding.WithAnyRestart, Explains: pod.Outage,
		Meaning: "This master's own API server answers, but the address in the kubeconfig does not: the load balancer, or the way to it, is at fault."})
	etcdUnwritable = finding.Define(finding.Kind{ID: "api.etcd_unwritable", Severity: finding.Error, Explains: pod.Outage,
		Meaning: "etcd's folder on this master is read-only or full. The API server then accepts connections and hangs, or exits."})
	CertificatesExpired = finding.Define(finding.Kind{ID: "cert.control_plane_expired", Severity: finding.Error,
		Explains: slices.Concat(pod.Outage, []*finding.Kind{kube.APIUntrusted, kube.APIUnauthorized}),
		Meaning: "Certificates that this master's static pods use have expired. kubeadm's last a year, unless an upgrade renews them. " +
			"It is a warning while the control plane still works."})

	ProbeFailed = finding.Define(finding.Kind{ID: "pod.probe_failed", Severity: finding.Error, Passes: finding.WithAnyRestart, Explains: pod.Outage,
		Meaning: "A component of the control plane fails the probe in its own manifest, whatever status the API has stored for it."})
	noManifests = finding.Define(finding.Kind{ID: "pod.no_manifests", Severity: finding.Error,
		Meaning: "The host has no static pod manifest, so there is no control plane to wait for."})
	discarded = finding.Define(finding.Kind{ID: "pod.manifest_discarded", Severity: finding.Error, Explains: pod.Outage,
		Meaning: "The kubelet runs no pod for a manifest: it is not a valid pod, or is not in the kubelet's folder."})
	otherNode = finding.Define(finding.Kind{ID: "pod.other_node_name", Severity: finding.Error,
		Meaning: "This host's static pods exist, but under another node name than the one that is waited for."})
	podMissing = finding.Define(finding.Kind{ID: "pod.missing", Severity: finding.Error,
		Meaning: "A static pod's mirror pod has not appeared in the API."})
)
