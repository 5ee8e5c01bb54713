use hostplane_api::control_plane::{AvailabilityPolicy, Endpoint, PlatformKind};
use hostplane_engine::object::Fields;
use serde_json::{Value, json};

use crate::config::Config;

pub fn infrastructure(config: &Config) -> Value {
    let endpoint = &config.addresses.api_server;
    let url = |host: Option<String>| {
        host.map_or(endpoint.url(), |host| Endpoint { host, ..*endpoint }.url())
    };
    let is_redundant =
        config.spec.infrastructure_availability_policy == Some(AvailabilityPolicy::HighlyAvailable);
    let mut spec = json!({ "platformSpec": { "type": config.platform } });
    let mut platform = json!({ "type": config.platform });
    describe_platform(config, &mut spec, &mut platform);
    let status = json!({
        "apiServerURL": url(config.spec.api_server_dns_name.clone().filter(|name| !name.is_empty())),
        "apiServerInternalURI": url(config.is_private().then(|| format!("api.{}", config.private_zone()))),
        "etcdDiscoveryDomain": config.base_domain(),
        "infrastructureName": config.spec.infra_id,
        "controlPlaneTopology": "External",
        "infrastructureTopology": if is_redundant { "HighlyAvailable" } else { "SingleReplica" },
        "platform": config.platform,
        "platformStatus": platform,
    });
    super::object("Infrastructure", spec, status)
}

fn describe_platform(config: &Config, spec: &mut Value, status: &mut Value) {
    let platform = config.field("platform");
    match config.platform {
        PlatformKind::Aws => {
            // The storage driver tags volumes with these, and refuses to start with a reserved one.
            let is_allowed = |tag: &&Value| !tag["key"].text().starts_with("kubernetes.io");
            let tags: Vec<_> = platform["aws"]["resourceTags"]
                .items()
                .iter()
                .filter(is_allowed)
                .collect();
            spec["platformSpec"]["aws"] = json!({});
            status["aws"] = json!({ "region": platform["aws"]["region"], "resourceTags": tags });
        }
        PlatformKind::Azure => {
            let cloud = platform["azure"]["cloud"]
                .as_str()
                .unwrap_or("AzurePublicCloud");
            spec["cloudConfig"]["name"] = "cloud.conf".into();
            status["azure"] = json!({ "cloudName": cloud, "resourceGroupName": platform["azure"]["resourceGroup"] });
        }
        PlatformKind::PowerVs => {
            let fields = ["region", "zone", "cisInstanceCRN", "resourceGroup"];
            status["powervs"] = fields
                .into_iter()
                .map(|field| (field, platform["powervs"][field].clone()))
                .collect();
        }
        PlatformKind::OpenStack => {
            spec["platformSpec"]["openstack"] = json!({});
            spec["cloudConfig"] = json!({ "name": "cloud-provider-config", "key": "cloud.conf" });
            // Without that type, each machine would run keepalived and HAProxy for addresses that it lacks.
            status["openstack"] = json!({
                "cloudName": "openstack",
                "loadBalancer": { "type": "UserManaged" },
                "apiServerInternalIPs": [],
                "ingressIPs": [],
            });
        }
        _ => {}
    }
}
