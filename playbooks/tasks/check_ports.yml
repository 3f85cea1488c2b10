---
- name: Stand in for the services that are not running
  when: nodejoin__host | length > 0
  nodejoin.openshift.port_check:
    listen: "{{ nodejoin__host.listen }}"
    address: "{{ nodejoin__host.address }}"
    name: "{{ inventory_hostname }}"
    lifetime: "{{ nodejoin__lifetime }}"
    fail_on: never
  register: nodejoin__listener
  failed_when: false

- name: Note the ports of the API and etcd # noqa: run-once[task]
  run_once: true
  ansible.builtin.set_fact:
    nodejoin__server_targets: "{{ nodejoin__all_targets | rejectattr('service', 'match', 'kubelet') | list }}"

- name: Try the paths that each host needs
  when: nodejoin__host | length > 0
  nodejoin.openshift.port_check:
    probe: "{{ (nodejoin__all_targets if 'master' in nodejoin__roles else nodejoin__server_targets) + nodejoin__host.probe }}"
    roles: "{{ nodejoin__roles }}"
    timeout: "{{ nodejoin_port_timeout | default('') }}"
    fail_on: never
  register: nodejoin__paths
  failed_when: false

- name: Give the ports back
  when: nodejoin__listener.listening | default([]) | length > 0
  nodejoin.openshift.port_check:
    stop: "{{ nodejoin__listener.listening }}"
    fail_on: never
  register: nodejoin__stopped
  failed_when: false
