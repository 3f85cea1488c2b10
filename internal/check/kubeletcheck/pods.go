package kubeletcheck

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"nodejoin/internal/check"
	"nodejoin/internal/clue"
	"nodejoin/internal/facts"
	"nodejoin/internal/finding"
	"nodejoin/internal/kubelet"
	"nodejoin/internal/logtext"
)

// cannotRunPods says why a kubelet that has joined cannot run pods.
func cannotRunPods(h *check.Host) (found []finding.Finding) {
	// These two are symptoms of any error so far.
	if !check.HasError(h.Found) {
		found = symptoms(h)
	}
	found = slices.Concat(found, pressures(h), keptOff(h))
	if r := h.Registration; r.Failure.Failed() {
		found = append(found, unreadable.Found("", "The Node {node} or its pods could not be read with the kubelet's credential, so they were not checked.", r.Name).
			Showing(r.Failure.Text).FixedBy(h.Kubectl(finding.Do("Look at them as the administrator"), "describe", "node", r.Name)))
	}
	if repeats := unresolved(h); !check.HasError(slices.Concat(h.Found, found)) && len(repeats) > 0 {
		most := repeats[0]
		found = append(found, repeatedError.Found("", "The kubelet has logged one error {count} times in {span}, which nodejoin does not know: {error}",
			most.Count, most.Last.Sub(most.First), most.Text).Showing(repeated(h)[1:]...).FixedBy(h.ReadLog("If the node misbehaves, start with its log")))
	}
	return found
}

// unresolved leaves out the repeated failures to reach an API that answers by now. A request that timed out counts as such a
// failure only if the Node's status gets through, and so do the API's own timeouts and the line that sums up five failures to post that.
func unresolved(h *check.Host) []kubelet.Repeat {
	answers, reports := h.API.Server != "" && h.API.Failure.ID == "", !h.Registration.Reported.IsZero()
	return slices.DeleteFunc(slices.Clone(h.Log.Repeated), func(r kubelet.Repeat) bool {
		unreached := strings.Contains(r.Text, "dial tcp") || reports && strings.Contains(r.Text, "Client.Timeout exceeded")
		gaveUp := logtext.Mentions(r.Text,
			"exceeds retry count", "request did not complete within", "unable to return a response in the time allotted", "etcdserver: request timed out",
		)
		return answers && (unreached && strings.Contains(r.Text, h.API.Server) || reports && gaveUp)
	})
}

func repeated(h *check.Host) (lines []string) {
	for _, r := range unresolved(h) {
		lines = append(lines, fmt.Sprintf("%d times: %s", r.Count, r.Text))
	}
	return lines
}

// startingUp is how long a healthy kubelet may report that it is not Ready.
const startingUp = time.Minute

// symptoms quotes what the node says of itself, where no cause is known.
func symptoms(h *check.Host) []finding.Finding {
	troubles := h.Registration.Troubles
	var found finding.Finding
	switch sandbox := h.Log.Sandbox; {
	case sandbox.Pod != "":
		found = noSandbox.Found("", "The runtime cannot set up the pod {pod}: {error}.", sandbox.Pod, sandbox.Error)
		if sandbox.First != "" {
			found = found.Showing("before that: " + sandbox.First)
		}
		if len(sandbox.Clues) > 0 {
			return check.One(clue.Trace(found, sandbox.Clues).FixedBy(clue.Steps(sandbox.Clues, nil)...))
		}
	case troubles["Ready"] != "":
		found = notReady.Found("", "The node is not Ready: {message}.", strings.TrimSuffix(troubles["Ready"], "."))
		if age := h.Clock.Sub(h.Kubelet.Started); !h.Kubelet.Started.IsZero() && age >= 0 && age < startingUp {
			return []finding.Finding{found.As(finding.Warning).FixedBy(finding.Do("Its kubelet has only just started, so look again in a minute"))}
		}
	case troubles["NetworkUnavailable"] != "":
		found = notReady.Found("", "The node's network is marked unavailable: {message}.", strings.TrimSuffix(troubles["NetworkUnavailable"], "."))
	default:
		return nil
	}
	return []finding.Finding{found.Showing(repeated(h)...).FixedBy(h.ReadLog("The host shows no cause that nodejoin knows, so read the kubelet's log"))}
}

// keptOff finds what keeps the scheduler from using a node that works.
func keptOff(h *check.Host) (found []finding.Finding) {
	r := h.Registration
	if r.CloudTaint {
		provider, _ := h.Kubelet.Flag("cloud-provider")
		untaint := h.Kubectl(finding.Do("Remove the taint"), "taint", "node", r.Name, facts.CloudTaintKey+"-")
		tainted := cloudTaint.Found("", "No pod is scheduled on {node}: it has the taint {taint}, which no cloud-controller-manager has removed.", r.Name, facts.CloudTaintKey)
		if provider.Value == "" {
			found = append(found, tainted.Showing("the kubelet no longer has a cloud provider").FixedBy(untaint))
		} else {
			drop := check.DropFlag(provider)
			drop.Reason = "If the cluster is to have no cloud provider, take that flag away"
			found = append(found, tainted.Showing(provider.String()).
				FixedBy(finding.Do("Install the cloud's cloud-controller-manager. If it runs, read in its log why it finds no instance for this node").On(finding.Master)).
				Or(append(h.ThenRestart(drop), untaint)...))
		}
	}
	if r.Cordoned {
		found = append(found, cordoned.Found("", "The node {node} is cordoned, so it gets no new pods.", r.Name).
			FixedBy(h.Kubectl(finding.Do("If its maintenance is over, let it have pods again"), "uncordon", r.Name)))
	}
	return found
}

// pressures deletes nothing in its remedies, since only a person can tell what may go.
func pressures(h *check.Host) (found []finding.Finding) {
	u := h.Usage
	for _, condition := range slices.Sorted(maps.Keys(h.Registration.Troubles)) {
		var where finding.Text
		var remedy check.Steps
		switch facts.Shortages[condition] {
		case "":
			continue
		case "memory":
			where = finding.Say("{program} uses the most, {mib} MiB", u.Largest.Name, u.Largest.MiB)
			remedy = check.Steps{finding.Do("Stop or limit what uses the memory, or give the host more")}
		case "process ids":
			where = finding.Say("{program} has the most threads, {threads}", u.Busiest.Name, u.Busiest.Threads)
			remedy = check.Steps{finding.Do("Stop or limit what starts so many, or raise kernel.pid_max")}
		default:
			if u.Disk.Folder == "" {
				where = finding.Say("no file system is below the kubelet's hard limits now, so space has just been freed, or a soft limit holds")
				remedy = check.Steps{finding.Do("If the kubelet has evictionSoft, free space until that is met")}
				break
			}
			where = finding.Say("the file system of {folder} has {free_space}% of its space and {free_inodes}% of its inodes free",
				u.Disk.Folder, u.Disk.FreeSpace, u.Disk.FreeInodes)
			remedy = check.Steps{
				finding.Do("See what takes the room").Run("du", "--one-file-system", "--human-readable", "--threshold=500M", "--max-depth=3", "/var", u.Disk.Folder),
				finding.Do("Delete what is not needed, or enlarge the file system"),
			}
		}
		found = append(found, pressure.Found(condition, "The node is short of {resource}, so it evicts pods and takes no new ones: {where}.", facts.Shortages[condition], where).
			Showing(condition+": "+h.Registration.Troubles[condition]).
			FixedBy(append(remedy, finding.Do("Wait for the kubelet to lift the condition, which by default takes five minutes"))...))
	}
	return found
}
