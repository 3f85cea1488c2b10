package diagnosis

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"nodejoin/internal/check"
	"nodejoin/internal/check/controlplane"
	"nodejoin/internal/check/kubeletcheck"
	"nodejoin/internal/csr"
	"nodejoin/internal/daemonset"
	"nodejoin/internal/facts"
	"nodejoin/internal/finding"
	"nodejoin/internal/service"
	"nodejoin/internal/wait"
)

var apiNotAsked = finding.Define(finding.Kind{
	ID: "api.not_asked", Severity: finding.Error,
	Meaning: "No request could be made to the API, as when there is no kubeconfig, so the cluster's side of each node is not known.",
})

// nodeFindings are the faults that a host shows by itself.
func (h *Host) nodeFindings(job Job, cluster facts.Cluster) []finding.Finding {
	found := append(h.Look.Facts.Predicted().Findings, JudgeHost(*h.checked(job, cluster))...)
	if h.Look.ControlPlane != nil {
		// A wait only remarks on a fault of the host that the host's own checks report.
		found = append(slices.DeleteFunc(controlplane.Judge(h.Look.controlPlane()).Findings, func(f finding.Finding) bool {
			return !isError(f) && slices.ContainsFunc(found, sameAs(f))
		}), found...)
	}
	return found
}

// outageCauses holds, for each master that finds the API down, the first fault of its control plane.
func (s Snapshot) outageCauses() []finding.Finding {
	var causes []finding.Finding
	for _, h := range s.Hosts {
		if plane := h.Look.ControlPlane; plane != nil && plane.Failure != nil && h.judgeable() {
			if found := controlplane.Judge(h.Look.controlPlane()).Findings; len(found) > 0 && isError(found[0]) {
				causes = append(causes, found[0])
			}
		}
	}
	return causes
}

// judgeBothSides is the judge of join and diagnose.
func (s Snapshot) judgeBothSides(approvals csr.Outcome) (t trial) {
	cluster := s.cluster()
	// Judging the API's side as if the wait had been for Ready gives the cause of each node that has joined and is not.
	untilReady := s.API.Approvals
	untilReady.WaitReady = true
	causes := csr.Judge(untilReady, nil).Causes
	apiFault, renewals := s.apiFault(), s.renewals()
	others := bySubject(slices.DeleteFunc(slices.Clone(approvals.Findings), func(f finding.Finding) bool {
		cause := approvals.Causes[f.Subject]
		return f.Subject == "" || f.ID == cause.ID && maps.EqualFunc(f.Args, cause.Args, func(a, b any) bool { return reflect.DeepEqual(a, b) })
	}))
	progressed := map[string]bool{}
	for _, n := range s.API.Approvals.Nodes {
		progressed[n.Name] = n.Progressed
	}
	workloads := bySubject(append(judgeEach(s.API.DaemonSets, daemonset.Judge), judgeEach(s.API.Services, service.Judge)...))
	for _, h := range s.Hosts {
		t.members = append(t.members, h.member(func(m *member) {
			if h.onlyEtcd() && h.Look.Etcd != nil {
				return
			}
			f, joined := h.checked(s.Job, cluster), approvals.States[m.expected] == csr.StateJoined
			if m.Findings = h.nodeFindings(s.Job, cluster); s.Job == Join && joined {
				m.Findings = afterJoining(m.ranked(), f.Predicted().Findings, progressed[m.expected] && !h.LookedAgain)
			}
			// A fault of the surroundings, such as a name server's, must not pass for the cause of what the API shows.
			aside := slices.DeleteFunc(slices.Clone(m.Findings), func(f finding.Finding) bool { return !isAside(f) })
			if m.Findings = slices.DeleteFunc(m.Findings, isAside); s.API.Verifier != "" {
				m.add(kubeletcheck.Unverifiable(f, s.API.Verifier)...)
			}
			switch seen, has := causes[m.expected]; {
			case apiFault != nil || m.expected == "" || h.Failure != "":
			case s.noAdmin():
				m.add(s.ownNodeFault(m)...)
			case approvals.States[m.expected] == "" && len(s.API.Approvals.Faults) == 0:
				m.add(failedOn(h.Name, "its node's name became "+m.expected+" during the run"))
			case has && csr.NameTaken.Is(seen):
				// All else that the API shows under this name is the other machine's.
				m.bar(seen)
				m.expected, aside = "", nil
			case has:
				m.Findings = s.addAPISide(f, m, seen, joined)
			}
			// A node's own fault explains its Node's silence, and its pods'.
			for _, found := range slices.Concat(others[m.expected], workloads[m.expected]) {
				if m.expected != "" && (!m.hasError() || !found.Kind().CauseIsOnNode && !slices.ContainsFunc(workloads[m.expected], sameAs(found))) {
					m.add(found)
				}
			}
			m.add(append(s.expiryWarnings(h, m, renewals.State), aside...)...)
			delete(workloads, cmp.Or(m.expected, " "))
			if s.Job == Join && s.API.Approvals.DryRun {
				// Check mode does not wait, so a node that has not joined yet is no failure.
				if m.Findings = m.ranked(); m.expected != "" && len(s.API.Approvals.Faults) == 0 {
					demote(m.Findings, isError)
				}
			}
		}))
	}
	t.across, t.notes = s.clones(t.members), s.notes(approvals)
	if s.Job == Diagnose {
		t.across = append(t.across, s.clockSkew()...)
	}
	t.addAPIView(s)
	t.addRenewals(s.API.From, renewals.Findings)
	t.across = append(t.across, slices.DeleteFunc(slices.Clone(s.Found), isError)...)
	for _, subject := range slices.Sorted(maps.Keys(workloads)) {
		t.onAPIHost(s.API.From, workloads[subject]...)
	}
	t.across = append(t.across, slices.DeleteFunc(slices.Clone(s.API.Approvals.Faults), func(f finding.Finding) bool { return f.Subject != "" })...)
	for _, m := range t.members {
		if i := slices.IndexFunc(m.Findings, kubeletcheck.NodesUnauthorized.Is); i >= 0 && !slices.Contains(m.ignore, m.Findings[i].ID) {
			t.outage = append(t.outage, m.Findings[i])
		}
	}
	if endpoint, follows := t.blameEndpoint(s); apiFault != nil && follows(*apiFault) {
		t.outage, t.blind = endpoint, endpoint
	} else if apiFault != nil {
		t.outage = s.outageCauses()
		if t.blind = t.outage; !finding.Explained(*apiFault, t.outage) {
			t.blind = []finding.Finding{*apiFault}
			if t.onAPIHost(s.API.From, *apiFault); !s.hostNames()[s.API.From] {
				t.dropTwinsOf(*apiFault)
			}
		}
	}
	// The remedy of such a host is enroll, which is what has just been stopped.
	if s.Job == Join && slices.ContainsFunc(s.Found, isError) {
		t.dropFromEach(kubeletcheck.NotJoined.Is)
	}
	if apiFault != nil && len(t.outage) > 0 {
		t.dropFromEach(kubeletcheck.OfDeadAPI)
	}
	t.addEtcd(s)
	return t
}

func (t *trial) dropFromEach(unwanted func(finding.Finding) bool) {
	for i, m := range t.members {
		t.members[i].Findings = slices.DeleteFunc(m.Findings, unwanted)
	}
}

// dropTwinsOf takes from each host what a finding about them all says already.
func (t *trial) dropTwinsOf(all finding.Finding) {
	t.dropFromEach(func(f finding.Finding) bool {
		return f.ID == all.ID && reflect.DeepEqual(f.Args["server"], all.Args["server"])
	})
}

func isAside(f finding.Finding) bool { return f.Kind().Impact == finding.Aside }

func isError(f finding.Finding) bool { return f.Severity == finding.Error }

// addAPIView adds what only the list of Nodes tells.
func (t *trial) addAPIView(s Snapshot) {
	if s.API == nil || !s.API.NodesListed {
		return
	}
	matched := s.matchNodes()
	for j, m := range t.members {
		if i := slices.IndexFunc(m.Findings, unreachable.Is); i >= 0 && !s.Hosts[j].onlyEtcd() {
			m.Findings[i] = s.API.withAPIView(m.Findings[i], m.Host, matched.unseen[m.Host])
		}
	}
	// A command has no inventory that could lack a Node.
	if s.ByHand == nil {
		t.across = append(t.across, matched.unlisted(s.API)...)
	}
	t.across = append(t.across, s.returned(t.members)...)
}

func sameAs(f finding.Finding) func(finding.Finding) bool {
	return func(other finding.Finding) bool { return other.ID == f.ID }
}

func bySubject(findings []finding.Finding) map[string][]finding.Finding {
	index := map[string][]finding.Finding{}
	for _, f := range findings {
		index[f.Subject] = append(index[f.Subject], f)
	}
	return index
}

// onAPIHost gives findings about the cluster to the host that asked the API, or to all if that was the controller.
func (t *trial) onAPIHost(name string, findings ...finding.Finding) {
	if i := slices.IndexFunc(t.members, func(m member) bool { return m.Host == name }); i >= 0 {
		t.members[i].add(findings...)
	} else {
		t.across = append(t.across, findings...)
	}
}

// addAPISide joins the API's cause to a node's own findings.
func (s Snapshot) addAPISide(f *check.Host, m *member, seen finding.Finding, joined bool) []finding.Finding {
	own := m.ranked()
	switch {
	case s.Job == Diagnose:
		return BothSides(f, own, seen)
	case !joined:
		// Whatever is ignored, a node that has not joined fails.
		m.ignore = slices.DeleteFunc(slices.Clone(m.ignore), func(id string) bool { return id == seen.ID || id == kubeletcheck.RotationOff.ID })
		return BothSides(f, own, seen)
	}
	// The node has joined and is not Ready, which is only a warning, since the network plugin may come later.
	if i := slices.IndexFunc(own, func(found finding.Finding) bool { return found.Args[stopsPods] == true || isError(found) }); i >= 0 {
		own[i] = own[i].Showing("From the API: " + seen.Summary)
		return own
	}
	return append(own, seen.As(finding.Warning))
}

// stopsPods marks, among a finding's arguments, an error that a join reports only as a warning.
const stopsPods = "stops_pods"

// afterJoining keeps what still matters of the findings of a node that has joined. If the node has made progress
// since they were gathered, only those about its name and its machine still hold.
func afterJoining(ranked, naming []finding.Finding, outdated bool) []finding.Finding {
	var kept []finding.Finding
	for _, f := range ranked {
		switch lasting := slices.ContainsFunc(naming, sameAs(f)) || f.Kind().Lasting; {
		case outdated && (!lasting || f.Definite):
		case f.Severity != finding.Error, stopsJoinForGood(f):
			kept = append(kept, f)
		case lasting || !f.StopsJoin():
			f.Args = maps.Clone(f.Args)
			f.Args[stopsPods] = true
			kept = append(kept, f.As(finding.Warning))
		}
	}
	return kept
}

// demote turns some of the findings into warnings, in place.
func demote(findings []finding.Finding, which func(finding.Finding) bool) []finding.Finding {
	for i, f := range findings {
		if which(f) {
			findings[i] = f.As(finding.Warning)
		}
	}
	return findings
}

// apiFault says why the API's side is not known, or is nil if it is.
func (s Snapshot) apiFault() *finding.Finding {
	switch a, i := s.API, slices.IndexFunc(s.Found, isError); {
	case i >= 0:
		return &s.Found[i]
	case a.NotAsked != "":
		fix := "Put a working master in a group such as masters and run the playbook with --become, or name a kubeconfig in nodejoin_kubeconfig"
		if s.ByHand != nil {
			fix = "Name an administrator's kubeconfig that works, with kubeconfig=FILE"
		} else if s.Cluster != nil && s.Cluster.Talker() == nil {
			fix = "Bring a master back, or whichever host nodejoin_api_host names, so that Ansible can run a task there"
		}
		why := strings.TrimSuffix(a.NotAsked, ".")
		if a.From == "localhost" {
			why = strings.Replace(why, "on this host", "on the controller", 1)
		}
		return new(apiNotAsked.Found("", "The API could not be asked: {error}.", why).
			FixedBy(finding.Do("{fix}", fix).On(finding.Controller)))
	case a.Approvals.Failure != nil:
		return new(a.Approvals.Failure.Finding())
	}
	return nil
}

func judgeEach[O any](looks []WorkloadLook[O], judge func(O) wait.Verdict) (found []finding.Finding) {
	for _, look := range looks {
		if look.Failure != "" {
			found = append(found, StepFailed(look.Failure))
		} else {
			found = append(found, judge(look.Observation).Outcome().Findings...)
		}
	}
	return found
}

// notes count the nodes by how far they have come, so that "joined" is never read as "registered".
func (s Snapshot) notes(approvals csr.Outcome) []string {
	if s.noAdmin() || s.apiFault() != nil && len(approvals.Approved) == 0 || len(approvals.States) == 0 && !s.API.NodesListed {
		return nil
	}
	joined, pending := 0, 0
	for _, n := range s.API.Approvals.Nodes {
		if approvals.States[n.Name] == csr.StateJoined {
			joined++
		} else if approvals.States[n.Name] == "approvable" && n.Registered != nil {
			pending++
		}
	}
	for _, node := range s.matchNodes().unseen {
		if s.API.works(node) {
			joined++
		}
	}
	nodes := slices.DeleteFunc(slices.Clone(s.Hosts), func(h Host) bool { return s.Job == Diagnose && h.onlyEtcd() })
	if len(nodes) == 0 {
		return nil
	}
	note := fmt.Sprintf("%d of %s joined", joined, finding.Plural(len(nodes), "node"))
	if pending > 0 {
		note += fmt.Sprintf("; %d more registered, and waiting for a request to be approved", pending)
	}
	if verb := "approved"; s.Job == Join {
		if s.API.Approvals.DryRun {
			verb = "would be approved"
		}
		note += fmt.Sprintf("; %s %s, %d refused", finding.Plural(len(approvals.Approved), "request"), verb, len(approvals.Refused))
	}
	return []string{strings.TrimSpace(note + ". " + approvals.Backlog.String())}
}
