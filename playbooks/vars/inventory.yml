---
# Reads openshift-ansible's and kubespray's inventories. These would override a user's variables of the same
# names, so they all start with nodejoin__, and the user's own are read through default().

# True in the drop-in's copy of this file.
nodejoin__dropin: false

nodejoin__masters: >-
  {{ (groups.masters | default([]) + groups.kube_control_plane | default([]) + groups['kube-master'] | default([])
      + groups.new_masters | default([])) | unique | list }}
nodejoin__workers: >-
  {{ (groups.nodes | default([]) + groups.new_nodes | default([])
      + groups.workers | default([]) + groups.new_workers | default([])
      + groups.kube_node | default([]) + groups['kube-node'] | default([])) | unique | list }}

# The hosts that run a kubelet. With none of the groups above it is every host, and with no inventory this one.
nodejoin__nodes: >-
  {{ nodejoin_hosts | default((nodejoin__masters + nodejoin__workers) | unique | list or groups.all or ['localhost']) }}

nodejoin__kubespray: >-
  {{ group_names | intersect(['kube_control_plane', 'kube-master', 'kube_node', 'kube-node']) | list | length > 0 }}

# Kubespray's oci is an external provider under another name.
nodejoin__provider: >-
  {{ nodejoin_cloud_provider | default(openshift_cloudprovider_kind | default(
       cloud_provider | default('', true) | replace('oci', 'external') if nodejoin__kubespray | bool else ''))
     | default('none', true) | lower }}

# Kubespray gives the kubelet the inventory name, except on AWS.
nodejoin__override: >-
  {{ nodejoin_name_override | default(openshift_kubelet_name_override | default(kube_override_hostname | default(
       inventory_hostname if nodejoin__kubespray | bool and nodejoin__provider != 'aws' else ''))) }}

# OpenShift 4's inventory has no masters, and names a kubeconfig on the controller.
nodejoin__kubeconfig: "{{ nodejoin_kubeconfig | default(openshift_kubeconfig_path | default('')) }}"

# Where the tasks that talk to the API run: the first master that is still in the play, else the first master,
# else the controller. It is a loop because RHEL 7's Jinja has no `in` test, and `intersect` loses the order.
nodejoin__api_hosts: >-
  {% for master in nodejoin__masters if master in ansible_play_hosts %}{{ master }} {% endfor -%}
  {{ (nodejoin__masters + ['localhost']) | first }}
nodejoin__api_host: >-
  {{ nodejoin_api_host | default('localhost' if openshift_kubeconfig_path is defined else (nodejoin__api_hosts | string).split() | first) }}
