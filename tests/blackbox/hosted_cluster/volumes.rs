//! Larger volumes by expansion. The test plays the storage driver; `make chaos` replaces real members.

use hostplane_engine::kinds::{CLAIM, HOSTED_CLUSTER, POD, STATEFUL_SET, STORAGE_CLASS};
use hostplane_engine::object::Fields;
use serde_json::{Value, json};

use super::upkeep::command;
use crate::support::fleet::Fleet;
use crate::support::{assert_contains, controller_reference, error_of, wait_for, wait_until};

const DATA: &str = "data-etcd-0";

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
    let spec = json!({ "accessModes": ["ReadWriteOnce"], "storageClassName": class, "resources": { "requests": { "storage": "8Gi" } } });
    let claim = inside.create(
        CLAIM,
        &json!({ "metadata": { "name": DATA }, "spec": spec }),
    );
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
        fleet.patch(
            HOSTED_CLUSTER,
            "a",
            &json!({ "metadata": { "annotations": { "hostplane.dev/etcd-volume-size": size } } }),
        );
    };
    let members = || inside.expect(STATEFUL_SET, "etcd");
    let size_in = |spec: &Value| spec["resources"]["requests"]["storage"].text().to_owned();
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
