package preflight

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpproxy"

	"nodejoin/internal/finding"
	"nodejoin/internal/host"
)

var uncovered = finding.Define(finding.Kind{
	ID: "proxy.not_excluded", Severity: finding.Error,
	Meaning: "An HTTPS proxy is set, and `no_proxy` does not cover a name or an IP of the cluster, so requests to it would go to the " +
		"proxy. A domain suffix covers neither short names nor IPs. It is an error for the API, masters and etcd, and a warning for other nodes.",
})

// Proxy says whether HTTPS goes through a proxy. The proxy's URL is not kept, as it may hold a password.
type Proxy struct {
	Set     bool   `json:"set"`
	NoProxy string `json:"no_proxy,omitempty"`
	// Generated means that the installer adds the cluster's hosts to NoProxy.
	Generated bool `json:"generated,omitempty"`
	// Source says in a few words where the settings are.
	Source string `json:"source"`
}

// ProxyFrom reads the variables as Go programs do, and so as Kubernetes does.
func ProxyFrom(source string, getenv func(string) string) Proxy {
	return Proxy{
		Set:     cmp.Or(getenv("HTTPS_PROXY"), getenv("https_proxy")) != "",
		NoProxy: cmp.Or(getenv("NO_PROXY"), getenv("no_proxy")),
		Source:  source,
	}
}

func proxyFromFile(m host.Machine) Proxy {
	const file = "/etc/environment"
	settings := m.Assignments(file)
	return ProxyFrom(file, func(name string) string { return settings[name].Value })
}

func uncoveredByNoProxy(f *Facts) []finding.Finding {
	if !f.Proxy.Set || !f.Roles.Kubelet() || f.Proxy.Generated && !f.reachedByName() {
		return nil
	}
	proxyFor := (&httpproxy.Config{HTTPSProxy: "http://proxy.invalid", NoProxy: f.Proxy.NoProxy}).ProxyFunc()
	var missing []string
	seen, fatal := map[string]bool{"": true}, false
	check := func(endpoint string, port int, vital bool) {
		if proxy, _ := proxyFor(&url.URL{Scheme: "https", Host: net.JoinHostPort(endpoint, strconv.Itoa(port))}); proxy != nil && !seen[endpoint] {
			seen[endpoint], missing, fatal = true, append(missing, endpoint), fatal || vital
		}
	}
	self := Host{Roles: f.Roles, Name: f.node.Name, URLName: f.urlName(), Address: f.address(), Listen: f.ports()}
	hosts := slices.Concat([]Host{self}, f.Peers)
	if f.Proxy.Generated {
		// openshift-ansible adds what it dials, but not a node's name where that is another.
		seen[f.APIName] = true
		for _, h := range hosts {
			seen[h.URLName], seen[h.Address.String()] = true, true
		}
	}
	check(f.APIName, f.lbPort(), true)
	for _, name := range f.Names {
		check(name.Name, f.apiPort(), true)
		for _, addr := range name.Addresses {
			check(addr.String(), f.apiPort(), true)
		}
	}
	for i, h := range hosts {
		// A plain node dials only the masters, and itself.
		if len(h.Listen) == 0 || !h.Address.IsValid() || i > 0 && !f.Roles.Has(Master) && !h.Roles.Has(Master) {
			continue
		}
		vital := h.Roles.Has(Master, Etcd)
		check(h.Name, h.Listen[0].Port, vital)
		if vital && f.reachedByName() {
			check(h.URLName, h.Listen[0].Port, vital)
		}
		check(h.Address.String(), h.Listen[0].Port, vital)
	}
	if len(missing) == 0 {
		return nil
	}
	const shown = 12
	fix := finding.Do("Add {missing} to no_proxy in {source}", strings.Join(missing, ","), f.Proxy.Source)
	if len(missing) > shown {
		fix = finding.Do("Add the hosts' domain and their network, in CIDR form, to no_proxy in {source}", f.Proxy.Source)
	}
	return one(uncovered.Found("", "Requests to {missing} would go through the HTTPS proxy, as no_proxy does not cover them.", missing).
		Showing(fmt.Sprintf("%s sets an HTTPS proxy, and no_proxy=%s", f.Proxy.Source, f.Proxy.NoProxy)).ErrorIf(fatal).FixedBy(fix))
}

// withoutUserInfo guards against a proxy's URL that was pasted into no_proxy.
func withoutUserInfo(list string) string {
	items := strings.Split(list, ",")
	for i, item := range items {
		if at := strings.LastIndexByte(item, '@'); at >= 0 {
			items[i] = "..." + item[at:]
		}
	}
	return strings.Join(items, ",")
}
