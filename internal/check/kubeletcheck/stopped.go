package kubeletcheck

import (
	"path"
	"slices"
	"strings"

	"nodejoin/internal/change/op"
	"nodejoin/internal/check"
	"nodejoin/internal/check/runtimecheck"
	"nodejoin/internal/clue"
	"nodejoin/internal/distro"
	"nodejoin/internal/facts"
	"nodejoin/internal/finding"
	"nodejoin/internal/host"
	"nodejoin/internal/logtext"
)

// Stopped gives the root cause of a kubelet that is not running.
func Stopped(h *check.Host) (finding.Finding, bool) {
	if h.Kubelet.Running() {
		return finding.Finding{}, false
	}
	if causes := slices.DeleteFunc(slices.Concat(runtimecheck.Faults(h), cannotStart(h)), func(c finding.Finding) bool { return !c.StopsJoin() }); len(causes) > 0 {
		return causes[0], true
	}
	return unexplainedExit(h), true
}

func neverJoined(h *check.Host) bool {
	return h.Kubeadm() && !h.Client.Exists() && !h.Bootstrap.Exists() && !h.HasAPIServer &&
		slices.ContainsFunc(h.Lacks, func(l facts.Lack) bool { return l.Flag == "config" })
}

func notJoined(h *check.Host) finding.Finding {
	if h.Retired != "" {
		return NotJoined.Found("", "This host was the node {node}, and has been retired.", h.Retired).
			FixedBy(check.Rejoin("Only if it is to come back, say so", "enroll"))
	}
	byHand := distro.JoinByToken()
	if h.Roles.Has(facts.Master) {
		byHand = distro.AddMaster()
	}
	return NotJoined.Found("", "This host has not joined a cluster: its kubelet has no {kubeconfig} and no {config}.", h.Client.Path, h.Kubelet.Value("config")).
		FixedBy(finding.HostPlaybook("Join it", "enroll")).Or(byHand...)
}

// cannotStart returns what keeps the kubelet from starting, or will at its next start.
func cannotStart(h *check.Host) (found []finding.Finding) {
	k := h.Kubelet
	switch {
	case k.Service.Masked() && k.Running():
		found = append(found, masked.Found("", "The kubelet's unit {unit} is masked, so the kubelet will not start again once it stops.", k.Service.Name).
			As(finding.Warning).FixedBy(h.ThenRestart()...))
	case k.Service.Masked():
		found = append(found, masked.Found("", "The kubelet is not running, and its unit {unit} is masked.", k.Service.Name).
			FixedBy(h.ThenRestart()...).Definitely(true))
	case k.Service.Boot == "disabled" && k.Running():
		found = append(found, disabled.Found("", "The kubelet runs, but its unit {unit} is disabled, so it will not start after a reboot.", k.Service.Name).
			FixedBy(finding.Do("Have it start at boot").By(op.Unit{Verb: op.Enable, Name: k.Unit()})))
	}
	if neverJoined(h) {
		return append(found, notJoined(h))
	}
	for _, lack := range h.Lacks {
		found = append(found, lacking(h, lack))
	}
	misfits := append(addressesGone(h), damagedFiles(h)...)
	found = append(found, misfits...)
	if cause, known := knownExit(h); known && len(h.Lacks) == 0 && len(misfits) == 0 {
		found = append(found, cause.Definitely(true))
	}
	return found
}

func fatalEvidence(h *check.Host) string {
	if h.Log.Fatal == "" {
		return ""
	}
	return h.Log.Source + ": " + h.Log.Fatal
}

func lacking(h *check.Host, l facts.Lack) finding.Finding {
	file := l.Value
	found := fileMissing.Found(file, "The kubelet cannot start: {file}, its {setting}, does not exist.", file, l.Key)
	restore := check.Steps{finding.Do("Put {file} back, or correct {setting} in {where}", file, l.Key, l.Where())}
	switch {
	case l.Flag == "resolv-conf":
		return lackingResolver(h, l)
	case l.NotExecutable:
		found = fileMissing.Found(file, "The kubelet cannot start: its program {file} is not executable.", file)
		restore = check.Steps{finding.Do("Make it executable").By(op.MakeExecutable(file))}
	case l.Flag == "":
		found = fileMissing.Found(file, "The kubelet cannot start: its program {file} does not exist.", file)
		restore = check.Steps{finding.Do("Install the kubelet again, or correct its path in {where}", l.Where())}
	case l.Flag == "config" && h.Kubeadm() && h.Client.Loaded():
		restore = check.Steps{finding.Do("Make an empty file, since kubeadm insists on keeping a copy").By(op.Touch(file)), distro.FetchKubeletConfig()}
	case h.Kubeadm() && file == distro.Kubeadm.Layout().CA && h.Client.EmbedsCA:
		restore = check.Steps{
			finding.Do("Make its folder").By(op.MakeFolder(path.Dir(file))),
			finding.Do("Copy the cluster's CA out of the kubelet's kubeconfig").By(op.ExtractCA(h.Client.Path, file)),
		}
	}
	if h.Kubelet.Running() {
		return fileMissing.Found(file, "The kubelet will not start again once it stops: it cannot use {file}.", file).
			Showing(l.String()).As(finding.Warning).FixedBy(restore...)
	}
	// An installer may be about to write the file, unless the node has joined before.
	return found.Showing(l.String(), fatalEvidence(h)).FixedBy(h.ThenRestart(restore...)...).Definitely(h.Client.Loaded())
}

var openShiftResolver = distro.OpenShift3.Layout().Resolver

func mendNetworkManager() check.Steps {
	return check.Steps{
		finding.Do("NetworkManager's dispatcher writes that file, so let it manage the default interface and its DNS (no NM_CONTROLLED=no or PEERDNS=no)"),
		finding.Do("Restart NetworkManager").By(op.Unit{Verb: op.Restart, Name: "NetworkManager"}),
	}
}

func lackingResolver(h *check.Host, l facts.Lack) finding.Finding {
	found := resolvConfMissing.Found("", "No pod can start: the kubelet's resolver file {file} does not exist.", l.Value).Showing(l.String())
	resolved := check.StartService("systemd-resolved, which writes that file", host.Service{Name: "systemd-resolved", Boot: "disabled"})
	switch isResolveds := strings.HasPrefix(l.Value, "/run/systemd/resolve/"); {
	case l.Value == openShiftResolver:
		return found.FixedBy(h.ThenRestart(mendNetworkManager()...)...)
	case h.PodsCanUseResolver && isResolveds:
		return found.FixedBy(h.ThenRestart(check.ChangeSetting(l.Setting, facts.ResolvPath))...).Or(resolved...)
	case h.PodsCanUseResolver:
		return found.FixedBy(h.ThenRestart(check.ChangeSetting(l.Setting, facts.ResolvPath))...)
	case isResolveds:
		return found.FixedBy(resolved...)
	}
	return found.FixedBy(finding.Do("Write {file}, with name servers that pods can reach", l.Value))
}

// knownExit names the causes that only the kubelet's last line shows.
func knownExit(h *check.Host) (found finding.Finding, known bool) {
	fatal := h.Log.Fatal
	has := func(phrases ...string) bool { return logtext.Mentions(fatal, phrases...) }
	refusesConfig := !has("no such file") &&
		has("load kubelet config file", "load Kubelet config file", "validate kubelet configuration", "invalid configuration")
	first := append(slices.Clone(h.Log.Clues), clue.Clue{})[0]
	// An error that the runtime has answered with names its socket, which is not at fault.
	namesSetting := first.File != "" && first.Fault == "" && !exitedOverAccess(h) && !logtext.AboutConnection(fatal) && !has("rpc error")
	switch config := h.Kubelet.Value("config"); {
	case h.Kubelet.Running():
		return found, false
	case h.UnknownFlag.Key != "":
		return withUnknownFlag(h), true
	case h.PortHolder.Program != "":
		holder := h.PortHolder
		stop := check.Steps{finding.Do("Stop {program}, or move it to another port", holder.Program)}
		if holder.Unit != "" {
			stop = check.Steps{
				finding.Do("Stop {program}", holder.Program).By(op.Unit{Verb: op.Stop, Name: holder.Unit, Kind: "a service"}),
				finding.Do("Keep it from starting at boot").By(op.Unit{Verb: op.Disable, Name: holder.Unit, Kind: "a service"}),
			}
		}
		return portTaken.Found("", "The kubelet exits because {program} (PID {pid}) holds {address}.", holder.Program, holder.PID, holder.Address).
			FixedBy(h.ThenRestart(stop...)...), true
	case h.Checkpoint != "":
		return staleCheckpoint.Found("", "The kubelet exits because its saved state in {file} does not fit its settings or this hardware.", h.Checkpoint).
			Showing(fatalEvidence(h)).FixedBy(h.ThenRestart(check.SetAside("that file", h.Checkpoint))...), true
	case namesSetting && (first.Item != "" || first.File != config || !refusesConfig):
		return refusedSetting(h), true
	case config != "" && refusesConfig:
		found = ConfigInvalid.Found("", "The kubelet exits because it refuses its settings in {file}: {error}.", config, lastClauses(fatal))
		mend := h.ThenRestart(finding.Do("Mend {file} as the error says", config))
		if clues := h.Log.Clues; first.Key != "" {
			found, mend = clue.Trace(found, clues), h.ThenRestart(clue.Steps(clues, nil)...)
		}
		if h.Kubeadm() && h.Client.Loaded() {
			return found.FixedBy(h.ThenRestart(finding.Do("Keep a copy").By(op.Copy(config, config+".old")), distro.FetchKubeletConfig())...).Or(mend...), true
		}
		return found.FixedBy(mend...), true
	}
	return found, false
}

// refusedSetting is for an exit whose error has led to a setting.
func refusedSetting(h *check.Host) finding.Finding {
	kind, clues := settingRefused, h.Log.Clues
	if clues[0].Item == "" && slices.Contains(h.Kubelet.ConfigFiles, clues[0].File) {
		kind = ConfigInvalid
	}
	remedy := h.ThenRestart(clue.Steps(clues, nil)...)
	for _, c := range clues {
		if name := h.Name(); c.IsLabel() && name != "" && h.Client.Exists() {
			remedy = append(remedy, h.Kubectl(finding.Do("Give the Node that label as the administrator"), "label", "--overwrite", "node", name, c.Label()))
		}
	}
	found := kind.Found("", "The kubelet exits with: {error}.", strings.TrimSuffix(lastClauses(h.Log.Fatal), "."))
	return clue.Trace(found, clues).FixedBy(remedy...)
}

// lastClauses leaves out the start of an error, in which the kubelet names its configuration file several times.
func lastClauses(fatal string) string {
	for _, marker := range []string{"failed to decode: ", "invalid configuration: "} {
		if _, rest, found := strings.Cut(fatal, marker); found {
			rest, _, _ = strings.Cut(rest, ", path: ")
			return rest
		}
	}
	return fatal
}

// exitedOverAccess tells an exit that is a symptom: an old kubelet exits when it cannot file its request, and any when it has no credential.
func exitedOverAccess(h *check.Host) bool {
	return logtext.Mentions(h.Log.Fatal, "certificate signing request", "certificatesigningrequests", "kubeconfig", "client certificate", "cert/key pair")
}

// unexplainedExit is for a kubelet whose absence nothing else explains.
func unexplainedExit(h *check.Host) finding.Finding {
	subject := finding.Say("The kubelet")
	if unit := h.Kubelet.Unit(); unit != "kubelet" {
		subject = finding.Say("The kubelet ({unit})", unit)
	}
	var found finding.Finding
	switch fatal := h.Log.Fatal; {
	case fatal != "":
		// It restarts until the API or the container runtime is there, or until an installer has written its files.
		definite := !logtext.AboutConnection(fatal) && !exitedOverAccess(h) && !strings.Contains(fatal, "no such file")
		found = NotRunning.Found("", "{subject} is not running. It exited with: {error}.", subject, strings.TrimSuffix(fatal, "."))
		faulty := slices.DeleteFunc(slices.Clone(h.Log.Clues), func(c clue.Clue) bool { return c.Fault == "" })
		return clue.Trace(found, faulty).Showing(h.Log.Errors...).FixedBy(exitRemedy(h, faulty)...).Definitely(definite)
	case h.Log.Source != "":
		found = NotRunning.Found("", "{subject} is not running, and {log} ends with no fatal line: it was stopped or killed, or never started.", subject, h.Log.Where())
	case h.Log.Failure.Failed():
		found = NotRunning.Found("", "{subject} is not running, and its log cannot be read.", subject).Showing(h.Log.Failure.Text)
	case !h.Kubelet.Installed():
		return NotRunning.Found("", "No kubelet runs on this host, and it has no kubelet service and no kubelet log.").
			FixedBy(finding.Do("Install and start the kubelet, or check that this is the right host"))
	default:
		found = NotRunning.Found("", "{subject} is not running, and has left no log.", subject)
	}
	return found.Showing(check.DescribeService(h.Kubelet.Service)).Showing(h.Log.Errors...).FixedBy(exitRemedy(h, nil)...)
}

// exitRemedy has no restart for a kubelet that systemd restarts anyway, unless a step before it has changed something.
func exitRemedy(h *check.Host, faulty []clue.Clue) check.Steps {
	steps, known := stepsFor(h)
	if len(faulty) > 0 && !known {
		steps = clue.Steps(faulty, nil)
	}
	switch {
	case !h.Kubelet.Service.Restarting(), slices.ContainsFunc(steps, func(s finding.Step) bool { return s.Op != nil }):
		return h.ThenRestart(steps...)
	case len(steps) == 0:
		return check.Steps{h.ReadLog("systemd starts it again and again. If that does not cure it, read its log")}
	}
	return steps
}

// stepsFor knows the fatal lines that installs meet most, and sends the reader to the log for any other.
func stepsFor(h *check.Host) (steps check.Steps, known bool) {
	// If the runtime that the kubelet exited over answers by now, a restart is enough.
	var startRuntime check.Steps
	if h.Runtime.Version == "" {
		startRuntime = check.Steps{finding.Do("Start the container runtime")}
	}
	for _, usual := range []struct {
		phrase string
		steps  check.Steps
	}{
		{"clusterid", check.Steps{finding.Do("Tag the instance kubernetes.io/cluster/<id>, or set KubernetesClusterID in aws.conf")}},
		{openShiftResolver, mendNetworkManager()},
		{"ec2metadata", check.Steps{finding.Do("Let the kubelet read the instance metadata (an old one cannot use IMDSv2, so make tokens optional)")}},
		{"swap on", check.Steps{
			finding.Do("Turn swap off").By(op.SwapOff()),
			finding.Do("Keep it off after a reboot").By(op.CommentOutSwap("/etc/fstab")),
		}},
		{"cgroup driver", check.Steps{finding.Do("Give the kubelet and the container runtime the same cgroup driver")}},
		{"unknown flag", check.Steps{finding.Do("Take that flag out of the kubelet's unit or environment file")}},
		{"address already in use", nil},
		{".sock", startRuntime},
		{"dial tcp", nil},
	} {
		if strings.Contains(strings.ToLower(h.Log.Fatal), usual.phrase) {
			return usual.steps, true
		}
	}
	if exitedOverAccess(h) || h.Log.Fatal == "" {
		return nil, true
	}
	return check.Steps{h.ReadLog("nodejoin knows no cause for this error. Remove the one that it or the errors before it name, and see the log for more")}, false
}
