---
- name: Approve in check mode
  nodejoin.openshift.oc_csr_approve: &approve
    oc_conf: "{{ lab_kubeconfig }}"
    node_list: ["{{ lab_waiting_nodes[1] | upper }}"]
  check_mode: true
  register: checked

- name: Approve as openshift-ansible 3 does
  nodejoin.openshift.oc_csr_approve: *approve
  register: applied
  until: applied is succeeded
  retries: 30
  delay: 1

- name: Approve again
  nodejoin.openshift.oc_csr_approve: *approve
  register: repeated

- name: Approve another node as openshift-ansible 4 does
  nodejoin.openshift.oc_csr_approve:
    kubeconfig: "{{ lab_kubeconfig }}"
    nodename: "{{ lab_waiting_nodes[2] }}"
  register: fourth

- name: Both forms joined their node
  ansible.builtin.assert:
    that:
      - checked is skipped
      - applied.nodes[lab_waiting_nodes[1]] == 'joined'
      - applied is changed or applied.attempts > 1
      - repeated is not changed and repeated.rc == 0
      - fourth is changed and fourth.nodejoin_version == applied.nodejoin_version
      - fourth.client_approve_results | length == 1
      - fourth.server_approve_results | length == 1
