#!/usr/bin/python
# Copyright: the nodejoin maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# Generated from the Go source by `make docs`. Do not edit.

from __future__ import absolute_import, division, print_function

__metaclass__ = type

DOCUMENTATION = r'''
module: node_name_facts
short_description: Predict the name that this host's kubelet will register
description:
- The name is the kubelet's override if it has one, else the kernel hostname, in lower
  case. It is never C(hostname -f), a DNS name or the inventory name.
- With C(aws) it is the EC2 API's C(PrivateDnsName), with C(openstack) the instance's
  name, and with C(vsphere) the kernel hostname with its case kept. With C(gce) and
  C(azure) it must match the instance's name.
- The task fails if Kubernetes would reject the name, or if the provider decides it
  and the metadata cannot be read.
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
  cloud_provider:
    description:
    - The kubelet's cloud provider. With C(none), C(external) or C(vsphere), no metadata
      is asked for.
    type: str
    default: none
    choices:
    - none
    - external
    - aws
    - azure
    - gce
    - openstack
    - vsphere
  name_override:
    description:
    - The C(--hostname-override) that the kubelet will be given. By default, the one
      that it has, if any.
    type: str
  metadata_url:
    description:
    - The base URL of the provider's metadata, if not C(http://169.254.169.254). No
      proxy is used for it.
    - Falls back on the environment variable C(NODEJOIN_METADATA_URL).
    type: str
'''

EXAMPLES = r'''
- name: Predict the node's name
  nodejoin.openshift.node_name_facts:
  become: true

- name: Predict it for a kubelet that uses the AWS provider
  nodejoin.openshift.node_name_facts:
    cloud_provider: aws
'''

RETURN = r'''
findings:
  description: 'What is wrong, root causes first. Each has a stable C(id), a C(severity)
    (C(error), C(warning) or C(unknown)), a C(summary), a list of C(evidence), a C(fix)
    and, where it has one, a C(subject). The same as data are C(args), and C(remedy):
    steps, each with its C(host), C(argv) and C(reason).'
  returned: always
  type: list
ansible_facts:
  description: Facts set on the host.
  returned: success
  type: dict
  contains:
    nodejoin_node:
      description: The node's C(name) and its C(source); the kernel C(hostname); C(fqdn),
        which is empty if C(hostname -f) fails; C(addresses), the IPs and host names
        that its serving certificate may hold, its primary IP first; C(kubelet_started),
        if one is running; the host's C(clock); C(pending_keys), which identify the
        client keys on its disk; C(kubelet_provider), if the kubelet has one; and
        C(findings). It can be given whole as an item of C(csr_approve)'s C(nodes).
      returned: always
      type: dict
'''
