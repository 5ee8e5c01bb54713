//! Pools of a stand-in release, in a registry on loopback.

use hostplane_api::node_pool::{CURRENT_CONFIG, CURRENT_CONFIG_VERSION, CURRENT_TEMPLATE};
use hostplane_api::workers::token::REACHED;
use hostplane_engine::{hash, object};

use super::*;
use crate::support::assert_contains;
use crate::support::registry::REGISTRY;

pub const DECODES: (&str, &str) = (
    "io.openshift.hypershift.control-plane-operator-manages.decompress-decode-config",
    "true",
);
pub const CORE: [&str; 3] = ["core-a", "core-b", "core-c"];
const SET: &Kind = kinds::MACHINE_SET;
const TARGET: &[&str] = &[
    "metadata",
    "annotations",
    "hypershift.openshift.io/nodePoolTargetConfigVersion",
];

fn release(version: &str, labels: &[(&str, &str)]) -> Value {
    json!({ "image": REGISTRY.release(version, labels, &json!({})).image })
}

pub fn openshift(release: &Value) -> Scene {
    let scene = Scene::new(&json!({ "spec": { "release": release } }));
    scene.fleet.patch_status(
        kinds::HOSTED_CLUSTER,
        NAME,
        &json!({ "payloadArch": "AMD64" }),
    );
    scene
}

pub fn put_core_config(scene: &Scene, name: &str, text: &str) {
    put_core_config_in(&scene.plane, name, text);
}

pub fn put_core_config_in(plane: &Hosted, name: &str, text: &str) {
    put_config(plane, name, &machine_config(name, text));
    let label = json!({ "metadata": { "labels": { "hypershift.openshift.io/core-ignition-config": "true" } } });
    plane.patch(kinds::CONFIG_MAP, name, &label);
}

#[test]
fn nodes_are_updated_in_place() {
    let (old, new) = (release("4.20.1", &[]), release("4.21.0", &[DECODES]));
    let scene = openshift(&new);
    let Scene { fleet, plane, .. } = &scene;
    scene.create_pool(&json!({ "spec": {
        "release": old,
        "platform": { "type": "Agent" },
        "autoScaling": { "min": 4, "max": 10 },
        "management": { "upgradeType": "InPlace", "inPlace": { "maxUnavailable": "35%" } },
        "nodeLabels": { "old": "x" },
    }}));
    scene.expect("ValidMachineConfig", "False", "exactly 3 ConfigMaps");
    scene.set_format("script");
    CORE.iter()
        .for_each(|name| put_core_config(&scene, name, "one"));
    scene.expect(
        "ValidMachineConfig",
        "False",
        "OpenShift's machines take only ignition",
    );
    scene.set_format(Value::Null);

    let first = scene.generate_payload();
    let set = scene.expect_at(SET, NAME, TARGET, first.as_str());
    assert_eq!(set["spec"]["replicas"], 4);
    scene.expect("UpdatingVersion", "False", "");
    let entry = |key| plane.secret_text(&token(&first), key);
    assert_contains(
        hostplane_ignition::decode(entry("config")).unwrap(),
        "/etc/core-c",
    );
    let guards = [
        "pull-secret-hash",
        "additional-trust-bundle-hash",
        "hc-configuration-hash",
    ]
    .map(entry);
    assert_eq!(
        guards,
        [
            hash::of_listing(br#"{"auths":{}}"#),
            "811c9dc5".into(),
            hash::of_text("null")
        ]
    );
    fleet.put_secret("example-pull-secret", &[(".dockerconfigjson", b"{}")]);
    wait_until("the guard to follow", || {
        entry("pull-secret-hash") == "829b997b"
    });

    // The percentage is of what the autoscaler has chosen.
    plane.patch(SET, NAME, &json!({ "spec": { "replicas": 10 } }));
    scene.expect_at(
        SET,
        NAME,
        &[
            "metadata",
            "annotations",
            "hypershift.openshift.io/nodePoolMaxUnavailable",
        ],
        "3",
    );
    scene.change(&json!({ "nodeLabels": { "old": null, "new": "y" } }));
    let label = [
        "spec",
        "template",
        "metadata",
        "labels",
        "managed.hypershift.openshift.io.new",
    ];
    assert_eq!(
        scene.expect_at(SET, NAME, &label, "y")["spec"]["template"]
            .label("managed.hypershift.openshift.io.old"),
        None
    );
    plane.patch(
        kinds::SECRET,
        &token(&first),
        &json!({ "metadata": { "annotations": { REACHED: "True" } } }),
    );
    scene.expect("ReachedIgnitionEndpoint", "True", "");
    scene.assert_settled();

    scene.change(&json!({ "release": new }));
    scene.expect("UpdatingVersion", "True", "4.21.0");
    let second = scene.generate_payload();
    assert_eq!(
        scene
            .expect_at(SET, NAME, TARGET, second.as_str())
            .annotation(CURRENT_CONFIG_VERSION)
            .unwrap(),
        first
    );
    let annotate = |annotations: Value| {
        plane.patch(
            SET,
            NAME,
            &json!({ "metadata": { "annotations": annotations } }),
        )
    };
    let failed = "hypershift.openshift.io/nodePoolUpgradeInProgressFalse";
    annotate(json!({ failed: "node one is degraded" }));
    scene.expect(
        "UpdatingVersion",
        "False/InplaceUpgradeFailed",
        "node one is degraded",
    );
    annotate(json!({ failed: null, CURRENT_CONFIG_VERSION: second }));
    scene.expect("UpdatingVersion", "False/AsExpected", "");
    assert_eq!(scene.pool()["status"]["version"], "4.21.0");
    scene.expect("ReachedIgnitionEndpoint", "True", "");

    put_core_config(&scene, CORE[0], "two");
    scene.expect("UpdatingConfig", "True", "");

    scene.change(&json!({ "release": old }));
    scene.expect(
        "ValidReleaseImage",
        "False/ValidationFailed",
        "cannot go back from 4.21 to 4.20",
    );
    scene.change(&json!({ "release": { "image": format!("{}/absent:1", REGISTRY.host) } }));
    scene.expect(
        "ValidReleaseImage",
        "False/ValidationFailed",
        "the registry does not have it",
    );
    scene.change(&json!({ "release": new }));
    fleet.patch_status(
        kinds::HOSTED_CLUSTER,
        NAME,
        &json!({ "payloadArch": "ARM64" }),
    );
    scene.expect("ValidArchPlatform", "False/InvalidArchPlatform", "ARM64");
}

#[test]
fn a_pool_of_hypershift_is_taken_over_without_replacing_a_node() {
    let release = release("4.21.0", &[]);
    let scene = openshift(&release);
    let Scene { fleet, plane, .. } = &scene;
    CORE.iter()
        .for_each(|name| put_core_config(&scene, name, "one"));
    let selector = json!({ "matchLabels": { "rack": "1" } });
    let platform = json!({ "type": "Agent", "agent": { "agentLabelSelector": selector } });
    scene.create_pool(&json!({ "spec": { "release": release, "platform": platform, "replicas": 2, "pausedUntil": "true" } }));
    scene.expect("ValidGeneratedPayload", "False/NotFound", "");

    // The same documents as Go's types spell them, under the names that this spelling gives.
    let as_go = |name| {
        let metadata = "  creationTimestamp: null\n  labels:\n    machineconfiguration.openshift.io/role: worker\n";
        let unset = "  extensions: null\n  fips: false\n  kernelType: \"\"\n  osImageURL: \"\"\n";
        machine_config(name, "one").replace("metadata:\n", &format!("metadata:\n{metadata}"))
            + unset
    };
    let raw = CORE.map(as_go).join("\n---\n");
    let global = |spec| {
        format!(
            r#"{{"metadata":{{"name":"cluster","creationTimestamp":null}},"spec":{spec},"status":{{}}}}"#
        )
    };
    let proxy = global(r#"{"trustedCA":{"name":""}}"#);
    let image = global(r#"{"additionalTrustedCA":{"name":""},"registrySources":{}}"#);
    let hash = hash::of_text(format!("{raw}4.21.0example-pull-secret{proxy}\n{image}\n"));
    plane.put_secret(
        &token(&hash),
        &[
            ("token", b"theirs"),
            ("config", hostplane_ignition::encode(&raw).as_bytes()),
        ],
    );
    let annotations = json!({ NODE_POOL: scene.key() });
    create(
        plane,
        kinds::AGENT_MACHINE_TEMPLATE,
        json!({
            "metadata": { "name": "example-theirs", "annotations": annotations },
            "spec": { "template": { "spec": { "agentLabelSelector": selector } } },
        }),
    );
    let labels = json!({ "cluster.x-k8s.io/cluster-name": INFRA_ID, "infra-example-example": "infra-example-example" });
    let template = json!({
        "metadata": { "labels": labels, "annotations": annotations },
        "spec": {
            "clusterName": INFRA_ID,
            "version": "v4.21.0",
            "bootstrap": { "dataSecretName": user_data(&hash) },
            "infrastructureRef": {
                "apiGroup": kinds::AGENT_MACHINE_TEMPLATE.group,
                "kind": "AgentMachineTemplate",
                "name": "example-theirs",
            },
        },
    });
    create(
        plane,
        kinds::MACHINE_DEPLOYMENT,
        json!({
            "metadata": { "name": NAME, "annotations": annotations },
            "spec": { "clusterName": INFRA_ID, "replicas": 2, "selector": { "matchLabels": labels }, "template": template },
        }),
    );
    scene.expect("UpdatingPlatformMachineTemplate", "True", "example-theirs");
    scene.expect("UpdatingConfig", "True", &hash);

    scene.change(&json!({ "pausedUntil": null }));
    assert_eq!(scene.offered(), hash);
    assert_eq!(replace::roll_out(&scene)["spec"]["template"], template);
    scene.assert_settled();
    let pool = scene.pool();
    assert_eq!(pool.annotation(CURRENT_TEMPLATE), Some("example-theirs"));
    assert_eq!(
        pool.annotation(CURRENT_CONFIG).unwrap(),
        hash::of_text(format!("{raw}example-pull-secret"))
    );
    assert_eq!(scene.names(kinds::SECRET), [token(&hash), user_data(&hash)]);
    assert_eq!(plane.secret_text(&token(&hash), "token"), "theirs");

    // Deleting the Secret revokes its token, and replaces nothing either.
    plane.delete(kinds::SECRET, &token(&hash));
    assert_eq!(scene.generate_payload(), hash);
    scene.assert_settled();
    assert_eq!(
        plane.expect(kinds::MACHINE_DEPLOYMENT, NAME)["spec"]["template"],
        template
    );

    // A real change replaces them, once it has a payload. This release's operator reads plain gzip.
    put_config(fleet, "extra", &machine_config("extra", "one"));
    scene.change(
        &json!({ "config": [{ "name": "extra" }], "platform": { "agent": { "agentLabelSelector": null } } }),
    );
    scene.expect("UpdatingConfig", "True", "");
    assert_eq!(
        plane.expect(kinds::MACHINE_DEPLOYMENT, NAME)["spec"]["template"],
        template
    );
    let path = ["spec", "template", "spec", "bootstrap", "dataSecretName"];
    let moved = scene.expect_at(
        kinds::MACHINE_DEPLOYMENT,
        NAME,
        &path,
        user_data(&scene.generate_payload()),
    )["spec"]["template"]["spec"]
        .take();
    assert_ne!(moved["infrastructureRef"]["name"], "example-theirs");
    let secret = plane.expect(
        kinds::SECRET,
        &token(&hash_of(moved["bootstrap"]["dataSecretName"].text())),
    );
    assert_ne!(secret.name(), token(&hash));
    assert!(object::data(kinds::SECRET, &secret)["config"].starts_with(&[0x1f, 0x8b]));
}
