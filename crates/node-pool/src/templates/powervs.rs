use std::num::NonZeroU32;

use hostplane_api::quantity::Quantity;
use hostplane_api::views;
use hostplane_engine::{Manifest, kinds};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::templates::conditions::FailedCondition;
use crate::templates::inputs::given;
use crate::templates::template::{ByName, Unsaid};
use crate::templates::{Inputs, Planned, Template};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct Pool {
    system_type: String,
    processor_type: Processor,
    processors: Option<Quantity>,
    #[serde(rename = "memoryGiB")]
    memory_gib: Option<NonZeroU32>,
    image: Option<Reference>,
    storage_type: Tier,
    image_delete_policy: DeletePolicy,
}

#[derive(Deserialize)]
struct Cluster {
    region: String,
    #[serde(rename = "serviceInstanceID")]
    service_instance_id: String,
    subnet: Reference,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
struct Reference {
    id: Option<String>,
    name: Option<String>,
}

impl Reference {
    /// The provider goes by the ID, and its webhook refuses a name beside that.
    fn unambiguous(self) -> Self {
        Self {
            name: self.name.filter(|_| self.id.is_none()),
            id: self.id,
        }
    }

    fn has_both(&self) -> bool {
        self.id.is_some() && self.name.is_some()
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct LiveMachine {
    network: Reference,
    image: Reference,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(rename_all(deserialize = "lowercase"))]
enum Processor {
    #[default]
    Shared,
    Dedicated,
    Capped,
}

#[derive(Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
enum Tier {
    #[default]
    Tier1,
    Tier3,
}

#[derive(Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
enum DeletePolicy {
    #[default]
    Delete,
    Retain,
}

/// A disk image in Cloud Object Storage.
#[derive(Deserialize)]
struct Stored<'a> {
    release: &'a str,
    bucket: &'a str,
    object: &'a str,
}

/// The spec of an IBMPowerVSMachine.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Machine<'a> {
    #[serde(rename = "serviceInstanceID")]
    service_instance_id: &'a str,
    network: Reference,
    image: Option<Reference>,
    image_ref: Option<ByName<'a>>,
    system_type: &'a str,
    processor_type: Processor,
    processors: Quantity,
    #[serde(rename = "memoryGiB")]
    memory_gib: u32,
}

/// The spec of an IBMPowerVSImage.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Import<'a> {
    cluster_name: &'a str,
    #[serde(rename = "serviceInstanceID")]
    service_instance_id: &'a str,
    region: &'a str,
    bucket: &'a str,
    object: &'a str,
    storage_type: &'a Tier,
    delete_policy: &'a DeletePolicy,
}

pub fn plan(inputs: &Inputs, planned: &mut Planned) -> Result<(), FailedCondition> {
    let pool: Pool = inputs.pool_block("powervs")?;
    let cluster: Cluster = inputs.cluster_block("powervs")?;
    if pool.image.is_none() {
        planned.image = Some(import(inputs, &pool, &cluster, planned)?);
    } else {
        let because = "the pool's own image is not imported";
        if pool.storage_type != Tier::default() {
            planned.ignore("spec.platform.powervs.storageType", because);
        }
        if pool.image_delete_policy != DeletePolicy::default() {
            planned.ignore("spec.platform.powervs.imageDeletePolicy", because);
        }
    }
    let machine = Machine {
        service_instance_id: &cluster.service_instance_id,
        network: cluster.subnet.unambiguous(),
        image: pool.image.map(Reference::unambiguous),
        image_ref: planned.image.as_ref().map(|image| ByName {
            name: &image.id.name,
        }),
        system_type: given(&pool.system_type).unwrap_or("s922"),
        processor_type: pool.processor_type,
        processors: pool.processors.unwrap_or_else(|| Quantity::of("0.5")),
        memory_gib: pool.memory_gib.map_or(32, NonZeroU32::get),
    };
    planned.template = Some(Template::new(kinds::POWERVS_MACHINE_TEMPLATE, machine));
    Ok(())
}

pub fn has_refused_spelling(machine: &Value) -> bool {
    let LiveMachine { network, image } = views::read(machine);
    network.has_both() || image.has_both()
}

/// A name beside an ID, and the copy of `serviceInstanceID` that the provider's conversion adds.
pub fn unsaid(machine: &Value) -> Vec<Unsaid> {
    let LiveMachine { network, image } = views::read(machine);
    let mut unsaid = vec![("/serviceInstance", None)];
    unsaid.extend(network.has_both().then_some(("/network/name", None)));
    unsaid.extend(image.has_both().then_some(("/image/name", None)));
    unsaid
}

/// The object that has the provider import the release's image into the service instance.
fn import(
    inputs: &Inputs,
    pool: &Pool,
    cluster: &Cluster,
    planned: &mut Planned,
) -> Result<Manifest, FailedCondition> {
    let region = storage_region(&cluster.region);
    let stored: Stored = inputs.boot_image(
        "spec.platform.powervs.image",
        "ppc64le",
        &["images", "powervs", "regions", region],
    )?;
    // PowerVS allows no dot in an image's name.
    let name = stored.release.replace('.', "-");
    planned.found_image(&name);
    let spec = Import {
        cluster_name: inputs.cluster.name(),
        service_instance_id: &cluster.service_instance_id,
        region,
        bucket: stored.bucket,
        object: stored.object,
        storage_type: &pool.storage_type,
        delete_policy: &pool.image_delete_policy,
    };
    Ok(Manifest::with_spec(kinds::POWERVS_IMAGE, &name, &spec)
        .annotation("cluster.x-k8s.io/cluster-name", inputs.infra_id()))
}

/// The Cloud Object Storage region next to a PowerVS region.
fn storage_region(region: &str) -> &str {
    match region {
        "eu-de" | "us-east" => region,
        "lon" => "eu-gb",
        "osa" => "jp-osa",
        "sao" => "br-sao",
        "syd" => "au-syd",
        "tok" => "jp-tok",
        "tor" => "ca-tor",
        _ => "us-south",
    }
}

#[cfg(test)]
mod tests {
    use hostplane_engine::object::Fields;
    use serde_json::{Value, json};

    use crate::templates::fixtures::Fixture;

    fn pool(fields: Value) -> Fixture {
        let stored = json!({"release": "9.6.1", "bucket": "b", "object": "o.ova.gz"});
        Fixture::of("PowerVS", json!({}), fields)
            .in_cluster(
                json!({"powervs": {"region": "lon", "serviceInstanceID": "si", "subnet": {"id": "net"}}}),
            )
            .with_images(json!({"ppc64le": {"images": {"powervs": {"regions": {"eu-gb": stored}}}}}))
    }

    #[test]
    fn the_image_is_imported_from_the_nearest_bucket() {
        let pool = pool(json!({"storageType": "tier3"}));
        assert_eq!(
            pool.machine(),
            json!({
                "serviceInstanceID": "si", "network": {"id": "net"}, "imageRef": {"name": "9-6-1"},
                "systemType": "s922", "processorType": "Shared", "processors": "0.5", "memoryGiB": 32,
            })
        );
        let image = pool.plan().image.unwrap().body;
        assert_eq!(
            (
                image.name(),
                image["spec"]["region"].text(),
                image["spec"]["storageType"].text()
            ),
            ("9-6-1", "eu-gb", "tier3")
        );
        pool.kubernetes().refuses(
            "ValidPlatformImage",
            "spec.platform.powervs.image: is required",
        );
    }

    #[test]
    fn an_id_wins_over_a_name_and_a_template_with_both_is_kept() {
        let both = json!({"id": "1", "name": "one"});
        let mut pool = pool(json!({"image": both}));
        pool.cluster["spec"]["platform"]["powervs"]["subnet"] = both.clone();
        for field in ["image", "network"] {
            let mut machine = pool.machine();
            assert_eq!(machine[field], json!({"id": "1"}));
            assert!(!super::has_refused_spelling(&machine));
            (machine[field], machine["serviceInstance"]) = (both.clone(), json!({"id": "si"}));
            assert!(super::has_refused_spelling(&machine) && pool.template().gives(&machine));
        }
    }

    #[test]
    fn the_pools_own_image_needs_no_import() {
        let own = pool(json!({"image": {"name": "own"}, "processors": 0.25})).kubernetes();
        assert!(own.plan().image.is_none());
        assert_eq!(
            (&own.machine()["image"], &own.machine()["processors"]),
            (&json!({"name": "own"}), &json!("0.25"))
        );
        pool(json!({"image": {"name": "own"}, "imageDeletePolicy": "retain"}))
            .ignores("powervs.imageDeletePolicy");
    }
}
