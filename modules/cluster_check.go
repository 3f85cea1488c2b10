package main

import (
	"cmp"
	"context"
	"fmt"

	"nodejoin/internal/finding"
	"nodejoin/internal/preflight"
	"nodejoin/pkg/ansible"
)

func init() { register(anywhere(clusterCheck)) }

var clusterCheck = ansible.Module{
	Name:    "cluster_check",
	Summary: "Compare what the hosts reported, and make one report of it",
	Description: []string{
		"Finds what no host can see alone: one name or address on two hosts, and clocks that disagree. It adds the hosts' own " +
			"findings, says a fault that many share once, and puts root causes first.",
		"It reads nothing but its arguments, so run it once, on any host.",
	},
	Examples: `- name: Check each host
  nodejoin.openshift.host_check:
    inventory_name: "{{ inventory_hostname }}"
    fail_on: never
  register: checked

- name: Compare them
  nodejoin.openshift.cluster_check:
    hosts: "{{ ansible_play_hosts | map('extract', hostvars, 'checked') | list }}"
  run_once: true
`,
	Returns: []ansible.Return{
		{Name: findingsReturn.Name, Type: "list", Doc: findingsReturn.Doc + " `hosts` lists the hosts that have it."},
		{Name: "report", Type: "list", Doc: "Lines for people: the findings, a table of hosts, and a count."},
		{
			Name: "hosts", Type: "list",
			Doc: "For each host, its inventory name (`host`), `roles`, `platform`, `node_name`, `address`, the ids of its `findings`, and a `status`: " +
				"`ok`, or their worst severity.",
		},
		{Name: "passed", Type: "bool", Doc: "Whether `fail_on` let the task pass, for a play that carries on with `failed_when: false`."},
	},
	CheckMode: "Runs as usual, since it changes nothing.",
	Declare: func(s *ansible.Spec) ansible.Run {
		var hosts any
		var collectedAt string
		var installer preflight.Installer
		var verdict verdictOptions
		s.Raw(&hosts, "hosts", "A list of `host_check` results. To add `port_check` results, or to name a host that gave none, "+
			"an item may be `{label, results}`. A dictionary from labels to results will do too.").Required()
		s.String(&collectedAt, "collected_at", "The controller's clock after the last `host_check`, in Unix seconds. See its `asked_at`.")
		s.String(&installer.Release, "installer_release", "The release of openshift-ansible, such as `3.11`, to hold against the version of Ansible.")
		s.String(&installer.Ansible, "installer_ansible", "The version of Ansible that will run openshift-ansible. By default, the one that runs this task.")
		verdict.declare(s)
		return func(_ context.Context, task *ansible.Task) (ansible.Result, error) {
			cluster := preflight.Cluster{Installer: installer, Ignore: verdict.ignore}
			cluster.Installer.Ansible = cmp.Or(installer.Ansible, task.AnsibleVersion)
			var err error
			if cluster.Reports, err = decodeReports(hosts); err != nil {
				return ansible.Result{}, fmt.Errorf("option hosts: %w", err)
			}
			if cluster.CollectedAt, err = unixTime("collected_at", collectedAt); err != nil {
				return ansible.Result{}, err
			}
			findings := finding.Rank(preflight.JudgeCluster(cluster), verdict.ignore...)
			result := verdict.verdict(task, findings)
			if result.Failed && len(findings[0].Hosts) > 0 {
				result.Msg = fmt.Sprintf("On %s: %s", finding.List(findings[0].Hosts), result.Msg)
			}
			rows := preflight.Rows(cluster.Reports, findings)
			result.Text = preflight.Text(rows, findings)
			result.Values["report"], result.Values["hosts"], result.Values["passed"] = result.Text, rows, !result.Failed
			return result, nil
		}
	},
}
