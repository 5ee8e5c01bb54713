//! What the guest needs before any operator can run: rendered at each start, and created by kas-bootstrap.

use hostplane_objects::rbac;
use hostplane_objects::{Container, Volume};
use hostplane_runtime::yaml;

use super::folders::{LOCAL_KUBECONFIG_FOLDER, local_kubeconfig};
use crate::components::feature_gates;
use crate::context::Context;
use crate::workload::{ContainerExt, Workload};

const RENDER_APIS: &str = include_str!("scripts/render-apis.sh");
const RENDER_OAUTH: &str = include_str!("scripts/render-oauth.sh");
const AWAIT_ETCD: &str = include_str!("scripts/await-etcd.sh");
const WORK: &str = "/work";

pub fn add<'a>(cx: &Context, pod: Workload<'a>) -> anyhow::Result<Workload<'a>> {
    let manifests = Volume::empty("bootstrap-manifests");
    let gates = feature_gates::selection(cx)?;
    let renderer = |name, tag, script| {
        Container::new(name, cx.image(tag))
            .script(script)
            .arg(name)
            .arg(WORK)
            .env("PAYLOAD_VERSION", cx.guest_release.version())
            .env("FEATURE_GATE_YAML", &gates)
            .requests("30m", "50Mi")
            .mount(manifests.clone(), WORK)
    };
    let creator = Container::new("bootstrap", cx.own_image())
        .own_command("kas-bootstrap --resources-path")
        .command(WORK)
        .env(
            "KUBECONFIG",
            format_args!("{LOCAL_KUBECONFIG_FOLDER}/kubeconfig"),
        )
        .requests("10m", "10Mi")
        .mount(manifests.clone(), WORK)
        .mount(local_kubeconfig(), LOCAL_KUBECONFIG_FOLDER);
    Ok(pod
        .container(creator)
        .init(
            renderer("init-bootstrap-render", "cluster-config-api", RENDER_APIS)
                .arg(&config_operators_rights()?),
        )
        .when(cx.has_oauth(), |pod| {
            pod.init(renderer(
                "init-auth-bootstrap-render",
                "cluster-authentication-operator",
                RENDER_OAUTH,
            ))
        })
        .when(cx.has_managed_etcd(), |pod| {
            let waiter = Container::new("wait-for-etcd", cx.image("cli")).script(AWAIT_ETCD);
            pod.init(waiter.env_field("POD_NAMESPACE", "metadata.namespace"))
        }))
}

/// hosted-cluster-config-operator makes every other binding.
fn config_operators_rights() -> anyhow::Result<String> {
    let operator = rbac::user("system:hosted-cluster-config");
    yaml::to_string(
        &rbac::cluster_role_binding("hcco-cluster-admin", "cluster-admin", operator).body,
    )
}
