//! The containers of a member's pod.

use hostplane_objects::{Container, Probe, Volume, literal};
use hostplane_runtime::links;

use super::{
    CLAIM, CLIENT_PORT, CLIENT_SERVICE, DISCOVERY_SERVICE, METRICS_PORT, NAME, PEER_PORT, SERVED,
    members,
};
use crate::config::Config;
use crate::context::Context;

pub const RESTORER: &str = "etcd-init";
pub(super) const VOLUME: &str = "/var/lib";
const DATA: &str = "/var/lib/data";
/// `new` or `existing`, from one container to the next.
const STATE: &str = "/etc/etcd/clusterstate/state";
pub(super) const CA: &str = "/etc/etcd/tls/etcd-ca/ca.crt";
const HEALTH_PORT: u16 = 9980;
const OWN_METRICS_PORT: u16 = 2382;

/// A certificate and its key: the word in the names of their volume and Secret, and that of their files.
#[derive(Clone, Copy)]
pub(super) struct Pair(&'static str, &'static str);

const PEER: Pair = Pair("peer", "peer");
const SERVER: Pair = Pair("server", "server");
pub(super) const CLIENT: Pair = Pair("client", "etcd-client");

impl Pair {
    pub(super) fn certificate(self) -> String {
        format!("/etc/etcd/tls/{}/{}.crt", self.0, self.1)
    }

    pub(super) fn key(self) -> String {
        format!("/etc/etcd/tls/{}/{}.key", self.0, self.1)
    }
}

pub fn member(cx: &Context) -> Container {
    let variable = |container: Container, (flag, value): (&str, String)| {
        container.env(
            &format!("ETCD_{}", flag.to_uppercase().replace('-', "_")),
            value,
        )
    };
    let secured = with_data(server(cx)).with(certificates(), variable);
    knowing_itself(secured)
        .script(include_str!("scripts/start.sh"))
        .arg(NAME)
        .arg(STATE)
        .with(settings(cx), variable)
        .startup(health_probe("readyz").failures(18))
        .liveness(health_probe("healthz").every(5).timeout(30).failures(5))
}

/// etcd's container, whatever starts etcd in it.
pub(super) fn server(cx: &Context) -> Container {
    with_tls(NAME, cx.image(NAME), &[PEER, SERVER, CLIENT])
        .port("client", CLIENT_PORT)
        .port("peer", PEER_PORT)
        .readiness(health_probe("readyz").every(5).failures(15))
        .requests("300m", "600Mi")
}

/// The variables to which [`settings`] refer.
pub(super) fn knowing_itself(member: Container) -> Container {
    member
        .env_field("POD_IP", "status.podIP")
        .env_field("NAMESPACE", "metadata.namespace")
        .env_field("HOSTNAME", "metadata.name")
}

/// By the names of etcd's flags, as are the [`settings`].
pub(super) fn certificates() -> [(&'static str, String); 8] {
    [
        ("cert-file", SERVER.certificate()),
        ("key-file", SERVER.key()),
        ("trusted-ca-file", CA.into()),
        ("client-cert-auth", true.to_string()),
        ("peer-cert-file", PEER.certificate()),
        ("peer-key-file", PEER.key()),
        ("peer-trusted-ca-file", CA.into()),
        ("peer-client-cert-auth", true.to_string()),
    ]
}

pub(super) fn settings(cx: &Context) -> [(&'static str, String); 11] {
    let own_url = |port| url("$(HOSTNAME)", "$(NAMESPACE)", port);
    let (own_address, any_address) = if is_ipv6(cx) {
        ("[$(POD_IP)]", "[::]")
    } else {
        ("$(POD_IP)", "0.0.0.0")
    };
    let clients = format!("https://{own_address}:{CLIENT_PORT},{}", local(CLIENT_PORT));
    [
        ("name", "$(HOSTNAME)".into()),
        ("initial-cluster", cluster(cx)),
        ("initial-advertise-peer-urls", own_url(PEER_PORT)),
        ("advertise-client-urls", own_url(CLIENT_PORT)),
        (
            "listen-peer-urls",
            format!("https://{own_address}:{PEER_PORT}"),
        ),
        ("listen-client-urls", clients),
        (
            "listen-metrics-urls",
            format!("https://{any_address}:{OWN_METRICS_PORT}"),
        ),
        ("data-dir", DATA.into()),
        ("quota-backend-bytes", (8_u64 << 30).to_string()),
        ("snapshot-count", 10_000.to_string()),
        ("enable-pprof", true.to_string()),
    ]
}

fn health_probe(path: &str) -> Probe {
    Probe::https(HEALTH_PORT, path).timeout(10)
}

/// The other members accept a connection only from an address that the member's name leads to.
pub fn await_own_name(cx: &Context) -> Container {
    Container::new("ensure-dns", cx.own_image())
        .script(r#"exec "$0" resolve-dns "$HOSTNAME.$1""#)
        .arg(&links::path(links::CONTROL_PLANE_OPERATOR))
        .arg(&format!("{DISCOVERY_SERVICE}.$(NAMESPACE).svc"))
        .env_field("NAMESPACE", "metadata.namespace")
}

pub fn rejoin(cx: &Context) -> Container {
    // The Service alone has no address while the quorum is lost, and that would look like a first start.
    let each = members(cx).map(|member| url(&member, "$(NAMESPACE)", CLIENT_PORT));
    let endpoints: Vec<_> = each
        .chain([format!("https://{CLIENT_SERVICE}:{CLIENT_PORT}")])
        .collect();
    let container = with_tls("reset-member", cx.image(NAME), &[SERVER]);
    preparing(cx, container, "rejoin", include_str!("scripts/rejoin.sh"))
        .flag("endpoints", endpoints.join(","))
        .flag("cacert", CA)
        .flag("cert", SERVER.certificate())
        .flag("key", SERVER.key())
        .env_field("NAMESPACE", "metadata.namespace")
        // The kubelet reads it at each start of the container, so its coming restarts no pod.
        .env_optional_config_map("HAS_SERVED", SERVED, SERVED)
}

pub fn restore(cx: &Context, url: &str) -> Container {
    preparing(
        cx,
        Container::new(RESTORER, cx.image(NAME)),
        "restore",
        include_str!("scripts/restore.sh"),
    )
    .env("RESTORE_URL_ETCD", literal(url))
}

pub fn metrics_proxy(cx: &Context) -> Container {
    let (loopback, any_address) = if is_ipv6(cx) {
        ("[::1]", "[::]")
    } else {
        ("127.0.0.1", "0.0.0.0")
    };
    with_tls("etcd-metrics", cx.image(NAME), &[PEER, SERVER])
        .mount(
            Volume::config_map("etcd-metrics-ca"),
            "/etc/etcd/tls/etcd-metrics-ca",
        )
        .command(NAME)
        .args("grpc-proxy start --advertise-client-url=")
        .flag("endpoints", local(OWN_METRICS_PORT))
        .flag("cacert", CA)
        .flag("cert", PEER.certificate())
        .flag("key", PEER.key())
        .flag("listen-addr", format!("{loopback}:2383"))
        .flag(
            "metrics-addr",
            format!("https://{any_address}:{METRICS_PORT}"),
        )
        .args("--trusted-ca-file=/etc/etcd/tls/etcd-metrics-ca/ca.crt")
        .flag("cert-file", SERVER.certificate())
        .flag("key-file", SERVER.key())
        .port("metrics", METRICS_PORT)
        .requests("40m", "200Mi")
}

/// Answers the member's probes, since a kubelet has no client certificate.
pub fn health(cx: &Context) -> Container {
    with_tls(
        "healthz",
        cx.image("cluster-etcd-operator"),
        &[SERVER, CLIENT],
    )
    .command("cluster-etcd-operator")
    .args("readyz")
    .flag("target", local(CLIENT_PORT))
    .flag("client-cacert-file", CA)
    .flag("client-cert-file", CLIENT.certificate())
    .flag("client-key-file", CLIENT.key())
    .flag("listen-port", HEALTH_PORT)
    .flag("serving-cert-file", SERVER.certificate())
    .flag("serving-key-file", SERVER.key())
    .port("healthz", HEALTH_PORT)
    .requests("10m", "50Mi")
}

pub fn defragmenter(cx: &Context) -> Container {
    with_tls(links::ETCD_DEFRAG, cx.own_image(), &[CLIENT])
        .command(links::CONTROL_PLANE_OPERATOR)
        .args(links::ETCD_DEFRAG_CONTROLLER)
        .option("namespace", cx.namespace)
        .requests("10m", "50Mi")
}

/// Runs a script that gets the volume ready.
fn preparing(config: &Config, container: Container, name: &str, script: &str) -> Container {
    with_data(container)
        .script(script)
        .arg(name)
        .arg(DATA)
        .arg(STATE)
        .arg(&cluster(config))
}

fn with_data(container: Container) -> Container {
    container
        .mount(Volume::existing(CLAIM), VOLUME)
        .mount(Volume::empty("cluster-state"), "/etc/etcd/clusterstate")
}

fn with_tls(name: &str, image: String, pairs: &[Pair]) -> Container {
    let trusting =
        Container::new(name, image).mount(Volume::config_map("etcd-ca"), "/etc/etcd/tls/etcd-ca");
    pairs.iter().fold(trusting, |container, Pair(word, _)| {
        let volume = Volume::secret(&format!("etcd-{word}-tls")).named(&format!("{word}-tls"));
        container.mount(volume, &format!("/etc/etcd/tls/{word}"))
    })
}

/// `NAME=PEER-URL` of each member, with commas between.
fn cluster(config: &Config) -> String {
    let entry = |member: String| format!("{member}={}", url(&member, config.namespace, PEER_PORT));
    members(config).map(entry).collect::<Vec<_>>().join(",")
}

pub(super) fn url(member: &str, namespace: &str, port: u16) -> String {
    format!("https://{member}.{DISCOVERY_SERVICE}.{namespace}.svc:{port}")
}

fn local(port: u16) -> String {
    format!("https://localhost:{port}")
}

/// HyperShift takes the guest's first family for that of the management cluster.
fn is_ipv6(config: &Config) -> bool {
    config
        .network
        .pods
        .first()
        .is_some_and(|range| range.addr().is_ipv6())
}
