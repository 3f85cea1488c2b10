---
- name: Look at the kubelet of each node that has not joined
  nodejoin.openshift.kubelet_check:
    node_name: "{{ ansible_facts.nodejoin_node.name }}"
    cluster_findings: "{{ nodejoin_approval.findings }}"
    metadata_url: "{{ nodejoin_metadata_url | default('') }}"
    fail_on: never
  register: nodejoin__kubelet
  failed_when: false

- name: Fail each node that has not joined
  ansible.builtin.fail:
    msg: "{{ nodejoin__kubelet.cause | default('') or nodejoin__seen }}"
  vars:
    # For a node that could not be checked, or that is past the end of a long list of findings.
    nodejoin__name: "{{ ansible_facts.nodejoin_node.name | lower }}"
    nodejoin__seen: >-
      {{ nodejoin__name }} has not joined ({{ nodejoin_approval.nodes[nodejoin__name] }}).
      {% for found in nodejoin_approval.findings if found.subject | default('') == nodejoin__name %}{{ found.summary }} {% endfor -%}
      On the node: {{ nodejoin__kubelet.msg | default('the check gave no result.') }}
