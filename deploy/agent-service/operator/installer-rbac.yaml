# The account of the installer's own pod. Its rights follow from what the installer's controllers declare,
# and were never tried with its image.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: assisted-service
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: hostplane-assisted-service
rules:
  - apiGroups: [agent-install.openshift.io]
    resources: [agents, agentclassifications, infraenvs, nmstateconfigs]
    verbs: &all [get, list, watch, create, update, patch, delete]
  - apiGroups: [agent-install.openshift.io]
    resources: [agents/status, agents/ai-deprovision, agentclassifications/status, agentclassifications/finalizers, infraenvs/status]
    verbs: &report [get, update, patch]
  - apiGroups: [extensions.hive.openshift.io]
    resources: [agentclusterinstalls, agentclusterinstalls/status, agentclusterinstalls/finalizers]
    verbs: *all
  - apiGroups: [hive.openshift.io]
    resources: [clusterdeployments, clusterdeployments/status, clusterdeployments/finalizers, clusterimagesets]
    verbs: *all
  - apiGroups: [metal3.io]
    resources: [preprovisioningimages]
    verbs: *all
  - apiGroups: [metal3.io]
    resources: [baremetalhosts, preprovisioningimages/status]
    verbs: *report
  - apiGroups: [metal3.io]
    resources: [baremetalhosts, provisionings]
    verbs: &read [get, list, watch]
  - apiGroups: [config.openshift.io]
    resources: [apiservers, clusteroperators, clusterversions, dnses, infrastructures, proxies]
    verbs: *read
  - apiGroups: [cluster.open-cluster-management.io]
    resources: [managedclustersets/join]
    verbs: [create]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: *read
  # Pull secrets and kubeconfigs are in the namespace of each InfraEnv and cluster.
  - apiGroups: [""]
    resources: [secrets, configmaps]
    verbs: *all
  - apiGroups: [""]
    resources: [namespaces, nodes]
    verbs: *read
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: hostplane-assisted-service
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: hostplane-assisted-service }
subjects:
  - { kind: ServiceAccount, name: assisted-service }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: hostplane-assisted-service
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: hostplane-assisted-service
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: hostplane-assisted-service }
subjects:
  - { kind: ServiceAccount, name: assisted-service }
