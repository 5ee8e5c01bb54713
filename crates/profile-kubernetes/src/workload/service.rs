//! The Services of this profile's pods.

use hostplane_engine::ComponentName;
use hostplane_objects::Service;

use super::Port;

/// A Service in front of a workload's pods.
pub fn of(name: &str, workload: ComponentName, ports: &[Port]) -> Service {
    of_label(name, ("app", workload.0), ports)
}

/// One for the pods with this label, which it has too. It is in every IP family that the management cluster has.
pub fn of_label(name: &str, (key, value): (&str, &str), ports: &[Port]) -> Service {
    Service::cluster_ip(name)
        .select(key, value)
        .label(key, value)
        .with(ports, |service, port| {
            service.port(port.name, port.number, port.name)
        })
        .dual_stack()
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
