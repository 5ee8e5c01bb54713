use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{LocalReference, SecretEntry};
use crate::Condition;
use crate::schema::keyed_by_type;

/// Written as a merge patch, in which `None` removes a field.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    /// Whether the condition Available is True.
    #[schemars(extend("x-default" = false))]
    pub ready: bool,
    #[schemars(extend("x-default" = false))]
    pub initialized: bool,
    #[schemars(extend("x-default" = true))]
    pub external_managed_control_plane: Option<bool>,
    /// Where clients reach the API server.
    pub control_plane_endpoint: Option<Endpoint>,
    /// The administrator's kubeconfig.
    pub kube_config: Option<SecretEntry>,
    /// The same for kubeAPIServerDNSName.
    pub custom_kubeconfig: Option<SecretEntry>,
    /// OpenShift's first administrator has the entry "password" of this Secret.
    pub kubeadmin_password: Option<LocalReference>,
    /// Where an identity provider sends users back to OpenShift's OAuth server.
    #[serde(rename = "oauthCallbackURLTemplate")]
    pub oauth_callback_url_template: Option<String>,
    /// The version of the last complete rollout.
    pub version: Option<String>,
    /// The release image of the last complete rollout.
    pub release_image: Option<String>,
    pub control_plane_version: Option<VersionStatus>,
    #[schemars(transform = keyed_by_type)]
    pub conditions: Vec<Condition>,
}

crate::has_conditions!(Status);

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct Endpoint {
    pub host: String,
    pub port: u16,
}

impl Endpoint {
    pub fn url(&self) -> String {
        format!("https://{}", self.host_and_port())
    }

    pub fn host_and_port(&self) -> String {
        let Self { host, port } = self;
        if host.contains(':') {
            format!("[{host}]:{port}")
        } else {
            format!("{host}:{port}")
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct VersionStatus {
    pub desired: Release,
    /// Newest first.
    pub history: Vec<VersionUpdate>,
    pub observed_generation: i64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct Release {
    pub version: String,
    pub image: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct VersionUpdate {
    pub state: UpdateState,
    pub version: String,
    pub image: String,
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub started_time: Timestamp,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub completion_time: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum UpdateState {
    Completed,
    Partial,
}
