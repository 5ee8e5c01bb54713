//! A running cluster gets more replicas, or larger volumes.

use hostplane_engine::object::Fields;

use super::{Patient, Toll};
use crate::support::{assert_contains, error_of};

pub fn it_becomes_highly_available(patient: &Patient) -> Toll {
    let toll = patient.endure(|_| drop(patient.manage("grow NAME --highly-available")));
    let replicas =
        ["etcd", "kube-apiserver", "kube-controller-manager"].map(|app| patient.pods(app).len());
    assert_eq!(replicas, [3, 3, 2]);
    toll
}

/// The local cluster's volumes cannot be expanded. The operator is killed on the way.
pub fn its_volumes_are_replaced_by_larger_ones(patient: &Patient) -> Toll {
    let claims = || patient.inside.list("persistentvolumeclaims");
    let before = claims();
    // They are folders, and claim to be far larger.
    for claim in &before {
        let small = r#"--subresource=status --patch={"status":{"capacity":{"storage":"8Gi"}}}"#;
        patient.inside.run(&format!(
            "patch persistentvolumeclaim {} {small}",
            claim.name()
        ));
    }
    let toll = patient.endure(|_| {
        patient.manage("grow NAME --etcd-volume-size=9Gi --no-wait");
        patient.inside.eventually("replaced a claim", || {
            claims().iter().all(|claim| claim.uid() != before[0].uid())
        });
        patient
            .local
            .kubectl("management", "hostplane")
            .run("delete pods --all");
        patient.manage("grow NAME --etcd-volume-size=9Gi");
    });
    for (claim, former) in claims().iter().zip(&before) {
        assert!(
            claim["spec"]["resources"]["requests"]["storage"] == "9Gi"
                && claim.uid() != former.uid()
        );
    }
    assert_contains(
        error_of(&mut patient.command("grow NAME --etcd-volume-size=8Gi")),
        "never shrink",
    );
    toll
}
