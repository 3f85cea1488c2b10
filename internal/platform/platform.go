// Package platform names the kinds of cluster that nodejoin tells apart.
package platform

// The values of every module's `platform` option.
const (
	Auto       = "auto"
	OpenShift3 = "openshift3"
	OpenShift4 = "openshift4"
	Kubernetes = "kubernetes"
)

// Choices returns all of them.
func Choices() []string { return []string{Auto, OpenShift3, OpenShift4, Kubernetes} }

// Installer is what an inventory was written for. It is empty where there is no inventory, as when a module is run by hand.
type Installer string

const (
	OpenShiftAnsible Installer = "openshift-ansible"
	Kubespray        Installer = "kubespray"
	// OtherInstaller is any other inventory. It rules out OpenShift 3, which only openshift-ansible installs.
	OtherInstaller Installer = "other"
)

// PreparesHosts reports whether the installer itself sets up the runtime, the kubelet, swap and the kernel's settings.
func (i Installer) PreparesHosts() bool { return i == OpenShiftAnsible || i == Kubespray }
