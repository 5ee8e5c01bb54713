//! Services, and who may talk to each workload.

use hostplane_engine::kinds;
use hostplane_objects::monitor::{Endpoint, Tls};
use hostplane_objects::network_policy::{NetworkPolicy, Rule, addresses, namespace, pods};
use hostplane_objects::{LabelSelector, Monitor, Service, selector};

use super::Plan;
use crate::context::Context;
use crate::names::{ADMISSION, ADMISSION_PORT, IMAGES, SERVICE, Server};
use crate::reason::Reason;

pub fn plan(context: &Context, plan: &mut Plan) {
    let both_ports = |server: Server| {
        // The ServiceMonitor selects both by this label, and scrapes only the service's port.
        service(context, server.name, SERVICE.name)
            .port(server.name, server.port, server.port)
            .port(&server.http_port_name(), server.http_port, server.http_port)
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

/// It has no ports yet.
pub fn service(context: &Context, name: &str, label: &str) -> Service {
    Service::cluster_ip(name)
        .select("app", name)
        .label("app", label)
        .when(context.settings.is_openshift, |service| {
            service.annotate("service.beta.openshift.io/serving-cert-secret-name", name)
        })
}

fn policy(context: &Context, name: &str, served: &[u16], calls: Option<Server>) -> NetworkPolicy {
    let resolver = match context.settings.is_openshift {
        true => Rule::peers([namespace("openshift-dns")]).dns(5353),
        // The resolver may be a pod of any name, or run on the node.
        false => Rule::anybody().dns(53),
    };
    let anywhere = ["0.0.0.0/0", "::/0"].map(|cidr| addresses(cidr, Vec::new()));
    let called =
        calls.map(|server| Rule::peers([pods(selector("app", server.name))]).tcp(&[server.port]));
    NetworkPolicy::new(name, selector("app", name))
        .label("app", name)
        .ingress([
            Rule::peers([pods(LabelSelector::default())]),
            Rule::anybody().tcp(served),
        ])
        .egress(
            [resolver, Rule::peers(anywhere).tcp(&[443, 6443])]
                .into_iter()
                .chain(called),
        )
}

fn monitor(namespace: &str) -> Monitor {
    let name = SERVICE.name;
    let endpoint = Endpoint {
        port: Some(name.into()),
        scheme: Some("https"),
        tls_config: Some(Tls {
            ca_file: Some("/etc/prometheus/configmaps/serving-certs-ca-bundle/service-ca.crt"),
            server_name: format!("{name}.{namespace}.svc"),
            ..Default::default()
        }),
        ..Default::default()
    };
    Monitor::new(
        kinds::SERVICE_MONITOR,
        name,
        selector("app", name),
        endpoint,
    )
    .label("app", name)
}
