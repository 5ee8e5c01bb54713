//! Services, and who may talk to each workload.

use hostplane_engine::{Manifest, kinds};
use serde_json::{Value, json};

use super::Plan;
use crate::context::Context;
use crate::names::{ADMISSION, ADMISSION_PORT, IMAGES, SERVICE, Server};
use crate::problem::Reason;

pub fn plan(context: &Context, plan: &mut Plan) {
    let both_ports = |server: Server| {
        let ports = [
            (server.name.into(), server.port, server.port),
            (server.http_port_name(), server.http_port, server.http_port),
        ];
        // The ServiceMonitor selects both by this label, and scrapes only the service's port.
        service(context, server.name, SERVICE.name, &ports)
    };
    plan.add("service", Reason::SERVICE, both_ports(SERVICE));
    let mut policies = vec![
        policy(
            context,
            SERVICE.name,
            &[SERVICE.port, SERVICE.http_port, ADMISSION_PORT],
            None,
        ),
        policy(context, ADMISSION, &[ADMISSION_PORT], None),
    ];
    if context.config.has_image_service() {
        plan.add("image-service", Reason::IMAGES_SERVICE, both_ports(IMAGES));
        policies.push(policy(
            context,
            IMAGES.name,
            &[IMAGES.port, IMAGES.http_port],
            Some(SERVICE),
        ));
    }
    plan.component("network-policies", Reason::NETWORK_POLICY)
        .objects
        .extend(policies.into_iter().map(Into::into));
    if context.settings.is_openshift {
        plan.add(
            "monitor",
            Reason::MONITOR,
            monitor(&context.settings.namespace),
        );
    }
}

/// Each port is a name, the Service's number and the pod's.
pub fn service(
    context: &Context,
    name: &str,
    label: &str,
    ports: &[(String, u16, u16)],
) -> Manifest {
    let port = |(name, port, target): &(String, u16, u16)| json!({ "name": name, "port": port, "targetPort": target, "protocol": "TCP" });
    let mut body = json!({
        "metadata": { "labels": { "app": label } },
        "spec": { "type": "ClusterIP", "selector": { "app": name }, "ports": ports.iter().map(port).collect::<Value>() },
    });
    if context.settings.is_openshift {
        body["metadata"]["annotations"] =
            json!({ "service.beta.openshift.io/serving-cert-secret-name": name });
    }
    Manifest::new(kinds::SERVICE, name, body)
}

fn policy(context: &Context, name: &str, served: &[u16], calls: Option<Server>) -> Manifest {
    let tcp = |ports: &[u16]| {
        ports
            .iter()
            .map(|port| json!({ "protocol": "TCP", "port": port }))
            .collect::<Value>()
    };
    let dns = |port: u16| json!([{ "protocol": "UDP", "port": port }, { "protocol": "TCP", "port": port }]);
    let resolver = if context.settings.is_openshift {
        let namespace =
            json!({ "matchLabels": { "kubernetes.io/metadata.name": "openshift-dns" } });
        json!({ "to": [{ "namespaceSelector": namespace }], "ports": dns(5353) })
    } else {
        // The resolver may be a pod of any name, or run on the node.
        json!({ "ports": dns(53) })
    };
    let anywhere = ["0.0.0.0/0", "::/0"].map(|cidr| json!({ "ipBlock": { "cidr": cidr } }));
    let mut egress = vec![
        resolver,
        json!({ "to": anywhere, "ports": tcp(&[443, 6443]) }),
    ];
    egress.extend(calls.map(|server| {
        json!({ "to": [{ "podSelector": { "matchLabels": { "app": server.name } } }], "ports": tcp(&[server.port]) })
    }));
    let spec = json!({
        "podSelector": { "matchLabels": { "app": name } },
        "policyTypes": ["Ingress", "Egress"],
        "ingress": [{ "from": [{ "podSelector": {} }] }, { "ports": tcp(served) }],
        "egress": egress,
    });
    Manifest::new(
        kinds::NETWORK_POLICY,
        name,
        json!({ "metadata": { "labels": { "app": name } }, "spec": spec }),
    )
}

fn monitor(namespace: &str) -> Manifest {
    let (name, labels) = (SERVICE.name, json!({ "app": SERVICE.name }));
    let tls = json!({
        "caFile": "/etc/prometheus/configmaps/serving-certs-ca-bundle/service-ca.crt",
        "serverName": format!("{name}.{namespace}.svc"),
    });
    let spec = json!({ "selector": { "matchLabels": labels }, "endpoints": [{ "port": name, "scheme": "https", "tlsConfig": tls }] });
    Manifest::new(
        kinds::SERVICE_MONITOR,
        name,
        json!({ "metadata": { "labels": labels }, "spec": spec }),
    )
}
