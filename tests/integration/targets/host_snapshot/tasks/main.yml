---
- name: Look at the host
  nodejoin.openshift.host_snapshot:
    stage: node_names
    _variables: [inventory_hostname, group_names, nodejoin_name_override]
  vars:
    nodejoin_name_override: Chosen.example.com
  register: look

- name: Give it a bad variable
  nodejoin.openshift.host_snapshot:
    stage: diagnose
    _variables: [nodejoin_cloud_provider]
  vars:
    nodejoin_cloud_provider: ec2
  check_mode: true
  register: refused
  ignore_errors: true

- name: It followed the variables, and named the bad one
  ansible.builtin.assert:
    that:
      - look is not changed and look.snapshot | length > 0
      - ansible_facts.nodejoin_node.name == 'chosen.example.com'
      - refused is failed and 'nodejoin_cloud_provider' in refused.msg
