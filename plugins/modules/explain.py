#!/usr/bin/python
# Copyright: the nodejoin maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# Generated from the Go source by `make docs`. Do not edit.

from __future__ import absolute_import, division, print_function

__metaclass__ = type

DOCUMENTATION = r'''
module: explain
short_description: Print the report of a saved snapshot
description:
- Judges a file that C(diagnose) or C(preflight) saved under C(nodejoin_snapshot_file).
  It reads nothing else, so it works anywhere and offline. By hand it is C(nodejoin
  explain FILE), and C(--json) gives the report as data.
- It fails if the run that saved the file did.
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
  file:
    description:
    - The snapshot, on the host that runs the task.
    type: path
    required: true
'''

EXAMPLES = r'''
- name: Say again what a run found
  nodejoin.openshift.explain:
    file: /var/tmp/cluster.json
  failed_when: false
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
