//! Where the API server is, and on which platform the workers run.

use hostplane_api::control_plane::{AvailabilityPolicy, Empty, Endpoint, PlatformKind};
use serde::Serialize;
use serde_json::Value;

use crate::config::{Config, written};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Spec {
    platform_spec: PlatformSpec,
    cloud_config: Option<CloudConfig>,
}

#[derive(Serialize)]
struct PlatformSpec {
    #[serde(rename = "type")]
    kind: PlatformKind,
    aws: Option<Empty>,
    openstack: Option<Empty>,
}

/// An entry of a ConfigMap in the guest.
#[derive(Serialize)]
struct CloudConfig {
    name: &'static str,
    key: Option<&'static str>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Status<'a> {
    #[serde(rename = "apiServerURL")]
    api_server_url: String,
    #[serde(rename = "apiServerInternalURI")]
    api_server_internal_uri: String,
    etcd_discovery_domain: String,
    infrastructure_name: &'a str,
    control_plane_topology: &'static str,
    infrastructure_topology: AvailabilityPolicy,
    platform: PlatformKind,
    platform_status: PlatformStatus,
}

#[derive(Serialize)]
struct PlatformStatus {
    #[serde(rename = "type")]
    kind: PlatformKind,
    #[serde(flatten)]
    cloud: Option<Cloud>,
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase", rename_all_fields = "camelCase")]
enum Cloud {
    Aws(written::Aws),
    Azure {
        cloud_name: String,
        resource_group_name: Option<String>,
    },
    PowerVs(written::PowerVs),
    OpenStack {
        cloud_name: &'static str,
        load_balancer: LoadBalancer,
        #[serde(rename = "apiServerInternalIPs")]
        api_server_internal_ips: Vec<String>,
        #[serde(rename = "ingressIPs")]
        ingress_ips: Vec<String>,
    },
}

#[derive(Serialize)]
#[serde(tag = "type")]
enum LoadBalancer {
    UserManaged,
}

pub fn infrastructure(config: &Config) -> Value {
    let (kind, endpoint) = (config.platform, &config.addresses.api_server);
    let spec = Spec {
        platform_spec: PlatformSpec {
            kind,
            aws: config.is(PlatformKind::Aws).then_some(Empty {}),
            openstack: config.is(PlatformKind::OpenStack).then_some(Empty {}),
        },
        cloud_config: match kind {
            PlatformKind::Azure => Some(CloudConfig {
                name: "cloud.conf",
                key: None,
            }),
            PlatformKind::OpenStack => Some(CloudConfig {
                name: "cloud-provider-config",
                key: Some("cloud.conf"),
            }),
            _ => None,
        },
    };
    let url = |host: Option<String>| {
        host.map_or(endpoint.url(), |host| Endpoint { host, ..*endpoint }.url())
    };
    let custom_name = config
        .spec
        .api_server_dns_name
        .clone()
        .filter(|name| !name.is_empty());
    let private_name = config
        .is_private()
        .then(|| format!("api.{}", config.private_zone()));
    let topology = config.spec.infrastructure_availability_policy;
    let status = Status {
        api_server_url: url(custom_name),
        api_server_internal_uri: url(private_name),
        etcd_discovery_domain: config.base_domain(),
        infrastructure_name: &config.spec.infra_id,
        control_plane_topology: "External",
        infrastructure_topology: topology.unwrap_or(AvailabilityPolicy::SingleReplica),
        platform: kind,
        platform_status: PlatformStatus {
            kind,
            cloud: cloud(config),
        },
    };
    super::object("Infrastructure", &spec, &status)
}

fn cloud(config: &Config) -> Option<Cloud> {
    let written::Platform {
        mut aws,
        azure,
        powervs,
    } = config.written().platform;
    Some(match config.platform {
        PlatformKind::Aws => {
            // The storage driver tags volumes with these, and refuses to start with a reserved one.
            aws.resource_tags
                .retain(|tag| !tag.key.starts_with("kubernetes.io"));
            Cloud::Aws(aws)
        }
        PlatformKind::Azure => Cloud::Azure {
            cloud_name: azure.cloud.unwrap_or("AzurePublicCloud".into()),
            resource_group_name: azure.resource_group,
        },
        PlatformKind::PowerVs => Cloud::PowerVs(powervs),
        PlatformKind::OpenStack => Cloud::OpenStack {
            cloud_name: "openstack",
            // Otherwise each machine would run keepalived and HAProxy for addresses that it lacks.
            load_balancer: LoadBalancer::UserManaged,
            api_server_internal_ips: Vec::new(),
            ingress_ips: Vec::new(),
        },
        _ => return None,
    })
}
