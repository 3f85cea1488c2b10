package openshiftfacts

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"
)

// A check refuses a value that the tree cannot be built from. It returns the value to store, which differs
// only where openshift-ansible's own module would misread the given one.
type check struct {
	role, keys string
	apply      func(value any) (any, error)
}

func checks(oldCaller bool) []check {
	return []check{
		{"common", "cloudprovider config_base dns_domain hostname ip public_hostname public_ip raw_hostname", checkScalar},
		{"common", "generate_no_proxy_hosts", keepIf(asBool)},
		{"common", "no_proxy no_proxy_etcd_host_ips no_proxy_internal_hostnames no_proxy_master_ips", keepIf(asWords)},
		{"common", "portal_net", keepIf(serviceIP)},
		{"cloudprovider", "kind", checkScalar},
		{"master", "api_port cluster_hostname cluster_public_hostname console_path console_port", checkScalar},
		{"master", "api_use_ssl console_use_ssl", checkSwitch},
		{"master", "admission_plugin_config api_server_args audit_config controller_args image_policy_config kube_admission_plugin_config", keepIf(asDict)},
		{"master", "image_policy_allowed_registries_for_import", func(value any) (any, error) { return asRegistries(value, oldCaller) }},
		{"master", "named_certificates", checkList},
		{"builddefaults", "config", func(value any) (any, error) { return asDict(value) }},
		{"buildoverrides", "config", func(value any) (any, error) { return asDict(value) }},
	}
}

// checkAll replaces each value with its checked form, and takes out the bad ones.
func checkAll(facts dict, oldCaller bool) []error {
	var faults []error
	for _, c := range checks(oldCaller) {
		role := child(facts, c.role)
		for key := range strings.FieldsSeq(c.keys) {
			if isUnset(role[key]) {
				continue
			}
			var err error
			if role[key], err = c.apply(role[key]); err != nil {
				faults = append(faults, fmt.Errorf("%s.%s: %w", c.role, key, err))
				delete(role, key)
			}
		}
	}
	return faults
}

func checkGiven(c Call) (dict, error) {
	if c.Facts == nil {
		return nil, nil
	}
	facts := cloneDict(c.Facts)
	if faults := checkAll(dict{c.Role: facts}, c.oldCaller()); len(faults) > 0 {
		return nil, fmt.Errorf("local_facts: %w. Nothing was stored", faults[0])
	}
	return facts, nil
}

// checkStored only warns: failing would keep the playbook from reaching the call that replaces the value.
func checkStored(stored dict, oldCaller bool, warn *warnings) dict {
	usable := cloneDict(stored)
	for _, fault := range checkAll(usable, oldCaller) {
		warn.addf("%s holds a value that is ignored until the inventory replaces it: %v.", Path, fault)
	}
	return usable
}

func keepIf[T any](convert func(any) (T, error)) func(any) (any, error) {
	return func(value any) (any, error) {
		_, err := convert(value)
		return value, err
	}
}

func checkScalar(value any) (any, error) {
	switch value.(type) {
	case dict, []any:
		return nil, errors.New("wanted one value, got a list or a dictionary")
	}
	return value, nil
}

func checkList(value any) (any, error) {
	if _, ok := value.([]any); !ok {
		return nil, errors.New("wanted a list; put even a single entry in one")
	}
	return value, nil
}

// checkSwitch stores "false" as false, since Python and Jinja take any text for true.
func checkSwitch(value any) (any, error) {
	on, err := asBool(value)
	if _, isText := value.(string); isText && !on {
		return false, err
	}
	return value, err
}

func asBool(value any) (bool, error) {
	switch strings.ToLower(strings.TrimSpace(text(value))) {
	case "y", "yes", "t", "true", "on", "1":
		return true, nil
	case "n", "no", "f", "false", "off", "0", "":
		return false, nil
	}
	return false, fmt.Errorf("wanted true or false, got %.40q", text(value))
}

// asDict takes a dictionary, or its JSON or YAML text. Null is an empty one.
func asDict(value any) (dict, error) {
	parsed, err := parseText(value)
	result, ok := parsed.(dict)
	switch {
	case err != nil:
		return nil, err
	case parsed == nil:
		return dict{}, nil
	case !ok:
		return nil, errors.New("wanted a dictionary")
	}
	return result, nil
}

// asWords takes a list or comma-separated text, and drops spaces and empty entries.
func asWords(value any) ([]string, error) {
	items, ok := value.([]any)
	if !ok {
		items = []any{value}
	}
	var words []string
	for _, item := range items {
		if _, err := checkScalar(item); err != nil {
			return nil, errors.New("wanted a list of text, or text with commas")
		}
		for word := range strings.SplitSeq(text(item), ",") {
			if word = strings.TrimSpace(word); word != "" {
				words = append(words, word)
			}
		}
	}
	return words, nil
}

// asRegistries returns a list of domain names, among which only an old caller may have dictionaries.
func asRegistries(value any, oldCaller bool) ([]any, error) {
	if given, ok := value.(string); ok && strings.HasPrefix(strings.TrimSpace(given), "[") {
		var err error
		if value, err = parseText(given); err != nil {
			return nil, err
		}
	}
	items, ok := value.([]any)
	if !ok {
		words, err := asWords(value)
		items = []any{}
		for _, word := range words {
			items = append(items, word)
		}
		return items, err
	}
	for i, item := range items {
		_, isText := item.(string)
		if _, isDict := item.(dict); !isText && (!isDict || !oldCaller) {
			return nil, fmt.Errorf("item %d is not a domain name; for more than a name, use allowedRegistriesForImport in image_policy_config", i+1)
		}
	}
	return items, nil
}

// serviceIP is the first address of the service network.
func serviceIP(portalNet any) (string, error) {
	prefix, err := netip.ParsePrefix(strings.TrimSpace(text(portalNet)))
	first := prefix.Masked().Addr().Next()
	if err != nil || !first.IsValid() {
		return "", fmt.Errorf("wanted a network such as 172.30.0.0/16, got %.60q", text(portalNet))
	}
	return first.String(), nil
}
