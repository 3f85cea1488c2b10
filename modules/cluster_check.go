package main

import (
	"cmp"
	"context"
	"fmt"

	"nodejoin/internal/diagnosis"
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
	Returns:   verdictReturns,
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
			checked, err := decodeReports(hosts)
			if err != nil {
				return ansible.Result{}, fmt.Errorf("option hosts: %w", err)
			}
			collected, err := unixTime("collected_at", collectedAt)
			if err != nil {
				return ansible.Result{}, err
			}
			warnOfUnknownIDs(task, verdict.ignore)
			installer.Ansible = cmp.Or(installer.Ansible, task.AnsibleVersion)
			v := diagnosis.Compare(checked, collected, diagnosis.Settings{FailOn: verdict.failOn, Installer: installer}, verdict.ignore)
			return verdictResult(v, !verdict.fails(v.Findings)), nil
		}
	},
}
