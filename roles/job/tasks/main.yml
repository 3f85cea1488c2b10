---
# Every job runs through here, with its name as nodejoin__job. No host leaves the play before the last task.
#
# A task that is skipped still costs a process for each host. So where a task is for every host or for none, it has
# run_once for the second case.
- name: Forget what an earlier job has left # noqa: run-once[task]
  run_once: true
  ansible.builtin.set_fact:
    nodejoin__asked: {}
    nodejoin__first: {}
    nodejoin__install: {}
    nodejoin__outcome: {passed: false, finished: false}
    nodejoin__request: {}
    nodejoin__rollout: {}
    nodejoin__second: {}
    nodejoin__step: {}
    nodejoin__stop: {}
    nodejoin__survey: {}
    nodejoin__third: {}
    nodejoin__verdict: {}

# Under a strategy that ignores run_once, the rescue below would lose the failure.
- name: Check the play's strategy # noqa: run-once[task]
  run_once: true
  vars:
    ansible_connection: local
  nodejoin.openshift.nodejoin:
    _do: check_strategy

- name: Do the job
  any_errors_fatal: false
  ignore_errors: false
  block:
    - name: Read the inventory
      ansible.builtin.import_tasks: survey.yml

    - name: Take the job's own steps
      ansible.builtin.import_tasks: "{{ nodejoin__job | default('node_names') }}.yml"
  rescue:
    - name: Note what has stopped the job # noqa: run-once[task]
      run_once: true
      ansible.builtin.set_fact:
        nodejoin__stop:
          host: "{{ inventory_hostname }}"
          msg: "{{ (ansible_failed_result | default({})).msg | default('One of the tasks has failed. Run again with -v to see which.') }}"

- name: Give the verdict # noqa: run-once[task]
  run_once: true
  vars:
    ansible_connection: local
  nodejoin.openshift.nodejoin:
    _do: verdict
  register: nodejoin__outcome

- name: Fail each host that has a fault # noqa: run-once[task]
  run_once: "{{ nodejoin__outcome.passed | default(false) }}"
  vars:
    ansible_connection: local
  nodejoin.openshift.nodejoin:
    _do: fail
