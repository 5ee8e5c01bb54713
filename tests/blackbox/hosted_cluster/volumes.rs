//! Larger volumes by expansion. The test plays the storage driver; `make chaos` replaces real members.

use hostplane_engine::kinds::{CLAIM, HOSTED_CLUSTER, POD, STATEFUL_SET, STORAGE_CLASS};
use hostplane_engine::object::Fields;
use http::Method;
use serde_json::{Value, json};

use super::upkeep::{annotated, command};
use crate::support::fleet::Fleet;
use crate::support::hosted::{merge, ready_status};
use crate::support::{assert_contains, controller_reference, error_of, wait_for, wait_until};

const DATA: &str = "data-etcd-0";
const SIZE: &str = "hostplane.dev/etcd-volume-size";

fn size_in(spec: &Value) -> &str {
    spec["resources"]["requests"]["storage"].text()
}

#[test]
fn a_claim_is_expanded_where_its_class_allows_and_a_single_member_is_never_replaced() {
    let fleet = Fleet::new();
    let (_operator, inside, class) = (fleet.start_operator(), fleet.inside("a"), &fleet.namespace);
    let classes = format!("/apis/{}/storageclasses", STORAGE_CLASS.api_version());
    fleet.api.create(
        &classes,
        &json!({ "metadata": { "name": class }, "provisioner": "example.test/a" }),
    );
    fleet.create_cluster("a", &json!({}));
    fleet.roll_out("a");
    let claim = inside.create_claim_for(DATA, "8Gi", &json!({ "storageClassName": class }));
    let has = |size| {
        inside.patch_status(
            CLAIM,
            DATA,
            &json!({ "phase": "Bound", "capacity": { "storage": size } }),
        )
    };
    has("8Gi");
    let expect =
        |name, state, text| fleet.expect_condition_of(HOSTED_CLUSTER, "a", name, state, text);
    let annotate = |size: Option<&str>| {
        fleet.patch(HOSTED_CLUSTER, "a", &annotated(json!({ SIZE: size })));
    };
    let members = || inside.expect(STATEFUL_SET, "etcd");
    let ask_for = |size| {
        let before = members();
        annotate(Some(size));
        let after = wait_for("a new one", || {
            inside
                .get(STATEFUL_SET, "etcd")
                .filter(|new| new.uid() != before.uid())
        });
        assert_eq!(after["spec"]["template"], before["spec"]["template"]);
        assert_eq!(
            size_in(&after["spec"]["volumeClaimTemplates"][0]["spec"]),
            size
        );
        wait_until("it to be reported", || {
            inside.report_ready(STATEFUL_SET, "etcd")
        });
    };

    inside.create_member("etcd-0", "any", ("Ready", "True"));
    let owners = json!([controller_reference(STATEFUL_SET, &members())]);
    inside.patch(
        POD,
        "etcd-0",
        &json!({ "metadata": { "ownerReferences": owners } }),
    );
    ask_for("900Gi");
    expect(
        "EtcdVolumesResized",
        "False/ResizeFailed",
        "grow etcd to three first",
    );
    let refusal = error_of(&mut command(
        &fleet,
        "grow a --etcd-volume-size=900Gi --timeout=2m",
    ));
    assert_contains(&refusal, "the request stands, but cannot be carried out");
    assert_contains(refusal.lines().last().unwrap(), "grow etcd to three first");
    ask_for("16Gi");
    fleet.api.patch(
        &format!("{classes}/{class}"),
        &json!({ "allowVolumeExpansion": true }),
    );
    expect("EtcdVolumesResized", "False/Resizing", "to have 16Gi");
    assert_eq!(size_in(&inside.expect(CLAIM, DATA)["spec"]), "16Gi");
    has("16Gi");
    expect("EtcdVolumesResized", "True", "16Gi");

    annotate(Some("12Gi"));
    expect(
        "ValidHostedControlPlaneConfiguration",
        "False",
        "never shrink",
    );
    let grown = members();
    annotate(None);
    expect("ValidHostedControlPlaneConfiguration", "True", "");
    fleet.roll_out("a");
    assert!(members().uid() == grown.uid() && members()["spec"] == grown["spec"]);
    assert!(!inside.expect(POD, "etcd-0").is_being_deleted());
    let kept = inside.expect(CLAIM, DATA);
    assert!(kept.uid() == claim.uid() && !kept.is_being_deleted());
}

/// Reports that so many members are ready, until the claims of `stranded` have been deleted.
fn take_back(fleet: &Fleet, ready: u8, stranded: &[&str]) {
    let inside = fleet.inside("a");
    fleet.patch(HOSTED_CLUSTER, "a", &annotated(json!({ SIZE: "16Gi" })));
    wait_until("the claims that find no volume to go", || {
        let members = inside.get(STATEFUL_SET, "etcd");
        if let Some(mut status) = members.as_ref().and_then(ready_status) {
            merge(
                &mut status,
                &json!({ "readyReplicas": ready, "availableReplicas": ready }),
            );
            // It fails while the StatefulSet is made anew.
            let path = inside.path(STATEFUL_SET, "etcd") + "/status";
            _ = inside
                .api
                .send(Method::PATCH, &path, &json!({ "status": status }));
        }
        stranded.iter().all(|name| {
            inside
                .get(CLAIM, name)
                .is_none_or(|claim| claim.is_being_deleted())
        })
    });
    let members = inside.expect(STATEFUL_SET, "etcd");
    assert_eq!(
        size_in(&members["spec"]["volumeClaimTemplates"][0]["spec"]),
        "16Gi"
    );
}

#[test]
fn a_size_that_no_volume_has_is_taken_back_while_etcd_grows_to_three() {
    let fleet = Fleet::new();
    let (_operator, inside) = (fleet.start_operator(), fleet.inside("a"));
    fleet.create_cluster("a", &annotated(json!({ SIZE: "900Gi" })));
    fleet.roll_out("a");
    let bound = json!({ "phase": "Bound", "capacity": { "storage": "16Gi" } });
    let first = inside.create_claim_for(DATA, "8Gi", &json!({}));
    inside.patch_status(CLAIM, DATA, &bound);
    fleet.patch(
        HOSTED_CLUSTER,
        "a",
        &annotated(json!({ "hostplane.dev/etcd-members": "3" })),
    );
    wait_until("three replicas", || {
        inside.expect(STATEFUL_SET, "etcd")["spec"]["replicas"] == 3
    });
    let stranded = ["data-etcd-1", "data-etcd-2"];
    for name in stranded {
        inside.create_claim_for(name, "900Gi", &json!({}));
    }

    take_back(&fleet, 1, &stranded);
    let kept = inside.expect(CLAIM, DATA);
    assert!(kept.uid() == first.uid() && !kept.is_being_deleted());
}

#[test]
fn a_size_that_no_volume_has_is_taken_back_before_a_cluster_has_started() {
    let fleet = Fleet::new();
    let (_operator, inside) = (fleet.start_operator(), fleet.inside("a"));
    fleet.create_cluster("a", &annotated(json!({ SIZE: "900Gi" })));
    wait_for("etcd", || inside.get(STATEFUL_SET, "etcd"));
    inside.create_claim_for(DATA, "900Gi", &json!({}));
    take_back(&fleet, 0, &[DATA]);
}

#[test]
fn a_claim_that_may_be_waiting_for_a_volume_with_data_stays() {
    let fleet = Fleet::new();
    let _operator = fleet.start_operator();
    let copy = json!({ "dataSource": { "kind": "PersistentVolumeClaim", "name": "old" } });
    for (name, count, source) in [
        ("only", 1, json!({})),
        ("named", 2, json!({ "volumeName": "retained" })),
        ("copied", 2, copy),
    ] {
        fleet.create_cluster(name, &json!({}));
        fleet.roll_out(name);
        let inside = fleet.inside(name);
        for ordinal in 0..count {
            inside.create_claim_for(&format!("data-etcd-{ordinal}"), "8Gi", &source);
        }
        fleet.patch(HOSTED_CLUSTER, name, &annotated(json!({ SIZE: "16Gi" })));
        fleet.expect_condition_of(
            HOSTED_CLUSTER,
            name,
            "EtcdVolumesResized",
            "False/ResizeFailed",
            "data-etcd-",
        );
        let mut claims = inside.list(CLAIM);
        claims.retain(|claim| !claim.is_being_deleted());
        assert_eq!(claims.len(), count, "{name}");
    }
}
