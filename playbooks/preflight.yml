---
- name: Find what would stop an install
  hosts: "{{ nodejoin__checked_hosts }}"
  gather_facts: false
  vars_files:
    - vars/inventory.yml
    - vars/preflight.yml
  tasks:
    - name: Read the inventory # noqa: run-once[task]
      run_once: true
      ansible.builtin.set_fact:
        nodejoin__platform: "{{ nodejoin_platform | default(nodejoin__guessed_platform) }}"
        # A listener must outlast two tasks on every host, however few the forks.
        nodejoin__lifetime: "{{ nodejoin_listen_seconds | default(120 + 5 * ansible_play_hosts_all | length) }}"

    - name: Check names, DNS and files
      ansible.builtin.import_tasks: tasks/check_hosts.yml

    - name: Check ports
      when: nodejoin_check_ports | default(true) | bool
      ansible.builtin.import_tasks: tasks/check_ports.yml

    - name: Compare the hosts # noqa: run-once[task]
      run_once: true
      # A host that has run the binary once can run it again.
      delegate_to: >-
        {{ (nodejoin__servers | map(attribute='label') | list | intersect(ansible_play_hosts) | list + [inventory_hostname]) | first }}
      nodejoin.openshift.cluster_check:
        hosts: "{{ nodejoin__results }}"
        collected_at: "{{ nodejoin__collected_at }}"
        # Only the drop-in runs under the same Ansible as openshift-ansible will.
        installer_release: >-
          {{ nodejoin_installer_release | default(openshift_release | default('')) if nodejoin__dropin | bool else '' }}
        ignore: "{{ nodejoin_ignore | default([]) }}"
        fail_on: "{{ nodejoin_fail_on | default('') }}"
      register: nodejoin_preflight
      failed_when: nodejoin_preflight.report is not defined

    - name: Write the report as JSON # noqa: run-once[task]
      when: nodejoin_report_file | default('') | length > 0
      run_once: true
      delegate_to: localhost
      become: false
      vars:
        ansible_become: false
      ansible.builtin.copy:
        dest: "{{ nodejoin_report_file }}"
        content: >
          {{ {'passed': nodejoin_preflight.passed, 'findings': nodejoin_preflight.findings, 'hosts': nodejoin_preflight.hosts} | to_nice_json }}
        mode: "0644"

    - name: Show the report # noqa: run-once[task]
      run_once: true
      ansible.builtin.debug:
        msg: "{{ nodejoin_preflight.report }}"

    - name: Fail with the first root cause # noqa: run-once[task]
      when: not nodejoin_preflight.passed
      run_once: true
      ansible.builtin.fail:
        msg: "{{ nodejoin_preflight.msg }}"
