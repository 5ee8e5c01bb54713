//! `spec.platform.azure`, and how a pod comes by its identity there.
//!
//! On managed Azure, a CSI driver mounts each program's credentials from a key vault. Otherwise a
//! program trades a token of the guest for a workload identity.

mod cloud_config;

use std::ops::Deref;

use anyhow::{Context, ensure};
use hostplane_api::FieldError;
use hostplane_api::control_plane::{
    AzurePlatform, ControlPlaneIdentities, KeyVault, ManagedIdentity,
};
use hostplane_engine::{Manifest, kinds};
use hostplane_objects::{Container, Volume, k8s};
use serde::Serialize;

pub use self::cloud_config::CloudConfig;
use crate::config::Config;

const FIELD: &str = "platform.azure";
const MANAGED: &str = "platform.azure.azureAuthenticationConfig.managedIdentities.controlPlane";
const FEDERATED: &str = "platform.azure.azureAuthenticationConfig.workloadIdentities";
const CREDENTIALS_FOLDER: &str = "/mnt/certs";

/// The entry that holds a [`CloudConfig`].
pub const CONFIG_ENTRY: &str = "cloud.conf";

/// It is empty on another platform.
pub struct Azure(AzurePlatform);

impl Deref for Azure {
    type Target = AzurePlatform;

    fn deref(&self) -> &AzurePlatform {
        &self.0
    }
}

/// What a resource's ID says of it.
pub struct Resource {
    pub name: String,
    pub group: String,
}

impl Azure {
    pub fn new(config: &Config) -> Self {
        Self(config.spec.platform.azure.clone().unwrap_or_default())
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

#[derive(Serialize)]
struct ProviderClass<'a> {
    provider: &'static str,
    parameters: Parameters<'a>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Parameters<'a> {
    keyvault_name: String,
    tenant_id: String,
    /// In YAML.
    objects: String,
    use_pod_identity: &'static str,
    #[serde(rename = "useVMManagedIdentity")]
    use_vm_managed_identity: &'static str,
    #[serde(rename = "userAssignedIdentityID")]
    user_assigned_identity_id: &'a str,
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
    pub fn client_id<'a>(self, config: &'a Config) -> anyhow::Result<&'a str> {
        let find = || {
            let azure = config.spec.platform.azure.as_ref()?;
            let all = azure
                .azure_authentication_config
                .as_ref()?
                .workload_identities
                .as_ref()?;
            let identity = match self {
                Self::CloudProvider => &all.cloud_provider,
                Self::Disk => &all.disk,
                Self::File => &all.file,
                Self::ImageRegistry => &all.image_registry,
                Self::Ingress => &all.ingress,
                Self::Kms => return None,
                Self::Network => &all.network,
            };
            Some(identity.as_ref()?.client_id.as_str()).filter(|id| !id.is_empty())
        };
        find().with_context(|| format!("spec.{FEDERATED}.{}.clientID is not set", self.names().0))
    }

    pub fn class_name(self) -> String {
        format!("managed-azure-{}", self.names().1)
    }

    /// The SecretProviderClass that tells the CSI driver what to fetch.
    pub fn provider_class(self, config: &Config) -> anyhow::Result<Manifest> {
        let vault =
            managed_identities(config).and_then(|all| all.managed_identities_key_vault.clone());
        let KeyVault {
            name: keyvault_name,
            tenant_id,
        } = vault.unwrap_or_default();
        let block = format!("{MANAGED}.managedIdentitiesKeyVault");
        require(&block, "name", &keyvault_name)?;
        require(&block, "tenantID", &tenant_id)?;
        let entry = self.vault_entry(config)?;
        let (name, encoding) = (entry.credentials_secret_name, entry.object_encoding);
        let parameters = Parameters {
            keyvault_name,
            tenant_id,
            objects: format!(
                "\narray:\n  - |\n    objectName: {name}\n    objectEncoding: {encoding}\n    objectType: secret\n"
            ),
            use_pod_identity: "false",
            use_vm_managed_identity: "true",
            user_assigned_identity_id: config
                .environment
                .key_vault_client_id
                .as_deref()
                .unwrap_or_default(),
        };
        let spec = ProviderClass {
            provider: "azure",
            parameters,
        };
        Ok(Manifest {
            is_replaced: true,
            ..Manifest::with_spec(kinds::SECRET_PROVIDER_CLASS, &self.class_name(), &spec)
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
        let source = k8s::CSIVolumeSource {
            driver: "secrets-store.csi.k8s.io".into(),
            read_only: Some(true),
            volume_attributes: Some([("secretProviderClass".into(), self.class_name())].into()),
            ..Default::default()
        };
        let volume = Volume::existing(&format!("{}-cert", self.names().1));
        container.mount_read_only(
            volume.change(|volume| volume.csi = Some(source)),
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

    fn vault_entry(self, config: &Config) -> anyhow::Result<ManagedIdentity> {
        let parent = if self == Self::Kms {
            "secretEncryption.kms.azure"
        } else {
            MANAGED
        };
        let field = format!("{parent}.{}", self.names().0);
        let entry = self.managed(config).cloned().unwrap_or_default();
        require(
            &field,
            "credentialsSecretName",
            &entry.credentials_secret_name,
        )?;
        // They become lines of YAML, and the name a part of a path.
        let is_word = |text: &str| text.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
        ensure!(
            is_word(&entry.credentials_secret_name) && is_word(&entry.object_encoding),
            "spec.{field}: credentialsSecretName and objectEncoding may hold only letters, digits and dashes"
        );
        Ok(entry)
    }

    fn managed<'a>(self, config: &'a Config) -> Option<&'a ManagedIdentity> {
        let all = managed_identities(config);
        match self {
            Self::CloudProvider => all?.cloud_provider.as_ref(),
            Self::Disk => all?.disk.as_ref(),
            Self::File => all?.file.as_ref(),
            Self::ImageRegistry => all?.image_registry.as_ref(),
            Self::Ingress => all?.ingress.as_ref(),
            Self::Network => all?.network.as_ref(),
            Self::Kms => {
                let kms = config.spec.secret_encryption.as_ref()?.kms.as_ref()?;
                kms.azure.as_ref()?.kms.as_ref()
            }
        }
    }
}

fn managed_identities<'a>(config: &'a Config) -> Option<&'a ControlPlaneIdentities> {
    let azure = config.spec.platform.azure.as_ref()?;
    let managed = azure
        .azure_authentication_config
        .as_ref()?
        .managed_identities
        .as_ref()?;
    managed.control_plane.as_ref()
}

fn require(block: &str, field: &str, value: &str) -> Result<(), FieldError> {
    match value {
        "" => Err(FieldError::new(
            format!("spec.{block}"),
            format!("missing field `{field}`"),
        )),
        _ => Ok(()),
    }
}

pub fn vault_host(config: &Config, vault: &str) -> anyhow::Result<String> {
    let domain = match Azure::new(config).cloud.to_ascii_lowercase().as_str() {
        "azurecloud" | "azurepubliccloud" => "vault.azure.net",
        "azurechinacloud" => "vault.azure.cn",
        "azureusgovernment" | "azureusgovernmentcloud" => "vault.usgovcloudapi.net",
        _ => anyhow::bail!("spec.platform.azure.cloud: the domain of its key vaults is not known"),
    };
    Ok(format!("{vault}.{domain}"))
}
