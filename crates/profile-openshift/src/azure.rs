//! `spec.platform.azure`, and how a pod comes by its identity there.
//!
//! On managed Azure, a CSI driver mounts each program's credentials from a key vault. Otherwise a
//! program trades a token of the guest for a workload identity.

use anyhow::{Context, ensure};
use hostplane_api::FieldError;
use hostplane_engine::object::Fields;
use hostplane_engine::{Manifest, kinds};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::config::Config;
use crate::workload::{CLOUD_TOKEN_FOLDER, Container, Volume};

const FIELD: &str = "platform.azure";
const MANAGED: &str = "platform.azure.azureAuthenticationConfig.managedIdentities.controlPlane";
const FEDERATED: &str = "platform.azure.azureAuthenticationConfig.workloadIdentities";
const CREDENTIALS_FOLDER: &str = "/mnt/certs";

/// The entry that holds a [`CloudConfig`].
pub const CONFIG_ENTRY: &str = "cloud.conf";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Azure {
    pub cloud: String,
    pub location: String,
    pub resource_group: String,
    #[serde(rename = "subscriptionID")]
    pub subscription_id: String,
    #[serde(rename = "tenantID")]
    pub tenant_id: String,
    #[serde(rename = "vnetID")]
    vnet_id: String,
    #[serde(rename = "subnetID")]
    subnet_id: String,
    #[serde(rename = "securityGroupID")]
    security_group_id: String,
}

/// What a resource's ID says of it.
pub struct Resource {
    pub name: String,
    pub group: String,
}

impl Azure {
    pub fn new(config: &Config) -> Result<Self, FieldError> {
        config.parse(FIELD)
    }

    pub fn network(&self) -> Result<Resource, FieldError> {
        Resource::new("vnetID", &self.vnet_id, &["virtualNetworks"])
    }

    pub fn subnet(&self) -> Result<Resource, FieldError> {
        Resource::new("subnetID", &self.subnet_id, &["virtualNetworks", "subnets"])
    }

    pub fn security_group(&self) -> Result<Resource, FieldError> {
        Resource::new(
            "securityGroupID",
            &self.security_group_id,
            &["networkSecurityGroups"],
        )
    }
}

impl Resource {
    /// An ID is a path of pairs: a sort of resource, in any case, and a name.
    fn new(field: &str, id: &str, sorts: &[&str]) -> Result<Self, FieldError> {
        let expected: Vec<_> = ["subscriptions", "resourceGroups", "providers"]
            .iter()
            .chain(sorts)
            .copied()
            .collect();
        let words: Vec<_> = id.split('/').filter(|word| !word.is_empty()).collect();
        let has_sorts = words
            .iter()
            .step_by(2)
            .zip(&expected)
            .all(|(word, sort)| word.eq_ignore_ascii_case(sort));
        match words[..] {
            [_, _, _, group, .., name] if has_sorts && words.len() == 2 * expected.len() => {
                Ok(Self {
                    name: name.into(),
                    group: group.into(),
                })
            }
            _ => {
                let problem = format!("{id:?} is not of the form /{}/...", expected.join("/.../"));
                Err(FieldError::new(format!("spec.{FIELD}.{field}"), problem))
            }
        }
    }
}

/// A program that has an identity of its own.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Identity {
    CloudProvider,
    Disk,
    File,
    ImageRegistry,
    Ingress,
    /// Only on managed Azure.
    Kms,
    Network,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct VaultEntry {
    credentials_secret_name: String,
    #[serde(default)]
    object_encoding: String,
}

#[derive(Deserialize)]
struct Vault {
    name: String,
    #[serde(rename = "tenantID")]
    tenant_id: String,
}

impl Identity {
    /// Its field in the spec, and its word in the names of objects.
    fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::CloudProvider => ("cloudProvider", "cloud-provider"),
            Self::Disk => ("disk", "disk-csi"),
            Self::File => ("file", "file-csi"),
            Self::ImageRegistry => ("imageRegistry", "image-registry"),
            Self::Ingress => ("ingress", "ingress"),
            Self::Kms => ("kms", "kms"),
            Self::Network => ("network", "network"),
        }
    }

    /// That of its workload identity, where Azure is not managed.
    pub fn client_id<'a>(self, config: &Config<'a>) -> anyhow::Result<&'a str> {
        let field = format!("{FEDERATED}.{}.clientID", self.names().0);
        config
            .field(&field)
            .as_str()
            .with_context(|| format!("spec.{field} is not set"))
    }

    pub fn class_name(self) -> String {
        format!("managed-azure-{}", self.names().1)
    }

    /// The SecretProviderClass that tells the CSI driver what to fetch.
    pub fn provider_class(self, config: &Config) -> anyhow::Result<Manifest> {
        let vault: Vault = config.parse(&format!("{MANAGED}.managedIdentitiesKeyVault"))?;
        let VaultEntry {
            credentials_secret_name: name,
            object_encoding: encoding,
        } = self.vault_entry(config)?;
        let objects = format!(
            "\narray:\n  - |\n    objectName: {name}\n    objectEncoding: {encoding}\n    objectType: secret\n"
        );
        let parameters = json!({
            "keyvaultName": vault.name,
            "tenantId": vault.tenant_id,
            "objects": objects,
            "usePodIdentity": "false",
            "useVMManagedIdentity": "true",
            "userAssignedIdentityID": config.environment.key_vault_client_id.as_deref().unwrap_or_default(),
        });
        let body = json!({ "spec": { "provider": "azure", "parameters": parameters } });
        Ok(Manifest {
            is_replaced: true,
            ..Manifest::new(kinds::SECRET_PROVIDER_CLASS, &self.class_name(), body)
        })
    }

    /// The name of its credentials in the key vault, which is also that of their file.
    pub fn credentials_name(self, config: &Config) -> anyhow::Result<String> {
        Ok(self.vault_entry(config)?.credentials_secret_name)
    }

    /// Where [`Self::mount`] puts its credentials.
    pub fn credentials_path(self, config: &Config) -> anyhow::Result<String> {
        Ok(format!(
            "{CREDENTIALS_FOLDER}/{}",
            self.credentials_name(config)?
        ))
    }

    pub fn mount(self, container: Container) -> Container {
        let attributes = json!({ "secretProviderClass": self.class_name() });
        let settings = json!({ "driver": "secrets-store.csi.k8s.io", "readOnly": true, "volumeAttributes": attributes });
        container.mount_read_only(
            Volume::of_kind(&format!("{}-cert", self.names().1), "csi", settings),
            CREDENTIALS_FOLDER,
        )
    }

    /// As [`Self::mount`], with the variable in which OpenShift's operators look for the file.
    pub fn mount_for_operator(
        self,
        config: &Config,
        container: Container,
    ) -> anyhow::Result<Container> {
        Ok(self.mount(container).env(
            "MANAGED_AZURE_HCP_CREDENTIALS_FILE_PATH",
            self.credentials_path(config)?,
        ))
    }

    fn vault_entry(self, config: &Config) -> anyhow::Result<VaultEntry> {
        let parent = if self == Self::Kms {
            "secretEncryption.kms.azure"
        } else {
            MANAGED
        };
        let field = format!("{parent}.{}", self.names().0);
        let entry: VaultEntry = config.parse(&field)?;
        // They become lines of YAML, and the name a part of a path.
        let is_word = |text: &str| text.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
        ensure!(
            is_word(&entry.credentials_secret_name) && is_word(&entry.object_encoding),
            "spec.{field}: credentialsSecretName and objectEncoding may hold only letters, digits and dashes"
        );
        Ok(entry)
    }
}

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
        let Azure {
            cloud,
            location,
            resource_group,
            subscription_id,
            tenant_id,
            ..
        } = Azure::new(config)?;
        let mut file = Self {
            cloud,
            location,
            resource_group,
            subscription_id,
            tenant_id,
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
        let network = Azure::new(config)?.network()?;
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

pub fn vault_host(config: &Config, vault: &str) -> anyhow::Result<String> {
    let domain = match config
        .field("platform.azure.cloud")
        .text()
        .to_ascii_lowercase()
        .as_str()
    {
        "azurecloud" | "azurepubliccloud" => "vault.azure.net",
        "azurechinacloud" => "vault.azure.cn",
        "azureusgovernment" | "azureusgovernmentcloud" => "vault.usgovcloudapi.net",
        _ => anyhow::bail!("spec.platform.azure.cloud: the domain of its key vaults is not known"),
    };
    Ok(format!("{vault}.{domain}"))
}
