package main

import (
	"cmp"
	"context"

	"nodejoin/internal/csr"
	"nodejoin/internal/diagnosis"
	"nodejoin/internal/host"
	"nodejoin/internal/kube"
	"nodejoin/pkg/ansible"
)

func init() { register(anywhere(clusterJoin)) }

var clusterJoin = ansible.Module{
	Name:    "cluster_join",
	Since:   since11,
	Summary: "Approve and wait for the nodes of every host's snapshot, for the join playbook",
	Description: []string{
		"Does what `csr_approve` does, with each node's name, addresses and faults from its host, and its policy from the inventory. " +
			"A node whose host has shown a definite fault is not waited for until the timeout. " +
			"If the cluster has the renewal service's roster, the nodes that have joined are put on it.",
		"It prints the report unless some hosts are `unfinished`. Those are to be looked at again, and `cluster_report` then prints it.",
	},
	Examples: `- name: Look at the node
  nodejoin.openshift.host_snapshot:
    stage: join
    _variables: [inventory_hostname, group_names]
  become: true
  register: look

- name: Join it
  nodejoin.openshift.cluster_join:
    hosts: [{name: "{{ inventory_hostname }}", results: ["{{ look }}"]}]
  become: true
`,
	Returns: append([]ansible.Return{
		{Name: "unfinished", Type: "list", Doc: "The hosts to look at again."},
		{Name: "api", Type: "str", When: "some are unfinished", Doc: "What was seen of the API, for `cluster_report`."},
		failuresReturn,
	}, approvalReturns...),
	CheckMode: csrApprove.CheckMode,
	Diff:      true,
	Declare: func(s *ansible.Spec) ansible.Run {
		var fleet fleetOptions
		var connection connectionOptions
		fleet.declare(s)
		connection.declare(s)
		return func(ctx context.Context, task *ansible.Task) (ansible.Result, error) {
			return joinFleet(ctx, task, &fleet, &connection)
		}
	},
}

func joinFleet(ctx context.Context, task *ansible.Task, fleet *fleetOptions, connection *connectionOptions) (ansible.Result, error) {
	snapshot, cluster, err := fleet.read(task, diagnosis.Join)
	if err != nil {
		return ansible.Result{}, err
	}
	cluster.Connection = connection.under(cluster.Connection)
	config := csr.Config{
		Nodes: snapshot.Expected(), Platform: cluster.Platform, Timeout: cluster.Timeout, FailFast: cluster.FailFast, WaitReady: cluster.WaitReady,
	}
	connectToAPI := func() (*kube.Client, error) { return connect(task, cluster.Connection) }
	result, outcome, err := approve(ctx, task, config, connectToAPI)
	result.Changed = addToRoster(ctx, task, connectToAPI, outcome) || result.Changed
	snapshot.API = &diagnosis.APILook{From: fleet.apiHost, NotAsked: host.FailureOf(err).Text, Approvals: outcome.Snapshot}
	unfinished := snapshot.Unfinished(outcome)
	result.Failed, result.Values["unfinished"], result.Values["failures"] = false, unfinished, map[string]string{}
	if len(unfinished) > 0 {
		result.Values["api"], err = diagnosis.Encode(snapshot.API)
		return result, cmp.Or(err, ctx.Err())
	}
	verdict := diagnosis.Judge(snapshot)
	result.Display, result.Values["failures"] = display(verdict.Report), verdict.Failures
	return result, ctx.Err()
}
