mod settings;

use std::collections::BTreeMap;

use hostplane_api::views;
use hostplane_api::{FieldError, hypershift};
use hostplane_engine::conditions::Finding;
use hostplane_engine::kinds;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use self::settings::{Cluster, ImageType, Market, Pool, Reference, Tenancy, Volume};
use crate::templates::conditions::{FailedCondition, SECURITY_GROUP};
use crate::templates::inputs::given;
use crate::templates::template::{ById, Unsaid};
use crate::templates::{Inputs, Planned, Template};

/// On the pool.
const METADATA_HOPS: &str = "hostplane.dev/metadata-hops";
const HTTP_TOKENS: &str = hypershift!("ec2-instance-metadata-http-tokens");
/// On the HostedCluster.
const PUBLIC_ADDRESSES: &str = hypershift!("aws-machine-public-ips");
const ROOT_VOLUME_GIB: u32 = 16;

/// The spec of an AWSMachine.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Machine<'a> {
    instance_type: &'a str,
    ami: ById<'a>,
    iam_instance_profile: &'a str,
    subnet: &'a Reference,
    #[serde(rename = "publicIP")]
    public_ip: Option<bool>,
    additional_security_groups: &'a [Reference],
    additional_tags: &'a BTreeMap<String, String>,
    root_volume: RootVolume<'a>,
    tenancy: Option<&'a Tenancy>,
    market_type: Option<Market>,
    capacity_reservation_id: Option<&'a str>,
    capacity_reservation_preference: Option<&'a str>,
    uncompressed_user_data: bool,
    cloud_init: CloudInit,
    instance_metadata_options: MetadataOptions,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct RootVolume<'a> {
    size: u32,
    #[serde(rename = "type")]
    kind: Option<&'a str>,
    iops: Option<u32>,
    encrypted: Option<bool>,
    encryption_key: Option<&'a str>,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct CloudInit {
    insecure_skip_secrets_manager: bool,
    /// The provider's webhook refuses one beside the field above.
    secure_secrets_backend: Option<String>,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct MetadataOptions {
    http_endpoint: String,
    http_put_response_hop_limit: Option<u64>,
    http_tokens: Option<String>,
    instance_metadata_tags: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct LiveMachine {
    cloud_init: CloudInit,
    instance_metadata_options: MetadataOptions,
}

pub fn plan(inputs: &Inputs, planned: &mut Planned) -> Result<(), FailedCondition> {
    let mut pool: Pool = inputs.pool_block("aws")?;
    let cluster: Cluster = inputs.cluster_block("aws")?;
    let reservation = pool.placement.capacity_reservation.as_ref();
    if reservation.is_some()
        && inputs
            .cluster_version
            .is_some_and(|version| version.major == 4 && version.minor < 19)
    {
        planned.warn(
            "AWSError",
            "spec.platform.aws.placement.capacityReservation: needs a HostedCluster of 4.19 or later".into(),
        );
    }
    let ami = ami(inputs, &pool, &cluster.region, planned)?;
    pool.security_groups
        .extend(default_security_group(inputs, planned)?);

    // The later of two tags with one key wins.
    let mut tags = BTreeMap::from([(
        format!("kubernetes.io/cluster/{}", inputs.infra_id()),
        "owned".into(),
    )]);
    tags.extend(
        pool.resource_tags
            .into_iter()
            .chain(cluster.resource_tags)
            .map(|tag| (tag.key, tag.value)),
    );
    let default_profile = format!("{}-worker-profile", inputs.infra_id());
    let machine = Machine {
        instance_type: &pool.instance_type,
        ami: ById { id: &ami },
        iam_instance_profile: given(&pool.instance_profile).unwrap_or(&default_profile),
        subnet: &pool.subnet,
        public_ip: (inputs.cluster.annotation(PUBLIC_ADDRESSES) == Some("true")).then_some(true),
        additional_security_groups: &pool.security_groups,
        additional_tags: &tags,
        root_volume: root_volume(pool.root_volume.as_ref()),
        tenancy: pool.placement.tenancy.as_ref(),
        market_type: pool.placement.market(),
        capacity_reservation_id: reservation.and_then(|reservation| reservation.id.as_deref()),
        capacity_reservation_preference: reservation
            .and_then(|reservation| given(&reservation.preference)),
        // Ignition and a stock cloud-init read the user data as it is, and not by way of a secrets store.
        uncompressed_user_data: true,
        cloud_init: CloudInit {
            insecure_skip_secrets_manager: true,
            secure_secrets_backend: None,
        },
        instance_metadata_options: metadata_options(inputs)?,
    };
    planned.template = Some(Template::new(kinds::AWS_MACHINE_TEMPLATE, machine));
    planned.machine_tags = Some(tags);
    Ok(())
}

/// The tags, which change on running machines, a backend that is skipped, and the schema's defaults.
pub fn unsaid() -> Vec<Unsaid> {
    vec![
        ("/additionalTags", None),
        ("/cloudInit/secureSecretsBackend", None),
        // Its default differs between versions of the provider.
        ("/hostAffinity", None),
        (
            "/instanceMetadataOptions/httpProtocolIpv6",
            Some("disabled".into()),
        ),
    ]
}

pub fn has_refused_spelling(machine: &Value) -> bool {
    let LiveMachine { cloud_init, .. } = views::read(machine);
    cloud_init.secure_secrets_backend.is_some()
}

/// A pod is one hop further from the metadata service than its node. OpenShift's own pods need it.
/// In Kubernetes it would hand any pod the user data, so only a pool that has had it keeps it.
fn metadata_options(inputs: &Inputs) -> Result<MetadataOptions, FieldError> {
    let live = inputs
        .live_machine
        .map(|live| views::read::<LiveMachine>(live).instance_metadata_options);
    let (usual_hops, usual_tokens) = match (inputs.stream, &live) {
        (Some(_), _) => (2, "optional"),
        (None, Some(live)) => (
            live.http_put_response_hop_limit.unwrap_or(2),
            live.http_tokens.as_deref().unwrap_or("optional"),
        ),
        (None, None) => (1, "required"),
    };
    let hops = match inputs.pool.annotation(METADATA_HOPS) {
        None => usual_hops,
        Some("1") => 1,
        Some("2") => 2,
        Some(_) => {
            return Err(FieldError::new(
                format!("metadata.annotations[{METADATA_HOPS}]"),
                "expected 1 or 2",
            ));
        }
    };
    let tokens = inputs
        .pool
        .annotation(HTTP_TOKENS)
        .filter(|value| ["required", "optional"].contains(value));
    Ok(MetadataOptions {
        http_endpoint: "enabled".into(),
        http_put_response_hop_limit: Some(hops),
        http_tokens: Some(tokens.unwrap_or(usual_tokens).into()),
        instance_metadata_tags: "disabled".into(),
    })
}

fn ami(
    inputs: &Inputs,
    pool: &Pool,
    region: &str,
    planned: &mut Planned,
) -> Result<String, FailedCondition> {
    if let Some(ami) = given(&pool.ami) {
        // Only AWS can tell whether it exists, so no condition says that it does.
        return Ok(ami.into());
    }
    let path = match pool.image_type {
        Some(ImageType::Windows) => [
            "rhel-coreos-extensions",
            "aws-winli",
            "regions",
            region,
            "image",
        ],
        Some(ImageType::Linux) | None => ["images", "aws", "regions", region, "image"],
    };
    let ami = inputs.boot_image("spec.platform.aws.ami", inputs.stream_arch(), &path)?;
    planned.found_image(ami);
    Ok(ami.into())
}

fn default_security_group(
    inputs: &Inputs,
    planned: &mut Planned,
) -> Result<Option<Reference>, FailedCondition> {
    if !inputs.awaits_security_group {
        return Ok(None);
    }
    let id = given(
        &inputs
            .cluster
            .status
            .platform
            .aws
            .default_worker_security_group_id,
    );
    let id = id.ok_or_else(|| FailedCondition {
        condition: SECURITY_GROUP,
        reason: "DefaultSGNotReady",
        message: "Waiting for the HostedCluster's status.platform.aws.defaultWorkerSecurityGroupID"
            .into(),
    })?;
    planned.conditions.insert(
        SECURITY_GROUP,
        Finding::as_expected(format!("The default security group is {id}")),
    );
    Ok(Some(Reference {
        id: Some(id.into()),
        filters: None,
    }))
}

fn root_volume(volume: Option<&Volume>) -> RootVolume<'_> {
    let Some(volume) = volume else {
        return RootVolume {
            size: ROOT_VOLUME_GIB,
            ..RootVolume::default()
        };
    };
    RootVolume {
        size: if volume.size == 0 {
            ROOT_VOLUME_GIB
        } else {
            volume.size
        },
        kind: given(&volume.kind).or(Some("gp3")),
        iops: (volume.iops > 0).then_some(volume.iops),
        encrypted: volume.encrypted,
        encryption_key: given(&volume.encryption_key),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::templates::fixtures::Fixture;
    use hostplane_engine::object::Fields;
    use serde_json::{Value, json};

    fn pool(more: Value) -> Fixture {
        Fixture::of("AWS", json!({"instanceType": "m5.large", "subnet": {"id": "subnet-1"}}), more)
            .in_cluster(json!({"aws": {"region": "eu-west-1", "resourceTags": [{"key": "team", "value": "cluster"}]}}))
            .with_images(json!({
                "x86_64": {
                    "images": {"aws": {"regions": {"eu-west-1": {"image": "ami-linux"}}}},
                    "rhel-coreos-extensions": {"aws-winli": {"regions": {"eu-west-1": {"image": "ami-windows"}}}},
                },
            }))
    }

    #[test]
    fn the_ami_comes_from_the_pool_or_else_the_release() {
        assert_eq!(pool(json!({})).machine()["ami"]["id"], "ami-linux");
        assert_eq!(
            pool(json!({"imageType": "Windows"})).machine()["ami"]["id"],
            "ami-windows"
        );
        let own = pool(json!({"ami": "ami-own"})).kubernetes();
        assert_eq!(own.machine()["ami"]["id"], "ami-own");
        assert!(!own.plan().conditions.contains_key("ValidPlatformImage"));
        pool(json!({}))
            .kubernetes()
            .refuses("ValidPlatformImage", "spec.platform.aws.ami: is required");
        let mut arm = pool(json!({}));
        arm.pool["spec"]["arch"] = "arm64".into();
        arm.refuses(
            "ValidPlatformImage",
            "no aarch64 boot image at images.aws.regions.eu-west-1",
        );
    }

    #[test]
    fn the_default_security_group_is_awaited_and_comes_last() {
        let mut pool = pool(json!({"securityGroups": [{"id": "sg-own"}]}));
        pool.awaits_security_group = true;
        pool.refuses("AWSSecurityGroupAvailable", "defaultWorkerSecurityGroupID");
        pool.cluster["status"] =
            json!({"platform": {"aws": {"defaultWorkerSecurityGroupID": "sg-default"}}});
        assert_eq!(
            pool.machine()["additionalSecurityGroups"],
            json!([{"id": "sg-own"}, {"id": "sg-default"}])
        );
    }

    #[test]
    fn tags_change_a_template_but_not_its_name() {
        let tags = json!([{"key": "team", "value": "pool"}, {"key": "cost", "value": "7"}]);
        let (plain, tagged) = (
            pool(json!({})).template(),
            pool(json!({"resourceTags": tags})).template(),
        );
        assert_eq!(
            tagged.spec["template"]["spec"]["additionalTags"],
            json!({"cost": "7", "team": "cluster", "kubernetes.io/cluster/infra": "owned"})
        );
        assert_eq!(tagged.hashed(), plain.hashed());
        assert!(tagged.is_like(&plain.spec));
        assert_ne!(
            pool(json!({"instanceType": "m5.xlarge"}))
                .template()
                .hashed(),
            plain.hashed()
        );
    }

    #[test]
    fn a_template_with_a_backend_or_with_the_schemas_defaults_is_kept() {
        let ours = pool(json!({})).template();
        let mut live = ours.spec.clone();
        let stored = json!({
            "cloudInit": {"secureSecretsBackend": "secrets-manager"},
            "hostAffinity": "default",
            "instanceMetadataOptions": {"httpProtocolIpv6": "disabled"},
        });
        json_patch::merge(&mut live["template"]["spec"], &stored);
        assert!(ours.is_like(&live));
        assert!(has_refused_spelling(&live["template"]["spec"]));
        assert!(!has_refused_spelling(&ours.spec["template"]["spec"]));
    }

    #[test]
    fn a_root_volume_gets_a_type_only_when_it_is_given() {
        assert_eq!(pool(json!({})).machine()["rootVolume"], json!({"size": 16}));
        assert_eq!(
            pool(json!({"rootVolume": {}})).machine()["rootVolume"],
            json!({"size": 16, "type": "gp3"})
        );
        pool(json!({"rootVolume": {"size": -1}}))
            .refuses("ValidPlatformConfig", "spec.platform.aws.rootVolume.size");
    }

    #[test]
    fn a_reservation_is_a_capacity_block_except_on_a_host() {
        let reserved = |tenancy| {
            pool(json!({"placement": {"tenancy": tenancy, "capacityReservation": {"id": "cr-1"}}}))
        };
        assert_eq!(reserved("default").machine()["marketType"], "CapacityBlock");
        assert_eq!(reserved("host").machine().get("marketType"), None);
        let mut old = reserved("default");
        old.version.minor = 18;
        old.ignores("capacityReservation: needs a HostedCluster of 4.19");
    }

    #[test]
    fn an_unknown_field_or_a_cluster_elsewhere_is_named() {
        pool(json!({"spot": true})).refuses("ValidPlatformConfig", "spec.platform.aws.spot");
        pool(json!({})).in_cluster(json!({})).refuses(
            "ValidPlatformConfig",
            "the HostedCluster's spec.platform.aws",
        );
    }

    #[test]
    fn pods_of_a_new_kubernetes_pool_cannot_read_the_user_data_and_a_pool_that_exists_keeps_its_machines()
     {
        let block = json!({"instanceType": "m5.large", "ami": "ami-1", "subnet": {"id": "s"}});
        let mut pool =
            Fixture::of("AWS", block, json!({})).in_cluster(json!({"aws": {"region": "r"}}));
        let options = |pool: &Fixture| {
            let options = &pool.machine()["instanceMetadataOptions"];
            format!(
                "{} {}",
                options["httpPutResponseHopLimit"],
                options["httpTokens"].text()
            )
        };
        let (as_before, of_openshift) = (pool.machine(), options(&pool));
        pool = pool.kubernetes();
        assert_eq!([of_openshift, options(&pool)], ["2 optional", "1 required"]);
        pool.live_machine = Some(pool.machine());
        assert_eq!(options(&pool), "1 required");
        pool.pool["metadata"]["annotations"] = json!({METADATA_HOPS: "2"});
        assert_eq!(options(&pool), "2 required");
        (pool.live_machine, pool.pool["metadata"]["annotations"]) =
            (Some(as_before.clone()), Value::Null);
        assert_eq!(pool.machine(), as_before);
    }
}
