//! The conditions of node pools and of the assisted installer.

use super::Condition;

/// Of a NodePool.
pub const NODE_POOL: &[Condition] = conditions! {
    Ready []
        "It has the word of the MachineDeployment or MachineSet, and before there is one, what \
         the pool waits for. On the platform None, a Kubernetes pool is Ready if machines can \
         boot and the Nodes that have joined are Ready; `status.replicas` counts those. An \
         OpenShift pool there drops the condition once its Secrets are written."
    Reconciling [Waiting ReconcileError ReconciliationPaused]
        "It is present only while the spec is not applied yet, or Machines are missing or \
         behind. Machines that you boot yourself do not count."
    Stalled [ReconcileError]
        "It is present only while the spec is refused, and says why."
    AllSettingsApplied [SettingHasNoEffect]
        "False with the fields that have no effect, such as `replicas` on the platform None."
    ReconciliationSucceeded [Waiting ReconcileError]
        "False if the operator could not finish its work on the pool, and says why."
    ReconciliationActive [ReconciliationPaused]
        "False while the pool is paused."
    AutoscalingEnabled []
        "Autoscaling is in effect. The message also names a bad count or range."
    AutorepairEnabled []
        "Automatic repair is in effect."
    UpdateManagementEnabled []
        "False for a bad strategy or timeout."
    ValidReleaseImage [ValidationFailed]
        "The release can be read and is allowed."
    SupportedVersionSkew [UnsupportedSkew]
        "The release is within 3 minor versions of the control plane."
    ValidMachineConfig [ValidationFailed]
        "False for a missing ConfigMap, or a bad document, label, taint or format of user data."
    ValidTuningConfig [ValidationFailed]
        "The same for `spec.tuningConfig`."
    ValidArchPlatform [InvalidArchPlatform]
        "False if the cluster's release lacks the architecture. It is also False if the \
         platform does, which stops nothing."
    ValidPlatformConfig []
        "False if a field of the platform is unknown or wrong, which stops the pool. The pool \
         goes on if a field merely has no effect beside another, or a capacity reservation is \
         on a cluster before 4.19."
    ValidPlatformImage []
        "False without a boot image, which stops the pool."
    ValidMachineTemplate [InvalidKubevirtMachineTemplate InvalidOpenStackMachineTemplate Refused]
        "False if the provider refuses the template, with its words; if a KubeVirt patch fails; \
         or if `spec.platform.openstack` is wrong. Each stops the pool."
    AWSSecurityGroupAvailable [DefaultSGNotReady]
        "False until an OpenShift cluster has reported its default security group, for which \
         the pool waits."
    IgnitionEndpointAvailable [IgnitionEndpointMissing IgnitionCACertMissing]
        "It is present only while the pool waits for the ignition server."
    ClusterAPIAvailable []
        "It is present only while Cluster API's kinds are missing, and names them."
    UpdatingVersion [InplaceUpgradeFailed]
        "True while a new version rolls out, and names the kubelets' other versions."
    UpdatingConfig [InplaceUpgradeFailed]
        "True while a new configuration rolls out."
    UpdatingPlatformMachineTemplate []
        "True while a new machine template rolls out."
    ValidGeneratedPayload [InvalidConfig UpdateWaits]
        "The ignition server has built the pool's current payload, in the pool's format."
    ReachedIgnitionEndpoint []
        "A machine has fetched that payload."
    AllMachinesReady []
        "False with the Machines' faults, by reason, or with why a Machine cannot be made."
    AllNodesHealthy []
        "The same for their Nodes."
    KubeVirtNodesLiveMigratable [NotMigratable]
        "False if one of the virtual machines cannot migrate, which stops nothing."
    ClusterNetworkCIDRConflict []
        "It is present only while all of a Machine's addresses lie in the pod network."
};

/// Of an AgentServiceConfig.
pub const AGENT_SERVICE: &[Condition] = conditions! {
    ReconcileCompleted [OSImageCACertRefFailure ImmutableAnnotationFailure
        ReasonOSImageAdditionalParamsRefFailure StorageFailure KubernetesIngressConfigMissing
        CertificateConfigurationFailure OSImagesShouldBeEmptyFailure ConfigFailure]
        "Every object is written. These reasons stand for the [rules of the \
         spec](assisted-installer.md#rules), in order. Any other names the component whose \
         write failed, which is retried."
    Ready []
        "Both of the others are True. Otherwise it repeats the first that is not."
    DeploymentsHealthy [DeploymentFailure MonitoringFailure]
        "The service is available and progressing, and the image service has its one current, \
         ready pod. On OpenShift the admission server counts too."
};
