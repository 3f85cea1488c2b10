package main

import (
	"cmp"
	"context"
	"errors"

	"nodejoin/internal/diagnosis"
	"nodejoin/internal/host"
	"nodejoin/internal/kube"
	"nodejoin/pkg/ansible"
)

func init() { register(clusterReport) }

var failuresReturn = ansible.Return{Name: "failures", Type: "dict", Doc: "Each host that the playbook must fail, with its first cause."}

func clusterReport(machine host.Machine) ansible.Module {
	return ansible.Module{
		Name:    "cluster_report",
		Since:   since11,
		Summary: "Judge every host's snapshot together with the API's, and print the report, for the playbooks",
		Description: []string{
			"For `diagnose` it first looks at the API from the host that it runs on, and approves nothing. " +
				"It fails only if its arguments are wrong: `failures` says which hosts the playbook must fail.",
		},
		Examples: `- name: Look at the host
  nodejoin.openshift.host_snapshot:
    stage: node_names
    _variables: [inventory_hostname, group_names]
  register: look

- name: Show its name
  nodejoin.openshift.cluster_report:
    job: node_names
    hosts: [{name: "{{ inventory_hostname }}", results: ["{{ look }}"]}]
`,
		Returns: append([]ansible.Return{
			failuresReturn,
			{Name: "snapshot", Type: "str", When: "`nodejoin_snapshot_file` is set", Doc: "The whole snapshot, as the text of its file."},
			{Name: "nodes", Type: "dict", When: "jobs join and diagnose", Doc: "Each node's state, as `csr_approve` gives it."},
		}, verdictReturns...),
		CheckMode: "Runs as usual, since it changes nothing.",
		Declare: func(s *ansible.Spec) ansible.Run {
			o := &clusterReportOptions{machine: machine}
			s.String(&o.job, "job", "The playbook that the snapshots were taken for.").
				Choices(string(diagnosis.Names), string(diagnosis.Preflight), string(diagnosis.Join), string(diagnosis.Diagnose), string(diagnosis.Certificates)).Required()
			o.fleet.declare(s)
			s.Raw(&o.api, "api", "For `join`: what `cluster_join` returned under this name.")
			s.Bool(&o.askAPI, "ask_api", "For `diagnose` and `certificates`: whether this host is one that should ask the API.").Default(true)
			o.connection.declare(s)
			return o.run
		},
	}
}

type clusterReportOptions struct {
	machine    host.Machine
	job        string
	fleet      fleetOptions
	api        any
	askAPI     bool
	connection connectionOptions
}

func (o *clusterReportOptions) run(ctx context.Context, task *ansible.Task) (ansible.Result, error) {
	snapshot, cluster, err := o.fleet.read(task, diagnosis.Job(o.job))
	if err != nil {
		return ansible.Result{}, err
	}
	switch snapshot.Job {
	case diagnosis.Join:
		if err := decodeOption("api", o.api, &snapshot.API); err != nil || snapshot.API == nil {
			return ansible.Result{}, cmp.Or(err, errors.New("option api: the job join needs it"))
		}
		// This marks the hosts whose policy could not be read, as it did before the wait.
		snapshot.Expected()
	case diagnosis.Diagnose:
		snapshot.API = new(snapshot.LookAtAPI(ctx, o.machine, cluster, func() (*kube.Client, error) {
			if !o.askAPI {
				return nil, errors.New("Ansible can reach no master")
			}
			return connect(task, o.connection.under(cluster.Connection))
		}))
		snapshot.API.From = o.fleet.apiHost
	case diagnosis.Certificates:
		snapshot.API = &diagnosis.APILook{From: o.fleet.apiHost}
		if client, err := connect(task, o.connection.under(cluster.Connection)); err == nil && o.askAPI {
			snapshot.API.Approvers = diagnosis.LookAtApprovers(ctx, client)
		}
	case diagnosis.Names, diagnosis.Preflight:
	}
	verdict := diagnosis.Judge(snapshot)
	result := verdictResult(verdict, verdict.Passed())
	result.Failed, result.Display, result.Values["failures"] = false, display(verdict.Report), verdict.Failures
	if snapshot.Job == diagnosis.Join || snapshot.Job == diagnosis.Diagnose {
		result.Values["nodes"] = verdict.Approvals.States
	}
	if cluster.KeepsSnapshot {
		result.Values["snapshot"], err = diagnosis.Encode(snapshot)
	}
	return result, cmp.Or(err, ctx.Err())
}
