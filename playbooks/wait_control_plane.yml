---
- name: Wait for the control plane
  hosts: "{{ nodejoin_hosts | default(nodejoin__masters or nodejoin__nodes) }}"
  gather_facts: false
  vars_files:
    - vars/inventory.yml
  tasks:
    - name: Load the action plugin
      ansible.builtin.import_tasks: tasks/load_plugin.yml

    - name: Wait for each master's static pods to be Ready, for at most {{ nodejoin_timeout | default(360) ~ ' s' }}
      nodejoin.openshift.control_plane_wait:
        node_name: "{{ nodejoin_node_name | default('') }}"
        manifests_dir: "{{ nodejoin_manifests_dir | default('') }}"
        # Each master asks the API itself, so a kubeconfig on the controller is of no use.
        kubeconfig: "{{ nodejoin_kubeconfig | default('') }}"
        context: "{{ nodejoin_context | default('') }}"
        timeout: "{{ nodejoin_timeout | default(360) }}"
        fail_fast: "{{ nodejoin_fail_fast | default('') }}"
        metadata_url: "{{ nodejoin_metadata_url | default('') }}"
      register: nodejoin__control_plane
      # The module has printed its report, so a failure is told below without the rest of the result around it.
      failed_when: nodejoin__control_plane.report is not defined

    - name: Fail each master whose pods are not Ready
      when: nodejoin__errors | length > 0
      vars:
        nodejoin__errors: "{{ nodejoin__control_plane.findings | selectattr('severity', 'match', 'error') | list }}"
      ansible.builtin.fail:
        msg: "{{ nodejoin__errors[0].id }}: {{ nodejoin__errors[0].summary }}"
