//! Whole backups. The test plays the CronJob's pod, with the rights that the operator gives that.

use std::os::unix::fs::PermissionsExt;

use hostplane_engine::kinds::{self, CRON_JOB, HOSTED_CLUSTER, SECRET};
use hostplane_engine::object::Fields;
use serde_json::{Value, json};

use super::*;
use crate::support::fleet::Fleet;
use crate::support::following::trust;
use crate::support::operator::Operator;
use crate::support::process::Process;
use crate::support::{project_file, wait_until};

const JOB: &str = "hostplane-backup-a";
const KEY: &str = "a-backup-key";
const ROTATED: &str = "etcd-encryption-key-5";

pub fn annotate(fleet: &Fleet, annotations: Value) {
    fleet.patch(
        HOSTED_CLUSTER,
        "a",
        &json!({ "metadata": { "annotations": annotations } }),
    );
}

/// With `home` as the user's home folder.
pub fn command(fleet: &Fleet, home: &Path, words: &str) -> Command {
    let mut command = hostplane();
    command
        .env("KUBECONFIG", &fleet.server.admin_kubeconfig)
        .env("HOME", home);
    command
        .args(words.split(' '))
        .args(["-n", &fleet.namespace]);
    command
}

#[test]
fn a_scheduled_backup_outlasts_its_cluster_and_brings_back_its_keys_and_ports() {
    let (fleet, etcd, s3, folder) = (
        Fleet::new(),
        Etcd::start(1, &[]),
        S3::start(),
        tempfile::tempdir().unwrap(),
    );
    let (operator, inside) = (fleet.start_operator(), fleet.inside("a"));
    fleet.put_secret("unrelated", &[("a", b"b")]);
    fleet.create_cluster("a", &json!({}));
    let endpoint = fleet.roll_out("a")["status"]["controlPlaneEndpoint"].take();
    annotate(&fleet, json!({ "hostplane.dev/backup-keep": "2" }));
    fleet.expect_condition_of(
        HOSTED_CLUSTER,
        "a",
        "ValidConfiguration",
        "False",
        "it needs hostplane.dev/backup-to",
    );
    annotate(
        &fleet,
        json!({ "hostplane.dev/backup-to": format!("s3://{BUCKET}/fleet"), "hostplane.dev/backup-credentials": "s3" }),
    );
    let saved_key =
        a_schedule_starts_only_with_a_key_that_the_user_has(&fleet, &operator, folder.path());
    fleet.expect_condition_of(HOSTED_CLUSTER, "a", "BackupSucceeded", "Unknown", "");
    fleet.patch_status(
        CRON_JOB,
        JOB,
        &json!({ "lastScheduleTime": "2026-01-01T00:00:00Z" }),
    );
    fleet.expect_condition_of(
        HOSTED_CLUSTER,
        "a",
        "BackupSucceeded",
        "False/BackupFailed",
        JOB,
    );
    fleet.patch_status(
        CRON_JOB,
        JOB,
        &json!({ "lastSuccessfulTime": "2026-01-01T00:01:00Z" }),
    );
    fleet.expect_condition_of(HOSTED_CLUSTER, "a", "BackupSucceeded", "True", "");
    assert_eq!(
        operator.metric("hostplane_backup_last_success_timestamp_seconds{"),
        1_767_225_660
    );
    drop(operator);

    trust(&fleet, &etcd);
    // More than one part of an upload, and of a download.
    assert!((0..9).all(|index| etcd.add_ballast(index)));
    let container = fleet.expect(CRON_JOB, JOB)["spec"]["jobTemplate"]["spec"]["template"]["spec"]
        ["containers"][0]
        .take();
    assert_eq!(container["envFrom"][0]["secretRef"]["name"], "s3");
    let account = fleet.server.kubeconfig(
        &format!("system:serviceaccount:{}:{JOB}", fleet.namespace),
        "system:serviceaccounts",
    );
    let mut job = hostplane();
    job.arg("etcd-backup")
        .args(container["args"].items().iter().map(Fields::text))
        .env("KUBECONFIG", &account);
    s3.reached_by(
        job.args(["--etcd-endpoint", &etcd.members[0].url, "--backup-dir"])
            .arg(folder.path()),
    );
    for _ in 0..2 {
        stdout_of(&mut job);
        // A name has whole seconds.
        std::thread::sleep(std::time::Duration::from_secs(1));
    }
    // A rotation makes its key while the snapshot is on its way.
    let place = fleet.inside("a");
    let rotate = move || {
        place.put_secret(ROTATED, &[("key", &[7; 32])]);
        false
    };
    stdout_of(job.args([
        "--etcd-endpoint",
        &super::damage::interrupting_proxy(&etcd, rotate),
    ]));
    assert_eq!(s3.keys().len(), 2);
    let mut by_hand = command(
        &fleet,
        folder.path(),
        &format!("backup a --to=s3://{BUCKET}/{}", s3.keys()[0]),
    );
    assert_contains(
        error_of(s3.reached_by(&mut by_hand)),
        "no backup is ever replaced",
    );
    assert_eq!(
        crate::support::api::Api::new(&account)
            .send(
                http::Method::GET,
                &fleet.path(SECRET, "unrelated"),
                &Value::Null
            )
            .unwrap_err()
            .code,
        403
    );

    let file = folder.path().join("a.backup");
    stdout_of(
        s3.curl(&format!("/{}", s3.keys()[1]))
            .arg("--output")
            .arg(&file),
    );
    bad_input_changes_nothing(&fleet, &file);
    namesakes_are_listed_and_not_chosen_among(&fleet, &file, &s3.keys()[1]);

    let (_operator, keys) = (
        fleet.start_operator(),
        ["root-ca", "sa-signing-key", "etcd-encryption-key", ROTATED],
    );
    let before = keys.map(|name| inside.expect(SECRET, name)["data"].take());
    fleet.delete_cluster("a");
    wait_until("the cluster to go", || {
        fleet.get(HOSTED_CLUSTER, "a").is_none()
    });
    fleet.delete(SECRET, "example-pull-secret");
    // The copy in the home folder opens it.
    fleet.delete(SECRET, KEY);
    let mut restore = command(
        &fleet,
        folder.path(),
        &format!("restore a --from=s3://{BUCKET}/fleet"),
    );
    let mut restoring = Process::start(s3.reached_by(&mut restore));
    restoring.wait_for_output("StatefulSet etcd has 0 of 1 replicas ready");
    assert_eq!(fleet.secret_text(KEY, "key"), saved_key);
    assert_eq!(
        inside.expect(kinds::CONFIG_MAP, "etcd-member")["data"]["instructions.json"],
        r#"{"isNew":false}"#
    );
    assert_eq!(
        keys.map(|name| inside.expect(SECRET, name)["data"].take()),
        before
    );
    assert_eq!(
        fleet.roll_out("a")["status"]["controlPlaneEndpoint"],
        endpoint
    );

    fleet.expect(CRON_JOB, JOB);
    annotate(
        &fleet,
        json!({ "hostplane.dev/backup-to": null, "hostplane.dev/backup-keep": null, "hostplane.dev/backup-credentials": null }),
    );
    wait_until("the schedule to go", || {
        fleet.get(CRON_JOB, JOB).is_none()
            && fleet.get(kinds::DEPLOYMENT, JOB).is_none()
            && inside.get(kinds::ROLE, JOB).is_none()
    });
    assert!(fleet.expect(SECRET, KEY)["metadata"]["ownerReferences"].is_null());

    // No pod runs here, so the restore still waits for a member.
    fleet.delete_cluster("a");
    assert!(!restoring.wait().success());
    assert_contains(restoring.output(), "cluster a was deleted");
    wait_until("the cluster to go", || {
        fleet.get(HOSTED_CLUSTER, "a").is_none()
    });
}

/// Returns the key.
fn a_schedule_starts_only_with_a_key_that_the_user_has(
    fleet: &Fleet,
    operator: &Operator,
    home: &Path,
) -> String {
    let expect =
        |state, text| fleet.expect_condition_of(HOSTED_CLUSTER, "a", "BackupKeySaved", state, text);
    expect(
        "False/KeyNotSaved",
        "the schedule starts once you have its key",
    );
    assert!(fleet.get(CRON_JOB, JOB).is_none() && fleet.get(SECRET, KEY).is_none());
    fleet.put_secret(KEY, &[("key", "ab".repeat(32).as_bytes())]);
    expect("True", "");
    fleet.expect(CRON_JOB, JOB);

    // One that Hostplane made, as the first release did for each schedule.
    fleet.delete(SECRET, KEY);
    let made = json!({ "metadata": { "name": KEY }, "stringData": { "key": "cd".repeat(32) } });
    fleet.api.create(
        &format!("{}?fieldManager=hostplane", fleet.path(SECRET, "")),
        &made,
    );
    wait_until("the operator to accept it", || {
        fleet
            .expect(HOSTED_CLUSTER, "a")
            .condition("ReconciliationSucceeded")
            .unwrap()["status"]
            == "True"
    });
    expect("False/KeyNotSaved", "no backup opens without its key");
    assert!(
        fleet.get(CRON_JOB, JOB).is_some() && operator.metric("hostplane_backup_key_saved{") == 0
    );

    // The key is saved before the snapshot is taken, which fails here for want of pods.
    let saving = Process::start(&mut command(fleet, home, "backup a --to=unused"));
    expect("True", "");
    drop(saving);
    let file = fs::read_dir(home.join(".local/share/hostplane/keys"))
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path();
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(operator.metric("hostplane_backup_key_saved{"), 1);
    fs::read_to_string(file).unwrap().trim().into()
}

fn namesakes_are_listed_and_not_chosen_among(fleet: &Fleet, file: &Path, stored_as: &str) {
    let (folder, own) = (
        tempfile::tempdir().unwrap(),
        stored_as.rsplit('/').next().unwrap(),
    );
    let namesake = format!(
        "{}_a_00000000_manual_20991231T000000Z.backup",
        fleet.namespace
    );
    for name in [own, &namesake] {
        fs::copy(file, folder.path().join(name)).unwrap();
    }
    let refusal = error_of(
        command(fleet, folder.path(), "restore a --force")
            .arg("--from")
            .arg(folder.path()),
    );
    assert!(
        refusal.contains("name a file") && refusal.contains(own) && refusal.contains(&namesake),
        "{refusal}"
    );
    let listed = stdout_of(
        command(fleet, folder.path(), "get backups a")
            .arg("--from")
            .arg(folder.path()),
    );
    let rows: Vec<Vec<_>> = listed
        .lines()
        .skip(1)
        .map(|row| row.split_whitespace().skip(2).take(2).collect())
        .collect();
    assert_eq!(rows, [["Schedule", "present"], ["Manual", "other"]]);
}

fn bad_input_changes_nothing(fleet: &Fleet, file: &Path) {
    let (whole, before) = (fs::read(file).unwrap(), fleet.expect(HOSTED_CLUSTER, "a"));
    let (bad, key) = (
        file.with_file_name("bad.backup"),
        file.with_file_name("key"),
    );
    let mut flipped = whole.clone();
    flipped[whole.len() / 2] ^= 1;
    let attempt = |bytes: &[u8]| {
        fs::write(&bad, bytes).unwrap();
        let mut command = command(fleet, file.parent().unwrap(), "restore a");
        command.arg("--from").arg(&bad);
        command
    };
    assert_contains(error_of(&mut attempt(&whole)), "cluster a exists; --force");
    assert_contains(
        error_of(attempt(&whole).args(["--force", "--save-to"]).arg(file)),
        "is ever replaced",
    );
    for damaged in [&whole[..whole.len() - 1], &whole[..70_000], &flipped] {
        assert_contains(
            error_of(attempt(damaged).arg("--force")),
            "cut off or damaged",
        );
    }
    for (text, cause) in [
        ("0".repeat(64), "made with another key"),
        ("0".repeat(63), "64 hexadecimal digits"),
    ] {
        fs::write(&key, text).unwrap();
        assert_contains(
            error_of(attempt(&whole).args(["--force", "--key-file"]).arg(&key)),
            cause,
        );
    }
    assert_eq!(fleet.expect(HOSTED_CLUSTER, "a"), before);

    annotate(fleet, json!({ "hostplane.dev/hibernate": "true" }));
    assert_contains(error_of(attempt(&whole).arg("--force")), "wake it first");
    annotate(fleet, json!({ "hostplane.dev/hibernate": null }));
}

/// The file is of a throwaway cluster, and must open in every later release.
#[test]
fn a_backup_of_format_1_opens() {
    let [file, key] = ["backup", "key"]
        .map(|suffix| project_file(&format!("tests/blackbox/backups/format-1.{suffix}")));
    let key = hostplane_backup::Key::parse(&fs::read(key).unwrap()).unwrap();
    let contents = hostplane_backup::Backup::verify(fs::File::open(file).unwrap(), &key)
        .unwrap()
        .contents;
    assert_eq!(
        (
            contents.cluster.name(),
            contents.version.as_str(),
            contents.pools.len()
        ),
        ("example", "1.34.3", 1)
    );
    assert!(
        contents.keys.iter().any(|key| key.name() == "root-ca") && !contents.services.is_empty()
    );
}
