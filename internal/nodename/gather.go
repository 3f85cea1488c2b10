// Package nodename predicts the name that a host's kubelet will register.
package nodename

import (
	"context"
	"fmt"

	"nodejoin/internal/cloud"
	"nodejoin/internal/host"
	"nodejoin/internal/parallel"
)

// Options are what the operator says about a host.
type Options struct {
	// Provider is one of package cloud's. Any other value, such as "external", means none.
	Provider string
	// Override is empty to use what the kubelet is already set to.
	Override    string
	MetadataURL string
	// SkipFQDN leaves out `hostname -f`, which takes seconds where DNS is down.
	SkipFQDN bool
}

// Facts are all that the naming rule looks at.
type Facts struct {
	Provider string
	// Hostname is the kernel's, as it is.
	Hostname string
	// FQDN is what `hostname -f` printed, unless there is an FQDNError. It never decides the name.
	FQDN      string
	FQDNError error
	Network   host.Network
	Kubelet   host.Kubelet
	// Override has no value if there is none.
	Override host.Setting
	// Instance is empty without a provider, or with a MetadataError.
	Instance      cloud.Instance
	MetadataError error
}

// optionSource stands where a Setting has its file.
const optionSource = "name_override"

// Gather reads the host and, only if there is a provider, its metadata.
func Gather(ctx context.Context, m host.Machine, o Options) (Facts, error) {
	if err := cloud.CheckURL(o.MetadataURL); err != nil {
		return Facts{}, err
	}
	f := Facts{Provider: o.Provider, Kubelet: m.Kubelet()}
	var err error
	if f.Hostname, err = m.Hostname(); err != nil {
		return Facts{}, fmt.Errorf("reading the hostname: %w", err)
	}
	if f.Network, err = m.Network(); err != nil {
		return Facts{}, err
	}
	if f.Override, _ = f.Kubelet.Flag("hostname-override"); o.Override != "" {
		f.Override = host.Setting{Value: o.Override, File: optionSource}
	}
	group, inner := parallel.NewGroup(ctx)
	if !o.SkipFQDN {
		group.Go(func() { f.FQDN, f.FQDNError = m.FQDN(inner) })
	}
	if cloud.HasMetadata(o.Provider) {
		group.Go(func() {
			f.Instance, f.MetadataError = cloud.Describe(inner, cloud.Query{Provider: o.Provider, MetadataURL: o.MetadataURL})
		})
	}
	group.Wait()
	return f, ctx.Err()
}
