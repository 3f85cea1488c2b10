package kubeletcheck

import (
	"nodejoin/internal/finding"
)

// The kubelet's own process and settings.
var (
	NotRunning = finding.Define(finding.Kind{ID: "kubelet.not_running", Severity: finding.Error, Passes: finding.WithOwnRestart,
		Meaning: "No kubelet runs on the host, for none of the other reasons."})
	masked = finding.Define(finding.Kind{ID: "kubelet.masked", Severity: finding.Error,
		Meaning: "The kubelet's unit is masked, so systemd refuses to start it. It is a warning while the kubelet still runs."})
	disabled = finding.Define(finding.Kind{ID: "kubelet.disabled", Severity: finding.Warning,
		Meaning: "The kubelet runs, but its unit is not enabled, so the node will not come back after a reboot."})
	NotJoined = finding.Define(finding.Kind{ID: "kubelet.not_joined", Severity: finding.Error,
		Meaning: "kubeadm's kubelet is installed, but has neither settings nor a credential: the host has never joined a cluster, or was reset."})
	fileMissing = finding.Define(finding.Kind{ID: "kubelet.file_missing", Severity: finding.Error, BitesAtRestart: true,
		Meaning: "A program or file that the kubelet's unit or settings name does not exist, or the program is not executable. " +
			"It is a warning while a running kubelet does without the file."})
	resolvConfMissing = finding.Define(finding.Kind{ID: "kubelet.resolv_conf_missing", Severity: finding.Error, Impact: finding.StopsPods,
		Meaning: "The resolver file that the kubelet gives to pods does not exist, so no pod can start. Often systemd-resolved was turned off."})
	ConfigInvalid = finding.Define(finding.Kind{ID: "kubelet.config_invalid", Severity: finding.Error,
		Meaning: "The kubelet exits because it cannot parse its configuration file, or refuses a value in it."})
	unknownFlag = finding.Define(finding.Kind{ID: "kubelet.unknown_flag", Severity: finding.Error,
		Meaning: "The kubelet exits because it is given a flag that it does not have, usually one that an upgrade has removed."})
	settingRefused = finding.Define(finding.Kind{ID: "kubelet.setting_refused", Severity: finding.Error,
		Meaning: "The kubelet exits with an error that names one of its flags, feature gates or labels."})
	portTaken = finding.Define(finding.Kind{ID: "kubelet.port_taken", Severity: finding.Error,
		Meaning: "The kubelet exits because another program holds its port."})
	staleCheckpoint = finding.Define(finding.Kind{ID: "kubelet.stale_checkpoint", Severity: finding.Error,
		Meaning: "The kubelet exits because the saved state of one of its managers, such as that of CPUs, is damaged or was made for other settings or hardware."})
	foreignNodeIP = finding.Define(finding.Kind{ID: "kubelet.node_ip", Severity: finding.Error,
		Meaning: "The kubelet's `--node-ip` is on none of the host's interfaces, so the kubelet cannot report the node's addresses."})
	RotationOff = finding.Define(finding.Kind{ID: "kubelet.serving_rotation_off", Severity: finding.Warning,
		Meaning: "The kubelet signs its own serving certificate and will never ask for one, and something verifies kubelets, as metrics-server does. " +
			"Self-signed certificates are kubeadm's default, so nothing is reported where nothing verifies them."})
	notListening = finding.Define(finding.Kind{ID: "kubelet.not_listening", Severity: finding.Error, Passes: finding.WithOwnRestart,
		Meaning: "The API server cannot reach the kubelet, and on the node nothing has the kubelet's port open."})
	unreadable = finding.Define(finding.Kind{ID: "kubelet.unreadable", Severity: finding.Unknown,
		Meaning: "The kubelet's settings, credentials or Node could not be read, so they were not checked. It is an error for a credential."})
)

// The kubelet's name, its credential, and its way to the API.
var (
	OtherName = finding.Define(finding.Kind{ID: "kubelet.other_name", Severity: finding.Error,
		Meaning: "The kubelet runs under another name than the one that is waited for."})
	Renamed = finding.Define(finding.Kind{ID: "kubelet.renamed", Severity: finding.Warning, BitesAtRestart: true,
		Meaning: "The host's name has changed since its kubelet started. The node works until the kubelet restarts or the host reboots. " +
			"The kubelet then takes the new name, for which it has no certificate."})
	CredentialName = finding.Define(finding.Kind{ID: "kubelet.credential_name", Severity: finding.Error,
		Meaning: "The kubelet's certificate is for another node name than the one that it uses, if only in letter case. " +
			"The API server treats them as two nodes, and refuses its writes."})
	noCredential = finding.Define(finding.Kind{ID: "kubelet.no_credential", Severity: finding.Error,
		Meaning: "The kubelet has neither a kubeconfig nor a bootstrap kubeconfig that it could use."})
	CredentialExpired = finding.Define(finding.Kind{ID: "kubelet.credential_expired", Severity: finding.Error,
		Meaning: "The kubelet's credential has expired, or is not valid yet by this host's clock. " +
			"A kubelet whose bootstrap credential still works asks for a new one, and that request needs approval."})
	CredentialRejected = finding.Define(finding.Kind{ID: "kubelet.credential_rejected", Severity: finding.Error,
		Meaning: "The API server rejects the kubelet's credential (401), or does not let it file certificate requests."})
	OtherCluster = finding.Define(finding.Kind{ID: "kubelet.other_cluster", Severity: finding.Error, TellsWhose: true,
		Meaning: "The API server's CA has the same name as the one that the kubelet trusts, but another key. The cluster was installed " +
			"again, and the node still has the files of the earlier one."})
	apiIsSelf = finding.Define(finding.Kind{ID: "kubelet.api_is_self", Severity: finding.Error,
		Meaning: "The API's address in the kubelet's kubeconfig is this worker's own. The master has advertised an address that every " +
			"machine has, such as 10.0.2.15 on Vagrant's NAT interface."})
	apiAddress = finding.Define(finding.Kind{ID: "hosts.api_address", Severity: finding.Error,
		Meaning: "The kubelet cannot reach the API, and a line in /etc/hosts gives the API's name another address than DNS does."})
	nodeDeleted = finding.Define(finding.Kind{ID: "kubelet.node_deleted", Severity: finding.Error,
		Meaning: "The kubelet's Node was deleted while the kubelet ran. A kubelet registers only when it starts."})
)

var (
	noSandbox = finding.Define(finding.Kind{ID: "pod.no_sandbox", Severity: finding.Error, Impact: finding.StopsPods,
		Meaning: "The runtime cannot set up a pod on this node, for none of the other reasons."})
	pressure = finding.Define(finding.Kind{ID: "node.pressure", Severity: finding.Error, Impact: finding.StopsPods,
		Meaning: "The kubelet reports that the node is short of disk space, memory or process ids. It evicts pods and takes no new ones."})
	cloudTaint = finding.Define(finding.Kind{ID: "node.cloud_taint", Severity: finding.Error, Impact: finding.StopsPods,
		Meaning: "The Node has the taint `node.cloudprovider.kubernetes.io/uninitialized`, which keeps pods off it until a " +
			"cloud-controller-manager has found its instance."})
	cordoned = finding.Define(finding.Kind{ID: "node.cordoned", Severity: finding.Warning,
		Meaning: "A worker is marked unschedulable, as `kubectl drain` leaves it, so it gets no new pods."})
	notReady = finding.Define(finding.Kind{ID: "kubelet.not_ready", Severity: finding.Error, Impact: finding.StopsPods,
		Meaning: "The Node is not Ready or its network is unavailable, and the host shows no known cause."})
	repeatedError = finding.Define(finding.Kind{ID: "kubelet.repeated_error", Severity: finding.Warning,
		Meaning: "The running kubelet keeps logging an error that nodejoin does not know. It is quoted as it is, and may be harmless."})
)
