package inventory

import (
	"slices"

	"nodejoin/internal/facts"
)

// Job is one of the playbooks. `make docs` writes the roles' argument specs, the plugin's tables and the manual's index
// from Jobs and Declared.
type Job struct {
	Name string
	// Summary is empty for a job that has no role.
	Summary string
	// Plays holds the roles of the hosts that it works on.
	Plays []string
	// NeedsAPI means that the controller talks to the API if no master can.
	NeedsAPI bool
	Changes  bool
}

var (
	kubelets = []string{facts.Master, facts.Node}
	withEtcd = []string{facts.Master, facts.Node, facts.Etcd}
)

var Jobs = []Job{
	{Name: "preflight", Summary: "Find what would stop an install", Plays: append(slices.Clone(withEtcd), facts.LoadBalancer)},
	{Name: "join", Summary: "Approve the certificates of nodes that an installer has started", Plays: kubelets, NeedsAPI: true, Changes: true},
	{Name: "enroll", Summary: "Add or recover nodes with no bootstrap token", Plays: kubelets, NeedsAPI: true, Changes: true},
	{Name: "diagnose", Summary: "Say why a node or the cluster does not work", Plays: withEtcd, NeedsAPI: true},
	{Name: "certificates", Summary: "List every certificate, and say what will renew it", Plays: kubelets, NeedsAPI: true},
	{Name: "renewals", Summary: "Keep the kubelets' certificates renewed", Plays: kubelets, NeedsAPI: true, Changes: true},
	{Name: "repair", Summary: "Mend what is proven safe to mend, and say what is left", Plays: withEtcd, NeedsAPI: true, Changes: true},
	{Name: "retire", Summary: "Take nodes out of the cluster", Plays: kubelets, NeedsAPI: true, Changes: true},
	{Name: "wait_control_plane", Plays: []string{facts.Master}},
	{Name: "node_names", Plays: kubelets},
}

// Scope says whose a variable's value is, and when it is needed.
type Scope int

const (
	OfHost Scope = iota
	// OfCluster has one value for a whole run. One that only some hosts set holds for all.
	OfCluster
	// OfRun is like OfCluster, and is needed before the hosts' variables have been brought together.
	OfRun
)

// Variable is one of nodejoin's own variables.
type Variable struct {
	Name string
	// Type is Ansible's.
	Type  string
	Scope Scope
	// Jobs is nil if every job reads it.
	Jobs []string
	// Default is the value that holds if it is not set. Otherwise says the same in words, where no one value does.
	Default   any
	Otherwise string
	Meaning   string
}

func (v Variable) IsReadBy(job string) bool { return v.Jobs == nil || slices.Contains(v.Jobs, job) }

var (
	approving = []string{"join", "enroll", "diagnose", "repair"}
	rostering = []string{"join", "enroll", "diagnose", "renewals", "repair"}
	checking  = []string{"preflight", "enroll", "diagnose", "repair"}
	judging   = []string{"preflight", "join", "enroll", "diagnose", "repair"}
)

func only(jobs ...string) []string { return jobs }

func allBut(name string) (jobs []string) {
	for _, job := range Jobs {
		if job.Name != name {
			jobs = append(jobs, job.Name)
		}
	}
	return jobs
}

// Declared lists the variables in alphabetical order.
var Declared = []Variable{
	{Name: "nodejoin_accept_loss", Type: "list", Scope: OfCluster, Jobs: only("retire"),
		Meaning: "What may be lost: some of `pods`, `volumes` and `kubelets`."},
	{Name: "nodejoin_api_host", Type: "str", Scope: OfRun, Otherwise: "the first master whose credential works, or else the controller",
		Meaning: "The host that talks to the API."},
	{Name: "nodejoin_api_name", Type: "str", Jobs: checking, Otherwise: "`openshift_master_cluster_hostname` or `loadbalancer_apiserver.address`",
		Meaning: "The name or IP by which nodes reach the API."},
	{Name: "nodejoin_api_port", Type: "int", Jobs: checking, Otherwise: "`openshift_master_api_port` or `kube_apiserver_port`",
		Meaning: "The API server's port."},
	{Name: "nodejoin_ca_file", Type: "str", Jobs: only("renewals"), Otherwise: "kubeadm's, kubespray's or OpenShift 3's",
		Meaning: "The master's file of CAs that the API's certificate chains to."},
	{Name: "nodejoin_ca_hash", Type: "str", Scope: OfRun,
		Meaning: "The hash that the cluster's CA must have: `sha256:` and 64 hex digits, as kubeadm prints it."},
	{Name: "nodejoin_cache", Type: "bool", Default: true,
		Meaning: "Whether to keep the binary on the host."},
	{Name: "nodejoin_check_ports", Type: "bool", Jobs: only("preflight"), Default: true,
		Meaning: "Whether to test the paths between hosts."},
	{Name: "nodejoin_cloud_provider", Type: "str", Otherwise: "`openshift_cloudprovider_kind`, or kubespray's `cloud_provider`",
		Meaning: "The kubelet's cloud provider: `aws`, `azure`, `gce`, `openstack`, `vsphere`, `external` or `none`. Without one, no metadata is read."},
	{Name: "nodejoin_cluster_domain", Type: "str", Jobs: checking, Otherwise: "kubespray's `dns_domain` or `cluster_name`, then `cluster.local`",
		Meaning: "The cluster's DNS domain."},
	{Name: "nodejoin_context", Type: "str", Scope: OfRun, Otherwise: "the current one",
		Meaning: "The kubeconfig's context."},
	{Name: "nodejoin_cri_socket", Type: "str", Jobs: checking, Otherwise: "the one socket that speaks CRI",
		Meaning: "The runtime of a new host. It is needed if the host has several."},
	{Name: "nodejoin_daemonsets", Type: "list", Scope: OfCluster, Jobs: only("diagnose", "repair"),
		Otherwise: "OpenShift 3's `sync` and `sdn`, if they exist",
		Meaning:   "The DaemonSets to look at, each as `{namespace, name, node_annotation}`. One with `optional: true` need not exist."},
	{Name: "nodejoin_extra_requestors", Type: "list", Jobs: approving,
		Meaning: "More users that may bootstrap this node. Write a group as `group:NAME`."},
	{Name: "nodejoin_extra_sans", Type: "list", Jobs: rostering,
		Meaning: "More names and IPs that this node's serving certificate may hold."},
	{Name: "nodejoin_fail_fast", Type: "bool", Scope: OfRun, Jobs: only("join", "enroll", "wait_control_plane"), Default: true,
		Meaning: "Whether to give up a wait once every cause is definite."},
	{Name: "nodejoin_fail_on", Type: "str", Scope: OfCluster, Jobs: allBut("retire"), Default: "error",
		Meaning: "The least severity that fails a host. `warning` includes what could not be checked. `never` fails none, unless the whole run is refused."},
	{Name: "nodejoin_hosts", Type: "list", Scope: OfCluster, Otherwise: "the hosts whose roles the job works on",
		Meaning: "The hosts to work on, whatever their groups. Give it with `-e`."},
	{Name: "nodejoin_ignore", Type: "list", Jobs: allBut("retire"),
		Meaning: "The ids of findings to leave out, which `repair` then does not mend. No refusal can be ignored."},
	{Name: "nodejoin_installer_release", Type: "str", Scope: OfCluster, Jobs: only("preflight"), Otherwise: "`openshift_release`",
		Meaning: "The release of openshift-ansible. Only the drop-in reads it."},
	{Name: "nodejoin_kubeadm_ignore_preflight_errors", Type: "list", Jobs: only("preflight", "enroll"),
		Meaning: "Checks of `kubeadm join` that may fail, such as `[Swap]`. With `SystemVerification`, a kernel that kubeadm refuses is not reported."},
	{Name: "nodejoin_kubeadm_patches", Type: "str", Jobs: only("enroll"),
		Meaning: "A folder on a new host, for `kubeadm join --patches`."},
	{Name: "nodejoin_kubeconfig", Type: "str", Scope: OfRun, Otherwise: "`openshift_kubeconfig_path`, then the usual places",
		Meaning: "A kubeconfig on the host that talks to the API. Where masters ask about their own pods, each reads it on its own disk."},
	{Name: "nodejoin_kubelet_args", Type: "dict", Jobs: only("enroll"),
		Meaning: "Flags for a new host's kubelet, without dashes, such as `{max-pods: 200}`."},
	{Name: "nodejoin_kubelet_version", Type: "str", Jobs: checking, Otherwise: "`kube_version`, then the installed kubelet's",
		Meaning: "The kubelet's version, which decides the limits of a search list, and whether IMDSv2 will do."},
	{Name: "nodejoin_listen_seconds", Type: "int", Jobs: only("preflight"), Otherwise: "120, plus 5 for each host",
		Meaning: "The longest that a listener lasts."},
	{Name: "nodejoin_load_balancer_port", Type: "int", Jobs: checking, Otherwise: "`loadbalancer_apiserver.port`, then the API's port",
		Meaning: "The port that goes with the API's name."},
	{Name: "nodejoin_manifests_dir", Type: "str", Jobs: only("join", "enroll", "diagnose", "repair", "wait_control_plane"), Otherwise: "the kubelet's",
		Meaning: "The folder of a master's static pods."},
	{Name: "nodejoin_metadata_url", Type: "str", Otherwise: "the provider's",
		Meaning: "The base URL of the cloud's metadata."},
	{Name: "nodejoin_metrics_port", Type: "int", Jobs: only("enroll", "renewals"),
		Meaning: "The port of 127.0.0.1 at which the renewal service serves `/metrics` and `/healthz`. It must be 1024 or more."},
	{Name: "nodejoin_name_override", Type: "str",
		Otherwise: "`openshift_kubelet_name_override` or `kube_override_hostname`, and on kubespray outside AWS the inventory name",
		Meaning:   "The kubelet's `--hostname-override`, and so the name under which a new host joins."},
	{Name: "nodejoin_names", Type: "list", Jobs: checking,
		Meaning: "More names that must resolve, each a name or `{name, addresses}`."},
	{Name: "nodejoin_network_plugin", Type: "str", Scope: OfCluster, Jobs: judging,
		Otherwise: "`kube_network_plugin`, openshift-ansible's choice, then the hosts' CNI settings",
		Meaning:   "The network plugin: `flannel`, `calico`, `cilium`, `openshift-sdn` or `ovn-kubernetes`."},
	{Name: "nodejoin_node_ip", Type: "list",
		Otherwise: "kubespray's `ip`, for the checks also `openshift_ip` or `etcd_ip`, then the kubelet's choice",
		Meaning:   "The address of the kubelet and etcd, or one of each family. A new host gets it as `--node-ip`."},
	{Name: "nodejoin_node_labels", Type: "dict", Jobs: only("enroll"),
		Meaning: "The Node's labels. Those that a kubelet may not set, such as roles, are set through the API. " +
			"A Node that has joined gets them too, and loses none."},
	{Name: "nodejoin_node_name", Type: "str", Jobs: only("wait_control_plane"), Otherwise: "the kubelet's",
		Meaning: "The node name that a master's static pods must have."},
	{Name: "nodejoin_node_taints", Type: "list", Jobs: only("enroll"),
		Meaning: "Taints as `key=value:Effect`, which a new Node has from its first moment. One that has joined keeps its own. " +
			"A master also gets kubeadm's taint."},
	{Name: "nodejoin_platform", Type: "str", Scope: OfRun, Otherwise: "what the inventory and the hosts show",
		Meaning: "The platform: `openshift3`, `openshift4`, `kubernetes` or `auto`."},
	{Name: "nodejoin_pod_network", Type: "list", Scope: OfCluster, Jobs: judging,
		Otherwise: "`kube_pods_subnet` or `osm_cluster_network_cidr`, then the live cluster's",
		Meaning:   "The pod network, or a list of them."},
	{Name: "nodejoin_port_timeout", Type: "int", Jobs: only("preflight"), Default: 4,
		Meaning: "Seconds to wait for a port."},
	{Name: "nodejoin_public_names", Type: "list", Jobs: checking,
		Otherwise: "`openshift_master_cluster_public_hostname`, and `*.` before `openshift_master_default_subdomain`",
		Meaning:   "Names that should resolve."},
	{Name: "nodejoin_rejoin", Type: "bool", Jobs: only("join", "enroll", "diagnose"), Default: false,
		Meaning: "Whether this host may take the name of a Node that is down with a new key, as after a reinstall. " +
			"It also lets `enroll` bring back a host that was retired, or whose Node was deleted."},
	{Name: "nodejoin_report_file", Type: "str", Scope: OfRun,
		Meaning: "Where on the controller to write the report as JSON."},
	{Name: "nodejoin_resolv_conf", Type: "str", Jobs: checking, Otherwise: "`kube_resolv_conf`, then the kubelet's setting",
		Meaning: "The file that pods inherit their DNS settings from."},
	{Name: "nodejoin_restart_batch", Type: "int", Scope: OfCluster, Jobs: only("enroll", "repair"), Default: 3,
		Meaning: "How many working kubelets restart at once, after a first one alone."},
	{Name: "nodejoin_retire", Type: "list", Scope: OfRun, Jobs: only("retire"),
		Meaning: "The hosts of the inventory to retire, or Nodes that it no longer has. It takes no group or pattern. Never keep it in the inventory."},
	{Name: "nodejoin_roles", Type: "list", Otherwise: "those that its groups give",
		Meaning: "The host's roles: some of `master`, `node`, `etcd` and `lb`. An empty list leaves it out."},
	{Name: "nodejoin_service_network", Type: "list", Scope: OfCluster, Jobs: judging,
		Otherwise: "`kube_service_addresses` or `openshift_portal_net`, then the live cluster's",
		Meaning:   "The service network, or a list of them."},
	{Name: "nodejoin_services", Type: "list", Scope: OfCluster, Jobs: only("diagnose", "repair"),
		Otherwise: "OpenShift 3's service catalog, if it exists",
		Meaning:   "Health checks to ask, each as `{url, service}`. One with `optional: true` need not exist."},
	{Name: "nodejoin_serving_certificates", Type: "bool", Jobs: only("enroll"), Default: false,
		Meaning: "Whether to give stock kubeadm nodes serving certificates."},
	{Name: "nodejoin_snapshot_file", Type: "str", Scope: OfRun, Jobs: allBut("retire"),
		Meaning: "Where on the controller to save what the run saw."},
	{Name: "nodejoin_state", Type: "str", Jobs: only("renewals"), Default: "present",
		Meaning: "With `absent`, the renewal service, its roster and its account are removed."},
	{Name: "nodejoin_timeout", Type: "int", Scope: OfRun, Jobs: only("join", "enroll", "diagnose", "repair", "retire", "wait_control_plane"),
		Otherwise: "300, or 360 for `wait_control_plane`",
		Meaning:   "Seconds for each wait. Those for a change by `enroll`, `repair` or `retire` last at least 30."},
	{Name: "nodejoin_trust_node_status", Type: "bool", Jobs: rostering, Otherwise: "whether the inventory or the kubelet has a cloud provider",
		Meaning: "Whether the addresses in the Node's status vouch for its serving certificate."},
	{Name: "nodejoin_verify_kubelet", Type: "bool", Jobs: approving, Default: true,
		Meaning: "Whether the kubelet must answer through the API server."},
	{Name: "nodejoin_wait_ready", Type: "bool", Scope: OfCluster, Jobs: only("join", "enroll"), Default: false,
		Meaning: "Whether to wait until each Node is Ready."},
	{Name: "nodejoin_warn_days", Type: "int", Scope: OfCluster, Jobs: only("diagnose", "certificates", "repair"), Default: DefaultWarnDays,
		Meaning: "A certificate that ends within this many days is warned of, unless rotation will handle it. `repair` renews the control plane's."},
}

// Results are the variables that a job sets.
var Results = []string{
	"nodejoin_approval", "nodejoin_enrollment", "nodejoin_node", "nodejoin_preflight", "nodejoin_result", "nodejoin_roster", "nodejoin_version",
}

// declared returns the names of the variables that have one of the scopes.
func declared(scopes ...Scope) (names []string) {
	for _, v := range Declared {
		if slices.Contains(scopes, v.Scope) {
			names = append(names, v.Name)
		}
	}
	return names
}
