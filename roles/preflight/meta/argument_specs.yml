---
# Generated from the Go source by `make docs`. Do not edit.
argument_specs:
  main:
    author: The nodejoin maintainers
    description:
      - Find what would stop an install.
      - It works on those hosts of the play that have the role master or node or etcd or lb.
      - It leaves its verdict in C(nodejoin_result), and then fails each host that has a fault.
      - The play needs the strategy C(linear).
    options:
      nodejoin_api_host:
        description:
          - The host that talks to the API.
          - The default is the first master whose credential works, or else the controller.
          - It has one value for the whole cluster.
        type: str
      nodejoin_api_name:
        description:
          - The name or IP by which nodes reach the API.
          - The default is C(openshift_master_cluster_hostname) or C(loadbalancer_apiserver.address).
        type: str
      nodejoin_api_port:
        description:
          - The API server's port.
          - The default is C(openshift_master_api_port) or C(kube_apiserver_port).
        type: int
      nodejoin_ca_hash:
        description:
          - 'The hash that the cluster''s CA must have: C(sha256:) and 64 hex digits, as kubeadm prints it.'
          - It has one value for the whole cluster.
        type: str
      nodejoin_cache:
        default: true
        description:
          - Whether to keep the binary on the host.
        type: bool
      nodejoin_check_ports:
        default: true
        description:
          - Whether to test the paths between hosts.
        type: bool
      nodejoin_cloud_provider:
        description:
          - 'The kubelet''s cloud provider: C(aws), C(azure), C(gce), C(openstack), C(vsphere), C(external) or C(none).'
          - Without one, no metadata is read.
          - The default is C(openshift_cloudprovider_kind), or kubespray's C(cloud_provider).
        type: str
      nodejoin_cluster_domain:
        description:
          - The cluster's DNS domain.
          - The default is kubespray's C(dns_domain) or C(cluster_name), then C(cluster.local).
        type: str
      nodejoin_context:
        description:
          - The kubeconfig's context.
          - The default is the current one.
          - It has one value for the whole cluster.
        type: str
      nodejoin_cri_socket:
        description:
          - The runtime of a new host.
          - It is needed if the host has several.
          - The default is the one socket that speaks CRI.
        type: str
      nodejoin_fail_on:
        default: error
        description:
          - The least severity that fails a host.
          - C(warning) includes what could not be checked.
          - C(never) fails none, unless the whole run is refused.
          - It has one value for the whole cluster.
        type: str
      nodejoin_hosts:
        description:
          - The hosts to work on, whatever their groups.
          - Give it with C(-e).
          - The default is the hosts whose roles the job works on.
          - It has one value for the whole cluster.
        type: list
      nodejoin_ignore:
        description:
          - The ids of findings to leave out, which C(repair) then does not mend.
          - No refusal can be ignored.
        type: list
      nodejoin_installer_release:
        description:
          - The release of openshift-ansible.
          - Only the drop-in reads it.
          - The default is C(openshift_release).
          - It has one value for the whole cluster.
        type: str
      nodejoin_kubeadm_ignore_preflight_errors:
        description:
          - Checks of C(kubeadm join) that may fail, such as C([Swap]).
          - With C(SystemVerification), a kernel that kubeadm refuses is not reported.
        type: list
      nodejoin_kubeconfig:
        description:
          - A kubeconfig on the host that talks to the API.
          - Where masters ask about their own pods, each reads it on its own disk.
          - The default is C(openshift_kubeconfig_path), then the usual places.
          - It has one value for the whole cluster.
        type: str
      nodejoin_kubelet_version:
        description:
          - The kubelet's version, which decides the limits of a search list, and whether IMDSv2 will do.
          - The default is C(kube_version), then the installed kubelet's.
        type: str
      nodejoin_listen_seconds:
        description:
          - The longest that a listener lasts.
          - The default is 120, plus 5 for each host.
        type: int
      nodejoin_load_balancer_port:
        description:
          - The port that goes with the API's name.
          - The default is C(loadbalancer_apiserver.port), then the API's port.
        type: int
      nodejoin_metadata_url:
        description:
          - The base URL of the cloud's metadata.
          - The default is the provider's.
        type: str
      nodejoin_name_override:
        description:
          - The kubelet's C(--hostname-override), and so the name under which a new host joins.
          - The default is C(openshift_kubelet_name_override) or C(kube_override_hostname), and on kubespray outside AWS the inventory name.
        type: str
      nodejoin_names:
        description:
          - More names that must resolve, each a name or C({name, addresses}).
        type: list
      nodejoin_network_plugin:
        description:
          - 'The network plugin: C(flannel), C(calico), C(cilium), C(openshift-sdn) or C(ovn-kubernetes).'
          - The default is C(kube_network_plugin), openshift-ansible's choice, then the hosts' CNI settings.
          - It has one value for the whole cluster.
        type: str
      nodejoin_node_ip:
        description:
          - The address of the kubelet and etcd, or one of each family.
          - A new host gets it as C(--node-ip).
          - The default is kubespray's C(ip), for the checks also C(openshift_ip) or C(etcd_ip), then the kubelet's choice.
        type: list
      nodejoin_platform:
        description:
          - 'The platform: C(openshift3), C(openshift4), C(kubernetes) or C(auto).'
          - The default is what the inventory and the hosts show.
          - It has one value for the whole cluster.
        type: str
      nodejoin_pod_network:
        description:
          - The pod network, or a list of them.
          - The default is C(kube_pods_subnet) or C(osm_cluster_network_cidr), then the live cluster's.
          - It has one value for the whole cluster.
        type: list
      nodejoin_port_timeout:
        default: 4
        description:
          - Seconds to wait for a port.
        type: int
      nodejoin_public_names:
        description:
          - Names that should resolve.
          - The default is C(openshift_master_cluster_public_hostname), and C(*.) before C(openshift_master_default_subdomain).
        type: list
      nodejoin_report_file:
        description:
          - Where on the controller to write the report as JSON.
          - It has one value for the whole cluster.
        type: str
      nodejoin_resolv_conf:
        description:
          - The file that pods inherit their DNS settings from.
          - The default is C(kube_resolv_conf), then the kubelet's setting.
        type: str
      nodejoin_roles:
        description:
          - 'The host''s roles: some of C(master), C(node), C(etcd) and C(lb).'
          - An empty list leaves it out.
          - The default is those that its groups give.
        type: list
      nodejoin_service_network:
        description:
          - The service network, or a list of them.
          - The default is C(kube_service_addresses) or C(openshift_portal_net), then the live cluster's.
          - It has one value for the whole cluster.
        type: list
      nodejoin_snapshot_file:
        description:
          - Where on the controller to save what the run saw.
          - It has one value for the whole cluster.
        type: str
    short_description: Find what would stop an install
    version_added: 2.0.0
