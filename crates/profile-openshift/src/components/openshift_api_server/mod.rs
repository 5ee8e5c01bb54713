//! Serves OpenShift's own APIs: routes, images, builds, projects and more.

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use anyhow::Context as _;
use hostplane_api::control_plane::LocalReference;
use hostplane_engine::{ComponentName, kinds};
use hostplane_objects::k8s;
use hostplane_objects::{Container, Probe, Volume};
use serde::Deserialize;
use serde_json::{Value, json};

use super::aggregated::{
    self, CLIENT_CA, ETCD_CA, ETCD_CERTIFICATE, ETCD_KEY, PORT, SERVING_FOLDER,
};
use super::audit;
use super::openshift_config::{self, AuditLog, KUBECONFIG, ServingInfo};
use crate::component::{Declaration, Parts, Planned};
use crate::config::{Config, PULL_SECRET};
use crate::context::Context;
use crate::objects::{Scrape, Series};
use crate::workload::TunnelProxy;

pub const NAME: ComponentName = ComponentName("openshift-apiserver");
pub const COMPONENT: Declaration = Declaration::new(NAME.0, plan);

const LOG: AuditLog = AuditLog {
    volume: "work-logs",
    folder: "/var/log/openshift-apiserver",
    policy: "openshift-apiserver-audit",
    webhook_volume: "oas-audit-webhook",
};
const TRUST: &str = include_str!("scripts/trust.sh");
const TRUST_VOLUME: &str = "oas-trust-anchor";
const SYSTEM_TRUST: &str = "/etc/pki/ca-trust/extracted/pem";

const SERIES: Series = Series {
    telemetry: Some(
        "(apiserver_storage_objects|apiserver_request_total|apiserver_current_inflight_requests)",
    ),
    sre_key: "openshiftAPIServer",
    dropped: &[
        ("__name__", "etcd_(debugging|disk|server).*"),
        (
            "__name__",
            "apiserver_admission_controller_admission_latencies_seconds_.*",
        ),
        (
            "__name__",
            "apiserver_admission_step_admission_latencies_seconds_.*",
        ),
        (
            "__name__ le",
            "apiserver_request_duration_seconds_bucket;\
             (0.15|0.25|0.3|0.35|0.4|0.45|0.6|0.7|0.8|0.9|1.25|1.5|1.75|2.5|3|3.5|4.5|6|7|8|9|15|25|30|50)(\\.0)?",
        ),
    ],
};

fn plan(cx: &Context, parts: &mut Parts) -> Planned {
    parts.add(openshift_config::config_map(NAME.0, file(cx)?));
    parts.add(audit::policy(cx, LOG.policy));
    parts.disruption_budget(cx);
    parts.monitor(
        cx,
        Scrape::of_services("app", NAME.0, "https")
            .mutual_tls(NAME.0)
            .series(SERIES),
    )?;

    let server = Container::new(NAME.0, cx.image(NAME.0))
        .args("start")
        .flag("config", openshift_config::FILE)
        .when(!cx.has_oauth(), |server| {
            server.args("--internal-oauth-disabled=true")
        })
        .port("https", PORT)
        .startup(
            Probe::https(PORT, "livez")
                .every(5)
                .timeout(10)
                .failures(30),
        )
        .liveness(Probe::https(PORT, "livez?exclude=etcd").timeout(10))
        .readiness(Probe::https(PORT, "readyz?exclude=etcd&exclude=etcd-readiness").failures(10))
        .requests("100m", "200Mi")
        .mount(
            Volume::config_map(NAME.0).named("config"),
            openshift_config::FOLDER,
        )
        .mount(Volume::empty(TRUST_VOLUME), SYSTEM_TRUST)
        // It imports images with the credentials that a node has.
        .mount(
            Volume::secret(PULL_SECRET).item(hostplane_api::PULL_SECRET_ENTRY, "config.json"),
            "/var/lib/kubelet",
        );
    let pod = aggregated::pod(
        cx,
        NAME.0,
        with_users_authorities(cx, server)?,
        &LOG,
        TunnelProxy::Https,
    )?;
    parts.workload(pod.init(trust_generator(cx)).volume_order(LOG.volume));
    Ok(())
}

/// The guest's own configuration of projects.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Project {
    project_request_message: Option<String>,
    project_request_template: LocalReference,
}

fn file(config: &Config) -> anyhow::Result<Value> {
    let flags = LOG
        .flags(config)
        .into_iter()
        .chain([("shutdown-delay-duration", aggregated::SHUTDOWN_DELAY.into())]);
    let mut flags: BTreeMap<_, _> = flags.map(|(name, value)| (name, vec![value])).collect();
    flags.insert("feature-gates", config.feature_gates()?);
    let serving = ServingInfo {
        client_ca: Some(CLIENT_CA.into()),
        ..ServingInfo::new(config, SERVING_FOLDER)
    };
    let image = config.written().configuration.registries();
    let project: Project = openshift_config::observed(config, "project")?;
    let template = project.project_request_template.get();
    Ok(json!({
        "apiVersion": openshift_config::API_VERSION,
        "kind": "OpenShiftAPIServerConfig",
        "apiServerArguments": flags,
        "auditConfig": openshift_config::no_audit_section(),
        "servingInfo": serving,
        "kubeClientConfig": { "kubeConfig": KUBECONFIG, "connectionOverrides": { "burst": 0, "qps": 0 } },
        "storageConfig": {
            "urls": aggregated::etcd_urls(config), "ca": ETCD_CA, "certFile": ETCD_CERTIFICATE, "keyFile": ETCD_KEY,
        },
        "imagePolicyConfig": {
            "internalRegistryHostname": openshift_config::internal_registry(config),
            "externalRegistryHostnames": image.external_registry_hostnames,
            "allowedRegistriesForImport": image.allowed_registries_for_import,
            "maxImagesBulkImportedPerRepository": 0,
        },
        "routingConfig": { "subdomain": config.ingress_domain() },
        "projectConfig": {
            "projectRequestMessage": project.project_request_message,
            "projectRequestTemplate": template.map(|name| format!("openshift-config/{name}")),
        },
    }))
}

/// The guest's own registry has a certificate from its service signer, which exists once it has workers.
fn trust_generator(cx: &Context) -> Container {
    let (signer, signer_folder, trusted) = (
        "service-serving-ca",
        "/run/service-ca-signer",
        "/run/ca-trust-generated",
    );
    Container::new("oas-trust-anchor-generator", cx.image(NAME.0))
        .script(TRUST)
        .args("trust")
        .arg(SYSTEM_TRUST)
        .arg(trusted)
        .arg(&format!("{signer_folder}/service-ca.crt"))
        .mount(Volume::existing(TRUST_VOLUME), trusted)
        .when(cx.live.has(&kinds::CONFIG_MAP.named(signer)), |generator| {
            generator.mount(
                Volume::config_map(signer).named("kube-controller-manager"),
                signer_folder,
            )
        })
}

/// The additional trust bundle, and the authority of each image registry.
fn with_users_authorities(config: &Config, server: Container) -> anyhow::Result<Container> {
    let mut volume = Volume::projected("additional-trust-bundle").mode(0o644);
    let mut files = Vec::new();
    if let Some(bundle) = config.additional_trust_bundle() {
        let file = files.push_mut("additional-ca-bundle.pem".to_owned());
        volume = volume.project(bundle, "ca-bundle.crt", file);
    }
    if let Some(registries) = config.spec.configuration.image.additional_trusted_ca.get() {
        let id = kinds::CONFIG_MAP.named(registries);
        let missing =
            || format!("spec.configuration.image.additionalTrustedCA: {id} does not exist");
        let entries = config.live.get::<()>(&id).with_context(missing)?.data();
        let item = |(key, number)| k8s::KeyToPath {
            key,
            path: format!("image-registry-{number}.pem"),
            mode: None,
        };
        let items: Vec<_> = entries.into_keys().zip(1..).map(item).collect();
        files.extend(items.iter().map(|item| item.path.clone()));
        if !items.is_empty() {
            let config_map = Some(k8s::ConfigMapProjection {
                name: id.name,
                items: Some(items),
                optional: None,
            });
            volume = volume.project_source(k8s::VolumeProjection {
                config_map,
                ..Default::default()
            });
        }
    }
    Ok(server.with(&files, |server, file| {
        server.mount_part(volume.clone(), file, &format!("/etc/pki/tls/certs/{file}"))
    }))
}
