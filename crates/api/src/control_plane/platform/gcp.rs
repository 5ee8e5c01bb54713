//! A cluster on Google Cloud.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::control_plane::{EndpointAccess, Tag};
use crate::field::is_default;

/// `spec.platform.gcp`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct GcpPlatform {
    /// Who reaches the API server.
    #[serde(skip_serializing_if = "is_default")]
    pub endpoint_access: Option<EndpointAccess>,
    /// The project.
    #[serde(skip_serializing_if = "is_default")]
    pub project: String,
    /// The region.
    #[serde(skip_serializing_if = "is_default")]
    pub region: String,
    /// Put on all that is made there.
    #[serde(skip_serializing_if = "is_default")]
    pub resource_labels: Vec<Tag>,
    /// Where the cluster is.
    #[serde(skip_serializing_if = "is_default")]
    pub network_config: Option<GcpNetwork>,
    /// How programs sign in.
    #[serde(skip_serializing_if = "is_default")]
    pub workload_identity: Option<GcpWorkloadIdentity>,
}

/// `spec.platform.gcp.networkConfig`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct GcpNetwork {
    /// The VPC.
    #[serde(skip_serializing_if = "is_default")]
    pub network: Option<GcpResource>,
    /// The subnet of the private endpoint.
    #[serde(skip_serializing_if = "is_default")]
    pub private_service_connect_subnet: Option<GcpResource>,
}

/// `spec.platform.gcp.networkConfig.network`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct GcpResource {
    /// Its name.
    #[serde(skip_serializing_if = "is_default")]
    pub name: String,
}

/// `spec.platform.gcp.workloadIdentity`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct GcpWorkloadIdentity {
    /// The pool of identities.
    #[serde(rename = "poolID", skip_serializing_if = "is_default")]
    pub pool_id: String,
    /// Its project.
    #[serde(skip_serializing_if = "is_default")]
    pub project_number: String,
    /// The provider in that pool.
    #[serde(rename = "providerID", skip_serializing_if = "is_default")]
    pub provider_id: String,
    /// The accounts under which they act.
    #[serde(skip_serializing_if = "is_default")]
    pub service_accounts_emails: Option<GcpServiceAccounts>,
}

/// `spec.platform.gcp.workloadIdentity.serviceAccountsEmails`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct GcpServiceAccounts {
    /// The control plane's operator.
    #[serde(skip_serializing_if = "is_default")]
    pub control_plane: String,
    /// The provider that makes machines.
    #[serde(skip_serializing_if = "is_default")]
    pub node_pool: String,
}
