use std::collections::BTreeMap;

use hostplane_api::{FieldError, hypershift};
use hostplane_engine::conditions::Finding;
use hostplane_engine::kinds;
use hostplane_engine::object::Fields;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::templates::conditions::{Problem, SECURITY_GROUP};
use crate::templates::inputs::given;
use crate::templates::{Inputs, Planned, Template};

/// On the pool.
const METADATA_HOPS: &str = "hostplane.dev/metadata-hops";
const HTTP_TOKENS: &str = hypershift!("ec2-instance-metadata-http-tokens");
/// On the HostedCluster.
const PUBLIC_ADDRESSES: &str = hypershift!("aws-machine-public-ips");
const ROOT_VOLUME_GIB: u32 = 16;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Pool {
    instance_type: String,
    subnet: Reference,
    #[serde(default)]
    ami: String,
    image_type: Option<ImageType>,
    #[serde(default)]
    instance_profile: String,
    #[serde(default)]
    placement: Placement,
    #[serde(default)]
    resource_tags: Vec<Tag>,
    root_volume: Option<Volume>,
    #[serde(default)]
    security_groups: Vec<Reference>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Cluster {
    region: String,
    #[serde(default)]
    resource_tags: Vec<Tag>,
}

#[derive(Deserialize)]
enum ImageType {
    Linux,
    Windows,
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
struct Reference {
    id: Option<String>,
    filters: Option<Vec<Filter>>,
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
struct Filter {
    name: String,
    values: Vec<String>,
}

#[derive(Deserialize)]
struct Tag {
    key: String,
    value: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct Volume {
    size: u32,
    #[serde(rename = "type")]
    kind: String,
    iops: u32,
    encrypted: Option<bool>,
    encryption_key: String,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Placement {
    tenancy: Option<Tenancy>,
    capacity_reservation: Option<Reservation>,
}

#[derive(PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
enum Tenancy {
    Default,
    Dedicated,
    Host,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Reservation {
    id: Option<String>,
    market_type: Option<Market>,
    #[serde(default)]
    preference: String,
}

#[derive(Clone, Copy, Deserialize, Serialize)]
enum Market {
    OnDemand,
    #[serde(rename(deserialize = "CapacityBlocks"))]
    CapacityBlock,
}

impl Placement {
    fn market(&self) -> Option<Market> {
        let reservation = self.capacity_reservation.as_ref()?;
        let is_block = reservation.id.is_some() && self.tenancy != Some(Tenancy::Host);
        reservation
            .market_type
            .or(is_block.then_some(Market::CapacityBlock))
    }
}

pub fn plan(inputs: &Inputs, planned: &mut Planned) -> Result<(), Problem> {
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
    let machine = json!({
        "instanceType": pool.instance_type,
        "ami": {"id": ami},
        "iamInstanceProfile": given(&pool.instance_profile).unwrap_or(&default_profile),
        "subnet": pool.subnet,
        "publicIP": (inputs.cluster.annotation(PUBLIC_ADDRESSES) == Some("true")).then_some(true),
        "additionalSecurityGroups": pool.security_groups,
        "additionalTags": tags,
        "rootVolume": pool.root_volume.map_or(json!({"size": ROOT_VOLUME_GIB}), root_volume),
        "tenancy": pool.placement.tenancy,
        "marketType": pool.placement.market(),
        "capacityReservationId": reservation.map(|reservation| &reservation.id),
        "capacityReservationPreference": reservation.map(|reservation| given(&reservation.preference)),
        // Ignition reads the user data as it is: not gzipped, and not by way of a secrets store.
        "uncompressedUserData": true,
        "cloudInit": {"insecureSkipSecretsManager": true, "secureSecretsBackend": "secrets-manager"},
        "instanceMetadataOptions": metadata_options(inputs)?,
    });
    planned.template = Some(Template::new(kinds::AWS_MACHINE_TEMPLATE, machine));
    planned.machine_tags = Some(tags);
    Ok(())
}

/// A pod is one hop further from the metadata service than its node. OpenShift's own pods need it.
/// In Kubernetes it would hand any pod the user data, so only a pool that has had it keeps it.
fn metadata_options(inputs: &Inputs) -> Result<Value, FieldError> {
    let (usual_hops, usual_tokens) = match (
        inputs.stream,
        inputs
            .live_machine
            .map(|live| &live["instanceMetadataOptions"]),
    ) {
        (Some(_), _) => (2, "optional"),
        (None, Some(live)) => (
            live["httpPutResponseHopLimit"].as_u64().unwrap_or(2),
            live["httpTokens"].as_str().unwrap_or("optional"),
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
    Ok(json!({
        "httpEndpoint": "enabled",
        "httpPutResponseHopLimit": hops,
        "httpTokens": tokens.unwrap_or(usual_tokens),
        "instanceMetadataTags": "disabled",
    }))
}

fn ami(
    inputs: &Inputs,
    pool: &Pool,
    region: &str,
    planned: &mut Planned,
) -> Result<String, Problem> {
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
) -> Result<Option<Reference>, Problem> {
    if !inputs.awaits_security_group {
        return Ok(None);
    }
    let id =
        given(inputs.cluster["status"]["platform"]["aws"]["defaultWorkerSecurityGroupID"].text());
    let id = id.ok_or_else(|| Problem {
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

fn root_volume(volume: Volume) -> Value {
    json!({
        "size": if volume.size == 0 { ROOT_VOLUME_GIB } else { volume.size },
        "type": given(&volume.kind).unwrap_or("gp3"),
        "iops": (volume.iops > 0).then_some(volume.iops),
        "encrypted": volume.encrypted,
        "encryptionKey": given(&volume.encryption_key),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::templates::fixture::Fixture;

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
