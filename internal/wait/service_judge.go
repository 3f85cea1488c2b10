package wait

import (
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"nodejoin/internal/dnsprobe"
	"nodejoin/internal/finding"
	"nodejoin/internal/kube"
	"nodejoin/internal/netfault"
)

const (
	stateUnhealthy   = "unhealthy"
	stateUnreachable = "unreachable"
	stateUnresolved  = "unresolved"
)

func (f *serviceFacts) judge(now time.Time) verdict {
	v := newVerdict()
	if f.Client == nil {
		v.set(f.URL.String(), f.explainURL(0))
		return v
	}
	title := f.Namespace + "/" + f.Name
	if _, exists := f.services.items[f.Name]; !exists {
		return v.block(cause{state: stateMissing, Finding: noService.New(title, absence("Service", f.Namespace, f.Name, f.services), "Create it, or correct `service`.")})
	}
	if _, found := f.servicePort(); !found {
		return v.block(cause{stateMissing, noService.New(title, fmt.Sprintf("The Service %s has no port %s.", title, f.port()), "Put one of its ports in the URL."), true})
	}
	endpoints := f.currentEndpoints()
	f.judgeEndpoints(&v, endpoints, now)
	if len(v.states) == 0 {
		v.block(cause{state: stateMissing, Finding: noEndpoints.New(title, fmt.Sprintf("The Service %s has no endpoints, and no pod matches its selector.", title),
			"Check that its DaemonSet or Deployment has created pods, and that they have the selector's labels.")})
	}
	url := f.explainURL(len(endpoints))
	if len(v.causes) > 0 {
		// While an endpoint fails, the URL's answer is a matter of luck.
		if v.states[f.URL.String()] = stateNotReady; url.state == stateUnresolved {
			v.states[f.URL.String()] = stateUnresolved
		}
		return v
	}
	v.set(f.URL.String(), url)
	return v
}

// judgeEndpoints gives one finding to all the endpoints that answer alike.
func (f *serviceFacts) judgeEndpoints(v *verdict, endpoints []endpoint, now time.Time) {
	warnings := newestWarnings(f.events)
	explainPod := func(pod kube.Pod) cause {
		return podFacts{
			Pod: pod, label: "The pod " + pod.Metadata.Name, subject: pod.Metadata.Name, warning: warnings[pod.Metadata.UID], lastWords: f.logs.of(pod), now: now,
		}.explain()
	}
	var captures []dnsprobe.Capture
	alike, hasEndpoint := map[string][]endpoint{}, map[string]bool{}
	for _, e := range endpoints {
		a, c := f.round.endpoints[e.address], cause{}
		pod, known := f.pods.items[e.pod]
		if hasEndpoint[e.pod] = true; known && !pod.Ready() {
			c = explainPod(pod)
		}
		switch {
		case !a.made():
			c = cause{state: stateUnknown, Finding: unreachable.New(e.address.String(),
				fmt.Sprintf("The endpoint %s is new, and had not been probed when the wait ended.", e.address), "Run this again.")}
		case a.healthy() && e.listed:
			c = cause{}
		case a.healthy() && c.state == "":
			c = cause{state: stateNotReady, Finding: podNotReady.New(e.address.String(),
				fmt.Sprintf("The endpoint %s answers, but Kubernetes lists it as not ready.", e.address), "Check its readiness probe, and the controller manager.")}
		case a.healthy(), c.state == stateCrashing, c.state == stateNoImage:
		case a.err != nil:
			c = cause{state: stateUnreachable, definite: untrusted(a)}
			alike[reasonOf(a)] = append(alike[reasonOf(a)], e)
		default:
			c = cause{state: stateUnhealthy}
			alike[reasonOf(a)] = append(alike[reasonOf(a)], e)
		}
		if found := f.round.captures[e.pod]; len(found) > 0 && c.state != "" {
			// A pod that has yet to open its port may not need that name at all.
			c.definite = c.definite || c.state == stateUnhealthy
			captures = append(captures, found...)
		}
		v.set(e.address.String(), c)
	}
	// A pod that has not started has no address, and so no endpoint.
	for name, pod := range f.pods.items {
		if f.selects(pod) && !hasEndpoint[name] && !pod.Ready() {
			v.set(name, explainPod(pod))
		}
	}
	slices.SortStableFunc(captures, func(a, b dnsprobe.Capture) int { return strings.Compare(a.Name, b.Name) })
	v.findings = dnsprobe.CaptureFindings(slices.CompactFunc(captures, func(a, b dnsprobe.Capture) bool { return a.Name == b.Name }))
	for _, reason := range slices.Sorted(maps.Keys(alike)) {
		v.findings = append(v.findings, f.explainAlike(alike[reason], len(endpoints), reason, len(captures) > 0))
	}
}

func untrusted(a answer) bool {
	_, is := errors.AsType[*tls.CertificateVerificationError](a.err)
	return is
}

// reasonOf leaves out the address, so that endpoints can share it.
func reasonOf(a answer) string {
	if a.err != nil && netfault.Of(a.err) != netfault.Other {
		return string(netfault.Of(a.err))
	}
	return a.String()
}

func (f *serviceFacts) explainAlike(endpoints []endpoint, total int, reason string, captured bool) finding.Finding {
	var names, evidence []string
	for _, e := range endpoints {
		names = append(names, strings.TrimSpace(e.pod+" "+e.address.String()))
		evidence = append(evidence, fmt.Sprintf("%s: %s", e.address, f.round.endpoints[e.address]))
	}
	title, first := f.Namespace+"/"+f.Name, f.round.endpoints[endpoints[0].address]
	which := fmt.Sprintf("at %d of its %s (%s)", len(endpoints), finding.Plural(total, "endpoint"), finding.List(names))
	if first.err != nil {
		return unreachable.New(title, fmt.Sprintf("%s gives this host no answer %s: %s.", title, which, reason), unreachableFix(first), evidence...)
	}
	fix := "Read that server's log."
	if endpoints[0].pod != "" {
		fix = fmt.Sprintf("Read `kubectl -n %s logs %s`.", f.Namespace, endpoints[0].pod)
	}
	if captured {
		fix = "Once DNS is right, delete those pods, so that they start with the new search list."
	}
	return unhealthy.New(title, fmt.Sprintf("%s is unhealthy %s: %s.", title, which, reason), fix, evidence...)
}

func unreachableFix(a answer) string {
	switch fault := netfault.Of(a.err); {
	case untrusted(a):
		return "Issue its certificate from that CA and for the URL's name, or correct url_ca_cert."
	case fault == netfault.Refused:
		return "Check that the server has started, and listens on that port."
	case fault == netfault.Other:
		return "Check the URL's scheme and port."
	}
	return "Check the pod network and the firewalls between this host and there."
}

// explainURL is told how many endpoints there are. Its finding is used only if they are all healthy.
func (f *serviceFacts) explainURL(endpoints int) cause {
	a, url := f.round.url, f.URL.String()
	behind := ""
	if endpoints > 0 {
		behind = fmt.Sprintf(" The service itself is healthy, at its %s", finding.Plural(endpoints, "endpoint"))
		if f.round.clusterIP.healthy() {
			behind += " and its cluster IP " + f.round.clusterIP.peer.String()
		}
		behind += "."
	}
	_, _, clusterName := ServiceOf(f.URL.Hostname())
	if clusterName && endpoints > 0 && a.peer.IsValid() {
		if ip := f.services.items[f.Name].Spec.ClusterIP; ip != "None" && ip != a.peer.String() {
			behind += fmt.Sprintf(" This host resolves the name to %s, which is not its cluster IP %s.", a.peer, ip)
		}
	}
	switch {
	case a.healthy():
		return cause{}
	case a.err == nil:
		return cause{state: stateUnhealthy, Finding: unhealthy.New(url, fmt.Sprintf("%s is unhealthy: %s.%s", url, a, behind),
			fmt.Sprintf("Read the log of the server at %s, and of what stands behind it.", a.peer), a.failing...)}
	case netfault.Of(a.err) != netfault.Unresolved:
		fix := unreachableFix(a)
		if endpoints > 0 && !untrusted(a) {
			fix = "Check the service proxy (kube-proxy or the SDN pod) on this host, or the router that the URL goes through."
		}
		return cause{stateUnreachable, unreachable.New(url, fmt.Sprintf("%s gives no answer: %s.%s", url, a, behind), fix), untrusted(a)}
	}
	fix := "Add a DNS record for it, or correct the URL."
	if clusterName {
		fix = "Send cluster names to cluster DNS: on OpenShift 3, /etc/resolv.conf must name this host's dnsmasq and search cluster.local, " +
			"and dnsmasq must forward that domain. Or use the cluster IP in the URL."
	}
	return cause{stateUnresolved, unresolved.New(url, fmt.Sprintf("%s does not resolve on this host.%s", f.URL.Hostname(), behind), fix, a.String()),
		clusterName && endpoints > 0 && f.round.noClusterDNS}
}
