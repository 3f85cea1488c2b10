package preflight

import (
	"fmt"
	"slices"
	"strings"

	"nodejoin/internal/cloud"
	"nodejoin/internal/dnsprobe"
	"nodejoin/internal/finding"
	"nodejoin/internal/host"
	"nodejoin/internal/platform"
)

var (
	fqdnDiffers = finding.Define(finding.Kind{
		ID: "name.fqdn_differs", Severity: finding.Warning,
		Meaning: "`hostname` and `hostname -f` differ. The kubelet registers the first, while people and installers often expect the second. " +
			"On OpenShift 3, whose installer uses both, it is an error unless the inventory calls the host by its short name.",
	})
	transient = finding.Define(finding.Kind{
		ID: "name.transient", Severity: finding.Warning,
		Meaning: "The running hostname is not the one in `/etc/hostname`: it was set by hand, by DHCP or from a PTR record. " +
			"After a reboot or a DNS outage the kubelet may come back under another name, for which it has no certificate.",
	})
	cloudInitRenames = finding.Define(finding.Kind{
		ID: "name.cloud_init", Severity: finding.Warning,
		Meaning: "cloud-init is enabled without `preserve_hostname: true`, and the name that it would set is not known to be the running one.",
	})
	clusterIDMissing = finding.Define(finding.Kind{
		ID: "cloud.no_cluster_id", Severity: finding.Error,
		Meaning: "The aws provider needs a cluster id, as an instance tag or in its configuration file, and exits at start without one. " +
			"The severity is `unknown` if the tags could not be read.",
	})
)

// firstWithIMDSv2 is the first minor release of Kubernetes whose AWS SDK sends tokens.
const firstWithIMDSv2 = 18

// nodeName passes on the naming rule's findings, with the weight that they have before an install.
func nodeName(f *Facts) []finding.Finding {
	if !f.Roles.kubelet() {
		return nil
	}
	var found []finding.Finding
	for _, fault := range f.node.Findings {
		switch fault.ID {
		case "name.localhost":
			fault = fault.As(finding.Error)
		case "cloud.imdsv2_only":
			if f.kubeletMinor() >= firstWithIMDSv2 {
				continue
			}
			fault = errorIf(f.kubeletMinor() != 0, fault)
		}
		found = append(found, fault)
	}
	return found
}

// namedByHostname is whether the node's name would follow a change of hostname.
func (f *Facts) namedByHostname() bool {
	provider := f.Naming.Provider
	return f.Roles.kubelet() && usable(f.hostname()) && provider != cloud.AWS && provider != cloud.OpenStack &&
		(f.naming.Override.Value == "" || provider == cloud.VSphere)
}

// surprises is whether OpenShift 3's installer, or its operator, would look for another name than the node's.
func (f *Facts) surprises() bool {
	asDebianDoes := slices.ContainsFunc(f.hosts.Lookup(f.hostname()), func(e host.HostsEntry) bool { return e.Address == debianLoopback })
	isShortForm := firstLabel(f.fqdn()) == f.hostname() && strings.EqualFold(f.InventoryName, f.hostname())
	return f.Platform == platform.OpenShift3 && f.namedByHostname() && !asDebianDoes && !isShortForm && !cloud.HasMetadata(f.Naming.Provider)
}

func fqdnMismatch(f *Facts) []finding.Finding {
	name, fqdn := f.hostname(), f.fqdn()
	// With gce and azure the hostname has to be the instance's, which is short.
	if !f.namedByHostname() || !usable(fqdn) || fqdn == name || cloud.HasMetadata(f.Naming.Provider) {
		return nil
	}
	fix := fmt.Sprintf("Run `hostnamectl set-hostname %s` there, or refer to the node as %s everywhere.", finding.ShellWord(fqdn), name)
	evidence := append([]string{"hostname: " + f.naming.Hostname, "hostname -f: " + f.naming.FQDN}, quote(f.hosts.Lookup(name))...)
	if len(f.lookups) > 0 && len(f.lookups[0].entries) == 0 && len(f.lookups[0].fromDNS().Aliases) > 0 {
		fix = fmt.Sprintf("Make %s an address record instead of a CNAME, or run `hostnamectl set-hostname %s` there.", name, finding.ShellWord(fqdn))
		evidence = append(evidence, f.lookups[0].fromDNS().String())
	}
	return one(errorIf(f.surprises(), fqdnDiffers.New(name,
		fmt.Sprintf("The kubelet will register as %q, its kernel hostname, but `hostname -f` says %q.", f.node.Name, fqdn), fix, evidence...)))
}

func renamedAtBoot(f *Facts) []finding.Finding {
	if !f.namedByHostname() {
		return nil
	}
	var found []finding.Finding
	name := f.hostname()
	if static := dnsprobe.Canonical(f.static.Text); static != name {
		summary := fmt.Sprintf("The hostname %q will be %q after a reboot.", name, static)
		evidence := []string{"hostname: " + f.naming.Hostname, f.static.String()}
		if static == "" || isLocalhost(static) {
			summary = fmt.Sprintf("The hostname %q is only transient, so DHCP or a DNS outage can change it.", name)
			evidence = append(evidence, host.HostnamePath+" names no host")
		}
		if f.InventoryName != "" && !isAddress(f.InventoryName) && firstLabel(strings.ToLower(f.InventoryName)) != firstLabel(name) {
			summary += fmt.Sprintf(" The inventory calls the host %q.", f.InventoryName)
		}
		found = append(found, transient.New(name, summary,
			fmt.Sprintf("Run `hostnamectl set-hostname %s` there, or the same with the name that the node should have.", finding.ShellWord(name)),
			evidence...))
	}
	c := f.cloudInit
	if theirs := dnsprobe.Canonical(c.Hostname.Value); c.SetsHostname && theirs != name && firstLabel(theirs) != name {
		evidence := []string{"/etc/cloud/cloud.cfg does not set preserve_hostname"}
		if c.Preserve.File != "" {
			evidence[0] = c.Preserve.String()
		}
		if theirs != "" {
			evidence = append(evidence, c.Hostname.String())
		}
		found = append(found, cloudInitRenames.New(name,
			fmt.Sprintf("cloud-init may rename %s at the next boot, as preserve_hostname is not true.", name),
			"Put `preserve_hostname: true` in /etc/cloud/cloud.cfg.d/99-hostname.cfg.", evidence...))
	}
	return found
}

func (f *Facts) awsConfigs() []string {
	if file := f.flag("cloud-config"); file != "" {
		return []string{file}
	}
	if f.Platform == platform.OpenShift3 || f.Platform == platform.Auto {
		return []string{"/etc/origin/cloudprovider/aws.conf"}
	}
	return []string{"/etc/kubernetes/cloud_config", "/etc/kubernetes/cloud.conf"}
}

func (f *Facts) readClusterID(m host.Machine) host.Setting {
	for _, file := range f.awsConfigs() {
		f.read(m, file)
		for key, setting := range m.Assignments(file) {
			if (strings.EqualFold(key, "KubernetesClusterID") || strings.EqualFold(key, "KubernetesClusterTag")) && setting.Value != "" {
				return setting
			}
		}
	}
	return host.Setting{}
}

func noClusterID(f *Facts) []finding.Finding {
	instance := f.naming.Instance
	if f.Naming.Provider != cloud.AWS || f.naming.MetadataFailure.Failed() || f.clusterID.Value != "" {
		return nil
	}
	keys := instance.TagKeys
	for _, key := range keys {
		if key == "KubernetesCluster" || strings.HasPrefix(key, "kubernetes.io/cluster/") {
			return nil
		}
	}
	file := f.awsConfigs()[0]
	fix := fmt.Sprintf("Tag every instance with kubernetes.io/cluster/<id>=owned, or set KubernetesClusterID under [Global] in %s.", file)
	if instance.APIFailure.Failed() {
		return one(clusterIDMissing.New("", "The aws provider needs a cluster id, and the instance's tags could not be read to look for one.",
			fix, file+" sets none", instance.APIFailure.Text).As(finding.Unknown))
	}
	return one(clusterIDMissing.New("", "The instance has no cluster id, so the aws provider will stop the kubelet at start.",
		fix, fmt.Sprintf("tags of %s: [%s]", instance.ID, finding.List(keys)), file+" sets none"))
}
