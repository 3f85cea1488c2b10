package main

import (
	"context"

	"nodejoin/internal/cloud"
	"nodejoin/internal/host"
	"nodejoin/internal/nodename"
	"nodejoin/pkg/ansible"
)

// namingOptions are shared by the modules that predict a node's name.
type namingOptions nodename.Options

func (o *namingOptions) declare(s *ansible.Spec) {
	s.String(&o.Provider, "cloud_provider", "The kubelet's cloud provider. With `none`, `external` or `vsphere`, no metadata is asked for.").
		Choices("none", "external", cloud.AWS, cloud.Azure, cloud.GCE, cloud.OpenStack, cloud.VSphere).Default("none")
	s.String(&o.Override, "name_override", "The `--hostname-override` that the kubelet will be given. By default, the one that it has, if any.")
	declareMetadataURL(s, &o.MetadataURL)
}

func declareMetadataURL(s *ansible.Spec, dst *string) *ansible.Option {
	return s.String(dst, "metadata_url", "The base URL of the provider's metadata, if not `http://169.254.169.254`. No proxy is used for it.").
		Env("NODEJOIN_METADATA_URL")
}

// gather returns what nodename.Judge needs.
func (o *namingOptions) gather(ctx context.Context, m host.Machine) (nodename.Facts, error) {
	return nodename.Gather(ctx, m, nodename.Options(*o))
}
