//! A running cluster gets more replicas, or larger volumes.

use hostplane_engine::object::Fields;
use serde_json::json;

use super::{Patient, Toll};
use crate::support::{assert_contains, error_of};

pub fn it_becomes_highly_available(patient: &Patient) -> Toll {
    let toll = patient.endure(|_| drop(patient.manage("grow NAME --highly-available")));
    let replicas =
        ["etcd", "kube-apiserver", "kube-controller-manager"].map(|app| patient.pods(app).len());
    assert_eq!(replicas, [3, 3, 2]);
    toll
}

/// The words of the command that asks for a gibibyte more.
pub fn enlargement(patient: &Patient) -> String {
    let claims = patient.inside.list("persistentvolumeclaims");
    let size = claims[0]["spec"]["resources"]["requests"]["storage"].text();
    // They are folders, and claim to be far larger.
    let status = json!({ "status": { "capacity": { "storage": size } } });
    for claim in &claims {
        let name = claim.name();
        (patient.inside).run(&format!(
            "patch persistentvolumeclaim {name} --subresource=status --patch={status}"
        ));
    }
    let present: u32 = size.trim_end_matches("Gi").parse().unwrap();
    format!("grow NAME --etcd-volume-size={}Gi", present + 1)
}

/// The local cluster's volumes cannot be expanded. The operator is killed on the way.
pub fn its_volumes_are_replaced_by_larger_ones(patient: &Patient) -> Toll {
    let claims = || patient.inside.list("persistentvolumeclaims");
    let (before, grow) = (claims(), enlargement(patient));
    let toll = patient.endure(|_| {
        patient.manage(&format!("{grow} --no-wait"));
        patient.inside.eventually("replaced a claim", || {
            claims().iter().all(|claim| claim.uid() != before[0].uid())
        });
        patient
            .local
            .kubectl("management", "hostplane")
            .run("delete pods --all");
        patient.manage(&grow);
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
