package inventory

import (
	"maps"
	"slices"
	"strings"

	"nodejoin/internal/cloud"
	"nodejoin/internal/coerce"
	"nodejoin/internal/csr"
	"nodejoin/internal/hostcheck"
	"nodejoin/internal/kube"
	"nodejoin/internal/nodename"
	"nodejoin/internal/platform"
	"nodejoin/internal/preflight"
)

const noProvider = "none"

// Host is what the inventory says of one host, for every playbook.
type Host struct {
	Name      string             `json:"name"`
	Roles     preflight.Roles    `json:"roles"`
	Installer platform.Installer `json:"installer"`
	Platform  string             `json:"platform"`
	// Ignore lists the ids of findings to leave out.
	Ignore []string         `json:"ignore,omitempty"`
	Naming nodename.Options `json:"-"`
}

// Host reads what every playbook needs.
func (v Variables) Host() (Host, error) {
	r := &reader{Variables: v}
	h := Host{Name: v.Name(), Roles: r.roles(), Installer: r.installer(), Platform: r.platform(), Ignore: r.ignored(), Naming: r.naming()}
	return h, r.err
}

// ignored adds the finding for a check that kubeadm is told to pass over.
func (r *reader) ignored() []string {
	ids := r.texts("nodejoin_ignore")
	if slices.ContainsFunc(r.texts("nodejoin_kubeadm_ignore_preflight_errors"), func(check string) bool {
		return strings.EqualFold(check, "SystemVerification") || strings.EqualFold(check, "all")
	}) {
		ids = append(ids, hostcheck.KernelRefusedID)
	}
	return ids
}

// WithMetadataURL returns the variables with a URL for the metadata, unless they have their own.
func (v Variables) WithMetadataURL(url string) Variables {
	with := Variables{}
	if maps.Copy(with, v); coerce.Unset(with["nodejoin_metadata_url"]) {
		with["nodejoin_metadata_url"] = url
	}
	return with
}

func (r *reader) naming() nodename.Options {
	names := []string{"nodejoin_cloud_provider", "openshift_cloudprovider_kind"}
	kubespray := r.inAny("kube_control_plane", "kube-master", "kube_node", "kube-node")
	if kubespray {
		names = append(names, "cloud_provider")
	}
	provider := func(value any) (string, error) {
		// Kubespray's oci is an external provider under another name.
		switch value {
		case "oci":
			value = "external"
		case false:
			value = noProvider
		}
		return choice(noProvider, "external", cloud.AWS, cloud.Azure, cloud.GCE, cloud.OpenStack, cloud.VSphere)(value)
	}
	o := nodename.Options{Provider: read(r, provider, noProvider, names...), MetadataURL: r.text("nodejoin_metadata_url")}
	overrides := []string{"nodejoin_name_override", "openshift_kubelet_name_override", "kube_override_hostname"}
	// Kubespray gives the kubelet the inventory name, except on AWS.
	if kubespray && o.Provider != cloud.AWS {
		overrides = append(overrides, "inventory_hostname")
	}
	o.Override = r.text(overrides...)
	return o
}

// Policy reads what the operator trusts for this one node. Only a cloud provider adds addresses that the host itself does
// not know, so the Node's status is trusted by default only if the inventory or the kubelet has one.
func (v Variables) Policy(kubeletHasProvider bool) (csr.Policy, error) {
	r := &reader{Variables: v}
	p := csr.Policy{
		Rejoin:          r.flag(false, "nodejoin_rejoin"),
		TrustNodeStatus: r.flag(kubeletHasProvider || r.naming().Provider != noProvider, "nodejoin_trust_node_status"),
		VerifyKubelet:   r.flag(true, "nodejoin_verify_kubelet"),
		ExtraRequestors: r.texts("nodejoin_extra_requestors"),
		ExtraSANs:       r.texts("nodejoin_extra_sans"),
	}
	return p, r.err
}

// ControlPlane is where a master finds its own static pods, and how it asks the API about them.
type ControlPlane struct {
	ManifestsDir string
	Connection   kube.Options
}

// ControlPlane leaves out openshift_kubeconfig_path, which is a file on the controller.
func (v Variables) ControlPlane() (ControlPlane, error) {
	r := &reader{Variables: v}
	c := ControlPlane{
		ManifestsDir: read(r, coerce.Path, "", "nodejoin_manifests_dir"),
		Connection:   kube.Options{Kubeconfig: read(r, coerce.Path, "", "nodejoin_kubeconfig"), Context: r.text("nodejoin_context")},
	}
	return c, r.err
}
