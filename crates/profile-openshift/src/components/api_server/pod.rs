//! The Deployment, and the API server's own container.

use anyhow::Context as _;
use hostplane_api::control_plane::LocalReference;
use hostplane_engine::kinds;
use hostplane_objects::{Container, Probe, Volume};

use super::encryption::Encryption;
use super::folders::{self, CONFIG, LOG_VOLUME, LOGS};
use super::{NAME, PORT_NAME, bootstrap, egress, sidecars, tuning};
use crate::components::audit;
use crate::components::openshift_config::NamedCertificate;
use crate::context::Context;
use crate::workload::{Priority, Workload};

/// The delay before shutdown, a minute for the requests under way, and a margin.
const GRACE_SECONDS: u16 = 70 + 60 + 5;

pub fn new<'a>(cx: &'a Context, encryption: Option<&Encryption>) -> anyhow::Result<Workload<'a>> {
    // A restart cures neither etcd nor a key service.
    let plugins = 0..encryption.map_or(0, |encryption| encryption.unprobed_plugins);
    let exclusions: String = plugins
        .map(|index| format!("&exclude=kms-provider-{index}"))
        .collect();
    let liveness = Probe::https(PORT_NAME, &format!("livez?exclude=etcd{exclusions}"));
    let server = server(cx)?.liveness(liveness.after(300).every(180).timeout(160).failures(6));

    let pod = Workload::deployment(cx, server)
        .priority(Priority::ApiCritical)
        .spread()
        .serves_requests()
        .grace_seconds(GRACE_SECONDS)
        .volume(folders::local_kubeconfig().named("kubeconfig"))
        .volume_order("bootstrap-manifests logs portieris-trust-data kms-socket aws-kms-token");
    let tunnel = sidecars::tunnel_server(cx, pod.wanted_replicas());
    Ok(bootstrap::add(cx, pod)?
        .container(tunnel)
        .container(egress::guard(cx))
        .audit_logs(LOG_VOLUME, LOGS)
        .with(sidecars::portieris(cx), Workload::container)
        .with(sidecars::identity_webhook(cx), Workload::container)
        .with(encryption, |pod, encryption| encryption.add_to(pod)))
}

fn server(cx: &Context) -> anyhow::Result<Container> {
    // These go through the tunnel, which a proxy would take the place of.
    let tunnelled: Vec<_> = cx
        .network
        .pods
        .iter()
        .chain(&cx.network.services)
        .map(ToString::to_string)
        .collect();
    let server = Container::new(NAME.0, cx.image("hyperkube"))
        .command("hyperkube")
        .args(NAME.0)
        .flag("openshift-config", CONFIG.path())
        .flag("v", tuning::VERBOSITY.read(cx)?.unwrap_or("2"))
        .env_field("HOST_IP", "status.podIP")
        .env_list(cx.management_proxy(&tunnelled.iter().map(String::as_str).collect::<Vec<_>>()))
        .with(tuning::COLLECTOR_PERCENT.read(cx)?, |server, percent| {
            server.env("GOGC", percent)
        })
        .with(tuning::MEMORY_LIMIT.read(cx)?, |server, limit| {
            server.env("GOMEMLIMIT", limit)
        })
        .port(PORT_NAME, cx.network.api_port)
        .readiness(Probe::https(PORT_NAME, "readyz").timeout(10).failures(18))
        .requests("350m", "2Gi")
        .mount(Volume::empty(LOG_VOLUME), LOGS)
        .working_dir(LOGS);
    let mut server = folders::ALWAYS
        .iter()
        .fold(server, |server, folder| folder.mount(server));

    for (index, named) in cx
        .spec
        .configuration
        .api_server
        .serving_certs
        .named_certificates
        .iter()
        .enumerate()
    {
        let secret = &named.serving_certificate.name;
        require(cx, secret, &["tls.crt", "tls.key"]).with_context(|| {
            format!("spec.configuration.apiServer.servingCerts.namedCertificates[{index}]")
        })?;
        let volume = Volume::secret(secret).named(&format!("named-cert-{}", index + 1));
        server = server.mount(volume, &NamedCertificate::folder(index));
    }
    if let Some(secret) = cx.spec.audit_webhook.as_ref().and_then(LocalReference::get) {
        require(cx, secret, &[audit::WEBHOOK_KUBECONFIG]).context("spec.auditWebhook")?;
    }
    Ok(audit::mount_webhook(cx, server, "kas-audit-webhook"))
}

/// A new pod would wait or crash without them, and no condition would say why.
fn require(cx: &Context, secret: &str, entries: &[&str]) -> anyhow::Result<()> {
    entries
        .iter()
        .try_for_each(|entry| cx.live.entry(&kinds::SECRET.named(secret), entry).map(drop))
}
