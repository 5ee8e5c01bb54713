//! How machines reach the two servers: Routes on OpenShift, Ingresses with cert-manager elsewhere.

use hostplane_engine::{Manifest, kinds};
use hostplane_objects::Route;
use k8s_openapi::api::networking::v1::{
    HTTPIngressPath, HTTPIngressRuleValue, IngressBackend, IngressRule, IngressServiceBackend,
    IngressSpec, IngressTLS, ServiceBackendPort,
};
use serde::Deserialize;

use super::Plan;
use super::certificates::{AUTHORITY, certificates};
use crate::context::Context;
use crate::names::{SERVICE, Server};
use crate::reason::Reason;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Ingress {
    spec: Class,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Class {
    ingress_class_name: Option<String>,
}

pub fn plan(context: &Context, plan: &mut Plan) {
    for &server in context.config.servers() {
        let (name, ipxe_name, reason) = match server {
            SERVICE => ("address", "ipxe-address", Reason::ROUTE),
            _ => (
                "image-service-address",
                "image-service-ipxe-address",
                Reason::IMAGES_ROUTE,
            ),
        };
        if !context.settings.is_openshift {
            plan.add(name, reason, ingress(context, server));
            continue;
        }
        // The host is OpenShift's or the user's.
        let secure = route(server.name, server, server.name).reencrypt();
        plan.add(name, reason, secure.finish().shared());

        let (ipxe, id) = (
            plan.component(ipxe_name, reason),
            kinds::ROUTE.named(format!("{}-ipxe", server.name)),
        );
        match context.host(server) {
            _ if !context.config.has_ipxe() => ipxe.unwanted.push(id),
            Some(host) => {
                let plain = route(&id.name, server, &server.http_port_name()).host(&host);
                ipxe.add(plain.change(|spec| spec.path = Some("/".into())));
            }
            None => ipxe.wait_for(awaited_host(server)),
        }
    }
    if !context.settings.is_openshift {
        let objects = certificates(&context.settings.namespace).map(Into::into);
        plan.component("certificates", Reason::CERTIFICATES)
            .objects
            .extend(objects);
    }
}

pub fn awaited_host(server: Server) -> String {
    format!("Route {} to have a host", server.name)
}

fn route(name: &str, server: Server, port: &str) -> Route {
    Route::new(name, server.name)
        .weight(100)
        .target_port(port)
        .change(|spec| spec.wildcard_policy = Some("None"))
}

fn ingress(context: &Context, server: Server) -> Manifest {
    let (id, host) = (
        kinds::NETWORK_INGRESS.named(server.name),
        context.host(server),
    );
    let service = IngressServiceBackend {
        name: server.name.into(),
        port: Some(ServiceBackendPort {
            number: Some(server.port.into()),
            name: None,
        }),
    };
    let paths = vec![HTTPIngressPath {
        path: Some("/".into()),
        path_type: "Prefix".into(),
        backend: IngressBackend {
            service: Some(service),
            resource: None,
        },
    }];
    let given =
        (context.config.spec.ingress.as_ref()).and_then(|ingress| ingress.class_name.clone());
    // Kubernetes gives a new Ingress the default class, and only then.
    let stored = || context.live(&id)?.view::<Ingress>().spec.ingress_class_name;
    let spec = IngressSpec {
        ingress_class_name: given.or_else(stored),
        tls: Some(vec![IngressTLS {
            hosts: Some(Vec::from_iter(host.clone())),
            secret_name: Some(server.ingress_secret()),
        }]),
        rules: Some(vec![IngressRule {
            host,
            http: Some(HTTPIngressRuleValue { paths }),
        }]),
        default_backend: None,
    };
    Manifest::with_spec(id.kind, server.name, &spec).annotation("cert-manager.io/issuer", AUTHORITY)
}
