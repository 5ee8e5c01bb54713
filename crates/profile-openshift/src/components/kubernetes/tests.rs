use hostplane_api::hypershift;
use hostplane_engine::kinds;
use hostplane_engine::object::Fields;
use serde_json::{Value, json};

use super::{controller_manager, scheduler};
use crate::component::Parts;
use crate::objects::config_map;
use crate::testing::{Example, script};
use hostplane_engine::Blocked;

fn file(parts: &Parts, name: &str, entry: &str) -> Value {
    serde_json::from_str(parts.body(kinds::CONFIG_MAP, name)["data"][entry].text()).unwrap()
}

#[test]
fn the_service_authority_is_used_once_the_guest_has_one() {
    let uses_it = |example: Example| {
        let parts = example.plan(&controller_manager::COMPONENT).unwrap();
        let is_named =
            file(&parts, "kcm-config", "config.json")["serviceServingCert"]["certFile"].is_string();
        (
            is_named,
            parts
                .container("kube-controller-manager")
                .to_string()
                .contains("service-serving-ca"),
        )
    };
    assert_eq!(uses_it(Example::new(json!({}))), (false, false));
    assert_eq!(
        uses_it(Example::new(json!({})).with(config_map("service-serving-ca", &[]))),
        (true, true)
    );
}

#[test]
fn both_wait_for_the_gates_and_can_go_without_profiling() {
    let mut example =
        Example::new(json!({})).annotated(hypershift!("disable-profiling"), "a, kube-scheduler");
    for (component, is_named) in [
        (scheduler::COMPONENT, true),
        (controller_manager::COMPONENT, false),
    ] {
        let parts = example.plan(&component).unwrap();
        let has = |flag: &str| {
            parts.container(component.name.0)["args"]
                .items()
                .contains(&flag.into())
        };
        assert_eq!(
            (
                has("--feature-gates=Example=true"),
                has("--profiling=false")
            ),
            (true, is_named)
        );
    }
    example.live.clear();
    assert!(
        example
            .plan(&scheduler::COMPONENT)
            .err()
            .unwrap()
            .downcast_ref()
            .is_some_and(Blocked::is_waiting)
    );
}

#[test]
fn a_scheduler_setting_is_followed_or_refused() {
    let profiles = |scheduler: Value| {
        let planned = Example::new(json!({ "configuration": { "scheduler": scheduler } }))
            .plan(&scheduler::COMPONENT);
        planned
            .map(|parts| file(&parts, "kube-scheduler", "config.json")["profiles"].take())
            .map_err(|error| error.to_string())
    };
    assert_eq!(
        profiles(json!({ "profile": "", "policy": { "name": "" } })),
        Ok(Value::Null)
    );
    let custom = json!({ "profile": "NoScoring", "profileCustomizations": { "dynamicResourceAllocation": "Disabled" } });
    let plugins = profiles(custom).unwrap()[0]["plugins"].take();
    let disabled = ["preScore", "score", "multiPoint"]
        .map(|point| plugins[point]["disabled"][0]["name"].text());
    assert_eq!(disabled, ["*", "*", "DynamicResources"]);
    assert!(
        profiles(json!({ "profile": "Fast" }))
            .unwrap_err()
            .contains("spec.configuration.scheduler.profile")
    );
    assert!(
        profiles(json!({ "policy": { "name": "a" } }))
            .unwrap_err()
            .contains("spec.configuration.scheduler.policy")
    );
}

#[test]
fn the_recycler_empties_the_volume_and_nothing_else() {
    let parts = Example::new(json!({}))
        .plan(&controller_manager::COMPONENT)
        .unwrap();
    let pod = file(&parts, "recycler-config", "recycler-pod.yaml");
    let sandbox = script(&[]);
    for name in [
        "volume/.hidden",
        "volume/..odd",
        "volume/-r",
        "volume/a b/c",
        "outside/kept",
    ] {
        sandbox.write(name, "");
    }
    let recycle = |folder: &str| {
        let script = pod["spec"]["containers"][0]["args"][1].text();
        sandbox
            .run(&format!("set -- {folder}\n{script}"), &[])
            .status
            .success()
    };
    assert!(
        sandbox
            .run("ln -s ../outside volume/link", &[])
            .status
            .success()
    );
    assert_eq!(
        [recycle("missing"), recycle("volume"), recycle("volume")],
        [false, true, true]
    );
    assert_eq!(
        std::fs::read_dir(sandbox.path("volume")).unwrap().count(),
        0
    );
    assert!(sandbox.read("outside/kept").is_some());
}
