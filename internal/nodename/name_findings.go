package nodename

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"nodejoin/internal/cloud"
	"nodejoin/internal/finding"
)

var (
	invalid = finding.Define(finding.Kind{
		ID: "name.invalid", Severity: finding.Error,
		Meaning: "Kubernetes would reject the name that the kubelet will use. A Node's name is at most 253 lower-case letters, " +
			"digits, dashes and dots, and each part starts and ends with a letter or digit.",
		Explains: []string{"name.hostname_differs", "name.too_long"},
	})
	tooLong = finding.Define(finding.Kind{
		ID: "name.too_long", Severity: finding.Error,
		Meaning: "The kubelet copies its hostname into the label `kubernetes.io/hostname`, and the API server refuses a Node " +
			"with a label value of more than 63 characters.",
	})
	localhost = finding.Define(finding.Kind{
		ID: "name.localhost", Severity: finding.Warning,
		Meaning: "The node would be called localhost. No other host can reach it by that name, and a second such host would share its Node.",
	})
	overrideIgnored = finding.Define(finding.Kind{
		ID: "name.override_ignored", Severity: finding.Warning,
		Meaning: "A name override is set, but with the aws, openstack or vsphere provider the kubelet registers the provider's name.",
	})
	overrideDiffers = finding.Define(finding.Kind{
		ID: "name.override_differs", Severity: finding.Warning,
		Meaning: "`name_override` is not the name that the host's kubelet is set to use. Unless the install changes that setting, " +
			"the kubelet registers the other name.",
	})
	hostnameDiffers = finding.Define(finding.Kind{
		ID: "name.hostname_differs", Severity: finding.Warning,
		Meaning: "The provider gives the node a name that is not its hostname. That works, but whatever waits for the hostname waits in vain.",
	})
	settingsUnreadable = finding.Define(finding.Kind{
		ID: "name.settings_unreadable", Severity: finding.Unknown,
		Meaning: "A file of the kubelet's settings could not be read, so a name override in it would be missed.",
	})
)

func nameFindings(f Facts, name, source string) []finding.Finding {
	if name == "" && (f.Provider == cloud.AWS || f.Provider == cloud.OpenStack) {
		return nil
	}
	var found []finding.Finding
	origin := []string{"kernel hostname: " + f.Hostname}
	if f.Override.Value != "" {
		origin = append(origin, f.Override.String())
	}
	if !Valid(name) {
		found = append(found, invalid.New(name,
			fmt.Sprintf("Kubernetes will reject the node name %q (%s): %s.", name, source, whyInvalid(name)),
			f.rename(nearestValid(name)), origin...))
	}
	if !ignoresOverride(f.Provider) && len(name) > validation.LabelValueMaxLength {
		found = append(found, tooLong.New(name,
			fmt.Sprintf("The node name %q has %d characters, but it must fit a label of %d.", name, len(name), validation.LabelValueMaxLength),
			f.rename(nearestValid(firstLabel(name))), origin...))
	}
	if isLocalhost(name) {
		found = append(found, localhost.New(name, fmt.Sprintf("The kubelet will register as %q.", name), f.rename(""), origin...))
	}
	if short := normal(f.Hostname); ignoresOverride(f.Provider) && short != normal(name) && short != firstLabel(name) {
		found = append(found, hostnameDiffers.New(name,
			fmt.Sprintf("With the %s provider the kubelet registers as %q, not as its hostname %q.", f.Provider, name, f.Hostname),
			fmt.Sprintf("Refer to the node as %q, or run `hostnamectl set-hostname %s` before the install.", name, finding.ShellWord(name)),
			origin[0], source+": "+name))
	}
	return append(found, overrideFindings(f, name)...)
}

func overrideFindings(f Facts, name string) []finding.Finding {
	var found []finding.Finding
	configured, isSet := f.Kubelet.Flag("hostname-override")
	switch {
	case ignoresOverride(f.Provider):
		if f.Override.Value != "" && f.OwnName() != normal(name) {
			found = append(found, overrideIgnored.New(name,
				fmt.Sprintf("The override %q will be ignored: with the %s provider the kubelet registers as %q.", f.Override.Value, f.Provider, name),
				"Remove the override, or install without the provider.", f.Override.String()))
		}
	case isSet && normal(configured.Value) != name:
		found = append(found, overrideDiffers.New(name,
			fmt.Sprintf("name_override is %q, but the kubelet is set to register as %q.", name, normal(configured.Value)),
			"Make the two agree, or leave name_override out.", configured.String()))
	case f.Override.Value == "" && f.Kubelet.PID == 0:
		for _, err := range f.Kubelet.Unreadable {
			found = append(found, settingsUnreadable.New(name,
				"A name override would be missed, as a file of the kubelet's settings cannot be read.",
				"Run as root (`become: true`), or repair the file.", err.Error()))
		}
	}
	return found
}

// rename is the fix for a bad name, wherever it came from. The suggestion may be empty.
func (f Facts) rename(suggestion string) string {
	word := "NAME"
	if suggestion != "" {
		word = finding.ShellWord(suggestion)
	}
	switch {
	case f.Provider == cloud.AWS:
		return "Correct the domain name in the VPC's DHCP option set."
	case f.Provider == cloud.OpenStack:
		return fmt.Sprintf("Rename the instance: `openstack server set --name %s %s`.", word, finding.ShellWord(f.Instance.ID))
	case f.Override.Value != "" && !ignoresOverride(f.Provider):
		return fmt.Sprintf("Change the override (%s) to %s.", f.Override.Where(), word)
	}
	return fmt.Sprintf("Run `hostnamectl set-hostname %s` there.", word)
}

func allowed(r rune) bool {
	return r >= 'a' && r <= 'z' || r >= '0' && r <= '9' || r == '-' || r == '.'
}

// whyInvalid puts the reason more plainly than the regular expression that Kubernetes quotes.
func whyInvalid(name string) string {
	for _, r := range name {
		if !allowed(r) {
			return fmt.Sprintf("it holds %q, and only lower-case letters, digits, dashes and dots are allowed", r)
		}
	}
	if len(name) > validation.DNS1123SubdomainMaxLength {
		return fmt.Sprintf("it is longer than %d characters", validation.DNS1123SubdomainMaxLength)
	}
	return "each part between dots must start and end with a letter or digit"
}

// nearestValid is empty if no valid name is near.
func nearestValid(name string) string {
	var labels []string
	for label := range strings.SplitSeq(strings.ToLower(name), ".") {
		if parts := strings.FieldsFunc(label, func(r rune) bool { return !allowed(r) || r == '-' }); len(parts) > 0 {
			labels = append(labels, strings.Join(parts, "-"))
		}
	}
	if near := strings.Join(labels, "."); len(near) <= validation.LabelValueMaxLength {
		return near
	}
	return ""
}
