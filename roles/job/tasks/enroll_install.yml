---
# With no grant, a host only discards the keys that it has made.
- name: Install the certificates, and wait for the kubelet to come back
  nodejoin.openshift.enroll_install:
    grant: "{{ nodejoin_enrollment.grants[inventory_hostname] if inventory_hostname in nodejoin__rollout.go_ahead else '' }}"
    timeout: "{{ nodejoin_enrollment.timeout }}"
    kubeadm_ignore_preflight_errors: "{{ nodejoin_kubeadm_ignore_preflight_errors | default([]) }}"
    _variables: []
    _optional: true
    _quiet: true
  register: nodejoin__install
  failed_when: false
