package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"nodejoin/internal/cloud"
	"nodejoin/internal/enroll"
	"nodejoin/internal/finding"
	"nodejoin/internal/inventory"
	"nodejoin/internal/kube"
	"nodejoin/internal/platform"
	"nodejoin/internal/preflight"
	"nodejoin/internal/report"
	"nodejoin/pkg/ansible"
)

func init() { register(anywhere(enrollIssue)) }

var enrollIssue = ansible.Module{
	Name:    "enroll_issue",
	Since:   since11,
	Summary: "Judge the hosts' certificate requests, and have the cluster sign those that pass",
	Description: []string{
		"The second of enroll's three steps. Run it once, where an administrator's kubeconfig is. It believes its options, not the " +
			"requests, and judges each request before it files it, under the policy of `csr_approve`.",
		"A name that has a Node goes only to a host that proves that it holds one of that node's earlier client keys, or with `rejoin` " +
			"while the Node is down. The task fails if any host is refused, and still returns the other hosts' grants.",
	},
	CheckMode: "Judges the requests and files none. The grants then hold a plan, and no certificate.",
	Diff:      true,
	Examples:  enrollExample,
	Returns: []ansible.Return{
		{Name: "grants", Type: "dict", Doc: "What to pass to `enroll_install`, by host. A host that needs nothing has no entry. None holds a secret."},
		{Name: "plans", Type: "dict", Doc: "What each host gets, in a few words."},
		{Name: "working", Type: "list", Doc: "The hosts with a grant whose kubelets work now, and so should be restarted a few at a time."},
		findingsReturn, reportReturn,
	},
	Declare: func(s *ansible.Spec) ansible.Run {
		o := &enrollIssueOptions{}
		ansible.List(s, &o.hosts, "hosts", "The hosts, and what you vouch for about each.", func(s *ansible.Spec, h *enrollHostOptions) {
			s.String(&h.Host, "host", "Its name in the inventory.").Required()
			s.Raw(&h.request, "request", "The `request` of its `enroll_request`. List a host without one to keep its name and address from the others.")
			s.String(&h.Address, "address", "Where Ansible reaches it. An expired key gets the name of a Node that is still Ready only if this is one of the Node's addresses.")
			s.String(&h.Node, "name_override", "The name that its node must have.")
			s.String(&h.NodeIP, "node_ip", "The `--node-ip` to give it, if it has never joined.")
			s.Bool(&h.Master, "master", "It is a member of the control plane, so enroll may recover it but not join it.").Default(false)
			s.Bool(&h.ServingCertificates, "serving_certificates", "Turn `serverTLSBootstrap` on for it, and in kubeadm's configuration for all kubelets.").Default(false)
			s.Bool(&h.Policy.Rejoin, "rejoin", "Give it the name of a Node that is down, even if it holds none of that node's keys.").Default(false)
			s.Bool(&h.Policy.TrustNodeStatus, "trust_node_status", "Let the addresses in its Node's status vouch for its SANs.").Default(false)
			s.Strings(&h.Policy.ExtraSANs, "extra_sans", "Names and IPs that its serving certificate may hold, whoever else has them.")
			h.Policy.VerifyKubelet = true
		})
		s.Raw(&o.results, "results", "What the enroll playbook passes in place of the other options: a list with each host's `name`, "+
			"and as `result` what `enroll_request` returned there, with the host's variables.")
		s.String(&o.controllerKubeconfig, "controller_kubeconfig", "With `results`: the expanded `openshift_kubeconfig_path`, used unless `nodejoin_kubeconfig` is set.")
		s.String(&o.Platform, "platform", "The kind of cluster. `auto` asks the API server.").Choices(platform.Choices()...).Default(platform.Auto)
		s.Int(&o.seconds, "timeout", "Seconds to wait at most for the cluster's signer.").Default(300).Range(0, longestWaitSeconds)
		o.connection.declare(s)
		return o.run
	},
}

type enrollHostOptions struct {
	enroll.Applicant
	request any
}

type enrollIssueOptions struct {
	enroll.Config
	hosts                []enrollHostOptions
	results              any
	controllerKubeconfig string
	seconds              int
	connection           connectionOptions
}

func (o *enrollIssueOptions) run(ctx context.Context, task *ansible.Task) (ansible.Result, error) {
	if o.results != nil {
		if err := o.readResults(); err != nil {
			return ansible.Result{}, err
		}
	}
	listed := map[string]bool{}
	for _, h := range o.hosts {
		if err := enroll.CheckNodeIP(h.NodeIP); err != nil {
			return ansible.Result{}, fmt.Errorf("%.300s: %w", h.Host, err)
		}
		if listed[h.Host] {
			return ansible.Result{}, fmt.Errorf("the host %.300q is listed twice", h.Host)
		}
		listed[h.Host], h.Request = true, jsonText(h.request)
		o.Applicants = append(o.Applicants, h.Applicant)
	}
	// A request that is filed must be waited for, or its certificate would be lost.
	const shortest = 30
	o.Timeout, o.DryRun = time.Duration(max(o.seconds, shortest))*time.Second, task.CheckMode
	o.Progress = func(line string) { task.Logf("%s", line) }
	outcome := enroll.Issue(ctx, func() (*kube.Client, error) { return o.connection.connect(task) }, o.Config)

	grants, plans, working := map[string]string{}, map[string]string{}, []string{}
	changed := outcome.TurnedServingOn || outcome.Filed > 0
	for _, d := range outcome.Decisions {
		plans[d.Host] = d.Summary()
		if !d.Grant.Plan.Empty() || d.Grant.Refusal != "" {
			text, err := json.Marshal(d.Grant)
			if err != nil {
				return ansible.Result{}, err
			}
			grants[d.Host] = string(text)
		}
		if d.Grant.Working {
			working = append(working, d.Host)
		}
		changed = changed || d.Grant.Plan.Client != "" || d.Grant.Plan.Serving != ""
	}
	findings, lines := outcome.Report(task.CheckMode)
	result := explain(findings, finding.Count(findings, finding.Error) > 0, lines[len(lines)-1].Text)
	result.Changed, result.Display = changed, display(lines)
	result.Values["grants"], result.Values["plans"], result.Values["working"], result.Values["report"] = grants, plans, working, report.Text(lines)
	if outcome.TurnedServingOn {
		result.Diff = &ansible.Diff{Before: "", After: "set serverTLSBootstrap: true in the ConfigMap kube-system/kubelet-config\n"}
	}
	return result, nil
}

// readResults takes what it believes about a host from its variables, which the action plugin read on the controller.
func (o *enrollIssueOptions) readResults() error {
	type result struct {
		Name   string
		Result struct{ Request, Inventory json.RawMessage }
	}
	value, err := structured(o.results)
	items, _ := value.([]any)
	var results []result
	if err == nil {
		results, err = decodeItems[result](items, "enroll_request")
	}
	if err != nil {
		return fmt.Errorf("option results: %w", err)
	}
	var all []inventory.Variables
	for _, item := range results {
		h := enrollHostOptions{Applicant: enroll.Applicant{Host: item.Name}}
		var variables inventory.Variables
		if item.Result.Inventory != nil && decodeCarried(item.Result.Inventory, &variables) == nil {
			all = append(all, variables)
			_ = json.Unmarshal(item.Result.Request, &h.request)
			// A host whose own task has failed on a bad variable must not fail the others.
			if err := h.readVariables(variables); err != nil && h.request != nil {
				return fmt.Errorf("%.300s: %w", item.Name, err)
			} else if err != nil {
				h.NodeIP = ""
			}
		}
		o.hosts = append(o.hosts, h)
	}
	cluster, err := inventory.ReadCluster(all)
	cluster.Connection.Kubeconfig = cmp.Or(cluster.Connection.Kubeconfig, o.controllerKubeconfig)
	o.connection.Options = o.connection.under(cluster.Connection)
	o.Platform, o.seconds = cluster.Platform, int(cluster.Timeout.Seconds())
	return err
}

func (h *enrollHostOptions) readVariables(variables inventory.Variables) error {
	// What is no request is refused later, with its reason.
	request, _ := enroll.ParseRequest(jsonText(h.request))
	described, hostErr := variables.Host()
	e, enrollErr := variables.Enroll()
	var policyErr error
	h.Policy, policyErr = variables.Policy(request.Provider)
	h.Address, h.NodeIP, h.ServingCertificates, h.Ignore = e.Address, e.NodeIP, e.ServingCertificates, described.Ignore
	h.Master, h.HasProvider = described.Roles.Has(preflight.Master), described.Naming.Provider != "none"
	// These providers name the node themselves, whatever its override.
	if !slices.Contains([]string{cloud.AWS, cloud.OpenStack, cloud.VSphere}, described.Naming.Provider) {
		h.Node = described.Naming.Override
	}
	return cmp.Or(hostErr, enrollErr, policyErr, enroll.CheckNodeIP(h.NodeIP))
}
