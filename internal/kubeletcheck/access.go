package kubeletcheck

import (
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"time"

	"nodejoin/internal/dnsprobe"
	"nodejoin/internal/finding"
	"nodejoin/internal/host"
)

// access says what keeps the kubelet from using the API: its credential, or the way there.
func (f Facts) access() []finding.Finding {
	// Without root, a kubeconfig that cannot be read may well be the one that works.
	for _, c := range []Credential{f.Client, f.Bootstrap} {
		if c.Failure.Cause == host.Denied && (f.API.Server == "" || f.API.Bootstrapping) {
			return []finding.Finding{unreadable.New("", fmt.Sprintf("The kubelet's credential in %s cannot be read.", c.Path), "Run as root (`become: true`).")}
		}
	}
	if f.API.Server == "" {
		return f.withoutCredential()
	}
	var causes []finding.Finding
	if credential, bad := f.badCredential(); bad {
		causes = append(causes, credential)
	}
	// An API that is reached would have refused an outdated certificate anyway, if need be during the handshake.
	refused := f.API.Code == http.StatusUnauthorized || f.API.Code == http.StatusForbidden || hasError(causes) && f.API.Failure.ID == "api.failed"
	if f.API.Failure.ID != "" && (!refused || !hasError(causes)) {
		causes = append(causes, f.badPath())
	}
	return causes
}

func (f Facts) withoutCredential() []finding.Finding {
	const fix = "Put a bootstrap kubeconfig there (`kubeadm join` does; on OpenShift 3, the node playbooks), and restart the kubelet."
	for _, c := range []Credential{f.Bootstrap, f.Client} {
		if c.exists() {
			return []finding.Finding{noCredential.New("",
				fmt.Sprintf("The kubelet cannot use its kubeconfig: %s.", c.Failure.Text), fix)}
		}
	}
	paths := slices.DeleteFunc([]string{f.Client.Path, f.Bootstrap.Path}, func(p string) bool { return p == "" })
	switch {
	case len(paths) > 0:
		return []finding.Finding{noCredential.New("", fmt.Sprintf("The kubelet has no credential: there is no file at %s.", finding.List(paths)), fix)}
	case f.Kubelet.PID != 0:
		return []finding.Finding{noCredential.New("", "The kubelet runs without --kubeconfig, so it talks to no API server.",
			"Give it --kubeconfig and --bootstrap-kubeconfig, and restart it.")}
	}
	return nil
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

func (f Facts) badCredential() (finding.Finding, bool) {
	used, kind := f.Client, "credential"
	if f.API.Bootstrapping {
		used, kind = f.Bootstrap, "bootstrap credential"
	}
	bootstrap := "a new bootstrap kubeconfig"
	if f.Bootstrap.Path != "" {
		bootstrap += " at " + f.Bootstrap.Path
	}
	replace := fmt.Sprintf("Put %s, and restart the kubelet: until then there is no request to approve.", bootstrap)
	if !f.API.Bootstrapping {
		replace = fmt.Sprintf("Delete %s, put %s, and restart the kubelet.", f.Client.Path, bootstrap)
	}
	clock := "this host's clock says " + stamp(f.Clock)
	lapsed := fmt.Sprintf("The kubelet's certificate in %s expired at %s (%s)", f.Client.Path, stamp(f.Client.NotAfter), clock)
	rejected, answered := f.API.Code == http.StatusUnauthorized, f.API.Failure.ID == ""
	var found finding.Finding
	switch {
	case f.Client.Expired(f.Clock) && f.API.Bootstrapping && rejected:
		found = credentialExpired.New("", lapsed+", and the API rejects its bootstrap credential too.", replace, f.API.Failure.Evidence...)
	case used.Expired(f.Clock) && !answered:
		found = credentialExpired.New("", fmt.Sprintf("The kubelet's %s in %s expired at %s (%s).", kind, used.Path, stamp(used.NotAfter), clock), replace)
	case f.Clock.Before(used.NotBefore) && !answered:
		found = credentialExpired.New("", fmt.Sprintf("The kubelet's %s in %s is not valid until %s, and %s.", kind, used.Path, stamp(used.NotBefore), clock),
			"Synchronise the clocks of this host and of the masters.")
		return found, true
	case rejected && used.BootstrapToken:
		found = credentialRejected.New("",
			fmt.Sprintf("The API at %s rejects the bootstrap token in %s: it has expired (the default is 24 h) or was deleted.", f.API.Server, used.Path),
			"Run `kubeadm token create` on a master, put the new token in that file, and restart the kubelet.", f.API.Failure.Evidence...)
	case rejected:
		found = credentialRejected.New("",
			fmt.Sprintf("The API at %s rejects the kubelet's %s in %s: it was revoked, or is from another cluster or an earlier install.", f.API.Server, kind, used.Path),
			replace, f.API.Failure.Evidence...)
	case f.API.Bootstrapping && (answered && !f.API.MayRequest || f.API.Code == http.StatusForbidden):
		// Installers grant this after they have started the first kubelet.
		return credentialRejected.New("",
			fmt.Sprintf("The API at %s does not let the bootstrap credential in %s file certificate requests.", f.API.Server, used.Path),
			"Bind its user or group to the cluster role system:node-bootstrapper.", f.API.Failure.Evidence...), true
	case f.Client.Expired(f.Clock) && f.API.Bootstrapping:
		return credentialExpired.New("", lapsed+".",
			"Restart the kubelet so that it asks with its bootstrap credential, and approve that with `rejoin: true`.").As(finding.Warning), true
	default:
		return finding.Finding{}, false
	}
	return found.Definitely(true), true
}

func (f Facts) badPath() finding.Finding {
	failure, line := f.API.Failure, f.API.HostsLine
	switch {
	case failure.ID == "api.proxied":
		failure.Fix = failure.Fix[:len(failure.Fix)-1] + " in the kubelet's environment, and restart the kubelet."
	case line.File == "":
	case f.API.DNS.Status == dnsprobe.Found && !dnsprobe.Overlap(f.API.DNS.Addresses, []netip.Addr{line.Address}):
		return apiAddress.New("",
			fmt.Sprintf("The kubelet cannot reach the API at %s, because %s sends that name to %s, where DNS says %s.",
				f.API.Server, line.Where(), line.Address, dnsprobe.List(f.API.DNS.Addresses)),
			"Take the name off that line, or correct its address.", line.String(), f.API.DNS.String(), failure.Summary).Definitely(f.API.Failure.Definite)
	case f.API.DNS.Status != dnsprobe.Found:
		failure.Fix += fmt.Sprintf(" Its address, %s, comes from %s: check that this line is not stale.", line.Address, line.Where())
		failure.Evidence = append(slices.Clone(failure.Evidence), finding.Printable(line.String()))
	}
	return failure.Definitely(f.API.Failure.Definite)
}
