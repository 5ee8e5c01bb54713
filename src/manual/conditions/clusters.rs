//! The conditions of clusters and their control planes.

use super::Condition;

/// Of a ClusterUpgrade.
pub const UPGRADE: &[Condition] = conditions! {
    Ready [Checking Upgrading Failed]
        "Every cluster is upgraded, or in a dry run has passed the checks. Until then it says how \
         far they are. After a failure, `Stalled` is True with the same message."
};

/// A HostedCluster also copies those of its control plane.
pub const HOSTED_CLUSTER: &[Condition] = conditions! {
    Available [WaitingForAvailable Deleting]
        "The cluster serves its API. It has the control plane's reason, together with any fault \
         below. During a deletion, it says what the deletion waits for."
    Ready []
        "The cluster is what its spec asks for: valid, rolled out, and Available or hibernated. \
         Otherwise it repeats the condition that stands in the way. [Tools wait for \
         it](../guides/gitops.md#wait-for-a-change)."
    Stalled []
        "It is present only while the spec or the release is refused, and repeats why."
    Progressing []
        "True while a version rolls out."
    ValidConfiguration [InvalidConfiguration]
        "False if the spec or an annotation is refused, and the message names the field. What \
         runs stays, and nothing is written but the kubeconfig's copy."
    ValidReleaseImage [InvalidImage]
        "False if the release is refused, with the same effect."
    ClusterAPIReady [ClusterAPIMissing WaitingForEndpoint InvalidConfiguration Refused]
        "Cluster API's objects are written. A refusal is in the provider's own words. It is \
         absent on a platform without Machines."
    CloudInfrastructureReady [WaitingForInfrastructure]
        "False, with the provider's complaint, until the provider's cluster object is ready. \
         Only a pool's first machines wait for it. It is absent without such an object."
    BackupSucceeded [BackupFailed]
        "The last scheduled backup succeeded. It is Unknown before the first, and absent \
         without a schedule."
    ContinuousBackupReady [Starting Gap ChangesUnavailable SnapshotFailed StoreFailed ClaimNotShared]
        "The last seconds can be restored from the [continuous \
         backup](../guides/back-up.md#continuous-backup). Its message tells of the last gap. It \
         is absent without a schedule, and during hibernation."
    BackupKeySaved [KeyNotSaved]
        "Somebody is known to have the backup key. It is absent without a schedule."
    HostedClusterDestroyed [Deleting DeletionNotConfirmed]
        "It appears when the cluster is deleted, and says what holds the deletion up."
};

/// What both profiles report, or Kubernetes alone.
pub const CONTROL_PLANE: &[Condition] = conditions! {
    Available [WaitingOnInfrastructureReady KubeconfigWaitingForCreate
        KASLoadBalancerNotReachable ComponentsNotAvailable EtcdRestoring Hibernating Waking]
        "The API is served; `status.ready` says the same. Otherwise it has the first reason \
         among the Services, the kubeconfig, etcd, the API server, the load balancer and the \
         other components. Those others count only until it is first True. While it is True, \
         its message repeats whatever else is wrong, because `kubectl get` shows no other."
    Ready []
        "As a HostedCluster's, and with `Stalled` beside it. OpenShift has neither."
    Degraded [UnavailableReplicas OutOfMemory]
        "True while replicas are missing, and for an hour after a container was killed for its \
         memory. It is also True, with their reason, while `EtcdVolumesKept`, `EtcdWritable` or \
         `EtcdConsistent` is False."
    AllSettingsApplied [SettingHasNoEffect]
        "False while the spec has fields that have no effect, which it names. It is absent \
         until that first happens."
    ValidHostedControlPlaneConfiguration [InvalidConfiguration
        InsufficientClusterCapabilities]
        "False if the spec is refused, or asks for a Route or a TLSRoute where the management \
         cluster has none. Nothing that runs is touched."
    ValidReleaseInfo [InvalidImage MissingReleaseImages UnsupportedRelease]
        "False if the release cannot be read, lacks images, or has a version to which the \
         cluster cannot move. For OpenShift it is Unknown until the registry answers, and \
         missing images hold back only the components that need them."
    ReleaseKnown [NewerRelease]
        "False for a Kubernetes that is newer than this build knows, which runs all the same. It \
         is absent until that first happens."
    InfrastructureReady [WaitingOnInfrastructureReady InfraStatusFailure]
        "Every published service has an address. Otherwise the message has the Service's newest \
         Event, or what the router or the Gateway's controller says."
    EtcdAvailable [StatefulSetNotFound EtcdWaitingForQuorum EtcdQuorumLost]
        "etcd has a quorum. The quorum counts as lost once a member without data has waited 20 \
         s. It is always True for an unmanaged etcd."
    EtcdHasRoom [EtcdAlmostFull EtcdVolumeAlmostFull]
        "False if the database is at four fifths of its quota, or its volume has less free than \
         the database's size and 256 MiB."
    EtcdWritable [EtcdNoSpace EtcdVolumeFull]
        "False if etcd has raised NOSPACE, or its volume has less than 64 MiB free."
    EtcdConsistent [EtcdMembersDiffer]
        "False if two members hold different data and no third decides between them."
    EtcdUpToDate [EtcdUpgrading EtcdImageMissing EtcdTrialFailed EtcdVersionRefused]
        "False while etcd moves to another image, or cannot. The message names the images. It is \
         absent until that first happens."
    EtcdVolumesKept [ClaimBeingDeleted]
        "False while one of etcd's claims is being deleted. It is absent until that first \
         happens."
    EtcdVolumesResized [Resizing ResizeFailed]
        "Each of etcd's volumes has the size that `hostplane.dev/etcd-volume-size` asks for. It \
         is absent without that annotation."
    EtcdDataComplete [Recovering Recovered]
        "There, and False, during and after an [automatic \
         recovery](../guides/repair-etcd.md#recover-automatically). It says which writes may be \
         lost."
    EtcdSnapshotRestored [Restoring]
        "The snapshot of `restoreSnapshotURL` is loaded. It is absent without that field."
    KubeAPIServerAvailable [NotFound WaitingForAvailable]
        "The API server's Deployment is available."
    ExternalDNSReachable [ExternalDNSHostNotReachable]
        "The API server answers under its configured host name. It is Unknown without one."
    KeysAvailable [KeyLost AuthorityExpiring]
        "False if a key is missing or damaged, or from 90 days before an authority expires."
    RolloutComplete [WaitingForRolloutComplete]
        "Every workload is current. Otherwise the message names the first that is not."
    UpToDate [UpdateWaits]
        "False while the pods are pinned to an older build of Hostplane."
    Hibernated [Hibernating Waking]
        "True once no pod is left. It is absent until the first hibernation."
    ReconciliationActive [ReconciliationPaused InvalidPausedUntilValue]
        "False while the control plane is paused. A `pausedUntil` that cannot be read is \
         reported here, and does not pause."
    ReconciliationSucceeded [ReconciliationError EtcdTrialFailed]
        "False with each object that could not be written, or if a change to etcd failed its \
         trial."
    GuestConfigured [ReconciliationError UnusableAPIServerAddress Waiting]
        "The guest has what workers need. It needs no worker to be True; its message then lists \
         what is still to come, such as CoreDNS's pods. For OpenShift it has the errors of \
         every controller but the teardown."
    KubeadmReady [ForeignConfigMaps ReconciliationError Waiting]
        "A Kubernetes guest has what `kubeadm join` reads. It is False with those of the \
         [ConfigMaps](guest.md#kubeadm) that are not the operator's, which stops nothing."
    AddOnsAvailable [PodsNotReady APIServiceUnavailable NoNodes]
        "Every add-on has its pods, and the API server reaches metrics-server. Otherwise it \
         names a pod and the cause. It is Unknown without Nodes, and has no say in `Available`."
    ManifestsApplied [InvalidManifests ObjectsNotApplied]
        "The guest has every object of your manifests. Otherwise it names the ConfigMap, the \
         entry and the object. It is absent until manifests are first named."
    NodesReady [NoPodNetwork NodesNotReady NoNodes]
        "False with the first Node that is not Ready, and Unknown without Nodes."
    NodeAddressesValid [InServiceNetwork InPodNetwork]
        "False with the first Node that has an address in the service network or the pod network."
    DataPlaneConnectionAvailable [NoWorkerNodesAvailable KonnectivityAgentPodsNotFound
        LogsAccessFailed]
        "The API server reaches the nodes. The check reads one byte of a tunnel agent's log, or \
         without a tunnel another add-on's, each minute, or every 5 s while that fails. It is \
         Unknown without a node, and for OpenShift until one is Ready and schedulable."
    SecretsEncrypted [Encrypting]
        "False while every Secret is written again under the key that the message names. It \
         appears with the first rotation, or the first KMS plug-in."
    AddressesMoved [Offering MovingKubelets MovingAddOns]
        "False while the cluster [moves](../guides/change-the-address.md), with the step and who \
         holds it up. Then it says until when the former address is served. It appears with the first move."
    AuthoritiesRotated [Waiting Trusting Signing Following Dropping]
        "False while the authorities are [being replaced](../guides/rotate-keys.md#replace-the-authorities-or-the-signing-key), \
         with the step and who holds it up. It appears with the first rotation."
    SigningKeyRotated [Waiting Trusting Signing Following Dropping]
        "The same for the key that signs service accounts' tokens."
    AdminRevoked []
        "It appears once every API server has the administrator's new authority, and the former \
         one has left the ConfigMap `extension-apiserver-authentication`. The message names the \
         request."
};

/// What only an OpenShift control plane reports.
pub const OPENSHIFT: &[Condition] = conditions! {
    ValidIDPConfiguration [IDPConfigurationError]
        "Every identity provider of the OAuth server is in use."
    IgnitionServerValidReleaseInfo []
        "False with the images that the release lacked at the last attempt to build a payload."
    ClusterVersionAvailable [FromClusterVersion]
        "A copy of ClusterVersion's `Available`, or Unknown if that is missing. An empty or \
         malformed reason is replaced."
    ClusterVersionFailing [FromClusterVersion]
        "The same for `Failing`."
    ClusterVersionProgressing [FromClusterVersion]
        "The same for `Progressing`."
    ClusterVersionReleaseAccepted [FromClusterVersion]
        "The same for `ReleaseAccepted`."
    ClusterVersionRetrievedUpdates [FromClusterVersion]
        "The same for `RetrievedUpdates`."
    ClusterVersionUpgradeable [FromClusterVersion]
        "The same for `Upgradeable`, but True if that is missing."
    HostedClusterRestoredFromBackup []
        "True once monitoring has been reset after a restore, which then never happens again."
    CVOScaledDown [WaitingForScaleDown]
        "The version operator has stopped, so the teardown can begin."
    CloudResourcesDestroyed [RemainingCloudResources ErrorOccurred
        CloudResourcesCleanupSkipped CloudResourcesDeletionTimedOut]
        "The teardown is over. Until then the message has up to three names from each group. \
         The cleanup is skipped once the Deployment `kube-apiserver` is gone or the guest has \
         not answered for 5 minutes, and given up after 10 minutes."
    ValidKubeVirtInfraNetworkMTU [KubeVirtSuboptimalMTUDetected]
        "False on KubeVirt if the guest's MTU is below 8800."
    ValidAzureKMSConfig []
        "Always Unknown on Azure, because the operator makes no calls there."
    ValidAWSIdentityProvider [InvalidIdentityProvider AWSError StatusUnknown]
        "False if there is no web identity token or STS refuses it. It is Unknown after any \
         other failure, and while the API server is down. The workers' security group waits for \
         it."
    ValidAWSKMSConfig [InvalidIAMRole AWSError]
        "False if the token of the guest's `kube-system/kms-provider` cannot assume the KMS \
         role, or the active key does not encrypt. It is Unknown without KMS or without a \
         token."
    AWSDefaultSecurityGroupCreated [AWSError]
        "The workers' security group exists. A message names the action and AWS's error code."
    AWSDefaultSecurityGroupDeleted [Deleting AWSError DeletionSkipped DeletionTimedOut]
        "That group is gone. The last two reasons mean that the operator has given up."
};

/// Of a ControlPlaneComponent.
pub const COMPONENT: &[Condition] = conditions! {
    Available [NotFound WaitingForAvailable]
        "The component's workload is available."
    RolloutComplete [WaitingForRolloutComplete WaitingForDependencies WaitingForOperands
        JobActive]
        "The component runs what was planned. Otherwise it says what it waits for."
};

/// Of an AWSEndpointService.
pub const ENDPOINT_SERVICE: &[Condition] = conditions! {
    AWSEndpointAvailable [AWSError]
        "The endpoint and its records exist. During a deletion, it says what the deletion waits \
         for."
};

/// Of a ControlPlaneRestore.
pub const RESTORE: &[Condition] = conditions! {
    Ready []
        "True once the restore has succeeded. Its reason is the phase."
    Stalled [Failed Cancelled]
        "It is present once the restore has ended otherwise."
};
