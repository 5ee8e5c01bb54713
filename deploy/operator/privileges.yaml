# What would let a cluster's owner reach beyond their cluster. Each rule looks only at what a write changes, and
# lets pass whoever may `use` the privilege that it names, as administrators may. See docs/guides/grant-access.md.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: hostplane-privileges-clusters
spec:
  matchConstraints:
    resourceRules:
      - { operations: [CREATE, UPDATE], apiGroups: [hypershift.openshift.io], apiVersions: ["*"], resources: [hostedclusters] }
  variables:
    - name: annotations
      expression: "has(object.metadata.annotations) ? object.metadata.annotations : {}"
    - name: former
      expression: "oldObject != null && has(oldObject.metadata.annotations) ? oldObject.metadata.annotations : {}"
    - name: changed
      expression: variables.annotations.filter(key, !(key in variables.former) || variables.former[key] != variables.annotations[key])
    - name: old
      expression: "oldObject == null ? dyn({}) : oldObject.spec"
    - name: privileges
      expression: authorizer.group('admission.hostplane.dev').resource('privileges')
    - name: releaseRepository
      expression: >-
        object.spec.release.image.find('^(.*/)?[^/:@]*')
    - name: controlPlaneReleaseRepository
      expression: >-
        object.spec.controlPlaneRelease.image.find('^(.*/)?[^/:@]*')
    - name: patch
      expression: >-
        variables.annotations[?'hypershift.openshift.io/kubevirt-vm-jsonpatch'].orValue('')
    - name: enabled
      expression: >-
        variables.changed.filter(key, variables.annotations[key] != (key == 'hostplane.dev/trusted-secrets' ? 'false' : ''))
    - name: code
      expression: >-
        variables.enabled.filter(key,
        key.matches(r'^hypershift[.]openshift[.]io/(.*-image|image-overrides|olm-catalogs-is-registry-overrides)$')
        || key.matches(r'^hostplane[.]dev/(image|trusted-secrets|etcd-files|kms-plugins)$')
        || key.matches(r'^hostplane[.]dev/(hosted-cluster-config-operator|ignition-server|konnectivity-server|etcd-defrag|egress-guard)-(flags|files)$')
        || key == 'hostplane.dev/image-overrides'
        && !variables.annotations[key].matches(r'^[\s,]*((coredns|kube-proxy|konnectivity-agent|apiserver-proxy|pause|flannel|flannel-cni|metrics-server|rekey-kubelet)=[^\s,]*[\s,]*)*$'))
    # For each annotation with flags, its new lines that name a kubeconfig, a plug-in or another server.
    - name: flags
      expression: >-
        variables.changed.filter(key, key.matches(r'^hostplane[.]dev/.*-flags$')).map(key,
        variables.annotations[key].split('\n').filter(line, line.matches(
        r'^[^=]*--(config|master|[\w.-]*(kubeconfig|webhook.config|authorization.config|admission.control.config|tracing|egress|plugin.dir|etcd.servers|peer)[\w.-]*)([^\w.-]|$)')
        && !(line in variables.former[?key].orValue('').split('\n')))).filter(lines, lines.size() > 0)
    - name: placement
      expression: >-
        variables.enabled.filter(key,
        key.matches(r'^hypershift[.]openshift[.]io/(topology|request-serving-node-additional-selector)$')
        || key.matches(r'^hypershift[.]openshift[.]io/.*-priority-class$')
        && !(variables.annotations[key] in ['hypershift-etcd', 'hypershift-api-critical', 'hypershift-control-plane']))
    # No exponent, since a huge one takes the API server very long to compare.
    - name: large
      expression: >-
        variables.changed.filter(key,
        (key.startsWith('resource-request-override.hypershift.openshift.io/') || key == 'hostplane.dev/memory-limits')
        && !variables.annotations[key].replace('\n', ',').split(',').map(item, item.split('=').map(part, part.trim())).all(pair,
        pair == [''] || pair.size() == 2 && pair[1].matches('^[0-9.]{1,20}[a-zA-Z]{0,2}$')
        && !quantity(pair[1]).isGreaterThan(quantity(
        key == 'hostplane.dev/memory-limits' ? '32Gi' : pair[0] == 'memory' ? '16Gi' : pair[0] == 'cpu' ? '4' : '0'))))
    - name: volume
      expression: string(object.spec.?etcd.?managed.?storage.?persistentVolume.?size.orValue('0'))
    - name: dialled
      expression: >-
        variables.changed.filter(key, key.matches(r'^hostplane[.]dev/(kubelet|cni-plugins)-base-url$'))
    - name: balancers
      expression: >-
        variables.enabled.filter(key, key.matches(r'^hostplane[.]dev/load-balancer-(annotations|class)$'))
    - name: platform
      expression: >-
        object.spec.platform.type
    - name: awsIdentity
      expression: >-
        variables.annotations[?'hostplane.dev/aws-identity']
    - name: azure
      expression: >-
        object.spec.platform.?azure.?azureAuthenticationConfig
    - name: agents
      expression: >-
        object.spec.platform.?agent.?agentNamespace
  validations:
    - expression: >-
        oldObject != null || !has(namespaceObject.metadata.labels) || !('hostplane.dev/guarded' in namespaceObject.metadata.labels)
      reason: Forbidden
      message: >-
        metadata.namespace: it belongs to a cluster's control plane, and goes with that; choose another
    - expression: >-
        !has(object.spec.release) || object.spec.release.?image == variables.old.?release.?image
        || variables.releaseRepository in ['registry.k8s.io/kube-apiserver', 'quay.io/openshift-release-dev/ocp-release']
        || authorizer.group('admission.hostplane.dev').resource('repositories').name(variables.releaseRepository).check('use').allowed()
        || variables.privileges.name('images').check('use').allowed()
      reason: Forbidden
      messageExpression: >-
        'spec.release.image: ' + variables.releaseRepository + ' is neither an official repository nor a listed one; that takes an administrator, or the privilege images'
    - expression: >-
        !has(object.spec.controlPlaneRelease) || object.spec.controlPlaneRelease.?image == variables.old.?controlPlaneRelease.?image
        || variables.controlPlaneReleaseRepository in ['registry.k8s.io/kube-apiserver', 'quay.io/openshift-release-dev/ocp-release']
        || authorizer.group('admission.hostplane.dev').resource('repositories').name(variables.controlPlaneReleaseRepository).check('use').allowed()
        || variables.privileges.name('images').check('use').allowed()
      reason: Forbidden
      messageExpression: >-
        'spec.controlPlaneRelease.image: ' + variables.controlPlaneReleaseRepository + ' is neither an official repository nor a listed one; that takes an administrator, or the privilege images'
    - expression: >-
        variables.code.size() == 0
        || variables.privileges.name('images').check('use').allowed()
      reason: Forbidden
      messageExpression: >-
        'annotation ' + variables.code[0] + ' chooses what runs in the management cluster; that takes an administrator, or the privilege images'
    - expression: >-
        variables.flags.size() == 0
        || variables.privileges.name('images').check('use').allowed()
      reason: Forbidden
      messageExpression: >-
        'the flag ' + variables.flags[0][0].split('=')[0].trim() + ' can name a program or another server; that takes an administrator, or the privilege images'
    - expression: >-
        variables.placement.size() == 0
        || variables.privileges.name('placement').check('use').allowed()
      reason: Forbidden
      messageExpression: >-
        'annotation ' + variables.placement[0] + ' chooses dedicated nodes, or a PriorityClass other than Hostplane\'s three; that takes an administrator, or the privilege placement'
    - expression: >-
        !has(object.spec.tolerations) || object.spec.tolerations.all(one, one in variables.old.?tolerations.orValue([]))
        || variables.privileges.name('placement').check('use').allowed()
      reason: Forbidden
      message: >-
        spec.tolerations leads to nodes that are kept for others; that takes an administrator, or the privilege placement
    - expression: >-
        variables.large.size() == 0
        || variables.privileges.name('resources').check('use').allowed()
      reason: Forbidden
      messageExpression: >-
        'annotation ' + variables.large[0] + ' must be NAME=AMOUNT, such as cpu=500m or etcd=2Gi, with requests up to 4 cores and 16Gi and limits up to 32Gi; more takes an administrator, or the privilege resources'
    - expression: >-
        object.spec.?etcd.?managed.?storage.?persistentVolume.?size == variables.old.?etcd.?managed.?storage.?persistentVolume.?size
        || variables.volume.matches('^[0-9.]{1,20}[a-zA-Z]{0,2}$') && !quantity(variables.volume).isGreaterThan(quantity('64Gi'))
        || variables.privileges.name('resources').check('use').allowed()
      reason: Forbidden
      message: >-
        spec.etcd.managed.storage.persistentVolume.size is above 64Gi; that takes an administrator, or the privilege resources
    - expression: >-
        object.spec.?services == variables.old.?services
        || object.spec.services.exists(one, one.service == 'Konnectivity' && one.servicePublishingStrategy.type != 'None')
        || variables.privileges.name('network').check('use').allowed()
      reason: Forbidden
      message: >-
        spec.services has no Konnectivity, so the API server would dial any address from the management cluster; that takes an administrator, or the privilege network
    - expression: >-
        object.spec.?auditWebhook == variables.old.?auditWebhook || object.spec.?auditWebhook.?name.orValue('') == ''
        || variables.privileges.name('network').check('use').allowed()
      reason: Forbidden
      message: >-
        spec.auditWebhook is dialled from the management cluster; that takes an administrator, or the privilege network
    - expression: >-
        object.spec.?etcd.?managed.?storage.?restoreSnapshotURL == variables.old.?etcd.?managed.?storage.?restoreSnapshotURL
        || object.spec.?etcd.?managed.?storage.?restoreSnapshotURL.orValue([]).size() == 0
        || variables.privileges.name('network').check('use').allowed()
      reason: Forbidden
      message: >-
        spec.etcd.managed.storage.restoreSnapshotURL is fetched from the management cluster; that takes an administrator, or the privilege network
    - expression: >-
        variables.dialled.size() == 0
        || variables.privileges.name('network').check('use').allowed()
      reason: Forbidden
      messageExpression: >-
        'annotation ' + variables.dialled[0] + ' is fetched from the management cluster; that takes an administrator, or the privilege network'
    - expression: >-
        !('hostplane.dev/gateway' in variables.changed)
        || authorizer.group('admission.hostplane.dev').resource('gateways').name(variables.annotations['hostplane.dev/gateway']).check('use').allowed()
        || variables.privileges.name('network').check('use').allowed()
      reason: Forbidden
      message: >-
        annotation hostplane.dev/gateway names no Gateway that is offered to you; that takes an administrator, or the privilege network
    - expression: >-
        variables.balancers.size() == 0
        || variables.privileges.name('network').check('use').allowed()
      reason: Forbidden
      messageExpression: >-
        'annotation ' + variables.balancers[0] + ' can choose a load balancer\'s network or address; that takes an administrator, or the privilege network'
    - expression: >-
        !variables.annotations[?'hostplane.dev/backup-to'].orValue('').contains('s3://')
        || variables.annotations[?'hostplane.dev/backup-credentials'].orValue('') != ''
        || !('hostplane.dev/backup-to' in variables.changed) && !('hostplane.dev/backup-credentials' in variables.former)
        || variables.privileges.name('providers').check('use').allowed()
      reason: Forbidden
      message: >-
        without hostplane.dev/backup-credentials, a backup to S3 uses the role of the management cluster's node; that takes an administrator, or the privilege providers
    - expression: >-
        variables.platform != 'AWS' || oldObject != null && variables.awsIdentity == variables.former[?'hostplane.dev/aws-identity']
        || variables.awsIdentity.hasValue() && authorizer.group('admission.hostplane.dev').resource('identities')
        .name(request.namespace + '/' + variables.awsIdentity.value()).check('use').allowed()
        || variables.privileges.name('providers').check('use').allowed()
      reason: Forbidden
      message: >-
        annotation hostplane.dev/aws-identity names no identity that is bound to this namespace; that takes an administrator, or the privilege providers
    - expression: >-
        !variables.azure.hasValue() || variables.azure == variables.old.?platform.?azure.?azureAuthenticationConfig
        || !has(variables.azure.value().managedIdentities) && authorizer.group('admission.hostplane.dev').resource('identities')
        .name(request.namespace + '/' + variables.azure.value().workloadIdentities.nodePoolManagement.clientID).check('use').allowed()
        || variables.privileges.name('providers').check('use').allowed()
      reason: Forbidden
      message: >-
        spec.platform.azure.azureAuthenticationConfig has managed identities, or a client ID for nodePoolManagement that is not bound to this namespace; that takes an administrator, or the privilege providers
    - expression: >-
        variables.platform != 'PowerVS' || oldObject != null && object.spec.?platform.?powervs.?serviceInstanceID == variables.old.?platform.?powervs.?serviceInstanceID
        || variables.privileges.name('providers').check('use').allowed()
      reason: Forbidden
      message: >-
        spec.platform.powervs: the shared provider acts under its own identity; that takes an administrator, or the privilege providers
    - expression: >-
        variables.agents == variables.old.?platform.?agent.?agentNamespace || variables.agents.orValue('') in ['', request.namespace]
        || authorizer.group('agent-install.openshift.io').resource('agents').namespace(variables.agents.value()).check('patch').allowed()
        || variables.privileges.name('providers').check('use').allowed()
      reason: Forbidden
      message: >-
        spec.platform.agent.agentNamespace: you may not patch the Agents there; that takes an administrator, or the privilege providers
    - expression: >-
        !('hypershift.openshift.io/kubevirt-vm-jsonpatch' in variables.changed)
        || !variables.patch.contains('\\') && variables.patch.findAll(r'"(path|from)"\s*:').size() == variables.patch.findAll(
        r'"(path|from)"\s*:\s*"/spec/template/spec/(domain|affinity|nodeSelector|topologySpreadConstraints|evictionStrategy|terminationGracePeriodSeconds)["/]').size()
        || variables.privileges.name('providers').check('use').allowed()
      reason: Forbidden
      message: >-
        annotation hypershift.openshift.io/kubevirt-vm-jsonpatch changes more than the machine's domain and placement, or has a backslash; that takes an administrator, or the privilege providers
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: hostplane-privileges-clusters
spec:
  policyName: hostplane-privileges-clusters
  validationActions: [Deny]
---
# An OpenShift pool's release runs in ignition-server's pod. Of a Kubernetes one, only the version is read.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: hostplane-privileges-pools
spec:
  matchConstraints:
    resourceRules:
      - { operations: [CREATE, UPDATE], apiGroups: [hypershift.openshift.io], apiVersions: ["*"], resources: [nodepools] }
  variables:
    - name: annotations
      expression: "has(object.metadata.annotations) ? object.metadata.annotations : {}"
    - name: former
      expression: "oldObject != null && has(oldObject.metadata.annotations) ? oldObject.metadata.annotations : {}"
    - name: changed
      expression: variables.annotations.filter(key, !(key in variables.former) || variables.former[key] != variables.annotations[key])
    - name: old
      expression: "oldObject == null ? dyn({}) : oldObject.spec"
    - name: privileges
      expression: authorizer.group('admission.hostplane.dev').resource('privileges')
    - name: releaseRepository
      expression: >-
        object.spec.release.image.find('^(.*/)?[^/:@]*')
    - name: patch
      expression: >-
        variables.annotations[?'hypershift.openshift.io/kubevirt-vm-jsonpatch'].orValue('')
  validations:
    - expression: >-
        !has(object.spec.release) || object.spec.release.?image == variables.old.?release.?image
        || object.spec.release.image.matches('^[^@]*/kube-apiserver:v1[.][0-9]{1,3}[.][0-9]{1,3}(-[0-9A-Za-z_.-]+)?(@sha256:[0-9a-f]+)?$')
        || variables.releaseRepository in ['registry.k8s.io/kube-apiserver', 'quay.io/openshift-release-dev/ocp-release']
        || authorizer.group('admission.hostplane.dev').resource('repositories').name(variables.releaseRepository).check('use').allowed()
        || variables.privileges.name('images').check('use').allowed()
      reason: Forbidden
      messageExpression: >-
        'spec.release.image: ' + variables.releaseRepository + ' is neither an official repository nor a listed one; that takes an administrator, or the privilege images'
    - expression: >-
        !('hypershift.openshift.io/kubevirt-vm-jsonpatch' in variables.changed)
        || !variables.patch.contains('\\') && variables.patch.findAll(r'"(path|from)"\s*:').size() == variables.patch.findAll(
        r'"(path|from)"\s*:\s*"/spec/template/spec/(domain|affinity|nodeSelector|topologySpreadConstraints|evictionStrategy|terminationGracePeriodSeconds)["/]').size()
        || variables.privileges.name('providers').check('use').allowed()
      reason: Forbidden
      message: >-
        annotation hypershift.openshift.io/kubevirt-vm-jsonpatch changes more than the machine's domain and placement, or has a backslash; that takes an administrator, or the privilege providers
    - expression: >-
        object.spec.platform.?kubevirt.?additionalNetworks.orValue([]).all(network,
        network.name.startsWith(request.namespace + '/') || network in variables.old.?platform.?kubevirt.?additionalNetworks.orValue([]))
        || variables.privileges.name('providers').check('use').allowed()
      reason: Forbidden
      message: >-
        spec.platform.kubevirt.additionalNetworks names a network outside this namespace; that takes an administrator, or the privilege providers
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: hostplane-privileges-pools
spec:
  policyName: hostplane-privileges-pools
  validationActions: [Deny]
---
# The right to patch a HostedControlPlane, as `hostplane repin` needs it, must be no way around the rules above.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: hostplane-privileges-control-planes
spec:
  matchConstraints:
    namespaceSelector:
      matchExpressions: [{ key: hostplane.dev/guarded, operator: Exists }]
    resourceRules:
      - { operations: [CREATE, UPDATE], apiGroups: [hypershift.openshift.io], apiVersions: ["*"], resources: [hostedcontrolplanes] }
  variables:
    - name: annotations
      expression: "has(object.metadata.annotations) ? object.metadata.annotations : {}"
    - name: former
      expression: "oldObject != null && has(oldObject.metadata.annotations) ? oldObject.metadata.annotations : {}"
    - name: changed
      expression: variables.annotations.filter(key, !(key in variables.former) || variables.former[key] != variables.annotations[key])
    - name: old
      expression: "oldObject == null ? dyn({}) : oldObject.spec"
    - name: privileges
      expression: authorizer.group('admission.hostplane.dev').resource('privileges')
  validations:
    - expression: >-
        object.spec == variables.old && variables.changed.all(key, key == 'hostplane.dev/confirm-deletion' || !key.matches('(hostplane[.]dev|hypershift[.]openshift[.]io)/'))
        || request.userInfo.username.startsWith('system:serviceaccount:' + request.namespace + ':')
        || variables.privileges.name('images').check('use').allowed()
      reason: Forbidden
      message: >-
        change the HostedCluster, since this writes past it; that takes an administrator, or the privilege images
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: hostplane-privileges-control-planes
spec:
  policyName: hostplane-privileges-control-planes
  validationActions: [Deny]
---
# The operator carries out a ClusterUpgrade with its own rights, so its writer must be able to set that release
# by hand. The spec cannot change, but whoever writes the status could have it carried out again.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: hostplane-privileges-upgrades
spec:
  matchConstraints:
    resourceRules:
      - { operations: [CREATE], apiGroups: [hostplane.dev], apiVersions: ["*"], resources: [clusterupgrades] }
      - { operations: [UPDATE], apiGroups: [hostplane.dev], apiVersions: ["*"], resources: [clusterupgrades/status] }
  variables:
    - name: releaseRepository
      expression: >-
        object.spec.release.image.find('^(.*/)?[^/:@]*')
  validations:
    - expression: >-
        authorizer.group('hypershift.openshift.io').resource('hostedclusters').namespace(request.namespace).check('patch').allowed()
      reason: Forbidden
      message: >-
        spec.clusters: an upgrade takes the right to patch every HostedCluster of the namespace
    - expression: >-
        object.spec.?controlPlaneOnly.orValue(false)
        || authorizer.group('hypershift.openshift.io').resource('nodepools').namespace(request.namespace).check('patch').allowed()
      reason: Forbidden
      message: >-
        spec.controlPlaneOnly: without it, an upgrade takes the right to patch every NodePool of the namespace
    - expression: >-
        variables.releaseRepository in ['registry.k8s.io/kube-apiserver', 'quay.io/openshift-release-dev/ocp-release']
        || authorizer.group('admission.hostplane.dev').resource('repositories').name(variables.releaseRepository).check('use').allowed()
        || authorizer.group('admission.hostplane.dev').resource('privileges').name('images').check('use').allowed()
      reason: Forbidden
      messageExpression: >-
        'spec.release.image: ' + variables.releaseRepository + ' is neither an official repository nor a listed one; that takes an administrator, or the privilege images'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: hostplane-privileges-upgrades
spec:
  policyName: hostplane-privileges-upgrades
  validationActions: [Deny]
---
# What a cluster's owner needs in the namespace of their HostedClusters. Bind it there with a RoleBinding.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: hostplane-owner
rules:
  - apiGroups: [hypershift.openshift.io]
    resources: [hostedclusters, nodepools]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [hostplane.dev]
    resources: [clusterupgrades]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [""]
    resources: [secrets, configmaps]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [""]
    resources: [events]
    verbs: [get, list, watch]
