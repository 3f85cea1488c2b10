---
# The pod takes etcd from the machine. Version 3.4 has /health, but neither /livez nor /readyz.
spec:
  containers:
    - name: etcd
      livenessProbe: {httpGet: {path: /health}}
      readinessProbe: {httpGet: {path: /health}}
      startupProbe: {httpGet: {path: /health}}
      volumeMounts: [{name: servers, mountPath: /usr/local/bin, readOnly: true}]
  volumes: [{name: servers, hostPath: {path: /opt/lab/bin}}]
