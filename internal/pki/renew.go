package pki

import "nodejoin/internal/finding"

// RenewWithKubeadm returns the steps that renew the control plane's certificates in a folder, and restart the static
// pods whose manifests are in another.
func RenewWithKubeadm(folder, manifests string) []finding.Step {
	return []finding.Step{
		finding.Do("Renew the certificates, one master at a time. The cluster and its data stay").Run("kubeadm", "certs", "renew", "all", "--cert-dir", folder),
		finding.Do("Stop the static pods, which still hold the old ones").Run("mv", "-T", manifests, manifests+".renewing"),
		finding.Do("Give the kubelet time to stop them").Run("sleep", "25"),
		finding.Do("Start them again").Run("mv", "-T", manifests+".renewing", manifests),
		finding.Do("Replace any copy of /etc/kubernetes/admin.conf, such as ~/.kube/config, with the new file"),
	}
}
