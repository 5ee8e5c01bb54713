use hostplane_engine::kinds;
use serde_json::json;

use crate::monitor::{Endpoint, Relabeling};
use crate::*;

#[test]
fn a_workload_has_only_what_it_was_given() {
    let pod = Pod::new(Container::new("a", "image"));
    let deployment = Workload::deployment("a", pod).select("app", "a").finish();
    let template = json!({
        "metadata": { "labels": { "app": "a" } },
        "spec": { "containers": [{ "name": "a", "image": "image" }] },
    });
    assert_eq!(
        deployment.body,
        json!({
            "apiVersion": "apps/v1", "kind": "Deployment", "metadata": { "name": "a" },
            "spec": { "selector": { "matchLabels": { "app": "a" } }, "template": template },
        })
    );
}

#[test]
fn a_pod_has_the_first_volume_of_each_name_that_has_a_source() {
    let first = Container::new("a", "image")
        .mount(Volume::existing("shared"), "/shared")
        .mount(Volume::secret("keys"), "/keys");
    let second = Container::new("b", "image")
        .mount(Volume::config_map("keys"), "/keys")
        .mount(Volume::empty("shared"), "/shared");
    assert_eq!(
        json!(Pod::new(first).container(second).spec.volumes),
        json!([{ "name": "keys", "secret": { "secretName": "keys" } }, { "name": "shared", "emptyDir": {} }])
    );
}

#[test]
fn a_variable_takes_the_place_of_an_earlier_one() {
    let container = Container::new("a", "image")
        .env("A", 1)
        .env("B", 2)
        .env("A", literal("$(B)"));
    assert_eq!(
        json!(container.spec.env),
        json!([{ "name": "A", "value": "$$(B)" }, { "name": "B", "value": "2" }])
    );
}

#[test]
fn a_monitor_lists_its_endpoint_as_its_kind_does_and_passes_a_users_rule_on() {
    let spec = |kind| {
        let rules = vec![
            Relabeling::set("_id", "x"),
            Relabeling::Given(json!({ "any": 1 })),
        ];
        let endpoint = Endpoint {
            relabelings: Some(rules),
            ..Default::default()
        };
        Monitor::new(kind, "a", selector("app", "a"), endpoint)
            .finish()
            .body["spec"]
            .take()
    };
    let endpoints = json!([{ "relabelings": [{ "action": "replace", "targetLabel": "_id", "replacement": "x" }, { "any": 1 }] }]);
    assert_eq!(spec(kinds::SERVICE_MONITOR)["endpoints"], endpoints);
    assert_eq!(
        spec(kinds::RHOBS_POD_MONITOR)["podMetricsEndpoints"],
        endpoints
    );
}
