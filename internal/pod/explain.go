package pod

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"nodejoin/internal/clue"
	"nodejoin/internal/distro"
	"nodejoin/internal/etcd"
	"nodejoin/internal/finding"
	"nodejoin/internal/kube"
	"nodejoin/internal/logtext"
	"nodejoin/internal/wait"
)

// Outage lists the symptoms of an API server that is down. A finding hides them only if it has no subject, which a pod's
// has only where it is why the API is down.
var Outage = []*finding.Kind{kube.APIRefused, kube.APIFiltered, kube.APIHanging, kube.APIFailed}

var (
	crashing = finding.Define(finding.Kind{ID: "pod.crashing", Severity: finding.Error, Explains: Outage,
		Meaning: "A container keeps exiting."})
	imageMissing = finding.Define(finding.Kind{ID: "pod.image_missing", Severity: finding.Error, Explains: Outage,
		Meaning: "An image is not on the host and cannot be pulled. It may be the runtime's own pause image."})

	NotReady = finding.Define(finding.Kind{ID: "pod.not_ready", Severity: finding.Error, Passes: finding.WithAnyRestart, Explains: Outage,
		Meaning: "A pod is not Ready, for none of the other reasons."})
	Outdated = finding.Define(finding.Kind{ID: "pod.outdated", Severity: finding.Error,
		Meaning: "The pod is from an earlier version of its manifest or DaemonSet, and has not been replaced."})
)

// These are the states that a pod can have in any wait, beside those of package wait.
const (
	Crashing     = "crashing"
	ImageMissing = "image_missing"
)

// enoughRestarts is how many make a crash definite, while all else is up.
const enoughRestarts = 3

// Mention is how a finding speaks of a pod.
type Mention struct {
	// Subject is the finding's.
	Subject string
	// Label starts its sentence, as in "The pod x".
	Label finding.Text
}

// Named is the Mention of a pod that is itself the subject.
func Named(name string) Mention { return Mention{name, finding.Say("The pod {pod}", name)} }

// Crash returns the first container that keeps exiting, if there is one. It is definite if the pod's other containers
// are up, and if it has tried since othersUp, when the last of the pods that it may need became Ready.
func (s Status) Crash(kubectl distro.Kubectl, now, othersUp time.Time) (Crash, bool) {
	for _, c := range s.Containers {
		if !c.crashing(now) {
			continue
		}
		// The kubelet backs off for minutes, so what the container lacked may have come since its last try.
		early := c.Exit != nil && !othersUp.IsZero() && !c.Exit.Started.After(othersUp)
		// Containers do not start while an init container fails.
		alone := c.Init || !slices.ContainsFunc(s.Containers, func(other Container) bool { return !other.Init && other.Name != c.Name && !other.Ready })
		return Crash{
			Container: c, InDoubt: early || !alone,
			ReadLog: kubectl.Run(finding.Do("Read its log"), "-n", s.Namespace, "logs", s.Name, "-c", c.Name),
		}, true
	}
	return Crash{}, false
}

// Explain says why a pod is not Ready.
func (s Status) Explain(kubectl distro.Kubectl, m Mention, now time.Time) wait.Cause {
	for _, c := range s.Containers {
		if c.State == waiting && IsImageFailure(c.Reason) {
			return m.LacksImage(c.Image, cmp.Or(c.Message, c.Reason))
		}
	}
	if crash, is := s.Crash(kubectl, now, time.Time{}); is {
		return crash.Explain(m)
	}
	started := slices.ContainsFunc(s.Containers, func(c Container) bool { return c.State != waiting || c.Restarts > 0 })
	if !started && IsPauseImageFailure(s.Warning) {
		return m.LacksImage("", s.Warning)
	}
	var warning finding.Text
	if s.Warning != "" {
		warning = finding.Say(" Its last warning: {warning}.", s.Warning)
	}
	return wait.Because(wait.NotReady, NotReady.Found(m.Subject, "{label} is not Ready: {standing}.{warning}", m.Label, s.standing(), warning).
		FixedBy(kubectl.Run(finding.Do("If it is only slow, give it more time. Otherwise, see its events"), "-n", s.Namespace, "describe", "pod", s.Name)))
}

func (s Status) standing() finding.Text {
	switch {
	case s.Deleting:
		return finding.Say("it is being deleted")
	case s.Reason != "":
		return finding.Say("{reason}", s.Reason)
	case s.Unschedulable != "":
		return finding.Say("it cannot be scheduled: {reason}", s.Unschedulable)
	}
	for _, c := range s.Containers {
		switch {
		case c.Ready:
		case c.State == waiting:
			return finding.Say("container {container} waits in {reason}", c.Name, strings.TrimSpace(c.Reason+" "+c.Message))
		case c.State == running:
			return finding.Say("container {container} runs, but has not passed its readiness probe", c.Name)
		}
	}
	return finding.Say("its phase is {phase}", cmp.Or(s.Phase, "not reported"))
}

// IsImageFailure says whether a kubelet's reason for a container's waiting is its image.
func IsImageFailure(reason string) bool {
	return slices.Contains([]string{"ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName"}, reason)
}

// IsPauseImageFailure says whether a runtime's message is about the image of the pod's sandbox.
func IsPauseImageFailure(message string) bool {
	message = strings.ToLower(message)
	return strings.Contains(message, "sandbox") && strings.Contains(message, "image") && strings.Contains(message, "pull")
}

// LacksImage is the cause of a pod whose image cannot be had. An empty image stands for the runtime's pause image.
func (m Mention) LacksImage(image, reason string) wait.Cause {
	// The runtime's own words start after gRPC's.
	if _, own, found := strings.Cut(reason, " desc = "); found {
		reason = strings.ReplaceAll(own, `\`, "")
	}
	which := finding.Say("its image {image}", image)
	if image == "" {
		which = finding.Say("the runtime's pause image")
	}
	return wait.Because(ImageMissing, imageMissing.Found(m.Subject, "{label} cannot start: {which} cannot be had ({reason}).", m.Label, which, Quote(reason)).
		FixedBy(finding.Do("Load that image on the pod's host, correct its name, or let the host reach and log in to its registry")).Definitely(true))
}

// Crash is a container that keeps exiting.
type Crash struct {
	Container
	// InDoubt says that it may only be waiting for something else to come up.
	InDoubt bool
	// ReadLog shows the whole log. Cure is what ends the crash, if the caller knows better than its last line tells.
	ReadLog finding.Step
	Cure    []finding.Step
	// Clues are what its last line names, where its host was looked at.
	Clues []clue.Clue
}

// LastLine is the last that the container printed, or empty.
func (c Crash) LastLine() string {
	if len(c.LastWords) == 0 {
		return ""
	}
	return c.LastWords[len(c.LastWords)-1]
}

func (c Crash) Explain(m Mention) wait.Cause {
	details := []finding.Text{finding.Say("container {container}", c.Name)}
	if c.Restarts == 1 {
		details = append(details, finding.Say("{restarts} restart", c.Restarts))
	} else if c.Restarts > 1 {
		details = append(details, finding.Say("{restarts} restarts", c.Restarts))
	}
	if c.Exit != nil {
		details = append(details, finding.Say("status {status}", c.Exit.Code))
		if c.Exit.OutOfMemory {
			details = append(details, finding.Say("out of memory"))
		}
	}
	var last finding.Text
	if c.LastLine() != "" {
		last = finding.Say(", last with: {last_line}", strings.TrimRight(c.LastLine(), "."))
	}
	remedy := c.Cure
	if remedy == nil {
		remedy = clue.Steps(c.Clues, nil)
	}
	if remedy == nil {
		remedy = append(adviceFor(c.LastLine()), c.ReadLog)
	}
	found := crashing.Found(m.Subject, "{label} keeps exiting ({details}){last}.", m.Label, finding.Join(", ", details...), last)
	return wait.Because(Crashing, clue.Trace(found, c.Clues).
		Showing(c.LastWords[:max(0, len(c.LastWords)-1)]...).FixedBy(remedy...).Definitely(c.Restarts >= enoughRestarts && !c.InDoubt))
}

// adviceFor knows the last lines that installs meet most.
func adviceFor(lastLine string) []finding.Step {
	has := func(phrase string) bool { return strings.Contains(strings.ToLower(lastLine), phrase) }
	switch {
	case etcd.IsDamaged(lastLine):
		return []finding.Step{finding.Do(etcd.DamageAdvice)}
	case has("not yet valid"):
		return []finding.Step{finding.Do("Synchronise the hosts' clocks, or renew the certificate if it has expired")}
	case has("x509") || has("tls:") || has("bad certificate"):
		return []finding.Step{finding.Do("Issue its certificates again, all from one CA: some may be left from an earlier install")}
	case has("address already in use"):
		return []finding.Step{finding.Do("Stop the program that holds that port")}
	case logtext.AboutConnection(lastLine):
		return []finding.Step{finding.Do("Check that the server it dials is up, and listens on that very address")}
	}
	return nil
}
