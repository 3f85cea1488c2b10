---
- name: Join nodes
  hosts: "{{ nodejoin__nodes }}"
  gather_facts: false
  vars_files:
    - vars/inventory.yml
  tasks:
    - name: Predict and show the names
      ansible.builtin.import_tasks: tasks/predict_names.yml

    - name: Approve their certificates and wait for them to join, for at most {{ nodejoin_timeout | default(300) ~ ' s' }} # noqa: run-once[task]
      run_once: true
      delegate_to: "{{ nodejoin__api_host }}"
      nodejoin.openshift.csr_approve:
        nodes: "{{ ansible_play_hosts | map('extract', hostvars, ['ansible_facts', 'nodejoin_node']) | list }}"
        kubeconfig: "{{ nodejoin__kubeconfig }}"
        context: "{{ nodejoin_context | default('') }}"
        platform: "{{ nodejoin_platform | default('') }}"
        timeout: "{{ nodejoin_timeout | default(300) }}"
        fail_fast: "{{ nodejoin_fail_fast | default('') }}"
        rejoin: "{{ nodejoin_rejoin | default('') }}"
        verify_kubelet: "{{ nodejoin_verify_kubelet | default('') }}"
        # Only a cloud provider adds addresses that the host itself does not know.
        trust_node_status: "{{ nodejoin_trust_node_status | default(nodejoin__provider != 'none') }}"
        extra_requestors: "{{ nodejoin_extra_requestors | default([]) }}"
        extra_sans: "{{ nodejoin_extra_sans | default([]) }}"
      register: nodejoin_approval
      # A failure here would fail every host. One that is a single node's is told below, on that node.
      failed_when: not nodejoin_approval.nodes | default({}) or 'unknown' in nodejoin_approval.nodes.values()

    - name: Show the outcome # noqa: run-once[task]
      run_once: true
      ansible.builtin.debug:
        msg: "{{ nodejoin_approval.report }}"

    - name: Explain each node that has not joined
      when: not ansible_check_mode and nodejoin_approval.nodes[ansible_facts.nodejoin_node.name | lower] != 'joined'
      ansible.builtin.include_tasks: tasks/explain_node.yml
