package kubeletcheck

import (
	"context"
	"errors"
	"io/fs"
	"net/netip"
	"net/url"
	"os"
	"time"

	"golang.org/x/net/http/httpproxy"

	"nodejoin/internal/dnsprobe"
	"nodejoin/internal/finding"
	"nodejoin/internal/host"
	"nodejoin/internal/kube"
)

const (
	// probeTimeout outlasts the API client's own wait for a connection, so that a filtered port is told as such.
	probeTimeout = 8 * time.Second
	dnsTimeout   = 2 * time.Second
)

// Credential is one of the kubelet's kubeconfigs.
type Credential struct {
	// Path is empty if the kubelet has no such setting.
	Path string
	// Err says why the file cannot be used.
	Err error
	kube.Credential

	client *kube.Client
}

func (c Credential) loaded() bool { return c.Path != "" && c.Err == nil }

func (c Credential) absent() bool { return c.Path == "" || errors.Is(c.Err, errAbsent) }

func (c Credential) expired(now time.Time) bool {
	return c.loaded() && !c.NotAfter.IsZero() && now.After(c.NotAfter)
}

var errAbsent = errors.New("it does not exist")

// API is how the API server met the kubelet's credential.
type API struct {
	// Server is empty if there was no credential to try.
	Server string
	// Bootstrapping means that the bootstrap credential was the one tried.
	Bootstrapping bool
	// Code is the HTTP status of a refusal.
	Code int
	// Failure has an ID if the request failed. Definite says that waiting will not help.
	Failure  finding.Finding
	Definite bool
	// MayRequest is whether the credential may file certificate requests.
	MayRequest bool
	// HostsLine is the line of /etc/hosts that gave the address of a server that failed. DNS is the answer that it hides.
	HostsLine host.HostsEntry
	DNS       dnsprobe.Answer
}

func (c *Checker) gatherCredentials(ctx context.Context, f *Facts) {
	environment := c.Machine.KubeletEnvironment(f.Kubelet)
	variable := func(upper, lower string) string {
		if environment[upper] != "" {
			return environment[upper]
		}
		return environment[lower]
	}
	proxy := httpproxy.Config{HTTPSProxy: variable("HTTPS_PROXY", "https_proxy"), NoProxy: variable("NO_PROXY", "no_proxy")}
	load := func(flag string, usual ...string) Credential {
		setting, set := f.Kubelet.Flag(flag)
		for _, file := range usual {
			// The command line of a running kubelet is the whole truth.
			if !set && f.Kubelet.PID == 0 && !missing(c.Machine, file) {
				setting.Value, set = file, true
			}
		}
		return c.load(setting.Value, proxy.ProxyFunc())
	}
	f.Client = load("kubeconfig", "/etc/origin/node/node.kubeconfig", "/etc/kubernetes/kubelet.conf", "/var/lib/kubelet/kubeconfig")
	f.Bootstrap = load("bootstrap-kubeconfig", "/etc/origin/node/bootstrap.kubeconfig", "/etc/kubernetes/bootstrap-kubelet.conf", "/etc/kubernetes/kubeconfig")

	used := f.Client
	if f.Bootstrap.loaded() && (!used.loaded() || used.expired(f.Now)) {
		used, f.API.Bootstrapping = f.Bootstrap, true
	}
	if used.loaded() {
		c.probe(ctx, used.client, &f.API)
	}
}

func (c *Checker) load(file string, proxyFor func(*url.URL) (*url.URL, error)) Credential {
	credential := Credential{Path: file}
	if file == "" {
		return credential
	}
	if _, err := os.Stat(c.Machine.Path(file)); errors.Is(err, fs.ErrNotExist) {
		credential.Err = errAbsent
		return credential
	}
	credential.client, credential.Err = c.Connect(kube.Options{Kubeconfig: c.Machine.Path(file), ProxyFor: proxyFor})
	if credential.Err == nil {
		credential.Credential = credential.client.Credential()
	}
	return credential
}

func (c *Checker) probe(ctx context.Context, client *kube.Client, api *API) {
	defer client.Close()
	api.Server = client.Server()
	limited, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	var err error
	if api.MayRequest, err = client.MayRequestCertificates(limited); err == nil {
		return
	}
	api.Failure, api.Definite = client.Explain(err)
	// A refusal in the API's own words shows that the address is right.
	if status, ok := errors.AsType[*kube.StatusError](err); ok && status.FromAPI {
		api.Code = status.Code
		return
	}
	server, _ := url.Parse(api.Server)
	if _, err := netip.ParseAddr(server.Hostname()); err == nil || api.Failure.ID == "api.proxied" {
		return
	}
	hosts, _ := c.Machine.ReadText(host.HostsPath)
	if lines := host.ParseHosts(hosts).Lookup(server.Hostname()); len(lines) > 0 {
		resolvConf, _ := c.Machine.ReadText("/etc/resolv.conf")
		api.HostsLine = lines[0]
		api.DNS = (&dnsprobe.Client{Timeout: dnsTimeout}).Resolve(ctx, dnsprobe.ParseConfig(resolvConf), server.Hostname()+".")
	}
}
