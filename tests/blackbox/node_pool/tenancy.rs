//! Whose pools an operator touches.

use hostplane_api::hosted_cluster::SCOPE;
use hostplane_api::workers::token::EXPIRES_AT;

use super::*;

#[test]
fn a_pool_is_deleted_without_its_cluster_and_only_by_its_own_operator() {
    let (ours, theirs) = (Scene::new(&json!({})), Scene::new(&json!({})));
    for scene in [&ours, &theirs] {
        scene.create_pool(&json!({}));
        scene.create_pool(&json!({ "metadata": { "name": "example-two" } }));
        scene.offered();
        scene
            .plane
            .expect(kinds::CONFIG_MAP, "nodepool-example-two");
    }
    let Scene {
        fleet,
        plane,
        operator,
    } = theirs;
    drop(operator);
    let untouched = plane.list(kinds::SECRET);
    for fleet in [&fleet, &ours.fleet] {
        // Without its owner, the pool outlives the cluster.
        let orphan = json!({ "propagationPolicy": "Orphan" });
        fleet
            .api
            .send(
                http::Method::DELETE,
                &fleet.path(kinds::HOSTED_CLUSTER, NAME),
                &orphan,
            )
            .unwrap();
        wait_until("the cluster to go", || {
            fleet.get(kinds::HOSTED_CLUSTER, NAME).is_none()
        });
        fleet.delete(kinds::SECRET, "example-pull-secret");
    }
    ours.expect("Ready", "False/Waiting", "does not exist");
    fleet.delete(kinds::NODE_POOL, NAME);
    ours.fleet.delete(kinds::NODE_POOL, NAME);
    wait_until("the pool to go", || {
        ours.fleet.get(kinds::NODE_POOL, NAME).is_none()
    });

    assert_eq!(ours.names(kinds::SECRET), [""; 0]);
    assert!(
        ours.plane
            .get(kinds::CONFIG_MAP, "nodepool-example")
            .is_none()
    );
    assert!(
        ours.plane
            .get(kinds::CONFIG_MAP, "nodepool-example-two")
            .is_some()
    );
    assert_eq!(
        fleet
            .expect(kinds::NODE_POOL, NAME)
            .annotation(SCOPE)
            .unwrap(),
        fleet.namespace
    );
    assert_eq!(plane.list(kinds::SECRET), untouched);
}

#[test]
fn a_namespace_of_another_cluster_is_left_alone_and_orphans_are_swept_from_our_own() {
    let scene = Scene::new(&json!({}));
    let Scene { fleet, plane, .. } = &scene;
    // Cluster `a-b` here and cluster `b` in namespace `HERE-a` both lead to this one.
    let (taken, rightful) = (fleet.inside("a-b"), format!("{}-a/b", fleet.namespace));
    let namespace =
        json!({ "metadata": { "name": taken.namespace, "annotations": { CLUSTER: rightful } } });
    fleet.api.create("/api/v1/namespaces", &namespace);
    taken.create(
        kinds::CONFIG_MAP,
        &json!({ "metadata": { "name": "nodepool-example", "labels": { NODE_POOL: NAME } } }),
    );
    fleet.create_cluster("a-b", &json!({}));
    scene.create_pool(&json!({ "spec": { "clusterName": "a-b" } }));
    scene.expect("Ready", "False/Waiting", "to have namespace");
    fleet.delete(kinds::NODE_POOL, NAME);
    wait_until("the pool to go", || {
        fleet.get(kinds::NODE_POOL, NAME).is_none()
    });
    assert!(
        !fleet
            .writes()
            .iter()
            .any(|write| write.contains(&taken.namespace))
    );

    for (name, pool) in [
        ("user-data-karpenter-1", "karpenter"),
        ("token-gone-1", "gone"),
        ("user-data-gone-1", "gone"),
    ] {
        let annotations = json!({ NODE_POOL: format!("{}/{pool}", fleet.namespace) });
        plane.create(
            kinds::SECRET,
            &json!({ "metadata": { "name": name, "annotations": annotations } }),
        );
    }
    scene.expect_gone(kinds::SECRET, "user-data-gone-1");
    assert!(
        plane
            .expect(kinds::SECRET, "token-gone-1")
            .annotation(EXPIRES_AT)
            .is_some()
    );
    assert!(plane.get(kinds::SECRET, "user-data-karpenter-1").is_some());
}

#[test]
fn what_a_pool_left_while_no_operator_ran_is_swept_at_the_next_start() {
    let mut scene = Scene::new(&json!({}));
    scene.operator.process.end(rustix::process::Signal::TERM);
    let annotations = json!({ NODE_POOL: format!("{}/gone", scene.fleet.namespace) });
    let metadata = json!({ "name": "user-data-gone-1", "annotations": annotations });
    scene
        .plane
        .create(kinds::SECRET, &json!({ "metadata": metadata }));

    let _operator = Operator::start(scene.fleet.operator_command().arg("--controllers=nodepool"));
    scene.expect_gone(kinds::SECRET, "user-data-gone-1");
}
