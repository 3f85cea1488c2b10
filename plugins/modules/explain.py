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
    details: Runs as usual, but writes no copy.
  diff_mode:
    description: Shows what changed, or would change, in diff mode.
    support: none
options:
  file:
    description:
    - The snapshot, on the host that runs the task.
    type: path
    required: true
  anonymize:
    description:
    - Where to write a copy of the snapshot with other names and addresses. Nothing
      is written unless the copy gives the same findings. The result is then the copy's,
      and no finding fails the task. By hand it is C(--anonymize OUT).
    type: path
    version_added: 2.0.0
version_added: 1.1.0
'''

EXAMPLES = r'''
- name: Say again what a run found
  nodejoin.openshift.explain:
    file: /var/tmp/cluster.json
  failed_when: false
'''

RETURN = r'''
findings:
  description: What is wrong, root causes first.
  returned: always
  type: list
  elements: dict
  contains:
    id:
      description: The stable name of the fault.
      returned: always
      type: str
      sample: kubelet.not_running
    severity:
      description: C(error), C(warning), or C(unknown) for a check that could not
        be made.
      returned: always
      type: str
    subject:
      description: The node, name or port that it is about.
      returned: if it has one
      type: str
    summary:
      description: What is wrong, for people.
      returned: always
      type: str
    evidence:
      description: Lines that show it.
      returned: always
      type: list
    fix:
      description: What to do, for people.
      returned: always
      type: str
    hosts:
      description: The hosts that have it.
      returned: in a report on several hosts
      type: list
    template:
      description: The summary, with a placeholder for each of C(args).
      returned: always
      type: str
      version_added: 1.1.0
    args:
      description: The values in the summary, by name.
      returned: always
      type: dict
      version_added: 1.1.0
    remedy:
      description: The fix, as steps to take in order.
      returned: always
      type: list
      elements: dict
      version_added: 1.1.0
      contains:
        where:
          description: C(affected), C(master), C(controller), or C(named) for one
            certain host.
          returned: always
          type: str
        host:
          description: The host to do it on.
          returned: always
          type: str
        argv:
          description: The command, to run as root with no shell. It is empty for
            a step that takes a person's judgement.
          returned: always
          type: list
          sample:
          - systemctl
          - restart
          - kubelet
        reason:
          description: What the step does.
          returned: always
          type: str
        disrupts:
          description: C(service), C(node) or C(control_plane).
          returned: if it stops or restarts something
          type: str
          version_added: 2.0.0
        operation:
          description: What kind of change that is, such as C(restart kubelet).
          returned: it changes its host
          type: str
          version_added: 2.0.0
        verifies:
          description: Whether it waits until the host works again. Do not go on if
            it fails.
          returned: if true
          type: bool
          version_added: 2.0.0
        turn:
          description: The host that the step is part of.
          returned: if the remedy takes several hosts one after another
          type: str
          version_added: 2.0.0
    alternative:
      description: A second way out, with steps like those of C(remedy).
      returned: if there is one
      type: list
      version_added: 1.1.0
    repair:
      description: The one step that runs that playbook, in place of C(remedy).
      returned: in a playbook's report, if `repair` would mend it
      type: list
      version_added: 2.0.0
    definite:
      description: Whether waiting will not cure it.
      returned: if true
      type: bool
      version_added: 1.1.0
    proven:
      description: Whether tests on real machines prove the remedy, on this distribution.
      returned: if true
      type: bool
      version_added: 2.0.0
report:
  description: 'Lines for people: a table of hosts, the findings, and a count.'
  returned: always
  type: list
hosts:
  description: How each host stands.
  returned: always
  type: list
  elements: dict
  contains:
    host:
      description: Its inventory name.
      returned: always
      type: str
    roles:
      description: The parts that it plays.
      returned: always
      type: list
    platform:
      description: What it was checked for.
      returned: always
      type: str
    node_name:
      description: Its node's name.
      returned: always
      type: str
    address:
      description: The address that the node uses.
      returned: always
      type: str
    status:
      description: C(ok), the worst severity among its findings, or C(affected) if
        it has no error but another host's bears on it.
      returned: always
      type: str
    affected_by:
      description: The ids of those other findings.
      returned: status affected
      type: list
      version_added: 2.0.0
    findings:
      description: The ids of its findings.
      returned: always
      type: list
      sample:
      - dns.no_record
    failed:
      description: Whether the playbook fails it.
      returned: always
      type: bool
      version_added: 1.1.0
certificates:
  description: 'Every certificate, soonest end first: its C(host), C(use), C(path),
    C(not_after), C(days_left), C(renewed_by) and, if nothing renews it, the steps
    of a C(remedy).'
  returned: job certificates
  type: list
passed:
  description: Whether no finding fails the run.
  returned: always
  type: bool
renamed:
  description: The name of each host and Node in the copy, by its real one. It is
    stored nowhere.
  returned: with anonymize
  type: dict
  version_added: 2.0.0
'''
