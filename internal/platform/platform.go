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
