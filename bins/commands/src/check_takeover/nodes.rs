//! Whether a takeover would move the hash by which a pool's machines are replaced.

use hostplane_api::control_plane::{Networking, ProxyConfiguration};
use hostplane_api::upkeep::GUARDED;
use hostplane_engine::{Live, ObjectId, joined};
use serde::Deserialize;

use crate::views::cluster_of;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Cluster {
    spec: Spec,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    configuration: Configuration,
    networking: Networking,
    platform: Platform,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Configuration {
    proxy: ProxyConfiguration,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Platform {
    aws: Option<Aws>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Aws {
    endpoint_access: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    control_plane_endpoint: Endpoint,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Endpoint {
    host: String,
}

/// A line for each of the cluster's pools that is affected.
pub fn replaced(hosted: &Live, pools: &[Live], core_configs: &[ObjectId]) -> Vec<String> {
    let is_proxied = hosted.label(GUARDED).is_none() && is_proxied(hosted.view());
    let proxy = is_proxied.then(|| {
        "behind a proxy, HyperShift writes the operator's image into their configuration; the policy in deploy/takeover then asks for takeover.hostplane.dev/replace-nodes".to_owned()
    });
    let configs = core_configs.iter().map(|id| format!("{id} would change"));
    let why = joined(proxy.into_iter().chain(configs));
    let is_affected = |pool: &&Live| !why.is_empty() && cluster_of(pool) == hosted.name();
    let line = |pool: &Live| format!("those of {}: {why}", pool.id());
    pools.iter().filter(is_affected).map(line).collect()
}

/// As HyperShift's parent operator decides it, which looks for its exemptions anywhere in `noProxy`.
fn is_proxied(Cluster { spec, status }: Cluster) -> bool {
    let (proxy, networks) = (spec.configuration.proxy, spec.networking);
    let access = spec.platform.aws.and_then(|aws| aws.endpoint_access);
    let [services, pods] = [
        networks
            .service_network
            .first()
            .map(|range| range.cidr.clone()),
        networks
            .cluster_network
            .first()
            .map(|range| range.cidr.clone()),
    ];
    let is_ipv6 = services.as_ref().is_some_and(|range| range.contains(':'));
    let usual = if is_ipv6 { "fd00::1" } else { "172.20.0.1" };
    let advertised = networks.api_server.advertise_address;
    let names = [
        status.control_plane_endpoint.host,
        advertised.unwrap_or(usual.into()),
        "kubernetes".into(),
    ];
    let mut exemptions = names.into_iter().chain(services).chain(pods);
    !proxy.https_proxy.is_empty()
        && access.is_none_or(|access| access == "Public")
        && !exemptions.any(|name| !name.is_empty() && proxy.no_proxy.contains(&name))
}

#[cfg(test)]
mod tests {
    use hostplane_api::views::read;
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn only_nodes_that_reach_the_api_server_through_the_proxy_are_replaced() {
        let is = |no_proxy: &str, aws: Value| {
            let proxy = json!({ "httpsProxy": "http://proxy", "noProxy": no_proxy });
            let networking = json!({ "serviceNetwork": [{ "cidr": "172.31.0.0/16" }] });
            let spec = json!({ "configuration": { "proxy": proxy }, "networking": networking, "platform": { "aws": aws } });
            let status = json!({ "controlPlaneEndpoint": { "host": "api.test" } });
            is_proxied(read(&json!({ "spec": spec, "status": status })))
        };
        assert!(is(".test", Value::Null) && is("", json!({ "endpointAccess": "Public" })));
        for exempt in [
            "a,api.test",
            "172.20.0.1",
            "kubernetes.default",
            "172.31.0.0/16",
        ] {
            assert!(!is(exempt, Value::Null), "{exempt}");
        }
        assert!(!is("", json!({ "endpointAccess": "PublicAndPrivate" })));
        assert!(!is_proxied(Cluster::default()));
    }
}
