---
- name: Share the connection through the action group
  module_defaults:
    group/nodejoin.openshift.api:
      kubeconfig: "{{ lab_kubeconfig }}"
  block:
    - name: Wait for this node's pod
      nodejoin.openshift.daemonset_wait:
        namespace: "{{ lab_namespace }}"
        name: sync
        nodes: ["{{ lab_hostname | upper }}"]
        timeout: 60
      register: ready

    - name: Look for an annotation that it has not set, in check mode
      nodejoin.openshift.daemonset_wait:
        namespace: "{{ lab_namespace }}"
        name: sync
        nodes: ["{{ lab_hostname }}"]
        node_annotation: node.openshift.io/md5sum
      check_mode: true
      register: behind
      ignore_errors: true

- name: A ready pod is not enough where an annotation is wanted
  ansible.builtin.assert:
    that:
      - ready is not changed and ready.nodes[lab_hostname] == 'ready'
      - behind is failed and behind.nodes[lab_hostname] == 'no_annotation'
      - behind.findings[0].id == 'daemonset.annotation_missing'
