//! What the continuous backup allows: a restore to a moment, a copy, and recovery without a person.

use std::thread::sleep;
use std::time::Duration;

use hostplane_engine::object::Fields;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{Patient, Toll, Writer};
use crate::support::{assert_contains, error_of};

const WAIT: Duration = Duration::from_secs(10);

/// Returns once the present can be restored.
pub fn schedule(patient: &Patient) {
    if !patient
        .clusters
        .succeeds(&format!("get deployment hostplane-backup-{}", patient.name))
    {
        let spec = json!({ "accessModes": ["ReadWriteOnce"], "resources": { "requests": { "storage": "1Gi" } } });
        patient.clusters.apply(&json!({ "apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": { "name": "changes" }, "spec": spec }));
        // It saves the key, without which no schedule starts.
        patient.back_up();
        patient.annotate(
            "hostplane.dev/backup-to=pvc://changes hostplane.dev/backup-schedule=@yearly",
        );
    }
    patient.clusters.eventually("had a continuous backup", || {
        let cluster = patient
            .clusters
            .get(&format!("hostedcluster {}", patient.name));
        cluster
            .condition("ContinuousBackupReady")
            .is_some_and(|one| one["status"] == "True")
    });
}

/// Returns a whole second, once the next has begun.
pub fn pass_a_second() -> Timestamp {
    let second = Timestamp::from_second(Timestamp::now().as_second() + 1).unwrap();
    sleep(
        (second + Duration::from_secs(1))
            .duration_since(Timestamp::now())
            .unsigned_abs(),
    );
    second
}

pub fn await_kept(patient: &Patient, second: Timestamp) {
    patient.clusters.eventually("kept the second", || {
        let backups: Value =
            serde_json::from_str(&patient.manage("get backups NAME --output=json")).unwrap();
        let mut spans = backups
            .items()
            .iter()
            .flat_map(|backup| backup["spans"].items());
        spans.any(|span| *span["to"].text() >= *second.to_string())
    });
}

/// To the second before `mishap`. A restore that fails gives its error.
pub fn restore_to_a_moment(
    patient: &Patient,
    writer: &Writer,
    mishap: impl FnOnce(),
) -> Result<(), String> {
    writer.await_writes();
    let second = pass_a_second();
    writer.expect_undoing_since(Timestamp::now().duration_since(second).unsigned_abs());
    mishap();
    await_kept(patient, second);
    let mut restore = patient.command(&format!("restore NAME --force --at={second}"));
    let output = restore.output().unwrap();
    if !output.status.success() {
        writer.expect_no_undoing();
        return Err(String::from_utf8_lossy(&output.stderr).into());
    }
    writer.expect_no_more_undoing();
    Ok(())
}

pub fn a_deleted_namespace_comes_back(patient: &Patient) -> Toll {
    schedule(patient);
    let toll = patient.endure(|writer| {
        patient.hosted.run("create namespace precious");
        patient
            .hosted
            .run("create secret generic a --namespace=precious --from-literal=a=kept");
        restore_to_a_moment(patient, writer, || {
            drop(patient.hosted.run("delete namespace precious"))
        })
        .unwrap();
    });
    let value = "get secret a --namespace=precious --output=go-template={{.data.a|base64decode}}";
    assert_eq!(patient.hosted.run(value), "kept");
    patient.hosted.run("delete namespace precious --wait=false");
    toll
}

fn ask_for_recovery(patient: &Patient) {
    patient.annotate(&format!(
        "hostplane.dev/recovery=automatic hostplane.dev/recovery-after={WAIT:?}"
    ));
}

/// Returns what it says may be lost.
fn await_recovery(patient: &Patient) -> String {
    let said = || patient.condition("EtcdDataComplete");
    patient
        .inside
        .eventually("was recovered", || said()["reason"] == "Recovered");
    let message = said()["message"].text().to_owned();
    assert_contains(patient.manage("status NAME"), &message);
    patient.inside.run("delete controlplanerestores --all");
    patient.inside.eventually("forgot it", || said().is_null());
    patient.annotate("hostplane.dev/recovery-");
    message
}

/// The last ten seconds' writes may be lost, and the outage counts from the end of the wait.
pub fn every_volume_is_wiped(patient: &Patient) -> Toll {
    schedule(patient);
    patient.endure(|writer| wipe_every_volume(patient, writer))
}

pub fn wipe_every_volume(patient: &Patient, writer: &Writer) {
    ask_for_recovery(patient);
    sleep(Duration::from_secs(15));
    let pods = patient.pods("etcd");
    let members = Vec::from_iter(
        pods.iter()
            .map(|pod| (pod.name(), patient.member(pod.name()))),
    );
    writer.expect_undoing_since(Duration::from_secs(10));
    writer.excuse_outage_for(WAIT);
    patient.destroy(&members);
    writer.expect_no_more_undoing();
    assert_contains(await_recovery(patient), "from the continuous backup");
}

/// The survivor is away for a while, and nothing is done without it.
pub fn two_volumes_are_wiped(patient: &Patient) -> Toll {
    ask_for_recovery(patient);
    patient.endure(|writer| {
        patient.destroy_two_members(writer);
        let lost_at = Timestamp::now() + Duration::from_secs(1);
        patient.inside.run("cordon management");
        patient.inside.run("delete pod etcd-2");
        patient.inside.eventually("waited for the survivor", || {
            patient.condition("EtcdDataComplete")["message"]
                .text()
                .contains("etcd-2")
        });
        sleep(WAIT);
        assert_eq!(patient.restore_phase(), "Preparing");
        writer.excuse_outage_so_far();
        patient.inside.run("uncordon management");
        let loss = await_recovery(patient);
        assert_contains(&loss, "from the data of etcd-2");
        // Its restart is no write. An election's vote may be.
        let named = loss
            .split(' ')
            .find_map(|word| word.parse::<Timestamp>().ok());
        assert!(named.unwrap() < lost_at + WAIT, "{loss}");
    })
}

/// The original has a worker.
pub fn a_copy_has_the_data_and_takes_no_credential_of_the_original(patient: &Patient) {
    schedule(patient);
    patient
        .hosted
        .run("create secret generic copied --from-literal=a=kept");
    let token = patient.hosted.run("create token default");
    let secret = "create secret generic bootstrap-token-abcdef --namespace=kube-system --type=bootstrap.kubernetes.io/token";
    let entries = "--from-literal=token-id=abcdef --from-literal=token-secret=0123456789abcdef --from-literal=usage-bootstrap-authentication=true";
    patient.hosted.run(&format!("{secret} {entries}"));
    let second = pass_a_second();
    await_kept(patient, second);
    patient.manage(&format!("restore NAME --at={second} --as=copy"));

    let copy = Patient::named(patient.local, "copy");
    copy.fetch_kubeconfig();
    assert_eq!(
        copy.hosted
            .run("get secret copied --output=go-template={{.data.a|base64decode}}"),
        "kept"
    );
    assert!(copy.hosted.list("nodes").is_empty() && !patient.hosted.list("nodes").is_empty());
    let server = |one: &Patient| {
        one.hosted
            .run("config view --output=jsonpath={.clusters[0].cluster.server}")
    };
    let at_the_copy = format!("auth whoami --server={}", server(&copy));
    assert_contains(
        error_of(&mut patient.hosted.command(&at_the_copy)),
        "certificate",
    );
    let insecurely = format!("{at_the_copy} --insecure-skip-tls-verify");
    assert_contains(
        error_of(&mut patient.hosted.command(&insecurely)),
        "Unauthorized",
    );
    for token in [token.trim(), "abcdef.0123456789abcdef"] {
        let review = json!({ "apiVersion": "authentication.k8s.io/v1", "kind": "TokenReview", "spec": { "token": token } });
        let file = patient.local.scratch.path().join("review.json");
        std::fs::write(&file, review.to_string()).unwrap();
        let accepts = |one: &Patient| {
            let mut ask = one
                .hosted
                .command("create --output=jsonpath={.status.authenticated} --filename");
            crate::support::stdout_of(ask.arg(&file)) == "true"
        };
        assert!(accepts(patient) && !accepts(&copy));
    }
    copy.manage("delete cluster NAME --yes --no-wait");
}
