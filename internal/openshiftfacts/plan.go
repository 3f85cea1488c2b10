package openshiftfacts

import (
	"fmt"
	"slices"

	"nodejoin/internal/finding"
)

var obsoleteMasterKeys = []string{"etcd_hosts", "etcd_port", "etcd_use_ssl"}

// update is what a call makes of the stored facts.
type update struct {
	change
	// usable is the new facts, less the values that cannot be used.
	usable   dict
	warnings warnings
}

// plan migrates the stored facts and merges the call's into them. It does no I/O.
func plan(stored dict, c Call) (update, error) {
	facts := cloneDict(stored)
	var u update
	if foldAdmissionConfig(child(facts, "master")) {
		u.lost = append(u.lost, "part of master.admission_plugin_config")
	}
	for role, value := range stored {
		if _, ok := value.(dict); (!ok || !slices.Contains(Roles, role)) && !isUnset(value) {
			u.lost = append(u.lost, finding.Printable(role))
			delete(facts, role)
		}
	}
	if c.Facts != nil {
		var err error
		if facts, err = merge(facts, dict{c.Role: c.Facts}, c.Overwrite); err != nil {
			return update{}, fmt.Errorf("local_facts: %w", err)
		}
	}
	prune(facts)
	for _, key := range obsoleteMasterKeys {
		if !isUnset(child(stored, "master")[key]) {
			u.lost = append(u.lost, "master."+key)
		}
		delete(child(facts, "master"), key)
	}
	slices.Sort(u.lost)
	u.facts, u.usable = facts, checkStored(facts, c.oldCaller(), &u.warnings)
	return u, nil
}

// foldAdmissionConfig moves the deprecated key into its successor, and reports whether that overwrote a value.
// It leaves a key that is no dictionary for checkStored to report.
func foldAdmissionConfig(master dict) (overwrote bool) {
	const from, into = "kube_admission_plugin_config", "admission_plugin_config"
	if master[from] == nil {
		return false
	}
	deprecated, errFrom := asDict(master[from])
	current, errInto := asDict(master[into])
	folded, err := merge(current, deprecated, nil)
	if errFrom != nil || errInto != nil || err != nil {
		return false
	}
	master[into] = folded
	delete(master, from)
	restored, _ := merge(folded, current, nil)
	return !equal(restored, folded)
}
