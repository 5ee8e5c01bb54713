apiVersion: v2
name: hostplane
description: Kubernetes control planes as pods of a management cluster
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
keywords: [hosted-control-planes, hypershift, cluster-api]
