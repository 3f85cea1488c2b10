---
- name: Keep the kubelets' certificates renewed
  hosts: "{{ nodejoin__nodes }}"
  gather_facts: false
  vars_files:
    - vars/inventory.yml
  vars:
    nodejoin__removing: "{{ nodejoin_state | default('') | trim | lower == 'absent' }}"
    nodejoin__roster_kubeconfig: "{{ nodejoin_kubeconfig | default(nodejoin__controller_kubeconfig, true) }}"
  tasks:
    - name: Load the action plugin
      ansible.builtin.import_tasks: tasks/load_plugin.yml

    - name: Stop if there is no master to run the service # noqa: run-once[task]
      when: nodejoin__masters | length == 0 and not nodejoin__removing | bool
      run_once: true
      ansible.builtin.fail:
        msg: >-
          The renewal service runs on the masters, and the inventory has none. OpenShift 4 needs no such service,
          since its own machine approver renews kubelets' certificates.

    - name: Read each node's name and addresses
      when: not nodejoin__removing | bool
      nodejoin.openshift.host_snapshot:
        stage: node_names
        _variables: "{{ nodejoin__variables }}"
      register: nodejoin__first
      failed_when: false

    - name: Prepare the controller, if it is to talk to the API
      ansible.builtin.import_tasks: tasks/controller.yml

    - name: Put the nodes on the roster # noqa: run-once[task]
      when: not nodejoin__removing | bool
      run_once: true
      delegate_to: "{{ nodejoin__api_host }}"
      nodejoin.openshift.renewal_roster:
        state: "{{ nodejoin_state | default('') }}"
        hosts: "{{ nodejoin__results }}"
        active: "{{ ansible_play_hosts }}"
        kubeconfig: "{{ nodejoin__roster_kubeconfig }}"
        context: "{{ nodejoin_context | default('') }}"
        platform: "{{ nodejoin_platform | default('') }}"
      register: nodejoin_roster

    - name: Install or remove the service on each master
      when: inventory_hostname in nodejoin__masters
      nodejoin.openshift.renewal_service:
        state: "{{ nodejoin_state | default('') }}"
        metrics_port: "{{ nodejoin_metrics_port | default('') }}"
        ca_file: "{{ nodejoin_ca_file | default('') }}"
        kubeconfig: "{{ nodejoin_kubeconfig | default('') }}"
        context: "{{ nodejoin_context | default('') }}"
        platform: "{{ nodejoin_platform | default('') }}"

    # A master that --limit leaves out still runs the service, and needs both.
    - name: Remove the roster and the service's account # noqa: run-once[task]
      when: nodejoin__removing | bool and nodejoin__masters | difference(ansible_play_hosts_all) | length == 0
      run_once: true
      delegate_to: "{{ nodejoin__api_host }}"
      nodejoin.openshift.renewal_roster:
        state: absent
        kubeconfig: "{{ nodejoin__roster_kubeconfig }}"
        context: "{{ nodejoin_context | default('') }}"

    - name: Fail each host that is not on the roster
      when: inventory_hostname in nodejoin_roster.failures | default({})
      ansible.builtin.fail:
        msg: "{{ nodejoin_roster.failures[inventory_hostname] }}"
