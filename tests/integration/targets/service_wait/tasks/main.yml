---
- name: Share the connection through the action group
  module_defaults:
    group/nodejoin.openshift.api:
      kubeconfig: "{{ lab_kubeconfig }}"
  block:
    - name: Wait for a check that passes
      nodejoin.openshift.service_wait:
        url: "{{ lab_service_url }}/healthz"
        service: "{{ lab_namespace }}/catalog"
        timeout: 60
      register: healthy

    - name: Look at one that fails, in check mode
      nodejoin.openshift.service_wait:
        url: "{{ lab_service_url }}/readyz"
        service: "{{ lab_namespace }}/catalog"
      check_mode: true
      register: unhealthy
      ignore_errors: true

- name: Both the URL and its endpoint were asked
  ansible.builtin.assert:
    that:
      - healthy is not changed
      - healthy.endpoints.values() | list == ['ready', 'ready']
      - unhealthy is failed and '[-]etcd failed' in unhealthy.msg
