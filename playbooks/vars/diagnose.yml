---
# What OpenShift 3's installer waits for. A cluster that lacks one of them is not at fault.
nodejoin__usual_daemonsets:
  - {namespace: openshift-node, name: sync, node_annotation: node.openshift.io/md5sum, optional: true}
  - {namespace: openshift-sdn, name: sdn, optional: true}
nodejoin__usual_services:
  - {url: "https://apiserver.kube-service-catalog.svc/healthz", optional: true}

nodejoin__api_answers: "{{ nodejoin_approval.nodes | default({}) | length > 0 and 'unknown' not in nodejoin_approval.nodes.values() }}"
nodejoin__state: "{{ (nodejoin_approval.nodes | default({})).get(ansible_facts.nodejoin_node.name | lower, 'unknown') }}"

# A master's control plane comes first, since its kubelet cannot join without one. A result with no findings is a module's own error.
nodejoin__cause: >-
  {%- if nodejoin__control_plane is not skipped
         and (nodejoin__control_plane.findings is not defined or 'error' in nodejoin__control_plane.findings | map(attribute='severity') | list) -%}
  {{ nodejoin__control_plane.msg }}
  {%- elif nodejoin__kubelet.cause is not defined -%}
  {{ nodejoin__kubelet.msg }}
  {%- elif nodejoin__kubelet.cause -%}
  {{ nodejoin__kubelet.cause }}
  {%- elif nodejoin__state == 'approvable' -%}
  {{ ansible_facts.nodejoin_node.name }} has an acceptable certificate request that nothing has approved. Run join.yml.
  {%- else -%}
  {{ '' }}
  {%- endif -%}

# From ansible-core 2.19 on, a template that prints nothing is None, so each of these prints at least an empty string.
nodejoin__cluster_causes: |
  {{ '' -}}
  {% if not nodejoin__api_answers | bool %}
  {{ nodejoin_approval.msg }}
  {% endif %}
  {% for look in nodejoin__daemonsets.results + nodejoin__services.results if look.msg is defined %}
  {%   set ids = look.findings | default([]) | map(attribute='id') | list %}
  {%   if look.findings is not defined or ids and not (look.item.optional | default(false) and ids[0] in ['daemonset.missing', 'service.missing']) %}
  {{ look.msg }}
  {%   endif %}
  {% endfor %}

nodejoin__report: |
  {% for host in ansible_play_hosts %}
  == {{ host }}
  {%   for look in [hostvars[host].nodejoin__control_plane, hostvars[host].nodejoin__kubelet] if look.msg is defined %}
  {{ look.report | default([look.msg]) | join(nodejoin__newline) }}
  {%   endfor %}
  {% endfor %}
  == the cluster
  {% if nodejoin__api_answers | bool %}
  {{ nodejoin_approval.msg }}
  {% endif %}
  {{ nodejoin__cluster_causes | trim }}
nodejoin__newline: "\n"
