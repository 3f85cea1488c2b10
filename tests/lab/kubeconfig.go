package lab

import (
	"encoding/base64"
	"fmt"
)

// KubeconfigFor returns the text of a kubeconfig made of any parts, such as a wrong CA or an expired certificate.
func KubeconfigFor(server, caPEM string, client KeyPair) string {
	return kubeconfig(server, caPEM, "client-certificate-data: "+inline(client.Cert)+"\n    client-key-data: "+inline(client.Key))
}

func kubeconfig(server, caPEM, credentials string) string {
	return fmt.Sprintf(`apiVersion: v1
kind: Config
current-context: lab
clusters:
- name: lab
  cluster:
    server: %s
    certificate-authority-data: %s
contexts:
- name: lab
  context:
    cluster: lab
    user: lab
users:
- name: lab
  user:
    %s
`, server, inline(caPEM), credentials)
}

func inline(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
