package openshiftfacts

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"nodejoin/internal/cloud"
)

const (
	vxlanOverhead = 50
	ethernetMTU   = 1500
)

// derive adds the facts that follow from others. The tree's values have passed their checks.
func derive(tree dict, sys system, provider string, oldCaller bool) {
	common, master := child(tree, "common"), child(tree, "master")
	tree["current_config"] = currentConfig(tree)
	if node := child(tree, "node"); node != nil {
		mtu, known := sys.mtu[text(common["ip"])]
		if !known {
			mtu = ethernetMTU
		}
		setDefault(node, "sdn_mtu", strconv.Itoa(mtu-vxlanOverhead))
	}
	common["kube_svc_ip"], _ = serviceIP(common["portal_net"])
	deriveHostnames(common, master)
	deriveNoProxy(common, master)
	deriveBuildProxies(child(tree, "builddefaults"), common)
	dropEmptyVariables(child(tree, "builddefaults", "config", "BuildDefaults", "configuration"))
	if master == nil {
		return
	}
	deriveURLs(master, common)
	deriveLoopback(master, common, oldCaller)
	if providerName(cloud.At(tree, "cloudprovider", "kind")) == provider {
		deriveCloudFlags(master, provider, text(common["config_base"]))
	}
	for _, role := range []string{"builddefaults", "buildoverrides"} {
		if config := child(tree, role, "config"); config != nil {
			maps.Copy(ensureDict(master, "admission_plugin_config"), config)
		}
	}
	deriveImagePolicy(master)
}

func setDefault(facts dict, key string, value any) {
	if _, set := facts[key]; !set && value != nil {
		facts[key] = value
	}
}

func ensureDict(facts dict, key string) dict {
	if child(facts, key) == nil {
		facts[key] = dict{}
	}
	return child(facts, key)
}

func currentConfig(tree dict) dict {
	roles := slices.DeleteFunc(slices.Clone(Roles), func(role string) bool { return role == "common" || tree[role] == nil })
	if len(roles) == 0 {
		return dict{}
	}
	return dict{"roles": roles}
}

// sortedSet drops empty and repeated words.
func sortedSet(words ...string) []string {
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(words))), func(word string) bool { return word == "" })
}

func deriveHostnames(common, master dict) {
	internal := []string{text(common["hostname"]), text(common["ip"])}
	if master != nil {
		internal = append(internal, text(common["kube_svc_ip"]))
		for _, service := range []string{"openshift", "kubernetes"} {
			internal = append(internal, service, service+".default", service+".default.svc", service+".default.svc."+text(common["dns_domain"]))
		}
	}
	common["internal_hostnames"] = sortedSet(internal...)
	common["all_hostnames"] = sortedSet(append(internal, text(common["public_hostname"]), text(common["public_ip"]),
		text(master["cluster_hostname"]), text(master["cluster_public_hostname"]))...)
}

func deriveNoProxy(common, master dict) {
	if common["http_proxy"] == nil && common["https_proxy"] == nil && common["no_proxy"] == nil {
		return
	}
	lists := []string{"no_proxy", "no_proxy_etcd_host_ips", "no_proxy_master_ips"}
	if generate, _ := asBool(common["generate_no_proxy_hosts"]); generate {
		lists = append(lists, "no_proxy_internal_hostnames")
	}
	entries := []string{
		"169.254.169.254", ".svc", "." + text(common["dns_domain"]),
		text(common["kube_svc_ip"]), text(common["hostname"]), text(master["cluster_hostname"]),
	}
	for _, key := range lists {
		words, _ := asWords(common[key])
		entries = append(entries, words...)
	}
	common["no_proxy"] = strings.Join(sortedSet(entries...), ",")
}

func deriveBuildProxies(builds, common dict) {
	if builds == nil {
		return
	}
	for _, key := range []string{"http_proxy", "https_proxy", "no_proxy"} {
		setDefault(builds, key, common[key])
		setDefault(builds, "git_"+key, builds[key])
	}
}

// dropEmptyVariables keeps an entry with no value key, which has valueFrom instead.
func dropEmptyVariables(configuration dict) {
	if env, ok := configuration["env"].([]any); ok {
		configuration["env"] = slices.DeleteFunc(env, func(entry any) bool {
			value, has := child(entry)["value"]
			return has && text(value) == ""
		})
	}
}
