# No single deletion destroys a cluster's data. The operator puts the label hostplane.dev/guarded, with the
# cluster's name, on each HostedCluster that it runs and on its control plane's namespace.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: hostplane-guard-clusters
spec:
  matchConstraints:
    objectSelector:
      matchExpressions: [{ key: hostplane.dev/guarded, operator: Exists }]
    resourceRules:
      - { operations: [DELETE], apiGroups: [hypershift.openshift.io], apiVersions: ["*"], resources: [hostedclusters] }
      - { operations: [DELETE], apiGroups: [""], apiVersions: [v1], resources: [namespaces] }
  variables:
    - name: cluster
      expression: oldObject.metadata.labels['hostplane.dev/guarded']
  validations:
    - expression: oldObject.metadata.?annotations[?'hostplane.dev/confirm-deletion'].orValue('') == variables.cluster
      reason: Forbidden
      messageExpression: >-
        'this would destroy the data and the keys of cluster ' + variables.cluster + '; run `hostplane delete cluster '
        + variables.cluster + '`, or first annotate it with hostplane.dev/confirm-deletion=' + variables.cluster
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: hostplane-guard-clusters
spec:
  policyName: hostplane-guard-clusters
  validationActions: [Deny]
---
# What cannot be made again in a control plane's namespace. That has a copy of the list of keys.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: hostplane-guard-control-planes
spec:
  matchConstraints:
    namespaceSelector:
      matchExpressions: [{ key: hostplane.dev/guarded, operator: Exists }]
    resourceRules:
      - { operations: [DELETE], apiGroups: [hypershift.openshift.io], apiVersions: ["*"], resources: [hostedcontrolplanes] }
      - { operations: [DELETE], apiGroups: [""], apiVersions: [v1], resources: [persistentvolumeclaims, secrets] }
  variables:
    - name: cluster
      expression: namespaceObject.metadata.labels['hostplane.dev/guarded']
    - name: annotations
      expression: "has(namespaceObject.metadata.annotations) ? namespaceObject.metadata.annotations : {}"
    - name: keys
      expression: variables.annotations[?'hostplane.dev/keys'].orValue('').split(',') + ['kas-secret-encryption-config']
    - name: isGuarded
      expression: >-
        request.resource.resource == 'secrets' ? oldObject.metadata.name in variables.keys
        : request.resource.resource == 'persistentvolumeclaims' ? oldObject.metadata.name.matches('^data-etcd-[0-9]+$')
        : oldObject.metadata.name == variables.cluster
  validations:
    - expression: >-
        !variables.isGuarded
        || oldObject.metadata.?annotations[?'hostplane.dev/confirm-deletion'].orValue('') == variables.cluster
        || variables.annotations[?'hostplane.dev/confirm-deletion'].orValue('') == variables.cluster
      reason: Forbidden
      messageExpression: >-
        'cluster ' + variables.cluster + ' needs this for its data; to delete the cluster, run `hostplane delete cluster '
        + variables.cluster + '`; to delete only this, first annotate it with hostplane.dev/confirm-deletion=' + variables.cluster
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: hostplane-guard-control-planes
spec:
  policyName: hostplane-guard-control-planes
  validationActions: [Deny]
---
# A namespace with HostedClusters in it. The API server runs this once for each of them.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: hostplane-guard-namespaces
spec:
  # Without the CRD there is nothing to guard, and namespaces must still go.
  failurePolicy: Ignore
  paramKind: { apiVersion: hypershift.openshift.io/v1beta1, kind: HostedCluster }
  matchConstraints:
    resourceRules:
      - { operations: [DELETE], apiGroups: [""], apiVersions: [v1], resources: [namespaces] }
  validations:
    - expression: params.metadata.?annotations[?'hostplane.dev/confirm-deletion'].orValue('') == params.metadata.name
      reason: Forbidden
      messageExpression: >-
        'the namespace holds cluster ' + params.metadata.name + '; run `hostplane delete cluster ' + params.metadata.name
        + '` first, or annotate that HostedCluster with hostplane.dev/confirm-deletion=' + params.metadata.name
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: hostplane-guard-namespaces
spec:
  policyName: hostplane-guard-namespaces
  validationActions: [Deny]
  paramRef:
    selector:
      matchExpressions: [{ key: hostplane.dev/guarded, operator: Exists }]
    parameterNotFoundAction: Allow
---
# Deleting a CRD deletes its objects, and asks no policy about them.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: hostplane-guard-definitions
spec:
  matchConstraints:
    resourceRules:
      - { operations: [DELETE], apiGroups: [apiextensions.k8s.io], apiVersions: [v1], resources: [customresourcedefinitions] }
  variables:
    - name: isGuarded
      expression: >-
        oldObject.spec.group == 'hostplane.dev' || oldObject.spec.group == 'hypershift.openshift.io'
        && oldObject.spec.names.plural in ['hostedclusters', 'hostedcontrolplanes', 'controlplanecomponents', 'nodepools']
  validations:
    - expression: >-
        !variables.isGuarded
        || oldObject.metadata.?annotations[?'hostplane.dev/confirm-deletion'].orValue('') == oldObject.metadata.name
      reason: Forbidden
      messageExpression: >-
        'this would delete every ' + oldObject.spec.names.kind + '; `hostplane uninstall` leaves clusters running; to go on, '
        + 'first annotate the CRD with hostplane.dev/confirm-deletion=' + oldObject.metadata.name
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: hostplane-guard-definitions
spec:
  policyName: hostplane-guard-definitions
  validationActions: [Deny]
