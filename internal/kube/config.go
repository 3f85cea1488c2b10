package kube

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"nodejoin/internal/distro"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

const maxKubeconfigBytes = 8 << 20

var adminKubeconfigs = distro.Usual(func(l distro.Layout) string { return l.AdminKubeconfig })

// Options say how to reach the API. Each one that is set overrides the kubeconfig.
type Options struct {
	// Kubeconfig is a path, or several joined by colons. If it is empty, the usual places are tried.
	Kubeconfig string
	// Discovered says that the operator did not name Kubeconfig, so that checkPlugin applies. It also does in the usual places.
	Discovered bool
	Context    string
	Host       string
	APIKey     string
	CACert     string
	ClientCert string
	ClientKey  string
	Proxy      string
	// Verify is nil to do as the kubeconfig says.
	Verify *bool
	// ProxyFor stands in for this process's proxy variables, to reach the API as another process would.
	ProxyFor func(*url.URL) (*url.URL, error)
}

// restConfig also returns where the credentials came from, for messages.
func (o Options) restConfig() (*rest.Config, string, error) {
	paths, err := o.kubeconfigPaths()
	if err != nil {
		return nil, "", err
	}
	source := cmp.Or(strings.Join(paths, ":"), "the task's options")
	merged := clientcmdapi.NewConfig()
	// As with kubectl, the first file to set something wins.
	for _, path := range slices.Backward(paths) {
		file, err := loadKubeconfig(path)
		if err != nil {
			return nil, "", err
		}
		merged.CurrentContext = cmp.Or(file.CurrentContext, merged.CurrentContext)
		maps.Copy(merged.Clusters, file.Clusters)
		maps.Copy(merged.AuthInfos, file.AuthInfos)
		maps.Copy(merged.Contexts, file.Contexts)
	}
	cluster, user, err := o.selectContext(merged, len(paths) > 0)
	if err == nil {
		err = o.override(cluster, user)
	}
	if err == nil && (o.Discovered || o.Kubeconfig == "" && os.Getenv("KUBECONFIG") == "") {
		err = checkPlugin(user, paths)
	}
	if err != nil {
		return nil, "", fmt.Errorf("%s: %w", source, err)
	}
	config, err := clientcmd.NewNonInteractiveClientConfig(Kubeconfig{*cluster, *user}.config(), "", &clientcmd.ConfigOverrides{}, nil).ClientConfig()
	if err != nil {
		return nil, "", fmt.Errorf("%s: %w", source, err)
	}
	return config, source, nil
}

func (o Options) kubeconfigPaths() ([]string, error) {
	if o.Kubeconfig != "" {
		return filepath.SplitList(o.Kubeconfig), nil
	}
	// Credentials that happen to lie on this host are not sent to a server named with its own.
	if o.Host != "" && (o.APIKey != "" || o.ClientCert != "") {
		return nil, nil
	}
	if list := os.Getenv("KUBECONFIG"); list != "" {
		var paths []string
		for _, path := range filepath.SplitList(list) {
			if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
				paths = append(paths, path)
			}
		}
		if paths == nil {
			return nil, fmt.Errorf("KUBECONFIG names %s, which does not exist", list)
		}
		return paths, nil
	}
	candidates := adminKubeconfigs
	if home, err := os.UserHomeDir(); err == nil {
		candidates = append(candidates[:len(candidates):len(candidates)], filepath.Join(home, ".kube", "config"))
	}
	var denied error
	for _, path := range candidates {
		switch f, err := os.Open(path); {
		case err == nil:
			return []string{path}, f.Close()
		// A user who is not root has a copy in the home folder, as kubeadm advises.
		case errors.Is(err, fs.ErrPermission):
			denied = cmp.Or[error](denied, deniedError(path))
		case !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR):
			return nil, fmt.Errorf("cannot read the kubeconfig: %w", err)
		}
	}
	return nil, fmt.Errorf("no kubeconfig on this host (tried KUBECONFIG, %s); %w",
		strings.Join(candidates, ", "), cmp.Or(denied, errors.New("set the option kubeconfig")))
}

// deniedError is the path of a kubeconfig that this user may not read.
type deniedError string

func (e deniedError) Error() string {
	return fmt.Sprintf("this user may not read %s, so use sudo or become, or set the option kubeconfig", string(e))
}

func (deniedError) Unwrap() error { return fs.ErrPermission }

// withoutContent cuts a parser's error where it starts to quote the file, which holds keys and tokens.
func withoutContent(err error) string {
	text := err.Error()
	if duplicate := regexp.MustCompile(`duplicate name "[^"]*"`).FindString(text); duplicate != "" {
		return duplicate
	}
	if i := strings.IndexAny(text, "`'{["); i >= 0 {
		return text[:i] + "..."
	}
	return text
}

func (o Options) selectContext(config *clientcmdapi.Config, fromFile bool) (*clientcmdapi.Cluster, *clientcmdapi.AuthInfo, error) {
	name := cmp.Or(o.Context, config.CurrentContext)
	context := config.Contexts[name]
	switch {
	case !fromFile && name == "":
		return &clientcmdapi.Cluster{}, &clientcmdapi.AuthInfo{}, nil
	case name == "":
		return nil, nil, errors.New("it has no current-context")
	case context == nil:
		return nil, nil, fmt.Errorf("it has no context %q", name)
	case config.Clusters[context.Cluster] == nil:
		return nil, nil, fmt.Errorf("context %q names the cluster %q, which is not under clusters", name, context.Cluster)
	case config.AuthInfos[context.AuthInfo] == nil && context.AuthInfo != "":
		return nil, nil, fmt.Errorf("context %q names the user %q, which is not under users", name, context.AuthInfo)
	}
	return config.Clusters[context.Cluster], cmp.Or(config.AuthInfos[context.AuthInfo], &clientcmdapi.AuthInfo{}), nil
}

func (o Options) override(cluster *clientcmdapi.Cluster, user *clientcmdapi.AuthInfo) error {
	cluster.Server = strings.TrimSpace(cmp.Or(o.Host, cluster.Server))
	if cluster.Server == "" {
		return errors.New("the cluster has no server")
	}
	if !strings.Contains(cluster.Server, "://") {
		cluster.Server = "https://" + cluster.Server
	}
	cluster.ProxyURL = cmp.Or(o.Proxy, cluster.ProxyURL)
	// The parser's own error would quote the URL, password and all.
	if u, err := url.Parse(cluster.Server); err != nil || u.Host == "" || u.User != nil {
		return errors.New("the server must be a URL such as https://api.example.com:6443, with no password in it")
	}
	if u, err := url.Parse(cluster.ProxyURL); cluster.ProxyURL != "" && (err != nil || u.Host == "") {
		return errors.New("the proxy must be a URL such as http://proxy.example.com:3128")
	}
	if o.CACert != "" {
		cluster.CertificateAuthority, cluster.CertificateAuthorityData, cluster.InsecureSkipTLSVerify = o.CACert, nil, false
	}
	if o.Verify != nil {
		cluster.InsecureSkipTLSVerify = !*o.Verify
	}
	if cluster.InsecureSkipTLSVerify {
		cluster.CertificateAuthority, cluster.CertificateAuthorityData = "", nil
	}
	// The server would prefer a certificate from the file to a token from the task.
	if o.APIKey != "" || o.ClientCert != "" {
		*user = clientcmdapi.AuthInfo{Token: o.APIKey, ClientCertificate: o.ClientCert, ClientKey: cmp.Or(o.ClientKey, o.ClientCert)}
	}
	return nil
}
