---
- name: Ask for the go-ahead, which no wave gets after a halt
  when: nodejoin__rollout.go_ahead | length > 0
  block:
    - name: Decide whether this wave may begin # noqa: run-once[task]
      run_once: true
      delegate_to: "{{ nodejoin__api_host }}"
      vars:
        nodejoin__reported: "{{ nodejoin__rollout.go_ahead }}"
        nodejoin__rounds: []
      nodejoin.openshift.rollout_step:
        wave: "{{ nodejoin__wave }}"
        _with: run
        _optional: true
      register: nodejoin__step
      failed_when: false

    - name: Keep the decision # noqa: run-once[task]
      run_once: true
      ansible.builtin.set_fact:
        nodejoin__rollout:
          state: "{{ nodejoin__step.state | default(nodejoin__rollout.state) }}"
          go_ahead: "{{ nodejoin__step.go_ahead | default([]) }}"

- name: Take this wave
  ansible.builtin.import_tasks: enroll_install.yml
