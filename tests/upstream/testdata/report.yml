---
- name: Save what openshift-ansible's playbooks have concluded
  hosts: nodes
  gather_facts: false
  tasks:
    - name: Write it on the host # noqa: fqcn[action-core]
      copy:
        dest: /root/report.json
        mode: "0600"
        content: "{{ report | to_json }}"
      vars:
        report:
          openshift: "{{ openshift }}"
          facts_version: "{{ nodejoin_version | default('') }}"
          approval: "{{ node_bootstrap_csr_approve | default({}) }}"
