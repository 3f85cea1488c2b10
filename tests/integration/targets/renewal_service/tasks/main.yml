---
# This host has no systemd. tests/machines installs the service on hosts that do.
- name: Install the service
  nodejoin.openshift.renewal_service:
    kubeconfig: "{{ lab_kubeconfig }}"
  register: installed
  ignore_errors: true

- name: Remove it
  nodejoin.openshift.renewal_service:
    state: absent
  check_mode: true
  register: removed

- name: Neither call changed anything, and the first said why
  ansible.builtin.assert:
    that:
      - installed is failed and installed is not changed
      - "'does not run systemd' in installed.msg"
      - removed is not changed
