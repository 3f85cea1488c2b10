---
# `localhost` would take the inventory's or the command line's become, so the controller goes by a name of its own.
- name: Use the controller without become # noqa: run-once[task]
  when: nodejoin__api_host == 'nodejoin-controller'
  run_once: true
  delegate_to: nodejoin-controller
  delegate_facts: true
  ansible.builtin.set_fact:
    ansible_connection: local
    ansible_become: false
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
