// Package facts runs node_name_facts and openshift_facts on lab hosts.
package facts

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodejoin/internal/cloud"
	"nodejoin/tests/lab"
	"nodejoin/tests/lab/cloudmock"
)

func TestMain(m *testing.M) { lab.Main(m) }

const privateDNSName = "ip-192-0-2-27.eu-west-1.compute.internal"

// customDomain is an instance in a VPC whose DHCP domain is not the region's.
var customDomain = cloudmock.Instance{Name: privateDNSName, Hostname: "ip-192-0-2-27.corp.example.com", Zone: "eu-west-1a", PrivateIP: "192.0.2.27"}

var awsKeys = []string{"AWS_ACCESS_KEY_ID=AKIDMOCK", "AWS_SECRET_ACCESS_KEY=" + cloudmock.Secret}

func onEC2(t *testing.T, hostname string, metadata http.Handler) *lab.Host {
	h := lab.NewHost(t, lab.HostOptions{Hostname: hostname})
	h.Setenv("NODEJOIN_METADATA_URL", lab.ServeHTTP(t, metadata))
	h.Setenv("AWS_ENDPOINT_URL", lab.ServeHTTP(t, &cloudmock.EC2{Instances: []cloudmock.Instance{customDomain}}))
	return h
}

// succeed returns a module's facts, and its warnings as text.
func succeed(t *testing.T, h *lab.Host, module string, args lab.Object, env ...string) (facts any, warnings string) {
	t.Helper()
	result := h.RunModule(t, module, args, env...)
	require.False(t, result.Bool("failed"), result.Text("msg"))
	assert.NotContains(t, fmt.Sprint(result), cloudmock.Secret)
	if result["warnings"] != nil {
		warnings = fmt.Sprint(result["warnings"])
	}
	return result["ansible_facts"], warnings
}

func systemFacts(h *lab.Host) lab.Object {
	return lab.Object{
		"ansible_default_ipv4": lab.Object{"address": h.Address.String(), "mtu": 1500},
		"ansible_nodename":     h.Hostname(), "ansible_fqdn": h.Hostname(), "ansible_system_vendor": "Amazon EC2",
	}
}

func TestWithoutAProviderMetadataGetsNoRequest(t *testing.T) {
	t.Parallel()
	metadata := cloudmock.AWS(customDomain)
	h := onEC2(t, "Master1.lab.example.com", metadata)
	facts, _ := succeed(t, h, "node_name_facts", lab.Object{"cloud_provider": ""})
	assert.Equal(t, "master1.lab.example.com", cloud.Text(facts, "nodejoin_node", "name"))

	given, _ := succeed(t, h, "openshift_facts", lab.Object{"role": "node", "local_facts": lab.Object{}, "system_facts": systemFacts(h)})
	gathered, warnings := succeed(t, h, "openshift_facts", lab.Object{})
	assert.Equal(t, given, gathered, "the facts with and without system_facts")
	assert.Empty(t, warnings)
	assert.Equal(t, "master1.lab.example.com", cloud.Text(gathered, "openshift", "node", "nodename"))
	assert.Equal(t, h.Address.String(), cloud.Text(gathered, "openshift", "common", "ip"))
	assert.Equal(t, "600 root\n", h.Shell(t, "stat -c '%a %U' /etc/ansible/facts.d/openshift.fact"))
	assert.Zero(t, metadata.Requests())
}

func TestACustomDomainGivesThePrivateDNSName(t *testing.T) {
	t.Parallel()
	h := onEC2(t, "master1.corp.example.com", cloudmock.AWS(customDomain))
	succeed(t, h, "openshift_facts", lab.Object{"local_facts": lab.Object{"cloudprovider": "aws"}, "system_facts": systemFacts(h)})
	for source, env := range map[string][]string{"EC2 PrivateDnsName": awsKeys, "derived from EC2 metadata": nil} {
		facts, _ := succeed(t, h, "node_name_facts", lab.Object{"cloud_provider": "aws"}, env...)
		assert.Equal(t, privateDNSName, cloud.Text(facts, "nodejoin_node", "name"))
		assert.Equal(t, source, cloud.Text(facts, "nodejoin_node", "source"))

		facts, warnings := succeed(t, h, "openshift_facts", lab.Object{"role": "node", "local_facts": lab.Object{}, "system_facts": systemFacts(h)}, env...)
		assert.Equal(t, privateDNSName, cloud.Text(facts, "openshift", "node", "nodename"))
		assert.Equal(t, customDomain.Hostname, cloud.Text(facts, "openshift", "common", "hostname"))
		assert.Equal(t, env == nil, warnings != "", warnings)
	}
}

// This needs the lab, since Go uses no proxy for a loopback address anyway.
func TestMetadataNeverGoesThroughAProxy(t *testing.T) {
	t.Parallel()
	var proxied atomic.Int32
	api := &cloudmock.EC2{Instances: []cloudmock.Instance{customDomain}}
	proxy := lab.ServeHTTP(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		proxied.Add(1)
		api.ServeHTTP(w, r)
	}))
	env := []string{"HTTP_PROXY=" + proxy, "http_proxy=" + proxy, "HTTPS_PROXY=" + proxy, "NO_PROXY=", "no_proxy="}
	instance := customDomain
	instance.Role = true
	h := onEC2(t, privateDNSName, cloudmock.AWS(instance))
	facts, _ := succeed(t, h, "node_name_facts", lab.Object{"cloud_provider": "aws"}, env...)
	assert.Equal(t, "EC2 PrivateDnsName", cloud.Text(facts, "nodejoin_node", "source"))
	succeed(t, h, "node_name_facts", lab.Object{"cloud_provider": "openstack", "metadata_url": lab.ServeHTTP(t, cloudmock.OpenStack(instance))}, env...)
	assert.EqualValues(t, 1, proxied.Load(), "only DescribeInstances")
}

func TestSilentMetadataFailsTheNameButOnlyWarnsTheInstaller(t *testing.T) {
	t.Parallel()
	h := onEC2(t, "worker1", http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	h.WriteFile(t, "/etc/ansible/nodejoin.yml", "openshift_facts:\n  cloud_provider: aws\n")
	naming := h.StartModule(t, "node_name_facts", lab.Object{"cloud_provider": "aws"})
	facts, warnings := succeed(t, h, "openshift_facts", lab.Object{"role": "node", "local_facts": lab.Object{}})
	assert.Equal(t, "worker1", cloud.Text(facts, "openshift", "node", "nodename"))
	assert.Contains(t, warnings, "no complete answer in time")
	result := naming.Wait(t)
	assert.True(t, result.Bool("failed"))
	assert.Contains(t, result.Text("msg"), "no complete answer in time")
}

func TestAddressesComeFromTheKernel(t *testing.T) {
	t.Parallel()
	h := lab.NewHost(t, lab.HostOptions{Hostname: "worker1", IPv6: true, SecondInterface: true})
	facts, _ := succeed(t, h, "node_name_facts", lab.Object{})
	assert.Equal(t, []any{h.Address.String(), h.Address6.String(), h.SecondAddress.String(), "worker1"}, cloud.At(facts, "nodejoin_node", "addresses"))

	h = lab.NewHost(t, lab.HostOptions{Hostname: "worker2", IPv6Only: true})
	facts, _ = succeed(t, h, "node_name_facts", lab.Object{})
	assert.Equal(t, []any{h.Address.String(), "worker2"}, cloud.At(facts, "nodejoin_node", "addresses"))
}

func TestARunningKubeletsOverrideIsTheName(t *testing.T) {
	t.Parallel()
	h := lab.NewHost(t, lab.HostOptions{Hostname: "worker1"})
	h.StartDaemon(t, "/var/log/kubelet.log", "bash", "-c", `exec -a kubelet sh -c 'sleep 600; :' --hostname-override=Live.example.com`)
	lab.Eventually(t, "the kubelet's name", func() error {
		facts, _ := succeed(t, h, "node_name_facts", lab.Object{})
		if name := cloud.Text(facts, "nodejoin_node", "name"); name != "live.example.com" {
			return fmt.Errorf("the name is %s", name)
		}
		return nil
	})
}
