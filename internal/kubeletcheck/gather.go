// Package kubeletcheck says, from a host's own evidence, why its kubelet has not joined.
package kubeletcheck

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"time"

	"nodejoin/internal/cloud"
	"nodejoin/internal/host"
	"nodejoin/internal/kube"
	"nodejoin/internal/kubelet"
	"nodejoin/internal/nodename"
	"nodejoin/internal/pki"
)

// settleTime is how long a kubelet that failed before must last to count as running.
const settleTime = 3 * time.Second

// Facts are all that Judge looks at.
type Facts struct {
	// The embedded facts hold the host's clock, its network and the kubelet's settings.
	nodename.Facts `json:"naming"`
	Log            kubelet.Log `json:"log,omitzero"`
	// Client is the kubelet's own credential, and Bootstrap the one with which it asks for that.
	Client    Credential `json:"client,omitzero"`
	Bootstrap Credential `json:"bootstrap,omitzero"`
	API       API        `json:"api,omitzero"`
	// MissingResolvConf has a value if the kubelet is set to use a resolver file that does not exist.
	MissingResolvConf host.Setting `json:"missing_resolv_conf,omitzero"`
	// InstalledServingCert means that someone has put a certificate where the kubelet would make its own.
	InstalledServingCert bool `json:"installed_serving_cert,omitempty"`
	// Listening is whether anything on this host has the kubelet's port open.
	Listening bool `json:"listening,omitempty"`
}

// Checker gathers facts, once or again and again.
type Checker struct {
	Machine host.Machine
	// Naming is what the operator says about the host.
	Naming nodename.Options
	// OwnProvider has the metadata of the kubelet's own provider read, in place of Naming's.
	OwnProvider bool
	// StaticPods asks for Log.Pods.
	StaticPods bool
	// Connect is kube.Connect, or a function that also keeps the client's secrets out of the result.
	Connect func(kube.Options) (*kube.Client, error)

	// described is kept while the cloud provider stays the same, to spare its metadata service.
	described nodename.Facts
}

// Gather reads the host, and asks the API with the kubelet's credential. It changes nothing.
func (c *Checker) Gather(ctx context.Context) (f Facts, err error) {
	m := c.Machine
	k := kubelet.Gather(ctx, m)
	f.Log = kubelet.ReadLog(ctx, m, k, c.StaticPods)
	// systemd starts a failing kubelet again and again, so a look can catch it alive.
	if age := time.Since(k.Started); k.Running() && f.Log.Fatal != "" && age < settleTime {
		select {
		case <-ctx.Done():
		case <-time.After(min(settleTime-age, settleTime)):
		}
		k = kubelet.Gather(ctx, m)
		f.Log = kubelet.ReadLog(ctx, m, k, c.StaticPods)
	}
	if f.Facts, err = c.gatherNaming(ctx, k); err != nil {
		return f, err
	}
	c.gatherCredentials(ctx, &f)

	if setting, set := k.Flag("resolv-conf"); set && missing(m, setting.Value) {
		f.MissingResolvConf = setting
	}
	f.InstalledServingCert = hasInstalledServingCert(m, k)
	f.Listening = len(m.Listening(k.Port())) > 0
	return f, ctx.Err()
}

func (c *Checker) gatherNaming(ctx context.Context, k kubelet.Facts) (nodename.Facts, error) {
	options := c.Naming
	if c.OwnProvider {
		options.Provider = k.Value("cloud-provider")
	}
	provider := options.Provider
	known := c.described.Provider == provider && c.described.Instance.Name+c.described.Instance.Hostname != ""
	if known {
		options.Provider = ""
	}
	facts, err := nodename.GatherWith(ctx, c.Machine, options, k)
	if known {
		facts.Provider, facts.Instance = provider, c.described.Instance
	}
	c.described = facts
	return facts, err
}

// own is the naming rule's input for the kubelet's own settings, whatever the operator expects.
func (f Facts) own() nodename.Facts {
	own := f.Facts
	own.Override, _ = f.Kubelet.Flag("hostname-override")
	if provider := f.Kubelet.Value("cloud-provider"); provider != f.Provider && (provider != "" || f.Kubelet.Running()) {
		own.Provider, own.Instance, own.MetadataFailure = provider, cloud.Instance{}, cloud.Failure{}
	}
	return own
}

// Node is what the naming rule gives for the kubelet's own settings.
func (f Facts) Node() nodename.Node { return nodename.Judge(f.own()) }

func missing(m host.Machine, file string) bool {
	_, err := os.Stat(m.Path(file))
	return errors.Is(err, fs.ErrNotExist)
}

func hasInstalledServingCert(m host.Machine, k kubelet.Facts) bool {
	text, _ := m.ReadText(k.Certificates().Static())
	static := pki.First([]byte(text))
	return k.Value("tls-cert-file") != "" || static.Exists() && !static.SelfMade()
}
