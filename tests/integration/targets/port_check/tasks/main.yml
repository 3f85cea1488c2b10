---
- name: Hold a port
  nodejoin.openshift.port_check:
    listen: [{port: 16443, service: api}]
  register: listener

- name: Probe it in check mode
  nodejoin.openshift.port_check:
    probe: "{{ listener.targets }}"
  check_mode: true
  register: held

- name: Give it back
  nodejoin.openshift.port_check:
    stop: "{{ listener.listening }}"

- name: Probe it again
  nodejoin.openshift.port_check:
    probe: "{{ listener.targets }}"
  register: released
  ignore_errors: true

- name: The listener outlived its task, and no longer
  ansible.builtin.assert:
    that:
      - listener.listening == [16443]
      - held.probes[0].state == 'open' and held.findings == []
      - released is failed and released.probes[0].state == 'refused'
