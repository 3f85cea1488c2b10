---
- name: Say why an install is stuck, without waiting or changing anything
  hosts: "{{ nodejoin__nodes }}"
  gather_facts: false
  vars_files:
    - vars/inventory.yml
    - vars/diagnose.yml
  tasks:
    - name: Predict and show the names
      ansible.builtin.import_tasks: tasks/predict_names.yml

    - name: Look at each master's static pods
      when: inventory_hostname in nodejoin__masters
      nodejoin.openshift.control_plane_wait:
        manifests_dir: "{{ nodejoin_manifests_dir | default('') }}"
        kubeconfig: "{{ nodejoin_kubeconfig | default('') }}"
        context: "{{ nodejoin_context | default('') }}"
        metadata_url: "{{ nodejoin_metadata_url | default('') }}"
        timeout: 0
      register: nodejoin__control_plane
      failed_when: false

    - name: Look at the nodes' certificate requests, and approve none # noqa: run-once[task]
      run_once: true
      delegate_to: "{{ nodejoin__api_host }}"
      check_mode: true
      nodejoin.openshift.csr_approve:
        nodes: "{{ ansible_play_hosts | map('extract', hostvars, ['ansible_facts', 'nodejoin_node']) | list }}"
        kubeconfig: "{{ nodejoin__kubeconfig }}"
        context: "{{ nodejoin_context | default('') }}"
        platform: "{{ nodejoin_platform | default('') }}"
        rejoin: "{{ nodejoin_rejoin | default('') }}"
        verify_kubelet: "{{ nodejoin_verify_kubelet | default('') }}"
        trust_node_status: "{{ nodejoin_trust_node_status | default(nodejoin__provider != 'none') }}"
        extra_requestors: "{{ nodejoin_extra_requestors | default([]) }}"
        extra_sans: "{{ nodejoin_extra_sans | default([]) }}"
      register: nodejoin_approval
      changed_when: false
      failed_when: false

    - name: Look at each kubelet
      nodejoin.openshift.kubelet_check:
        node_name: "{{ ansible_facts.nodejoin_node.name }}"
        cluster_findings: "{{ [] if nodejoin__state in ['joined', 'unknown'] else nodejoin_approval.findings }}"
        metadata_url: "{{ nodejoin_metadata_url | default('') }}"
        ignore: "{{ nodejoin_ignore | default([]) }}"
        fail_on: never
      register: nodejoin__kubelet
      failed_when: false

    - name: Look at the DaemonSets # noqa: run-once[task]
      when: nodejoin__api_answers | bool
      run_once: true
      delegate_to: "{{ nodejoin__api_host }}"
      nodejoin.openshift.daemonset_wait:
        namespace: "{{ item.namespace }}"
        name: "{{ item.name }}"
        node_annotation: "{{ item.node_annotation | default('') }}"
        kubeconfig: "{{ nodejoin__kubeconfig }}"
        context: "{{ nodejoin_context | default('') }}"
        timeout: 0
      loop: "{{ nodejoin_daemonsets | default(nodejoin__usual_daemonsets) }}"
      loop_control:
        label: "{{ item.namespace }}/{{ item.name }}"
      register: nodejoin__daemonsets
      failed_when: false

    - name: Look at the services # noqa: run-once[task]
      when: nodejoin__api_answers | bool
      run_once: true
      delegate_to: "{{ nodejoin__api_host }}"
      nodejoin.openshift.service_wait:
        url: "{{ item.url }}"
        service: "{{ item.service | default('') }}"
        kubeconfig: "{{ nodejoin__kubeconfig }}"
        context: "{{ nodejoin_context | default('') }}"
        timeout: 0
      loop: "{{ nodejoin_services | default(nodejoin__usual_services) }}"
      loop_control:
        label: "{{ item.url }}"
      register: nodejoin__services
      failed_when: false

    - name: Show the report # noqa: run-once[task]
      run_once: true
      ansible.builtin.debug:
        msg: "{{ nodejoin__report.splitlines() }}"

    - name: Fail each host that has a cause
      when: nodejoin__cause | length > 0
      ansible.builtin.fail:
        msg: "{{ nodejoin__cause }}"

    - name: Fail with the cluster's causes # noqa: run-once[task]
      when: nodejoin__cluster_causes | trim | length > 0
      run_once: true
      ansible.builtin.fail:
        msg: "{{ nodejoin__cluster_causes | trim }}"
