package retire

import (
	"cmp"
	"slices"
	"strings"

	"nodejoin/internal/cri"
	"nodejoin/internal/csr"
	"nodejoin/internal/diagnosis"
	"nodejoin/internal/distro"
	"nodejoin/internal/etcd"
	"nodejoin/internal/facts"
	"nodejoin/internal/finding"
	"nodejoin/internal/kube"
	"nodejoin/internal/nodename"
	"nodejoin/internal/retired"
	"nodejoin/internal/spelling"
)

// Target is one name of nodejoin_retire, and what becomes of it.
type Target struct {
	// Name is as it was given. Host is empty if the inventory has none for it, and Node if its node's name is not known.
	Name, Host, Node string
	Master           bool
	// Copy means that the Node and etcd's member are another machine's, so that only the host is touched.
	Copy bool
	// Boot is set if the host is to be disarmed. It is that of facts.Identity.
	Boot *string
	// Armed means that the node's machine cannot be reached, and may still hold its keys.
	Armed bool
	// Held means that etcd still has its member, so that it stays as it is while others go on.
	Held bool
	// Had describes the Node's labels and taints, which go with it.
	Had      []string
	Changes  []string
	Findings []finding.Finding

	// The rest is known only until the point of no return. object is nil if there is no Node that is this target's.
	object *kube.Node
	look   diagnosis.Look
	// addresses are the names and IPs that lead to its machine.
	addresses []string
	members   []etcd.Member
	// drains means that a kubelet is there to end the pods, and unsure that the Node has to be listened to first.
	drains, unsure bool
}

func (t *Target) refuse(f finding.Finding) { t.Findings = append(t.Findings, f) }

func (t *Target) failed() bool { return finding.Count(t.Findings, finding.Error) > 0 }

// identify works out which machine, Node and members each name stands for.
func (w *world) identify() (targets []*Target) {
	for _, name := range w.Names {
		if slices.ContainsFunc(targets, func(t *Target) bool { return t.Name == name }) {
			continue
		}
		t := &Target{Name: name}
		switch h := w.host(name); {
		case slices.ContainsFunc(w.LeftOut, func(h diagnosis.Listed) bool { return h.Name == name }):
			t.refuse(unknown.Found(name, "{host} is in the inventory and not in this run: --limit, the play or its batch leaves it out, or it is no master or node.", name).
				FixedBy(finding.Do("Run this again with that host in it, and without `serial`").On(finding.Controller)))
		case h == nil:
			w.identifyNode(t)
		case h.Unreachable != "":
			w.identifyLost(t, h)
		default:
			w.identifyHost(t, h)
		}
		if t.object != nil {
			t.addresses = append(append(t.addresses, t.Node), addressesOf(*t.object)...)
			t.Master = t.Master || distro.IsMasterNode(t.object.Metadata.Labels)
		}
		if !t.failed() && !t.Copy {
			w.findMembers(t)
		}
		if slices.ContainsFunc(targets, func(other *Target) bool { return t.object != nil && other.object != nil && other.Node == t.Node }) {
			t.refuse(unknown.Found(name, "Two of the names stand for the Node {node}.", t.Node).FixedBy(finding.Do("Give only one").On(finding.Controller)))
		}
		targets = append(targets, t)
	}
	return targets
}

// knows reports whether the cluster has anything under a node's name.
func (w *world) knows(node string) bool {
	_, isNode := w.nodes[node]
	_, isRetired := w.records[node]
	return isNode || isRetired || slices.Contains(w.roster, node) ||
		slices.ContainsFunc(w.etcd.Cluster.Members, func(m etcd.Member) bool { return m.Name == node })
}

// identifyNode is for a name that the inventory does not have.
func (w *world) identifyNode(t *Target) {
	name := strings.ToLower(t.Name)
	switch holder := w.holder(name); {
	case holder != "":
		t.refuse(unknown.Found(t.Name, "{node} is the Node of the host {host}, which has to be disarmed too.", name, holder).
			FixedBy(w.retire("Name that host", holder)))
	case !w.knows(name):
		candidates := w.nodeNames()
		for _, h := range w.Hosts {
			candidates = append(candidates, h.Name)
		}
		t.refuse(unknown.Found(t.Name, "{name:q} is no host of the inventory, and the cluster has no node of that name.{hint}",
			t.Name, spelling.Hint(t.Name, candidates)).
			FixedBy(finding.Do("List each host or Node by its own name in nodejoin_retire, with commas between them. It takes no group or pattern").
				On(finding.Controller)))
	default:
		t.Node = name
		w.takeUnreached(t, finding.Say("{node} is no host of the inventory", name))
	}
}

// identifyLost goes by what the inventory says of a host, which must lead to one Node at most.
func (w *world) identifyLost(t *Target, h *diagnosis.Host) {
	t.Host, t.addresses, t.Master = h.Name, h.Claims, h.Roles.Has(facts.Master)
	names := slices.Concat(w.nodeNames(), w.roster, h.Claims)
	for _, r := range w.records {
		names = append(names, r.Node)
	}
	slices.Sort(names)
	names = slices.DeleteFunc(slices.Compact(names), func(name string) bool {
		return !w.knows(name) || w.holder(name) != "" || w.isClaimed(name) && !slices.Contains(h.Claims, name)
	})
	fitting := func(fits func(name string) bool) []string {
		return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !fits(name) })
	}
	found := fitting(func(name string) bool {
		return slices.Contains(h.Claims, name) || overlap(h.Claims, addressesOf(w.nodes[name])) || w.records[name].Host == h.Name
	})
	if len(found) == 0 {
		// Of two whole names with one first label, neither stands for the other.
		found = fitting(func(name string) bool {
			return slices.ContainsFunc(h.Claims, func(claim string) bool {
				return !facts.IsAddress(claim) && (nodename.FirstLabel(claim) == name || nodename.FirstLabel(name) == claim)
			})
		})
	}
	if len(found) == 1 {
		t.Node = found[0]
		w.takeUnreached(t, finding.Say("Ansible cannot reach {host}", h.Name))
		return
	}
	leads := finding.Say("no node of the cluster")
	if len(found) > 1 {
		leads = finding.Say("several nodes: {nodes}", found)
	}
	t.refuse(unknown.Found(t.Name, "Ansible cannot reach {host}, and its names and addresses lead to {leads}.", h.Name, leads).Showing(h.Unreachable).
		FixedBy(finding.Do("If it has a Node, take the host out of the inventory, and give that Node's name in nodejoin_retire").On(finding.Controller)))
}

// takeUnreached is for a node whose machine is out of reach, for a reason. Only its Node's silence shows that it is gone.
func (w *world) takeUnreached(t *Target, why finding.Text) {
	t.Armed, t.Master = true, t.Master || w.records[t.Node].Master
	node, exists := w.nodes[t.Node]
	if !exists {
		return
	}
	if t.object = &node; isDown(node) {
		return
	}
	state, listed := finding.Say("its Node is not down yet"), ""
	if t.addresses != nil {
		listed = "the inventory has " + finding.List(t.addresses)
	}
	if t.unsure = true; w.heard[t.Node] {
		state = finding.Say("its kubelet is at work")
	}
	t.refuse(stillUp.Found(t.Name, "{why}, and {state}.", why, state).Showing("the Node has the addresses "+finding.List(addressesOf(node)), listed).
		FixedBy(finding.Do("Check that this is the machine that you mean, and that the inventory has it at its address. "+
			"If Ansible still cannot reach it, switch it off").On(finding.Controller), w.again()))
}

func (w *world) identifyHost(t *Target, h *diagnosis.Host) {
	f := h.Look.Facts
	t.Host, t.look, t.Copy = h.Name, h.Look, f != nil && h.Failure == "" && f.Rival.Origin == facts.Copy
	if obstacle, barred := w.Obstacles[h.Name]; barred && (!t.Copy || obstacle.ID != "host.copy") {
		t.refuse(obstacle.As(finding.Error))
		return
	} else if f == nil {
		t.refuse(diagnosis.StepFailed("the host gave no answer"))
		return
	}
	t.Node = strings.ToLower(cmp.Or(f.CertifiedName(), f.Retired, f.Name()))
	t.Master, t.addresses = f.HasAPIServer, append(finding.Texts(f.Network.Addresses), h.Claims...)
	// A kubelet that has never been given a credential belongs to no cluster.
	isMember := f.Client.Exists() || f.Bootstrap.Exists() || f.Retired != "" || f.HasAPIServer
	node, exists := w.nodes[t.Node]
	if exists && !t.Copy {
		isMember = w.match(t, f, node, isMember)
	}
	if !t.Copy && !t.failed() {
		w.holdToInventory(t, h)
	}
	if isMember && !t.failed() {
		t.Boot = &f.Machine.Identity.Boot
	}
	if t.Copy {
		t.refuse(wasCopy.Found(t.Name, "This host is a copy of {node}, which is alive on another machine. That Node is left alone.", t.Node).
			FixedBy(finding.Do("Give the copy a name and a machine id of its own before you enroll it")))
	}
	if t.Boot != nil && f.Kubelet.Running() && f.Kubelet.Service.Name == "" {
		t.refuse(installerOwns.Found(t.Name, "The kubelet does not run under systemd, so it could not be kept from starting again.").
			FixedBy(finding.Do("Stop it for good, with whatever starts it"), w.again()))
	}
	if t.Boot != nil && h.Look.Ties.PodsRun {
		t.refuse(runtimeOff.Found(t.Name, "Pods run on this host, and its runtime does not answer at {socket}, so they could not be ended.", f.Runtime.Socket).
			FixedBy(finding.Do("Start the runtime, or reboot the host"), w.again()))
	}
}

// holdToInventory refuses a host whose address may have gone to another machine since the inventory was written.
// Inventory names need not be node names, so it takes a sign that the name means something else.
func (w *world) holdToInventory(t *Target, h *diagnosis.Host) {
	var sign finding.Text
	meant := slices.IndexFunc(h.Claims, func(claim string) bool { return claim != t.Node && w.knows(claim) })
	switch override := strings.ToLower(h.Naming.Override); {
	case meant >= 0:
		sign = finding.Say("the cluster knows another node as {other}", h.Claims[meant])
	case w.isClaimed(t.Node) && !slices.Contains(h.Claims, t.Node):
		sign = finding.Say("the inventory gives that name to another host")
	case override != "" && override != t.Node && !h.HasProvider():
		sign = finding.Say("the inventory names its node {other}", override)
	case t.Master && !h.Roles.Has(facts.Master):
		sign = finding.Say("that is a master, and the inventory has this host as a worker")
	default:
		return
	}
	t.refuse(notThatNode.Found(t.Name, "The machine that answers for {host} is {node}, but {sign}.", h.Name, t.Node, sign).
		FixedBy(finding.Do("Correct that host's address, name or group in the inventory").On(finding.Controller), w.again()))
}

// match decides whether a host is the machine behind its name's Node, and reports whether it is to be disarmed.
func (w *world) match(t *Target, f *facts.Host, node kube.Node, isMember bool) bool {
	own, theirs := f.Machine.Identity, csr.RegistrationOf(&node).Machine
	same := func(a, b string) bool { return a != "" && a == b }
	differ := func(a, b string) bool { return a != "" && b != "" && a != b }
	hasKey, hasIP := f.CertifiedName() == t.Node, node.InternalIP() == "" || overlap(finding.Texts(f.Network.Addresses), addressesOf(node))
	// A clone has the key and the machine id too, so something must also place the Node on this very machine.
	placed := (hasIP || same(own.ProductUUID, theirs.ProductUUID)) && !differ(own.ProductUUID, theirs.ProductUUID)
	is := (hasKey || same(own.MachineID, theirs.MachineID)) && placed
	begun := f.Retired == t.Node && w.records[t.Node].Created.Equal(node.Metadata.CreationTimestamp)
	switch live := !isDown(node); {
	case is && (!live || begun):
		t.object = &node
		return true
	case is && !differ(own.Boot, theirs.Boot) && f.Kubelet.Running():
		t.object, t.drains = &node, f.Runtime.State == cri.Answers
		return true
	case !live && !isMember:
		// A new machine has taken the place of a dead one, and has nothing to lose.
		t.object, t.Armed = &node, true
		return false
	case live && hasKey && w.heard[t.Node] && !hasIP && differ(own.Boot, theirs.Boot):
		t.Copy = true
		return true
	}
	t.unsure = !isDown(node)
	t.refuse(notThatNode.Found(t.Name, "This host goes by {node}, but was not shown to be the machine behind that Node.", t.Node).
		Showing("the Node has Ready="+node.Ready()+" and the addresses "+finding.List(addressesOf(node)),
			"the host has the addresses "+finding.List(finding.Texts(f.Network.Addresses)),
			sign(hasKey, "it holds that node's key", "it holds no key of that node"),
			sign(same(own.MachineID, theirs.MachineID), "it has the Node's machine id", "it has another machine id")).
		FixedBy(finding.Do("If it is that machine, start its kubelet, so that the Node describes it again"), w.again()).
		Or(finding.Do("If it is not, take it out of the inventory. Once the Node is down, it can be retired by its own name").On(finding.Controller)))
	return false
}

func sign(holds bool, yes, no string) string {
	return map[bool]string{true: yes, false: no}[holds]
}

// findMembers goes by name, which kubeadm takes from the node, and by address for a member that is named after no other Node.
func (w *world) findMembers(t *Target) {
	for _, m := range w.etcd.Cluster.Members {
		_, ofNode := w.nodes[m.Name]
		named, placed := m.Name == t.Node, slices.Contains(t.addresses, m.Host())
		switch {
		case m.ID == 0, !named && (!placed || ofNode):
		case m.State != etcd.Down && (!placed || t.Boot == nil && t.object == nil):
			t.refuse(notThatNode.Found(t.Name, "etcd's member {member} is at work at {url}, which was not shown to be a machine that is leaving.", m.Name, m.PeerURL).
				FixedBy(finding.Do("If that machine is to go, switch it off").On(finding.Controller), w.again()))
		default:
			t.members, t.Master = append(t.members, m), t.Master || w.etcd.Local != nil
		}
	}
	t.Armed = t.Armed || t.Boot == nil && len(t.members) > 0
}

// again is the step that repeats this run, with more losses accepted.
func (w *world) again(losses ...string) finding.Step {
	reason, words := "Then run this again", []string(nil)
	if len(losses) > 0 {
		reason = "If you accept that, say so"
	}
	if losses = slices.Concat(w.AcceptLoss, losses); len(losses) > 0 {
		words = []string{"-e", "nodejoin_accept_loss=" + strings.Join(losses, ",")}
	}
	return w.retire(reason, strings.Join(w.Names, ","), words...)
}

// retire keeps a plan from printing a command that would act.
func (w *world) retire(reason, names string, words ...string) finding.Step {
	if w.dryRun {
		words = append(words, "--check")
	}
	return retired.Retire(reason, names, words...)
}
