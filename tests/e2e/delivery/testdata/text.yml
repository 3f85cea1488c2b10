---
- name: Send text to a host and read it back
  hosts: all
  gather_facts: false
  become: true
  vars:
    awkward: "{{ lookup('env', 'AWKWARD_TEXT') }}"
  tasks:
    - name: Store an argument, and get the facts that the host already had
      nodejoin.openshift.openshift_facts:
        local_facts:
          sent: "{{ awkward }}"

    - name: Neither has been evaluated
      ansible.builtin.assert:
        that:
          - openshift.common.sent == awkward
          - openshift.common.stored | length == 11
          - ansible_facts.openshift.common.stored | length == 11

    - name: Name a settings file through the environment
      nodejoin.openshift.openshift_facts:
      environment:
        NODEJOIN_SETTINGS: "/tmp/{{ awkward }}"
      register: misread
      failed_when: "'only_in_this_file' not in misread.msg | default('')"
