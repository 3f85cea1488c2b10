#!/usr/bin/python
# Copyright: the nodejoin maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# Generated from the Go source by `make docs`. Do not edit.

from __future__ import absolute_import, division, print_function

__metaclass__ = type

DOCUMENTATION = r'''
module: cluster_report
short_description: Judge every host's snapshot together with the API's, and print
  the report, for the playbooks
description:
- 'For C(diagnose) it first looks at the API from the host that it runs on, and approves
  nothing. It fails only if its arguments are wrong: C(failures) says which hosts
  the playbook must fail.'
author:
- The nodejoin maintainers
attributes:
  check_mode:
    description: Can run in check mode, and then changes nothing.
    support: full
    details: Runs as usual, since it changes nothing.
  diff_mode:
    description: Shows what changed, or would change, in diff mode.
    support: none
options:
  job:
    description:
    - The playbook that the snapshots were taken for.
    type: str
    required: true
    choices:
    - node_names
    - preflight
    - join
    - diagnose
  hosts:
    description:
    - 'A list with an item for each host of the play: its inventory C(name), and as
      C(results) what C(host_snapshot) returned there, oldest first.'
    type: raw
    required: true
  active:
    description:
    - The hosts that are still in the play. What any other gave in an earlier play
      is not used. By default, all are.
    type: list
    elements: str
  left_out:
    description:
    - Masters that the play does not include, to report as not checked.
    type: list
    elements: str
  collected_at:
    description:
    - The controller's clock after the last host answered, in Unix seconds. By default,
      this host's.
    type: str
  inventory_sources:
    description:
    - The inventory's paths, for remedies that run a playbook.
    type: list
    elements: str
  dropin:
    description:
    - The drop-in's folder, if the playbook is the drop-in's copy.
    type: str
  api_host:
    description:
    - The inventory name of the host that this task runs on. It is empty on the controller.
    type: str
  controller_kubeconfig:
    description:
    - The expanded C(openshift_kubeconfig_path), used unless C(nodejoin_kubeconfig)
      is set.
    type: str
  api:
    description:
    - 'For C(join): what C(cluster_join) returned under this name.'
    type: raw
  ask_api:
    description:
    - 'For C(diagnose): whether this host is one that should ask the API.'
    type: bool
    default: true
'''

EXAMPLES = r'''
- name: Look at the host
  nodejoin.openshift.host_snapshot:
    stage: node_names
    _variables: [inventory_hostname, group_names]
  register: look

- name: Show its name
  nodejoin.openshift.cluster_report:
    job: node_names
    hosts: [{name: "{{ inventory_hostname }}", results: ["{{ look }}"]}]
'''

RETURN = r'''
failures:
  description: Each host that the playbook must fail, with its first cause.
  returned: always
  type: dict
snapshot:
  description: The whole snapshot, as the text of its file.
  returned: '`nodejoin_snapshot_file` is set'
  type: str
nodes:
  description: Each node's state, as C(csr_approve) gives it.
  returned: jobs join and diagnose
  type: dict
findings:
  description: 'What is wrong, root causes first. Each has a stable C(id), a C(severity)
    (C(error), C(warning) or C(unknown)), a C(summary), a list of C(evidence), a C(fix)
    and, where it has one, a C(subject). The same as data are C(args), and C(remedy):
    steps, each with its C(host), C(argv) and C(reason). C(hosts) lists the hosts
    that have it.'
  returned: always
  type: list
report:
  description: 'Lines for people: a table of hosts, the findings, and a count.'
  returned: always
  type: list
hosts:
  description: 'For each host, its inventory name (C(host)), C(roles), C(platform),
    C(node_name), C(address), the ids of its C(findings), whether it has C(failed),
    and a C(status): C(ok), or their worst severity.'
  returned: always
  type: list
passed:
  description: Whether no finding fails the run.
  returned: always
  type: bool
'''
