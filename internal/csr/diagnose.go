package csr

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"nodejoin/internal/finding"
	"nodejoin/internal/kube"
)

// cause is why one node has not joined.
type cause struct {
	node, state string
	finding     finding.Finding
	// definite says that waiting will not help.
	definite bool
}

// diagnosis explains members at one moment. It does no I/O.
type diagnosis struct {
	now       time.Time
	strangers *strangers
	// localhost and ec2 are pending requests that could be any node's.
	localhost, ec2 stranger
	oldKubelets    bool
	advice         func(option, value string) string
}

func (r reason) cause(m *member, summary, fix string, evidence ...string) cause {
	return cause{node: m.Name, state: r.state, finding: r.New(m.Name, summary, fix, evidence...)}
}

// definiteSince makes the cause definite, unless its request is from before the kubelet that now runs.
func (c cause) definiteSince(m *member, created time.Time) cause {
	c.definite = !created.Before(m.KubeletStarted.Truncate(time.Second))
	return c
}

func (d diagnosis) explain(m *member) cause {
	if t := m.outstanding(); t != nil {
		return d.explainOutstanding(m, t)
	}
	if c, found := d.explainRejected(m); found {
		return c
	}
	if m.node != nil {
		return d.explainKubelet(m)
	}
	if m.deleted {
		return nodeDeleted.cause(m, fmt.Sprintf("The Node %s was registered, and then deleted.", m.Name),
			"A cloud controller deletes a Node whose name matches no instance: compare the name with the provider's, then restart the kubelet.")
	}
	if signed := m.newest(func(t *tracked) bool { return t.counts(m.Name) }); signed != nil {
		return d.explainUnregistered(m, signed)
	}
	if c, found := d.explainNearMiss(m); found && !m.advanced {
		return c
	}
	return noRequest.cause(m, fmt.Sprintf("%s has not asked for a certificate, and has no Node.", m.Name),
		"Run kubelet_check there: its kubelet is not running, cannot reach the API, or has a credential that the API rejects.")
}

func (d diagnosis) explainOutstanding(m *member, t *tracked) cause {
	switch {
	case t.granted:
		return cause{node: m.Name, state: stateApprovable}
	case t.approved():
		return notSigned.cause(m, fmt.Sprintf("%s's %s request (%s) is approved, but has not been signed.", m.Name, t.kind, d.cite(t)),
			"Check that the controller manager is running, with --cluster-signing-cert-file and --cluster-signing-key-file.")
	case t.verdict.needs == needNode:
		return awaitingNode.cause(m,
			fmt.Sprintf("%s's serving request (%s) names %.120q, which only its Node could vouch for, and it has not registered.", m.Name, d.cite(t), t.verdict.detail),
			"If that is the node's own, "+d.advise(verdict{option: "extra_sans", value: []string{t.verdict.detail}})+".")
	case m.failure != nil:
		return notApproved.cause(m, fmt.Sprintf("%s's %s request (%s) is acceptable, but approving it fails: %.300s.", m.Name, t.kind, d.cite(t), m.failure),
			"Check the API server and its admission webhooks, then run this again.", m.failure.Error())
	}
	return notApproved.cause(m, fmt.Sprintf("%s's %s request (%s) was still being decided when the wait ended.", m.Name, t.kind, d.cite(t)),
		"Run this again, with a longer timeout.")
}

// explainRejected finds the newest request that was refused, denied or failed, and that nothing has overtaken.
func (d diagnosis) explainRejected(m *member) (cause, bool) {
	// Anyone who may file requests can file junk under this name. It is not why a node that is under way is slow.
	underWay := m.advanced || m.probe.outcome == probeNoCertificate && m.node != nil && m.node.Ready() != "Unknown"
	t := m.newest(func(t *tracked) bool {
		rejected := t.open() && t.verdict.rule != "" && !t.superseded || t.has("Denied") || t.has("Failed")
		own := t.kind == serving && t.verdict.rule != ruleServingRequestor || t.verdict.rule == ruleExistingNode && !m.advanced
		approved := m.newestApproved(t.kind)
		return rejected && (own || !underWay) && (approved == nil || t.created().After(approved.created()))
	})
	if t == nil {
		return cause{}, false
	}
	var c cause
	switch denial, failure := t.Status.Conditions.Find("Denied"), t.Status.Conditions.Find("Failed"); {
	case t.has("Denied"):
		c = deniedRequest.cause(m, fmt.Sprintf("%s's %s request (%s) was denied: %.200q.", m.Name, t.kind, d.cite(t), conditionText(denial)),
			"Find out what denies it and stop that, then restart the kubelet so that it asks again.")
	case t.has("Failed"):
		c = notSigned.cause(m, fmt.Sprintf("%s's %s request (%s) was approved, but the signer failed it: %.200q.", m.Name, t.kind, d.cite(t), conditionText(failure)),
			"Correct that in the kubelet's settings, then restart the kubelet.")
	default:
		c = cause{node: m.Name, state: refusedRequest.state, finding: d.refusal(m, t)}
	}
	c = c.definiteSince(m, t.created())
	// With `rejoin`, the Node that is in the way may yet turn NotReady.
	if t.verdict.rule == ruleExistingNode && (t.verdict.option == "" || underWay) {
		c.definite = false
	}
	return c, true
}

func conditionText(c kube.Condition) string { return strings.Trim(c.Reason+": "+c.Message, ": ") }

func (d diagnosis) refusal(m *member, t *tracked) finding.Finding {
	fix := fmt.Sprintf("No kubelet of that name sends this. Delete the request, and find out who is using %.120q.", t.Spec.Username)
	switch v := t.verdict; {
	case v.rule == ruleExistingNode && v.option != "":
		fix = fmt.Sprintf("If that machine was reinstalled, delete the old Node, or %s.", d.advise(v))
	case v.rule == ruleExistingNode:
		fix = "Find out which machine asked: two may share this name. If the Node is the stale one, stop its kubelet or delete it."
	case v.option != "":
		fix = fmt.Sprintf("If you trust it, %s.", d.advise(v))
	}
	return refusedRequest.New(m.Name,
		fmt.Sprintf("%s's %s request (%s) is refused by the rule %s: %s.", m.Name, t.kind, d.cite(t), t.verdict.rule, t.verdict.detail), fix,
		fmt.Sprintf("%.100s was filed by %.120q at %s", t.name(), t.Spec.Username, t.created().UTC().Format(time.RFC3339)))
}

func (d diagnosis) advise(v verdict) string {
	// JSON is YAML, and its quoting keeps a requestor's text from adding settings of its own.
	value, _ := json.Marshal(v.value)
	return d.advice(v.option, string(value))
}

// explainUnregistered blames another name only if that one asked later, as a host does that was renamed.
func (d diagnosis) explainUnregistered(m *member, signed *tracked) cause {
	summary := fmt.Sprintf("%s has its %s certificate (%s), but has not registered a Node.", m.Name, signed.kind, d.cite(signed))
	if s, found := d.strangers.near(m.Node); found && !m.advanced && s.created.After(signed.created()) {
		why, fix := nearMissAdvice(m.Name, s.name)
		return nearName.cause(m, fmt.Sprintf("%s Since then, %.120q has asked for one (%s). %s", summary, s.name, d.citeName(s.request, s.created), why), fix)
	}
	return notRegistered.cause(m, summary, "Run kubelet_check there, or read the kubelet's log.")
}

func (d diagnosis) explainNearMiss(m *member) (cause, bool) {
	asked := func(s stranger) string {
		return fmt.Sprintf("%s has not asked for a certificate, but %.120q has (%s).", m.Name, s.name, d.citeName(s.request, s.created))
	}
	if s, found := d.strangers.near(m.Node); found {
		why, fix := nearMissAdvice(m.Name, s.name)
		c := nearName.cause(m, asked(s)+" "+why, fix).definiteSince(m, s.created)
		// One short name in two domains can be two machines.
		if stem(s.name) == stem(m.Name) && !strings.EqualFold(s.name, m.Name) && strings.Contains(s.name, ".") && strings.Contains(m.Name, ".") {
			c.definite = c.definite && !d.strangers.nodesByStem[stem(s.name)][s.name]
		}
		return c, true
	}
	if name := d.strangers.nearNode(m.Node); name != "" {
		why, fix := nearMissAdvice(m.Name, name)
		return nearName.cause(m, fmt.Sprintf("%s has not asked for a certificate, but there is a Node %q. %s", m.Name, name, why), fix), true
	}
	// A declared address would have matched above, so an EC2 name can be this node's only if there is none.
	for _, s := range []stranger{d.localhost, d.ec2} {
		if s.name != "" && (s == d.localhost || m.primaryIP() == "") {
			why, fix := nearMissAdvice(m.Name, s.name)
			return nearName.cause(m, asked(s)+" That may be the same machine. "+why, fix), true
		}
	}
	return cause{}, false
}

func nearMissAdvice(expected, found string) (why, fix string) {
	rename := fmt.Sprintf("Run `hostnamectl set-hostname %s` there and restart the kubelet", expected)
	wait := fmt.Sprintf(", or wait for %.120q.", found)
	switch {
	case strings.EqualFold(expected, found):
		return "A Node's name is lower case, so that certificate could not be used.", rename + "."
	case stem(found) == "localhost":
		return "A host that has no static hostname can fall back to localhost.", rename + "."
	case isEC2Name(found):
		return "With the AWS cloud provider, a kubelet takes the instance's PrivateDnsName; without it, the kernel hostname.",
			fmt.Sprintf("Wait for %.120q, which node_name_facts predicts when it is given the same cloud provider as the kubelet.", found)
	case isEC2Name(expected):
		return "Without a cloud provider, a kubelet registers its kernel hostname, not EC2's name.",
			fmt.Sprintf("Wait for %.120q, which node_name_facts predicts.", found)
	}
	return "A kubelet registers its kernel hostname, not `hostname -f`.", rename + wait
}

func (d diagnosis) explainKubelet(m *member) cause {
	where := m.Name
	if ip := m.node.InternalIP(); ip != "" {
		where = fmt.Sprintf("%s (%.60s)", m.Name, ip)
	}
	served := m.newestApproved(serving)
	switch probe := m.probe; {
	case served == nil && m.node.InternalIP() == "" && slices.ContainsFunc(m.node.Spec.Taints, isUninitialized):
		return noServingRequest.cause(m,
			fmt.Sprintf("%s is registered, but its Node has no IP, and a kubelet asks for a serving certificate only once it has one.", m.Name),
			"The cloud controller has not initialised the Node: check that it runs, or give the kubelet --node-ip.", "taint "+uninitializedTaint, probe.detail)
	case served == nil && probe.outcome == probeNoCertificate:
		return noServingRequest.cause(m, fmt.Sprintf("%s is registered, and its kubelet awaits a serving certificate, but has not asked for one.", m.Name),
			"A kubelet can take 20 s to ask. If it has had that, run kubelet_check there.", probe.detail)
	case served == nil && probe.outcome == probeUntrusted:
		c := noServingRequest.cause(m,
			fmt.Sprintf("%s is registered, but has not asked for a serving certificate, and the API server does not trust the one that it has: %s.", m.Name, probe.detail),
			"Set `serverTLSBootstrap: true` in the kubelet's config (before 1.12, the feature gate RotateKubeletServerCertificate) and restart it.", probe.detail)
		c.definite = !d.oldKubelets
		return c
	case probe.outcome == probeNotRun:
		return nodeUnreachable.cause(m, fmt.Sprintf("%s is registered, but its kubelet had not answered when the wait ended.", m.Name),
			"Run this again, with a longer timeout.", errorText(m.failure))
	}
	issued := "is registered"
	if served != nil {
		issued = "is registered and its certificates are issued"
	}
	return nodeUnreachable.cause(m, fmt.Sprintf("%s %s, but the API server cannot reach its kubelet: %s.", where, issued, m.probe.detail),
		unreachableFix(m.probe), m.probe.detail)
}

func unreachableFix(probe probeResult) string {
	switch {
	case probe.outcome == probeUnreachable:
		return "Open TCP port 10250 from the masters to that node, and check that its kubelet is running."
	case probe.outcome == probeUntrusted, probe.outcome == probeNoCertificate:
		return "Restart the kubelet, and check that the API server's --kubelet-certificate-authority is the signer's CA."
	case strings.Contains(probe.detail, "no such host"):
		return "Make that name resolve on every master."
	}
	return "If the API server has a web proxy, add the node's name and IP to its NO_PROXY. Otherwise read the kubelet's log."
}

const uninitializedTaint = "node.cloudprovider.kubernetes.io/uninitialized"

func isUninitialized(t kube.Taint) bool { return t.Key == uninitializedTaint }

func errorText(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

func (d diagnosis) cite(t *tracked) string { return d.citeName(t.name(), t.created()) }

func (d diagnosis) citeName(request string, created time.Time) string {
	age := max(d.now.Sub(created), 0)
	switch {
	case age < 2*time.Minute:
		return fmt.Sprintf("%.100s, %d s ago", request, int(age.Seconds()))
	case age < 2*time.Hour:
		return fmt.Sprintf("%.100s, %d min ago", request, int(age.Minutes()))
	}
	return fmt.Sprintf("%.100s, %d h ago", request, int(age.Hours()))
}
