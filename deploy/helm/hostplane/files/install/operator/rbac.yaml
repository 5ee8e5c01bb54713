apiVersion: v1
kind: ServiceAccount
metadata:
  name: operator
---
# Whoever has this can read every Secret and run pods in every namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: hostplane-operator
rules:
  - apiGroups: [hypershift.openshift.io]
    resources: [hostedclusters]
    verbs: [get, list, watch, patch]
  - apiGroups: [hypershift.openshift.io]
    resources: [hostedcontrolplanes, controlplanecomponents, nodepools]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [hypershift.openshift.io]
    resources: [hostedclusters/status, hostedcontrolplanes/status, controlplanecomponents/status, nodepools/status]
    verbs: [update, patch]
  - apiGroups: [hypershift.openshift.io]
    resources: [hostedclusters/finalizers, hostedcontrolplanes/finalizers, nodepools/finalizers]
    verbs: [update]
  - apiGroups: [""]
    resources: [namespaces, secrets, configmaps, services, serviceaccounts]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [pods, persistentvolumeclaims]
    verbs: [get, list, watch]
  # For the trial of a new etcd, and for a member that its StatefulSet never gets to replace.
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, delete]
  # A restore works in etcd's pods.
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [get, create]
  - apiGroups: [hostplane.dev]
    resources: [controlplanerestores]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [hostplane.dev]
    resources: [controlplanerestores/status]
    verbs: [update]
  - apiGroups: [hostplane.dev]
    resources: [clusterupgrades]
    verbs: [get, list, watch, delete]
  - apiGroups: [hostplane.dev]
    resources: [clusterupgrades/status]
    verbs: [patch]
  # For the backup before an upgrade.
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, create]
  - apiGroups: [""]
    resources: [events]
    verbs: [list, create, patch]
  - apiGroups: [apps]
    resources: [deployments, statefulsets]
    verbs: [get, list, watch, create, patch]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [delete]
  # For larger volumes of etcd.
  - apiGroups: [apps]
    resources: [statefulsets]
    resourceNames: [etcd]
    verbs: [delete]
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    resourceNames: [data-etcd-0, data-etcd-1, data-etcd-2]
    verbs: [patch, delete]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses]
    verbs: [get]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [batch]
    resources: [cronjobs]
    verbs: [get, list, watch, create, patch, delete]
  # Both are optional: without them, there are no autoscalers, and three zones are assumed.
  - apiGroups: [autoscaling.k8s.io]
    resources: [verticalpodautoscalers]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles, rolebindings]
    verbs: [get, list, watch, create, patch, delete]
  # OpenShift's operator needs rights in its namespace that this one has no use for.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles]
    resourceNames: [control-plane-operator]
    verbs: [escalate, bind]
  # To see whether HyperShift has given a cluster's control-plane-pki-operator its rights.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterrolebindings]
    verbs: [get]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update]
  - apiGroups: [route.openshift.io]
    resources: [routes]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [route.openshift.io]
    resources: [routes/custom-host]
    verbs: [create, update]
  - apiGroups: [gateway.networking.k8s.io]
    resources: [tlsroutes]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [gateway.networking.k8s.io]
    resources: [gateways]
    verbs: [get]
  - apiGroups: [monitoring.coreos.com, monitoring.rhobs]
    resources: [servicemonitors]
    verbs: [get, list, watch, create, patch]
  - apiGroups: [cluster.x-k8s.io, infrastructure.cluster.x-k8s.io, capi-provider.agent-install.openshift.io]
    resources: ["*"]
    verbs: [get, list, watch, create, patch, delete]
  # To label each with its namespace.
  - apiGroups: [agent-install.openshift.io]
    resources: [agents]
    verbs: [list, watch, patch]
  # It passes on to a HostedControlPlane what was admitted for the HostedCluster.
  - apiGroups: [admission.hostplane.dev]
    resources: [privileges]
    verbs: [use]
  # The boot images of KubeVirt and OpenStack pools.
  - apiGroups: [cdi.kubevirt.io]
    resources: [datavolumes]
    verbs: [get, list, watch, create, delete]
  - apiGroups: [openstack.k-orc.cloud]
    resources: [images]
    verbs: [get, list, watch, create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: hostplane-operator
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: hostplane-operator
subjects:
  - kind: ServiceAccount
    name: operator
    namespace: hostplane
---
# Lets Cluster API, where it is installed, take a HostedControlPlane as a Cluster's control plane.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: hostplane-cluster-api
  labels:
    cluster.x-k8s.io/aggregate-to-manager: "true"
rules:
  - apiGroups: [hypershift.openshift.io]
    resources: [hostedcontrolplanes]
    verbs: [get, list, watch, update, patch, delete]
