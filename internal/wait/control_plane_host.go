package wait

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"nodejoin/internal/finding"
	"nodejoin/internal/logtext"
)

// judgeWithoutAPI explains an API that cannot be asked, from what the host shows. Its one cause is the whole wait's.
func (f controlPlaneFacts) judgeWithoutAPI() verdict {
	v := newVerdict()
	causes, vital := map[string]cause{}, map[string]bool{}
	for _, m := range f.manifests {
		name := m.mirrorName(f.node)
		c, found := f.discarded(m)
		if other, is := f.underOtherName(m); !found && is && other.definite {
			c, found = other, true
		}
		if !found {
			c, found = f.fromHost(m)
		}
		if !found && len(f.logsOf(m.namespace(), name)) == 0 {
			c, found = cause{state: stateUnknown}, true
		}
		if v.states[name], vital[name] = cmp.Or(c.state, stateUnknown), m.isAPI() || m.isEtcd(); found {
			causes[name] = c
		}
	}
	for name, c := range causes {
		// With no API to say that etcd is ready, a container that cannot connect may only be early. So may any that needs the API.
		c.definite = c.definite && (c.state != stateCrashing || vital[name] && !c.waitsForAnother())
		causes[name] = c
	}
	weighCrashes(causes)
	var onHost []cause
	for _, name := range slices.Sorted(maps.Keys(causes)) {
		// Whatever needs the API exits while it is down.
		if c := causes[name]; c.ID != "" && (vital[name] || !c.waitsForAnother()) {
			onHost = append(onHost, c)
		}
	}
	slices.SortStableFunc(onHost, func(a, b cause) int { return b.likelihood() - a.likelihood() })

	roots := f.rootCauses(onHost)
	for _, c := range roots {
		v.findings = append(v.findings, c.Finding)
	}
	return v.block(roots[0])
}

// likelihood ranks causes by how likely each is to be the root of the others.
func (c cause) likelihood() int {
	switch {
	case c.definite:
		return 2
	case c.waitsForAnother():
		return 0
	}
	return 1
}

// rootCauses puts the outage itself last, or leaves it as evidence where the host explains it. It returns at least one.
func (f controlPlaneFacts) rootCauses(onHost []cause) []cause {
	outage := f.outage
	switch stopped, isStopped := f.Stopped(); {
	case f.api.url != "" && (outage.definite || outage.ID == "api.proxied" || outage.ID == "api.unresolved"):
		outage.Summary += finding.Printable(fmt.Sprintf(" This master's own API, at %s, is healthy and trusted.", f.api.url))
		return append([]cause{outage}, onHost...)
	case f.api.url != "":
		return append([]cause{{state: stateUnknown, Finding: loadBalancer.New("",
			fmt.Sprintf("This master's own API is healthy at %s, but the way through the load balancer fails. %s", f.api.url, outage.Summary),
			"Check that the load balancer lists this master, and that it lets a master reach itself through it (hairpin).", outage.Evidence...)}}, onHost...)
	case f.api.squatter.Program != "":
		holder := f.api.squatter
		// Whatever answers there, it is not the API, and the API's exit is only a symptom.
		onHost = []cause{{stateUnknown, portTaken.New("",
			fmt.Sprintf("The API server cannot have its port: %s (PID %d) holds %s.", holder.Program, holder.PID, holder.Address),
			fmt.Sprintf("Move %s to another port or another host.", holder.Program)), len(onHost) > 0 && onHost[0].definite}}
		outage.definite = false
	case isStopped:
		// Container logs outlive their kubelet, so they may be an earlier attempt's.
		onHost = append([]cause{fromKubelet(stateUnknown, stopped)}, slices.DeleteFunc(onHost, func(c cause) bool { return c.state != stateDiscarded })...)
	}
	switch {
	case outage.definite:
		return append([]cause{outage}, onHost...)
	case len(onHost) > 0:
		onHost[0].Evidence = append(slices.Clone(onHost[0].Evidence), outage.Summary)
		return onHost
	}
	outage.Summary += " " + finding.Printable(f.hostStanding())
	if outage.ID == "api.refused" || outage.ID == "api.failed" {
		outage.Fix = finding.Printable(fmt.Sprintf("If it is only slow, raise `timeout`; otherwise read %s.", f.nextLog()))
	}
	return []cause{outage}
}

func (f controlPlaneFacts) hostStanding() string {
	var idle []string
	for _, m := range f.manifests {
		if len(f.logsOf(m.namespace(), m.mirrorName(f.node))) == 0 {
			idle = append(idle, m.Metadata.Name)
		}
	}
	if len(idle) > 0 {
		return fmt.Sprintf("The kubelet runs, and there is no container log for %s.", finding.List(idle))
	}
	return "The kubelet runs, and has started every pod."
}

func (f controlPlaneFacts) nextLog() string {
	if i := slices.IndexFunc(f.manifests, manifest.isAPI); i >= 0 {
		if logs := f.logsOf(f.manifests[i].namespace(), f.manifests[i].mirrorName(f.node)); len(logs) > 0 {
			return logs[0].Path
		}
	}
	return f.Log.Where()
}

func (f controlPlaneFacts) discarded(m manifest) (cause, bool) {
	var reason string
	if m.err != nil {
		reason = m.err.Error()
	} else if e, found := f.Log.Last("process", `"`+m.path+`"`); found && e.Level == 'E' && !e.Time.Before(m.modified) {
		reason = e.Reason()
	} else {
		return cause{}, false
	}
	if _, rest, found := strings.Cut(reason[max(0, strings.LastIndex(reason, m.path)):], ": "); found && strings.Contains(reason, m.path) {
		reason = rest
	}
	// Validation quotes its regular expressions, which tell nobody anything.
	reason, _, _ = strings.Cut(reason, " (e.g. ")
	return cause{stateDiscarded, discarded.New(m.mirrorName(f.node), fmt.Sprintf("The kubelet discards %s: %s.", m.path, sentence(reason)),
		"Correct the file, as UTF-8, or move it out of that folder."), true}, true
}

// fromHost explains a pod from the kubelet's last complaint about it, unless one of its containers has run since.
func (f controlPlaneFacts) fromHost(m manifest) (cause, bool) {
	const complaint = "Error syncing pod"
	name := m.mirrorName(f.node)
	label, logs := "The pod "+name, f.logsOf(m.namespace(), name)
	e, found := f.Log.Last(complaint, `"`+m.namespace()+"/"+name+`"`)
	if !found {
		e, found = f.Log.Last(complaint, `"`+name+"_"+m.namespace()+"(")
	}
	if !found || e.Time.Before(m.modified) {
		return f.fromContainerLogs(name, logs)
	}
	text := e.Reason()
	_, text, _ = strings.Cut(text, "failed to ")
	_, container, _ := strings.Cut(text, `for "`)
	container, text, _ = strings.Cut(container, `" with `)
	reason, detail, _ := strings.Cut(text, ": ")
	detail = strings.Trim(detail, `"]`)
	var log containerLog
	for _, l := range logs {
		if l.Container == container || strings.HasPrefix(reason, "CreatePodSandbox") {
			log = l
		}
	}
	ranSince := log.Written.After(e.Time)
	switch {
	case reason == "CrashLoopBackOff" && (!ranSince || f.Clock.Sub(e.Time) < briefRun):
		return keepsExiting(name, label, container, log.Restarts, "", log.words, cmp.Or(log.Path, "the container runtime's log of it")), true
	case ranSince || reason == "":
		return f.fromContainerLogs(name, logs)
	case isImageFailure(reason):
		return imageMissing(name, label, "its image "+m.imageOf(container), detail), true
	case isSandboxImageFailure(detail):
		// Every pod fails alike.
		return imageMissing("", "A static pod", "the runtime's pause image", detail), true
	}
	return cause{state: stateNotReady, Finding: podNotReady.New(name, fmt.Sprintf("%s cannot start: %s: %s.", label, reason, sentence(detail)),
		fmt.Sprintf("Correct that; there is more in %s.", f.Log.Where()))}, true
}

// fromContainerLogs finds a container that ends on a fatal line. It may have been started again since, so this is never definite.
func (f controlPlaneFacts) fromContainerLogs(name string, logs []containerLog) (cause, bool) {
	for _, log := range logs {
		if log.Restarts > 0 && log.fatal {
			c := keepsExiting(name, "The pod "+name, log.Container, log.Restarts, "", log.words, log.Path)
			c.definite = false
			return c, true
		}
	}
	return cause{}, false
}

func endsFatally(output []string) bool {
	return len(output) > 0 && logtext.Parse(output[len(output)-1], time.Now()).Fatal()
}
