---
# List this before openshift-ansible's playbook. Ansible then loads library/ and action_plugins/ from beside it.
- name: Use nodejoin's modules in the playbooks that follow
  hosts: localhost
  gather_facts: false
  tasks: []
