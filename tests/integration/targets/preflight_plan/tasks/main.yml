---
- name: Look at the host
  nodejoin.openshift.host_snapshot:
    stage: listen
    _variables: [inventory_hostname, group_names, nodejoin_check_ports, nodejoin_roles]
  vars:
    nodejoin_check_ports: false
    nodejoin_roles: [master]
  register: look

- name: Plan
  nodejoin.openshift.preflight_plan:
    hosts: [{name: "{{ inventory_hostname }}", results: ["{{ look }}"]}]
  check_mode: true
  register: plan

- name: The master is told of itself
  ansible.builtin.assert:
    that:
      - plan is not changed and plan.orders | list == [inventory_hostname]
      - lab_hostname in plan.orders[inventory_hostname] | string
