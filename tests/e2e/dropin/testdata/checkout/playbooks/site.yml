---
- name: Call both modules as openshift-ansible does, from roles that hold Python ones
  hosts: all
  gather_facts: false
  roles:
    - facts
    - approver
  tasks:
    - name: Gather the node's facts
      openshift_facts:
        role: node
        local_facts: {}

    - name: Approve nobody
      oc_csr_approve:
        node_list: []
      register: approval

    - name: Say who answered # noqa: fqcn[action-core]
      debug:
        msg: >-
          facts={{ ansible_facts.nodejoin_version | default('python') }}
          approver={{ approval.nodejoin_version | default('python') }}
          name={{ ansible_facts.openshift.node.nodename }}
