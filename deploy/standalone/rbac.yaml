apiVersion: v1
kind: ServiceAccount
metadata:
  name: control-plane-operator
---
# The operator can delete no volume claim, and no workload but the ignition server.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: control-plane-operator
rules:
  - apiGroups: [hypershift.openshift.io]
    resources: [hostedcontrolplanes]
    verbs: [get, list, watch, patch]
  - apiGroups: [hypershift.openshift.io]
    resources: [hostedcontrolplanes/finalizers]
    verbs: [update]
  - apiGroups: [hypershift.openshift.io]
    resources: [controlplanecomponents]
    verbs: [list, watch, create, delete]
  - apiGroups: [hypershift.openshift.io]
    resources: [hostedcontrolplanes/status, controlplanecomponents/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [secrets, configmaps, services, serviceaccounts]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, create, delete]
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [list, create, patch]
  - apiGroups: [apps]
    resources: [deployments, statefulsets]
    verbs: [get, list, watch, create, patch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [apps]
    resources: [deployments]
    resourceNames: [ignition-server]
    verbs: [delete]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles, rolebindings]
    verbs: [get, list, watch, create, patch, delete]
  # Handed on to hosted-cluster-config-operator.
  - apiGroups: [cluster.x-k8s.io]
    resources: [machines]
    verbs: [get, list, watch]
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
  # A Gateway in another namespace needs the same right there.
  - apiGroups: [gateway.networking.k8s.io]
    resources: [gateways]
    verbs: [get]
  - apiGroups: [monitoring.coreos.com, monitoring.rhobs]
    resources: [servicemonitors]
    verbs: [get, list, watch, create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: control-plane-operator
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: control-plane-operator
subjects:
  - kind: ServiceAccount
    name: control-plane-operator
