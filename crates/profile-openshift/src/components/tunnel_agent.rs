//! The API server sends all that is for the guest's Services through the tunnel. This agent takes
//! what is for the aggregated API servers, which run here and not on the workers.

use hostplane_api::hypershift;
use hostplane_control_plane::TUNNEL_PORT;
use hostplane_objects::{Container, Probe, Volume};

use crate::component::{Declaration, Parts, Planned};
use crate::context::Context;
use crate::publishing::services::TUNNEL;
use crate::workload::Workload;

const NAME: &str = "konnectivity-agent";
const HEALTH_PORT: u16 = 2041;

pub const COMPONENT: Declaration = Declaration::new(NAME, plan);

fn plan(cx: &Context, parts: &mut Parts) -> Planned {
    let known = &cx.addresses;
    let servers = [
        &known.openshift_api_server,
        &known.package_server,
        &known.oauth_api_server,
    ];
    let servers: Vec<_> = servers
        .iter()
        .filter(|ip| !ip.is_empty())
        .map(|ip| format!("ipv4={ip}"))
        .collect();
    let image = cx.annotation(hypershift!("konnectivity-agent-image"));
    let probe = |path| Probe::http(HEALTH_PORT, path).every(30).timeout(5);
    let agent = Container::new(
        NAME,
        image.map_or_else(|| cx.image("apiserver-network-proxy"), Into::into),
    )
    .command("/usr/bin/proxy-agent")
    .args("--logtostderr=true --v 3 --ca-cert /etc/konnectivity/ca/ca.crt")
    .args(
        "--agent-cert /etc/konnectivity/agent/tls.crt --agent-key /etc/konnectivity/agent/tls.key",
    )
    .args("--keepalive-time 30s --probe-interval 5s --sync-interval 5s --sync-interval-cap 30s")
    .option("proxy-server-host", TUNNEL)
    .option("proxy-server-port", TUNNEL_PORT)
    .option("health-server-port", HEALTH_PORT)
    .option("agent-identifiers", servers.join("&"))
    .requests("40m", "50Mi")
    .startup(probe("healthz").every(5).failures(60))
    .liveness(probe("healthz").failures(6))
    .readiness(probe("readyz").failures(1))
    .mount(
        Volume::secret(NAME).named("agent-certs"),
        "/etc/konnectivity/agent",
    )
    .mount(
        Volume::config_map("konnectivity-ca-bundle").named("konnectivity-ca"),
        "/etc/konnectivity/ca",
    );
    parts.workload(Workload::deployment(cx, agent).spread());
    Ok(())
}

#[cfg(test)]
mod tests {
    use hostplane_engine::object::Fields;
    use serde_json::json;

    use super::*;
    use crate::testing::Example;

    #[test]
    fn it_answers_for_the_aggregated_servers_that_the_cluster_has() {
        let identifiers = |example: Example| {
            let parts = example.published().plan(&COMPONENT).unwrap();
            parts.container(NAME)["args"]
                .items()
                .last()
                .unwrap()
                .text()
                .split('&')
                .count()
        };
        assert_eq!(identifiers(Example::new(json!({}))), 3);
        let mut external = Example::new(json!({})).published();
        external.object["spec"]["configuration"] = crate::publishing::tests::external_oidc();
        assert_eq!(identifiers(external), 2);
    }

    #[test]
    fn an_annotation_replaces_its_image() {
        let example = Example::new(json!({}))
            .annotated(hypershift!("konnectivity-agent-image"), "own.test/agent:1");
        assert_eq!(
            example.plan(&COMPONENT).unwrap().container(NAME)["image"],
            "own.test/agent:1"
        );
    }
}
