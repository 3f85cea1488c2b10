---
- name: Predict node names
  hosts: "{{ nodejoin__nodes }}"
  gather_facts: false
  vars_files:
    - vars/inventory.yml
  tasks:
    - name: Load the action plugin
      ansible.builtin.import_tasks: tasks/load_plugin.yml

    - name: Predict the name that each kubelet registers
      nodejoin.openshift.host_snapshot:
        stage: node_names
        _variables: "{{ nodejoin__variables }}"
      register: nodejoin__first
      failed_when: false

    - name: Show the names # noqa: run-once[task]
      run_once: true
      delegate_to: "{{ nodejoin__judge }}"
      nodejoin.openshift.cluster_report:
        job: node_names
        hosts: "{{ nodejoin__results }}"
        active: "{{ ansible_play_hosts }}"
        inventory_sources: "{{ ansible_inventory_sources | default([]) }}"
        dropin: "{{ playbook_dir if nodejoin__dropin | bool else '' }}"
      register: nodejoin__names

    - name: Fail each host whose name cannot be used
      when: inventory_hostname in nodejoin__names.failures
      ansible.builtin.fail:
        msg: "{{ nodejoin__names.failures[inventory_hostname] }}"
