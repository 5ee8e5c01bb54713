use hostplane_engine::{ComponentName, Manifest, kinds};
use k8s_openapi::api::core::v1::{ServicePort, ServiceSpec};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use serde_json::json;

use super::{Port, selector};

/// A Service in front of a workload's pods, in every IP family that the management cluster has.
pub fn spec(workload: ComponentName, ports: &[Port]) -> ServiceSpec {
    let port = |port: &Port| ServicePort {
        name: Some(port.name.into()),
        port: port.number.into(),
        protocol: Some("TCP".into()),
        target_port: Some(IntOrString::String(port.name.into())),
        ..Default::default()
    };
    ServiceSpec {
        type_: Some("ClusterIP".into()),
        selector: Some(selector(workload)),
        ports: Some(ports.iter().map(port).collect()),
        ip_family_policy: Some("PreferDualStack".into()),
        ..Default::default()
    }
}

/// One that takes no address of its own.
pub fn headless(workload: ComponentName, ports: &[Port]) -> ServiceSpec {
    ServiceSpec {
        cluster_ip: Some("None".into()),
        ..spec(workload, ports)
    }
}

pub fn object(name: &str, spec: &ServiceSpec) -> Manifest {
    Manifest::new(
        kinds::SERVICE,
        name,
        json!({ "metadata": { "labels": spec.selector }, "spec": spec }),
    )
}

/// The names under which other pods of the management cluster find a Service.
pub fn names(service: &str, namespace: &str) -> Vec<String> {
    let qualified = format!("{service}.{namespace}.svc");
    vec![
        service.into(),
        format!("{qualified}.cluster.local"),
        qualified,
    ]
}
