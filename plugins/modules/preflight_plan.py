#!/usr/bin/python
# Copyright: the nodejoin maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# Generated from the Go source by `make docs`. Do not edit.

from __future__ import absolute_import, division, print_function

__metaclass__ = type

DOCUMENTATION = r'''
module: preflight_plan
short_description: Tell each host whom to resolve and reach, for the preflight playbook
description:
- Takes every host's result of C(host_snapshot)'s stage C(listen). It reads nothing
  but its arguments, so run it once, on any host.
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
version_added: 1.1.0
'''

EXAMPLES = r'''
- name: Learn the host's names and ports
  nodejoin.openshift.host_snapshot:
    stage: listen
    _variables: [inventory_hostname, group_names, nodejoin_check_ports]
  vars:
    nodejoin_check_ports: false
  register: look

- name: Plan the checks
  nodejoin.openshift.preflight_plan:
    hosts: [{name: "{{ inventory_hostname }}", results: ["{{ look }}"]}]
'''

RETURN = r'''
orders:
  description: For each host that answered, the C(order) of C(host_snapshot)'s stage
    C(check).
  returned: always
  type: dict
'''
