package wait

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"nodejoin/internal/finding"
	"nodejoin/internal/kube"
	"nodejoin/internal/logtext"
)

const (
	stateCrashing = "crashing"
	stateNoImage  = "image_missing"
	stateOutdated = "outdated"

	// enoughRestarts is how many make a crash definite, while all else is up.
	enoughRestarts = 3
	// briefRun is how long a container that failed before must last to count as running again.
	briefRun   = 5 * time.Second
	quoteWidth = 300
)

// podFacts is what is known of a pod that is not Ready.
type podFacts struct {
	kube.Pod
	// label names the pod in a sentence, and subject is what its finding is about.
	label, subject string
	warning        kube.Report
	// lastWords returns the end of a container's output, if that is known.
	lastWords func(kube.ContainerStatus) []string
	// othersUp is when the last of the pods that this one may need became Ready. Zero means that there are none.
	othersUp time.Time
	now      time.Time
}

func statuses(pod kube.Pod) []kube.ContainerStatus {
	return slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
}

func crashing(c kube.ContainerStatus, now time.Time) bool {
	switch s := c.State; {
	case c.Ready:
		return false
	case s.Waiting != nil:
		return s.Waiting.Reason == "CrashLoopBackOff"
	case s.Terminated != nil:
		return s.Terminated.ExitCode != 0 || c.RestartCount > 0
	case s.Running != nil:
		return c.LastState.Terminated != nil && now.Sub(s.Running.StartedAt) < briefRun
	}
	return false
}

func isImageFailure(reason string) bool {
	return slices.Contains([]string{"ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName"}, reason)
}

func isSandboxImageFailure(text string) bool {
	text = strings.ToLower(text)
	return strings.Contains(text, "sandbox") && strings.Contains(text, "image") && strings.Contains(text, "pull")
}

// explain takes a crash for definite if the pod's other containers are up. The caller may know of more that must be.
func (p podFacts) explain() cause {
	all := statuses(p.Pod)
	for _, c := range all {
		if c.State.Waiting != nil && isImageFailure(c.State.Waiting.Reason) {
			return imageMissing(p.subject, p.label, "its image "+c.Image, cmp.Or(c.State.Waiting.Message, c.State.Waiting.Reason))
		}
	}
	for i, c := range all {
		if !crashing(c, p.now) {
			continue
		}
		status, words := "", p.lastWords(c)
		exit := cmp.Or(c.State.Terminated, c.LastState.Terminated)
		if exit != nil {
			status = fmt.Sprintf(", status %d", exit.ExitCode)
			if exit.Reason == "OOMKilled" {
				status += ", out of memory"
			}
			if len(words) == 0 {
				words = logtext.LastWords(strings.Split(exit.Message, "\n"))
			}
		}
		where := fmt.Sprintf("`kubectl -n %s logs %s -c %s`", p.Metadata.Namespace, p.Metadata.Name, c.Name)
		crash := keepsExiting(p.subject, p.label, c.Name, c.RestartCount, status, words, where)
		// The kubelet backs off for minutes, so what the container lacked may have come since its last try.
		if exit != nil && !p.othersUp.IsZero() && !exit.StartedAt.After(p.othersUp) {
			crash.definite = false
		}
		// Containers do not start while an init container fails.
		crash.definite = crash.definite && (i < len(p.Status.InitContainerStatuses) ||
			!slices.ContainsFunc(p.Status.ContainerStatuses, func(other kube.ContainerStatus) bool { return other.Name != c.Name && !other.Ready }))
		return crash
	}
	started := slices.ContainsFunc(all, func(c kube.ContainerStatus) bool { return c.State.Waiting == nil || c.RestartCount > 0 })
	if !started && isSandboxImageFailure(p.warning.Message) {
		return imageMissing(p.subject, p.label, "the runtime's pause image", p.warning.Message)
	}
	summary := fmt.Sprintf("%s is not Ready: %s.", p.label, p.standing())
	if p.warning.Message != "" {
		summary += fmt.Sprintf(" Its last warning: %s.", sentence(p.warning.Message))
	}
	return cause{state: stateNotReady, Finding: podNotReady.New(p.subject, summary,
		fmt.Sprintf("If it is only slow, raise `timeout`; otherwise see `kubectl -n %s describe pod %s`.", p.Metadata.Namespace, p.Metadata.Name))}
}

func (p podFacts) standing() string {
	scheduled := p.Status.Conditions.Find("PodScheduled")
	switch {
	case !p.Metadata.DeletionTimestamp.IsZero():
		return "it is being deleted"
	case p.Status.Reason != "":
		return sentence(p.Status.Reason + ": " + p.Status.Message)
	case scheduled.Status == "False":
		return "it cannot be scheduled: " + sentence(scheduled.Message)
	}
	for _, c := range statuses(p.Pod) {
		switch {
		case c.Ready:
		case c.State.Waiting != nil:
			return sentence(fmt.Sprintf("container %s waits in %s %s", c.Name, c.State.Waiting.Reason, c.State.Waiting.Message))
		case c.State.Running != nil:
			return fmt.Sprintf("container %s runs, but has not passed its readiness probe", c.Name)
		}
	}
	return "its phase is " + cmp.Or(p.Status.Phase, "not reported")
}

// sentence quotes someone else's text where our own full stop follows.
func sentence(text string) string { return strings.TrimRight(logtext.Quote(text, quoteWidth), ".") }

func imageMissing(subject, label, image, reason string) cause {
	// The runtime's own words start after gRPC's.
	if _, own, found := strings.Cut(reason, " desc = "); found {
		reason = strings.ReplaceAll(own, `\`, "")
	}
	return cause{stateNoImage, podImage.New(subject, fmt.Sprintf("%s cannot start: %s cannot be had (%s).", label, image, sentence(reason)),
		"Load that image on the host, correct its name, or let the host reach and log in to its registry."), true}
}

func keepsExiting(subject, label, container string, restarts int, status string, words []string, log string) cause {
	if restarts > 0 {
		status = ", " + finding.Plural(restarts, "restart") + status
	}
	summary := fmt.Sprintf("%s keeps exiting (container %s%s)", label, container, status)
	fix := "Read " + log + "."
	if len(words) > 0 {
		last := words[len(words)-1]
		summary += ", last with: " + strings.TrimRight(last, ".")
		fix = fmt.Sprintf("%s; the whole log is in %s.", crashFix(last), log)
	}
	return cause{stateCrashing, podCrashing.New(subject, summary+".", fix, words...), restarts >= enoughRestarts}
}

func crashFix(lastLine string) string {
	has := func(phrase string) bool { return strings.Contains(strings.ToLower(lastLine), phrase) }
	switch {
	case has("not yet valid"):
		return "Synchronise the hosts' clocks, or renew the certificate if it has expired"
	case has("x509") || has("tls:") || has("bad certificate"):
		return "Issue its certificates again, all from one CA: some may be left from an earlier install"
	case has("address already in use"):
		return "Stop the program that holds that port"
	case logtext.AboutConnection(lastLine):
		return "Check that the server it dials is up, and listens on that very address"
	}
	return "Correct that"
}
