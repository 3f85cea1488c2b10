---
- name: Write the report as JSON # noqa: run-once[task]
  when: nodejoin_report_file | default('') | length > 0
  run_once: true
  delegate_to: localhost
  become: false
  check_mode: false
  diff: false
  vars:
    ansible_become: false
  ansible.builtin.copy:
    dest: "{{ nodejoin_report_file | expanduser | realpath }}"
    content: >
      {{ {'passed': nodejoin__verdict.passed, 'findings': nodejoin__verdict.findings, 'hosts': nodejoin__verdict.hosts}
         | combine({'certificates': nodejoin__verdict.certificates} if nodejoin__verdict.certificates is defined else {}) | to_nice_json }}
    mode: "0644"

- name: Write the snapshot # noqa: run-once[task]
  when: nodejoin_snapshot_file | default('') | length > 0
  run_once: true
  delegate_to: localhost
  become: false
  check_mode: false
  diff: false
  vars:
    ansible_become: false
  ansible.builtin.copy:
    dest: "{{ nodejoin_snapshot_file | expanduser | realpath }}"
    content: >
      {{ nodejoin__verdict.snapshot }}
    mode: "0600"

# A task that is skipped still costs a process for each host.
- name: End here if no host fails
  when: not nodejoin__verdict.failures
  ansible.builtin.meta: end_play

- name: Fail each host that has a fault
  when: inventory_hostname in nodejoin__verdict.failures
  ansible.builtin.fail:
    msg: "{{ nodejoin__verdict.failures[inventory_hostname] }}"
