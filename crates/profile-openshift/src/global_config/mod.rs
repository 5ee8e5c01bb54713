//! The objects named `cluster` from which OpenShift's programs learn how the cluster is set up.

mod hash;
mod infrastructure;
mod network;

use hostplane_api::control_plane::PlatformKind;
use hostplane_api::views::Labels;
use hostplane_api::without_nulls;
use hostplane_engine::patch::without_empty_fields;
use hostplane_engine::to_json;
use serde::Serialize;
use serde_json::{Map, Value};

pub use self::hash::configuration_hash;
pub use self::infrastructure::infrastructure;
pub use self::network::{network, proxy};
use crate::config::Config;

/// Marks what goes into the workers' configuration.
pub const ROLE_LABEL: &str = "machineconfiguration.openshift.io/role";

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Object {
    api_version: &'static str,
    kind: &'static str,
    metadata: Metadata,
    spec: Value,
    status: Value,
}

#[derive(Serialize)]
struct Metadata {
    name: &'static str,
    #[serde(skip_serializing_if = "Labels::is_empty")]
    labels: Labels,
}

impl Object {
    /// A field that is `None` is left out. A spec or status that is null is written as empty.
    fn new(kind: &'static str, spec: &impl Serialize, status: &impl Serialize) -> Self {
        let [spec, status] = [to_json(spec), to_json(status)].map(|part| match part {
            Value::Null => Map::new().into(),
            part => without_nulls(part),
        });
        Self {
            api_version: "config.openshift.io/v1",
            kind,
            metadata: Metadata {
                name: "cluster",
                labels: Labels::new(),
            },
            spec,
            status,
        }
    }
}

fn object(kind: &'static str, spec: &impl Serialize, status: &impl Serialize) -> Value {
    to_json(&Object::new(kind, spec, status))
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Dns<'a> {
    base_domain: String,
    public_zone: Zone<'a>,
    private_zone: Zone<'a>,
    platform: Option<DnsPlatform<'a>>,
}

#[derive(Serialize)]
struct Zone<'a> {
    id: Option<&'a str>,
}

#[derive(Serialize)]
struct DnsPlatform<'a> {
    #[serde(rename = "type")]
    kind: PlatformKind,
    aws: AwsDns<'a>,
}

#[derive(Serialize)]
struct AwsDns<'a> {
    #[serde(rename = "privateZoneIAMRole")]
    role: Option<&'a String>,
}

pub fn dns(config: &Config) -> Value {
    let dns = &config.spec.dns;
    let shared_vpc = config.aws().and_then(|aws| aws.shared_vpc.as_ref());
    let spec = Dns {
        base_domain: match config.platform {
            PlatformKind::IbmCloud => dns.base_domain.clone(),
            _ => config.base_domain(),
        },
        public_zone: Zone {
            id: dns.public_zone_id.as_deref(),
        },
        private_zone: Zone {
            id: dns.private_zone_id.as_deref(),
        },
        platform: shared_vpc.map(|vpc| DnsPlatform {
            kind: PlatformKind::Aws,
            aws: AwsDns {
                role: vpc.roles_ref.as_ref().map(|roles| &roles.ingress_arn),
            },
        }),
    };
    object("DNS", &without_empty_fields(&to_json(&spec)), &())
}

pub fn image(config: &Config) -> Value {
    object("Image", &config.written().configuration.image, &())
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct MirrorSet<'a> {
    image_digest_mirrors: Vec<Mirrors<'a>>,
}

#[derive(Serialize)]
struct Mirrors<'a> {
    source: &'a str,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    mirrors: &'a [String],
}

/// `None` without `spec.imageContentSources`.
pub fn mirror_set(config: &Config) -> Option<Value> {
    let sources = Some(&config.spec.image_content_sources).filter(|all| !all.is_empty())?;
    let mirrors = sources.iter().map(|entry| Mirrors {
        source: &entry.source,
        mirrors: &entry.mirrors,
    });
    let spec = MirrorSet {
        image_digest_mirrors: mirrors.collect(),
    };
    let mut set = Object::new("ImageDigestMirrorSet", &spec, &());
    set.metadata
        .labels
        .insert(ROLE_LABEL.into(), "worker".into());
    Some(to_json(&set))
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct InstallConfig {
    api_version: &'static str,
    control_plane: MachinePool,
    networking: network::Machines,
    platform: InstallPlatform,
}

#[derive(Serialize)]
struct MachinePool {
    replicas: u8,
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum InstallPlatform {
    Aws { region: Option<String> },
    None {},
}

/// As much of the installer's file as operators look for.
pub fn install_config(config: &Config) -> Value {
    to_json(&InstallConfig {
        api_version: "v1",
        control_plane: MachinePool { replicas: 1 },
        networking: network::Machines::new(config),
        platform: match config.platform {
            PlatformKind::Aws => InstallPlatform::Aws {
                region: config.written().platform.aws.region,
            },
            _ => InstallPlatform::None {},
        },
    })
}

#[cfg(test)]
mod tests;
