---
- name: Store a fact in check mode
  nodejoin.openshift.openshift_facts: &store
    role: node
    local_facts:
      sdn_mtu: "1400"
  check_mode: true
  diff: true
  register: checked

- name: Store it
  nodejoin.openshift.openshift_facts: *store
  register: applied

- name: Store it again
  nodejoin.openshift.openshift_facts: *store
  register: repeated

- name: Store it in check mode again
  nodejoin.openshift.openshift_facts: *store
  check_mode: true
  register: rechecked

- name: Only the second call wrote the file
  ansible.builtin.assert:
    that:
      - checked is changed and '1400' in checked.diff.after | string
      - applied is changed
      - repeated is not changed
      - rechecked is not changed
      - checked.ansible_facts == applied.ansible_facts
      - openshift.node.nodename == lab_hostname
      - nodejoin_version is version('1.0.0', '>=')
      - (lookup('file', '/etc/ansible/facts.d/openshift.fact') | from_json).node.sdn_mtu == '1400'
