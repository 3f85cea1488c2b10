---
# What preflight.yml reads from an inventory, beyond inventory.yml. A value that is used for each host goes by
# group_names: old Ansible walks every host each time `groups` is read.

nodejoin__checked_hosts: >-
  {{ nodejoin_hosts | default(nodejoin__nodes + groups.etcd | default([]) + groups.new_etcd | default([]) + groups.lb | default([])) }}

nodejoin__guessed_platform: >-
  {{ 'openshift4' if openshift_kubeconfig_path is defined else
     'kubernetes' if 'kube_control_plane' in groups or 'kube-master' in groups else
     'openshift3' if 'OSEv3' in groups or openshift_deployment_type is defined or 'masters' in groups and 'nodes' in groups else
     'auto' }}

nodejoin__roles: >-
  {{ nodejoin_roles | default(
       (['master'] if group_names | intersect(['masters', 'new_masters', 'kube_control_plane', 'kube-master']) | list else [])
       + (['etcd'] if group_names | intersect(['etcd', 'new_etcd']) | list else [])
       + (['node'] if group_names | intersect(['nodes', 'new_nodes', 'workers', 'new_workers', 'kube_node', 'kube-node']) | list else [])
       + (['lb'] if 'lb' in group_names else [])
       or ['node']) }}

# Names as short as `ip` are kubespray's only in a kubespray inventory.
nodejoin__kubespray_vars: >-
  {{ {'ip': ip | default(''), 'domain': dns_domain | default(cluster_name | default('')),
      'proxy': https_proxy | default(''), 'no_proxy': no_proxy | default(''), 'generated': no_proxy is not defined,
      'lb': loadbalancer_apiserver | default({})}
     if nodejoin__platform == 'kubernetes' else
     {'ip': '', 'domain': '', 'proxy': '', 'no_proxy': '', 'generated': true, 'lb': {} } }}

nodejoin__host: "{{ (nodejoin__master_check if 'master' in nodejoin__roles else nodejoin__check).host | default({}) }}"

# These two walk every host, so only masters and run_once tasks read them.
nodejoin__all_targets: >-
  {{ ansible_play_hosts | map('extract', hostvars, 'nodejoin__listener') | selectattr('targets', 'defined')
     | map(attribute='targets') | list | flatten }}

# Masters that --limit left out are listed too, to be reported as not checked.
nodejoin__results: >-
  {%- set all = [] -%}
  {%- for name in ansible_play_hosts_all + nodejoin__masters | difference(ansible_play_hosts_all) | list -%}
  {%- set host = hostvars[name] -%}
  {%- set _ = all.append({'label': name, 'results': [
        host.nodejoin__first_check | default({}), host.nodejoin__check | default({}), host.nodejoin__master_check | default({}),
        host.nodejoin__listener | default({}), host.nodejoin__paths | default({}), host.nodejoin__stopped | default({})]}) -%}
  {%- endfor -%}
  {{ all | to_json }}
