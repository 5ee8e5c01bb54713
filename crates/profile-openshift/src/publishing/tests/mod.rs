mod steps;

use hostplane_api::hypershift;
use hostplane_control_plane::placement::CONTROL_PLANE_LABEL;
use hostplane_engine::object::Fields;
use hostplane_engine::{Kind, Manifest, Object, kinds};
use serde_json::{Value, json};

use super::*;
use crate::testing::Example;
use hostplane_engine::Desired;

const HOST: &str = "api.demo.test";

/// APIServer, OAuthServer, Konnectivity and Ignition, each as `TYPE` or `TYPE HOST`.
pub fn by(ways: [&str; 4]) -> Value {
    let entry = |(service, way): (&str, &str)| {
        let (method, host) = way.split_once(' ').unwrap_or((way, ""));
        let strategy = match method {
            "NodePort" => {
                json!({ "type": method, "nodePort": { "address": "2001:db8::1", "port": 31000 } })
            }
            "Route" => json!({ "type": method, "route": { "hostname": host } }),
            _ => json!({ "type": method, "loadBalancer": { "hostname": host } }),
        };
        json!({ "service": service, "servicePublishingStrategy": strategy })
    };
    ["APIServer", "OAuthServer", "Konnectivity", "Ignition"]
        .into_iter()
        .zip(ways)
        .map(entry)
        .collect()
}

pub fn aws(access: &str, ways: [&str; 4]) -> Example {
    let aws = json!({ "region": "us-east-1", "endpointAccess": access, "rolesRef": {} });
    Example::new(json!({ "platform": { "type": "AWS", "aws": aws }, "services": by(ways) }))
}

pub fn managed_azure() -> Example {
    let platform = json!({ "type": "Azure", "azure": { "cloud": "AzurePublicCloud" } });
    let mut example = Example::new(
        json!({ "platform": platform, "services": by(["Route api.demo.test", "Route", "Route", "Route"]) }),
    );
    example.environment.is_managed_azure = true;
    example.annotated(hypershift!("swift-pod-network-instance"), "net")
}

pub fn external_oidc() -> Value {
    let provider = json!({
        "name": "company",
        "issuer": { "issuerURL": "https://login.test", "audiences": ["demo"] },
        "claimMappings": { "username": { "claim": "email" } },
    });
    json!({ "authentication": { "type": "OIDC", "oidcProviders": [provider] } })
}

impl Example {
    /// With the infrastructure as a management cluster fills it in.
    pub fn published(self) -> Self {
        let parts = infrastructure(&self);
        self.with_all(parts)
    }

    pub fn with_all(mut self, parts: Parts) -> Self {
        for object in parts.objects {
            let Object::Manifest(Manifest { id, mut body, .. }) = object else {
                continue;
            };
            let number = self.live.len();
            if id.kind == kinds::ROUTE && body["spec"]["host"].is_null() {
                body["spec"]["host"] = format!("{}.apps.test", id.name).into();
            } else if id.kind == kinds::SERVICE {
                body["spec"]["clusterIP"] = format!("192.0.2.{number}").into();
                if body["spec"]["type"] == "LoadBalancer" {
                    body["status"] = json!({ "loadBalancer": { "ingress": [{ "hostname": format!("{}.lb.test", id.name) }] } });
                } else if body["spec"]["type"] == "NodePort"
                    && body["spec"]["ports"][0]["nodePort"].is_null()
                {
                    body["spec"]["ports"][0]["nodePort"] = (30000 + number).into();
                }
            }
            self.live.insert(id, body);
        }
        self
    }

    fn at(&mut self, kind: &'static Kind, name: &str) -> &mut Value {
        self.live.get_mut(&kind.named(name)).unwrap()
    }

    fn addresses(&self) -> Addresses {
        self.config().unwrap().addresses
    }
}

fn infrastructure(example: &Example) -> Parts {
    example.plan_prerequisite(&PREREQUISITES[0]).unwrap()
}

fn names(parts: &Parts, kind: &Kind) -> Vec<String> {
    parts
        .objects
        .iter()
        .map(Object::id)
        .filter(|id| id.kind == kind)
        .map(|id| id.name.clone())
        .collect()
}

#[test]
fn every_missing_or_impossible_strategy_is_named() {
    let refusal = |example: &Example| {
        example
            .config()
            .err()
            .map(|invalid| invalid.to_string())
            .unwrap_or_default()
    };
    let missing = refusal(&Example::new(json!({ "services": [] })));
    for name in ["APIServer", "OAuthServer", "Konnectivity", "Ignition"] {
        assert!(
            missing.contains(&format!("spec.services: expected {name}, by ")),
            "{missing}"
        );
    }
    let azure = json!({ "platform": { "type": "Azure" }, "services": by(["Route a.test", "Route", "Route", "Route"]) });
    for (example, expected) in [
        (
            aws("Public", ["NodePort", "LoadBalancer", "Route", "Route"]),
            "OAuthServer, by NodePort or Route",
        ),
        (
            aws("Public", ["NodePort", "Route", "Route", "LoadBalancer"]),
            "Ignition, by NodePort or Route",
        ),
        (
            aws("Public", ["Route"; 4]),
            "spec.services[0].servicePublishingStrategy.route.hostname: it is required",
        ),
        (
            aws("Private", ["NodePort"; 4]),
            "APIServer, by LoadBalancer or Route on a private cluster",
        ),
        (Example::new(azure), "on self-managed Azure"),
    ] {
        assert!(matches!(
            example.config(),
            Err(Blocked { reason: None, .. })
        ));
        assert!(
            refusal(&example).ends_with(expected),
            "{}",
            refusal(&example)
        );
    }

    let mut example = aws("Public", ["LoadBalancer", "Route", "NodePort", "None"]);
    example = example.annotated(hypershift!("disable-ignition-server"), "true");
    example.settings.has_routes = false;
    assert!(matches!(
        example.config(),
        Err(Blocked {
            reason: Some(hostplane_control_plane::validity::LACKS_CAPABILITY),
            ..
        })
    ));
    example.object["spec"]["configuration"] = external_oidc();
    assert_eq!(refusal(&example), "");
}

#[test]
fn objects_are_planned_while_addresses_are_awaited() {
    let example = aws(
        "Public",
        ["LoadBalancer", "Route", "LoadBalancer tunnel.test", "Route"],
    );
    let awaited: Vec<_> = example
        .addresses()
        .awaited
        .iter()
        .map(|(id, lack)| format!("{id} {lack}"))
        .collect();
    let expected = [
        "Service kube-apiserver has no load balancer",
        "Service konnectivity-server has no load balancer",
        "Route oauth has no host",
    ];
    assert_eq!(awaited[..3], expected);

    let addresses = example.published().addresses();
    assert_eq!(addresses.awaited, []);
    let urls =
        [addresses.api_server, addresses.tunnel, addresses.oauth].map(|endpoint| endpoint.url());
    assert_eq!(
        urls,
        [
            "https://kube-apiserver.lb.test:6443",
            "https://tunnel.test:8091",
            "https://oauth.apps.test:443"
        ]
    );
}

#[test]
fn a_route_of_the_shared_ingress_is_awaited_until_it_is_admitted() {
    let (mut example, route) = (
        managed_azure().published(),
        kinds::ROUTE.named("kube-apiserver"),
    );
    assert_eq!(example.addresses().unadmitted_route.as_ref(), Some(&route));
    example.live.get_mut(&route).unwrap()["status"] =
        json!({ "ingress": [{ "routerCanonicalHostname": "router.test" }] });
    assert_eq!(example.addresses().unadmitted_route, None);
}

#[test]
fn each_way_has_its_endpoint_and_front_door() {
    let ways = |api| [api, "Route", "Route", "Route"];
    let on = |platform, api| {
        Example::new(json!({ "platform": { "type": platform }, "services": by(ways(api)) }))
    };
    let mut restricted = managed_azure();
    restricted.object["spec"]["networking"]["apiServer"] =
        json!({ "allowedCIDRBlocks": ["192.0.2.0/24"] });
    let on_azure =
        on("KubeVirt", "LoadBalancer").annotated(hypershift!("management-platform"), "Azure");
    for (example, endpoint, door) in [
        (on("None", "NodePort"), "[2001:db8::1]:31000", ""),
        (
            on("None", "LoadBalancer api.demo.test"),
            "api.demo.test:6443",
            "kube-apiserver.lb.test:6443",
        ),
        (
            on("None", "Route api.demo.test"),
            "api.demo.test:443",
            "router.lb.test:443",
        ),
        (
            on("IBMCloud", "LoadBalancer"),
            "kube-apiserver.lb.test:2040",
            "kube-apiserver.lb.test:2040",
        ),
        (
            on("IBMCloud", "Route api.demo.test"),
            "api.demo.test:443",
            "",
        ),
        (
            on_azure,
            "kube-apiserverlb.lb.test:7443",
            "kube-apiserverlb.lb.test:7443",
        ),
        (
            aws("Private", ways("LoadBalancer")),
            "kube-apiserver-private.lb.test:6443",
            "kube-apiserver:6443",
        ),
        (
            aws("Private", ways("Route api.demo.test")),
            "api.demo.test:443",
            "kube-apiserver:6443",
        ),
        (managed_azure(), "api.demo.test:443", "api.demo.test:443"),
        (restricted, "api.demo.test:443", "kube-apiserver:6443"),
    ] {
        let addresses = example.published().addresses();
        let found = [Some(addresses.api_server), addresses.front_door];
        let found = found.map(|endpoint| {
            endpoint
                .map(|endpoint| endpoint.url().replace("https://", ""))
                .unwrap_or_default()
        });
        assert_eq!(
            (found, addresses.awaited),
            ([endpoint, door].map(String::from), vec![])
        );
    }
}

#[test]
fn a_private_cluster_has_no_public_entrance() {
    let example = aws(
        "Private",
        [
            "Route api.demo.test",
            "Route oauth.demo.test",
            "Route",
            "Route",
        ],
    );
    let parts = infrastructure(&example);
    let routes = [
        "kube-apiserver-private",
        "kube-apiserver-internal",
        "konnectivity-server",
        "oauth-private",
        "oauth-internal",
    ];
    assert_eq!(names(&parts, kinds::ROUTE), routes);
    assert!(routes.iter().all(|name| {
        parts
            .body(kinds::ROUTE, name)
            .label(routes::INTERNAL_LABEL)
            .is_some()
    }));
    assert_eq!(
        parts
            .body(kinds::ROUTE, routes[0])
            .label(hypershift!("route-visibility")),
        Some("private")
    );
    let mut balancers = names(&parts, kinds::SERVICE);
    balancers.retain(|name| parts.body(kinds::SERVICE, name)["spec"]["type"] != "ClusterIP");
    assert_eq!(balancers, ["private-router"]);
    assert!(
        parts.unwanted.contains(&kinds::SERVICE.named("router"))
            && parts.unwanted.contains(&kinds::ROUTE.named("oauth"))
    );
    assert_eq!(example.published().addresses().external_dns_name, None);
}

#[test]
fn allowed_sources_limit_only_the_public_load_balancers() {
    for (api, public, private) in [
        ("LoadBalancer", "kube-apiserver", "kube-apiserver-private"),
        ("Route api.demo.test", "router", "private-router"),
    ] {
        let mut example = aws("PublicAndPrivate", [api, "Route", "Route", "Route"]);
        example.object["spec"]["networking"]["apiServer"] =
            json!({ "allowedCIDRBlocks": ["192.0.2.0/24"] });
        let parts = infrastructure(&example);
        let ranges = [public, private].map(|name| {
            parts.body(kinds::SERVICE, name)["spec"]["loadBalancerSourceRanges"].clone()
        });
        assert_eq!(ranges, [json!(["192.0.2.0/24"]), Value::Null]);
    }
}

#[test]
fn an_allocated_node_port_and_an_assigned_host_last() {
    let mut example =
        Example::new(json!({ "services": by(["NodePort", "Route", "NodePort", "Route"]) }))
            .published();
    example.at(kinds::SERVICE, "kube-apiserver")["spec"]["ports"][0]["nodePort"] = 32000.into();
    let port = |example: &Example| {
        services::node_port(&hostplane_api::views::read(
            infrastructure(example).body(kinds::SERVICE, "kube-apiserver"),
        ))
    };
    assert_eq!(port(&example), Some(32000));
    assert_eq!(
        infrastructure(&example).body(kinds::ROUTE, "oauth")["spec"]["host"],
        "oauth.apps.test"
    );

    example.object["spec"]["services"] = by(["Route api.demo.test", "Route", "Route", "Route"]);
    assert_eq!(port(&example), None);
    example.object["spec"]["platform"]["type"] = "IBMCloud".into();
    assert_eq!(port(&example), Some(32000));
}

#[test]
fn a_host_that_would_be_too_long_is_shortened() {
    let host = |length| {
        let mut example = aws("Public", ["LoadBalancer", "Route", "Route", "Route"]);
        example.object["metadata"]["namespace"] = "n".repeat(length).into();
        example.environment.ingress_domain = Some("apps.test".into());
        routes::host_of(&hostplane_api::views::read(
            infrastructure(&example).body(kinds::ROUTE, "oauth"),
        ))
    };
    assert_eq!(host(56), None);
    assert_eq!(
        host(57).unwrap(),
        format!("oauth-{}-b5af96ef.apps.test", "n".repeat(47))
    );
}
