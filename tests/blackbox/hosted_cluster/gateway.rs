//! TLSRoutes and load balancers' settings. The tests speak for the Gateway's controller and the cloud.

use hostplane_api::succession::Stage;
use hostplane_engine::Kind;
use hostplane_engine::kinds::{
    CONTROL_PLANE, GATEWAY, HOSTED_CLUSTER, NETWORK_POLICY, SERVICE, TLS_ROUTE,
};
use hostplane_engine::object::Fields;
use serde_json::{Value, json};

use super::{expect_refusal, expect_settled};
use crate::support::fleet::Fleet;
use crate::support::hosted::{Hosted, merge};
use crate::support::server::PLAIN;
use crate::support::{assert_contains, wait_until};

const ROUTES: [&str; 3] = ["kube-apiserver", "konnectivity-server", "ignition-server"];

fn annotated(key: &str, value: &str) -> Value {
    json!({ "metadata": { "annotations": { format!("hostplane.dev/{key}"): value } } })
}

fn published(strategies: [Value; 3]) -> Value {
    let names = ["APIServer", "Konnectivity", "Ignition", "OAuthServer"];
    let strategies = strategies.into_iter().chain([json!({ "type": "None" })]);
    let entry =
        |(service, strategy)| json!({ "service": service, "servicePublishingStrategy": strategy });
    json!({ "spec": { "services": Value::from_iter(names.into_iter().zip(strategies).map(entry)) } })
}

/// None of these names resolves.
fn host(fleet: &Fleet, label: &str) -> String {
    format!("{label}.{}.invalid", fleet.namespace)
}

/// On the Gateway `edge` of the fleet's namespace. An empty label gives no name.
fn on_gateway(fleet: &Fleet, labels: [&str; 3]) -> Value {
    let mut patch = published(labels.map(|label| match label {
        "" => json!({ "type": "Route" }),
        _ => json!({ "type": "Route", "route": { "hostname": host(fleet, label) } }),
    }));
    merge(
        &mut patch,
        &annotated("gateway", &format!("{}/edge", fleet.namespace)),
    );
    patch
}

fn create(fleet: &Fleet, kind: &Kind, name: &str, spec: &Value) {
    let object = json!({ "apiVersion": kind.api_version(), "kind": kind.name, "metadata": { "name": name }, "spec": spec });
    fleet.create(kind, &object);
}

fn condition(name: &str, status: &str, reason: &str, message: &str) -> Value {
    let time = "2026-01-01T00:00:00Z";
    json!({ "type": name, "status": status, "reason": reason, "message": message, "lastTransitionTime": time })
}

fn answer(inside: &Hosted, status: &str, reason: &str, message: &str) {
    for name in ROUTES {
        let parent = json!({
            "parentRef": inside.expect(TLS_ROUTE, name)["spec"]["parentRefs"][0],
            "controllerName": "example.test/gateway",
            "conditions": [condition("Accepted", status, reason, message)],
        });
        inside.patch_status(TLS_ROUTE, name, &json!({ "parents": [parent] }));
    }
}

#[test]
fn each_obstacle_on_the_way_to_a_gateway_is_named_and_none_takes_a_route_away() {
    let fleet = Fleet::new();
    let operator = fleet.start_operator();
    let mut patch = on_gateway(&fleet, ["api", "tunnel", "ignition"]);
    patch["spec"]["kubeAPIServerDNSName"] = host(&fleet, "custom").into();
    patch["spec"]["platform"] = json!({ "type": "KubeVirt" });
    fleet.create_cluster("a", &patch);
    let inside = fleet.inside("a");
    let waits = |text: &str| {
        fleet.expect_condition_of(HOSTED_CLUSTER, "a", "Available", "False", text);
    };
    waits("/edge, which does not exist");
    assert_contains(
        inside
            .expect(NETWORK_POLICY, "virt-launcher-egress")
            .to_string(),
        r#""gateway.networking.k8s.io/gateway-name":"edge""#,
    );

    let mut listeners = vec![json!({ "name": "web", "protocol": "HTTP", "port": 80 })];
    let spec = json!({ "gatewayClassName": "test", "listeners": listeners });
    create(&fleet, GATEWAY, "edge", &spec);
    inside.pass(&operator);
    waits("has no listener with the protocol TLS and the mode Passthrough");

    listeners.push(
        json!({ "name": "tls", "protocol": "TLS", "port": 8443, "tls": { "mode": "Passthrough" } }),
    );
    fleet.patch(
        GATEWAY,
        "edge",
        &json!({ "spec": { "listeners": listeners } }),
    );
    let lack = condition(
        "Programmed",
        "False",
        "AddressNotAssigned",
        "the pool is empty",
    );
    fleet.patch_status(GATEWAY, "edge", &json!({ "conditions": [lack] }));
    inside.pass(&operator);
    waits("TLSRoute kube-apiserver has no answer from its Gateway's controller");
    waits("/edge is not programmed: AddressNotAssigned (the pool is empty)");
    answer(&inside, "False", "NotAllowedByListeners", "not from there");
    waits("TLSRoute kube-apiserver is not accepted: NotAllowedByListeners (not from there)");

    answer(&inside, "True", "Accepted", "");
    let status = fleet.roll_out("a")["status"].take();
    let (api, ignition) = (host(&fleet, "api"), host(&fleet, "ignition"));
    assert_eq!(
        status["controlPlaneEndpoint"],
        json!({ "host": api, "port": 8443 })
    );
    assert_eq!(status["ignitionEndpoint"], format!("{ignition}:8443"));
    let route = || inside.expect(TLS_ROUTE, "kube-apiserver")["spec"].take();
    assert_eq!(route()["hostnames"], json!([api, host(&fleet, "custom")]));
    assert_contains(
        inside.pod("kube-apiserver").to_string(),
        "--apiserver-port=6443",
    );
    expect_settled(&fleet, &operator, "a");

    fleet.patch(HOSTED_CLUSTER, "a", &annotated("gateway-port", "443"));
    inside.finish_move();
    wait_until("the other port", || {
        let status = fleet.expect(HOSTED_CLUSTER, "a")["status"].take();
        status["controlPlaneEndpoint"]["port"] == 443 && status["ignitionEndpoint"] == ignition
    });
    let before = route();
    fleet.patch(HOSTED_CLUSTER, "a", &annotated("gateway", "mistyped/edge"));
    let moved =
        |state, text| fleet.expect_condition_of(HOSTED_CLUSTER, "a", "AddressesMoved", state, text);
    moved(
        "False/Offering",
        "Gateway mistyped/edge, which does not exist",
    );
    fleet.expect_condition_of(HOSTED_CLUSTER, "a", "Available", "True", "");
    assert_eq!(route(), before);

    // The annotation takes the place of the field, and must publish the same services.
    let services = |labels| on_gateway(&fleet, labels)["spec"]["services"].take();
    let mut renamed = annotated(
        "services",
        &services(["new", "tunnel", "ignition"]).to_string(),
    );
    merge(
        &mut renamed,
        &annotated("gateway", &format!("{}/edge", fleet.namespace)),
    );
    fleet.patch(HOSTED_CLUSTER, "a", &renamed);
    inside.take_stage(Stage::Following);
    assert_eq!(
        route()["hostnames"],
        json!([host(&fleet, "new"), host(&fleet, "custom"), api])
    );
    fleet.create_cluster("b", &on_gateway(&fleet, ["api", "b", "c"]));
    expect_refusal(&fleet, "b", "belongs to cluster a");
    let fewer = json!([services(["new", "tunnel", "ignition"])[0]]);
    fleet.patch(
        HOSTED_CLUSTER,
        "a",
        &annotated("services", &fewer.to_string()),
    );
    expect_refusal(&fleet, "a", "publishes: APIServer");
}

#[test]
fn a_cluster_gets_no_name_on_a_gateway_that_is_anothers_and_no_route_without_one() {
    let fleet = Fleet::new();
    let _operator = fleet.start_operator();
    fleet.create_cluster("first", &on_gateway(&fleet, ["api", "tunnel", "ignition"]));
    fleet.inside("first").expect(CONTROL_PLANE, "first");
    for (name, labels, problem) in [
        ("second", ["a", "api", "b"], "belongs to cluster first"),
        (
            "nameless",
            ["c", "", "d"],
            "Konnectivity needs a route.hostname",
        ),
        ("twice", ["e", "f", "e"], "Ignition needs a name of its own"),
    ] {
        fleet.create_cluster(name, &on_gateway(&fleet, labels));
        expect_refusal(&fleet, name, problem);
    }
    let mut limited = on_gateway(&fleet, ["g", "h", "i"]);
    limited["spec"]["networking"]["apiServer"]["allowedCIDRBlocks"] = json!(["192.0.2.0/24"]);
    fleet.create_cluster("limited", &limited);
    expect_refusal(&fleet, "limited", "a TLSRoute cannot limit its clients");

    let shop = host(&fleet, "shop");
    let rule = json!({ "backendRefs": [{ "name": "shop", "port": 443 }] });
    let spec = json!({ "hostnames": [shop], "parentRefs": [{ "name": "edge" }], "rules": [rule] });
    create(&fleet, TLS_ROUTE, "shop", &spec);
    fleet.create_cluster("third", &on_gateway(&fleet, ["j", "k", "shop"]));
    fleet.expect_condition_of(
        HOSTED_CLUSTER,
        "third",
        "ValidHostedControlPlaneConfiguration",
        "False",
        &format!("a TLSRoute in another namespace has these names on it: {shop}"),
    );
}

#[test]
fn a_management_cluster_without_the_gateway_api_is_named() {
    let fleet = Fleet::on(&PLAIN);
    let _operator = fleet.start_operator();
    fleet.create_cluster("a", &on_gateway(&fleet, ["api", "tunnel", "ignition"]));
    fleet.expect_condition_of(
        HOSTED_CLUSTER,
        "a",
        "ValidHostedControlPlaneConfiguration",
        "False/InsufficientClusterCapabilities",
        "has no TLSRoutes",
    );
}

#[test]
fn load_balancers_take_annotations_and_a_class_and_a_cluster_keeps_those_that_it_has() {
    let fleet = Fleet::new();
    let operator = fleet.start_operator();
    let mut patch = published([(); 3].map(|()| json!({ "type": "LoadBalancer" })));
    for (key, value) in [
        ("load-balancer", "each"),
        ("load-balancer-class", "example.test/inner"),
        (
            "load-balancer-annotations",
            "example.test/subnets=a,b\nother=c",
        ),
    ] {
        merge(&mut patch, &annotated(key, value));
    }
    fleet.create_cluster("a", &patch);
    let inside = fleet.inside("a");
    for name in ROUTES {
        let service = inside.expect(SERVICE, name);
        assert_eq!(service["spec"]["loadBalancerClass"], "example.test/inner");
        assert_eq!(service.annotation("example.test/subnets"), Some("a,b"));
    }

    fleet.patch(
        HOSTED_CLUSTER,
        "a",
        &annotated("load-balancer-class", "other"),
    );
    fleet.expect_condition_of(
        HOSTED_CLUSTER,
        "a",
        "ValidHostedControlPlaneConfiguration",
        "False",
        "has another class, which cannot change",
    );
    let mut unsaid = annotated("load-balancer-annotations", "other=c");
    for key in [
        "hostplane.dev/load-balancer",
        "hostplane.dev/load-balancer-class",
    ] {
        unsaid["metadata"]["annotations"][key] = Value::Null;
    }
    fleet.patch(HOSTED_CLUSTER, "a", &unsaid);
    wait_until("the annotation to leave", || {
        let has_it = |name| {
            inside
                .expect(SERVICE, name)
                .annotation("example.test/subnets")
                .is_some()
        };
        !ROUTES.into_iter().any(has_it)
    });
    inside.pass(&operator);
    assert_eq!(inside.get(SERVICE, "front-loadbalancer"), None);
}
