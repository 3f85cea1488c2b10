---
# Generated from the Go source by `make docs`. Do not edit.
argument_specs:
  main:
    author: The nodejoin maintainers
    description:
      - Take nodes out of the cluster.
      - It works on those hosts of the play that have the role master or node.
      - It leaves its verdict in C(nodejoin_result), and then fails each host that has a fault.
      - The play needs the strategy C(linear).
    options:
      nodejoin_accept_loss:
        description:
          - 'What may be lost: some of C(pods), C(volumes) and C(kubelets).'
          - It has one value for the whole cluster.
        type: list
      nodejoin_api_host:
        description:
          - The host that talks to the API.
          - The default is the first master whose credential works, or else the controller.
          - It has one value for the whole cluster.
        type: str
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
      nodejoin_context:
        description:
          - The kubeconfig's context.
          - The default is the current one.
          - It has one value for the whole cluster.
        type: str
      nodejoin_hosts:
        description:
          - The hosts to work on, whatever their groups.
          - Give it with C(-e).
          - The default is the hosts whose roles the job works on.
          - It has one value for the whole cluster.
        type: list
      nodejoin_kubeconfig:
        description:
          - A kubeconfig on the host that talks to the API.
          - Where masters ask about their own pods, each reads it on its own disk.
          - The default is C(openshift_kubeconfig_path), then the usual places.
          - It has one value for the whole cluster.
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
      nodejoin_report_file:
        description:
          - Where on the controller to write the report as JSON.
          - It has one value for the whole cluster.
        type: str
      nodejoin_retire:
        description:
          - The hosts of the inventory to retire, or Nodes that it no longer has.
          - It takes no group or pattern.
          - Never keep it in the inventory.
          - It has one value for the whole cluster.
        type: list
      nodejoin_roles:
        description:
          - 'The host''s roles: some of C(master), C(node), C(etcd) and C(lb).'
          - An empty list leaves it out.
          - The default is those that its groups give.
        type: list
      nodejoin_timeout:
        description:
          - Seconds for each wait.
          - Those for a change by C(enroll), C(repair) or C(retire) last at least 30.
          - The default is 300, or 360 for C(wait_control_plane).
          - It has one value for the whole cluster.
        type: int
    short_description: Take nodes out of the cluster
    version_added: 2.0.0
