package cloud

import (
	"context"
	"net/http"
	"strings"
)

func describeAzure(ctx context.Context, m *metadata) (Instance, error) {
	tree, name, err := m.document(ctx, "/metadata/instance?api-version=2021-02-01", http.Header{"Metadata": {"true"}}, "compute", "name")
	if err != nil {
		return Instance{}, err
	}
	compute := tree["compute"]
	instance := Instance{
		ID: Text(compute, "vmId"), Name: name, Hostname: Text(compute, "osProfile", "computerName"),
		Region: Text(compute, "location"), Zone: Text(compute, "zone"),
	}
	// A scale set's VM is called <set>_<number>, and the provider finds it by its computer name.
	if Text(compute, "vmScaleSetName") != "" && strings.Contains(name, "_") && instance.Hostname != "" {
		instance.Name = instance.Hostname
	}
	for _, nic := range Items(tree, "network", "interface") {
		for _, address := range append(Items(nic, "ipv4", "ipAddress"), Items(nic, "ipv6", "ipAddress")...) {
			instance.PrivateIPs = appendIPs(instance.PrivateIPs, Text(address, "privateIpAddress"))
			instance.PublicIPs = appendIPs(instance.PublicIPs, Text(address, "publicIpAddress"))
		}
	}
	return instance, nil
}
