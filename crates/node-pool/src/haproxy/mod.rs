//! MachineConfig `20-apiserver-haproxy`, by which the pods of an OpenShift node reach the API server.
//!
//! The Service `kubernetes` leads to an address that every node has on its own loopback device. A
//! static pod listens there and forwards to where the control plane is published.

mod files;
mod kubeconfig;
mod takeover;

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use hostplane_api::control_plane::{DEFAULT_SERVICE_NETWORK, ProxyConfiguration};
use hostplane_api::hypershift;
use hostplane_api::views::read;
use hostplane_engine::{Blocked, Live, Step, kinds};
use hostplane_net::{Address, Host, NoProxy, Proxy};
use ipnet::IpNet;

pub use self::takeover::forwards_alike;
use crate::config::Document;
use crate::pool::Pool;
use crate::release::{OpenShift, Release};
use crate::views::{HostedCluster, Networking, NodePool, Range};

/// What a control plane makes when it does this itself.
pub const OLD_CONFIG_MAP: &str = "ignition-config-apiserver-haproxy";
const IMAGE_OVERRIDE: &str = hypershift!("haproxy-image");
const PAYLOAD_IMAGE: &str = "haproxy-router";
const USUAL_IPV4: Ipv4Addr = Ipv4Addr::new(172, 20, 0, 1);
const USUAL_IPV6: Ipv6Addr = Ipv6Addr::new(0xfd00, 0, 0, 0, 0, 0, 0, 1);
const USUAL_PORT: u16 = 6443;

/// All that the MachineConfig means.
#[derive(Clone, PartialEq, Eq)]
struct Forwarder {
    listen: SocketAddr,
    api_server: Address,
    image: String,
    way: Way,
}

#[derive(Clone, PartialEq, Eq)]
enum Way {
    /// By HAProxy, whose pod restarts when a request for this path fails.
    Direct { probe: String },
    /// By `kubernetes-default-proxy`, through `[USER:PASSWORD@]HOST:PORT`.
    Proxy(String),
}

struct Images<'a> {
    /// Of the pool's release, by tag.
    payload: &'a BTreeMap<String, String>,
    control_plane_operator: &'a str,
}

/// None where the control plane makes it, or the nodes need none.
pub fn document(pool: &Pool, release: &Release) -> Result<Option<Document>, Blocked> {
    let Some(openshift) = left_to_the_pool(release) else {
        return Ok(None);
    };
    let images = Images {
        payload: &openshift.payload.images,
        control_plane_operator: &openshift.operator_image,
    };

    let cluster = pool.hosted_cluster;
    let api_server = match private_address(cluster)? {
        Some(address) => address,
        None => {
            let secret =
                kinds::SECRET.named(cluster.status.kubeconfig.clone().unwrap_or_default().name);
            kubeconfig::server_of(&pool.home_entry(&secret, "kubeconfig")?)
                .ok_or_else(|| Blocked::invalid(format!("{secret} names no https:// server")))?
        }
    };
    let config = Forwarder::new(pool.object, cluster, api_server, &images)?.machine_config()?;
    Document::of(config).map(Some)
}

fn left_to_the_pool(release: &Release) -> Option<&OpenShift> {
    release
        .openshift
        .as_ref()
        .filter(|openshift| openshift.operator_has("control-plane-operator-skips-haproxy"))
}

/// Deletes the control plane's own, once it leaves this to the pool.
pub fn retire_old_config_map(pool: &Pool, release: &Release) -> Option<Step> {
    left_to_the_pool(release)?;
    let old: Live = pool.plane.get(&kinds::CONFIG_MAP.named(OLD_CONFIG_MAP))?;
    Some(Step::delete(&old))
}

impl Forwarder {
    fn new(
        pool: &Live<NodePool>,
        cluster: &HostedCluster,
        api_server: Address,
        images: &Images,
    ) -> Result<Self, Blocked> {
        let listen = listen_address(&cluster.spec.networking)?;
        if let Some(proxy) = proxy_between(cluster, listen, &api_server)? {
            let image = images.control_plane_operator.into();
            return Ok(Self {
                listen,
                api_server,
                image,
                way: Way::Proxy(proxy),
            });
        }
        let image = pool
            .annotation(IMAGE_OVERRIDE)
            .map(str::trim)
            .filter(|image| !image.is_empty());
        let image = image.or(images.payload.get(PAYLOAD_IMAGE).map(String::as_str));
        let image = image
            .ok_or_else(|| Blocked::invalid(format!("the release has no {PAYLOAD_IMAGE} image")))?
            .into();
        // IBM Cloud lets no anonymous client read the version.
        let is_ibm = cluster.platform().kind == "IBMCloud";
        let probe = if is_ibm {
            "/livez?exclude=etcd&exclude=log"
        } else {
            "/version"
        }
        .into();
        Ok(Self {
            listen,
            api_server,
            image,
            way: Way::Direct { probe },
        })
    }
}

/// The name in the cloud's private zone, if the nodes use one.
fn private_address(cluster: &Live<HostedCluster>) -> Result<Option<Address>, Blocked> {
    if !cluster.platform().is_private() {
        return Ok(None);
    }
    let has_balancer = cluster.spec.services.iter().any(|entry| {
        entry.service == "APIServer" && entry.service_publishing_strategy.method == "LoadBalancer"
    });
    let name = format!("api.{}.hypershift.local", cluster.name());
    let host: Host = name
        .parse()
        .map_err(|error| Blocked::invalid(error).about(&name))?;
    Ok(Some(host.at(if has_balancer { USUAL_PORT } else { 443 })))
}

fn listen_address(networking: &Networking) -> Result<SocketAddr, Blocked> {
    let fault = |field, kind| {
        Blocked::invalid(format!(
            "the HostedCluster's spec.networking.{field} is no {kind}"
        ))
    };
    let services = networking
        .service_network
        .first()
        .map_or(DEFAULT_SERVICE_NETWORK, |range| &range.cidr);
    let ip = match (&networking.api_server.advertise_address, services.parse()) {
        (Some(text), _) => text
            .parse()
            .map_err(|_| fault("apiServer.advertiseAddress", "IP address"))?,
        (None, Ok(IpNet::V4(_))) => IpAddr::V4(USUAL_IPV4),
        (None, Ok(IpNet::V6(_))) => IpAddr::V6(USUAL_IPV6),
        (None, Err(_)) => return Err(fault("serviceNetwork[0].cidr", "CIDR")),
    };
    match networking.api_server.port.unwrap_or(USUAL_PORT) {
        0 => Err(fault("apiServer.port", "port")),
        port => Ok(SocketAddr::new(ip, port)),
    }
}

/// The cluster's HTTPS proxy, unless `noProxy` covers the API server under one of its addresses.
fn proxy_between(
    cluster: &HostedCluster,
    listen: SocketAddr,
    api_server: &Address,
) -> Result<Option<String>, Blocked> {
    let settings: ProxyConfiguration = read(&cluster.configuration().proxy);
    let url = &settings.https_proxy;
    if url.is_empty() || cluster.platform().is_private() {
        return Ok(None);
    }
    let proxy = proxy_flag(url)
        .map_err(|fault| fault.about("the HostedCluster's spec.configuration.proxy.httpsProxy"))?;
    let no_proxy = NoProxy::new(&settings.no_proxy);
    let covers = |network: &[Range]| {
        let range = network
            .first()
            .and_then(|range| range.cidr.parse::<IpNet>().ok());
        let exempts = |ip| no_proxy.exempts(&Host::from(ip).at(443));
        range.is_some_and(|range| exempts(range.network()) && exempts(range.broadcast()))
    };
    let is_exempt = no_proxy.exempts(api_server)
        || no_proxy.exempts(&listen.into())
        || "kubernetes:443"
            .parse()
            .is_ok_and(|service| no_proxy.exempts(&service))
        || covers(&cluster.spec.networking.service_network)
        || covers(&cluster.spec.networking.cluster_network);
    Ok((!is_exempt).then_some(proxy))
}

/// The value of `--proxy-addr`. No error quotes the URL, which may hold a password.
fn proxy_flag(url: &str) -> Result<String, Blocked> {
    let rest = url
        .strip_prefix("http://")
        .or_else(|| url.strip_prefix("https://"));
    let rest = rest
        .ok_or_else(|| Blocked::invalid("the proxy's URL must begin with http:// or https://"))?;
    let address = url.parse::<Proxy>().map_err(Blocked::invalid)?.address;
    Ok(format!(
        "{}{address}",
        rest.rfind('@').map_or("", |at| &rest[..=at])
    ))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    pub(super) fn forwarder(spec: Value) -> Result<Forwarder, Blocked> {
        let payload = BTreeMap::from([(PAYLOAD_IMAGE.into(), "router".into())]);
        let images = Images {
            payload: &payload,
            control_plane_operator: "operator",
        };
        Forwarder::new(
            &Live::default(),
            &read(&json!({ "spec": spec })),
            "api.example.com:443".parse().unwrap(),
            &images,
        )
    }

    pub(super) fn behind(proxy: &str, no_proxy: &str) -> Result<Forwarder, Blocked> {
        forwarder(json!({
            "networking": { "serviceNetwork": [{ "cidr": "172.31.0.0/16" }], "clusterNetwork": [{ "cidr": "10.132.0.0/14" }] },
            "configuration": { "proxy": { "httpsProxy": proxy, "noProxy": no_proxy } },
        }))
    }

    #[test]
    fn no_proxy_is_matched_by_suffix_and_range_and_not_by_substring() {
        let is_direct = |no_proxy| behind("http://proxy", no_proxy).unwrap().image == "router";
        for exempt in [
            ".example.com",
            "a,example.com",
            "172.20.0.0/24",
            "kubernetes",
            "172.31.0.0/16",
            "10.0.0.0/8",
            "*",
        ] {
            assert!(is_direct(exempt), "{exempt}");
        }
        for other in [
            "",
            "myapi.example.com",
            "api.example.com.cn",
            "172.20.0.11",
            "kubernetes.io",
            "172.31.0.0/24",
            ".svc",
        ] {
            assert!(!is_direct(other), "{other}");
        }
    }

    #[test]
    fn the_proxy_gets_its_usual_port_and_its_password_is_never_quoted() {
        assert!(
            behind("https://me:secret@Proxy/", "").unwrap().way
                == Way::Proxy("me:secret@proxy:443".into())
        );
        for bad in ["me:secret@proxy", "http://me:secret@proxy:port"] {
            let problem = behind(bad, "").err().unwrap().message;
            assert!(
                problem.contains("httpsProxy") && !problem.contains("secret"),
                "{problem}"
            );
        }
    }

    #[test]
    fn the_local_address_follows_the_service_network_and_cannot_be_text() {
        let listen =
            |networking| listen_address(&read(&networking)).map(|address| address.to_string());
        assert_eq!(listen(json!({})).unwrap(), "172.20.0.1:6443");
        assert_eq!(
            listen(json!({ "serviceNetwork": [{ "cidr": "fd02::/112" }] })).unwrap(),
            "[fd00::1]:6443"
        );
        assert_eq!(
            listen(json!({ "apiServer": { "advertiseAddress": "10.0.0.1", "port": 443 } }))
                .unwrap(),
            "10.0.0.1:443"
        );
        assert!(
            listen(json!({ "apiServer": { "advertiseAddress": "1; true" } }))
                .unwrap_err()
                .message
                .contains("advertiseAddress")
        );
    }

    #[test]
    fn a_private_cluster_is_reached_by_its_local_name_and_without_a_proxy() {
        let cluster = |method| {
            json!({ "metadata": { "name": "one" }, "spec": {
                "platform": { "type": "AWS", "aws": { "endpointAccess": "PublicAndPrivate" } },
                "services": [{ "service": "APIServer", "servicePublishingStrategy": { "type": method } }],
                "configuration": { "proxy": { "httpsProxy": "http://proxy" } },
            } })
        };
        let address = |method| {
            private_address(&Live::new(kinds::HOSTED_CLUSTER, cluster(method)))
                .unwrap()
                .unwrap()
                .to_string()
        };
        assert_eq!(
            [address("LoadBalancer"), address("Route")],
            [
                "api.one.hypershift.local:6443",
                "api.one.hypershift.local:443"
            ]
        );
        assert_eq!(
            forwarder(cluster("Route")["spec"].take()).unwrap().image,
            "router"
        );
    }
}
