package main

import (
	"cmp"
	"slices"
	"strings"

	"nodejoin/internal/inventory"
	"nodejoin/pkg/ansible"
)

const variablePrefix = "nodejoin_"

// commandVariables are the variables that can matter to one host, without their prefix. Every command takes them all, so
// that a printed fix can repeat those that were typed. Package inventory reads and checks them, as it does for a playbook.
var commandVariables = []string{
	"roles", "kubeconfig", "context", "ca_hash", "ignore", "fail_on", "warn_days", "timeout", "name_override", "cloud_provider", "platform",
	"kubelet_version", "node_ip", "api_name", "api_port", "names", "cluster_domain", "resolv_conf", "cri_socket", "network_plugin",
	"pod_network", "service_network", "check_ports", "manifests_dir", "extra_sans",
}

// meaningByHand is for those whose declared meaning speaks of an inventory.
var meaningByHand = map[string]string{
	"roles":      "Some of " + strings.Join(inventory.Roles, ", ") + ", joined by commas. The default is what the host shows.",
	"kubeconfig": "An administrator's kubeconfig. A master has its own by default, and any other host has none.",
	"timeout":    "The seconds to wait for a restart or a repair. With 0, diagnose reports its first look.",
	"names":      "More names that must resolve, joined by commas.",
}

type commandOptions struct {
	values      map[string]*string
	metadataURL string
}

func (o *commandOptions) declare(s *ansible.Spec) {
	o.values = map[string]*string{}
	for _, name := range commandVariables {
		i := slices.IndexFunc(inventory.Declared, func(v inventory.Variable) bool { return v.Name == variablePrefix+name })
		o.values[name] = new("")
		s.String(o.values[name], name, cmp.Or(meaningByHand[name], inventory.Declared[i].Meaning))
	}
	declareMetadataURL(s, &o.metadataURL)
}

// typed leaves out the URL of the metadata, which can hold a password.
func (o *commandOptions) typed() map[string]string {
	typed := map[string]string{}
	for name, value := range o.values {
		if *value != "" {
			typed[name] = *value
		}
	}
	return typed
}
