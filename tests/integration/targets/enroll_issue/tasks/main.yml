---
- name: Judge an answer that is no request
  nodejoin.openshift.enroll_issue:
    kubeconfig: "{{ lab_kubeconfig }}"
    hosts:
      - host: garbled
        request: Permission denied
      - host: unreachable
  check_mode: true
  register: issued
  ignore_errors: true

- name: That host is refused, and the other is only listed
  ansible.builtin.assert:
    that:
      - issued is failed and issued is not changed
      - issued.findings[0].id == 'enroll.bad_request'
      - "issued.plans == {'garbled': 'refused'}"
