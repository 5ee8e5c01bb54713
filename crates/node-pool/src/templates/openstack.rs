use std::iter;

use hostplane_engine::{Manifest, kinds};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use crate::templates::conditions::FailedCondition;
use crate::templates::inputs::given;
use crate::templates::template::ByName;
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
    pub fn of(inputs: &Inputs<'a>, field: &str) -> Result<Self, FailedCondition> {
        inputs.boot_image(
            field,
            "x86_64",
            &["artifacts", "openstack", "formats", "qcow2.gz", "disk"],
        )
    }
}

/// The spec of an OpenStackMachine.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Machine<'a> {
    flavor: &'a str,
    image: Image<'a>,
    ports: Vec<MachinePort<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
enum Image<'a> {
    Filter(ByName<'a>),
    ImageRef(ByName<'a>),
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct MachinePort<'a> {
    description: Option<String>,
    network: Option<&'a Network>,
    allowed_address_pairs: &'a [AddressPair],
    vnic_type: Option<&'a str>,
    disable_port_security: Option<bool>,
}

/// The spec of an Image of the OpenStack Resource Controller.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Upload<'a> {
    cloud_credentials_ref: Credentials<'a>,
    resource: UploadResource<'a>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Credentials<'a> {
    secret_name: &'a str,
    cloud_name: &'a str,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct UploadResource<'a> {
    name: String,
    content: Content<'a>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Content<'a> {
    container_format: &'a str,
    disk_format: &'a str,
    download: Source<'a>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Source<'a> {
    url: &'a str,
    decompress: &'a str,
    hash: Hash<'a>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Hash<'a> {
    algorithm: &'a str,
    value: &'a str,
}

pub fn plan(inputs: &Inputs, planned: &mut Planned) -> Result<(), FailedCondition> {
    let pool: Pool = inputs
        .pool_block("openstack")
        .map_err(|error| FailedCondition {
            condition: crate::templates::conditions::VALID_TEMPLATE,
            reason: "InvalidOpenStackMachineTemplate",
            message: error.to_string(),
        })?;
    let cluster: Cluster = inputs.cluster_block("openstack")?;
    let uploaded;
    let image = if let Some(name) = given(&pool.image_name) {
        planned.found_image(name);
        Image::Filter(ByName { name })
    } else {
        let upload = upload(inputs, &cluster.identity_ref)?;
        planned.found_image(&upload.id.name);
        uploaded = planned.image.insert(upload).id.name.clone();
        Image::ImageRef(ByName { name: &uploaded })
    };
    let ports = match (&pool.additional_ports[..], &cluster.subnets[..]) {
        ([], _) => Vec::new(),
        // The provider puts an empty port on the cluster's own network.
        (more, []) => iter::once(MachinePort::default())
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
    let machine = Machine {
        flavor: &pool.flavor,
        image,
        ports,
    };
    planned.template = Some(Template::new(kinds::OPENSTACK_MACHINE_TEMPLATE, machine));
    planned.failure_domain = given(&pool.availability_zone).map(String::from);
    Ok(())
}

fn port<'a>(port: &'a Port, pool: &str) -> MachinePort<'a> {
    let description = format!("Additional port of node pool {pool}");
    let security = &port.port_security_policy;
    MachinePort {
        description: Some(given(&port.description).map_or(description, String::from)),
        network: port.network.as_ref(),
        allowed_address_pairs: &port.allowed_address_pairs,
        vnic_type: given(&port.vnic_type),
        disable_port_security: (*security != PortSecurity::Inherited)
            .then_some(*security == PortSecurity::Disabled),
    }
}

/// The object that has the OpenStack Resource Controller put the release's image into Glance.
fn upload(inputs: &Inputs, identity: &Identity) -> Result<Manifest, FailedCondition> {
    const FIELD: &str = "spec.platform.openstack.imageName";
    let release: &str =
        inputs.boot_image(FIELD, "x86_64", &["artifacts", "openstack", "release"])?;
    let Download { location, sha256 } = Download::of(inputs, FIELD)?;
    let name = format!("rhcos-{release}");
    let download = Source {
        url: location,
        decompress: "gz",
        hash: Hash {
            algorithm: "sha256",
            value: sha256,
        },
    };
    let spec = Upload {
        cloud_credentials_ref: Credentials {
            secret_name: &identity.name,
            cloud_name: &identity.cloud_name,
        },
        resource: UploadResource {
            name: format!("{}-{name}", inputs.cluster.name()),
            content: Content {
                container_format: "bare",
                disk_format: "qcow2",
                download,
            },
        },
    };
    Ok(Manifest::with_spec(kinds::OPENSTACK_IMAGE, &name, &spec))
}

#[cfg(test)]
mod tests {

    use crate::templates::fixtures::Fixture;
    use serde_json::{Value, json};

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
