//! The objects named `cluster` from which OpenShift's programs learn how the cluster is set up.

mod hash;
mod infrastructure;

use hostplane_api::control_plane::PlatformKind;
use hostplane_api::without_nulls;
use hostplane_engine::object::Fields;
use hostplane_engine::patch::without_empty_fields;
use hostplane_ignition::Proxy;

use serde_json::{Value, json};

pub use self::hash::configuration_hash;
pub use self::infrastructure::infrastructure;
use crate::config::Config;

/// Marks what goes into the workers' configuration.
pub const ROLE_LABEL: &str = "machineconfiguration.openshift.io/role";

fn object(kind: &str, spec: Value, status: Value) -> Value {
    let part = |part: Value| {
        if part.is_null() {
            json!({})
        } else {
            without_nulls(part)
        }
    };
    json!({
        "apiVersion": "config.openshift.io/v1",
        "kind": kind,
        "metadata": { "name": "cluster" },
        "spec": part(spec),
        "status": part(status),
    })
}

pub fn dns(config: &Config) -> Value {
    let dns = &config.spec.dns;
    let shared_vpc = config.field("platform.aws.sharedVPC");
    let platform = (!shared_vpc.is_null()).then(
        || json!({ "type": "AWS", "aws": { "privateZoneIAMRole": shared_vpc["rolesRef"]["ingressARN"] } }),
    );
    let spec = json!({
        "baseDomain": if config.is(PlatformKind::IbmCloud) { dns.base_domain.clone() } else { config.base_domain() },
        "publicZone": { "id": dns.public_zone_id },
        "privateZone": { "id": dns.private_zone_id },
        "platform": platform,
    });
    object("DNS", without_empty_fields(&spec), Value::Null)
}

pub fn network(config: &Config) -> Value {
    let networking = &config.spec.networking;
    let pods = config.network.pods.iter().zip(&networking.cluster_network).map(|(range, entry)| {
        let usual = if range.addr().is_ipv4() { 23 } else { 64 };
        json!({ "cidr": range.trunc().to_string(), "hostPrefix": entry.host_prefix.filter(|bits| *bits > 0).unwrap_or(usual) })
    });
    let services: Value = config
        .network
        .services
        .iter()
        .map(|range| range.trunc().to_string())
        .collect();
    let ranges = json!({ "clusterNetwork": pods.collect::<Value>(), "serviceNetwork": services });
    let mut spec = ranges.clone();
    spec["networkType"] = json!(networking.network_type);
    spec["networkDiagnostics"] = json!({ "sourcePlacement": {}, "targetPlacement": {} });
    for field in ["externalIP", "serviceNodePortRange"] {
        spec[field] = config.field("configuration.network")[field].clone();
    }
    // The network operator works the proxy's exemptions out from the status, which it cannot fill
    // until its probe has got through that proxy.
    let has_proxy = !config.field("configuration.proxy").is_null();
    object(
        "Network",
        spec,
        if has_proxy { ranges } else { Value::Null },
    )
}

/// With the status that the network operator will give it, since the first machines boot before that runs.
pub fn proxy(config: &Config) -> Value {
    let Proxy {
        http,
        https,
        exempt,
    } = Proxy::of(config.object);
    let status = json!({ "httpProxy": http, "httpsProxy": https, "noProxy": Vec::from_iter(exempt).join(",") });
    object(
        "Proxy",
        config.field("configuration.proxy").clone(),
        without_empty_fields(&status),
    )
}

pub fn image(config: &Config) -> Value {
    object(
        "Image",
        config.field("configuration.image").clone(),
        Value::Null,
    )
}

/// `None` without `spec.imageContentSources`.
pub fn mirror_set(config: &Config) -> Option<Value> {
    let sources =
        Some(config.field("imageContentSources").items()).filter(|sources| !sources.is_empty())?;
    let entry = |entry: &Value| {
        let mirrors = Some(entry["mirrors"].items()).filter(|mirrors| !mirrors.is_empty());
        json!({ "source": entry["source"].text(), "mirrors": mirrors })
    };
    let spec = json!({ "imageDigestMirrors": sources.iter().map(entry).collect::<Value>() });
    let mut set = object("ImageDigestMirrorSet", spec, Value::Null);
    set["metadata"]["labels"][ROLE_LABEL] = "worker".into();
    Some(set)
}

/// As much of the installer's file as operators look for.
pub fn install_config(config: &Config) -> Value {
    let machines = config
        .network
        .machines
        .iter()
        .map(|range| json!({ "cidr": range.trunc().to_string() }));
    let platform = match config.platform {
        PlatformKind::Aws => json!({ "aws": { "region": config.field("platform.aws.region") } }),
        _ => json!({ "none": {} }),
    };
    json!({
        "apiVersion": "v1",
        "controlPlane": { "replicas": 1 },
        "networking": { "machineNetwork": machines.collect::<Value>() },
        "platform": platform,
    })
}

#[cfg(test)]
mod tests;
