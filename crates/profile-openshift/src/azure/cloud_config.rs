use serde::Serialize;

use super::{Azure, Identity};
use crate::config::Config;
use crate::workload::CLOUD_TOKEN_FOLDER;

/// The file that Azure's cloud provider library reads, in the cloud controller, CSI drivers and KMS plug-in.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct CloudConfig {
    pub cloud: String,
    pub tenant_id: String,
    pub use_managed_identity_extension: bool,
    pub use_federated_workload_identity_extension: bool,
    pub subscription_id: String,
    pub aad_client_id: String,
    pub aad_client_secret: String,
    pub aad_client_cert_path: String,
    pub aad_federated_token_file: String,
    #[serde(rename = "aadMSIDataPlaneIdentityPath")]
    pub credentials_path: String,
    pub resource_group: String,
    pub location: String,
    pub vnet_name: String,
    pub vnet_resource_group: String,
    pub subnet_name: String,
    pub security_group_name: String,
    pub security_group_resource_group: String,
    pub route_table_name: String,
    pub cloud_provider_backoff: bool,
    pub cloud_provider_backoff_duration: u8,
    pub use_instance_metadata: bool,
    pub load_balancer_sku: &'static str,
    #[serde(rename = "disableOutboundSNAT")]
    pub disable_outbound_snat: bool,
    pub load_balancer_name: String,
    #[serde(rename = "clusterServiceLoadBalancerHealthProbeMode")]
    pub probe_mode: String,
    #[serde(
        rename = "clusterServiceSharedLoadBalancerHealthProbePath",
        skip_serializing_if = "Option::is_none"
    )]
    pub probe_path: Option<String>,
    #[serde(
        rename = "clusterServiceSharedLoadBalancerHealthProbePort",
        skip_serializing_if = "Option::is_none"
    )]
    pub probe_port: Option<u16>,
}

impl CloudConfig {
    /// Where the cluster is, and how the program signs in.
    pub fn new(config: &Config, identity: Identity) -> anyhow::Result<Self> {
        let Azure(azure) = Azure::new(config);
        let mut file = Self {
            cloud: azure.cloud,
            location: azure.location,
            resource_group: azure.resource_group,
            subscription_id: azure.subscription_id,
            tenant_id: azure.tenant_id,
            ..Self::default()
        };
        if config.is_managed_azure() || identity == Identity::Kms {
            file.credentials_path = identity.credentials_path(config)?;
        } else {
            file.use_federated_workload_identity_extension = true;
            file.aad_client_id = identity.client_id(config)?.into();
            file.aad_federated_token_file = format!("{CLOUD_TOKEN_FOLDER}/token");
        }
        Ok(file)
    }

    /// As [`Self::new`], with the virtual network. That is all that a CSI driver needs.
    pub fn in_network(config: &Config, identity: Identity) -> anyhow::Result<Self> {
        let network = Azure::new(config).network()?;
        Ok(Self {
            vnet_name: network.name,
            vnet_resource_group: network.group,
            ..Self::new(config, identity)?
        })
    }

    pub fn text(&self) -> anyhow::Result<String> {
        Ok(serde_json::to_string_pretty(self)?)
    }
}
