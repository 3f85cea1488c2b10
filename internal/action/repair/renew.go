package repair

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"nodejoin/internal/action/enroll"
	"nodejoin/internal/change"
	"nodejoin/internal/change/op"
	"nodejoin/internal/check/controlplane"
	"nodejoin/internal/check/etcdcheck"
	"nodejoin/internal/cri"
	"nodejoin/internal/diagnosis"
	"nodejoin/internal/distro"
	"nodejoin/internal/etcd"
	"nodejoin/internal/facts"
	"nodejoin/internal/finding"
)

// An API server that is asked to stop refuses connections at once, and then waits up to a minute for its watches. A lone
// one is killed soon, since nothing serves meanwhile. etcd needs a moment to hand its leadership over.
const (
	loneGrace = time.Second
	stopGrace = 10 * time.Second
)

const longestElection = 20 * time.Second

// renewal is one master's.
type renewal struct {
	Host
	diagnosis.Renewal
	node   string
	facts  facts.Host
	pods   []staticPod
	leaves []leaf
	// written is when the new certificates were seen to be whole. A container from after that has read them.
	written time.Time
}

// renew gives the kubelet its certificate first, since no pod starts without a kubelet.
func (h Host) renew(ctx context.Context, a *diagnosis.Attempt) error {
	f, err := h.Gatherer.Gather(ctx, facts.PartRuntime)
	if err != nil {
		return err
	}
	if a.Renewal.Kubelet {
		installed, err := h.SignLocally(ctx, f.Facts, enroll.Local{Applicant: h.Applicant, NoRestart: a.Renewal.Leaves})
		if a.Changes, a.Findings = installed.Changes, installed.Findings; err != nil || a.Failed() {
			return err
		}
	}
	if !a.Renewal.Leaves {
		return nil
	}
	unlock, err := h.Lock(ctx, true)
	if err != nil {
		return err
	}
	defer unlock()
	r := &renewal{Host: h, Renewal: a.Renewal, node: a.Node, facts: f}
	stage, err := r.stage(ctx)
	if err != nil {
		return err
	}
	out := h.Run(ctx, stage)
	if refusal, is := errors.AsType[needed](out.Err); is && out.Undone {
		a.Findings = append(a.Findings, refusal.Finding)
	} else if note(a, out); len(out.Changes) > 0 {
		a.Notes = append(a.Notes, "Other copies of "+f.Kubelet.Distro.Layout().AdminKubeconfig+" keep the old certificate, and are then stale.")
	}
	return nil
}

// stage can be undone until the first restart. From then on it goes forward, in this run or the next.
func (r *renewal) stage(ctx context.Context) (stage change.Stage, err error) {
	d, program := r.facts.Kubelet.Distro, r.Machine.Program(distro.KubeadmProgram)
	if _, _, err = r.Interrupted(change.Renew); err != nil {
		return stage, err
	}
	running, err := cri.Running(ctx, r.Machine, r.facts.Runtime.Socket)
	if err != nil {
		return stage, fmt.Errorf("the runtime does not list its containers: %w", err)
	}
	if r.pods = r.staticPods(); program == "" || !slices.ContainsFunc(r.pods, staticPod.isAPIServer) {
		return stage, errors.New("this host lacks kubeadm, or the manifest of an API server")
	}
	restores, err := r.readLeaves()
	if err != nil {
		return stage, err
	}
	stage = change.Stage{Job: change.Renew, KeepCopies: true, KeepOpen: true}
	stage.Steps = slices.Concat(
		r.quorumKept(), change.Do(restores...), change.Do(d.RenewLeaves(program, r.leafPlaces(), !r.APIDown)),
		[]change.Step{r.leavesSound(), {Make: r.refreshRootKubeconfig}}, r.quorumKept(),
	)
	restarts := r.restarts(running)
	restarts[0].NoReturn = change.Always
	stage.Steps = append(stage.Steps, restarts...)
	return stage, nil
}

// restarts takes the controller manager and the scheduler last, since they exit while their API server is away.
func (r *renewal) restarts(running []cri.Container) (steps []change.Step) {
	stopped := slices.DeleteFunc(slices.Clone(r.pods), func(p staticPod) bool { return slices.ContainsFunc(running, p.has) })
	// Only its restart makes a kubelet forget that it waits, for up to five minutes, to start a container that has kept exiting.
	if r.Kubelet || r.Unprotected || len(stopped) > 0 {
		steps = change.Do(op.Unit{Verb: op.Restart, Name: r.facts.Kubelet.Unit()})
	}
	if len(stopped) < len(r.pods) {
		steps = append(steps, r.kubeletSettled(true))
	}
	// With the other masters down, this one's etcd has no quorum until they have had their turn.
	works := !r.Unprotected || r.Lone
	for _, vital := range []bool{true, false} {
		pods := slices.DeleteFunc(slices.Clone(r.pods), func(p staticPod) bool { return p.Vital != vital })
		for _, p := range pods {
			steps = append(steps, change.Step{Make: func() op.Op { return r.restart(p) }})
		}
		if works {
			steps = append(steps, r.podsAnswer(pods))
		}
	}
	if works {
		steps = append(steps, r.inUse())
	} else {
		steps = append(steps, r.podsStarted())
	}
	return steps
}

func (r *renewal) restart(p staticPod) op.Op {
	grace := stopGrace
	if p.isAPIServer() && (r.Lone || r.Unprotected) {
		grace = loneGrace
	}
	return op.RestartPod{Socket: r.facts.Runtime.Socket, Pod: p.mirror, Before: r.written, Grace: grace}
}

// needed is the error of a master that etcd cannot spare.
type needed struct{ finding.Finding }

func (n needed) Error() string { return n.Summary }

// quorumKept asks etcd afresh, since the verdict that allowed this is some seconds old.
func (r *renewal) quorumKept() []change.Step {
	if r.Unprotected || !slices.ContainsFunc(r.pods, func(p staticPod) bool { return p.Name == distro.EtcdPod }) {
		return nil
	}
	return []change.Step{spared(func(ctx context.Context) *etcdcheck.Look {
		return etcdcheck.Gather(ctx, r.Machine, r.facts.Roles, controlplane.ManifestFolders("", r.facts.Kubelet), 0)
	}, longestElection)}
}

// spared outlasts an election. An expired member takes up its new certificates with no restart, and its return can start one.
func spared(ask func(context.Context) *etcdcheck.Look, within time.Duration) change.Step {
	wasNeeded := false
	return change.Until(change.Condition{What: "etcd can spare this master", Every: within / 20, Within: within, Check: func(ctx context.Context) error {
		// A look that the time limit has cut short would find this member down, and so spared.
		look := ask(context.WithoutCancel(ctx))
		// A member that was needed is not spared by an election of its own.
		if look.Cluster.Spare() > 0 || look.Spared() && !wasNeeded {
			return nil
		}
		wasNeeded = true
		return needed{diagnosis.NoSpare(look.Cluster.Voters(etcd.Serving), look.Cluster.Voters())}
	}})
}
