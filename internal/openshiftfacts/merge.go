package openshiftfacts

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"nodejoin/internal/textfile"
)

// replacedWhole are the keys, at any depth, that an inventory may give as JSON or YAML text.
var replacedWhole = []string{
	"admission_plugin_config", "api_server_args", "audit_config", "builddefaults", "buildoverrides",
	"image_policy_config", "kube_admission_plugin_config",
}

// merge lays upper over lower. The result shares nothing with either.
func merge(lower, upper dict, overwrite []string) (dict, error) {
	merged := cloneDict(lower)
	for key, value := range upper {
		old, had := lower[key]
		oldDict, wasDict := old.(dict)
		newDict, isDict := value.(dict)
		oldList, wasList := old.([]any)
		newList, isList := value.([]any)
		var err error
		switch {
		// Text that was stored unparsed stays so, or a rerun would report a change.
		case had && equal(old, value):
		case slices.Contains(replacedWhole, key):
			if merged[key], err = parseText(clone(value)); err != nil {
				return nil, fmt.Errorf("%s: %w", key, err)
			}
		case wasDict && isDict:
			if merged[key], err = merge(oldDict, newDict, below(overwrite, key)); err != nil {
				return nil, fmt.Errorf("%s.%w", key, err)
			}
		case key == "named_certificates" && wasList && isList && !slices.Contains(overwrite, key):
			merged[key] = union(oldList, newList)
		default:
			merged[key] = clone(value)
		}
	}
	return merged, nil
}

// below returns the dotted paths that go through key, from there on.
func below(paths []string, key string) []string {
	var rest []string
	for _, path := range paths {
		if after, ok := strings.CutPrefix(path, key+"."); ok {
			rest = append(rest, after)
		}
	}
	return rest
}

func parseText(value any) (any, error) {
	text, ok := value.(string)
	if !ok {
		return value, nil
	}
	// JSON first, as YAML refuses tabs and rounds big numbers.
	if parsed, err := textfile.JSON([]byte(text)); err == nil {
		return parsed, nil
	}
	parsed, err := textfile.YAML([]byte(text))
	if err != nil {
		return nil, fmt.Errorf("the text is neither JSON nor YAML: %w", err)
	}
	return parsed, nil
}

func union(lists ...[]any) []any {
	items := []any{}
	seen := map[string]bool{}
	for _, item := range slices.Concat(lists...) {
		if key, _ := json.Marshal(item); !seen[string(key)] {
			seen[string(key)] = true
			items = append(items, clone(item))
		}
	}
	return items
}

// prune deletes the keys that an unset inventory variable left empty. It does not enter lists.
func prune(facts dict) {
	for key, value := range facts {
		if nested, ok := value.(dict); ok {
			prune(nested)
		} else if isUnset(value) {
			delete(facts, key)
		}
	}
}

func isUnset(value any) bool { return value == nil || value == "" || equal(value, []any{""}) }

func equal(a, b any) bool { return reflect.DeepEqual(a, b) }

func cloneDict(facts dict) dict {
	copied := make(dict, len(facts))
	for key, value := range facts {
		copied[key] = clone(value)
	}
	return copied
}

func clone(value any) any {
	switch v := value.(type) {
	case dict:
		return cloneDict(v)
	case []any:
		copied := make([]any, len(v))
		for i, item := range v {
			copied[i] = clone(item)
		}
		return copied
	}
	return value
}
