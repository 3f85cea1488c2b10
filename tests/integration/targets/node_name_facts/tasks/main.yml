---
- name: Predict the name in check mode
  nodejoin.openshift.node_name_facts:
  check_mode: true
  register: checked

- name: Predict it with an override
  nodejoin.openshift.node_name_facts:
    name_override: " Chosen.Example.COM"
  register: overridden

- name: Predict it on OpenStack
  nodejoin.openshift.node_name_facts:
    cloud_provider: openstack
    metadata_url: "{{ lab_metadata_url }}"

- name: Give a name that Kubernetes would reject
  nodejoin.openshift.node_name_facts:
    name_override: under_score
  register: invalid
  ignore_errors: true

- name: Each follows the naming rule, and none is a change
  ansible.builtin.assert:
    that:
      - checked.ansible_facts.nodejoin_node.name == lab_hostname
      - lab_address in checked.ansible_facts.nodejoin_node.addresses
      - overridden.ansible_facts.nodejoin_node.name == 'chosen.example.com'
      - overridden is not changed
      - nodejoin_node.name == 'nova-instance'
      - invalid is failed and 'under_score' in invalid.msg
