//! The conditions of the control-plane provider for Cluster API.

use super::Condition;

/// Of a HostplaneControlPlane.
pub const CONTROL_PLANE: &[Condition] = conditions! {
    Available [WaitingForAvailable]
        "The HostedCluster is available, and Cluster API has its kubeconfig. The message also \
         repeats the fault below."
    ReconciliationSucceeded [WaitingForCluster HostplaneMissing InvalidConfiguration
        ReconciliationError HostedClusterMissing EndpointMismatch Deleting DeletionNotConfirmed]
        "False while the spec has not taken effect. If admission or the operator refuses the \
         HostedCluster, the message is theirs."
    Ready []
        "The spec has taken effect, and the HostedCluster is `Ready`."
    Stalled []
        "There, and True, only while the spec is refused."
    RollingOut []
        "True until the control plane runs `spec.version`."
    Paused []
        "True while the Cluster has `spec.paused`, or this object the annotation \
         `cluster.x-k8s.io/paused`."
};
