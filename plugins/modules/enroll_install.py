#!/usr/bin/python
# Copyright: the nodejoin maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# Generated from the Go source by `make docs`. Do not edit.

from __future__ import absolute_import, division, print_function

__metaclass__ = type

DOCUMENTATION = r'''
module: enroll_install
short_description: Check and install this host's new certificates, and start its kubelet
  on them
description:
- The last of enroll's three steps. It checks that each certificate matches its key
  and the node's name, and chains to the cluster's CA. Then it installs them, and
  restarts the kubelet, or runs C(kubeadm join) on a host that has never joined.
- Every file is replaced atomically, and what was there is kept beside it. If a kubelet
  that worked does not come back, its files are put back. Keys that get no certificate
  are discarded.
author:
- The nodejoin maintainers
attributes:
  check_mode:
    description: Can run in check mode, and then changes nothing.
    support: full
    details: Lists what it would change.
  diff_mode:
    description: Shows what changed, or would change, in diff mode.
    support: full
options:
  grant:
    description:
    - This host's entry in the C(grants) of C(enroll_issue). Without one, the module
      only discards keys that wait.
    type: raw
  timeout:
    description:
    - Seconds to wait at most for C(kubeadm join), or for a kubelet that worked to
      come back.
    type: int
    default: 300
  kubeadm_ignore_preflight_errors:
    description:
    - The checks of C(kubeadm join) that may fail, such as C(Swap).
    type: list
    elements: str
  halted_by:
    description:
    - The name of a host whose kubelet did not come back. With it, a kubelet that
      works is left alone, and the task fails.
    type: str
'''

EXAMPLES = r'''
- name: Make keys and requests on each host that needs a certificate
  nodejoin.openshift.enroll_request:
  become: true
  register: asked

- name: Have them signed
  nodejoin.openshift.enroll_issue:
    hosts:
      - host: "{{ inventory_hostname }}"
        request: "{{ asked.request }}"
  delegate_to: "{{ groups.masters[0] }}"
  become: true
  register: issued

- name: Install the certificates
  nodejoin.openshift.enroll_install:
    grant: "{{ issued.grants[inventory_hostname] | default('') }}"
  become: true
'''

RETURN = r'''
changes:
  description: What was done, in words.
  returned: always
  type: list
findings:
  description: 'What is wrong, root causes first. Each has a stable C(id), a C(severity)
    (C(error), C(warning) or C(unknown)), a C(summary), a list of C(evidence), a C(fix)
    and, where it has one, a C(subject). The same as data are C(args), and C(remedy):
    steps, each with its C(host), C(argv) and C(reason).'
  returned: always
  type: list
'''
