---
# Nodes need the masters' names and masters need every node's, so masters are asked first and again last.
- name: Learn the names of the masters and the load balancer
  when: "'master' in nodejoin__roles or 'lb' in nodejoin__roles"
  nodejoin.openshift.host_check: &check
    inventory_name: "{{ inventory_hostname }}"
    roles: "{{ nodejoin__roles }}"
    platform: "{{ nodejoin__platform }}"
    cloud_provider: "{{ nodejoin__provider }}"
    name_override: "{{ nodejoin__override }}"
    metadata_url: "{{ nodejoin_metadata_url | default('') }}"
    node_ip: "{{ nodejoin_node_ip | default(openshift_ip | default(etcd_ip | default(nodejoin__kubespray_vars.ip))) }}"
    names: "{{ nodejoin_names | default([]) }}"
    api_name: "{{ nodejoin_api_name | default(openshift_master_cluster_hostname | default(nodejoin__kubespray_vars.lb.address | default(''))) }}"
    public_names: >-
      {{ nodejoin_public_names | default(
           ([openshift_master_cluster_public_hostname] if openshift_master_cluster_public_hostname | default('') else [])
           + (['*.' ~ openshift_master_default_subdomain] if openshift_master_default_subdomain | default('') else [])) }}
    api_port: "{{ nodejoin_api_port | default(openshift_master_api_port | default(kube_apiserver_port | default(''))) }}"
    load_balancer_port: "{{ nodejoin_load_balancer_port | default(nodejoin__kubespray_vars.lb.port | default('')) }}"
    etcd_port: "{{ etcd_client_port | default('') }}"
    etcd_peer_port: "{{ etcd_peer_port | default('') }}"
    cluster_domain: "{{ nodejoin_cluster_domain | default(nodejoin__kubespray_vars.domain) }}"
    resolv_conf: "{{ nodejoin_resolv_conf | default(kube_resolv_conf | default('')) }}"
    kubelet_version: "{{ nodejoin_kubelet_version | default(kube_version | default('')) }}"
    # The check only needs to know that there is a proxy, so its password stays on the controller.
    https_proxy: "{{ 'http://proxy.invalid' if openshift_https_proxy | default(nodejoin__kubespray_vars.proxy) else '' }}"
    no_proxy: "{{ [openshift_no_proxy | default(nodejoin__kubespray_vars.no_proxy)] | flatten | join(',') }}"
    no_proxy_generated: "{{ openshift_generate_no_proxy_hosts | default(nodejoin__kubespray_vars.generated) }}"
    peers: "{{ nodejoin__peers }}"
    asked_at: "{{ '%s' | strftime }}"
    ignore: "{{ nodejoin_ignore | default([]) }}"
    fail_on: never
  vars:
    nodejoin__peers: []
  register: nodejoin__first_check
  failed_when: false

- name: Note them # noqa: run-once[task]
  run_once: true
  ansible.builtin.set_fact:
    nodejoin__servers: >-
      {{ ansible_play_hosts | map('extract', hostvars, 'nodejoin__first_check') | selectattr('host', 'defined') | map(attribute='host') | list }}

- name: Check the other hosts
  when: "'master' not in nodejoin__roles"
  nodejoin.openshift.host_check: *check
  vars:
    nodejoin__peers: "{{ nodejoin__servers }}"
  register: nodejoin__check
  failed_when: false

- name: Check the masters, which must resolve every node
  when: "'master' in nodejoin__roles"
  nodejoin.openshift.host_check: *check
  vars:
    nodejoin__peers: >-
      {{ nodejoin__servers
         + ansible_play_hosts | map('extract', hostvars, 'nodejoin__check') | selectattr('host', 'defined') | map(attribute='host') | list }}
  register: nodejoin__master_check
  failed_when: false

- name: Note the time # noqa: run-once[task]
  run_once: true
  ansible.builtin.set_fact:
    nodejoin__collected_at: "{{ '%s' | strftime }}"
