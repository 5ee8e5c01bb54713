use std::num::NonZeroU32;

use hostplane_engine::object::Fields;
use hostplane_engine::{Manifest, kinds};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::templates::conditions::Problem;
use crate::templates::inputs::given;
use crate::templates::{Inputs, Planned, Template};
use hostplane_api::quantity::Quantity;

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

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
struct Reference {
    id: Option<String>,
    name: Option<String>,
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

pub fn plan(inputs: &Inputs, planned: &mut Planned) -> Result<(), Problem> {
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
    let machine = json!({
        "serviceInstanceID": cluster.service_instance_id,
        "network": cluster.subnet,
        "image": pool.image,
        "imageRef": planned.image.as_ref().map(|image| json!({"name": image.id.name})),
        "systemType": given(&pool.system_type).unwrap_or("s922"),
        "processorType": pool.processor_type,
        "processors": pool.processors.unwrap_or_else(|| Quantity::of("0.5")),
        "memoryGiB": pool.memory_gib.map_or(32, NonZeroU32::get),
    });
    planned.template = Some(Template::new(kinds::POWERVS_MACHINE_TEMPLATE, machine));
    Ok(())
}

/// The object that has the provider import the release's image into the service instance.
fn import(
    inputs: &Inputs,
    pool: &Pool,
    cluster: &Cluster,
    planned: &mut Planned,
) -> Result<Manifest, Problem> {
    let region = storage_region(&cluster.region);
    let stored: Stored = inputs.boot_image(
        "spec.platform.powervs.image",
        "ppc64le",
        &["images", "powervs", "regions", region],
    )?;
    // PowerVS allows no dot in an image's name.
    let name = stored.release.replace('.', "-");
    planned.found_image(&name);
    let body = json!({
        "metadata": {"annotations": {"cluster.x-k8s.io/cluster-name": inputs.infra_id()}},
        "spec": {
            "clusterName": inputs.cluster.name(),
            "serviceInstanceID": cluster.service_instance_id,
            "region": region,
            "bucket": stored.bucket,
            "object": stored.object,
            "storageType": pool.storage_type,
            "deletePolicy": pool.image_delete_policy,
        },
    });
    Ok(Manifest::new(kinds::POWERVS_IMAGE, &name, body))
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
    use serde_json::Value;

    use super::*;
    use crate::templates::fixture::Fixture;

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
