package preflight

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"nodejoin/tests/lab"
	"nodejoin/tests/lab/cloudmock"
)

const regionalName = "ip-192-0-2-11.us-west-2.compute.internal"

// ec2 is a healthy instance with the aws provider, until change is applied.
func (s *site) ec2(hostname string, change func(*cloudmock.Instance)) (*lab.Host, *cloudmock.Metadata) {
	instance := cloudmock.Instance{Name: regionalName, Hostname: hostname, Zone: "us-west-2a", Tags: map[string]string{"KubernetesCluster": "lab"}}
	if change != nil {
		change(&instance)
	}
	h := s.adopt(lab.NewHost(s, lab.HostOptions{Hostname: hostname, IPv6: true}))
	for _, name := range []string{instance.Name, strings.Fields(instance.Hostname)[0]} {
		s.forget(name)
		s.record("%s A %s", name, h.Address)
	}
	return h, s.onAWS(h, instance)
}

func (s *site) checkEC2(hostname string, change func(*cloudmock.Instance)) verdict {
	s.Helper()
	h, _ := s.ec2(hostname, change)
	return s.check(h, lab.Object{"cloud_provider": "aws"})
}

func (s *site) checkOn(provider, hostname string, metadata *cloudmock.Metadata) verdict {
	s.Helper()
	h := s.adopt(lab.NewHost(s, lab.HostOptions{Hostname: hostname}))
	s.dns.Set("* A "+h.Address.String(), "localhost.example.com A 127.0.0.1")
	return s.check(h, lab.Object{"cloud_provider": provider, "metadata_url": lab.ServeHTTP(s, metadata)})
}

// The healthy control of the AWS reports is the first.
var cloudReports = map[string]func(s *site){
	"aws-control": func(s *site) { s.checkEC2(regionalName, nil).has() },
	"aws-custom-dhcp-domain": func(s *site) {
		v := s.checkEC2("ip-192-0-2-11.example.com", nil).has("warning name.hostname_differs").says("ip-192-0-2-11.example.com", "PrivateDnsName")
		assert.Equal(s, regionalName, v.Text("host", "name"))
	},
	"aws-multiple-dhcp-domains": func(s *site) {
		s.checkEC2(regionalName+"example.com", func(i *cloudmock.Instance) { i.Hostname = regionalName + " example.com" }).
			has("warning name.hostname_differs", "warning cloud.dhcp_domain").says("several domains", "internalexample.com")
	},
	"aws-empty-dhcp-domain": func(s *site) {
		s.checkEC2("ip-192-0-2-11", nil).has("warning cloud.dhcp_domain").says("DHCP option set has no domain")
	},
	"aws-ec2-internal-wrong-region": func(s *site) {
		const name = "ip-192-0-2-11.ec2.internal"
		s.checkEC2(name, func(i *cloudmock.Instance) { i.Name, i.Zone = name, "us-east-1a" }).has()
		s.checkEC2(name, nil).has("warning name.hostname_differs", "warning cloud.dhcp_domain").says("not that of us-west-2")
	},
	"aws-missing-cluster-tag": func(s *site) {
		s.checkEC2(regionalName, func(i *cloudmock.Instance) { i.Tags = map[string]string{"Name": "master1"} }).
			has("error cloud.no_cluster_id").says("kubernetes.io/cluster/<id>")
	},
	"aws-ipv6-only": func(s *site) {
		h, _ := s.ec2(regionalName, nil)
		s.forget(regionalName)
		s.record("%s AAAA %s", regionalName, h.Address6)
		s.check(h, lab.Object{"cloud_provider": "aws"}).has("warning net.address_family").says(h.Address, h.Address6)
		s.check(h, lab.Object{"cloud_provider": "aws", "node_ip": h.Address6.String()}).has()
	},
	"imdsv2-required": func(s *site) {
		h, metadata := s.ec2(regionalName, nil)
		metadata.TokenRequired = true
		s.check(h, lab.Object{"cloud_provider": "aws"}).has("warning cloud.imdsv2_only")
		s.check(h, lab.Object{"cloud_provider": "aws", "kubelet_version": "1.16"}).has("error cloud.imdsv2_only")
		s.check(h, lab.Object{"cloud_provider": "aws", "kubelet_version": "1.24"}).has()
	},
	"imdsv2-hop-limit": func(s *site) {
		h, metadata := s.ec2(regionalName, nil)
		metadata.TokenRequired, metadata.HopLimit = true, true
		s.check(h, lab.Object{"cloud_provider": "aws"}).has("error cloud.metadata_unreadable").says("hop limit")
	},
	"gce-instance-name": func(s *site) {
		metadata := cloudmock.GCE(cloudmock.Instance{Name: "worker1", Hostname: "worker1.c.example-project.internal"})
		s.checkOn("gce", "worker1", metadata).has()
		s.checkOn("gce", "other.c.example-project.internal", metadata).has("error cloud.instance_mismatch")
	},
	"openstack-novalocal": func(s *site) {
		metadata := cloudmock.OpenStack(cloudmock.Instance{Name: "worker1", Hostname: "worker1.novalocal"})
		s.checkOn("openstack", "worker1", metadata).has()
		assert.Equal(s, "worker1", s.checkOn("openstack", "worker1.novalocal", metadata).has("warning name.hostname_differs").Text("host", "name"))
	},
	"azure-vm-name": func(s *site) {
		metadata := cloudmock.Azure(cloudmock.Instance{Name: "prod-worker1"})
		s.checkOn("azure", "prod-worker1", metadata).has()
		s.checkOn("azure", "worker1", metadata).has("error cloud.instance_mismatch").says(`"worker1"`, `"prod-worker1"`)
	},
}

func TestFieldReportsFromClouds(t *testing.T) {
	t.Parallel()
	for id, play := range cloudReports {
		t.Run(id, func(t *testing.T) { play(newSite(t)) })
	}
}
