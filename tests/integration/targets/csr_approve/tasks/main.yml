---
- name: Share the connection through the action group
  module_defaults:
    group/nodejoin.openshift.api:
      kubeconfig: "{{ lab_kubeconfig }}"
  block:
    - name: Approve in check mode
      nodejoin.openshift.csr_approve: &approve
        nodes: "{{ lab_waiting_nodes[:1] }}"
      check_mode: true
      register: checked

    - name: Approve
      nodejoin.openshift.csr_approve: *approve
      register: applied

    - name: Approve again
      nodejoin.openshift.csr_approve: *approve
      register: repeated

    - name: Approve in check mode again
      nodejoin.openshift.csr_approve: *approve
      check_mode: true
      register: rechecked

    - name: Look at a request that someone else made in a node's name
      nodejoin.openshift.csr_approve:
        nodes: ["{{ lab_impostor }}"]
        timeout: 0
      register: refusal
      ignore_errors: true

- name: Only the second call approved anything
  ansible.builtin.assert:
    that:
      - checked is changed and checked.nodes[lab_waiting_nodes[0]] == 'approvable'
      - applied is changed and applied.nodes[lab_waiting_nodes[0]] == 'joined'
      - applied.approved | map(attribute='kind') | sort == ['client', 'serving']
      - checked.approved[0] in applied.approved
      - repeated is not changed and repeated.nodes == applied.nodes
      - rechecked is not changed
      - refusal is failed and refusal is not changed
      - "'mallory' in refusal.refused[0].detail"
