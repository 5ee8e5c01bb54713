//! The order of upgrades, hibernation and rotations. Here the test reports the rollouts.

use hostplane_engine::kinds::{self, CONFIG_MAP, DEPLOYMENT, POD, SECRET, STATEFUL_SET};
use hostplane_engine::object::Fields;
use serde_json::{Value, json};

use crate::support::hosted::{Hosted, WORKLOADS};
use crate::support::server::PLAIN;
use crate::support::{assert_contains, wait_for, wait_until};

const SERVER: &str = "kube-apiserver";

fn release(version: &str) -> Value {
    json!({ "spec": { "releaseImage": format!("registry.example/kube-apiserver:v{version}") } })
}

fn create_pod(hosted: &Hosted, workload: &str, status: &Value) {
    let mut pod = hosted.pod(workload);
    pod["metadata"]["name"] = workload.into();
    pod["spec"] = json!({ "containers": [{ "name": workload, "image": "any" }] });
    hosted.create(POD, &pod);
    let mut status = status.clone();
    crate::support::hosted::merge(
        &mut status,
        &json!({ "name": workload, "image": "any", "imageID": "", "ready": false, "restartCount": 0 }),
    );
    hosted.patch_status(POD, workload, &json!({ "containerStatuses": [status] }));
}

#[test]
fn an_upgrade_goes_in_the_order_of_skew_and_never_back() {
    let (hosted, operator) = Hosted::available(&release("1.33.4"));
    let moved = || -> Vec<_> {
        hosted.pass(&operator);
        let has_moved = |name: &&str| {
            hosted
                .pod(name)
                .annotation("hypershift.openshift.io/release-image")
                .unwrap()
                .ends_with("1.34.3")
        };
        WORKLOADS
            .into_iter()
            .map(|(_, name)| name)
            .filter(has_moved)
            .collect()
    };
    let proxy = || {
        hosted.expect(CONFIG_MAP, "worker-settings")["data"]
            .to_string()
            .contains("kube-proxy:v1.34.3")
    };
    hosted.change(&release("1.35.0"));
    hosted.expect_condition(
        "ValidReleaseInfo",
        "False/InvalidImage",
        "only to the next minor version",
    );
    hosted.change(&release("1.34.3"));
    assert_eq!(moved(), ["etcd"]);
    hosted.report_ready(STATEFUL_SET, "etcd");
    assert_eq!(moved(), ["etcd", SERVER]);

    // Half way is too late to go back.
    create_pod(&hosted, SERVER, &json!({ "containerID": "containerd://1" }));
    hosted.change(&release("1.33.4"));
    hosted.expect_condition(
        "ValidReleaseInfo",
        "False/InvalidImage",
        "cannot go back to 1.33",
    );
    hosted.change(&release("1.34.3"));

    hosted.report_ready(DEPLOYMENT, SERVER);
    assert_eq!((moved().len(), proxy()), (5, false));
    hosted.roll_out(&operator);
    assert_eq!((moved().len(), proxy()), (6, true));
}

#[test]
fn hibernation_stops_etcd_last_and_counts_no_version_as_run() {
    let (hosted, operator) = Hosted::available(&release("1.33.4"));
    let replicas =
        || WORKLOADS.map(|(kind, name)| hosted.expect(kind, name)["spec"]["replicas"].count());
    let report_all = || {
        WORKLOADS
            .iter()
            .for_each(|(kind, name)| _ = hosted.report_ready(kind, name))
    };
    create_pod(&hosted, SERVER, &json!({}));
    hosted.annotate("hostplane.dev/hibernate", Some("true"));
    wait_until("the others to stop", || replicas() == [1, 0, 0, 0, 0, 0]);
    report_all();
    hosted.expect_condition(
        "Available",
        "False/Hibernating",
        "waiting for etcd, kube-apiserver to stop",
    );
    hosted.delete(POD, SERVER);
    wait_until("etcd to stop", || replicas() == [0; 6]);
    report_all();
    hosted.expect_condition("Hibernated", "True", "");

    hosted.change(&release("1.34.3"));
    hosted.pass(&operator);
    report_all();
    hosted.pass(&operator);
    assert_eq!(hosted.control_plane()["status"]["version"], "1.33.4");
    let writes = hosted.writes();
    hosted.pass(&operator);
    assert_eq!(hosted.writes(), writes);

    hosted.annotate("hostplane.dev/hibernate", None);
    wait_until("etcd to start", || replicas() == [1, 0, 0, 0, 0, 0]);
    hosted.report_ready(STATEFUL_SET, "etcd");
    hosted.expect_condition("Available", "False/Waking", SERVER);
    hosted.roll_out(&operator);
    assert_eq!(replicas(), [1; 6]);
}

#[test]
fn a_new_encryption_key_is_read_by_every_server_before_any_writes_with_it() {
    let (hosted, operator) = Hosted::available(&json!({}));
    let keys = || {
        let configuration: Value = hosted
            .secret_text("kas-secret-encryption-config", "config.yaml")
            .parse()
            .unwrap();
        let listed = configuration["resources"][0]["providers"][0]["aescbc"]["keys"]
            .items()
            .iter();
        listed.map(|key| key["secret"].clone()).collect::<Vec<_>>()
    };
    let key = |name| hosted.expect(SECRET, name)["data"]["key"].take();
    hosted.annotate("hostplane.dev/rotate-encryption-key", Some("5"));
    let (old, new) = (key("etcd-encryption-key"), key("etcd-encryption-key-5"));
    hosted.pass(&operator);
    assert_eq!(keys(), [old.clone(), new.clone()]);

    // Another process carries on.
    drop(operator);
    let operator = hosted.start_operator();
    hosted.report_ready(DEPLOYMENT, SERVER);
    wait_until("the new key to encrypt", || {
        keys() == [new.clone(), old.clone()]
    });
    hosted.pass(&operator);
    assert!(hosted.get(CONFIG_MAP, "rotated-keys").is_none());
    hosted.roll_out(&operator);
    assert_eq!(
        hosted.expect(CONFIG_MAP, "rotated-keys")["data"]["encryption-key"],
        "etcd-encryption-key-5"
    );

    // A restore may bring back Secrets under the old key.
    hosted.patch(STATEFUL_SET, "etcd", &json!({ "spec": { "template": { "metadata": { "annotations": { "hostplane.dev/restore": "9" } } } } }));
    hosted.roll_out(&operator);
    assert_eq!(
        hosted.expect(CONFIG_MAP, "rotated-keys")["data"]["restore"],
        "9"
    );

    hosted.annotate("hostplane.dev/rotate-encryption-key", None);
    hosted.delete(SECRET, "etcd-encryption-key-5");
    hosted.expect_condition("KeysAvailable", "False/KeyLost", "etcd-encryption-key-5");
    assert_eq!(keys(), [new, old]);
}

#[test]
fn the_admin_authority_is_replaced_once_and_expiry_is_a_metric() {
    let (hosted, operator) = Hosted::available(&json!({}));
    let authority = || hosted.secret_text("system-admin-signer", "ca.crt");
    let (former, kubeconfig) = (
        authority(),
        hosted.secret_text("admin-kubeconfig", "kubeconfig"),
    );
    hosted.annotate("hostplane.dev/rotate-admin", Some("soon"));
    hosted.expect_condition(
        "ValidHostedControlPlaneConfiguration",
        "False",
        "expected a number",
    );
    hosted.annotate("hostplane.dev/rotate-admin", Some("1"));
    hosted.expect_condition("RolloutComplete", "False", SERVER);
    let new = authority();
    hosted.roll_out(&operator);
    hosted.expect_condition("RolloutComplete", "True", "hostplane.dev/rotate-admin=1");
    let trusted = hosted.expect(CONFIG_MAP, "client-ca")["data"]["ca.crt"]
        .text()
        .to_owned();
    assert!(authority() == new && trusted.contains(&new) && !trusted.contains(&former));
    assert_ne!(
        hosted.secret_text("admin-kubeconfig", "kubeconfig"),
        kubeconfig
    );

    let days_left = |kind: &str| {
        let series = format!(
            r#"hostplane_certificate_expiry_timestamp_seconds{{control_plane="{}",kind="{kind}""#,
            hosted.namespace
        );
        (operator.metric(&series).cast_signed() - jiff::Timestamp::now().as_second()) / 86_400
    };
    assert!(
        (364..=365).contains(&days_left("leaf")) && (3640..3660).contains(&days_left("authority"))
    );
    // An invalid spec stops the renewals, so the alert must not go blind.
    hosted.annotate("hostplane.dev/rotate-admin", Some("soon"));
    wait_until("the series without a plan", || days_left("authority") < 0);
    assert!((364..=365).contains(&days_left("leaf")));
    hosted.delete(kinds::CONTROL_PLANE, "example");
    wait_until("the series to go", || {
        operator.metric("hostplane_certificate_expiry") + operator.metric("hostplane_control_plane")
            == 0
    });
}

#[test]
fn authorities_take_a_stage_only_once_the_pods_and_the_guest_have_taken_the_last() {
    use hostplane_api::succession::{Answers, Handover, Keys};

    let (hosted, operator) = Hosted::available(&json!({}));
    let (condition, told) = (Keys::Authorities.condition(), "rotated-keys");
    let authority = || hosted.secret_text("cluster-signer-ca", "ca.crt");
    let former = authority();
    let trusts_former = || {
        hosted.expect(CONFIG_MAP, "client-ca")["data"]["ca.crt"]
            .text()
            .contains(&former)
    };
    let roll_out_until = |step: &str| {
        wait_until(step, || {
            hosted.roll_out(&operator);
            hosted
                .expect(kinds::CONTROL_PLANE, "example")
                .condition(condition)
                .unwrap()["message"]
                .text()
                .contains(step)
        });
    };
    let answer = |awaited: Option<&str>| {
        let handover =
            Handover::read(hosted.expect(CONFIG_MAP, told)["data"][Handover::ENTRY].as_str());
        let part = handover.parts[&Keys::Authorities];
        let answers = json!({ "keys": { "authorities": { "number": part.number, "stage": part.stage, "awaited": awaited } } });
        hosted.patch(
            CONFIG_MAP,
            told,
            &json!({ "metadata": { "annotations": { Answers::ANNOTATION: answers.to_string() } } }),
        );
    };
    hosted.annotate(Keys::Authorities.request(), Some("1"));
    hosted.expect_condition(condition, "False", "step 1 of 4");
    hosted.pass(&operator);
    assert_eq!(authority(), former);

    roll_out_until("step 3 of 4");
    hosted.pass(&operator);
    answer(Some("waiting for Node a"));
    hosted.expect_condition(condition, "False", "waiting for Node a");
    assert!(authority() != former && trusts_former());

    answer(None);
    roll_out_until("dropped: waiting for hosted-cluster-config-operator");
    assert!(!trusts_former());
    hosted.pass(&operator);
    answer(None);
    hosted.expect_condition(condition, "True", "");

    let etcd = hosted.pod("etcd");
    hosted.annotate(Keys::SigningKey.request(), Some("1"));
    hosted.expect_condition(Keys::SigningKey.condition(), "False", "step 1 of 4");
    hosted.roll_out(&operator);
    hosted.expect_condition(Keys::SigningKey.condition(), "False", "step 3 of 4");
    assert_eq!(hosted.pod("etcd"), etcd);
}

#[test]
fn etcd_grows_without_a_restart_never_shrinks_and_tells_of_lost_data() {
    let (hosted, operator) = Hosted::available(&json!({}));
    let template = hosted.pod("etcd");
    hosted.annotate("hostplane.dev/etcd-members", Some("3"));
    wait_until("three replicas", || {
        hosted.expect(STATEFUL_SET, "etcd")["spec"]["replicas"] == 3
    });
    // The new members may wait long for nodes, while the first serves.
    let generation = hosted.expect(STATEFUL_SET, "etcd")["metadata"]["generation"].take();
    let waiting = json!({ "observedGeneration": generation, "replicas": 3, "updatedReplicas": 3 });
    hosted.patch_status(STATEFUL_SET, "etcd", &waiting);
    hosted.pass(&operator);
    hosted.pass(&operator);
    hosted.expect_condition("Available", "True", "");
    assert!(hosted.pod("etcd") == template && !hosted.pod(SERVER).to_string().contains("etcd-2."));
    hosted.patch_status(STATEFUL_SET, "etcd", &json!({ "readyReplicas": 3 }));
    hosted.roll_out(&operator);
    assert_contains(hosted.pod(SERVER).to_string(), "etcd-2.");

    hosted.create_claim("data-etcd-1");
    hosted.patch_status(kinds::CLAIM, "data-etcd-1", &json!({ "phase": "Bound" }));
    hosted.pass(&operator);
    hosted.annotate("hostplane.dev/etcd-members", None);
    hosted.expect_condition(
        "ValidHostedControlPlaneConfiguration",
        "False",
        "cannot shrink",
    );

    create_pod(
        &hosted,
        "etcd",
        &json!({ "lastState": { "terminated": { "exitCode": 3 } } }),
    );
    hosted.patch_status(
        STATEFUL_SET,
        "etcd",
        &json!({ "readyReplicas": 1, "availableReplicas": 1 }),
    );
    hosted.expect_condition(
        "EtcdAvailable",
        "False/EtcdQuorumLost",
        "no usable data on etcd",
    );
}

#[test]
fn a_snapshot_url_is_handed_on_only_until_the_cluster_has_served() {
    let hosted = Hosted::on(&PLAIN);
    let storage = json!({ "restoreSnapshotURL": ["https://snapshots.example/a.db"] });
    hosted.create_control_plane(
        &json!({ "spec": { "etcd": { "managed": { "storage": storage } } } }),
    );
    let operator = hosted.start_operator();
    let instructions =
        || hosted.expect(CONFIG_MAP, "etcd-member")["data"]["instructions.json"].take();
    hosted.expect_condition("EtcdSnapshotRestored", "False/Restoring", "");
    assert_eq!(
        instructions(),
        r#"{"isNew":true,"snapshotUrl":"https://snapshots.example/a.db"}"#
    );
    let template = hosted.pod("etcd");
    hosted.roll_out(&operator);
    hosted.expect_condition("EtcdSnapshotRestored", "True", "");
    assert!(instructions() == r#"{"isNew":false}"# && hosted.pod("etcd") == template);
}

#[test]
fn a_new_image_or_flag_for_etcd_is_tried_before_a_serving_member_stops_for_it() {
    let (hosted, operator) = Hosted::available(&json!({}));
    hosted.create_member("etcd-0", "any", ("Ready", "True"));
    let (template, trials) = (hosted.pod("etcd"), || {
        Vec::from_iter(
            hosted
                .list(POD)
                .into_iter()
                .filter(|pod| pod.name() != "etcd-0"),
        )
    });
    let end_trial = |flag: &str, phase: &str, code: u8| {
        hosted.annotate("hostplane.dev/etcd-flags", Some(flag));
        let pod = wait_for("the trial", || {
            trials()
                .into_iter()
                .find(|pod| pod["spec"].to_string().contains(flag))
        });
        assert!(
            pod.label("app").is_none()
                && !pod["spec"].to_string().contains("persistentVolumeClaim")
        );
        hosted.pass(&operator);
        assert_eq!(hosted.pod("etcd"), template);
        let container = json!({ "name": "etcd", "image": "any", "imageID": "", "ready": false, "restartCount": 0, "state": { "terminated": { "exitCode": code } } });
        hosted.patch_status(
            POD,
            pod.name(),
            &json!({ "phase": phase, "containerStatuses": [container] }),
        );
    };
    end_trial("--quota-backend-byts=1", "Failed", 4);
    hosted.expect_condition(
        "ReconciliationSucceeded",
        "False/EtcdTrialFailed",
        "does not start with them",
    );
    assert_eq!(hosted.pod("etcd"), template);
    end_trial("--quota-backend-bytes=1", "Succeeded", 0);
    wait_until("the flag to reach the members", || {
        hosted.pod("etcd") != template && trials().is_empty()
    });
}

#[test]
fn only_a_member_that_no_quorum_needs_is_replaced_ahead_of_its_stateful_set() {
    let (hosted, operator) = Hosted::available(&json!({}));
    hosted.patch_status(STATEFUL_SET, "etcd", &json!({ "updateRevision": "new" }));
    let left = || {
        hosted.pass(&operator);
        hosted
            .list(POD)
            .iter()
            .map(|pod| pod.name().to_owned())
            .collect::<Vec<_>>()
    };
    hosted.create_member("etcd-1", "old", ("Ready", "True"));
    hosted.create_member("etcd-0", "old", ("Ready", "True"));
    hosted.create_member("etcd-2", "new", ("PodScheduled", "False"));
    assert_eq!(left(), ["etcd-0", "etcd-1", "etcd-2"]);
    let down =
        json!({ "type": "Ready", "status": "False", "lastTransitionTime": "2026-01-01T00:00:00Z" });
    hosted.patch_status(POD, "etcd-1", &json!({ "conditions": [down] }));
    wait_until("the last one that keeps the new members away to go", || {
        left() == ["etcd-2"]
    });

    // A time of creation counts whole seconds.
    std::thread::sleep(std::time::Duration::from_secs(1));
    hosted.create_member("etcd-0", "new", ("PodScheduled", "True"));
    wait_until("the one that the scheduler has set aside to go", || {
        left() == ["etcd-0"]
    });
    hosted.create_member("etcd-2", "new", ("PodScheduled", "False"));
    assert_eq!(left(), ["etcd-0", "etcd-2"]);
}
