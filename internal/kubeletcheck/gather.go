// Package kubeletcheck says, from a host's own evidence, why its kubelet has not joined.
package kubeletcheck

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"io/fs"
	"os"
	"path"
	"strconv"
	"time"

	"nodejoin/internal/host"
	"nodejoin/internal/kube"
	"nodejoin/internal/nodename"
)

const (
	defaultPort = 10250
	// settleTime is how long a kubelet that failed before must last to count as running.
	settleTime = 3 * time.Second
)

// Facts are all that Judge looks at.
type Facts struct {
	Now     time.Time
	Kubelet host.Kubelet
	// Node is what the naming rule gives for the kubelet's own settings.
	Node    nodename.Node
	Network host.Network
	Log     Log
	// Client is the kubelet's own credential, and Bootstrap the one with which it asks for that.
	Client, Bootstrap Credential
	API               API
	// MissingResolvConf has a value if the kubelet is set to use a resolver file that does not exist.
	MissingResolvConf host.Setting
	// InstalledServingCert means that someone has put a certificate where the kubelet would make its own.
	InstalledServingCert bool
	// Port is the kubelet's, and Listening is whether anything on this host has it open.
	Port      int
	Listening bool
}

// Checker gathers facts, once or again and again.
type Checker struct {
	Machine     host.Machine
	MetadataURL string
	// Connect is kube.Connect, or a function that also keeps the client's secrets out of the result.
	Connect func(kube.Options) (*kube.Client, error)

	// naming is kept while the cloud provider stays the same, to spare its metadata service.
	naming nodename.Facts
}

// Gather reads the host, and asks the API one question with the kubelet's credential. It changes nothing.
func (c *Checker) Gather(ctx context.Context) (Facts, error) {
	m := c.Machine
	f := Facts{Kubelet: m.Kubelet()}
	f.Log = readLog(ctx, m, f.Kubelet)
	// systemd starts a failing kubelet again and again, so a look can catch it alive.
	if age := time.Since(f.Kubelet.Started); f.Kubelet.PID != 0 && f.Log.Fatal != "" && age < settleTime {
		select {
		case <-ctx.Done():
		case <-time.After(min(settleTime-age, settleTime)):
		}
		f.Kubelet = m.Kubelet()
		f.Log = readLog(ctx, m, f.Kubelet)
	}
	if err := c.predictName(ctx, &f); err != nil {
		return f, err
	}
	f.Now = time.Now()
	c.gatherCredentials(ctx, &f)

	if setting, set := f.Kubelet.Flag("resolv-conf"); set && missing(m, setting.Value) {
		f.MissingResolvConf = setting
	}
	f.InstalledServingCert = hasInstalledServingCert(m, f.Kubelet)
	port, _ := f.Kubelet.Flag("port")
	if f.Port, _ = strconv.Atoi(port.Value); f.Port == 0 {
		f.Port = defaultPort
	}
	f.Listening = len(m.Listening(f.Port)) > 0
	return f, ctx.Err()
}

func (c *Checker) predictName(ctx context.Context, f *Facts) (err error) {
	provider, _ := f.Kubelet.Flag("cloud-provider")
	if c.naming.Provider != provider.Value || c.naming.Instance.Name+c.naming.Instance.Hostname == "" {
		c.naming, err = nodename.Gather(ctx, c.Machine, nodename.Options{Provider: provider.Value, MetadataURL: c.MetadataURL, SkipFQDN: true})
	}
	f.Node, f.Network = nodename.Judge(c.naming), c.naming.Network
	return err
}

func missing(m host.Machine, file string) bool {
	_, err := os.Stat(m.Path(file))
	return errors.Is(err, fs.ErrNotExist)
}

func hasInstalledServingCert(m host.Machine, k host.Kubelet) bool {
	if _, set := k.Flag("tls-cert-file"); set {
		return true
	}
	folder := "/var/lib/kubelet/pki"
	if setting, set := k.Flag("cert-dir"); set {
		folder = setting.Value
	}
	text, _ := m.ReadText(path.Join(folder, "kubelet.crt"))
	block, _ := pem.Decode([]byte(text))
	if block == nil {
		return false
	}
	cert, err := x509.ParseCertificate(block.Bytes)
	if err != nil {
		return false
	}
	// A kubelet calls the certificate that it makes for itself HOSTNAME@TIMESTAMP.
	selfMade, _ := path.Match("*@[0-9]*", cert.Subject.CommonName)
	return !selfMade
}
