mod settings;

use hostplane_api::{FieldError, views};
use hostplane_engine::kinds;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use self::settings::{
    Account, Diagnostics, Disk, Generation, Image, ImageKind, Listing, Marketplace, Persistence,
    Pool, Switch,
};
use crate::templates::conditions::FailedCondition;
use crate::templates::inputs::given;
use crate::templates::template::{ById, Unsaid};
use crate::templates::{Inputs, Planned, Template};

/// Azure demands a public key. The private half of this one was thrown away; the keys that count
/// reach a node through Ignition.
const PLACEHOLDER_KEY: &str = "c3NoLXJzYSBBQUFBQjNOemFDMXljMkVBQUFBREFRQUJBQUFCQVFDYVlwd3JxT3hDbVROdy9KWDh5ZjFoNW02cWNzRWtLOEl2a1ROQmVDSVVzSFo4T1ZWbEZwZGdrK21RYTk1dGlPSzZnS1NvOVlCTnlXaW5QQUZtc0RiUTQvMFdzQjdubTdsbDZsNE9tUUVWY3d2TzVLQWx4aHd5RHhjcUJaVWlYSzdyaFZRMVREaXgzeks5UGp6Uy9IOGpHNnNScWVySmxOL2pnbzNnYVZOb0trQXh6emJ6eUg2KzVkY3phcGduQklwemF4MzVUV0oxeG5mTURicDlTNjI0cFR6YTJLT2NlS2FjMlhsQU1YT0M3NjZNK3JjTzJ6NGphOXZjaGQ0d2pFRXRHS0w5czhSSmUrSUtmNUhNSmZ1RnBXRU1Da3hOcytQdGtjTzdKODhFTVgvMGVYL3MxRFZHVWhYZ2FYWHBwSWRFcExlbjFUUk9jdEtQK1FvbFZHL2Y=";
const MARKETPLACE: &str = "spec.platform.azure.image.azureMarketplace";
/// The default that HyperShift's API names.
const USUAL_STORAGE: &str = "Premium_LRS";

/// The spec of an AzureMachine.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Machine<'a> {
    vm_size: &'a str,
    image: MachineImage<'a>,
    failure_domain: Option<&'a str>,
    network_interfaces: [Interface<'a>; 1],
    os_disk: OsDisk<'a>,
    security_profile: Option<SecurityProfile>,
    diagnostics: Option<MachineDiagnostics<'a>>,
    ssh_public_key: &'a str,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
enum MachineImage<'a> {
    Id(&'a str),
    Marketplace(Listing<'a>),
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Interface<'a> {
    subnet_name: &'a str,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct OsDisk<'a> {
    os_type: &'a str,
    #[serde(rename = "diskSizeGB")]
    disk_size_gb: Option<u32>,
    managed_disk: Option<ManagedDisk<'a>>,
    caching_type: Option<&'a str>,
    diff_disk_settings: Option<DiffDisk>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ManagedDisk<'a> {
    storage_account_type: &'a str,
    disk_encryption_set: Option<ById<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct DiffDisk {
    option: &'static str,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct SecurityProfile {
    encryption_at_host: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct MachineDiagnostics<'a> {
    boot: &'a Diagnostics,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct LiveMachine {
    os_disk: LiveDisk,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct LiveDisk {
    os_type: String,
    #[serde(rename = "diskSizeGB")]
    disk_size_gb: Option<u32>,
    managed_disk: Option<LiveManagedDisk>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct LiveManagedDisk {
    storage_account_type: String,
    disk_encryption_set: Option<IgnoredAny>,
}

pub fn plan(inputs: &Inputs, planned: &mut Planned) -> Result<(), FailedCondition> {
    let pool: Pool = inputs.pool_block("azure")?;
    if let Some(Diagnostics {
        storage_account_type,
        user_managed,
    }) = &pool.diagnostics
        && (*storage_account_type == Account::UserManaged) != user_managed.is_some()
    {
        let problem = "must be set when storageAccountType is UserManaged, and only then";
        return Err(FieldError::new("spec.platform.azure.diagnostics.userManaged", problem).into());
    }
    let disk = &pool.os_disk;
    let is_ephemeral = disk.persistence == Some(Persistence::Ephemeral);
    let machine = Machine {
        vm_size: &pool.vm_size,
        image: image(inputs, &pool.image, planned)?,
        failure_domain: given(&pool.availability_zone),
        network_interfaces: [Interface {
            subnet_name: subnet_name(&pool.subnet_id)?,
        }],
        os_disk: OsDisk {
            os_type: "Linux",
            disk_size_gb: (disk.size_gib > 0).then_some(disk.size_gib),
            managed_disk: managed_disk(disk),
            // Azure allows an ephemeral disk no other caching.
            caching_type: is_ephemeral.then_some("ReadOnly"),
            diff_disk_settings: is_ephemeral.then_some(DiffDisk { option: "Local" }),
        },
        security_profile: (pool.encryption_at_host != Some(Switch::Disabled)).then_some(
            SecurityProfile {
                encryption_at_host: true,
            },
        ),
        diagnostics: pool
            .diagnostics
            .as_ref()
            .map(|boot| MachineDiagnostics { boot }),
        ssh_public_key: PLACEHOLDER_KEY,
    };
    planned.template = Some(Template::new(kinds::AZURE_MACHINE_TEMPLATE, machine));
    Ok(())
}

/// The provider's webhook refuses one without a type. Without any, Azure chooses by the machine's size.
fn managed_disk(disk: &Disk) -> Option<ManagedDisk<'_>> {
    let disk_encryption_set = given(&disk.encryption_set_id).map(|id| ById { id });
    let usual = disk_encryption_set.is_some().then_some(USUAL_STORAGE);
    Some(ManagedDisk {
        storage_account_type: given(&disk.disk_storage_account_type).or(usual)?,
        disk_encryption_set,
    })
}

pub fn has_refused_spelling(machine: &Value) -> bool {
    let LiveMachine { os_disk } = views::read(machine);
    os_disk.os_type.is_empty()
        || os_disk.disk_size_gb == Some(0)
        || (os_disk.managed_disk).is_some_and(|disk| disk.storage_account_type.is_empty())
}

/// The defaults of the schema, of the webhook and of ours, the zero values that Go writes, and the
/// key that opens nothing.
pub fn unsaid(machine: &Value) -> Vec<Unsaid> {
    let LiveMachine { os_disk } = views::read(machine);
    let encrypted = os_disk
        .managed_disk
        .and_then(|disk| disk.disk_encryption_set);
    let storage = "/osDisk/managedDisk/storageAccountType";
    let mut unsaid = vec![
        (storage, Some("".into())),
        ("/networkInterfaces/0/privateIPConfigs", Some(1.into())),
        ("/identity", Some("None".into())),
        ("/image/marketplace/thirdPartyImage", Some(false.into())),
        ("/osDisk/cachingType", Some("None".into())),
        ("/osDisk/diskSizeGB", Some(0.into())),
        ("/osDisk/osType", Some("".into())),
        ("/osDisk/osType", Some("Linux".into())),
        ("/sshPublicKey", None),
    ];
    unsaid.extend(encrypted.map(|_| (storage, Some(USUAL_STORAGE.into()))));
    unsaid
}

fn image<'a>(
    inputs: &Inputs<'a>,
    image: &'a Image,
    planned: &mut Planned,
) -> Result<MachineImage<'a>, FailedCondition> {
    let refuse = |field, problem| Err(FailedCondition::with_image(FieldError::new(field, problem)));
    let Marketplace {
        publisher,
        offer,
        sku,
        version,
        image_generation,
    } = &image.azure_marketplace;
    let parts = [publisher, offer, sku, version]
        .iter()
        .filter(|part| !part.is_empty())
        .count();
    match (&image.id, parts) {
        (Some(id), 0) if image.kind == ImageKind::Id => return Ok(MachineImage::Id(id)),
        (Some(_), _) => {
            return refuse(
                "spec.platform.azure.image.imageID",
                "needs type ImageID, and no azureMarketplace",
            );
        }
        (None, _) if image.kind == ImageKind::Id => {
            return refuse(
                "spec.platform.azure.image.imageID",
                "is required by type ImageID",
            );
        }
        (None, 4) => {
            return Ok(MachineImage::Marketplace(Listing {
                publisher,
                offer,
                sku,
                version,
            }));
        }
        (None, 0) => {}
        (None, _) => {
            return refuse(
                MARKETPLACE,
                "needs all of publisher, offer, sku and version, or none",
            );
        }
    }
    if inputs.stream.is_some() && (inputs.version.major, inputs.version.minor) < (4, 20) {
        return refuse(
            MARKETPLACE,
            "is required, because a release has a default only from 4.20",
        );
    }
    let generation = match image_generation {
        Some(Generation::Gen1) => "hyperVGen1",
        Some(Generation::Gen2) | None => "hyperVGen2",
    };
    let path = [
        "rhel-coreos-extensions",
        "marketplace",
        "azure",
        "no-purchase-plan",
        generation,
    ];
    let listing: Listing = inputs.boot_image(MARKETPLACE, inputs.stream_arch(), &path)?;
    planned.found_image(
        &[
            listing.publisher,
            listing.offer,
            listing.sku,
            listing.version,
        ]
        .join(":"),
    );
    Ok(MachineImage::Marketplace(listing))
}

fn subnet_name(id: &str) -> Result<&str, FieldError> {
    match Vec::from_iter(id.split('/').filter(|part| !part.is_empty()))[..] {
        [.., networks, _, subnets, name]
            if networks.eq_ignore_ascii_case("virtualNetworks")
                && subnets.eq_ignore_ascii_case("subnets") =>
        {
            Ok(name)
        }
        _ => Err(FieldError::new(
            "spec.platform.azure.subnetID",
            "must end in /virtualNetworks/NETWORK/subnets/NAME",
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::has_refused_spelling;
    use crate::templates::fixtures::Fixture;
    use serde_json::{Value, json};

    fn listing(sku: &str) -> Value {
        json!({"publisher": "p", "offer": "o", "sku": sku, "version": "1"})
    }

    fn pool(more: Value) -> Fixture {
        let subnet = "/subscriptions/s/resourceGroups/g/providers/Microsoft.Network/virtualNetworks/n/subnets/nodes";
        let plans = json!({"hyperVGen1": listing("one"), "hyperVGen2": listing("two")});
        Fixture::of("Azure", json!({"vmSize": "D4", "subnetID": subnet, "image": {"type": "AzureMarketplace"}}), more)
            .with_images(json!({"x86_64": {"rhel-coreos-extensions": {"marketplace": {"azure": {"no-purchase-plan": plans}}}}}))
    }

    fn marketplace(fields: Value) -> Fixture {
        pool(json!({"image": {"type": "AzureMarketplace", "azureMarketplace": fields}}))
    }

    #[test]
    fn the_marketplace_image_has_a_default_from_4_20() {
        assert_eq!(
            pool(json!({})).machine()["image"]["marketplace"],
            listing("two")
        );
        assert_eq!(
            marketplace(json!({"imageGeneration": "Gen1"})).machine()["image"]["marketplace"],
            listing("one")
        );
        assert_eq!(
            marketplace(listing("own")).kubernetes().machine()["image"]["marketplace"],
            listing("own")
        );
        let mut old = pool(json!({}));
        old.version.minor = 19;
        old.refuses("ValidPlatformImage", "only from 4.20");
        pool(json!({}))
            .kubernetes()
            .refuses("ValidPlatformImage", "azureMarketplace: is required");
    }

    #[test]
    fn half_a_setting_is_refused() {
        marketplace(json!({"sku": "own"})).refuses("ValidPlatformImage", "needs all of");
        pool(json!({"image": {"type": "ImageID"}})).refuses("ValidPlatformImage", "image.imageID");
        pool(json!({"subnetID": "nodes"})).refuses("ValidPlatformConfig", "azure.subnetID");
        pool(json!({"diagnostics": {"storageAccountType": "UserManaged"}}))
            .refuses("ValidPlatformConfig", "diagnostics.userManaged");
    }

    #[test]
    fn a_managed_disk_has_a_type_and_a_template_without_one_is_kept() {
        let set = json!({"diskEncryptionSet": {"id": "set"}});
        let typed =
            json!({"diskEncryptionSet": {"id": "set"}, "storageAccountType": "Premium_LRS"});
        for (disk, now, before) in [
            (json!({}), Value::Null, json!({})),
            (json!({"encryptionSetID": "set"}), typed, set),
        ] {
            let pool = pool(json!({"osDisk": disk}));
            let mut machine = pool.machine();
            assert_eq!(machine["osDisk"]["managedDisk"], now);
            assert!(!has_refused_spelling(&machine));
            machine["osDisk"]["managedDisk"] = before;
            assert!(has_refused_spelling(&machine) && pool.template().gives(&machine));
        }
        let premium = pool(json!({"osDisk": {"diskStorageAccountType": "Premium_LRS"}}));
        assert!(!premium.template().gives(&pool(json!({})).machine()));
    }

    #[test]
    fn a_template_with_zero_values_and_another_key_is_kept() {
        let mut image = listing("two");
        image["thirdPartyImage"] = false.into();
        let mut live = json!({"template": {"metadata": {}, "spec": {
            "vmSize": "D4",
            "identity": "None",
            "image": {"marketplace": image},
            "networkInterfaces": [{"subnetName": "nodes", "privateIPConfigs": 1}],
            "osDisk": {"osType": "", "diskSizeGB": 0, "cachingType": "None", "managedDisk": {}},
            "securityProfile": {"encryptionAtHost": true},
            "sshPublicKey": "b3RoZXI=",
        }}});
        let ours = pool(json!({})).template();
        assert!(ours.is_like(&live) && has_refused_spelling(&live["template"]["spec"]));
        live["template"]["spec"]["osDisk"]["diskSizeGB"] = 64.into();
        assert!(!ours.is_like(&live));
    }
}
