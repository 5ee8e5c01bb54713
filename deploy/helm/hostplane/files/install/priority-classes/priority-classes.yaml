# The names and values are HyperShift's, because a value cannot be changed once either has set it.
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: hypershift-etcd
value: 100002000
description: etcd of a hosted cluster. Evicted last.
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: hypershift-api-critical
value: 100001000
description: What answers a hosted cluster's API requests.
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: hypershift-control-plane
value: 100000000
description: The rest of a hosted control plane.
