// Package realkubelet runs a real kubelet on a host of the lab, over a container runtime that runs nothing.
// It needs root. It is apart from package lab so that only its users link gRPC.
//
//	host.WriteFile(t, realkubelet.ManifestsDir+"/etcd.yaml", realkubelet.StaticPod("etcd", realkubelet.Crashing))
//	kubelet := realkubelet.Start(t, cluster, host, realkubelet.Options{Output: map[string]string{"etcd": "disk full"}})
//	kubelet.Join(t)
//
// Its files are where kubeadm puts them, and it has the cluster's version.
package realkubelet

import (
	"cmp"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"strings"

	"nodejoin/tests/lab"
)

// The kubelet's files on its host.
const (
	ManifestsDir        = "/etc/kubernetes/manifests"
	BootstrapKubeconfig = "/etc/kubernetes/bootstrap-kubelet.conf"
	Kubeconfig          = "/etc/kubernetes/kubelet.conf"
	CAFile              = "/etc/kubernetes/pki/ca.crt"
	ConfigFile          = "/var/lib/kubelet/config.yaml" // 1.9 has none
	PKIDir              = "/var/lib/kubelet/pki"
	LogFile             = "/var/log/kubelet.log"
)

// Options describes a kubelet. The zero value bootstraps with a token and asks for both of its certificates.
type Options struct {
	HostnameOverride string
	As               lab.Identity // in the bootstrap kubeconfig; zero: lab.Bootstrap
	// HasClientCertificate skips the bootstrap. A 1.9 kubelet runs no pod until it has both certificates, so a test
	// with the API down wants this and a Serving other than lab.Requested.
	HasClientCertificate bool
	Serving              lab.ServingCertificate

	Flags  []string       // after the lab's own, so they win
	Config map[string]any // top-level keys of the configuration file; 1.9 ignores them

	Output              map[string]string // what a container prints on each run, by container name
	SandboxImageMissing bool              // no pod can start
	FastRestarts        bool              // a second between restarts, not 10, 20, 40...; 1.9 cannot
}

// A Kubelet is installed on a host. Once started it is a [lab.Daemon], with Stop, Running and Log.
type Kubelet struct {
	*lab.Daemon
	// Name is what the lab expects it to register. RegisteredName tells what it did.
	Name string

	cluster *lab.Cluster
	host    *lab.Host
	options Options
	runtime *standIn
}

// Start installs a kubelet and starts it.
func Start(t lab.T, cluster *lab.Cluster, host *lab.Host, options Options) *Kubelet {
	t.Helper()
	k := Install(t, cluster, host, options)
	k.Start(t)
	return k
}

// Install writes the kubelet's files and starts its runtime, so that a test can spoil them before [Kubelet.Start].
func Install(t lab.T, cluster *lab.Cluster, host *lab.Host, options Options) *Kubelet {
	t.Helper()
	lab.RequireRoot(t, "a real kubelet")
	k := &Kubelet{
		Name:    strings.ToLower(cmp.Or(options.HostnameOverride, host.Hostname())),
		cluster: cluster, host: host, options: options,
	}
	host.Shell(t, "echo 1 >/proc/sys/net/ipv4/ip_forward") // as an installer leaves it
	if err := host.Do(shieldSysctls); err != nil {
		t.Fatalf("realkubelet: shielding the machine's sysctls: %v", err)
	}
	k.writeFiles(t)
	k.runtime = serveRuntime(t, host, options)
	return k
}

// Start starts the kubelet, or starts it again after Stop, with more flags if given. It does not wait for anything.
func (k *Kubelet) Start(t lab.T, flags ...string) {
	t.Helper()
	program := lab.Tool(t, "kubernetes-"+k.cluster.Version, "kubelet")
	k.Daemon = k.host.StartDaemon(t, LogFile, program, slices.Concat(k.flags(), k.options.Flags, flags)...)
}

// Heal lets a failing container keep running from its next start on.
func (k *Kubelet) Heal(container string) { k.runtime.heal(container) }

// Join approves the kubelet's requests until its Node exists and, if its certificate allows, it answers the API server.
func (k *Kubelet) Join(t lab.T) {
	t.Helper()
	k.Await(t, k.Name+" to join", func() error {
		for _, request := range k.cluster.Get(t, k.cluster.CSRPath("")).Objects("items") {
			if request.Get("status", "conditions") == nil && commonName(request) == lab.Node(k.Name).User {
				k.cluster.Approve(t, request.Text("metadata", "name"))
			}
		}
		if !k.cluster.Exists(t, "/api/v1/nodes/"+k.Name) {
			return errors.New("it has no Node")
		}
		if k.options.Serving == lab.SelfSigned || k.options.Serving == lab.NotServing {
			return nil
		}
		return k.cluster.KubeletHealth(k.Name)
	})
}

// AwaitRequest waits until the kubelet has filed a certificate request.
func (k *Kubelet) AwaitRequest(t lab.T) {
	t.Helper()
	k.Await(t, "a request from "+k.Name, func() error {
		if !slices.ContainsFunc(k.cluster.Get(t, k.cluster.CSRPath("")).Objects("items"), func(request lab.Object) bool {
			return commonName(request) == lab.Node(k.Name).User
		}) {
			return errors.New("there is none")
		}
		return nil
	})
}

// RegisteredName waits for a Node with the host's address, and returns its name.
func (k *Kubelet) RegisteredName(t lab.T) (name string) {
	t.Helper()
	k.Await(t, "a Node", func() error {
		for _, node := range k.cluster.Get(t, "/api/v1/nodes").Objects("items") {
			for _, address := range node.Objects("status", "addresses") {
				if address.Text("address") == k.host.Address.String() {
					name = node.Text("metadata", "name")
					return nil
				}
			}
		}
		return fmt.Errorf("no Node has the address %v", k.host.Address)
	})
	return name
}

func commonName(request lab.Object) string {
	text, _ := base64.StdEncoding.DecodeString(request.Text("spec", "request"))
	if block, _ := pem.Decode(text); block != nil {
		if parsed, err := x509.ParseCertificateRequest(block.Bytes); err == nil {
			return parsed.Subject.CommonName
		}
	}
	return ""
}
