package cloudmock

import (
	"cmp"
	"encoding/json"
)

// Secret is in every credential and key that the mocks serve, so that a test can look for a leak.
const Secret = "mock-secret"

// Instance describes a machine to any provider's mock.
type Instance struct {
	// ID has a default.
	ID string
	// Name is the instance's name; on AWS, the API's PrivateDnsName.
	Name string
	// Hostname is the metadata's private hostname.
	Hostname       string
	Zone           string
	PrivateIP      string
	PublicIP       string
	PublicHostname string
	// Role gives an EC2 instance a role, whose credentials the metadata serves.
	Role bool
	Tags map[string]string
}

func (i Instance) id() string { return cmp.Or(i.ID, "i-0123456789abcdef0") }

type object = map[string]any

func marshal(value object) string {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(data)
}

// AWS returns EC2's metadata service, with IMDSv1 and IMDSv2.
func AWS(i Instance) *Metadata {
	const nic = "network/interfaces/macs/02:00:00:00:00:01/"
	keys := map[string]string{
		"instance-id": i.id(), "hostname": i.Hostname, "local-hostname": i.Hostname, "local-ipv4": i.PrivateIP,
		"public-hostname": i.PublicHostname, "public-ipv4": i.PublicIP, "placement/availability-zone": i.Zone,
		nic + "device-number": "0", nic + "local-ipv4s": i.PrivateIP, nic + "public-ipv4s": i.PublicIP,
		nic + "vpc-id": "vpc-0example", nic + "subnet-id": "subnet-0example",
		"public-keys/0/openssh-key": Secret, "identity-credentials/ec2/security-credentials/ec2-instance": Secret,
	}
	if i.Role {
		keys["iam/security-credentials/node"] = marshal(object{
			"Code": "Success", "AccessKeyId": "AKIDMOCKROLE", "SecretAccessKey": Secret, "Token": Secret, "Expiration": "2099-01-01T00:00:00Z",
		})
	}
	return &Metadata{Paths: ec2Paths(keys), Tokens: true}
}

// GCE returns Compute Engine's metadata service.
func GCE(i Instance) *Metadata {
	nic := object{"ip": i.PrivateIP, "network": "projects/1/networks/default", "accessConfigs": []object{{"externalIp": i.PublicIP}}}
	return &Metadata{
		Header: map[string]string{"Metadata-Flavor": "Google"},
		Paths: map[string]string{"/computeMetadata/v1/?recursive=true": marshal(object{
			"project": object{"projectId": "demo", "attributes": object{"sshKeys": Secret, "ssh-keys": Secret}},
			"instance": object{
				"name": i.Name, "hostname": i.Hostname, "zone": "projects/1/zones/" + i.Zone, "networkInterfaces": []object{nic},
				"attributes": object{"ssh-keys": Secret, "kube-env": Secret}, "serviceAccounts": object{"default": Secret},
			},
		})},
	}
}

// OpenStack returns Nova's metadata service.
func OpenStack(i Instance) *Metadata {
	paths := ec2Paths(map[string]string{
		"local-hostname": i.Hostname, "local-ipv4": i.PrivateIP, "public-hostname": i.PublicHostname, "public-ipv4": i.PublicIP,
		"public-keys/0/openssh-key": Secret,
	})
	paths["/openstack/latest/meta_data.json"] = marshal(object{
		"uuid": i.id(), "name": i.Name, "hostname": i.Hostname, "availability_zone": i.Zone,
		"public_keys": object{"key": Secret}, "keys": []object{{"data": Secret}}, "random_seed": Secret, "admin_pass": Secret,
	})
	return &Metadata{Paths: paths}
}

// Azure returns the Instance Metadata Service.
func Azure(i Instance) *Metadata {
	address := object{"privateIpAddress": i.PrivateIP, "publicIpAddress": i.PublicIP}
	return &Metadata{
		Header: map[string]string{"Metadata": "true"},
		Paths: map[string]string{"/metadata/instance?api-version=2021-02-01": marshal(object{
			"compute": object{
				"vmId": i.id(), "name": i.Name, "location": i.Zone,
				"osProfile": object{"computerName": i.Hostname}, "publicKeys": []object{{"keyData": Secret}},
			},
			"network": object{"interface": []object{{"ipv4": object{"ipAddress": []object{address}}}}},
		})},
	}
}
