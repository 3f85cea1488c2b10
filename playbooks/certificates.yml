---
- name: List every certificate, and say what will renew it
  hosts: "{{ nodejoin__nodes }}"
  gather_facts: false
  vars_files:
    - vars/inventory.yml
  tasks:
    - name: Load the action plugin
      ansible.builtin.import_tasks: tasks/load_plugin.yml

    - name: Read the certificates of each host
      nodejoin.openshift.host_snapshot:
        stage: certificates
        _variables: "{{ nodejoin__variables }}"
      register: nodejoin__first
      failed_when: false

    - name: Prepare the controller, if it is to talk to the API
      ansible.builtin.import_tasks: tasks/controller.yml

    - name: Ask the API what approves renewals, and report # noqa: run-once[task]
      run_once: true
      delegate_to: "{{ nodejoin__delegate }}"
      vars:
        # With every master out of reach, the nodes' own side is still worth a report.
        nodejoin__api_lost: "{{ nodejoin__api_host in ansible_play_hosts_all and nodejoin__api_host not in ansible_play_hosts }}"
        nodejoin__delegate: "{{ nodejoin__judge if nodejoin__api_lost | bool else nodejoin__api_host }}"
      nodejoin.openshift.cluster_report:
        job: certificates
        ask_api: "{{ not nodejoin__api_lost | bool }}"
        hosts: "{{ nodejoin__results }}"
        active: "{{ ansible_play_hosts }}"
        inventory_sources: "{{ ansible_inventory_sources | default([]) }}"
        dropin: "{{ playbook_dir if nodejoin__dropin | bool else '' }}"
        api_host: "{{ '' if nodejoin__delegate == 'nodejoin-controller' else nodejoin__delegate }}"
        controller_kubeconfig: "{{ nodejoin__controller_kubeconfig }}"
      register: nodejoin__certificates

    - name: Save what was asked for, and fail each host that has a fault
      ansible.builtin.import_tasks: tasks/finish.yml
      vars:
        nodejoin__verdict: "{{ nodejoin__certificates }}"
