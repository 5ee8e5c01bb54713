//! The credentials and settings with which the guest's operators use their cloud.

use anyhow::{Context as _, ensure};
use hostplane_api::control_plane::PlatformKind;
use hostplane_engine::Patch;
use hostplane_profile_openshift::shared::{AZURE_CONFIG_ENTRY, CLOUD_TOKEN_FOLDER, Capability};

use super::desired::{Entries, entry, files, ours};
use super::input::Guest;
use super::output::Plan;
use crate::kinds;
use crate::names::{CONFIG_NAMESPACE, CSI_DRIVERS, MANAGED_NAMESPACE};

const PROVIDER_CONFIG: &str = "cloud-provider-config";

/// An operator, the Secret from which it reads its credentials, and the capability that it belongs to.
struct Reader(&'static str, &'static str, Option<Capability>);

const INGRESS: Reader = Reader(
    "openshift-ingress-operator",
    "cloud-credentials",
    Some(Capability::Ingress),
);
const REGISTRY: Reader = Reader(
    "openshift-image-registry",
    "installer-cloud-credentials",
    Some(Capability::ImageRegistry),
);

const fn driver(secret: &'static str) -> Reader {
    Reader(CSI_DRIVERS, secret, None)
}

impl Reader {
    fn runs(&self, guest: &Guest) -> bool {
        self.2.is_none_or(|capability| guest.has(capability))
    }

    fn give(&self, plan: &mut Plan, entries: &[(&str, &[u8])]) {
        plan.add_in(self.0, files(kinds::SECRET, self.1, entries));
    }
}

pub fn plan(guest: &Guest, plan: &mut Plan) -> anyhow::Result<()> {
    match guest.platform {
        PlatformKind::Aws => of_aws(guest, plan),
        PlatformKind::Azure => of_azure(guest, plan),
        PlatformKind::OpenStack => of_openstack(guest, plan),
        PlatformKind::PowerVs => of_powervs(guest, plan),
        _ => Ok(()),
    }
}

fn of_aws(guest: &Guest, plan: &mut Plan) -> anyhow::Result<()> {
    let aws = guest.spec.platform.aws.clone().unwrap_or_default();
    let (region, roles) = (aws.region, aws.roles_ref.unwrap_or_default());
    let readers = [
        (INGRESS, "rolesRef.ingressARN", roles.ingress_arn),
        (
            REGISTRY,
            "rolesRef.imageRegistryARN",
            roles.image_registry_arn,
        ),
        (
            driver("ebs-cloud-credentials"),
            "rolesRef.storageARN",
            roles.storage_arn,
        ),
    ];
    for (reader, field, role) in readers
        .into_iter()
        .filter(|(reader, ..)| reader.runs(guest))
    {
        for (field, text) in [(field, &role), ("region", &region)] {
            let is_word = !text.is_empty() && !text.contains(char::is_whitespace);
            ensure!(is_word, "spec.platform.aws.{field}: expected one word");
        }
        let file = format!(
            "[default]\nrole_arn = {role}\nweb_identity_token_file = {CLOUD_TOKEN_FOLDER}/token\n\
             sts_regional_endpoints = regional\nregion = {region}\n"
        );
        reader.give(plan, &[("credentials", file.as_bytes())]);
    }
    Ok(())
}

fn of_azure(guest: &Guest, plan: &mut Plan) -> anyhow::Result<()> {
    const FEDERATED: &str = "spec.platform.azure.azureAuthenticationConfig.workloadIdentities";
    let cloud = guest.spec.platform.azure.clone().unwrap_or_default();
    let identities = cloud.azure_authentication_config.unwrap_or_default();
    let managed = identities
        .managed_identities
        .and_then(|all| all.data_plane)
        .unwrap_or_default();
    let federated = identities.workload_identities.unwrap_or_default();
    let token = format!("{CLOUD_TOKEN_FOLDER}/token");
    let prefix = format!("{}-{}", guest.name, guest.spec.infra_id);
    let readers = [
        // On managed Azure it has its identity from a file, and needs only some text here.
        (INGRESS, "ingress", federated.ingress, "fakeClientID".into()),
        (
            REGISTRY,
            "imageRegistry",
            federated.image_registry,
            managed.image_registry_msi_client_id,
        ),
        (
            driver("azure-disk-credentials"),
            "disk",
            federated.disk,
            managed.disk_msi_client_id,
        ),
        (
            driver("azure-file-credentials"),
            "file",
            federated.file,
            managed.file_msi_client_id,
        ),
    ];
    let is_set = |client: &String| !client.is_empty();
    for (reader, field, federated, managed) in readers
        .into_iter()
        .filter(|(reader, ..)| reader.runs(guest))
    {
        let client = match guest.is_managed_azure() {
            true => Some(managed)
                .filter(is_set)
                .context("spec.platform.azure: the identities of the data plane are not set")?,
            false => federated
                .map(|identity| identity.client_id)
                .filter(is_set)
                .with_context(|| format!("{FEDERATED}.{field}.clientID is not set"))?,
        };
        let entries = [
            ("azure_client_id", &client),
            ("azure_federated_token_file", &token),
            ("azure_region", &cloud.location),
            ("azure_resource_prefix", &prefix),
            ("azure_resourcegroup", &cloud.resource_group),
            ("azure_subscription_id", &cloud.subscription_id),
            ("azure_tenant_id", &cloud.tenant_id),
        ];
        reader.give(plan, &entries.map(|(key, text)| (key, text.as_bytes())));
    }
    let source: Entries = guest
        .source(&kinds::CONFIG_MAP.named("azure-cloud-config"))?
        .view();
    let file = entry("config", source.value(AZURE_CONFIG_ENTRY));
    plan.add_in(
        CONFIG_NAMESPACE,
        ours(kinds::CONFIG_MAP, PROVIDER_CONFIG).always(file),
    );
    Ok(())
}

fn of_openstack(guest: &Guest, plan: &mut Plan) -> anyhow::Result<()> {
    let config = guest.source(&kinds::CONFIG_MAP.named("openstack-cloud-config"))?;
    for (namespace, name) in [
        (CONFIG_NAMESPACE, PROVIDER_CONFIG),
        (MANAGED_NAMESPACE, "kube-cloud-config"),
    ] {
        plan.add_in(
            namespace,
            ours(kinds::CONFIG_MAP, name).always(Patch::of(&config.view::<Entries>())),
        );
    }
    let cloud = guest.spec.platform.openstack.as_ref();
    let identity = cloud
        .and_then(|cloud| cloud.identity_ref.clone())
        .unwrap_or_default();
    let mut entries = guest.source(&kinds::SECRET.named(identity.name))?.data();
    entries.append(&mut config.data());
    let entries: Vec<_> = entries
        .iter()
        .map(|(key, bytes)| (key.as_str(), &bytes[..]))
        .collect();
    let readers = [
        REGISTRY,
        driver("openstack-cloud-credentials"),
        driver("manila-cloud-credentials"),
        Reader(
            "openshift-manila-csi-driver",
            "manila-cloud-credentials",
            None,
        ),
        Reader(
            "openshift-cloud-network-config-controller",
            "cloud-credentials",
            None,
        ),
    ];
    for reader in readers.iter().filter(|reader| reader.runs(guest)) {
        reader.give(plan, &entries);
    }
    Ok(())
}

fn of_powervs(guest: &Guest, plan: &mut Plan) -> anyhow::Result<()> {
    const KEY: &str = "ibmcloud_api_key";
    let cloud = guest.spec.platform.powervs.clone().unwrap_or_default();
    let readers = [
        (INGRESS, cloud.ingress_operator_cloud_creds),
        (REGISTRY, cloud.image_registry_operator_cloud_creds),
        (
            driver("ibm-powervs-cloud-credentials"),
            cloud.storage_operator_cloud_creds,
        ),
    ];
    for (reader, source) in readers.into_iter().filter(|(reader, _)| reader.runs(guest)) {
        let source = kinds::SECRET.named(source.unwrap_or_default().name);
        reader.give(plan, &[(KEY, &guest.live.entry(&source, KEY)?)]);
    }
    Ok(())
}
