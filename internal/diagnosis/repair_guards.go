package diagnosis

import (
	"maps"
	"slices"
	"strings"

	"nodejoin/internal/check/cluster"
	"nodejoin/internal/check/kubeletcheck"
	"nodejoin/internal/cri"
	"nodejoin/internal/distro"
	"nodejoin/internal/facts"
	"nodejoin/internal/finding"
)

var (
	leftAlone = finding.Define(finding.Kind{ID: "repair.left_alone", Severity: finding.Warning,
		Meaning: "Repair knows a remedy for the host, and has not applied it: the node looks parked on purpose, has no Node, " +
			"or has another fault for which it would not come back from a restart. Or its `nodejoin_ignore` has an id that no finding has, " +
			"the run lacks masters that it needs, or its steps are not proven together. Ignoring this only hides it."})
	upgrading = finding.Define(finding.Kind{ID: "repair.upgrading", Severity: finding.Error,
		Meaning: "Repair has changed nothing, because the cluster's versions differ as they do in the middle of an upgrade. " +
			"If they are meant to differ, list this id in `nodejoin_ignore`, and repair goes ahead."})
)

// obstacle says why a repair that is wanted must not be made.
func (p planner) obstacle(h *Host, m *member, r Repair) (why finding.Finding, is bool) {
	f, node := h.Look.Facts, p.nodes[m.expected]
	alone := func(reason finding.Text, fix finding.Step) (finding.Finding, bool) {
		return leftAlone.Found("", "Repair leaves this host alone: {reason}.", reason).FixedBy(fix), true
	}
	skew, farOff := cluster.FarOff(facts.Peer{Label: m.Host, Clock: f.Peer().Clock})
	// The ids that are ignored count too, since the restart would fail all the same.
	latent := slices.IndexFunc(m.Findings, func(other finding.Finding) bool { return other.Kind().BitesAtRestart && !r.cures(other) })
	mistyped := slices.IndexFunc(m.ignore, isNoID)
	unseen, isUnseen := p.unseenObstacle(h, r)
	switch {
	case mistyped >= 0:
		return alone(finding.Say("no finding has the id {id}, which is in its nodejoin_ignore", m.ignore[mistyped]),
			finding.Do("Correct that, and run repair again").On(finding.Controller))
	case !f.Kubelet.Running() && slices.Contains(m.ignore, kubeletcheck.NotRunning.ID):
		return alone(finding.Say("its kubelet is stopped, and its nodejoin_ignore has {id}", kubeletcheck.NotRunning.ID),
			finding.Do("If the kubelet may be started, take that id out, and run repair again").On(finding.Controller))
	case p.upgrade != nil && !slices.Contains(m.ignore, upgrading.ID):
		return *p.upgrade, true
	case farOff && (r.Means == ByRenewal || r.Means == ByEnroll):
		return skew, true
	case isUnseen:
		return unseen, true
	case r.Later:
	case !p.apiDown && node == nil:
		return alone(finding.Say("the cluster has no Node {node}, and repair adds none", m.expected),
			finding.Do("If the host is to be a node again, follow the fix of its other finding"))
	case !p.apiDown && node.Cordoned && (!f.Kubelet.Running() || f.Runtime.State == cri.Down):
		return alone(finding.Say("its Node is cordoned and its kubelet or runtime is stopped, as for maintenance"),
			f.Kubelet.Distro.Kubectl().Run(finding.Do("If that is over, let it have pods again, and then run repair"), "uncordon", m.expected))
	case p.apiDown && r.Means != ByRenewal && f.API.Server != "" && f.API.Failure.ID == "":
		return alone(finding.Say("the API works, but could not be asked whether its Node is parked"),
			finding.Do("Mend the run's own way to the API, and run repair again").On(finding.Controller))
	case latent >= 0 && (r.Disrupts != "" && f.Kubelet.Running() || r.Means == ByRenewal):
		return alone(finding.Say("with {finding}, it might not come back from a restart", m.Findings[latent].ID),
			finding.Do("Mend that, and run repair again"))
	}
	return why, false
}

func isNoID(id string) bool { return finding.Finding{ID: id}.Kind().ID == "" }

// hold adds each reason once. A clock that is far off takes the place of the expiries that it may only feign.
func (m *member) hold(reasons []finding.Finding) {
	for _, why := range reasons {
		if cluster.ClockSkew.Is(why) {
			m.Findings = slices.DeleteFunc(m.Findings, isExpiry)
		}
		if !slices.ContainsFunc(m.Findings, sameAs(why)) {
			m.add(why)
		}
	}
}

// upgradeUnderWay lets patch releases differ, as they often do for good, unless a Node is also cordoned.
func (s Snapshot) upgradeUnderWay() *finding.Finding {
	images, versions := map[string][]string{}, map[string][]string{}
	for _, h := range s.Hosts {
		for i := 0; h.Look.ControlPlane != nil && h.barred == nil && i < len(h.Look.ControlPlane.Manifests); i++ {
			m := h.Look.ControlPlane.Manifests[i]
			if slices.Contains([]string{distro.APIServerPod, distro.ManagerPod, distro.SchedulerPod}, m.Name) {
				image, _, _ := strings.Cut(m.Images[m.Name], "@")
				noteVersion(images, image[strings.LastIndexByte(image, ':')+1:], m.Name+" on "+h.Name)
			}
		}
	}
	cordoned, minors := false, map[int]bool{}
	noteVersion(versions, s.API.Approvals.Cluster.Version, "the API server")
	for _, node := range s.API.Nodes {
		noteVersion(versions, node.KubeletVersion, "the kubelet of "+node.Name)
		cordoned = cordoned || node.Cordoned
	}
	for version := range versions {
		minors[distro.Minor(version)] = true
	}
	if len(images) > 1 {
		versions = images
	} else if len(versions) < 2 || len(minors) < 2 && !cordoned {
		return nil
	}
	found := upgrading.Found("", "Repair changes nothing while the cluster seems to be in the middle of an upgrade: it runs {versions}.",
		slices.Sorted(maps.Keys(versions))).Definitely(true).FixedBy(finding.Do("Finish the upgrade, and run repair again").On(finding.Controller)).
		Or(finding.Playbook("If the versions are meant to differ, say so", "repair", "-e", "nodejoin_ignore="+upgrading.ID))
	for _, version := range slices.Sorted(maps.Keys(versions)) {
		found = found.Showing(version + ": " + finding.List(versions[version]))
	}
	return &found
}

func noteVersion(all map[string][]string, text, of string) {
	if v, err := distro.ParseVersion(text); err == nil {
		all[v.String()] = append(all[v.String()], of)
	}
}
