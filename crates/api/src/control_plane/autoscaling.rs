//! What adds and removes workers: the cluster autoscaler, or Karpenter.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::field::is_default;
use crate::words::words;

/// `spec.autoNode`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct AutoNode {
    /// The program that makes them.
    #[serde(skip_serializing_if = "is_default")]
    pub provisioner_config: Option<Provisioner>,
}

/// `spec.autoNode.provisionerConfig`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Provisioner {
    /// Karpenter.
    #[serde(skip_serializing_if = "is_default")]
    pub name: ProvisionerName,
    /// Its settings.
    #[serde(skip_serializing_if = "is_default")]
    pub karpenter: Option<Karpenter>,
}

words! {
    /// `spec.autoNode.provisionerConfig.name`.
    ProvisionerName {
        Karpenter = "Karpenter",
    }
}

/// `spec.autoNode.provisionerConfig.karpenter`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Karpenter {
    /// AWS.
    #[serde(skip_serializing_if = "is_default")]
    pub platform: KarpenterPlatform,
    /// Those for AWS.
    #[serde(skip_serializing_if = "is_default")]
    pub aws: Option<KarpenterAws>,
}

words! {
    /// `spec.autoNode.provisionerConfig.karpenter.platform`.
    KarpenterPlatform {
        Aws = "AWS",
    }
}

/// `spec.autoNode.provisionerConfig.karpenter.aws`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct KarpenterAws {
    /// The role under which it acts.
    #[serde(rename = "roleARN", skip_serializing_if = "is_default")]
    pub role_arn: String,
}

/// `spec.autoscaling`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Autoscaling {
    /// Labels that do not count when pools are compared.
    #[serde(skip_serializing_if = "is_default")]
    pub balancing_ignored_labels: Vec<String>,
    /// How a pool is chosen: LeastWaste, Priority or Random, in order.
    #[serde(skip_serializing_if = "is_default")]
    pub expanders: Vec<Expander>,
    /// How far the free resources of like pools may differ.
    #[serde(skip_serializing_if = "is_default")]
    pub max_free_difference_ratio_percent: Option<i64>,
    /// How long a new node may take, such as 15m.
    #[serde(skip_serializing_if = "is_default")]
    pub max_node_provision_time: String,
    /// The most nodes in the cluster.
    #[serde(skip_serializing_if = "is_default")]
    pub max_nodes_total: Option<i64>,
    /// Seconds that a pod gets to end when its node is removed.
    #[serde(skip_serializing_if = "is_default")]
    pub max_pod_grace_period: Option<i64>,
    /// Pods of a lower priority cause no new node.
    #[serde(skip_serializing_if = "is_default")]
    pub pod_priority_threshold: Option<i64>,
    /// When nodes are removed.
    #[serde(skip_serializing_if = "is_default")]
    pub scale_down: Option<ScaleDown>,
    /// ScaleUpOnly or ScaleUpAndScaleDown.
    #[serde(skip_serializing_if = "is_default")]
    pub scaling: Scaling,
}

words! {
    /// `spec.autoscaling.expanders`.
    Expander {
        LeastWaste = "LeastWaste",
        Priority = "Priority",
        Random = "Random",
    }
}

/// `spec.autoscaling.scaleDown`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ScaleDown {
    /// The wait after a node was added.
    #[serde(skip_serializing_if = "is_default")]
    pub delay_after_add_seconds: Option<i64>,
    /// The wait after a node was removed.
    #[serde(skip_serializing_if = "is_default")]
    pub delay_after_delete_seconds: Option<i64>,
    /// The wait after a removal failed.
    #[serde(skip_serializing_if = "is_default")]
    pub delay_after_failure_seconds: Option<i64>,
    /// How long a node must have been unneeded.
    #[serde(skip_serializing_if = "is_default")]
    pub unneeded_duration_seconds: Option<i64>,
    /// Below this share of requests, a node is unneeded.
    #[serde(skip_serializing_if = "is_default")]
    pub utilization_threshold_percent: Option<i64>,
}

words! {
    /// `spec.autoscaling.scaling`.
    Scaling {
        ScaleUpOnly = "ScaleUpOnly",
        ScaleUpAndScaleDown = "ScaleUpAndScaleDown",
    }
}
