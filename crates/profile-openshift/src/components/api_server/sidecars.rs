//! The tunnel's server, and the admission webhooks that the API server calls on localhost.

use hostplane_api::control_plane::PlatformKind;
use hostplane_api::hypershift;
use hostplane_objects::{Container, Probe, Volume};

use super::TUNNEL_PORT;
use super::folders::{TUNNEL_CA, local_kubeconfig};
use crate::context::Context;

const AFTER_API_SERVER: &str = include_str!("scripts/after-api-server.sh");
const WEBHOOK_CERTIFICATES: &str = "/var/run/app/certs";
const WEBHOOK_KUBECONFIG: &str = "/var/run/app/kubeconfig";

/// Each agent connects to all `replicas`.
pub fn tunnel_server(cx: &Context, replicas: u8) -> Container {
    const HEALTH_PORT: u16 = 2041;
    let health = || Probe::http(HEALTH_PORT, "healthz");
    // `server` faces the control plane, and `cluster` the agents.
    let with_side = |container: Container, side: &str| {
        let folder = format!("/etc/konnectivity/{side}");
        container
            .option(&format!("{side}-cert"), format_args!("{folder}/tls.crt"))
            .option(&format!("{side}-key"), format_args!("{folder}/tls.key"))
            .option(&format!("{side}-ca-cert"), "/etc/konnectivity/ca/ca.crt")
            .mount(
                Volume::secret(&format!("konnectivity-{side}")).named(&format!("{side}-certs")),
                &folder,
            )
    };
    let suites = cx.tls.cipher_suites.join(",");
    let server = Container::new("konnectivity-server", cx.image("apiserver-network-proxy"))
        .command("/usr/bin/proxy-server")
        .args("--logtostderr=true --log-file-max-size=0 --admin-port=8093")
        .args("--mode=http-connect --proxy-strategies=destHost,defaultRoute")
        .args("--keepalive-time 30s --frontend-keepalive-time 30s")
        .option("server-port", TUNNEL_PORT)
        .option("agent-port", hostplane_control_plane::TUNNEL_PORT)
        .option("health-port", HEALTH_PORT)
        .option("server-count", replicas)
        .when(!suites.is_empty(), |server| {
            server.flag("cipher-suites", &suites)
        })
        // It must outlast the API server's delay before shutdown.
        .exec_before_stop(&["/bin/sh", "-c", "sleep 70"])
        .liveness(health().after(120).every(60).timeout(30))
        .readiness(health().timeout(5))
        .requests("10m", "50Mi")
        .mount(TUNNEL_CA.volume(), "/etc/konnectivity/ca");
    ["cluster", "server"].into_iter().fold(server, with_side)
}

/// Gives the guest's pods the cloud identity of their service account.
pub fn identity_webhook(cx: &Context) -> Option<Container> {
    let webhook = |name: &str, volumes: &str| {
        let secret = |suffix, volume_suffix| {
            Volume::secret(&format!("{name}-{suffix}")).named(&format!("{volumes}-{volume_suffix}"))
        };
        Container::new(name, cx.image(name))
            .requests("10m", "25Mi")
            .mount(
                secret("serving-cert", "serving-certs"),
                WEBHOOK_CERTIFICATES,
            )
            .mount(secret("kubeconfig", "kubeconfig"), WEBHOOK_KUBECONFIG)
    };
    let kubeconfig = format!("--kubeconfig={WEBHOOK_KUBECONFIG}/kubeconfig");
    let (aws, azure) = (cx.aws(), cx.spec.platform.azure.as_ref());
    match cx.platform {
        PlatformKind::Aws => Some(
            webhook("aws-pod-identity-webhook", "aws-pod-identity-webhook")
                .command("/usr/bin/aws-pod-identity-webhook --port=4443 --in-cluster=false --logtostderr")
                .command("--annotation-prefix=eks.amazonaws.com --token-audience=openshift")
                .command_word(&kubeconfig)
                .command_word(&format!("--aws-default-region={}", aws.map_or("", |aws| &aws.region)))
                .command_word(&format!("--tls-cert={WEBHOOK_CERTIFICATES}/tls.crt"))
                .command_word(&format!("--tls-key={WEBHOOK_CERTIFICATES}/tls.key")),
        ),
        // It exits if the API server does not answer at once.
        PlatformKind::Azure => Some(
            webhook("azure-workload-identity-webhook", "azure-wi-webhook")
                .script(AFTER_API_SERVER)
                .arg("after-api-server")
                .arg(&format!("https://localhost:{}/version", cx.network.api_port))
                .args("/usr/bin/azure-workload-identity-webhook --audience=api://AzureADTokenExchange")
                .args("--health-addr=:9440 --metrics-addr=:9441 --log-level=info --disable-cert-rotation")
                .arg(&kubeconfig)
                .flag("webhook-cert-dir", WEBHOOK_CERTIFICATES)
                .env("AZURE_TENANT_ID", azure.map_or("", |azure| &azure.tenant_id))
                .env("AZURE_ENVIRONMENT", azure.map_or("", |azure| &azure.cloud))
                .startup(Probe::http(9440, "/healthz").failures(30))
                .liveness(Probe::http(9440, "/healthz").every(20))
                .readiness(Probe::http(9440, "/readyz").after(5)),
        ),
        _ => None,
    }
}

/// IBM's check of image signatures.
pub fn portieris(cx: &Context) -> Option<Container> {
    const PORT: u16 = 8000;
    let checker = Container::new(
        "portieris",
        annotated_image(cx, hypershift!("portieris-image"))?,
    )
    .command("/portieris")
    .args("--kubeconfig=/etc/openshift/kubeconfig/kubeconfig --alsologtostderr -v=4")
    .port("http", PORT)
    .liveness(patient(Probe::https(PORT, "/health/liveness")))
    .requests("5m", "20Mi")
    .mount(local_kubeconfig(), "/etc/openshift/kubeconfig")
    .mount(Volume::secret("portieris-certs"), "/etc/certs")
    .mount(Volume::in_memory("portieris-trust-data"), "/run/.trust");
    Some(checker)
}

/// The annotation holds a reference, or a tag of the release.
pub fn annotated_image(cx: &Context, key: &str) -> Option<String> {
    let image = cx.annotation(key).filter(|image| !image.is_empty())?;
    Some(
        cx.release
            .optional_image(image)
            .unwrap_or_else(|| image.into()),
    )
}

/// For a sidecar whose health depends on a service far away.
pub fn patient(probe: Probe) -> Probe {
    probe.after(120).every(300).timeout(160)
}
