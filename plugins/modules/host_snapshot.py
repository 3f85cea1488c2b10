#!/usr/bin/python
# Copyright: the nodejoin maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# Generated from the Go source by `make docs`. Do not edit.

from __future__ import absolute_import, division, print_function

__metaclass__ = type

DOCUMENTATION = r'''
module: host_snapshot
short_description: Gather one host's part of a snapshot, for the playbooks
description:
- Reads the host as the inventory's variables describe it, and judges nothing. C(cluster_report)
  and C(cluster_join) take its result. To check one host by itself, use C(host_check)
  or C(kubelet_check).
- The task's C(_variables) and C(_flags) name the variables to pass on, and the action
  plugin turns them into C(inventory).
author:
- The nodejoin maintainers
attributes:
  check_mode:
    description: Can run in check mode, and then changes nothing.
    support: full
    details: Runs as usual, since nothing that it does lasts.
  diff_mode:
    description: Shows what changed, or would change, in diff mode.
    support: none
options:
  stage:
    description:
    - What to gather. C(listen), C(check) and C(release) are the three rounds of preflight.
    type: str
    required: true
    choices:
    - node_names
    - join
    - diagnose
    - listen
    - check
    - release
  inventory:
    description:
    - The host's variables.
    type: dict
  host_count:
    description:
    - 'For C(listen): the number of hosts in the play, which decides how long the
      listener lasts.'
    type: int
    default: 1
  order:
    description:
    - 'For C(check): this host''s item of what C(preflight_plan) returned.'
    type: raw
  asked_at:
    description:
    - 'For C(check): the controller''s clock before the task, in Unix seconds.'
    type: str
  ports:
    description:
    - 'For C(release): what C(listen) returned as C(listening).'
    type: list
    elements: int
version_added: 1.1.0
'''

EXAMPLES = r'''
- name: Look at each node
  nodejoin.openshift.host_snapshot:
    stage: diagnose
    _variables: [inventory_hostname, group_names]
  become: true
'''

RETURN = r'''
snapshot:
  description: What was gathered, as JSON text that only nodejoin's own modules should
    read.
  returned: always
  type: str
listening:
  description: The ports that the listener holds, for the stage C(release).
  returned: stage listen
  type: list
ansible_facts:
  description: Facts set on the host.
  returned: success
  type: dict
  contains:
    nodejoin_node:
      description: As C(node_name_facts) gives it.
      returned: stages node_names, join and diagnose
      type: dict
'''
