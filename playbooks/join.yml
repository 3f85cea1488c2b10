---
- name: Join nodes
  hosts: "{{ nodejoin__nodes }}"
  gather_facts: false
  vars_files:
    - vars/inventory.yml
  tasks:
    - name: Load the action plugin
      ansible.builtin.import_tasks: tasks/load_plugin.yml

    # This also sets the fact nodejoin_node.
    - name: Look at each node
      nodejoin.openshift.host_snapshot:
        stage: join
        _variables: "{{ nodejoin__variables }}"
      register: nodejoin__first
      failed_when: false

    - name: Prepare the controller, if it is to talk to the API
      ansible.builtin.import_tasks: tasks/controller.yml

    - name: Approve their certificates and wait for them to join, for at most {{ nodejoin_timeout | default(300) ~ ' s' }} # noqa: run-once[task]
      run_once: true
      delegate_to: "{{ nodejoin__api_host }}"
      nodejoin.openshift.cluster_join:
        may_pause: true
        hosts: "{{ nodejoin__results }}"
        active: "{{ ansible_play_hosts }}"
        inventory_sources: "{{ ansible_inventory_sources | default([]) }}"
        dropin: "{{ playbook_dir if nodejoin__dropin | bool else '' }}"
        api_host: "{{ '' if nodejoin__api_host == 'nodejoin-controller' else nodejoin__api_host }}"
        controller_kubeconfig: "{{ nodejoin__controller_kubeconfig }}"
      register: nodejoin_approval

    # A task that is skipped still costs a process for each host.
    - name: End here if every node has joined
      when: not nodejoin_approval.unfinished and not nodejoin_approval.failures
      ansible.builtin.meta: end_play

    - name: Go on with a wait that has paused
      when: nodejoin_approval.resume | length > 0
      ansible.builtin.include_tasks: tasks/keep_waiting.yml

    - name: Look again at each node that has not joined
      ansible.builtin.import_tasks: tasks/look_again.yml

    - name: Report # noqa: run-once[task]
      when: nodejoin_approval.unfinished | length > 0
      run_once: true
      delegate_to: "{{ nodejoin__judge }}"
      vars:
        nodejoin__rounds: [nodejoin__first, nodejoin__second]
      nodejoin.openshift.cluster_report:
        job: join
        api: "{{ nodejoin_approval.api }}"
        hosts: "{{ nodejoin__results }}"
        active: "{{ ansible_play_hosts }}"
        inventory_sources: "{{ ansible_inventory_sources | default([]) }}"
        dropin: "{{ playbook_dir if nodejoin__dropin | bool else '' }}"
      register: nodejoin__joined

    - name: Fail each node that has not joined
      when: inventory_hostname in nodejoin__failures
      vars:
        nodejoin__failures: "{{ nodejoin__joined.failures | default(nodejoin_approval.failures) }}"
      ansible.builtin.fail:
        msg: "{{ nodejoin__failures[inventory_hostname] }}"
