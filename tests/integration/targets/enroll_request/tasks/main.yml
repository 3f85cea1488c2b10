---
- name: Ask on a host that has no kubelet
  nodejoin.openshift.enroll_request:
  check_mode: true
  register: bare

- name: Ask with a node IP that is none
  nodejoin.openshift.enroll_request:
    node_ip: eth0
  register: refusal
  ignore_errors: true

- name: Neither made a key
  ansible.builtin.assert:
    that:
      - bare is not changed and bare.node_name == lab_hostname and bare.plan == 'nothing'
      - "'enroll.not_installed' in bare.request"
      - refusal is failed and 'eth0' in refusal.msg
