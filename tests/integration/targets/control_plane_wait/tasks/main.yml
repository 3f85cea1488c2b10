---
- name: Share the connection through the action group
  module_defaults:
    group/nodejoin.openshift.api:
      kubeconfig: "{{ lab_kubeconfig }}"
  block:
    - name: Wait for this host's static pod
      nodejoin.openshift.control_plane_wait:
        timeout: 60
      register: ready

    - name: Look for it under another name, in check mode
      nodejoin.openshift.control_plane_wait:
        node_name: ip-192-0-2-7.ec2.internal
      check_mode: true
      register: misnamed
      ignore_errors: true

- name: It is found under the kubelet's name alone
  ansible.builtin.assert:
    that:
      - ready is not changed and ready.node_name == lab_hostname
      - "ready.pods == {'scheduler-' ~ lab_hostname: 'ready'}"
      - misnamed is failed
      - "misnamed.pods == {'scheduler-ip-192-0-2-7.ec2.internal': 'other_name'}"
