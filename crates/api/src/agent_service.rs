//! AgentServiceConfig. Doc comments in this module become the descriptions in the CRD.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::control_plane::LocalReference;

pub const GROUP: &str = "agent-install.openshift.io";
/// The only one that is handled.
pub const NAME: &str = "agent";

pub const COMPLETED: &str = "ReconcileCompleted";
pub const HEALTHY: &str = "DeploymentsHealthy";

/// The assisted installer, which turns bare-metal machines into Agents.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Spec {
    /// The claim for manifests and logs, of at least 1Gi.
    pub filesystem_storage: ClaimSpec,
    /// The claim for the database, of at least 1Gi.
    pub database_storage: ClaimSpec,
    /// The claim for boot images, of at least 10Gi. Without it, each new pod downloads them again.
    pub image_storage: Option<ClaimSpec>,
    /// A ConfigMap with registries.conf and, optionally, ca-bundle.crt.
    pub mirror_registry_ref: Option<LocalReference>,
    /// The images that machines boot, in place of the operator's list.
    #[serde(default)]
    pub os_images: Vec<OsImage>,
    /// The images that collect logs after a failed installation, in place of the operator's list.
    #[serde(default)]
    pub must_gather_images: Vec<MustGatherImage>,
    /// Whether boot files are also served over plain HTTP, for firmware without TLS.
    #[serde(default, rename = "iPXEHTTPRoute")]
    pub ipxe_http_route: Switch,
    /// Registries for which a pull secret need have no entry.
    #[serde(default)]
    pub unauthenticated_registries: Vec<String>,
    /// A ConfigMap whose one entry holds the authorities of the server of osImages.
    #[serde(rename = "OSImageCACertRef")]
    pub os_image_authorities: Option<LocalReference>,
    /// A Secret with the entries headers and query_params, for requests to that server.
    #[serde(rename = "OSImageAdditionalParamsRef")]
    pub os_image_parameters: Option<LocalReference>,
    /// Required on plain Kubernetes, and unused on OpenShift.
    pub ingress: Option<Ingress>,
}

/// A PersistentVolumeClaim's spec, which is passed on as it is.
#[derive(Clone, Debug, Deserialize)]
pub struct ClaimSpec(pub Map<String, Value>);

impl JsonSchema for ClaimSpec {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "ClaimSpec".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({ "type": "object" })
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct OsImage {
    /// Such as 4.21.
    pub openshift_version: String,
    /// The build of the operating system.
    pub version: String,
    /// Where the live ISO is.
    pub url: String,
    #[serde(default)]
    pub cpu_architecture: String,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MustGatherImage {
    pub openshift_version: String,
    #[serde(default)]
    pub cpu_architecture: String,
    /// What it collects from, such as ocp.
    pub name: String,
    pub url: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Switch {
    Enabled,
    #[default]
    Disabled,
}

/// The names under which machines reach the two services.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Ingress {
    pub assisted_service_hostname: String,
    pub image_service_hostname: String,
    pub class_name: Option<String>,
}

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    pub conditions: Option<Vec<Condition>>,
    /// The annotations that must keep the value which they first had.
    pub immutable_annotations: Option<BTreeMap<String, String>>,
}

/// Other controllers write here too, and may leave out a reason or a time.
#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Condition {
    #[serde(rename = "type")]
    pub name: String,
    pub status: String,
    pub reason: Option<String>,
    pub message: Option<String>,
    #[schemars(extend("format" = "date-time"))]
    pub last_transition_time: Option<String>,
}
