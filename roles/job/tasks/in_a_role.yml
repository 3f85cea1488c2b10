---
# A `when` on the role is evaluated anew for each of its tasks, and may read nodejoin_result. So that is set last.
- name: Run the job in a user's play
  block:
    - name: Run the job
      ansible.builtin.import_tasks: main.yml
  always:
    - name: Leave the verdict # noqa: run-once[task]
      run_once: true
      ansible.builtin.set_fact:
        nodejoin__entered: {skipped: true}
        # Ansible has added these two keys, which are about the task that gave the verdict.
        nodejoin_result: "{{ nodejoin__outcome | dict2items | rejectattr('key', 'in', ['changed', 'failed']) | items2dict }}"
