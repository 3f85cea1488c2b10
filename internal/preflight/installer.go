package preflight

import (
	"nodejoin/internal/finding"
	"nodejoin/internal/platform"
)

var ansibleVersion = finding.Define(finding.Kind{
	ID: "installer.ansible_version", Severity: finding.Error,
	Meaning: "The inventory's release of openshift-ansible does not support the Ansible that is running. 3.6 to 3.10 stop short of 2.8. " +
		"3.11 takes 2.6, 2.8 and 2.9, and 2.7 only from 3.11.91: before that, its control plane was known not to come up.",
})

// Installer holds the versions of openshift-ansible and of Ansible. With either empty, nothing is checked.
type Installer struct {
	Release string `json:"release"`
	Ansible string `json:"ansible"`
}

// supportedAnsible is by the minor number of a 3.x release. The end of each range is not in it.
var supportedAnsible = map[int]struct {
	from, before platform.Version
	use          string
}{
	6:  {platform.Version{2, 2, 2}, platform.Version{2, 8}, "2.4 or 2.6"},
	7:  {platform.Version{2, 3, 2}, platform.Version{2, 8}, "2.4 or 2.6"},
	9:  {platform.Version{2, 4, 3}, platform.Version{2, 8}, "2.4 or 2.6"},
	10: {platform.Version{2, 4, 3}, platform.Version{2, 8}, "2.4 or 2.6"},
	11: {platform.Version{2, 6}, platform.Version{2, 10}, "2.6, or 2.9 with a recent release-3.11"},
}

func unsupportedAnsible(i Installer) []finding.Finding {
	release, releaseErr := platform.ParseVersion(i.Release)
	ansible, ansibleErr := platform.ParseVersion(i.Ansible)
	supported, known := supportedAnsible[release[1]]
	if releaseErr != nil || ansibleErr != nil || release[0] != 3 || !known {
		return nil
	}
	var alternative []finding.Step
	if release[1] == 11 && ansible[0] == 2 && ansible[1] == 7 && release.Before(platform.Version{3, 11, 91}) {
		alternative = append(alternative, finding.Do("If your openshift-ansible is 3.11.91 or later, say so in nodejoin_installer_release"))
	} else if !ansible.Before(supported.from) && ansible.Before(supported.before) {
		return nil
	}
	return one(ansibleVersion.Found("", "openshift-ansible 3.{minor} does not support Ansible {ansible}.", release[1], i.Ansible).
		Showing("release in the inventory: "+i.Release, "Ansible: "+i.Ansible).
		FixedBy(finding.Do("Run the install with Ansible {versions}", supported.use)).Or(alternative...))
}
