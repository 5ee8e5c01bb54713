//! The fields that we set or read of OpenShift's own kinds, where several modules need them.

pub mod admission;

use std::collections::BTreeMap;

use hostplane_api::control_plane::{Empty, LocalReference};
use hostplane_api::without_nulls;
use hostplane_engine::to_json;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Without the fields that are `None`. In a patch those would remove what somebody else has set.
pub fn set_fields(fields: &impl Serialize) -> Value {
    without_nulls(to_json(fields))
}

#[derive(Clone, Copy, Serialize)]
pub enum ManagementState {
    Managed,
    Removed,
}

/// The spec of the object from which one of OpenShift's operators takes its orders.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct OperatorSpec<'a> {
    pub management_state: Option<ManagementState>,
    pub log_level: Option<&'static str>,
    pub operator_log_level: Option<&'static str>,
    /// Of the credential operator.
    pub credentials_mode: Option<&'static str>,
    /// Of the network operator, as are the next two.
    pub disable_network_diagnostics: Option<bool>,
    pub disable_multi_network: Option<bool>,
    pub default_network: Option<DefaultNetwork>,
    /// Of the image registry, as are the rest.
    pub replicas: Option<u8>,
    pub http_secret: Option<&'a str>,
    pub storage: Option<RegistryStorage>,
    pub requests: Option<RegistryRequests>,
}

impl OperatorSpec<'_> {
    pub fn in_state(state: ManagementState) -> Self {
        Self {
            management_state: Some(state),
            ..Self::default()
        }
    }
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct DefaultNetwork {
    #[serde(rename = "openshiftSDNConfig")]
    pub sdn: Option<SdnConfig>,
    #[serde(rename = "ovnKubernetesConfig")]
    pub ovn: Option<OvnConfig>,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SdnConfig {
    pub vxlan_port: u16,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct OvnConfig {
    pub geneve_port: Option<u16>,
    pub v4_internal_subnet: Option<String>,
    pub gateway_config: Option<GatewayConfig>,
    /// The user's ranges, as they were written.
    pub ipv4: Value,
    pub mtu: Option<u64>,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct GatewayConfig {
    pub routing_via_host: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RegistryStorage {
    pub empty_dir: Option<Empty>,
}

#[derive(Serialize)]
pub struct RegistryRequests {
    pub read: RequestLimits,
    pub write: RequestLimits,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RequestLimits {
    pub max_wait_in_queue: &'static str,
}

/// The spec or the status of the guest's Proxy.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ProxyFields {
    pub http_proxy: String,
    pub https_proxy: String,
    pub no_proxy: String,
    #[serde(rename = "trustedCA")]
    pub trusted_ca: LocalReference,
}

impl ProxyFields {
    /// As the variables that programs read, the empty ones included.
    pub fn variables(&self) -> [(&'static str, &str); 3] {
        [
            ("HTTP_PROXY", &self.http_proxy),
            ("HTTPS_PROXY", &self.https_proxy),
            ("NO_PROXY", &self.no_proxy),
        ]
    }
}

/// The default selects everything.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct LabelSelector {
    pub match_labels: Option<BTreeMap<&'static str, &'static str>>,
}

impl LabelSelector {
    pub fn of(key: &'static str, value: &'static str) -> Self {
        Self {
            match_labels: Some([(key, value)].into()),
        }
    }
}
