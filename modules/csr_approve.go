package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"nodejoin/internal/csr"
	"nodejoin/internal/finding"
	"nodejoin/internal/kube"
	"nodejoin/internal/platform"
	"nodejoin/pkg/ansible"
)

func init() { register(anywhere(csrApprove)) }

var csrApprove = ansible.Module{
	Name:    "csr_approve",
	Summary: "Approve the certificate requests of expected nodes, and wait until they have joined",
	Description: []string{
		"Watches the cluster's certificate signing requests, and approves the client and serving requests of the listed nodes " +
			"as they come. A request that breaks a rule of the approval policy is left pending and reported. Nothing is ever denied.",
		"A node has joined when it is registered, its newest acceptable requests are signed, and its kubelet answers through " +
			"the API server. It need not be Ready. Each node that does not join gets its own cause.",
	},
	CheckMode: "Approves nothing and does not wait. `approved` lists what would be approved now, and a node that has not joined is a warning.",
	Diff:      true,
	Examples: `
- name: Join two workers
  nodejoin.openshift.csr_approve:
    nodes: [worker1.example.com, worker2.example.com]

- name: Join a reinstalled worker, and vouch for its addresses yourself
  nodejoin.openshift.csr_approve:
    nodes:
      - name: worker1.example.com
        addresses: [192.0.2.11]
    rejoin: true
    trust_node_status: false
    timeout: 120
`,
	Returns: approvalReturns,
	Declare: func(s *ansible.Spec) ansible.Run {
		o := &csrApproveOptions{}
		ansible.List(s, &o.nodes, "nodes", "The nodes to wait for: names, or dictionaries. The fact `nodejoin_node` is such a dictionary.", func(s *ansible.Spec, n *expectedNode) {
			s.String(&n.name, "name", "The name that the kubelet registers. It is lower-cased.").Required()
			s.Strings(&n.addresses, "addresses", "IPs and host names that the node's serving certificate may hold. Put its primary IP first.")
			s.String(&n.kubeletStarted, "kubelet_started", "When the node's kubelet started, in RFC 3339 form. "+
				"A request from before then is no reason to fail fast.")
			s.Ignore("source", "hostname", "fqdn", "findings", "clock", "pending_keys", "kubelet_provider")
		}).Required()
		s.String(&o.policy.Platform, "platform", "Decides which accounts may bootstrap a node. `auto` asks the API server.").
			Choices(platform.Choices()...).Default(platform.Auto)
		o.wait.declare(s, 300)
		o.declarePolicy(s, "It is off by default.")
		o.connection.declare(s)
		return o.run
	},
}

var approvalReturns = []ansible.Return{
	{Name: "approved", Type: "list", Doc: "The requests that this task approved, each with `csr`, `node` and `kind` (`client` or `serving`)."},
	{Name: "refused", Type: "list", Doc: "Pending requests for the listed nodes that break a rule, each with `csr`, `node`, `kind`, `rule` and " +
		"`detail`. It holds each node's newest 20."},
	{Name: "nodes", Type: "dict", Doc: "Each node's state: `joined`, `no_request`, `near_name`, `refused`, `denied`, `not_approved`, `not_signed`, " +
		"`not_registered`, `deleted`, `no_serving_request`, `unreachable`, `unknown` if the API could not be asked, or in check mode `approvable`."},
	findingsReturn,
	reportReturn,
}

type expectedNode struct {
	name, kubeletStarted string
	addresses            []string
}

type csrApproveOptions struct {
	policyOptions
	nodes      []expectedNode
	wait       waitOptions
	connection connectionOptions
}

// policyOptions are shared with oc_csr_approve.
type policyOptions struct {
	policy        csr.Policy
	verifyKubelet bool
}

func (o *policyOptions) declarePolicy(s *ansible.Spec, rejoinDefault string) (rejoin *ansible.Option, others []*ansible.Option) {
	rejoin = s.Bool(&o.policy.Rejoin, "rejoin", "Let a bootstrap credential get a certificate for a Node that exists, "+
		"while that Node is not Ready or its kubelet does not answer. "+rejoinDefault)
	return rejoin, []*ansible.Option{
		s.Bool(&o.verifyKubelet, "verify_kubelet", "Wait until each kubelet answers through the API server. Without it, "+
			"the task can end before a kubelet has asked for its serving certificate.").Default(true),
		s.Bool(&o.policy.TrustNodeStatus, "trust_node_status", "Let the addresses in a Node's status vouch for its SANs. "+
			"A kubelet writes its own status, so turn this off where you can declare the addresses.").Default(true),
		s.Strings(&o.policy.ExtraRequestors, "extra_requestors", "More users that may bootstrap a node. Write a group as `group:NAME`."),
		s.Strings(&o.policy.ExtraSANs, "extra_sans", "Names and IPs that any listed node's serving certificate may hold, whoever else has them."),
	}
}

func (o *csrApproveOptions) run(ctx context.Context, task *ansible.Task) (ansible.Result, error) {
	config := csr.Config{
		Timeout: o.wait.timeout(), FailFast: o.wait.failFast,
		Advice: func(option, value string) string {
			return fmt.Sprintf("set `%s: %s` (in join.yml, the variable nodejoin_%s)", option, value, option)
		},
	}
	for _, n := range o.nodes {
		started, err := time.Parse(time.RFC3339, n.kubeletStarted)
		if err != nil && n.kubeletStarted != "" {
			return ansible.Result{}, fmt.Errorf("kubelet_started of %.300q must look like 2006-01-02T15:04:05Z, but is %.80q", n.name, n.kubeletStarted)
		}
		config.Nodes = append(config.Nodes, csr.Node{Name: n.name, Addresses: n.addresses, KubeletStarted: started})
	}
	result, _, err := o.approve(ctx, task, config, func() (*kube.Client, error) { return o.connection.connect(task) })
	return result, err
}

func (o *policyOptions) approve(
	ctx context.Context, task *ansible.Task, config csr.Config, connect func() (*kube.Client, error),
) (ansible.Result, csr.Outcome, error) {
	config.Policy, config.VerifyKubelet, config.DryRun = o.policy, o.verifyKubelet, task.CheckMode
	config.Progress = func(line string) { task.Logf("%s", line) }
	outcome, err := csr.Approve(ctx, connect, config)

	result := explain(outcome.Findings, outcome.Failed, approvalSummary(outcome, task.CheckMode))
	if outcome.Failed {
		result.Msg = eachCause(outcome.Findings)
	}
	result.Changed = len(outcome.Approved) > 0
	result.Values["approved"], result.Values["refused"], result.Values["nodes"] = outcome.Approved, outcome.Refused, outcome.States
	var before, after strings.Builder
	for _, a := range outcome.Approved {
		request := fmt.Sprintf("%s (%s, %s)", a.CSR, a.Node, a.Kind)
		fmt.Fprintf(&before, "%s: Pending\n", request)
		fmt.Fprintf(&after, "%s: Approved\n", request)
		if task.CheckMode {
			result.Text = append(result.Text, "Would approve "+request)
		}
	}
	if result.Changed {
		result.Diff = &ansible.Diff{Before: before.String(), After: after.String()}
	}
	result.Values["report"] = result.Text
	if err != nil {
		result.Text = nil
	}
	return result, outcome, err
}

func approvalSummary(outcome csr.Outcome, checkMode bool) string {
	joined := 0
	for _, state := range outcome.States {
		if state == csr.StateJoined {
			joined++
		}
	}
	verb := "approved"
	if checkMode {
		verb = "would be approved"
	}
	return fmt.Sprintf("%d of %s joined; %s %s, %d refused.",
		joined, finding.Plural(len(outcome.States), "node"), finding.Plural(len(outcome.Approved), "request"), verb, len(outcome.Refused))
}
