---
- name: Put a node on the roster in check mode
  nodejoin.openshift.renewal_roster: &roster
    kubeconfig: "{{ lab_kubeconfig }}"
    nodes:
      - {name: "{{ lab_hostname }}", addresses: ["{{ lab_address }}"]}
  check_mode: true
  register: checked

- name: Put it there
  nodejoin.openshift.renewal_roster: *roster
  register: applied

- name: Put it there again
  nodejoin.openshift.renewal_roster: *roster
  register: repeated

- name: Put it there in check mode again
  nodejoin.openshift.renewal_roster: *roster
  check_mode: true
  register: rechecked

- name: Only the second call wrote anything
  ansible.builtin.assert:
    that:
      - checked is changed and applied is changed
      - lab_hostname in checked.changes[-1] and checked.changes[-1] == applied.changes[-1]
      - repeated is not changed and repeated.roster_size > 0
      - rechecked is not changed
