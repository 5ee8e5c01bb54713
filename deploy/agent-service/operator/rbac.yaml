apiVersion: v1
kind: ServiceAccount
metadata:
  name: agent-service-operator
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: agent-service-operator
rules:
  # Becoming the owner of an object that exists takes the right to delete it.
  - apiGroups: [""]
    resources: [configmaps, persistentvolumeclaims, secrets, serviceaccounts, services]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [apps]
    resources: [deployments, statefulsets]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [networking.k8s.io]
    resources: [ingresses, networkpolicies]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [cert-manager.io]
    resources: [certificates, issuers]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [route.openshift.io]
    resources: [routes]
    verbs: [get, list, watch, create, patch, delete]
  # An iPXE Route names its host.
  - apiGroups: [route.openshift.io]
    resources: [routes/custom-host]
    verbs: [create, update]
  - apiGroups: [monitoring.coreos.com]
    resources: [servicemonitors]
    verbs: [get, list, watch, create, patch, delete]
  # To say why a workload is not healthy.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: agent-service-operator
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: agent-service-operator }
subjects:
  - { kind: ServiceAccount, name: agent-service-operator }
---
# It reads no Secret outside its namespace, and writes there only objects of these names and Events.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: hostplane-agent-service-operator
rules:
  - apiGroups: [agent-install.openshift.io]
    resources: [agentserviceconfigs]
    verbs: [list, watch]
  - apiGroups: [agent-install.openshift.io]
    resources: [agentserviceconfigs, agentserviceconfigs/status]
    resourceNames: [agent]
    verbs: [patch]
  - apiGroups: [agent-install.openshift.io]
    resources: [agentserviceconfigs/finalizers]
    resourceNames: [agent]
    verbs: [update]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    verbs: [list, watch]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [agentclusterinstallmutators.admission.agentinstall.openshift.io]
    verbs: [get, create, patch, delete]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations]
    resourceNames:
      - agentclusterinstallvalidators.admission.agentinstall.openshift.io
      - agentvalidators.admission.agentinstall.openshift.io
      - infraenvvalidators.admission.agentinstall.openshift.io
    verbs: [create, patch, delete]
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    resourceNames: [v1.admission.agentinstall.openshift.io]
    verbs: [list, watch, create, patch, delete]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles]
    resourceNames: ["system:openshift:assisted-installer:agentinstalladmission"]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterrolebindings]
    resourceNames: [agentinstalladmission-agentinstall-agentinstalladmission]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [config.openshift.io]
    resources: [apiservers]
    resourceNames: [cluster]
    verbs: [list, watch]
  # To tell the installer which product it came with.
  - apiGroups: [apps]
    resources: [deployments]
    resourceNames: [multiclusterhub-operator, multicluster-engine-operator]
    verbs: [get]
  # What it grants the admission server. Holding these is far less than the verb `escalate`.
  - apiGroups: [""]
    resources: [configmaps, namespaces]
    verbs: [get, list, watch]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations]
    verbs: [get, list, watch]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  - apiGroups: [hive.openshift.io]
    resources: [clusterdeployments]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: hostplane-agent-service-operator
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: hostplane-agent-service-operator }
subjects:
  - { kind: ServiceAccount, name: agent-service-operator }
