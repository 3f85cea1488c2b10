package openshiftfacts

import (
	"slices"
	"strings"
)

// shownKeys are the only ones whose values reach a diff. Proxy URLs, build variables and any key
// that we do not know may hold a password.
var shownKeys = strings.Fields(`api_port api_use_ssl bind_addr bootstrapped cloudprovider cluster_hostname cluster_public_hostname
	console_path console_port console_use_ssl controllers_port generate_no_proxy_hosts ha hostname ip kind no_proxy no_proxy_etcd_host_ips
	no_proxy_internal_hostnames no_proxy_master_ips portal_net public_hostname public_ip sdn_mtu session_max_seconds session_name`)

// redact hides values, and marks the hidden ones that differ from those in before.
func redact(facts, before dict) dict {
	shown := dict{}
	for role := range facts {
		values := dict{}
		for key, value := range child(facts, role) {
			old, had := child(before, role)[key]
			switch {
			case slices.Contains(shownKeys, key):
				values[key] = value
			case had && !equal(old, value):
				values[key] = "(hidden, changed)"
			default:
				values[key] = "(hidden)"
			}
		}
		shown[role] = values
	}
	return shown
}
