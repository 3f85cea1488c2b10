package kubeletcheck

import (
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"nodejoin/internal/change/op"
	"nodejoin/internal/check"
	"nodejoin/internal/distro"
	"nodejoin/internal/dnsprobe"
	"nodejoin/internal/facts"
	"nodejoin/internal/finding"
	"nodejoin/internal/host"
	"nodejoin/internal/kube"
	"nodejoin/internal/pki"
)

// access says what keeps the kubelet from using the API: its credential, or the way there.
func access(h *check.Host) []finding.Finding {
	// A kubeconfig that could not be tried may well be the one that works.
	for _, c := range []facts.Credential{h.Client, h.Bootstrap} {
		switch {
		case h.API.Server != "" && !h.API.Bootstrapping:
		case c.Failure.Cause == host.Denied, c.Failure.Cause == host.Broken:
			// It may be sound, so nothing is said that would replace it.
			return []finding.Finding{unreadable.Found("", "The kubelet's credential in {file} cannot be read.", c.Path).
				Showing(c.Failure.Text).As(finding.Error).FixedBy(finding.Do("Repair that file, its permissions, or the disk that it is on"))}
		case c.OpenPlugin != "":
			return []finding.Finding{unreadable.Found("",
				"The kubelet's credential in {file} was not tried: it runs a plugin, and a user other than root can change {path}.", c.Path, c.OpenPlugin).
				FixedBy(finding.Do("Let only root own and write {path}", c.OpenPlugin))}
		}
	}
	if h.API.Server == "" {
		return withoutCredential(h)
	}
	var found []finding.Finding
	if credential, bad := badCredential(h); bad {
		found = append(found, credential)
	}
	// An API that is reached would have refused an outdated certificate anyway, if need be during the handshake.
	refused := h.API.Code == http.StatusUnauthorized || h.API.Code == http.StatusForbidden || h.API.Failure.ID == kube.APIFailed.ID
	if h.API.Failure.ID != "" && (!refused || !check.HasError(found)) {
		found = append(found, badPath(h))
	}
	return append(found, lostFailover(h)...)
}

// LacksCertificate reports whether a finding says that the kubelet's own certificate has ended or is lost.
func LacksCertificate(f finding.Finding) bool {
	return noCredential.Is(f) || CredentialExpired.Is(f) && f.Args["not_after"] != nil
}

// bootstrapAgain is the way to a new certificate that needs no playbook. It sets the old certificate aside as well as the
// kubeconfig, since a kubelet goes back to any unexpired one in its folder.
func bootstrapAgain(h *check.Host) check.Steps {
	put := finding.Do("Put a new bootstrap kubeconfig at {file}", h.Bootstrap.Path)
	if h.Bootstrap.Path == "" {
		put = finding.Do("Give the kubelet a new bootstrap kubeconfig, as --bootstrap-kubeconfig")
	}
	all := check.Steps{put}
	if h.Client.Exists() {
		all = append(all, finding.Do("Remove the kubelet's kubeconfig").By(op.Remove{Path: h.Client.Path}),
			finding.Do("Remove its client certificate").By(op.Remove{Path: h.Kubelet.Certificates().Current(pki.Client)}))
	}
	return h.ThenRestart(all...)
}

func withNewCredential(h *check.Host, found finding.Finding) finding.Finding {
	remedy := check.Steps{check.Enroll()}
	// A node that has lost its keys cannot prove who it is, so it gets its name back only while its Node is down.
	if name := h.Name(); h.Client.Failure.Failed() && len(h.PendingKeys) == 0 && name != "" {
		remedy = check.Steps{
			h.StopKubelet(),
			h.Kubectl(finding.Do("Wait until its Node counts as down"), "wait", "--for=condition=Ready=Unknown", "--timeout=5m", "node/"+name),
			check.Rejoin("Vouch for this host, and give it a new certificate", "enroll"),
		}
	}
	return found.FixedBy(remedy...).Or(bootstrapAgain(h)...)
}

func withoutCredential(h *check.Host) []finding.Finding {
	for _, c := range []facts.Credential{h.Bootstrap, h.Client} {
		if c.Exists() {
			return []finding.Finding{withNewCredential(h, noCredential.Found("", "The kubelet cannot use its kubeconfig: {error}.", c.Failure.Text))}
		}
	}
	paths := slices.DeleteFunc([]string{h.Client.Path, h.Bootstrap.Path}, func(p string) bool { return p == "" })
	switch {
	case len(paths) > 0:
		return []finding.Finding{withNewCredential(h, noCredential.Found("", "The kubelet has no credential: there is no file at {files}.", paths))}
	case h.Kubelet.Running():
		return []finding.Finding{noCredential.Found("", "The kubelet runs without --kubeconfig, so it talks to no API server.").
			FixedBy(h.ThenRestart(finding.Do("Give it --kubeconfig and --bootstrap-kubeconfig"))...)}
	}
	return nil
}

func badCredential(h *check.Host) (found finding.Finding, bad bool) {
	used, kind := h.Client, "credential"
	if h.API.Bootstrapping {
		used, kind = h.Bootstrap, "bootstrap credential"
	}
	lapsed := finding.Say("The kubelet's certificate in {file} expired at {not_after} (this host's clock says {clock})", h.Client.Path, h.Client.NotAfter, h.Clock)
	rejected, answered := h.API.Code == http.StatusUnauthorized, h.API.Failure.ID == ""
	switch {
	case h.Client.Expired(h.Clock) && h.API.Bootstrapping && rejected:
		found = CredentialExpired.Found("", "{lapsed}, and the API rejects its bootstrap credential too, so there is no request to approve.", lapsed)
	case used.Expired(h.Clock) && !answered:
		found = CredentialExpired.Found("", "The kubelet's "+kind+" in {file} expired at {not_after} (this host's clock says {clock}).", used.Path, used.NotAfter, h.Clock)
	case used.Early(h.Clock) && !answered:
		return CredentialExpired.Found("", "The kubelet's "+kind+" in {file} is not valid until {not_before}, and this host's clock says {clock}.",
			used.Path, used.NotBefore, h.Clock).FixedBy(finding.Do("Synchronise the clocks of this host and of the masters")), true
	case rejected && used.BootstrapToken:
		return CredentialRejected.Found("", "The API at {server} rejects the bootstrap token in {file}: it has expired (the default is 24 h) or was deleted.", h.API.Server, used.Path).
			Showing(h.API.Failure.Error).Definitely(true).FixedBy(check.Enroll()).
			Or(h.ThenRestart(distro.NewToken(), finding.Do("Put it in {file}", used.Path))...), true
	case rejected:
		found = CredentialRejected.Found("", "The API at {server} rejects the kubelet's "+kind+" in {file}: it was revoked, or is from another cluster or an earlier install.",
			h.API.Server, used.Path)
	case h.API.Bootstrapping && (answered && !h.API.MayRequest || h.API.Code == http.StatusForbidden):
		bind := finding.Do("Bind its user or group to the cluster role system:node-bootstrapper").On(finding.Master)
		if used.BootstrapToken && h.Kubeadm() {
			bind = distro.BindBootstrappers()
		}
		// This is not definite, since installers grant it after they have started the first kubelet.
		return CredentialRejected.Found("", "The API at {server} does not let the bootstrap credential in {file} file certificate requests.", h.API.Server, used.Path).
			Showing(h.API.Failure.Error).FixedBy(bind), true
	case h.Client.Expired(h.Clock) && h.API.Bootstrapping:
		approve := check.Steps{check.Rejoin("Approve that request, for a name that has its Node already", "join")}
		// A kubelet turns to its bootstrap credential only as it starts.
		if !h.Kubelet.Running() || h.Kubelet.Started.Before(h.Client.NotAfter) {
			approve = append(h.ThenRestart(), approve...)
		}
		return CredentialExpired.Found("", "{lapsed}. It asks for a new one with its bootstrap credential, and that needs approval.", lapsed).
			FixedBy(approve...).Or(check.Enroll()), true
	default:
		return found, false
	}
	return withNewCredential(h, found.Showing(h.API.Failure.Error).Definitely(true)), true
}

func badPath(h *check.Host) finding.Finding {
	if found, is := badProxy(h); is {
		return found
	}
	failure, line := h.API.Failure.Finding(), h.API.HostsLine
	server, err := url.Parse(h.API.Server)
	if err != nil {
		return failure
	}
	address, _ := netip.ParseAddr(server.Hostname())
	switch {
	case kube.APIProxied.Is(failure):
		return failure.FixedBy(h.ThenRestart(finding.Do("Add {host} to NO_PROXY in the kubelet's environment, whose files `systemctl cat {unit}` shows", server.Hostname(), h.Kubelet.Unit()))...)
	case kube.APIRefused.Is(failure) && address.IsValid() && address == h.Network.Default && h.Kubelet.Value("pod-manifest-path") != "" && !h.HasAPIServer && h.Kubeadm():
		return apiIsSelf.Found("", "The kubelet dials the API at {server}, but {address} is this worker's own address.", h.API.Server, address).
			Showing(failure.Evidence...).Definitely(true).FixedBy(
			distro.AdvertiseAnotherAddress(),
			finding.Do("Join this host to that address, with a --node-ip on the same network"))
	case leftFromEarlierCluster(h):
		return OtherCluster.Found("", "This node belongs to an earlier cluster: the API at {server} has a CA called {issuer:q}, but not the one that the kubelet trusts.",
			h.API.Server, h.API.Failure.Certificate.Issuer).Showing(failure.Evidence...).Definitely(true).FixedBy(
			finding.Do("If it is to join the new cluster, stop the kubelet").By(op.Unit{Verb: op.Stop, Name: h.Kubelet.Unit()}),
			check.SetAside("its kubeconfig", h.Client.Path), check.SetAside("its certificates", string(h.Kubelet.Certificates())),
			check.SetAside("the earlier CA", h.Kubelet.Value("client-ca-file")), finding.HostPlaybook("Join it", "enroll"))
	case line.File == "", facts.IsLoopback(server.Hostname()) && line.Address.IsLoopback():
	case h.API.DNS.Status == dnsprobe.Found && !dnsprobe.Overlap(h.API.DNS.Addresses, []netip.Addr{line.Address}):
		words := slices.DeleteFunc(strings.Fields(line.Text), func(name string) bool { return strings.EqualFold(name, server.Hostname()) })
		rest := strings.Join(words, " ")
		if len(words) == 1 {
			rest = "#" + line.Text
		}
		return apiAddress.Found("", "The kubelet cannot reach the API at {server}, because {where} sends that name to {address}, where DNS says {dns}.",
			h.API.Server, line.Where(), line.Address, h.API.DNS.Addresses).Showing(line.String(), h.API.DNS.String(), failure.Summary).
			FixedBy(h.ThenRestart(finding.Do("Take the name off that line").By(op.ReplaceLine(line.File, line.Text, rest)))...).Definitely(failure.Definite)
	case h.API.DNS.Status != dnsprobe.Found:
		return failure.Showing(line.String()).FixedBy(append(slices.Clone(failure.Remedy),
			finding.Do("Its address, {address}, comes from {where}: check that this line is not stale", line.Address, line.Where()))...)
	}
	return failure
}

// leftFromEarlierCluster tells a new install's certificate from a load balancer's. An installer always gives its CA the same
// name, to which OpenShift 3 adds the time.
func leftFromEarlierCluster(h *check.Host) bool {
	shown := h.API.Failure.Certificate
	if shown == nil || shown.WrongName || h.API.Bootstrapping || h.HasAPIServer || shown.Checked.Before(shown.NotBefore) || shown.Checked.After(shown.NotAfter) {
		return false
	}
	issuer, _, _ := strings.Cut(shown.Issuer, "@")
	trusted, _, _ := strings.Cut(h.API.CA.CommonName, "@")
	return issuer == "CN="+trusted && !h.API.CA.Expired(h.Clock)
}
