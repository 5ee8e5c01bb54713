//! HostplaneControlPlane: a HostedCluster as the control plane of one of Cluster API's Clusters.
//!
//! Its fields follow the contract v1beta2. Doc comments here become the descriptions in the CRDs.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Condition;
use crate::control_plane::Endpoint;
use crate::schema::{any_object, keyed_by_type};
use crate::views::Labels;

pub const GROUP: &str = "controlplane.cluster.x-k8s.io";
pub const VERSION: &str = "v1alpha1";
pub const KIND: &str = "HostplaneControlPlane";

/// A control plane that runs as pods of this cluster.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("required" = ["version"]))]
pub struct Spec {
    /// The version of Kubernetes, such as v1.34.3.
    #[schemars(
        length(max = 256),
        regex(pattern = r"^v?1\.[0-9]+\.[0-9]+(-[0-9A-Za-z.-]+)?$")
    )]
    pub version: String,
    /// Where kube-apiserver and the other images are. The default is registry.k8s.io.
    pub image_repository: Option<String>,
    /// What the HostedCluster gets. That has the name and the namespace of the Cluster.
    pub hosted_cluster: HostedClusterTemplate,
    /// Where clients reach the API server. The provider sets it once the control plane is available.
    pub control_plane_endpoint: Option<Endpoint>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct HostedClusterTemplate {
    pub metadata: TemplateMetadata,
    /// Any fields of `kubectl explain hostedcluster.spec`, but for the releases and the platform.
    #[schemars(schema_with = "any_object")]
    pub spec: Value,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct TemplateMetadata {
    pub labels: Labels,
    pub annotations: Labels,
}

/// The spec of a HostplaneControlPlaneTemplate. Only Cluster API reads it.
#[derive(JsonSchema)]
pub struct TemplateSpec {
    pub template: Template,
}

/// What a ClusterClass makes each Cluster's control plane from.
#[derive(JsonSchema)]
pub struct Template {
    pub metadata: Option<TemplateMetadata>,
    pub spec: SharedSpec,
}

/// The fields of a HostplaneControlPlane that clusters can share. The version is the topology's.
#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SharedSpec {
    /// Where kube-apiserver and the other images are. The default is registry.k8s.io.
    pub image_repository: Option<String>,
    /// What each HostedCluster gets.
    pub hosted_cluster: Option<HostedClusterTemplate>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    pub initialization: Option<Initialization>,
    /// The version of the last complete rollout.
    pub version: Option<String>,
    /// It is always true: no Node runs the control plane.
    pub external_managed_control_plane: bool,
    #[schemars(transform = keyed_by_type)]
    pub conditions: Vec<Condition>,
}

crate::has_conditions!(Status);

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Initialization {
    /// The API has been served, so that workers may join. It is never taken back.
    pub control_plane_initialized: bool,
}
