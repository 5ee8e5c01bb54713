//! What appears only where it applies, and the commands that act on a fleet.

use hostplane_engine::kinds::{AUTOSCALER, NODE, SERVICE};
use hostplane_engine::object::Fields;
use serde_json::Value;

use super::*;
use crate::support::hosted::Hosted;
use crate::support::server::{PLAIN, WITH_ADD_ONS};
use crate::support::{assert_contains, error_of, hostplane, stdout_of};

pub(super) fn command(fleet: &Fleet, line: &str) -> std::process::Command {
    let mut command = hostplane();
    command
        .env("KUBECONFIG", &fleet.server.admin_kubeconfig)
        .args(line.split(' '))
        .args(["-n", &fleet.namespace]);
    command
}

pub(super) fn annotated(annotations: Value) -> Value {
    json!({ "metadata": { "annotations": annotations } })
}

#[test]
fn autoscalers_need_their_api_and_the_right_to_use_it() {
    let fleet = Fleet::new();
    let operator = fleet.start_operator();
    fleet.create_cluster("a", &json!({}));
    fleet.roll_out("a");
    let inside = fleet.inside("a");
    let spec = inside.expect(AUTOSCALER, "etcd")["spec"].take();
    assert_eq!(
        [
            &spec["targetRef"]["kind"],
            &spec["updatePolicy"]["updateMode"]
        ],
        ["StatefulSet", "Off"]
    );
    assert_eq!(
        spec["resourcePolicy"]["containerPolicies"][0]["minAllowed"]["memory"],
        "128Mi"
    );
    assert_eq!(inside.list(AUTOSCALER).len(), 6);
    let change = json!({ "hostplane.dev/vertical-autoscaling": "Recreate", "hypershift.openshift.io/disable-ignition-server": "true" });
    fleet.patch(HOSTED_CLUSTER, "a", &annotated(change));
    expect_gone(&inside, AUTOSCALER, "ignition-server");
    assert_eq!(
        inside.expect(AUTOSCALER, "etcd")["spec"]["updatePolicy"]["updateMode"],
        "Recreate"
    );
    expect_settled(&fleet, &operator, "a");

    let without_api = Fleet::on(&PLAIN);
    let operator = without_api.start_operator();
    without_api.create_cluster("a", &json!({}));
    without_api.roll_out("a");
    assert!(
        !without_api.writes().concat().contains("autoscal")
            && !operator.process.output().contains("skipping")
    );

    let without_right = Hosted::on(&WITH_ADD_ONS);
    without_right.create_control_plane(&json!({}));
    let operator = without_right.start_operator();
    without_right.roll_out(&operator);
    assert!(without_right.list(AUTOSCALER).is_empty());
    let log = operator.process.output();
    assert_eq!(
        [
            "skipping VerticalPodAutoscalers",
            "skipping the search for zones"
        ]
        .map(|line| log.matches(line).count()),
        [1, 1]
    );
}

#[test]
fn replicas_are_spread_as_far_as_their_nodes_have_zones() {
    let fleet = Fleet::new();
    let add_node = |pool: &str, zone: &str| {
        let labels = json!({ "pool": format!("{}-{pool}", fleet.namespace), "topology.kubernetes.io/zone": zone });
        fleet.create(
            NODE,
            &json!({ "metadata": { "name": format!("node-{}", unique()), "labels": labels } }),
        )
    };
    let nodes: Vec<_> = [
        ("one", "a"),
        ("two", "a"),
        ("two", "b"),
        ("three", "a"),
        ("three", "b"),
        ("three", "c"),
    ]
    .map(|(pool, zone)| add_node(pool, zone))
    .into();
    let operator = fleet.start_operator();
    for pool in ["none", "one", "two", "three"] {
        let selector = json!({ "pool": format!("{}-{pool}", fleet.namespace) });
        fleet.create_cluster(pool, &json!({ "spec": { "controllerAvailabilityPolicy": "HighlyAvailable", "nodeSelector": selector } }));
    }
    let spread = |pool: &str| {
        let rules = fleet.inside(pool).pod("etcd")["spec"]["affinity"]["podAntiAffinity"].take();
        let has_zone = |strength: &&str| {
            rules[format!("{strength}DuringSchedulingIgnoredDuringExecution")]
                .to_string()
                .contains("/zone")
        };
        ["required", "preferred"].into_iter().find(has_zone)
    };
    assert_eq!(
        ["none", "one", "two", "three"].map(spread),
        [None, None, Some("preferred"), Some("required")]
    );

    // Its volumes are where they are, so a running cluster only comes to prefer new zones. None is given up.
    let added = ["b", "c"].map(|zone| add_node("one", zone));
    nodes[3..]
        .iter()
        .for_each(|node| fleet.delete(NODE, node.name()));
    wait_until("the new zones to count", || {
        fleet.inside("one").pass(&operator);
        spread("one") == Some("preferred")
    });
    fleet.inside("three").pass(&operator);
    assert_eq!(spread("three"), Some("required"));
    nodes[..3]
        .iter()
        .chain(&added)
        .for_each(|node| fleet.delete(NODE, node.name()));
}

#[test]
fn a_single_load_balancer_is_the_default_needs_every_service_and_is_not_swapped_under_a_running_cluster()
 {
    let fleet = Fleet::new();
    let _operator = fleet.start_operator();
    let single = annotated(json!({ "hostplane.dev/load-balancer": "single" }));
    fleet.create_cluster("ports", &single);
    expect_refusal(&fleet, "ports", "single needs the type LoadBalancer");

    let mut patch = json!({});
    let balanced = |service| json!({ "service": service, "servicePublishingStrategy": { "type": "LoadBalancer" } });
    let unused =
        json!({ "service": "OAuthServer", "servicePublishingStrategy": { "type": "Route" } });
    patch["spec"]["services"] = json!([
        balanced("APIServer"),
        balanced("Konnectivity"),
        balanced("Ignition"),
        unused
    ]);
    // With these the operator does not knock at the balancer.
    patch["spec"]["networking"]["apiServer"]["allowedCIDRBlocks"] = json!(["127.0.0.0/8"]);
    fleet.create_cluster("a", &patch);
    fleet.expect_condition_of(
        HOSTED_CLUSTER,
        "a",
        "InfrastructureReady",
        "False",
        "Service front-loadbalancer has no load balancer",
    );
    let inside = fleet.inside("a");
    assert!(inside.get(kinds::SECRET, "admin-kubeconfig").is_none());
    inside.patch_status(
        SERVICE,
        "front-loadbalancer",
        &json!({ "loadBalancer": { "ingress": [{ "hostname": "localhost" }] } }),
    );
    let status = fleet.roll_out("a")["status"].take();
    assert_eq!(
        [
            &status["controlPlaneEndpoint"]["host"],
            &status["ignitionEndpoint"]
        ],
        ["localhost"; 2]
    );

    fleet.patch(
        HOSTED_CLUSTER,
        "a",
        &annotated(json!({ "hostplane.dev/load-balancer": "each" })),
    );
    fleet.expect_condition_of(
        HOSTED_CLUSTER,
        "a",
        "ValidHostedControlPlaneConfiguration",
        "False",
        "addresses would change",
    );
    assert_eq!(
        inside.expect(SERVICE, "kube-apiserver")["spec"]["type"],
        "ClusterIP"
    );
}

#[test]
fn only_machines_wait_for_the_cloud() {
    let fleet = Fleet::new();
    let _operator = fleet.start_operator();
    fleet.create_cluster("bare", &json!({}));
    fleet.create_cluster(
        "example",
        &json!({ "spec": { "platform": { "type": "Agent", "agent": { "agentNamespace": "agents" } } } }),
    );
    let mut pool = crate::support::fleet::example_of(kinds::NODE_POOL);
    pool["metadata"] = json!({ "name": "example" });
    pool["spec"]["platform"] = json!({ "type": "Agent" });
    fleet.create(kinds::NODE_POOL, &pool);
    assert!(
        fleet
            .roll_out("bare")
            .condition("CloudInfrastructureReady")
            .is_none()
    );
    fleet.roll_out("example");
    fleet.expect_condition_of(
        HOSTED_CLUSTER,
        "example",
        "CloudInfrastructureReady",
        "False/WaitingForInfrastructure",
        "AgentCluster",
    );

    let inside = fleet.inside("example");
    let token = crate::support::wait_for("a token", || {
        inside
            .list(kinds::SECRET)
            .into_iter()
            .find(|secret| secret.name().starts_with("token-"))
    });
    inside.put_secret(token.name(), &[("reason", b"AsExpected")]);
    wait_until("the pool to say why", || {
        fleet.expect(kinds::NODE_POOL, "example")["status"]
            .to_string()
            .contains("the cloud: AgentCluster")
    });
    assert!(inside.list(kinds::MACHINE_DEPLOYMENT).is_empty());
    inside.patch_status(
        kinds::AGENT_CLUSTER,
        inside.list(kinds::AGENT_CLUSTER)[0].name(),
        &json!({ "ready": true }),
    );
    inside.expect(kinds::MACHINE_DEPLOYMENT, "example");
}

#[test]
fn a_dump_holds_no_credential_wherever_a_user_has_put_it() {
    let (fleet, folder) = (Fleet::new(), tempfile::tempdir().unwrap());
    let _operator = fleet.start_operator();
    fleet.put_secret(
        "example-pull-secret",
        &[(
            ".dockerconfigjson",
            br#"{"auths":{"a.example":{"auth":"aGlkZGVuOm9uZQ=="}}}"#,
        )],
    );
    let mut patch = annotated(
        json!({ "hostplane.dev/kube-apiserver-flags": "--some-client-secret=hidden-two" }),
    );
    let storage = json!({ "type": "PersistentVolume", "restoreSnapshotURL": ["https://user:hidden-three@a.example/b?signature=hidden-four"] });
    patch["spec"]["etcd"] =
        json!({ "managementType": "Managed", "managed": { "storage": storage } });
    fleet.create_cluster("a", &patch);
    fleet.roll_out("a");
    let inside = fleet.inside("a");
    let key = inside.secret_text("root-ca", "ca.key");
    let pasted = json!({ "auth": "it says aGlkZGVuOm9uZQ==", "key": json!(key).to_string() });
    inside.create(
        kinds::CONFIG_MAP,
        &json!({ "metadata": { "name": "careless" }, "data": pasted }),
    );

    let archive = folder.path().join("a.tar.gz");
    stdout_of(command(&fleet, "dump a").arg("--to").arg(&archive));
    let text = stdout_of(std::process::Command::new("tar").arg("-xOzf").arg(&archive));
    for part in [
        "name: careless",
        "it says <redacted>",
        "ca.key: ",
        "kind: StatefulSet",
    ] {
        assert!(text.contains(part), "{part}");
    }
    for secret in ["hidden-", "aGlkZGVu", key.lines().nth(1).unwrap()] {
        assert!(!text.contains(secret), "{secret}");
    }
    assert_contains(
        error_of(command(&fleet, "dump a").arg("--to").arg(&archive)),
        "File exists",
    );
}
