//! The guest's default router.

use hostplane_api::control_plane::{AvailabilityPolicy, PlatformKind};
use hostplane_api::hypershift;
use hostplane_engine::object::Fields;
use serde_json::{Value, json};

use super::{Guest, Place, Plan, Want, kinds};
use crate::component::{Planned, waiting};
use crate::config::Capability;

/// Its namespace and its name.
pub const ROUTER_SERVICE: (&str, &str) = ("openshift-ingress", "router-nodeport-default");
const CERTIFICATE: &str = "default-ingress-cert";

pub fn replicas(guest: &Guest) -> u8 {
    if guest.spec.infrastructure_availability_policy == Some(AvailabilityPolicy::HighlyAvailable) {
        2
    } else {
        1
    }
}

/// The IngressController is the administrator's once it exists.
pub fn plan(guest: &Guest, plan: &mut Plan) -> Planned {
    if !guest.has(Capability::Ingress) {
        return Ok(());
    }
    let mut spec = json!({
        "domain": guest.ingress_domain(),
        "replicas": replicas(guest),
        "endpointPublishingStrategy": strategy(guest),
    });
    if guest.is(PlatformKind::IbmCloud) {
        spec["nodePlacement"]["tolerations"] = json!([{ "key": "dedicated", "value": "edge" }]);
    } else {
        spec["defaultCertificate"]["name"] = CERTIFICATE.into();
    }
    spec["clientTLS"] = json!({ "clientCA": { "name": "" }, "clientCertificatePolicy": "" });
    spec["tuningOptions"]["reloadInterval"] = "0s".into();
    plan.add(
        Want::new(
            kinds::INGRESS_CONTROLLER,
            "openshift-ingress-operator",
            "default",
        )
        .first(json!({ "spec": spec })),
    );

    let source = kinds::SECRET.named("ingress-crt");
    let (certificate, key) = (
        guest.live.entry(&source, "tls.crt")?,
        guest.live.entry(&source, "tls.key")?,
    );
    plan.add(Want::files(
        kinds::SECRET,
        ROUTER_SERVICE.0,
        CERTIFICATE,
        &[("tls.crt", &certificate), ("tls.key", &key)],
    ));
    Ok(())
}

fn strategy(guest: &Guest) -> Value {
    let chosen = guest.field("operatorConfiguration.ingressOperator.endpointPublishingStrategy");
    if !chosen.is_null() {
        return chosen.clone();
    }
    if guest.annotation(hypershift!("private-ingress-controller")) == Some("true") {
        return json!({ "type": "Private", "private": {} });
    }
    let on_aws = guest.field("configuration.ingress.loadBalancer.platform.aws");
    let is_internal = guest.annotation(hypershift!("ingress-controller-load-balancer-scope"))
        == Some("Internal")
        || !guest.is_public();
    let balancer = |parameters: Value| {
        let scope = if is_internal { "Internal" } else { "External" };
        json!({ "type": "LoadBalancerService", "loadBalancer": { "scope": scope, "providerParameters": parameters } })
    };
    match guest.platform {
        PlatformKind::None => json!({ "type": "HostNetwork" }),
        PlatformKind::KubeVirt => json!({ "type": "NodePortService" }),
        PlatformKind::Aws if on_aws["type"] == "NLB" => {
            balancer(json!({ "type": "AWS", "aws": { "type": "NLB", "networkLoadBalancer": {} } }))
        }
        PlatformKind::IbmCloud if guest.field("platform.ibmcloud.providerType") == "UPI" => {
            json!({ "type": "NodePortService", "nodePort": { "protocol": "TCP" } })
        }
        PlatformKind::IbmCloud => balancer(Value::Null),
        PlatformKind::OpenStack => balancer(
            json!({ "type": "OpenStack", "openstack": { "floatingIP": guest.field("platform.openstack.ingressFloatingIP") } }),
        ),
        _ => json!({ "type": "LoadBalancerService" }),
    }
}

/// Whether the guest's applications are reached through the router of the cluster that hosts its machines.
pub fn passes_through(control_plane: &Value) -> bool {
    let platform = &control_plane["spec"]["platform"];
    platform["type"] == "KubeVirt" && platform["kubevirt"]["baseDomainPassthrough"] == true
}

/// The controller `machine` gives the Service its endpoints.
pub fn passthrough(guest: &Guest, plan: &mut Plan) -> Planned {
    if !passes_through(guest.object) || !guest.has(Capability::Ingress) {
        return Ok(());
    }
    let mut ports = guest
        .facts
        .router_service
        .iter()
        .flat_map(|service| service["spec"]["ports"].items());
    let node_port = ports
        .find(|port| port["port"] == 443)
        .and_then(|port| port.get("nodePort"));
    let node_port = node_port.ok_or_else(|| {
        waiting(format!(
            "a node port of the guest's Service {}",
            ROUTER_SERVICE.1
        ))
    })?;

    let kubevirt = guest.field("platform.kubevirt");
    let namespace = kubevirt["credentials"]["infraNamespace"]
        .as_str()
        .unwrap_or(guest.namespace);
    let name = |what: &str| {
        format!(
            "default-ingress-passthrough-{what}-{}",
            kubevirt["generateID"].text()
        )
    };
    let outside = |kind, what| {
        Want::new(kind, namespace, &name(what))
            .at(Place::Infrastructure)
            .label(hypershift!("infra-id"), &guest.spec.infra_id)
    };
    let port =
        json!({ "name": "https-443", "protocol": "TCP", "port": 443, "targetPort": node_port });
    plan.add(
        outside(kinds::SERVICE, "service")
            .spec(json!({ "type": "ClusterIP", "selector": null, "ports": [port] })),
    );
    plan.add(outside(kinds::ROUTE, "route").spec(json!({
        "host": format!("https.apps.{}.{}", guest.name, guest.spec.dns.base_domain),
        "wildcardPolicy": "Subdomain",
        "tls": { "termination": "passthrough" },
        "to": { "kind": "Service", "name": name("service") },
    })));
    Ok(())
}
