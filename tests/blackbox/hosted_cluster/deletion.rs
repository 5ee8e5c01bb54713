//! No single mistake destroys a cluster.

use hostplane_api::hosted_cluster::CLUSTER;
use hostplane_engine::kinds::{
    CLAIM, CONTROL_PLANE, DEFINITION, DISRUPTION_BUDGET, NAMESPACE, POD, SECRET, SERVICE,
    STATEFUL_SET,
};
use hostplane_engine::object::Fields;
use http::Method;
use serde_json::Value;

use super::*;
use crate::support::assert_contains;
use crate::support::hosted::Hosted;
use crate::support::server::PLAIN;

fn node_ports(inside: &Hosted) -> [Value; 3] {
    let port = |name| inside.expect(SERVICE, name)["spec"]["ports"][0]["nodePort"].take();
    ["kube-apiserver", "konnectivity-server", "ignition-server"].map(port)
}

#[test]
fn admission_refuses_each_deletion_that_would_take_data_and_says_what_to_do() {
    let fleet = Fleet::new();
    let _operator = fleet.start_operator();
    fleet.create_cluster("a", &json!({}));
    let (cluster, inside) = (fleet.roll_out("a"), fleet.inside("a"));
    let keys = cluster.annotation("hostplane.dev/keys").unwrap();
    wait_until("the list of keys", || {
        fleet
            .expect(NAMESPACE, &inside.namespace)
            .annotation("hostplane.dev/keys")
            == Some(keys)
    });
    inside.create_claim("data-etcd-0");
    let refusal = |path: &str| {
        fleet
            .api
            .send(Method::DELETE, &format!("{path}?dryRun=All"), &Value::Null)
            .err()
    };

    let mut guarded = vec![
        fleet.path(HOSTED_CLUSTER, "a"),
        fleet.path(NAMESPACE, &fleet.namespace),
        fleet.path(NAMESPACE, &inside.namespace),
        fleet.path(DEFINITION, "hostedclusters.hypershift.openshift.io"),
        fleet.path(DEFINITION, "controlplanerestores.hostplane.dev"),
        inside.path(CONTROL_PLANE, "a"),
        inside.path(CLAIM, "data-etcd-0"),
        inside.path(CLAIM, ""),
    ];
    guarded.extend(keys.split(',').map(|key| inside.path(SECRET, key)));
    for path in &guarded {
        // The API server's own caches may be behind.
        let refusal = crate::support::wait_for(path, || refusal(path));
        assert_eq!(refusal.code, 403, "{refusal:?}");
        assert_contains(refusal.message, "with hostplane.dev/confirm-deletion=");
    }
    fleet.confirm_deletion(HOSTED_CLUSTER, "a", "another");
    assert!(refusal(&fleet.path(HOSTED_CLUSTER, "a")).is_some());
    inside.confirm_deletion(CLAIM, "data-etcd-0", "a");
    for path in [
        inside.path(CLAIM, "data-etcd-0"),
        inside.path(SECRET, "admin-kubeconfig"),
        inside.path(STATEFUL_SET, "etcd"),
    ] {
        assert!(refusal(&path).is_none(), "{path}");
    }

    // One that another operator runs is not ours to guard.
    let others = Fleet::new();
    others.create_cluster("theirs", &json!({}));
    assert!(refusal(&others.path(NAMESPACE, &others.namespace)).is_none());
    others.delete(HOSTED_CLUSTER, "theirs");

    inside.create_claim("data-etcd-1");
    fleet.delete_cluster("a");
    expect_gone(&fleet, HOSTED_CLUSTER, "a");
    assert_eq!(fleet.get(NAMESPACE, &inside.namespace), None);
}

#[test]
fn where_admission_is_bypassed_keys_and_node_ports_outlast_each_deletion() {
    let fleet = Fleet::on(&PLAIN);
    let operator = fleet.start_operator();
    fleet.create_cluster("a", &json!({}));
    let (cluster, inside) = (fleet.roll_out("a"), fleet.inside("a"));
    inside.create_claim("data-etcd-0");
    let keys = || {
        Vec::from_iter(
            cluster
                .annotation("hostplane.dev/keys")
                .unwrap()
                .split(',')
                .map(|name| inside.get(SECRET, name)),
        )
    };
    let (before, ports) = (keys(), node_ports(&inside));
    assert_eq!(before.len(), 11);

    let first = inside.expect(SERVICE, "ignition-server");
    inside.delete(CONTROL_PLANE, "a");
    wait_until("its objects to be made again", || {
        let is_successors = |kind, name| {
            let owner = inside
                .get(kind, name)
                .map(|object| object["metadata"]["ownerReferences"][0]["uid"].clone());
            owner.is_some_and(|owner| owner != first["metadata"]["ownerReferences"][0]["uid"])
        };
        is_successors(SERVICE, "ignition-server") && is_successors(STATEFUL_SET, "etcd")
    });
    fleet.roll_out("a");
    assert!(keys() == before && node_ports(&inside) == ports);

    fleet.delete(HOSTED_CLUSTER, "a");
    fleet.expect_condition_of(
        HOSTED_CLUSTER,
        "a",
        "HostedClusterDestroyed",
        "False/DeletionNotConfirmed",
        "runs on",
    );
    passes(&fleet, &operator, "a");
    assert!(!inside.expect(CONTROL_PLANE, "a").is_being_deleted() && keys() == before);
    // The way back that the condition tells of.
    fleet.patch(
        HOSTED_CLUSTER,
        "a",
        &json!({ "metadata": { "finalizers": null } }),
    );
    expect_gone(&fleet, HOSTED_CLUSTER, "a");
    fleet.create_cluster("a", &json!({}));
    assert_eq!(
        fleet.roll_out("a")["status"]["controlPlaneEndpoint"],
        cluster["status"]["controlPlaneEndpoint"]
    );
    assert!(keys() == before);

    let lost = fleet.expect(NAMESPACE, &inside.namespace);
    fleet.delete(NAMESPACE, &inside.namespace);
    // The claim's loss is reported already while the old namespace empties.
    wait_until("a new namespace", || {
        fleet
            .get(NAMESPACE, &inside.namespace)
            .is_some_and(|live| live.uid() != lost.uid())
    });
    fleet.expect_condition_of(
        HOSTED_CLUSTER,
        "a",
        "ValidHostedControlPlaneConfiguration",
        "False",
        "has had data",
    );
    // A restore lets the operator go on, and it asks for the ports that the workers hold.
    inside.create(kinds::RESTORE, &json!({ "apiVersion": "hostplane.dev/v1alpha1", "kind": "ControlPlaneRestore", "metadata": { "name": "restore-1" }, "spec": { "number": 1 } }));
    assert_eq!(node_ports(&inside), ports);
    assert_eq!(inside.get(SECRET, "root-ca"), None);
}

#[test]
fn nothing_of_ours_stops_the_last_pod_of_a_claim_that_is_being_deleted() {
    let fleet = Fleet::on(&PLAIN);
    let operator = fleet.start_operator();
    fleet.create_cluster("a", &json!({}));
    fleet.roll_out("a");
    let inside = fleet.inside("a");
    inside.create_member("etcd-0", "any", ("Ready", "True"));
    inside.create_claim("data-etcd-0");
    inside.patch(
        CLAIM,
        "data-etcd-0",
        &json!({ "metadata": { "finalizers": ["kubernetes.io/pvc-protection"] } }),
    );
    inside.delete(CLAIM, "data-etcd-0");
    fleet.expect_condition_of(
        HOSTED_CLUSTER,
        "a",
        "Degraded",
        "True/ClaimBeingDeleted",
        "only as long as pod etcd-0",
    );
    wait_until("evictions to end", || {
        inside.expect(DISRUPTION_BUDGET, "etcd")["spec"]["maxUnavailable"] == 0
    });

    let held = inside.expect(STATEFUL_SET, "etcd")["spec"].take();
    let annotate = |key: &str| {
        fleet.patch(
            HOSTED_CLUSTER,
            "a",
            &json!({ "metadata": { "annotations": { key: "true" } } }),
        )
    };
    annotate("hypershift.openshift.io/restart-date");
    fleet.expect_condition_of(
        HOSTED_CLUSTER,
        "a",
        "RolloutComplete",
        "False",
        "is being deleted",
    );
    annotate("hostplane.dev/hibernate");
    fleet.expect_condition_of(
        HOSTED_CLUSTER,
        "a",
        "ValidHostedControlPlaneConfiguration",
        "False",
        "is being deleted",
    );
    let control_plane = inside.expect(CONTROL_PLANE, "a");
    inside.delete(CONTROL_PLANE, "a");
    inside.pass(&operator);
    assert!(
        inside.expect(STATEFUL_SET, "etcd")["spec"] == held
            && inside.expect(CONTROL_PLANE, "a").uid() == control_plane.uid()
    );

    inside.delete(POD, "etcd-0");
    wait_until("the deletion to go on", || {
        inside
            .get(CONTROL_PLANE, "a")
            .is_none_or(|live| live.uid() != control_plane.uid())
    });
}

#[test]
fn a_bare_control_plane_that_could_not_move_under_the_operator_is_deleted_all_the_same() {
    let fleet = Fleet::new();
    let bare = Hosted::named(fleet.server, format!("{}-example", fleet.namespace));
    let networking = json!({ "serviceNetwork": [{ "cidr": "172.30.0.0/16" }] });
    let metadata = json!({ "finalizers": [hostplane_engine::FINALIZER] });
    bare.create_control_plane(
        &json!({ "metadata": metadata, "spec": { "networking": networking } }),
    );
    let mark = json!({ CLUSTER: format!("{}/example", fleet.namespace) });
    bare.patch(
        NAMESPACE,
        &bare.namespace,
        &json!({ "metadata": { "annotations": mark } }),
    );
    let _operator = fleet.start_operator();
    fleet.create_cluster("example", &json!({}));
    fleet.expect_condition_of(
        HOSTED_CLUSTER,
        "example",
        "ReconciliationSucceeded",
        "False",
        "",
    );

    fleet.delete_cluster("example");
    expect_gone(&bare, CONTROL_PLANE, "example");
}
