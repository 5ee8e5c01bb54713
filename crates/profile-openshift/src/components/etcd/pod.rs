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
const DATA: &str = "/var/lib/data";
/// `new` or `existing`, from one container to the next.
const STATE: &str = "/etc/etcd/clusterstate/state";
const CA: &str = "/etc/etcd/tls/etcd-ca/ca.crt";
const HEALTH_PORT: u16 = 9980;
const OWN_METRICS_PORT: u16 = 2382;

/// A certificate and its key: the word in the names of their volume and Secret, and that of their files.
#[derive(Clone, Copy)]
struct Pair(&'static str, &'static str);

const PEER: Pair = Pair("peer", "peer");
const SERVER: Pair = Pair("server", "server");
const CLIENT: Pair = Pair("client", "etcd-client");

impl Pair {
    fn certificate(self) -> String {
        format!("/etc/etcd/tls/{}/{}.crt", self.0, self.1)
    }

    fn key(self) -> String {
        format!("/etc/etcd/tls/{}/{}.key", self.0, self.1)
    }
}

pub fn member(cx: &Context) -> Container {
    let own_url = |port| url("$(HOSTNAME)", "$(NAMESPACE)", port);
    let (own_address, any_address) = if is_ipv6(cx) {
        ("[$(POD_IP)]", "[::]")
    } else {
        ("$(POD_IP)", "0.0.0.0")
    };
    let probe = |path| Probe::https(HEALTH_PORT, path).timeout(10);
    let member = with_data(with_tls(NAME, cx.image(NAME), &[PEER, SERVER, CLIENT]));
    [("ETCD", SERVER), ("ETCD_PEER", PEER)]
        .into_iter()
        .fold(member, demand_certificates)
        .script(include_str!("scripts/start.sh"))
        .arg(NAME)
        .arg(STATE)
        .env_field("POD_IP", "status.podIP")
        .env_field("NAMESPACE", "metadata.namespace")
        .env_field("HOSTNAME", "metadata.name")
        .env("ETCD_NAME", "$(HOSTNAME)")
        .env("ETCD_INITIAL_CLUSTER", cluster(cx))
        .env("ETCD_INITIAL_ADVERTISE_PEER_URLS", own_url(PEER_PORT))
        .env("ETCD_ADVERTISE_CLIENT_URLS", own_url(CLIENT_PORT))
        .env(
            "ETCD_LISTEN_PEER_URLS",
            format!("https://{own_address}:{PEER_PORT}"),
        )
        .env(
            "ETCD_LISTEN_CLIENT_URLS",
            format!("https://{own_address}:{CLIENT_PORT},{}", local(CLIENT_PORT)),
        )
        .env(
            "ETCD_LISTEN_METRICS_URLS",
            format!("https://{any_address}:{OWN_METRICS_PORT}"),
        )
        .env("ETCD_DATA_DIR", DATA)
        .env("ETCD_QUOTA_BACKEND_BYTES", 8_u64 << 30)
        .env("ETCD_SNAPSHOT_COUNT", 10_000)
        .env("ETCD_ENABLE_PPROF", true)
        .port("client", CLIENT_PORT)
        .port("peer", PEER_PORT)
        .startup(probe("readyz").failures(18))
        .readiness(probe("readyz").every(5).failures(15))
        .liveness(probe("healthz").every(5).timeout(30).failures(5))
        .requests("300m", "600Mi")
}

fn demand_certificates(member: Container, (prefix, pair): (&str, Pair)) -> Container {
    member
        .env(&format!("{prefix}_CERT_FILE"), pair.certificate())
        .env(&format!("{prefix}_KEY_FILE"), pair.key())
        .env(&format!("{prefix}_TRUSTED_CA_FILE"), CA)
        .env(&format!("{prefix}_CLIENT_CERT_AUTH"), true)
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
        .mount(Volume::existing(CLAIM), "/var/lib")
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

fn url(member: &str, namespace: &str, port: u16) -> String {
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
