---
- name: Run a module once
  hosts: all
  gather_facts: false
  tasks:
    - name: Predict the name
      nodejoin.openshift.node_name_facts:

    - name: It is this host's
      ansible.builtin.assert:
        that: nodejoin_node.name == kernel_name
