//! The agents through which the API server reaches the workers.

use hostplane_api::control_plane::PlatformKind;
use hostplane_api::hypershift;
use hostplane_api::views::Scale;
use hostplane_control_plane::annotations::RESTART_DATE;
use hostplane_objects::{Container, Pod, Probe, Volume};

use super::desired::copy;
use super::input::Guest;
use super::output::Plan;
use super::workload::{label, on_every_node};
use crate::kinds;
use crate::names::{AGENT, AGENT_BUNDLE, SYSTEM_NAMESPACE};
use crate::openshift::api::ProxyFields;
use crate::views::WithStatus;

const HEALTH_PORT: u16 = 2041;
const LOOPBACK: &str = "127.0.0.1";

pub fn plan(guest: &Guest, plan: &mut Plan) -> anyhow::Result<()> {
    for (kind, name) in [(kinds::CONFIG_MAP, AGENT_BUNDLE), (kinds::SECRET, AGENT)] {
        plan.add_in(
            SYSTEM_NAMESPACE,
            copy(name, &guest.source(&kind.named(name))?),
        );
    }
    let is_on_host = !guest.is(PlatformKind::IbmCloud);
    let pod = Pod::new(agent(guest, is_on_host)?)
        .annotate(hypershift!("release-image"), &guest.spec.release_image)
        .with(&guest.annotations.restart_date, |pod, date| {
            pod.annotate(RESTART_DATE, date)
        })
        .when(is_on_host, Pod::host_network)
        .dns_policy(if guest.has_users_nodes() {
            "ClusterFirst"
        } else {
            "Default"
        })
        .token(false)
        .security(|context| context.run_as_user = Some(1000))
        .tolerate_all();
    // A selector cannot be changed.
    let live = guest
        .inside
        .object(SYSTEM_NAMESPACE, &kinds::DAEMON_SET.named(AGENT));
    let labels = live.map(|live| live.view::<Scale>().spec.selector.match_labels);
    let labels = labels
        .filter(|labels| !labels.is_empty())
        .unwrap_or_else(|| label("app", AGENT));
    plan.add_in(SYSTEM_NAMESPACE, on_every_node(AGENT, labels, pod));
    Ok(())
}

fn agent(guest: &Guest, is_on_host: bool) -> anyhow::Result<Container> {
    let image = match guest.annotation(hypershift!("konnectivity-agent-image")) {
        Some(image) => image.into(),
        None => guest.image("apiserver-network-proxy")?,
    };
    let probe = |path| {
        Probe::http(HEALTH_PORT, path)
            .timeout(5)
            .every(30)
            .when(is_on_host, |probe| probe.at(LOOPBACK))
    };
    let proxy: WithStatus<ProxyFields> = guest.singleton(kinds::PROXY).unwrap_or_default().view();
    let certificate = Volume::secret(AGENT).named("agent-certs").mode(0o640);
    let authority = Volume::config_map(AGENT_BUNDLE)
        .named("konnectivity-ca")
        .mode(0o640);
    Ok(Container::new(AGENT, image)
        .command("/usr/bin/proxy-agent")
        .args("--logtostderr=true --ca-cert /etc/konnectivity/ca/ca.crt")
        .args("--agent-cert /etc/konnectivity/agent/tls.crt")
        .args("--agent-key /etc/konnectivity/agent/tls.key")
        .option("proxy-server-host", &guest.facts.tunnel.host)
        .option("proxy-server-port", guest.facts.tunnel.port)
        .option(
            "health-server-host",
            if is_on_host { LOOPBACK } else { "0.0.0.0" },
        )
        .option("health-server-port", HEALTH_PORT)
        .args("--agent-identifiers=default-route=true --keepalive-time 30s --probe-interval 5s")
        .args("--sync-interval 5s --sync-interval-cap 30s --v 3")
        .env_list(proxy.status.variables())
        .mount(certificate, "/etc/konnectivity/agent")
        .mount(authority, "/etc/konnectivity/ca")
        .liveness(probe("healthz").failures(6))
        .readiness(probe("readyz").failures(1))
        .startup(probe("healthz").every(5).failures(60))
        .requests("40m", "50Mi")
        .pull_if_not_present()
        .log_as_termination_message()
        .unprivileged()
        .read_only_root()
        .security(|context| context.run_as_non_root = Some(true)))
}
