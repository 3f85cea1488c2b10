---
- name: Run a module in the background
  hosts: all
  gather_facts: false
  become: true
  tasks:
    - name: Store a fact
      nodejoin.openshift.openshift_facts:
        local_facts:
          background: finished
      async: 120
      poll: 1
      register: job

    - name: It was a job, and its result came back
      ansible.builtin.assert:
        that:
          - job.ansible_job_id is defined
          - job.ansible_facts.openshift.common.background == 'finished'
