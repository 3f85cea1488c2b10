package openshiftfacts

import (
	"cmp"
	"maps"
	"net/netip"
	"strings"

	"nodejoin/internal/cloud"
)

func deriveURLs(master, common dict) {
	own := text(common["hostname"])
	internal := cmp.Or(text(master["cluster_hostname"]), own)
	public := cmp.Or(text(master["cluster_public_hostname"]), text(common["public_hostname"]))
	console := "/" + strings.TrimPrefix(text(master["console_path"]), "/")
	setDefault(master, "api_url", masterURL(master, "api", internal))
	setDefault(master, "public_api_url", masterURL(master, "api", public))
	setDefault(master, "loopback_api_url", masterURL(master, "api", own))
	setDefault(master, "console_url", masterURL(master, "console", internal)+console)
	setDefault(master, "public_console_url", masterURL(master, "console", public)+console)
}

// masterURL leaves out the scheme's own port only if that is given as text. Live clusters have
// both spellings in their configuration, and OAuth compares URLs as text.
func masterURL(master dict, service, host string) string {
	scheme, usualPort := "http", "80"
	if secure, _ := asBool(master[service+"_use_ssl"]); secure {
		scheme, usualPort = "https", "443"
	}
	if ip, err := netip.ParseAddr(host); err == nil && ip.Is6() {
		host = "[" + host + "]"
	}
	if port := master[service+"_port"]; port != usualPort {
		host += ":" + text(port)
	}
	return scheme + "://" + host
}

func deriveLoopback(master, common dict, oldCaller bool) {
	name := func(host any) string { return strings.ReplaceAll(text(host)+":"+text(master["api_port"]), ".", "-") }
	cluster := name(common["hostname"])
	user := cluster
	if oldCaller && master["cluster_hostname"] != nil {
		user = name(master["cluster_hostname"])
	}
	setDefault(master, "loopback_cluster_name", cluster)
	setDefault(master, "loopback_context_name", "default/"+cluster+"/system:openshift-master")
	setDefault(master, "loopback_user", "system:openshift-master/"+user)
}

func deriveCloudFlags(master dict, provider, configBase string) {
	if !cloud.HasMetadata(provider) {
		return
	}
	for _, key := range []string{"api_server_args", "controller_args"} {
		flags := dict{"cloud-provider": []any{provider}, "cloud-config": []any{configBase + "/cloudprovider/" + provider + ".conf"}}
		if provider == cloud.AWS && key == "controller_args" {
			flags["disable-attach-detach-reconcile-sync"] = []any{"true"}
		}
		stored, _ := asDict(master[key])
		maps.Copy(flags, stored)
		master[key] = flags
	}
}

func deriveImagePolicy(master dict) {
	var allowed []any
	for _, registry := range cloud.Items(master, "image_policy_allowed_registries_for_import") {
		if name, ok := registry.(string); ok {
			registry = dict{"domainName": name}
		}
		allowed = append(allowed, registry)
	}
	if allowed != nil {
		ensureDict(master, "image_policy_config")["allowedRegistriesForImport"] = allowed
	}
}
