---
- name: Find the cluster
  ansible.builtin.import_tasks: find_cluster.yml

# The requests come after this wait, so that they are not stale. If another run holds the cluster, the job ends here.
- name: Wait for the API, and for any other run # noqa: run-once[task]
  run_once: true
  delegate_to: "{{ nodejoin__api_host }}"
  vars:
    nodejoin__rounds: []
  nodejoin.openshift.rollout_step:
    _with: run
  register: nodejoin__begun

- name: Stop if that has failed
  ansible.builtin.import_tasks: stop.yml
  vars:
    nodejoin__reason: "{{ 'The run was refused, as the report says.' if nodejoin__begun.failures | default({}) else nodejoin__begun.stop | default('') }}"

- name: Make the keys and requests that each host needs
  nodejoin.openshift.enroll_request:
    _with: host
    _optional: true
  register: nodejoin__request
  failed_when: false

- name: Judge the requests, and have the cluster sign those that pass # noqa: run-once[task]
  run_once: true
  delegate_to: "{{ nodejoin__api_host }}"
  vars:
    nodejoin__rounds: [nodejoin__request]
    nodejoin__found: "{{ nodejoin__begun.found | default('') }}"
  nodejoin.openshift.enroll_issue:
    _with: run
  register: nodejoin_enrollment

- name: Stop if that has failed
  ansible.builtin.import_tasks: stop.yml
  vars:
    nodejoin__reason: "{{ nodejoin_enrollment.stop | default('') }}"

- name: Keep the rollout # noqa: run-once[task]
  run_once: true
  ansible.builtin.set_fact:
    nodejoin__rollout:
      state: "{{ nodejoin_enrollment.rollout.state }}"
      go_ahead: "{{ nodejoin_enrollment.rollout.go_ahead }}"

# An include costs each host as much as a task over ssh, and most runs have only this wave.
- name: Take the first wave
  when: inventory_hostname in nodejoin__rollout.go_ahead
  ansible.builtin.import_tasks: enroll_install.yml

- name: Take the other waves, phase by phase # noqa: run-once[task]
  run_once: "{{ ((nodejoin_enrollment | default({})).rollout | default({})).phases | default(0) < 2 }}"
  ansible.builtin.include_tasks: enroll_phase.yml
  loop: "{{ range(1, nodejoin_enrollment.rollout.phases) | list }}"
  loop_control:
    loop_var: nodejoin__phase

- name: Report on the plan alone
  when: nodejoin__survey.plan.check_mode
  ansible.builtin.import_tasks: report.yml
  vars:
    nodejoin__rounds: [nodejoin__request]
    nodejoin__found: "{{ nodejoin_enrollment.found }}"

# The cluster is found again, since the host that talked to the API may have been lost.
- name: Verify the nodes through the API server
  when: not nodejoin__survey.plan.check_mode
  ansible.builtin.import_tasks: join.yml
  vars:
    nodejoin__steps: [nodejoin__request]
    nodejoin__found: "{{ nodejoin_enrollment.found }}"
