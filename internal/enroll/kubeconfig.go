package enroll

import (
	"encoding/base64"
	"encoding/json"
	"path"

	"sigs.k8s.io/yaml"

	"nodejoin/internal/textfile"
)

// kubeconfig is the current context of a kubeconfig file. The user may hold a private key.
type kubeconfig struct {
	file string
	// cluster has every key of the file's entry, so that a rewrite keeps those that enroll does not know.
	cluster, user map[string]any
}

// parseKubeconfig reports false for a file from which a kubelet could not learn its server.
func parseKubeconfig(file string, text []byte) (kubeconfig, bool) {
	type entry struct {
		Name          string
		Cluster, User map[string]any
		Context       struct{ Cluster, User string }
	}
	var all struct {
		Current                   string `json:"current-context"`
		Clusters, Users, Contexts []entry
	}
	data, err := textfile.YAMLToJSON(text)
	if err != nil || json.Unmarshal(data, &all) != nil {
		return kubeconfig{}, false
	}
	find := func(entries []entry, name string) entry {
		for _, e := range entries {
			if e.Name == name {
				return e
			}
		}
		return entry{}
	}
	context := find(all.Contexts, all.Current).Context
	k := kubeconfig{file, find(all.Clusters, context.Cluster).Cluster, find(all.Users, context.User).User}
	return k, k.server() != ""
}

func newKubeconfig(trust Trust) kubeconfig {
	return kubeconfig{cluster: map[string]any{
		"server": trust.Server, "certificate-authority-data": base64.StdEncoding.EncodeToString([]byte(trust.ServerCA)),
	}}
}

func (k kubeconfig) server() string {
	server, _ := k.cluster["server"].(string)
	return server
}

// source returns the content that is embedded under a key, or else the file that the key names.
func (k kubeconfig) source(entry map[string]any, key string) (embedded []byte, file string) {
	if data, _ := entry[key+"-data"].(string); data != "" {
		embedded, _ = base64.StdEncoding.DecodeString(data)
		return embedded, ""
	}
	if file, _ = entry[key].(string); file != "" && !path.IsAbs(file) {
		file = path.Join(path.Dir(k.file), file)
	}
	return nil, file
}

// uses reports whether the user's certificate and key both come from one file.
func (k kubeconfig) uses(file string) bool {
	_, certificate := k.source(k.user, "client-certificate")
	_, key := k.source(k.user, "client-key")
	return certificate == file && key == file
}

// using returns a kubeconfig for the same cluster, with the certificate and key in a file. The names are the kubelet's own.
func (k kubeconfig) using(file string) ([]byte, error) {
	type object = map[string]any
	return yaml.Marshal(object{
		"apiVersion": "v1", "kind": "Config", "current-context": "default-context",
		"clusters": []object{{"name": "default-cluster", "cluster": k.cluster}},
		"users":    []object{{"name": "default-auth", "user": object{"client-certificate": file, "client-key": file}}},
		"contexts": []object{{"name": "default-context", "context": object{"cluster": "default-cluster", "user": "default-auth"}}},
	})
}

// publishedCluster reads the kubeconfig in cluster-info. That has one cluster and no context, and all their names are empty.
func publishedCluster(text string) kubeconfig {
	k, _ := parseKubeconfig("", []byte(text))
	return k
}
