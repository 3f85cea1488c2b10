package nodename

import (
	"errors"
	"fmt"
	"strings"

	"nodejoin/internal/cloud"
	"nodejoin/internal/finding"
)

var (
	metadataUnreadable = finding.Define(finding.Kind{
		ID: "cloud.metadata_unreadable", Severity: finding.Error,
		Meaning: "A cloud provider is set, but its metadata could not be read. With aws and openstack that leaves the node's name unknown. " +
			"With gce and azure the name is known but could not be compared with the instance's, and the severity is `unknown`.",
	})
	nameDerived = finding.Define(finding.Kind{
		ID: "cloud.name_derived", Severity: finding.Warning,
		Meaning: "The EC2 API, which decides the node's name, gave none. The name was put together from the metadata's hostname " +
			"and the region's usual domain.",
	})
	instanceMismatch = finding.Define(finding.Kind{
		ID: "cloud.instance_mismatch", Severity: finding.Error,
		Meaning: "The gce and azure providers look an instance up by the node's name, and this name is not the instance's.",
	})
	dhcpDomain = finding.Define(finding.Kind{
		ID: "cloud.dhcp_domain", Severity: finding.Warning,
		Meaning: "The VPC's DHCP option set has no domain, several, or another region's, so hosts get names that differ from their nodes'.",
	})
	tokenRequired = finding.Define(finding.Kind{
		ID: "cloud.imdsv2_only", Severity: finding.Warning,
		Meaning: "The instance's metadata requires IMDSv2 tokens. The aws provider of an old kubelet, OpenShift 3's included, sends none.",
	})
	providerDiffers = finding.Define(finding.Kind{
		ID: "cloud.provider_differs", Severity: finding.Warning,
		Meaning: "The kubelet is set to use a provider that decides its name, and `cloud_provider` is not that one.",
	})
)

func cloudFindings(f Facts, name string) []finding.Finding {
	var found []finding.Finding
	if set, _ := f.Kubelet.Flag("cloud-provider"); ignoresOverride(set.Value) && set.Value != f.Provider {
		found = append(found, providerDiffers.New("",
			fmt.Sprintf("The kubelet is set to use the %s provider, which may give it another name than %q.", set.Value, name),
			fmt.Sprintf("Set cloud_provider to %s, or take the provider out of the kubelet's settings.", set.Value), set.String()))
	}
	switch {
	case f.MetadataError != nil:
		return append(found, unreadable(f.Provider, f.MetadataError))
	case f.Provider == cloud.AWS && name == "":
		return append(found, unreadable(f.Provider, errors.Join(errors.New("it has no local-hostname or no zone"), f.Instance.APIError)))
	case f.Provider == cloud.AWS:
		return append(found, awsFindings(f, name)...)
	case f.Provider == cloud.GCE && firstLabel(name) != f.Instance.Name,
		f.Provider == cloud.Azure && name != normal(f.Instance.Name):
		return append(found, instanceMismatch.New(name,
			fmt.Sprintf("The %s provider will not find this instance: the node is %q, but the instance is %q.", f.Provider, name, f.Instance.Name),
			"The hostname or the kubelet's override must be the instance's name. "+f.rename(normal(f.Instance.Name)),
			"kernel hostname: "+f.Hostname, "name in the metadata: "+f.Instance.Name))
	}
	return found
}

func unreadable(provider string, err error) finding.Finding {
	fix := fmt.Sprintf("Check that this host is an instance of %s and can reach its metadata, or unset the cloud provider.", provider)
	if errors.Is(err, cloud.ErrHopLimit) {
		fix = "Run this on the host itself, or raise the hop limit: " +
			"`aws ec2 modify-instance-metadata-options --instance-id ID --http-put-response-hop-limit 2`."
	}
	if !ignoresOverride(provider) {
		summary := fmt.Sprintf("The node's name could not be compared with the instance's, as the %s metadata cannot be read: %v.", provider, err)
		return metadataUnreadable.New("", summary, fix, err.Error()).As(finding.Unknown)
	}
	summary := fmt.Sprintf("The %s provider decides the node's name, but its metadata cannot be read: %v.", provider, err)
	return metadataUnreadable.New("", summary, fix, err.Error())
}

func awsFindings(f Facts, name string) []finding.Finding {
	var found []finding.Finding
	i := f.Instance
	quoted := "metadata local-hostname: " + strings.Join(append([]string{i.Hostname}, i.ExtraDomains...), " ")
	if i.Name == "" {
		why := "the EC2 API gave an empty PrivateDnsName"
		if i.APIError != nil {
			why = i.APIError.Error()
		}
		found = append(found, nameDerived.New(name,
			fmt.Sprintf("The name %q is derived from metadata. The EC2 API's PrivateDnsName decides, but it could not be had: %s.", name, why),
			"Give the task AWS credentials that allow ec2:DescribeInstances, which the kubelet needs too.", quoted, "region: "+i.Region))
	}
	if fault := domainFault(i); fault != "" {
		found = append(found, dhcpDomain.New(name,
			fmt.Sprintf("The VPC's DHCP option set has %s, so the host may not be called %q as its node is.", fault, name),
			fmt.Sprintf("Set the option set's domain name to %s.", regionalDomain(i.Region)), quoted, "kernel hostname: "+f.Hostname))
	}
	if i.TokenRequired {
		found = append(found, tokenRequired.New("",
			"This instance's metadata requires IMDSv2 tokens. An old kubelet, such as OpenShift 3's, sends none and will not start.",
			fmt.Sprintf("For such a kubelet, run `aws ec2 modify-instance-metadata-options --instance-id %s --http-tokens optional`.", finding.ShellWord(i.ID)),
			"GET instance-id without a token: 401 Unauthorized"))
	}
	return found
}

// domainFault passes one custom domain, which is a fair choice.
func domainFault(i cloud.Instance) string {
	_, domain, _ := strings.Cut(i.Hostname, ".")
	switch {
	case i.Hostname == "" || i.Region == "":
		return ""
	case len(i.ExtraDomains) > 0:
		return "several domains, which some systems run together"
	case domain == "":
		return "no domain"
	case domain != regionalDomain(i.Region) && (domain == "ec2.internal" || strings.HasSuffix(domain, ".compute.internal")):
		return fmt.Sprintf("the domain %s, which is not that of %s", domain, i.Region)
	}
	return ""
}
