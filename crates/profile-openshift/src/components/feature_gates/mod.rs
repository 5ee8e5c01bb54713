//! A Job that asks the release which gates a feature set has, and writes them into a ConfigMap.

use hostplane_api::parse_at;
use hostplane_engine::kinds;
use hostplane_objects::{Container, Volume, literal};

use hostplane_runtime::{links, yaml};
use serde_json::{Value, json};

use crate::component::Declaration;
use crate::component::Parts;
use crate::component::Planned;
use crate::config::{Config, feature_gate_config_map};
use crate::context::Context;
use crate::workload::Controller;
use crate::workload::{ContainerExt, Workload};
use hostplane_engine::Desired;

const NAME: &str = "featuregate-generator";

pub const COMPONENT: Declaration = Declaration::new(NAME, plan).after(&[]);

/// The FeatureGate that the spec asks for, as the value of a renderer's variable.
pub fn selection(config: &Config) -> anyhow::Result<String> {
    let written = config.written().configuration;
    let gate = json!({
        "apiVersion": "config.openshift.io/v1",
        "kind": "FeatureGate",
        "metadata": { "name": "cluster" },
        "spec": parse_at::<Value>(&written.feature_gate, "spec.configuration.featureGate")?,
        "status": {},
    });
    Ok(literal(&yaml::to_string(&gate)?))
}

fn plan(cx: &Context, parts: &mut Parts) -> Planned {
    let step = |name, image| {
        Container::new(name, image)
            .env("PAYLOAD_VERSION", cx.guest_release.version())
            .requests("30m", "50Mi")
    };
    let render = step("render-feature-gates", cx.image("cluster-config-api"))
        .script(include_str!("scripts/render.sh"))
        .args("render /work /output")
        .env("FEATURE_GATE_YAML", selection(cx)?)
        .mount(Volume::empty("manifests"), "/output")
        .mount(Volume::empty("work"), "/work");
    let apply = step("apply", cx.own_image())
        .own_command("")
        .args("sync-fg-configmap")
        .env_field("NAMESPACE", "metadata.namespace")
        .mount(Volume::existing("manifests"), "/manifests");
    parts.workload(
        Workload::new(cx, Controller::Job { backoff_limit: 5 }, apply)
            .init(render)
            .change_pod(|pod| pod.restart_policy("Never"))
            .service_account(links::CONTROL_PLANE_OPERATOR)
            .reaches_management(),
    );

    // Nothing else would bring back a ConfigMap that somebody deleted.
    let job = kinds::JOB.named(NAME);
    let live = cx.live.get::<()>(&job).unwrap_or_default();
    if live.holds("Complete") && !cx.live.has(&feature_gate_config_map()) {
        parts.actions.push(Desired::absent(job));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use hostplane_engine::Manifest;
    use hostplane_engine::object::Fields;

    use super::*;
    use crate::testing::{Example, script};

    #[test]
    fn the_renderer_gets_the_users_gates_as_text_and_its_failure_ends_the_pod() {
        let spec = json!({ "featureSet": "CustomNoUpgrade", "customNoUpgrade": { "enabled": ["$(touch x)`id`"] } });
        let parts = Example::new(json!({ "configuration": { "featureGate": spec } }))
            .plan(&COMPONENT)
            .unwrap();
        let container = parts.container("render-feature-gates");
        let gate = container["env"][1]["value"].text().replace("$$", "$");
        let render = |renderer: &str| {
            let sandbox = script(&[("render", renderer)]);
            let run = format!(
                "mkdir out; set -- \"$PWD/work\" \"$PWD/out\"\n{}",
                container["args"][1].text()
            );
            let output = sandbox.run(
                &run,
                &[("FEATURE_GATE_YAML", &gate), ("PAYLOAD_VERSION", "4.21.3")],
            );
            (
                output.status.success(),
                sandbox.read("out/99_feature-gate.yaml"),
            )
        };
        let (succeeded, file) =
            render(r#"echo "rendered: ${1#*=}" >>"${3#*=}/99_feature-gate.yaml""#);
        let file = &yaml::documents(&file.unwrap()).unwrap()[0];
        assert_eq!(
            (succeeded, &file["spec"], file["rendered"].text()),
            (true, &spec, "4.21.3")
        );
        assert_eq!(render("exit 1"), (false, None));
    }

    #[test]
    fn the_job_runs_again_if_its_result_is_gone() {
        let done =
            json!({ "status": { "conditions": [{ "type": "Complete", "status": "True" }] } });
        let mut example = Example::new(json!({})).with(Manifest::new(kinds::JOB, NAME, done));
        assert!(example.plan(&COMPONENT).unwrap().actions.is_empty());
        example.live.remove(&feature_gate_config_map());
        assert!(
            matches!(&example.plan(&COMPONENT).unwrap().actions[..], [Desired { id, presence: hostplane_engine::Presence::Absent, .. }] if id.name == NAME)
        );
        example.live.clear();
        assert!(example.plan(&COMPONENT).unwrap().actions.is_empty());
    }
}
