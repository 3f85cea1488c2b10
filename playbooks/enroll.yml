---
- name: Enroll nodes
  hosts: "{{ nodejoin__nodes }}"
  gather_facts: false
  vars_files:
    - vars/inventory.yml
  tasks:
    - name: Load the action plugin
      ansible.builtin.import_tasks: tasks/load_plugin.yml

    - name: Make the keys and requests that each host needs
      nodejoin.openshift.enroll_request:
        _variables: "{{ nodejoin__variables + ['ansible_host', 'nodejoin_serving_certificates'] }}"
        _flags: "{{ nodejoin__flags }}"
      register: nodejoin__request

    - name: Prepare the controller, if it is to talk to the API
      ansible.builtin.import_tasks: tasks/controller.yml

    - name: Judge the requests, and have the cluster sign those that pass # noqa: run-once[task]
      run_once: true
      delegate_to: "{{ nodejoin__api_host }}"
      nodejoin.openshift.enroll_issue:
        # Hosts outside the play are listed too, so that no other gets their names.
        results: >-
          {%- set all = [] -%}
          {%- for name in (ansible_play_hosts_all + nodejoin__masters + nodejoin__workers) | unique -%}
          {%-   set result = hostvars[name].nodejoin__request | default({}) if name in ansible_play_hosts_all else {} -%}
          {%-   set _ = all.append({'name': name, 'result': result}) -%}
          {%- endfor -%}
          {{ all | to_json }}
        controller_kubeconfig: "{{ nodejoin__controller_kubeconfig }}"
      register: nodejoin_enrollment
      # A failure here would fail every host. One that is refused fails below.
      failed_when: nodejoin_enrollment.grants is not defined

    - name: Install them where no kubelet works yet
      when: inventory_hostname in nodejoin_enrollment.grants and inventory_hostname not in nodejoin_enrollment.working
      nodejoin.openshift.enroll_install: &install
        grant: "{{ nodejoin_enrollment.grants[inventory_hostname] }}"
        timeout: "{{ nodejoin_timeout | default('') }}"
        kubeadm_ignore_preflight_errors: "{{ nodejoin_kubeadm_ignore_preflight_errors | default([]) }}"
        halted_by: "{{ groups.nodejoin__not_back | default(['']) | first }}"

    - name: Queue the kubelets that work # noqa: run-once[task]
      run_once: true
      ansible.builtin.add_host:
        name: "{{ item }}"
        groups: nodejoin__working
      loop: "{{ nodejoin_enrollment.working }}"
      changed_when: false

- name: Restart the kubelets that work, one and then a few at a time
  hosts: "{{ 'nodejoin__working' if groups.nodejoin__working is defined else '!all' }}"
  serial: [1, "{{ nodejoin_restart_batch | default(3) }}"]
  gather_facts: false
  tasks:
    # A batch in which every host failed would end the playbook, so these hosts fail in the next play.
    - name: Install the certificates, and wait for the kubelet to come back
      nodejoin.openshift.enroll_install: *install
      register: nodejoin__restart
      failed_when: false

    - name: Stop the restarts after a failure
      when: nodejoin__restart.findings | default(['unknown']) | length > 0
      ansible.builtin.group_by:
        key: nodejoin__not_back
      changed_when: false

- name: Fail the hosts that did not get their certificates
  hosts: "{{ nodejoin__nodes if groups.nodejoin__not_back is defined else '!all' }}"
  gather_facts: false
  vars_files:
    - vars/inventory.yml
  tasks:
    - name: Fail each with its cause
      when: "'nodejoin__not_back' in group_names"
      ansible.builtin.fail:
        msg: "{{ nodejoin__restart.msg }}"

- name: Verify the nodes through the API server
  when: not ansible_check_mode
  vars:
    # The hosts that have failed above have been explained there.
    nodejoin__reported: >-
      {%- set names = [] -%}
      {%- for name in ansible_play_hosts_all if hostvars[name].nodejoin__first is defined -%}{%- set _ = names.append(name) -%}{%- endfor -%}
      {{ names }}
  ansible.builtin.import_playbook: join.yml
