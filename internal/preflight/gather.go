package preflight

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"nodejoin/internal/cloud"
	"nodejoin/internal/dnsprobe"
	"nodejoin/internal/host"
	"nodejoin/internal/netpath"
	"nodejoin/internal/nodename"
	"nodejoin/internal/parallel"
	"nodejoin/internal/platform"
)

const (
	resolvPath = "/etc/resolv.conf"
	// resolvedPath is where systemd-resolved lists the real servers behind its stub.
	resolvedPath = "/run/systemd/resolve/resolv.conf"
)

// Facts are all that the checks of one host look at.
type Facts struct {
	Options
	naming nodename.Facts
	node   nodename.Node

	static    host.Line
	cloudInit host.CloudInit
	clusterID host.Setting

	hosts host.HostsFile
	nss   host.Line
	// resolv is the host's own configuration, and inherited is the one that the kubelet gives to pods.
	resolv, inherited dnsprobe.Config
	// encodings maps the path of a file that libc may misread to the reason.
	encodings   map[string]string
	hasResolved bool
	upstreams   []host.Upstream
	// ifcfg is the default route's interface file, unless OpenShift 3 has already made its resolver file.
	ifcfg map[string]host.Setting

	// servers holds one answer from each name server, which shows whether it is alive.
	servers  []dnsprobe.Answer
	lookups  []lookup
	captures []dnsprobe.Capture

	firewall     string
	sockets      []host.Socket
	certificates []leftover
	unreadable   []error

	started, ended time.Time
}

// Gather reads the host and asks its name servers. It changes nothing.
func Gather(ctx context.Context, m host.Machine, o Options) (Facts, error) {
	return gather(ctx, m, o, &dnsprobe.Client{})
}

func gather(ctx context.Context, m host.Machine, o Options, dns resolver) (Facts, error) {
	f := Facts{Options: o, started: time.Now()}
	if !o.Roles.kubelet() {
		f.Naming = nodename.Options{}
	}
	f.hosts = host.ParseHosts(f.read(m, host.HostsPath))
	f.resolv = dnsprobe.ParseConfig(f.read(m, resolvPath))

	// Dead servers stall `hostname -f` too, so they are found out meanwhile.
	var err error
	group, inner := parallel.NewGroup(ctx)
	group.Go(func() { f.naming, err = nodename.Gather(inner, m, f.Naming) })
	group.Go(func() { f.servers = greet(inner, m, dns, f.resolv) })
	if group.Wait(); err != nil {
		return Facts{}, err
	}
	f.node = nodename.Judge(f.naming)
	f.Platform = f.detectPlatform(m)
	f.readSettings(m)
	f.resolve(ctx, m, dns)
	f.ended = time.Now()
	return f, ctx.Err()
}

// read notes a file that exists and cannot be read.
func (f *Facts) read(m host.Machine, path string) string {
	text, err := m.ReadText(path)
	f.note(err)
	return text
}

func (f *Facts) note(errs ...error) {
	for _, err := range errs {
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			f.unreadable = append(f.unreadable, err)
		}
	}
}

// detectPlatform stays with Auto on a host that has no sign of any.
func (f *Facts) detectPlatform(m host.Machine) string {
	switch {
	case f.Platform != "" && f.Platform != platform.Auto:
		return f.Platform
	case f.naming.Kubelet.OpenShift3:
		return platform.OpenShift3
	case m.Exists("/etc/machine-config-daemon"):
		return platform.OpenShift4
	case f.naming.Kubelet.Service.Name == "kubelet.service":
		return platform.Kubernetes
	case m.Exists("/etc/origin"):
		return platform.OpenShift3
	case m.Exists("/etc/kubernetes"):
		return platform.Kubernetes
	}
	return platform.Auto
}

func (f *Facts) readSettings(m host.Machine) {
	var err error
	f.static, err = m.StaticHostname()
	f.cloudInit = m.CloudInit()
	f.note(err)
	for _, failure := range f.cloudInit.Unreadable {
		f.note(errors.New(failure.Text))
	}

	f.ClusterDomain = cmp.Or(f.ClusterDomain, f.flag("cluster-domain"), "cluster.local")
	f.ResolvConf = cmp.Or(f.ResolvConf, f.flag("resolv-conf"))
	f.inherited = f.resolv
	if f.ResolvConf != "" && f.ResolvConf != resolvPath && m.Exists(f.ResolvConf) {
		f.inherited = dnsprobe.ParseConfig(f.read(m, f.ResolvConf))
		f.inherited.Path = f.ResolvConf
	}
	if configured, _, _ := strings.Cut(f.flag("node-ip"), ","); !f.NodeIP.IsValid() {
		if addr, err := netip.ParseAddr(strings.TrimSpace(configured)); err == nil && !addr.IsUnspecified() {
			f.NodeIP = addr.Unmap()
		}
	}
	f.nss, f.upstreams, f.hasResolved = m.NSSHosts(), m.DnsmasqUpstreams(), m.Exists(resolvedPath)
	f.encodings = map[string]string{host.HostsPath: m.ForeignEncoding(host.HostsPath), resolvPath: m.ForeignEncoding(resolvPath)}
	if nic, ok := f.naming.Network.InterfaceOf(f.naming.Network.Default); ok && !m.Exists("/etc/origin/node/resolv.conf") {
		f.ifcfg = m.Assignments("/etc/sysconfig/network-scripts/ifcfg-" + nic.Name)
	}
	if !f.Proxy.Set {
		f.Proxy = proxyFromFile(m)
	}
	if f.Naming.Provider == cloud.AWS {
		f.clusterID = f.readClusterID(m)
	}
	f.firewall = m.Firewall()
	f.sockets = m.Listening(netpath.Numbers(f.ports())...)
	f.certificates = f.readCertificates(m)
}

func (f *Facts) flag(name string) string {
	setting, _ := f.naming.Kubelet.Flag(name)
	return setting.Value
}

func (f *Facts) hostname() string { return dnsprobe.Canonical(strings.TrimSpace(f.naming.Hostname)) }

func (f *Facts) fqdn() string { return dnsprobe.Canonical(f.naming.FQDN) }

// urlName follows openshift-ansible's common.hostname.
func (f *Facts) urlName() string {
	if f.Naming.Provider == cloud.AWS && f.naming.Instance.Hostname != "" {
		return dnsprobe.Canonical(f.naming.Instance.Hostname)
	}
	if fqdn := f.fqdn(); usable(fqdn) && !strings.HasSuffix(fqdn, "localdomain") {
		return fqdn
	}
	return f.hostname()
}

// usable tells a name that is worth looking up. What is wrong with any other is reported as a fault of the name.
func usable(name string) bool {
	_, err := netip.ParseAddr(name)
	return err != nil && nodename.Valid(strings.ToLower(name)) && !isLocalhost(name)
}

func isLocalhost(name string) bool {
	return slices.Contains([]string{"localhost", "localhost4", "localhost6"}, firstLabel(strings.ToLower(name)))
}

func firstLabel(name string) string {
	label, _, _ := strings.Cut(name, ".")
	return label
}

// reachedByName is false where the components reach a node by its IP, whatever its name leads to.
func (f *Facts) reachedByName() bool {
	return f.Platform != platform.Kubernetes && f.Platform != platform.OpenShift4
}

// kubeletMinor is the 30 of Kubernetes 1.30, or 0 if it is not known.
func (f *Facts) kubeletMinor() int {
	if v, err := ParseVersion(f.KubeletVersion); err == nil && v[0] == 1 {
		return v[1]
	}
	if f.Platform == platform.OpenShift3 {
		return 11
	}
	return 0
}

// Version is a major, minor and patch number; those not given are 0.
type Version [3]int

// ParseVersion reads forms such as v3.11, 3.11.154-1.git.0 and 2.9.13rc1.
func ParseVersion(text string) (Version, error) {
	numbers := strings.TrimLeft(strings.TrimSpace(text), "vV-")
	if end := strings.IndexFunc(numbers, func(r rune) bool { return r != '.' && (r < '0' || r > '9') }); end >= 0 {
		numbers = numbers[:end]
	}
	var v Version
	parts := strings.Split(strings.TrimSuffix(numbers, "."), ".")
	for i, part := range parts[:min(len(parts), len(v))] {
		var err error
		if v[i], err = strconv.Atoi(part); err != nil || len(parts) < 2 {
			return Version{}, fmt.Errorf("%.40q is not a version, such as 1.30 or v3.11.154", text)
		}
	}
	return v, nil
}

func (v Version) before(other Version) bool { return slices.Compare(v[:], other[:]) < 0 }
