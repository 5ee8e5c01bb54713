//! How machines reach the two servers: Routes on OpenShift, Ingresses with cert-manager elsewhere.

use hostplane_engine::{Manifest, kinds};
use serde_json::{Value, json};

use super::Plan;
use crate::context::Context;
use crate::names::{ADMISSION, SERVICE, Server};
use crate::problem::Reason;

const AUTHORITY: &str = "assisted-installer-ca";
const ROOT_ISSUER: &str = "assisted-installer-selfsigned-ca";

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
        plan.add(
            name,
            reason,
            route(
                server.name,
                server,
                server.name,
                json!({ "tls": { "termination": "reencrypt" } }),
            )
            .shared(),
        );

        let (ipxe, id) = (
            plan.component(ipxe_name, reason),
            kinds::ROUTE.named(format!("{}-ipxe", server.name)),
        );
        match context.host(server) {
            _ if !context.config.has_ipxe() => ipxe.unwanted.push(id),
            Some(host) => ipxe.add(route(
                &id.name,
                server,
                &server.http_port_name(),
                json!({ "host": host, "path": "/" }),
            )),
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

fn route(name: &str, server: Server, port: &str, mut spec: Value) -> Manifest {
    spec["to"] = json!({ "kind": "Service", "name": server.name, "weight": 100 });
    spec["port"] = json!({ "targetPort": port });
    spec["wildcardPolicy"] = "None".into();
    Manifest::new(kinds::ROUTE, name, json!({ "spec": spec }))
}

fn ingress(context: &Context, server: Server) -> Manifest {
    let host = context.host(server);
    let backend = json!({ "service": { "name": server.name, "port": { "number": server.port } } });
    let mut spec = json!({
        "rules": [{ "host": host, "http": { "paths": [{ "path": "/", "pathType": "Prefix", "backend": backend }] } }],
        "tls": [{ "hosts": [host], "secretName": server.ingress_secret() }],
    });
    // Kubernetes gives a new Ingress the default class, and only then.
    let given = context
        .config
        .spec
        .ingress
        .as_ref()
        .and_then(|ingress| ingress.class_name.as_deref());
    let id = kinds::NETWORK_INGRESS.named(server.name);
    if let Some(class) = given.or_else(|| context.live(&id)?["spec"]["ingressClassName"].as_str()) {
        spec["ingressClassName"] = class.into();
    }
    let metadata = json!({ "annotations": { "cert-manager.io/issuer": AUTHORITY } });
    Manifest::new(
        id.kind,
        server.name,
        json!({ "metadata": metadata, "spec": spec }),
    )
}

fn certificates(namespace: &str) -> [Manifest; 4] {
    let issuer = |name, spec: Value| Manifest::new(kinds::ISSUER, name, json!({ "spec": spec }));
    let certificate = |name: &str, issuer: &str, mut spec: Value| {
        spec["secretName"] = name.into();
        spec["issuerRef"] = json!({ "kind": "Issuer", "name": issuer });
        Manifest::new(kinds::CERTIFICATE, name, json!({ "spec": spec }))
    };
    let host = format!("{ADMISSION}.{namespace}.svc");
    [
        issuer(ROOT_ISSUER, json!({ "selfSigned": {} })),
        certificate(
            AUTHORITY,
            ROOT_ISSUER,
            json!({ "isCA": true, "commonName": "Assisted Installer CA" }),
        ),
        issuer(AUTHORITY, json!({ "ca": { "secretName": AUTHORITY } })),
        certificate(
            ADMISSION,
            AUTHORITY,
            json!({ "dnsNames": [host, format!("{host}.cluster.local")] }),
        ),
    ]
}
