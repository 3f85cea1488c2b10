---
- name: Look at the host
  nodejoin.openshift.host_snapshot:
    stage: node_names
    _variables: [inventory_hostname, group_names, nodejoin_name_override]
  vars:
    nodejoin_name_override: not_valid
  register: look

- name: Report
  nodejoin.openshift.cluster_report:
    job: node_names
    hosts: [{name: "{{ inventory_hostname }}", results: ["{{ look }}"]}]
  check_mode: true
  register: verdict

- name: The task passes, and says which host to fail
  ansible.builtin.assert:
    that:
      - verdict is not changed and not verdict.passed
      - verdict.failures[inventory_hostname] is match('name.invalid')
