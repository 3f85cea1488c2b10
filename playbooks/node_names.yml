---
- name: Predict node names
  hosts: "{{ nodejoin__nodes }}"
  gather_facts: false
  vars_files:
    - vars/inventory.yml
  tasks:
    - name: Predict and show the names
      ansible.builtin.import_tasks: tasks/predict_names.yml
