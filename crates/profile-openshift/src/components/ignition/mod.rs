//! The ignition server, which hands booting machines their configuration, and the proxy in front of it.

#[cfg(test)]
mod tests;

use anyhow::Context as _;
use hostplane_api::control_plane::{PlatformKind, ServiceName};
use hostplane_control_plane::{IGNITION_PORT, Publishing};
use hostplane_engine::{ComponentName, kinds};
use hostplane_objects::rbac::rules;
use hostplane_objects::{Container, Probe, Right, Service, Volume};

use super::{feature_gates, machine_configs, router};
use crate::component::{Declaration, Parts, Planned, waiting};
use crate::config::Config;
use crate::context::Context;
use crate::objects::Scrape;
use crate::publishing::routes::{self, IGNITION, IGNITION_PROXY};
use crate::workload::{ContainerExt, Workload};
use crate::{pki, publishing};

pub const NAME: ComponentName = ComponentName(IGNITION);
/// The one that machines see.
const OUTER_CERTIFICATE: &str = "ignition-server-serving-cert";
const CERTIFICATE_FOLDER: &str = "/var/run/secrets/ignition/serving-cert";
const GATE_FILE: &str = "/shared/99_feature-gate.yaml";
const WRITE_GATE: &str = include_str!("scripts/write-gate.sh");
const RUN_PROXY: &str = include_str!("scripts/proxy.sh");

const RIGHTS: &[Right] = &[
    ("", "secrets", "get list watch update patch delete"),
    ("", "configmaps", "get list watch"),
    ("", "events", "*"),
    (
        "hypershift.openshift.io",
        "hostedcontrolplanes",
        "get list watch",
    ),
    ("hypershift.openshift.io", "hostedcontrolplanes/status", "*"),
];

pub const SERVER: Declaration = Declaration::new(IGNITION, server)
    .after(&[pki::NAME, machine_configs::SERVER])
    .only_if(|config| config.has_ignition_server());

/// The server can read every Secret of the namespace, so it stays off the nodes that face the outside.
pub const PROXY: Declaration = Declaration::new(IGNITION_PROXY, proxy)
    .after(&[NAME])
    .only_if(has_proxy);

fn has_proxy(config: &Config) -> bool {
    config.has_ignition_server() && !config.is(PlatformKind::IbmCloud)
}

fn server(cx: &Context, parts: &mut Parts) -> Planned {
    let shared = Volume::empty("shared");
    let gate = Container::new("fetch-feature-gate", cx.image("cluster-config-api"))
        .script(WRITE_GATE)
        .args("write-gate")
        .arg(GATE_FILE)
        .env("FEATURE_GATE_YAML", feature_gates::selection(cx)?)
        .requests("10m", "40Mi")
        .mount(shared.clone(), "/shared");
    let certificate = Volume::secret(if has_proxy(cx) {
        IGNITION
    } else {
        OUTER_CERTIFICATE
    });
    let health = Probe::https(IGNITION_PORT, "/healthz").timeout(5);
    let server = Container::new(IGNITION, cx.own_image())
        .own_command(IGNITION)
        .option("cert-file", format_args!("{CERTIFICATE_FOLDER}/tls.crt"))
        .option("key-file", format_args!("{CERTIFICATE_FOLDER}/tls.key"))
        .flag("feature-gate-manifest", GATE_FILE)
        .option("registry-overrides", cx.registry_override_list())
        .option("platform", cx.platform_type())
        .env_field("MY_NAMESPACE", "metadata.namespace")
        .env("OPENSHIFT_IMG_OVERRIDES", cx.mirror_list())
        .port("https", IGNITION_PORT)
        .port("metrics", 8080)
        .requests("10m", "40Mi")
        .liveness(health.clone().after(120).every(60).failures(6))
        .readiness(health)
        .mount(certificate.named("serving-cert"), CERTIFICATE_FOLDER)
        .mount(Volume::empty("payloads"), "/payloads")
        // For the release's programs, since the root is read-only.
        .mount(
            Volume::empty("bootstrap-manifests"),
            "/usr/share/bootkube/manifests/bootstrap-manifests",
        )
        .mount(
            Volume::empty("manifests"),
            "/usr/share/bootkube/manifests/manifests",
        )
        .mount(shared, "/shared")
        .trusts_management();
    parts.workload(
        Workload::deployment(cx, with_proxy_and_trust(cx, server))
            .init(gate)
            .volume_order("serving-cert payloads bootstrap-manifests manifests shared")
            .service_account(IGNITION)
            .reaches_management()
            .grace_seconds(10)
            .spread(),
    );
    parts.rights(cx, rules(RIGHTS));
    add_service(
        cx,
        parts,
        Service::cluster_ip(IGNITION).port("https", 443, IGNITION_PORT),
        !has_proxy(cx),
    )?;
    routes::of(cx, ServiceName::Ignition)
        .iter()
        .for_each(|route| parts.add(route.object(cx)));
    pki::add_ignition_certificates(cx, parts, host(cx).as_deref());
    parts.monitor(cx, Scrape::of_pods("app", IGNITION, "metrics"))
}

fn proxy(cx: &Context, parts: &mut Parts) -> Planned {
    // Its certificate is for that host.
    host(cx)
        .ok_or_else(|| waiting(format_args!("the host of {}", kinds::ROUTE.named(IGNITION))))?;
    let proxy = router::haproxy(cx, "haproxy")
        .script(RUN_PROXY)
        .args("proxy /etc/ssl/serving-cert ignition-server:443 /etc/ssl/root-ca/ca.crt /tmp")
        .requests("10m", "20Mi")
        .mount(
            Volume::secret(OUTER_CERTIFICATE).named("serving-cert"),
            "/etc/ssl/serving-cert",
        )
        .mount(Volume::config_map("root-ca"), "/etc/ssl/root-ca");
    parts.workload(
        Workload::deployment(cx, with_proxy_and_trust(cx, proxy))
            .spread()
            .serves_requests(),
    );
    add_service(
        cx,
        parts,
        Service::cluster_ip(IGNITION_PROXY).port("https", 443, "https"),
        true,
    )
}

/// Under which machines ask. `None` until the Route has one.
fn host(config: &Config) -> Option<String> {
    match publishing::way(config, ServiceName::Ignition)? {
        Publishing::NodePort { address, .. } => Some(address),
        _ => routes::of(config, ServiceName::Ignition).pop()?.host,
    }
}

fn add_service(
    config: &Config,
    parts: &mut Parts,
    service: Service,
    is_published: bool,
) -> Planned {
    let service = service.select("app", parts.name.0);
    let way = publishing::way(config, ServiceName::Ignition)
        .context("spec.services: expected Ignition")?;
    let mut service = if is_published {
        publishing::services::published(config, service, &way)
    } else {
        service
    };
    // No kubeconfig holds this port, so it can follow the spec.
    if let (
        true,
        Publishing::NodePort {
            port: Some(port), ..
        },
    ) = (is_published, way)
    {
        service = service.node_port(Some(port));
    }
    parts.add(service);
    Ok(())
}

/// The management cluster's proxy, and the user's authorities.
fn with_proxy_and_trust(config: &Config, container: Container) -> Container {
    let bundle = config.additional_trust_bundle();
    container
        .env_list(config.management_proxy(&[]))
        .with(bundle, |container, name| {
            let volume = Volume::config_map(name)
                .named("trusted-ca")
                .item("ca-bundle.crt", "user-ca-bundle.pem");
            container.mount_read_only(volume, "/etc/pki/tls/certs")
        })
}
