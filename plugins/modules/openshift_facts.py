#!/usr/bin/python
# Copyright: the nodejoin maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# Generated from the Go source by `make docs`. Do not edit.

from __future__ import absolute_import, division, print_function

__metaclass__ = type

DOCUMENTATION = r'''
module: openshift_facts
short_description: Store and return openshift-ansible's facts, with the right node
  name
description:
- A drop-in for the module of that name in openshift-ansible 3.10 and 3.11. It merges
  C(local_facts) into C(/etc/ansible/facts.d/openshift.fact), and returns the stored
  facts with their defaults and what follows from them.
- C(openshift.node.nodename) follows the rule of C(node_name_facts), but a fault in
  the name is only a warning. C(openshift.common.hostname) keeps openshift-ansible's
  rule, since certificates and etcd's URLs are made from it.
author:
- The nodejoin maintainers
attributes:
  check_mode:
    description: Can run in check mode, and then changes nothing.
    support: full
    details: Returns the facts as they would be, and writes nothing.
  diff_mode:
    description: Shows what changed, or would change, in diff mode.
    support: full
options:
  role:
    description:
    - The role to store C(local_facts) under.
    type: str
    default: common
    choices:
    - builddefaults
    - buildoverrides
    - cloudprovider
    - common
    - master
    - node
  local_facts:
    description:
    - Facts to merge into the stored ones. An empty value unsets its key.
    type: dict
  additive_facts_to_overwrite:
    description:
    - 'Lists to replace instead of adding to: C(master.named_certificates).'
    type: list
    elements: str
  system_facts:
    description:
    - 'Ansible''s facts about the host: C(ansible_default_ipv4), C(ansible_nodename),
      C(ansible_fqdn) and those on its product and virtualization. Without them the
      module gathers its own, and C(cloudprovider.kind) can name the provider.'
    type: dict
  cloud_provider:
    description:
    - The provider, if the stored facts name none. Playbooks that pass no C(system_facts)
      store theirs only in mid-install, so set this for them. C(none) and C(external)
      are the same as leaving it out.
    - Can be set in C(/etc/ansible/nodejoin.yml).
    type: str
    choices:
    - none
    - external
    - aws
    - azure
    - gce
    - openstack
    - vsphere
  metadata_url:
    description:
    - The base URL of the provider's metadata, if not C(http://169.254.169.254). No
      proxy is used for it.
    - Can be set in C(/etc/ansible/nodejoin.yml).
    - Falls back on the environment variable C(NODEJOIN_METADATA_URL).
    type: str
  use_instance_role:
    description:
    - Fetch the EC2 instance role's credentials, to ask the EC2 API for the node's
      name. They are never returned. Without them or other AWS credentials, the name
      is derived from metadata.
    - Can be set in C(/etc/ansible/nodejoin.yml).
    type: bool
    default: false
  mode:
    description:
    - The file's mode, as for C(ansible.builtin.file). A call that rewrites the file
      without this leaves it C(0600).
    type: raw
  owner:
    description:
    - The file's owner, by name or number.
    type: str
  group:
    description:
    - The file's group, by name or number.
    type: str
  seuser:
    description:
    - The user of the file's SELinux label.
    type: str
  serole:
    description:
    - The role of the file's SELinux label.
    type: str
  setype:
    description:
    - The type of the file's SELinux label.
    type: str
  selevel:
    description:
    - The level of the file's SELinux label.
    type: str
  attributes:
    description:
    - The file's C(chattr) flags, out of C(sucSiadA).
    type: str
    aliases:
    - attr
  backup:
    description:
    - Accepted, as openshift-ansible's module accepts it, and ignored.
    type: raw
  content:
    description:
    - Accepted, as openshift-ansible's module accepts it, and ignored.
    type: raw
  delimiter:
    description:
    - Accepted, as openshift-ansible's module accepts it, and ignored.
    type: raw
  directory_mode:
    description:
    - Accepted, as openshift-ansible's module accepts it, and ignored.
    type: raw
  follow:
    description:
    - Accepted, as openshift-ansible's module accepts it, and ignored.
    type: raw
  force:
    description:
    - Accepted, as openshift-ansible's module accepts it, and ignored.
    type: raw
  regexp:
    description:
    - Accepted, as openshift-ansible's module accepts it, and ignored.
    type: raw
  remote_src:
    description:
    - Accepted, as openshift-ansible's module accepts it, and ignored.
    type: raw
  src:
    description:
    - Accepted, as openshift-ansible's module accepts it, and ignored.
    type: raw
  unsafe_writes:
    description:
    - Accepted, as openshift-ansible's module accepts it, and ignored.
    type: raw
'''

EXAMPLES = r'''
- name: Store the service network
  nodejoin.openshift.openshift_facts:
    role: common
    local_facts:
      portal_net: 172.30.0.0/16

- name: Make this host a node, which gives it openshift.node.nodename
  nodejoin.openshift.openshift_facts:
    role: node
    local_facts: {}
'''

RETURN = r'''
ansible_facts:
  description: Facts set on the host.
  returned: success
  type: dict
  contains:
    openshift:
      description: The facts of C(common) and of every stored role, C(current_config)
        and, on a cloud, C(provider).
      returned: always
      type: dict
    nodejoin_version:
      description: nodejoin's version, which proves that this module ran and not openshift-ansible's.
      returned: always
      type: str
'''
