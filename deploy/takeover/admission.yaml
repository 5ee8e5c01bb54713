# For a management cluster whose HostedClusters HyperShift's own operator runs. Behind a proxy, that writes the image of
# the control plane's operator into each node's configuration, so a takeover or a return replaces every node.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: hostplane-takeover
spec:
  matchConstraints:
    objectSelector:
      matchExpressions: [{ key: hostplane.dev/guarded, operator: DoesNotExist }]
    resourceRules:
      - { operations: [UPDATE], apiGroups: [hypershift.openshift.io], apiVersions: ["*"], resources: [hostedclusters] }
  validations:
    - expression: >-
        object.metadata.?annotations[?'hypershift.openshift.io/control-plane-operator-image']
        == oldObject.metadata.?annotations[?'hypershift.openshift.io/control-plane-operator-image']
        || object.spec.?configuration.?proxy.?httpsProxy.orValue('') == ''
        || object.spec.configuration.proxy.?noProxy.orValue('').contains('kubernetes')
        || object.spec.platform.?aws.?endpointAccess.orValue('Public') != 'Public'
        || object.metadata.?annotations[?'takeover.hostplane.dev/replace-nodes'].orValue('') == object.metadata.name
      reason: Forbidden
      messageExpression: >-
        'behind a proxy, another image of the control plane operator makes HyperShift replace the nodes of every pool; to accept that, '
        + 'first annotate the cluster with takeover.hostplane.dev/replace-nodes=' + object.metadata.name
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: hostplane-takeover
spec:
  policyName: hostplane-takeover
  validationActions: [Deny]
