---
# The playbooks only carry an inventory's variables to internal/inventory, which interprets them. This file holds what
# Ansible itself must know: which hosts to play, where to run a task, and what to carry.
# These would override a user's variables of the same names, so they all start with nodejoin__.

# True in the drop-in's copy of this file.
nodejoin__dropin: false

nodejoin__variables: [
  inventory_hostname, group_names, nodejoin_api_host, nodejoin_api_name, nodejoin_api_port, nodejoin_check_ports,
  nodejoin_cloud_provider, nodejoin_cluster_domain, nodejoin_context, nodejoin_daemonsets, nodejoin_extra_requestors,
  nodejoin_extra_sans, nodejoin_fail_fast, nodejoin_fail_on, nodejoin_ignore, nodejoin_installer_release,
  nodejoin_kubeadm_ignore_preflight_errors, nodejoin_kubeconfig, nodejoin_kubelet_version, nodejoin_listen_seconds, nodejoin_load_balancer_port,
  nodejoin_manifests_dir, nodejoin_metadata_url, nodejoin_name_override, nodejoin_names, nodejoin_network_plugin,
  nodejoin_node_ip, nodejoin_node_name, nodejoin_platform, nodejoin_pod_network, nodejoin_port_timeout,
  nodejoin_public_names, nodejoin_rejoin, nodejoin_report_file, nodejoin_resolv_conf, nodejoin_roles,
  nodejoin_service_network, nodejoin_services, nodejoin_snapshot_file, nodejoin_timeout, nodejoin_trust_node_status,
  nodejoin_verify_kubelet, nodejoin_wait_ready, nodejoin_warn_days,
  etcd_client_port, etcd_ip, etcd_peer_port, openshift_cloudprovider_kind,
  openshift_deployment_type, openshift_generate_no_proxy_hosts, openshift_ip, openshift_kubeconfig_path,
  openshift_kubelet_name_override, openshift_master_api_port, openshift_master_cluster_hostname,
  openshift_master_cluster_public_hostname, openshift_master_default_subdomain, openshift_no_proxy,
  openshift_node_group_name, openshift_portal_net, openshift_release, openshift_use_calico, openshift_use_flannel,
  openshift_use_openshift_sdn, osm_cluster_network_cidr, access_ip, cloud_provider, cluster_name, dns_domain, ip,
  kube_apiserver_port, kube_network_plugin, kube_override_hostname, kube_pods_subnet, kube_resolv_conf,
  kube_service_addresses, kube_version, loadbalancer_apiserver, no_proxy
]
# Of these, only whether they are set leaves the controller, since they can hold a password.
nodejoin__flags: [https_proxy, openshift_https_proxy]

nodejoin__masters: >-
  {{ (groups.masters | default([]) + groups.kube_control_plane | default([]) + groups['kube-master'] | default([])
      + groups.new_masters | default([])) | unique | list }}
nodejoin__workers: >-
  {{ groups.nodes | default([]) + groups.new_nodes | default([]) + groups.workers | default([]) + groups.new_workers | default([])
     + groups.kube_node | default([]) + groups['kube-node'] | default([]) }}
nodejoin__servers: "{{ groups.etcd | default([]) + groups.new_etcd | default([]) + groups.lb | default([]) }}"

# The hosts that run a kubelet. With none of the groups above it is every host, and with no inventory this one.
nodejoin__nodes: >-
  {{ nodejoin_hosts | default((nodejoin__masters + nodejoin__workers) | unique | list or groups.all or ['localhost']) }}

# The host that talks to the API: the first master that is still in the play, else the first master, else the controller.
# OpenShift 4's inventory has no masters, and names a kubeconfig on the controller.
# It is a loop because RHEL 7's Jinja has no `in` test, and `intersect` loses the order.
nodejoin__api_hosts: >-
  {% for master in nodejoin__masters if master in ansible_play_hosts %}{{ master }} {% endfor -%}
  {{ (nodejoin__masters + ['localhost' if 'localhost' in ansible_play_hosts else 'nodejoin-controller']) | first }}
nodejoin__api_host: >-
  {{ nodejoin_api_host | default('nodejoin-controller' if openshift_kubeconfig_path is defined else (nodejoin__api_hosts | string).split() | first) }}
nodejoin__controller_kubeconfig: >-
  {{ openshift_kubeconfig_path | expanduser | realpath if openshift_kubeconfig_path | default('') else '' }}

# The host that judges when the API is not needed: one that has run the binary already, and a master if possible.
nodejoin__judges: >-
  {% for name in (nodejoin__masters + ansible_play_hosts)[:8] if name in ansible_play_hosts and hostvars[name].nodejoin__first.snapshot is defined -%}
  {{ name }} {% endfor %}{{ inventory_hostname }}
nodejoin__judge: "{{ (nodejoin__judges | string).split() | first }}"

# What host_snapshot returned on each host, in the rounds that the task lists as nodejoin__rounds.
nodejoin__results: >-
  {%- set all = [] -%}
  {%- set rounds = nodejoin__rounds | default(['nodejoin__first']) -%}
  {%- for name in nodejoin__reported | default(ansible_play_hosts_all) -%}
  {%-   set host = hostvars[name] -%}
  {%-   set results = [] -%}
  {%-   for round in rounds -%}{%- set _ = results.append(host[round] | default({})) -%}{%- endfor -%}
  {%-   set _ = all.append({'name': name, 'results': results}) -%}
  {%- endfor -%}
  {{ all | to_json }}
