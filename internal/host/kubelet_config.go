package host

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"nodejoin/internal/textfile"
)

type configKey struct{ flag, key string }

var kubeletConfigKeys = []configKey{
	{"address", "address"}, {"cgroup-driver", "cgroupDriver"}, {"cluster-dns", "clusterDNS"},
	{"cluster-domain", "clusterDomain"}, {"container-runtime-endpoint", "containerRuntimeEndpoint"},
	{"fail-swap-on", "failSwapOn"}, {"healthz-port", "healthzPort"}, {"pod-manifest-path", "staticPodPath"},
	{"port", "port"}, {"provider-id", "providerID"}, {"resolv-conf", "resolvConf"},
	{"rotate-certificates", "rotateCertificates"}, {"rotate-server-certificates", "serverTLSBootstrap"},
	{"tls-cert-file", "tlsCertFile"}, {"tls-private-key-file", "tlsPrivateKeyFile"},
}

var nodeConfigKeys = []configKey{
	{"cluster-dns", "dnsIP"}, {"cluster-domain", "dnsDomain"}, {"hostname-override", "nodeName"},
	{"kubeconfig", "masterKubeConfig"}, {"node-ip", "nodeIP"},
}

// pathKeys may be relative to the folder of their file.
var pathKeys = []string{"masterKubeConfig", "staticPodPath", "resolvConf", "tlsCertFile", "tlsPrivateKeyFile"}

type configFile struct {
	name, text string
	values     map[string]any
}

func (r *kubeletReader) config(name string) (configFile, bool) {
	if name == "" {
		return configFile{}, false
	}
	text, ok := r.read(name)
	if !ok {
		return configFile{}, false
	}
	doc, err := textfile.YAML([]byte(text))
	if err != nil {
		r.unreadable = append(r.unreadable, fmt.Errorf("%s: %w", name, err))
	}
	values, _ := doc.(map[string]any)
	return configFile{name, text, values}, err == nil
}

func (c configFile) flags(keys []configKey) flagSet {
	flags := flagSet{}
	for _, k := range keys {
		if s := c.setting(k.key, c.values[k.key]); s.Value != "" {
			if slices.Contains(pathKeys, k.key) && !path.IsAbs(s.Value) {
				s.Value = path.Join(path.Dir(c.name), s.Value)
			}
			flags[k.flag] = s
		}
	}
	return flags
}

func (c configFile) setting(key string, value any) Setting {
	s := Setting{Key: key, File: c.name}
	items, isList := value.([]any)
	if !isList {
		items = []any{value}
	}
	var texts []string
	for _, item := range items {
		if item != nil {
			texts = append(texts, strings.TrimSpace(fmt.Sprint(item)))
		}
	}
	s.Value = strings.Join(texts, ",")
	s.Line = 1 + slices.IndexFunc(strings.Split(c.text, "\n"), func(line string) bool {
		name, _, _ := strings.Cut(line, ":")
		return strings.Trim(name, " \t\"'") == key
	})
	return s
}

// kubeletConfig reads a KubeletConfiguration and its drop-ins, of which the last wins.
func (r *kubeletReader) kubeletConfig(file, dropIns string) flagSet {
	files := []string{file}
	if dropIns != "" {
		files = append(files, r.confFiles(dropIns)...)
	}
	flags := flagSet{}
	for _, name := range slices.Backward(files) {
		if c, ok := r.config(name); ok {
			flags.fillFrom(c.flags(kubeletConfigKeys))
		}
	}
	return flags
}

// openShift3 adds the pinned name and the node-config to flags, and reports whether there is a node-config.
// Until a node has joined, it has only the bootstrap one.
func (r *kubeletReader) openShift3(flags flagSet, file string) bool {
	pinned, err := r.PinnedName()
	if err != nil {
		r.unreadable = append(r.unreadable, err)
	}
	flags.fillFrom(flagSet{"hostname-override": pinned})
	c, ok := r.config(cmp.Or(file, "/etc/origin/node/node-config.yaml"))
	if !ok {
		c, ok = r.config("/etc/origin/node/bootstrap-node-config.yaml")
	}
	if !ok || c.values["kind"] == "KubeletConfiguration" {
		return false
	}
	arguments, _ := c.values["kubeletArguments"].(map[string]any)
	for name, value := range arguments {
		flags.fillFrom(flagSet{name: c.setting(name, value)})
	}
	flags.fillFrom(c.flags(nodeConfigKeys))
	return true
}
