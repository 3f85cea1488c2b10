// Package openshiftfacts keeps openshift-ansible's stored facts and builds the tree that its playbooks read.
package openshiftfacts

import (
	"context"
	"fmt"
	"strings"

	"nodejoin/internal/cloud"
	"nodejoin/internal/host"
	"nodejoin/internal/nodename"
)

// Path is the stored file.
const Path = "/etc/ansible/facts.d/openshift.fact"

// Roles are the top-level keys of the stored file.
var Roles = []string{"builddefaults", "buildoverrides", "cloudprovider", "common", "master", "node"}

// dict holds what textfile.JSON returns.
type dict = map[string]any

// Call is one call of the module.
type Call struct {
	Role string
	// Facts are stored under Role. Nil stores nothing, while an empty map makes the role present.
	Facts map[string]any
	// Overwrite names lists, such as master.named_certificates, that are replaced instead of added to.
	Overwrite []string
	// SystemFacts is nil for playbooks from before September 2018, which also differ in smaller ways.
	SystemFacts map[string]any
	Attributes  Attributes
	CheckMode   bool

	// Provider is used if the stored facts name none.
	Provider        string
	MetadataURL     string
	UseInstanceRole bool
}

func (c Call) oldCaller() bool { return c.SystemFacts == nil }

// Outcome is a call's answer.
type Outcome struct {
	Changed bool
	// Tree is the fact `openshift`.
	Tree map[string]any
	// Before and After are the stored facts, with every value that might be secret hidden.
	Before, After map[string]any
	Warnings      []string
}

type warnings []string

func (w *warnings) addf(format string, args ...any) { *w = append(*w, fmt.Sprintf(format, args...)) }

// Run stores the call's facts and returns the whole tree. Whatever can be refused is refused before the file is touched.
func Run(ctx context.Context, m host.Machine, c Call) (Outcome, error) {
	if err := cloud.CheckURL(c.MetadataURL); err != nil {
		return Outcome{}, err
	}
	attributes, err := c.Attributes.resolve(ctx, m)
	if err != nil {
		return Outcome{}, err
	}
	if c.Facts, err = checkGiven(c); err != nil {
		return Outcome{}, err
	}
	var warn warnings
	sys, err := gatherSystem(ctx, m, c.SystemFacts, &warn)
	if err != nil {
		return Outcome{}, err
	}
	var next update
	saved, err := save(ctx, m.Path(Path), attributes, c.CheckMode, func(stored dict) (change, error) {
		var err error
		if next, err = plan(stored, c); err == nil {
			_, err = layer(next.usable, sys, nil)
		}
		return next.change, err
	})
	out := Outcome{Changed: saved.changed}
	if err != nil {
		out.Warnings = saved.warnings
		return out, err
	}
	warn = append(append(warn, saved.warnings...), next.warnings...)
	out.Before, out.After = redact(saved.before, nil), redact(next.facts, saved.before)

	provider := activeProvider(next.usable, c, &warn)
	place := locate(ctx, m, sys, c, provider, next.usable, &warn)
	if out.Tree, err = layer(next.usable, sys, place.facts); err != nil {
		return out, err
	}
	derive(out.Tree, sys, provider, c.oldCaller())
	if node := child(out.Tree, "node"); node != nil {
		node["nodename"] = nodeName(m, sys, place, child(next.usable, "common"), &warn)
	}
	warnOfStaleValues(child(next.usable, "common"), sys, &warn)
	out.Warnings = warn
	return out, ctx.Err()
}

// activeProvider follows common.cloudprovider, which every run sets or unsets from the inventory.
// Nothing ever unsets cloudprovider.kind, so that counts only where it is all there is.
func activeProvider(stored dict, c Call, warn *warnings) string {
	kind := providerName(cloud.At(stored, "cloudprovider", "kind"))
	provider := providerName(cloud.At(stored, "common", "cloudprovider"))
	if provider == "" && c.oldCaller() {
		provider = kind
	}
	if provider == "" && c.Provider != "none" && c.Provider != nodename.External {
		provider = c.Provider
	}
	if kind != "" && kind != provider {
		warn.addf("%s still has cloudprovider.kind %q, which the inventory no longer sets, so that provider is not used and the masters "+
			"get no flags for it. Set openshift_cloudprovider_kind again, or delete the key from the file.", Path, kind)
	}
	return provider
}

func providerName(value any) string { return strings.ToLower(strings.TrimSpace(text(value))) }

// child returns the dictionary at a path of keys, or nil.
func child(tree any, keys ...string) dict {
	found, _ := cloud.At(tree, keys...).(dict)
	return found
}

// text spells a string or a number, and is empty for null.
func text(value any) string {
	if value == nil {
		return ""
	}
	return fmt.Sprint(value)
}
