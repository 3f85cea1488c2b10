#!/usr/bin/python
# WANT_JSON
print('{"ansible_facts": {"openshift": {"node": {"nodename": "from-python"}}}}')
