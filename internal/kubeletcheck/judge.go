package kubeletcheck

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"nodejoin/internal/finding"
	"nodejoin/internal/logtext"
)

// Name is the name that the kubelet runs under, or would. It is empty if a cloud provider decides it and did not say.
func (f Facts) Name() string {
	// A name derived from metadata is only a guess, where the certificate is the kubelet's own word.
	if f.own().NameIsDerived() {
		return cmp.Or(f.Log.Registered, f.certifiedName(), f.Node().Name)
	}
	return cmp.Or(f.Log.Registered, f.Node().Name, f.certifiedName())
}

func (f Facts) certifiedName() string {
	if name, isNode := strings.CutPrefix(f.Client.CommonName, "system:node:"); isNode {
		return name
	}
	return ""
}

// Judge returns what is wrong. The expected name may be empty. It does no I/O.
func Judge(f Facts, expected string) []finding.Finding {
	var causes []finding.Finding
	for _, found := range f.Node().Findings {
		// Whatever else the naming rule warns of does not keep a kubelet from joining.
		if found.ID == "name.invalid" || found.ID == "name.too_long" {
			causes = append(causes, found.Definitely(true))
		}
	}
	access := f.access()
	// An old kubelet exits when it cannot file its request, so its exit is then a symptom.
	if stopped, is := f.Stopped(); is && (!f.exitedOverAccess() || !hasError(access)) {
		causes = append(causes, stopped)
	}
	causes = append(causes, f.nameCauses(strings.ToLower(expected))...)
	causes = append(causes, access...)
	if f.Kubelet.PID != 0 && len(f.Kubelet.Unreadable) == 0 && !f.Kubelet.RequestsServing() && !f.InstalledServingCert {
		causes = append(causes, rotationOff.New("",
			"Serving-certificate rotation is off: the kubelet signs its own certificate, and will not ask for one.",
			"If the API server verifies kubelets, set `serverTLSBootstrap: true` in the kubelet's config "+
				"(before 1.12, the feature gate RotateKubeletServerCertificate=true), and restart it."))
	}
	for _, err := range f.Kubelet.Unreadable {
		causes = append(causes, unreadable.New("", "A file of the kubelet's settings cannot be read.",
			"Run as root (`become: true`), or repair the file.", err.Text))
	}
	return causes
}

func hasError(causes []finding.Finding) bool {
	return slices.ContainsFunc(causes, func(c finding.Finding) bool { return c.Severity == finding.Error })
}

func (f Facts) exitedOverAccess() bool {
	return slices.ContainsFunc([]string{"certificate signing request", "certificatesigningrequests", "kubeconfig"},
		func(phrase string) bool { return strings.Contains(f.Log.Fatal, phrase) })
}

// Stopped explains a kubelet that is not running.
func (f Facts) Stopped() (finding.Finding, bool) {
	if f.Kubelet.PID != 0 {
		return finding.Finding{}, false
	}
	service := f.Kubelet.Unit()
	restart := fmt.Sprintf("`systemctl restart %s`", service)
	subject := "The kubelet"
	if service != "kubelet" {
		subject += " (" + service + ")"
	}
	if f.Log.Fatal != "" {
		fix := fmt.Sprintf("%s, then run %s.", fixFor(f.Log.Fatal), restart)
		found := notRunning.New("", fmt.Sprintf("%s is not running. It exited with: %s.", subject, strings.TrimSuffix(f.Log.Fatal, ".")),
			fix, f.Log.Source+": "+f.Log.Fatal)
		// It restarts until the API or the container runtime is there, or until an installer has written its config.
		return found.Definitely(!logtext.AboutConnection(f.Log.Fatal) && !f.exitedOverAccess() && !strings.Contains(f.Log.Fatal, "no such file")), true
	}
	var summary, evidence string
	fix := fmt.Sprintf("Run %s.", restart)
	switch {
	case f.MissingResolvConf.Value != "":
		summary = fmt.Sprintf("%s is not running, and its resolver file %s does not exist.", subject, f.MissingResolvConf.Value)
		fix, evidence = fmt.Sprintf("%s, then run %s.", fixFor(f.MissingResolvConf.Value), restart), f.MissingResolvConf.String()
	case f.Log.Source != "":
		summary = fmt.Sprintf("%s is not running, and %s ends with no fatal line: it was stopped or killed, or never started.", subject, f.Log.Where())
	case f.Log.Failure.Failed():
		summary, evidence = subject+" is not running, and its log cannot be read without root.", f.Log.Failure.Text
	case f.Kubelet.Service.Name == "":
		summary, fix = "No kubelet runs on this host, and it has no kubelet service and no kubelet log.", "Install and start the kubelet, or check that this is the right host."
	default:
		summary = subject + " is not running, and has left no log."
	}
	return notRunning.New("", summary, fix, evidence), true
}

// fixFor knows the fatal lines that installs meet most.
func fixFor(fatal string) string {
	fatal = strings.ToLower(fatal)
	for _, known := range []struct{ phrase, fix string }{
		{"clusterid", "Tag the instance kubernetes.io/cluster/<id>, or set KubernetesClusterID in aws.conf"},
		{"/etc/origin/node/resolv.conf", "NetworkManager's dispatcher writes that file: let it manage the default interface and its DNS " +
			"(no NM_CONTROLLED=no or PEERDNS=no), restart NetworkManager"},
		{"ec2metadata", "Let the kubelet read the instance metadata (an old one cannot use IMDSv2, so make tokens optional)"},
		{"swap on", "Run `swapoff -a` and take swap out of /etc/fstab"},
		{"cgroup driver", "Give the kubelet and the container runtime the same cgroup driver"},
		{"unknown flag", "Take that flag out of the kubelet's unit or environment file"},
		{"address already in use", "Stop the program that holds that port"},
		{".sock", "Start the container runtime"},
		{"dial tcp", "Wait until that server answers"},
	} {
		if strings.Contains(fatal, known.phrase) {
			return known.fix
		}
	}
	return "Correct that"
}

func (f Facts) nameCauses(expected string) []finding.Finding {
	var causes []finding.Finding
	name := f.Name()
	if name != "" && expected != "" && !strings.EqualFold(name, expected) {
		verb := "runs"
		if f.Kubelet.PID == 0 {
			verb = "would run"
		}
		why, fix := f.NameAdvice(expected)
		causes = append(causes, otherName.New("",
			fmt.Sprintf("The kubelet %s as %q (%s), not as %q.", verb, name, why, expected), fix, "kernel hostname: "+f.Node().Hostname).Definitely(true))
	}
	if certified := f.certifiedName(); certified != "" && certified != name && !f.API.Bootstrapping {
		causes = append(causes, credentialName.New("",
			fmt.Sprintf("The kubelet's name is %q, but its certificate is for %q, which to the API server is another node.", name, certified),
			fmt.Sprintf("Issue it a certificate for system:node:%s: with a bootstrap kubeconfig in place, delete %s and the kubelet's client certificate, and restart it.",
				name, f.Client.Path),
			f.Client.Path+": CN="+f.Client.CommonName).Definitely(true))
	}
	return causes
}

// NameAdvice says where the kubelet's name comes from, and how to end its mismatch with the expected one.
func (f Facts) NameAdvice(expected string) (source, fix string) {
	const startedWith = "the name that it started with"
	name := f.Name()
	wait := fmt.Sprintf("Wait for %q, which node_name_facts predicts", name)
	rename := fmt.Sprintf("`hostnamectl set-hostname %s` there and restart the kubelet.", finding.ShellWord(expected))
	switch {
	case name != f.Node().Name && strings.EqualFold(expected, f.Node().Name):
		return startedWith, "Restart the kubelet, so that it takes its new name."
	case name != f.Node().Name:
		return startedWith, fmt.Sprintf("Wait for %q.", name)
	case !strings.HasPrefix(f.Node().Source, "kernel hostname"):
		return f.Node().Source, wait + "."
	case slices.ContainsFunc(f.Node().Findings, func(found finding.Finding) bool { return found.ID == "name.localhost" }):
		return "its " + f.Node().Source, "Run " + rename
	}
	return "its " + f.Node().Source, wait + ", or run " + rename
}

// State says in a sentence how a kubelet stands when nothing is wrong with it.
func (f Facts) State() string {
	state := fmt.Sprintf("The kubelet runs as %q", f.Name())
	switch {
	case f.Kubelet.PID == 0:
		return "The kubelet is not running."
	case f.API.Server == "" || f.API.Failure.ID != "":
		return finding.Printable(state + ".")
	case f.API.Bootstrapping:
		return finding.Printable(fmt.Sprintf("%s and has no certificate yet; the API at %s accepts its bootstrap credential.", state, f.API.Server))
	}
	return finding.Printable(fmt.Sprintf("%s, and the API at %s accepts its credential.", state, f.API.Server))
}
