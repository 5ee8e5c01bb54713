//! Serves OpenShift's own APIs: routes, images, builds, projects and more.

#[cfg(test)]
mod tests;

use anyhow::Context as _;
use hostplane_engine::object::{Fields, data};
use hostplane_engine::{ComponentName, kinds};
use serde_json::{Value, json};

use super::aggregated::{
    self, CLIENT_CA, ETCD_CA, ETCD_CERTIFICATE, ETCD_KEY, PORT, SERVING_FOLDER,
};
use super::audit;
use super::openshift_config::{self, AuditLog, KUBECONFIG, zeros};
use crate::component::{Declaration, Parts, Planned};
use crate::config::{Config, PULL_SECRET};
use crate::context::Context;
use crate::objects::{Monitor, Series};
use crate::workload::{Container, Probe, TunnelProxy, Volume};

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
        Monitor::of_services("app", NAME.0, "https")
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

fn file(config: &Config) -> anyhow::Result<Value> {
    let flags = LOG
        .flags(config)
        .into_iter()
        .chain([("shutdown-delay-duration", aggregated::SHUTDOWN_DELAY.into())]);
    let mut flags: Value = flags.map(|(name, value)| (name, vec![value])).collect();
    flags["feature-gates"] = config.feature_gates()?.into();
    let mut serving = openshift_config::serving(config, SERVING_FOLDER);
    serving["clientCA"] = CLIENT_CA.into();
    let (image, project) = (
        config.field("configuration.image"),
        openshift_config::observed(config, "project")?,
    );
    let template =
        Some(project["projectRequestTemplate"]["name"].text()).filter(|name| !name.is_empty());
    Ok(json!({
        "apiVersion": openshift_config::API_VERSION,
        "kind": "OpenShiftAPIServerConfig",
        "apiServerArguments": flags,
        "auditConfig": openshift_config::no_audit_section(),
        "servingInfo": serving,
        "kubeClientConfig": { "kubeConfig": KUBECONFIG, "connectionOverrides": zeros(&["burst", "qps"]) },
        "storageConfig": {
            "urls": aggregated::etcd_urls(config), "ca": ETCD_CA, "certFile": ETCD_CERTIFICATE, "keyFile": ETCD_KEY,
        },
        "imagePolicyConfig": {
            "internalRegistryHostname": openshift_config::internal_registry(config),
            "externalRegistryHostnames": image["externalRegistryHostnames"],
            "allowedRegistriesForImport": image["allowedRegistriesForImport"],
            "maxImagesBulkImportedPerRepository": 0,
        },
        "routingConfig": { "subdomain": config.ingress_domain() },
        "projectConfig": {
            "projectRequestMessage": project["projectRequestMessage"],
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
        .when(
            cx.live.get(&kinds::CONFIG_MAP.named(signer)).is_some(),
            |generator| {
                generator.mount(
                    Volume::config_map(signer).named("kube-controller-manager"),
                    signer_folder,
                )
            },
        )
}

/// The additional trust bundle, and the authority of each image registry.
fn with_users_authorities(config: &Config, server: Container) -> anyhow::Result<Container> {
    let bundle = config.field("additionalTrustBundle.name").text();
    let mut sources = vec![(
        bundle,
        vec![(
            "ca-bundle.crt".to_owned(),
            "additional-ca-bundle.pem".to_owned(),
        )],
    )];
    let registries = config
        .field("configuration.image.additionalTrustedCA.name")
        .text();
    if !registries.is_empty() {
        let id = kinds::CONFIG_MAP.named(registries);
        let missing =
            || format!("spec.configuration.image.additionalTrustedCA: {id} does not exist");
        let entries = data(id.kind, &config.live.get(&id).with_context(missing)?).into_keys();
        sources.push((
            registries,
            entries
                .zip(1..)
                .map(|(key, n)| (key, format!("image-registry-{n}.pem")))
                .collect(),
        ));
    }
    sources.retain(|(name, files)| !name.is_empty() && !files.is_empty());
    let projection = |(name, files): &(&str, Vec<(String, String)>)| {
        let items: Value = files
            .iter()
            .map(|(key, file)| json!({ "key": key, "path": file }))
            .collect();
        json!({ "configMap": { "name": name, "items": items } })
    };
    let settings = json!({ "sources": sources.iter().map(projection).collect::<Value>(), "defaultMode": 0o644 });
    let volume = Volume::of_kind("additional-trust-bundle", "projected", settings);
    Ok(sources
        .iter()
        .flat_map(|(_, files)| files)
        .fold(server, |server, (_, file)| {
            server.mount_part(volume.clone(), file, &format!("/etc/pki/tls/certs/{file}"))
        }))
}
