#!/usr/bin/python
# Copyright: the nodejoin maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# Generated from the Go source by `make docs`. Do not edit.

from __future__ import absolute_import, division, print_function

__metaclass__ = type

DOCUMENTATION = r'''
module: cluster_check
short_description: Compare what the hosts reported, and make one report of it
description:
- 'Finds what no host can see alone: one name or address on two hosts, and clocks
  that disagree. It adds the hosts'' own findings, says a fault that many share once,
  and puts root causes first.'
- It reads nothing but its arguments, so run it once, on any host.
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
  hosts:
    description:
    - A list of C(host_check) results. To add C(port_check) results, or to name a
      host that gave none, an item may be C({label, results}). A dictionary from labels
      to results will do too.
    type: raw
    required: true
  collected_at:
    description:
    - The controller's clock after the last C(host_check), in Unix seconds. See its
      C(asked_at).
    type: str
  installer_release:
    description:
    - The release of openshift-ansible, such as C(3.11), to hold against the version
      of Ansible.
    type: str
  installer_ansible:
    description:
    - The version of Ansible that will run openshift-ansible. By default, the one
      that runs this task.
    type: str
  ignore:
    description:
    - Ids of findings to leave out.
    type: list
    elements: str
  fail_on:
    description:
    - The least severity that fails the task. C(warning) includes checks that could
      not be made.
    type: str
    default: error
    choices:
    - error
    - warning
    - never
'''

EXAMPLES = r'''
- name: Check each host
  nodejoin.openshift.host_check:
    inventory_name: "{{ inventory_hostname }}"
    fail_on: never
  register: checked

- name: Compare them
  nodejoin.openshift.cluster_check:
    hosts: "{{ ansible_play_hosts | map('extract', hostvars, 'checked') | list }}"
  run_once: true
'''

RETURN = r'''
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
