---
# Generated from the Go source by `make docs`. Do not edit.
argument_specs:
  main:
    author: The nodejoin maintainers
    description:
      - Mend what is proven safe to mend, and say what is left.
      - It works on those hosts of the play that have the role master or node or etcd.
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
      nodejoin_daemonsets:
        description:
          - The DaemonSets to look at, each as C({namespace, name, node_annotation}).
          - 'One with C(optional: true) need not exist.'
          - The default is OpenShift 3's C(sync) and C(sdn), if they exist.
          - It has one value for the whole cluster.
        type: list
      nodejoin_extra_requestors:
        description:
          - More users that may bootstrap this node.
          - Write a group as C(group:NAME).
        type: list
      nodejoin_extra_sans:
        description:
          - More names and IPs that this node's serving certificate may hold.
        type: list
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
      nodejoin_load_balancer_port:
        description:
          - The port that goes with the API's name.
          - The default is C(loadbalancer_apiserver.port), then the API's port.
        type: int
      nodejoin_manifests_dir:
        description:
          - The folder of a master's static pods.
          - The default is the kubelet's.
        type: str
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
      nodejoin_restart_batch:
        default: 3
        description:
          - How many working kubelets restart at once, after a first one alone.
          - It has one value for the whole cluster.
        type: int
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
      nodejoin_services:
        description:
          - Health checks to ask, each as C({url, service}).
          - 'One with C(optional: true) need not exist.'
          - The default is OpenShift 3's service catalog, if it exists.
          - It has one value for the whole cluster.
        type: list
      nodejoin_snapshot_file:
        description:
          - Where on the controller to save what the run saw.
          - It has one value for the whole cluster.
        type: str
      nodejoin_timeout:
        description:
          - Seconds for each wait.
          - Those for a change by C(enroll), C(repair) or C(retire) last at least 30.
          - The default is 300, or 360 for C(wait_control_plane).
          - It has one value for the whole cluster.
        type: int
      nodejoin_trust_node_status:
        description:
          - Whether the addresses in the Node's status vouch for its serving certificate.
          - The default is whether the inventory or the kubelet has a cloud provider.
        type: bool
      nodejoin_verify_kubelet:
        default: true
        description:
          - Whether the kubelet must answer through the API server.
        type: bool
      nodejoin_warn_days:
        default: 30
        description:
          - A certificate that ends within this many days is warned of, unless rotation will handle it.
          - C(repair) renews the control plane's.
          - It has one value for the whole cluster.
        type: int
    short_description: Mend what is proven safe to mend, and say what is left
    version_added: 2.0.0
