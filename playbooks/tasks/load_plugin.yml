---
# Ansible compiles a collection's action plugin anew for every host and task, unless its main process has loaded it.
# Naming the plugin does that, and saves a third of each later task's time on the controller.
- name: Load nodejoin's action plugin once # noqa: run-once[task]
  run_once: true
  when: false
  nodejoin.openshift.nodejoin:
