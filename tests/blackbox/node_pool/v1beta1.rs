//! A management cluster whose Cluster API serves only v1beta1, until it is upgraded.

use std::sync::LazyLock;

use hostplane_api::workers::token::REACHED;
use hostplane_engine::kinds::v1beta1::{
    CAPI_CLUSTER, MACHINE, MACHINE_DEPLOYMENT, MACHINE_HEALTH_CHECK, MACHINE_SET,
};

use super::*;
use crate::support::server::Server;

const CORE: [&Kind; 5] = [
    CAPI_CLUSTER,
    MACHINE,
    MACHINE_DEPLOYMENT,
    MACHINE_HEALTH_CHECK,
    MACHINE_SET,
];

static SERVER: LazyLock<Server> = LazyLock::new(|| {
    let provider = [kinds::AGENT_CLUSTER, kinds::AGENT_MACHINE_TEMPLATE];
    Server::start(&[&CORE[..], &provider].concat())
});

/// Without a schema, and without conversion: each version shows the fields of both.
fn serve(versions: &[&str]) {
    let schema = json!({ "openAPIV3Schema": { "type": "object", "x-kubernetes-preserve-unknown-fields": true } });
    let version = |name: &&str| json!({ "name": name, "served": true, "storage": *name == "v1beta1", "schema": schema, "subresources": { "status": {} } });
    let patch = json!({ "spec": { "versions": Value::from_iter(versions.iter().map(version)) } });
    for Kind { plural, group, .. } in CORE {
        let definitions = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
        SERVER
            .api()
            .patch(&format!("{definitions}/{plural}.{group}"), &patch);
    }
}

fn of_machines(spec: &Value) -> Value {
    json!({ "spec": { "template": { "spec": spec } } })
}

#[test]
fn a_pool_speaks_v1beta1_until_v1beta2_is_served_and_then_rolls_nothing() {
    let scene = Scene::of(Fleet::on(&SERVER), &json!({}));
    let Scene { fleet, plane, .. } = &scene;
    let mut pool = replace::agents();
    let more =
        json!({ "spec": { "nodeDrainTimeout": "90s", "management": { "autoRepair": true } } });
    merge(&mut pool, &more);
    scene.create_pool(&pool);
    let reached = json!({ "metadata": { "annotations": { REACHED: "True" } } });
    plane.patch(kinds::SECRET, &token(&scene.generate_payload()), &reached);

    let check = plane.expect(MACHINE_HEALTH_CHECK, NAME)["spec"].take();
    let timeouts = [
        &check["nodeStartupTimeout"],
        &check["unhealthyConditions"][1]["timeout"],
    ];
    assert_eq!(timeouts, ["20m0s", "16m0s"]);
    let deployment = plane.expect(MACHINE_DEPLOYMENT, NAME);
    let machine = &deployment["spec"]["template"]["spec"];
    let group = kinds::AGENT_MACHINE_TEMPLATE.group;
    assert_eq!(machine["nodeDrainTimeout"], "1m30s");
    assert_eq!(
        machine["infrastructureRef"]["apiVersion"],
        format!("{group}/v1beta1")
    );
    let strategy = &deployment["spec"]["strategy"];
    assert_eq!(strategy["rollingUpdate"]["maxSurge"], 1);

    // Cluster API moves a reference to the provider's newest version.
    let newer = json!({ "infrastructureRef": { "apiVersion": format!("{group}/v1") } });
    let moved = plane.patch(MACHINE_DEPLOYMENT, NAME, &of_machines(&newer));
    let status = json!({
        "observedGeneration": moved["metadata"]["generation"],
        "replicas": 2, "updatedReplicas": 2, "availableReplicas": 2,
        "conditions": [condition("Ready", "True", "AsExpected", "all are ready")],
    });
    plane.patch_status(MACHINE_DEPLOYMENT, NAME, &status);
    scene.expect("UpdatingVersion", "False/AsExpected", "");
    scene.expect("Ready", "True/AsExpected", "");
    scene.assert_settled();
    assert_eq!(
        plane.expect(MACHINE_DEPLOYMENT, NAME)["spec"],
        moved["spec"]
    );
    let (clusters, _operator) = a_cluster_whose_reference_has_moved(&newer);

    // The test converts the objects as Cluster API would, once the API server keeps the new fields.
    serve(&["v1beta1"]);
    let convert = |place: &Hosted, kind, name, fields: Value| {
        wait_until("the fields of v1beta2 to be kept", || {
            let stored = place.patch(kind, name, &fields);
            let mut whole = stored.clone();
            merge(&mut whole, &fields);
            whole == stored
        });
    };
    let mut converted = of_machines(
        &json!({ "infrastructureRef": { "apiGroup": group }, "deletion": { "nodeDrainTimeoutSeconds": 90 } }),
    );
    converted["spec"]["rollout"] = json!({ "strategy": strategy });
    convert(plane, MACHINE_DEPLOYMENT, NAME, converted);
    let unhealthy = ["False", "Unknown"]
        .map(|status| json!({ "type": "Ready", "status": status, "timeoutSeconds": 960 }));
    let converted = json!({ "spec": {
        "checks": { "nodeStartupTimeoutSeconds": 1200, "unhealthyNodeConditions": unhealthy },
        "remediation": { "triggerIf": { "unhealthyLessThanOrEqualTo": 2 } },
    }});
    convert(plane, MACHINE_HEALTH_CHECK, NAME, converted);
    let before = plane.expect(MACHINE_DEPLOYMENT, NAME)["spec"].take();
    let available = json!({ "conditions": [condition("Ready", "True", "", ""), condition("Available", "False", "OnlyInV1beta2", "")] });
    plane.patch_status(MACHINE_DEPLOYMENT, NAME, &available);

    let written = fleet.writes().len();
    serve(&["v1beta1", "v1beta2"]);
    scene.expect("Ready", "False/OnlyInV1beta2", "");
    scene.change(&json!({ "replicas": 3 }));
    let mut after = scene.expect_at(kinds::MACHINE_DEPLOYMENT, NAME, &["spec", "replicas"], 3);
    after["spec"]["replicas"] = 2.into();
    assert_eq!(after["spec"], before);
    scene.assert_settled();
    let mut writes = fleet.writes().split_off(written);
    writes.retain(|write| write.contains("x-k8s.io"));
    let scaling = format!("patch {}?", plane.path(kinds::MACHINE_DEPLOYMENT, NAME));
    assert!(
        matches!(&writes[..], [only] if only.starts_with(&scaling)),
        "{writes:?}"
    );
    wait_until("the Cluster's reference of v1beta2", || {
        let cluster = clusters.inside(NAME).expect(kinds::CAPI_CLUSTER, INFRA_ID);
        cluster["spec"]["infrastructureRef"]["apiGroup"] == group
    });
    SERVER.stop();
}

fn a_cluster_whose_reference_has_moved(newer: &Value) -> (Fleet, Operator) {
    let fleet = Fleet::on(&SERVER);
    let operator = fleet.start_operator();
    let platform = json!({ "type": "Agent", "agent": { "agentNamespace": "agents" } });
    let spec = json!({ "spec": { "infraID": INFRA_ID, "platform": platform } });
    fleet.create_cluster(NAME, &spec);
    let inside = fleet.inside(NAME);
    let cluster = inside.expect(CAPI_CLUSTER, INFRA_ID);
    assert_eq!(
        cluster["spec"]["controlPlaneRef"]["apiVersion"],
        kinds::CONTROL_PLANE.api_version()
    );
    // The operator lifts the pause, and leaves the rest.
    let mut spec = newer.clone();
    spec["paused"] = true.into();
    let mut moved = inside.patch(CAPI_CLUSTER, INFRA_ID, &json!({ "spec": spec }))["spec"].take();
    moved["paused"] = false.into();
    wait_until("the pause alone to be undone", || {
        inside.expect(CAPI_CLUSTER, INFRA_ID)["spec"] == moved
    });
    (fleet, operator)
}
