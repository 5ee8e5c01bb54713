//! The agents through which the API server reaches the workers.

use hostplane_api::control_plane::PlatformKind;
use hostplane_api::hypershift;
use hostplane_control_plane::annotations::RESTART_DATE;
use hostplane_engine::object::Fields;
use serde_json::{Value, json};

use super::{Guest, Plan, SYSTEM_NAMESPACE, Want, kinds};
use crate::component::Planned;
use crate::workload::{Container, Probe, Volume};

const NAME: &str = "konnectivity-agent";
const BUNDLE: &str = "konnectivity-ca-bundle";
const HEALTH_PORT: u16 = 2041;

/// A pod on every node, whose volumes are those that its containers mount.
pub fn on_every_node(
    namespace: &str,
    name: &str,
    labels: &Value,
    containers: &[Container],
    mut template: Value,
) -> Want {
    template["metadata"]["labels"] = labels.clone();
    template["spec"]["priorityClassName"] = "system-node-critical".into();
    (template["spec"]["containers"], template["spec"]["volumes"]) =
        Container::with_volumes(containers);
    let strategy = json!({ "type": "RollingUpdate", "rollingUpdate": { "maxSurge": 0, "maxUnavailable": "10%" } });
    let spec = json!({ "selector": { "matchLabels": labels }, "updateStrategy": strategy, "template": template });
    Want::new(kinds::DAEMON_SET, namespace, name).exactly("spec", spec)
}

pub fn plan(guest: &Guest, plan: &mut Plan) -> Planned {
    for (kind, name) in [(kinds::CONFIG_MAP, BUNDLE), (kinds::SECRET, NAME)] {
        plan.add(Want::copy(
            kind,
            SYSTEM_NAMESPACE,
            name,
            &guest.source(&kind.named(name))?,
        ));
    }
    let image = match guest.annotation(hypershift!("konnectivity-agent-image")) {
        Some(image) => image.into(),
        None => guest.image("apiserver-network-proxy")?,
    };
    let is_on_host = !guest.is(PlatformKind::IbmCloud);
    let probe = |path| {
        let probe = Probe::http(HEALTH_PORT, path).timeout(5).every(30);
        if is_on_host {
            probe.at("127.0.0.1")
        } else {
            probe
        }
    };
    let proxy = guest.singleton(kinds::PROXY)["status"].take();
    let authority = json!({ "name": BUNDLE, "defaultMode": 0o640 });
    let mut security = json!({ "readOnlyRootFilesystem": true, "runAsNonRoot": true, "allowPrivilegeEscalation": false });
    security["capabilities"]["drop"] = json!(["ALL"]);
    let agent = Container::new(NAME, image)
        .command("/usr/bin/proxy-agent")
        .args("--logtostderr=true --ca-cert /etc/konnectivity/ca/ca.crt")
        .args("--agent-cert /etc/konnectivity/agent/tls.crt --agent-key /etc/konnectivity/agent/tls.key")
        .option("proxy-server-host", &guest.facts.tunnel.host)
        .option("proxy-server-port", guest.facts.tunnel.port)
        .option("health-server-host", if is_on_host { "127.0.0.1" } else { "0.0.0.0" })
        .option("health-server-port", HEALTH_PORT)
        .args("--agent-identifiers=default-route=true --keepalive-time 30s --probe-interval 5s")
        .args("--sync-interval 5s --sync-interval-cap 30s --v 3")
        .env("HTTP_PROXY", proxy["httpProxy"].text())
        .env("HTTPS_PROXY", proxy["httpsProxy"].text())
        .env("NO_PROXY", proxy["noProxy"].text())
        .mount(Volume::secret(NAME).named("agent-certs"), "/etc/konnectivity/agent")
        .mount(Volume::of_kind("konnectivity-ca", "configMap", authority), "/etc/konnectivity/ca")
        .liveness(probe("healthz").failures(6))
        .readiness(probe("readyz").failures(1))
        .startup(probe("healthz").every(5).failures(60))
        .requests("40m", "50Mi")
        .set("imagePullPolicy", "IfNotPresent".into())
        .set("terminationMessagePolicy", "FallbackToLogsOnError".into())
        .set("securityContext", security);

    let has_own_nodes = guest.field("platform.ibmcloud.providerType") == "UPI";
    let annotations = json!({ hypershift!("release-image"): guest.spec.release_image, RESTART_DATE: guest.annotations.restart_date });
    let pod = json!({
        "hostNetwork": is_on_host.then_some(true),
        "dnsPolicy": if has_own_nodes { "ClusterFirst" } else { "Default" },
        "automountServiceAccountToken": false,
        "securityContext": { "runAsUser": 1000 },
        "tolerations": [{ "operator": "Exists" }],
    });
    // A selector cannot be changed.
    let live = guest
        .inside
        .get(SYSTEM_NAMESPACE, &kinds::DAEMON_SET.named(NAME))
        .unwrap_or_default();
    let labels = live["spec"]["selector"]
        .get("matchLabels")
        .cloned()
        .unwrap_or_else(|| json!({ "app": NAME }));
    let template = json!({ "metadata": { "annotations": annotations }, "spec": pod });
    plan.add(on_every_node(
        SYSTEM_NAMESPACE,
        NAME,
        &labels,
        &[agent],
        template,
    ));
    Ok(())
}
