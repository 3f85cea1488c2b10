---
- name: Predict the name that each kubelet registers
  nodejoin.openshift.node_name_facts:
    cloud_provider: "{{ nodejoin__provider }}"
    name_override: "{{ nodejoin__override }}"
    metadata_url: "{{ nodejoin_metadata_url | default('') }}"

- name: Show the names # noqa: run-once[task]
  run_once: true
  ansible.builtin.debug:
    msg: "{{ nodejoin__table.splitlines() }}"
  vars:
    nodejoin__found: "{{ ansible_play_hosts | map('extract', hostvars, ['ansible_facts', 'nodejoin_node']) | list }}"
    nodejoin__table: |
      {% set found = nodejoin__found %}
      {% set left = (ansible_play_hosts_all + ['INVENTORY NAME']) | map('length') | max %}
      {% set middle = (found | map(attribute='name') | list + ['KUBELET NAME']) | map('length') | max %}
      {{ 'INVENTORY NAME'.ljust(left) }}  {{ 'KUBELET NAME'.ljust(middle) }}  SOURCE
      {% for host in ansible_play_hosts %}
      {{ host.ljust(left) }}  {{ found[loop.index0].name.ljust(middle) }}  {{ found[loop.index0].source }}
      {% endfor %}
      {% for host in ansible_play_hosts_all | difference(ansible_play_hosts) | sort %}
      {{ host.ljust(left) }}  {{ '-'.ljust(middle) }}  failed or unreachable: see above
      {% endfor %}
