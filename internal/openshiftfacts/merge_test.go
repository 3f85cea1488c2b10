package openshiftfacts

import (
	"encoding/json"
	"flag"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

// anyFacts draws on the keys that have rules of their own. kube_admission_plugin_config is not among
// them, since the call after the one that stores it moves it.
func anyFacts(depth int) *rapid.Generator[dict] {
	keys := rapid.SampledFrom([]string{
		"a", "b", "named_certificates", "audit_config", "admission_plugin_config", "controller_args", "builddefaults", "config",
		"etcd_port", "api_use_ssl", "no_proxy", "image_policy_allowed_registries_for_import", "env",
	})
	return rapid.MapOfN(keys, anyValue(depth), 0, 3)
}

func anyValue(depth int) *rapid.Generator[any] {
	scalar := rapid.SampledFrom([]any{nil, "", " ", "x", "no", "a: 1", `{"a": ""}`, true, false, json.Number("0"), []any{""}})
	if depth == 0 {
		return scalar
	}
	return rapid.OneOf(scalar, anyFacts(depth-1).AsAny(), rapid.SliceOfN(anyValue(depth-1), 0, 3).AsAny())
}

func TestRepeatingACallChangesNothing(t *testing.T) {
	require.NoError(t, flag.Set("rapid.seed", "1"))
	require.NoError(t, flag.Set("rapid.checks", "3000"))
	rapid.Check(t, func(t *rapid.T) {
		stored := dict{}
		for range rapid.IntRange(1, 4).Draw(t, "calls") {
			c := Call{
				Role:      rapid.SampledFrom([]string{"master", "node", "builddefaults"}).Draw(t, "role"),
				Facts:     anyFacts(2).Draw(t, "facts"),
				Overwrite: rapid.SampledFrom([][]string{nil, {"master.named_certificates"}}).Draw(t, "overwrite"),
			}
			var err error
			if c.Facts, err = checkGiven(c); err != nil {
				continue
			}
			before := cloneDict(stored)
			once, err := plan(stored, c)
			require.Equal(t, before, stored, "plan changed its input")
			if err != nil {
				continue
			}
			twice, err := plan(once.facts, c)
			require.NoError(t, err)
			require.Equal(t, once.facts, twice.facts)
			stored = once.facts
		}
	})
}

func FuzzAnyStoredFileGivesATree(f *testing.F) {
	f.Add(`{"master": {"audit_config": " ", "controller_args": "a: b", "kube_admission_plugin_config": "a: {}"}, "cloudprovider": {"kind": "aws"}}`)
	f.Add(`{"builddefaults": {"config": {"BuildDefaults": {"configuration": {"env": [1, {"value": null}]}}}}, "common": {"no_proxy": [1]}, "node": 1}`)
	f.Fuzz(func(t *testing.T, content string) {
		stored, err := decode([]byte(content))
		if err != nil {
			return
		}
		next, err := plan(stored, Call{})
		require.NoError(t, err)
		sys := system{ip: "192.0.2.10"}
		if tree, err := layer(next.usable, sys, nil); err == nil {
			derive(tree, sys, "aws", false)
			require.NotEmpty(t, child(tree, "common")["kube_svc_ip"])
		}
	})
}
