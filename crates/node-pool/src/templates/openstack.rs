use std::iter;

use hostplane_engine::object::Fields;
use hostplane_engine::{Manifest, kinds};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::templates::conditions::Problem;
use crate::templates::inputs::given;
use crate::templates::{Inputs, Planned, Template};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Pool {
    flavor: String,
    #[serde(default)]
    image_name: String,
    #[serde(default)]
    availability_zone: String,
    #[serde(default)]
    additional_ports: Vec<Port>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Cluster {
    identity_ref: Identity,
    #[serde(default)]
    subnets: Vec<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Identity {
    name: String,
    cloud_name: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct Port {
    network: Option<Network>,
    description: String,
    allowed_address_pairs: Vec<AddressPair>,
    vnic_type: String,
    port_security_policy: PortSecurity,
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
struct Network {
    id: Option<String>,
    filter: Option<Filter>,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Filter {
    name: Option<String>,
    description: Option<String>,
    #[serde(rename = "projectID")]
    project_id: Option<String>,
    tags: Option<Vec<String>>,
    tags_any: Option<Vec<String>>,
    not_tags: Option<Vec<String>>,
    not_tags_any: Option<Vec<String>>,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct AddressPair {
    ip_address: String,
}

#[derive(Default, PartialEq, Deserialize)]
enum PortSecurity {
    /// Left to the network. Neutron refuses either choice on a network of another project.
    #[default]
    #[serde(rename = "")]
    Inherited,
    Enabled,
    Disabled,
}

/// A release's gzipped qcow2 disk.
#[derive(Deserialize)]
pub struct Download<'a> {
    pub location: &'a str,
    pub sha256: &'a str,
}

impl<'a> Download<'a> {
    pub fn of(inputs: &Inputs<'a>, field: &str) -> Result<Self, Problem> {
        inputs.boot_image(
            field,
            "x86_64",
            &["artifacts", "openstack", "formats", "qcow2.gz", "disk"],
        )
    }
}

pub fn plan(inputs: &Inputs, planned: &mut Planned) -> Result<(), Problem> {
    let pool: Pool = inputs.pool_block("openstack").map_err(|error| Problem {
        condition: crate::templates::conditions::VALID_TEMPLATE,
        reason: "InvalidOpenStackMachineTemplate",
        message: error.to_string(),
    })?;
    let cluster: Cluster = inputs.cluster_block("openstack")?;
    let image = if let Some(name) = given(&pool.image_name) {
        planned.found_image(name);
        json!({"filter": {"name": name}})
    } else {
        let upload = upload(inputs, &cluster.identity_ref)?;
        planned.found_image(&upload.id.name);
        json!({"imageRef": {"name": planned.image.insert(upload).id.name}})
    };
    let ports = match (&pool.additional_ports[..], &cluster.subnets[..]) {
        ([], _) => Vec::new(),
        // The provider puts an empty port on the cluster's own network.
        (more, []) => iter::once(json!({}))
            .chain(more.iter().map(|more| port(more, inputs.pool.name())))
            .collect(),
        _ => {
            planned.ignore(
                "spec.platform.openstack.additionalPorts",
                "the HostedCluster brings its own subnets",
            );
            Vec::new()
        }
    };
    let machine = json!({"flavor": pool.flavor, "image": image, "ports": ports});
    planned.template = Some(Template::new(kinds::OPENSTACK_MACHINE_TEMPLATE, machine));
    planned.failure_domain = given(&pool.availability_zone).map(String::from);
    Ok(())
}

fn port(port: &Port, pool: &str) -> Value {
    let description = format!("Additional port of node pool {pool}");
    let security = &port.port_security_policy;
    json!({
        "description": given(&port.description).unwrap_or(&description),
        "network": port.network,
        "allowedAddressPairs": port.allowed_address_pairs,
        "vnicType": given(&port.vnic_type),
        "disablePortSecurity": (*security != PortSecurity::Inherited).then_some(*security == PortSecurity::Disabled),
    })
}

/// The object that has the OpenStack Resource Controller put the release's image into Glance.
fn upload(inputs: &Inputs, identity: &Identity) -> Result<Manifest, Problem> {
    const FIELD: &str = "spec.platform.openstack.imageName";
    let release: &str =
        inputs.boot_image(FIELD, "x86_64", &["artifacts", "openstack", "release"])?;
    let Download { location, sha256 } = Download::of(inputs, FIELD)?;
    let name = format!("rhcos-{release}");
    let spec = json!({
        "cloudCredentialsRef": {"secretName": identity.name, "cloudName": identity.cloud_name},
        "resource": {
            "name": format!("{}-{name}", inputs.cluster.name()),
            "content": {
                "containerFormat": "bare",
                "diskFormat": "qcow2",
                "download": {"url": location, "decompress": "gz", "hash": {"algorithm": "sha256", "value": sha256}},
            },
        },
    });
    Ok(Manifest::new(
        kinds::OPENSTACK_IMAGE,
        &name,
        json!({"spec": spec}),
    ))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::templates::fixture::Fixture;

    fn pool(more: Value) -> Fixture {
        let disk = json!({"location": "https://images.example/disk.gz", "sha256": "abc"});
        Fixture::of("OpenStack", json!({"flavor": "m1"}), more)
            .in_cluster(json!({"openstack": {"identityRef": {"name": "clouds", "cloudName": "one"}}}))
            .with_images(json!({"x86_64": {"artifacts": {"openstack": {"release": "9.6", "formats": {"qcow2.gz": {"disk": disk}}}}}}))
    }

    #[test]
    fn the_image_is_uploaded_unless_the_pool_names_one() {
        assert_eq!(
            pool(json!({})).machine(),
            json!({"flavor": "m1", "image": {"imageRef": {"name": "rhcos-9.6"}}})
        );
        let upload = pool(json!({})).plan().image.unwrap().body;
        assert_eq!(upload["spec"]["resource"]["name"], "demo-rhcos-9.6");
        assert_eq!(
            upload["spec"]["resource"]["content"]["download"]["hash"]["value"],
            "abc"
        );
        let own = pool(json!({"imageName": "flatcar"})).kubernetes();
        assert_eq!(
            own.machine()["image"],
            json!({"filter": {"name": "flatcar"}})
        );
        pool(json!({}))
            .kubernetes()
            .refuses("ValidPlatformImage", "openstack.imageName: is required");
        pool(json!({"flavor": 1})).refuses("ValidMachineTemplate", "openstack.flavor");
    }

    #[test]
    fn additional_ports_follow_the_primary_one_with_every_address_pair() {
        let pairs = json!([{"ipAddress": "192.0.2.1"}, {"ipAddress": "192.0.2.2"}]);
        let ports = |text| json!({"additionalPorts": [{"allowedAddressPairs": pairs, "description": text}]});
        let mut one = pool(ports("one"));
        assert_eq!(
            one.machine()["ports"],
            json!([{}, {"allowedAddressPairs": pairs, "description": "one"}])
        );
        assert_eq!(
            one.template().hashed(),
            pool(ports("two")).template().hashed()
        );
        one.cluster["spec"]["platform"]["openstack"]["subnets"] = json!([{"id": "own"}]);
        one.ignores("openstack.additionalPorts");
    }
}
