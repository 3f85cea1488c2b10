package cloud

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodejoin/tests/lab/cloudmock"
)

func TestIMDSVersions(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ tokens, required, hopLimit bool }{
		"v1 only": {}, "both": {tokens: true}, "v2 only": {required: true},
		"hop limit with v1": {hopLimit: true}, "hop limit with v2 only": {hopLimit: true, required: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			metadata := cloudmock.AWS(worker)
			metadata.Tokens, metadata.TokenRequired, metadata.HopLimit = c.tokens, c.required, c.hopLimit
			i, err := Describe(t.Context(), Query{Provider: AWS, MetadataURL: serve(t, metadata), SkipAPI: true})
			if c.hopLimit && c.required {
				require.ErrorIs(t, err, ErrHopLimit)
				return
			}
			require.NoError(t, err)
			assert.Equal(t, "worker1.cloud.test", i.Hostname)
			assert.Equal(t, c.required, i.TokenRequired)
		})
	}
}

func TestEC2API(t *testing.T) {
	for name, c := range map[string]struct {
		api                  *cloudmock.EC2
		keys, role, skipRole bool
		fails                string
		requests             int
	}{
		"keys in the environment": {api: &cloudmock.EC2{}, keys: true, requests: 1},
		"the instance's role":     {api: &cloudmock.EC2{}, role: true, requests: 1},
		"no credentials":          {api: &cloudmock.EC2{}, fails: "no AWS credentials in the environment or ~/.aws, and the instance has no role"},
		"the role is skipped":     {api: &cloudmock.EC2{}, role: true, skipRole: true, fails: "the instance role is not used"},
		"throttled once":          {api: &cloudmock.EC2{Throttle: 1}, keys: true, requests: 2},
		"throttled for good":      {api: &cloudmock.EC2{Throttle: 99}, keys: true, requests: apiAttempts, fails: "RequestLimitExceeded"},
		"refused":                 {api: &cloudmock.EC2{Refuse: true}, keys: true, requests: 1, fails: "UnauthorizedOperation"},
	} {
		t.Run(name, func(t *testing.T) {
			instance := worker
			instance.Role = c.role
			c.api.Instances = []cloudmock.Instance{instance}
			cloudmock.UseEC2(t, c.api, c.keys)
			metadata := cloudmock.AWS(instance)
			i, err := Describe(t.Context(), Query{Provider: AWS, MetadataURL: serve(t, metadata), SkipInstanceRole: c.skipRole})
			require.NoError(t, err)
			assert.Equal(t, c.requests, c.api.Requests())
			assert.NotContains(t, fmt.Sprint(i), cloudmock.Secret)
			if c.skipRole {
				assert.NotContains(t, fmt.Sprint(metadata.Seen()), "iam")
			}
			if c.fails != "" {
				require.Contains(t, i.APIFailure.Text, c.fails)
				assert.Empty(t, i.Name)
				return
			}
			require.Zero(t, i.APIFailure)
			assert.Equal(t, "worker1", i.Name)
			assert.Equal(t, []string{"kubernetes.io/cluster/demo"}, i.TagKeys)
		})
	}
}

func TestRegionOfAZone(t *testing.T) {
	for zone, region := range map[string]string{"eu-west-1a": "eu-west-1", "us-gov-west-1b": "us-gov-west-1", "us-west-2-lax-1a": "us-west-2", "nova": ""} {
		assert.Equal(t, region, regionOf(zone))
	}
}
