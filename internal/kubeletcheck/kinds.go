package kubeletcheck

import "nodejoin/internal/finding"

var (
	notRunning = finding.Define(finding.Kind{ID: "kubelet.not_running", Severity: finding.Error,
		Meaning: "No kubelet runs on the host. The summary quotes its last fatal line, if its log has one."})
	otherName = finding.Define(finding.Kind{ID: "kubelet.other_name", Severity: finding.Error,
		Meaning: "The kubelet runs under another name than the one that is waited for."})
	noCredential = finding.Define(finding.Kind{ID: "kubelet.no_credential", Severity: finding.Error,
		Meaning: "The kubelet has neither a kubeconfig nor a bootstrap kubeconfig that it could use."})
	unreadable = finding.Define(finding.Kind{ID: "kubelet.unreadable", Severity: finding.Unknown,
		Meaning: "The kubelet's settings or credentials could not be read, so they were not checked. It takes root."})
	credentialExpired = finding.Define(finding.Kind{ID: "kubelet.credential_expired", Severity: finding.Error,
		Meaning: "The kubelet's credential has expired, or is not valid yet by this host's clock. " +
			"It is a warning if the kubelet can still get a new one with its bootstrap credential."})
	credentialRejected = finding.Define(finding.Kind{ID: "kubelet.credential_rejected", Severity: finding.Error,
		Meaning: "The API server rejects the kubelet's credential (401), or does not let it file certificate requests."})
	credentialName = finding.Define(finding.Kind{ID: "kubelet.credential_name", Severity: finding.Error,
		Meaning: "The kubelet's certificate is for another node name than the one that it uses, if only in letter case. " +
			"The API server treats them as two nodes, and refuses its writes."})
	rotationOff = finding.Define(finding.Kind{ID: "kubelet.serving_rotation_off", Severity: finding.Warning,
		Meaning: "The kubelet signs its own serving certificate and will never ask for one. That is kubeadm's default, " +
			"and matters only where the API server or a metrics server verifies kubelets."})
	notListening = finding.Define(finding.Kind{ID: "kubelet.not_listening", Severity: finding.Error,
		Meaning: "The API server cannot reach the kubelet, and on the node nothing has the kubelet's port open."})
	apiAddress = finding.Define(finding.Kind{ID: "hosts.api_address", Severity: finding.Error,
		Meaning: "The kubelet cannot reach the API, and a line in /etc/hosts gives the API's name another address than DNS does."})
)
