//! Whole backups. The test plays the CronJob's pod, with the rights that the operator gives that.

use hostplane_reconcile::kinds::{self, CRON_JOB, HOSTED_CLUSTER, SECRET};
use hostplane_reconcile::object::Fields;
use serde_json::{Value, json};

use super::*;
use crate::support::fleet::Fleet;
use crate::support::process::Process;
use crate::support::server::Server;
use crate::support::{project_file, wait_until};

const JOB: &str = "hostplane-backup-a";
const KEY: &str = "a-backup-key";

fn annotate(fleet: &Fleet, annotations: Value) {
    fleet.patch(HOSTED_CLUSTER, "a", &json!({ "metadata": { "annotations": annotations } }));
}

fn restore(server: &Server, namespace: &str, name: &str) -> Command {
    let mut command = hostplane();
    command.env("KUBECONFIG", &server.admin_kubeconfig).args(["restore", name, "-n", namespace]);
    command
}

/// The operator would issue the certificates again, so it must not run meanwhile.
fn trust(fleet: &Fleet, etcd: &Etcd) {
    let (inside, read) = (fleet.inside("a"), |file| fs::read(etcd.certificates.path(file)).unwrap());
    inside.put_secret(
        "etcd-client-tls",
        &[("etcd-client.crt", &read("client.crt")), ("etcd-client.key", &read("client.key"))],
    );
    inside.patch(
        kinds::CONFIG_MAP,
        "etcd-ca",
        &json!({ "data": { "ca.crt": String::from_utf8(read("ca.crt")).unwrap() } }),
    );
}

#[test]
fn a_scheduled_backup_outlasts_its_cluster_and_brings_back_its_keys_and_ports() {
    let (fleet, etcd, s3, folder) =
        (Fleet::new(), Etcd::start(1, &[]), S3::start(), tempfile::tempdir().unwrap());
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
    fleet.expect_condition_of(HOSTED_CLUSTER, "a", "BackupSucceeded", "Unknown", "");
    fleet.patch_status(CRON_JOB, JOB, &json!({ "lastScheduleTime": "2026-01-01T00:00:00Z" }));
    fleet.expect_condition_of(HOSTED_CLUSTER, "a", "BackupSucceeded", "False/BackupFailed", JOB);
    fleet.patch_status(CRON_JOB, JOB, &json!({ "lastSuccessfulTime": "2026-01-01T00:01:00Z" }));
    fleet.expect_condition_of(HOSTED_CLUSTER, "a", "BackupSucceeded", "True", "");
    assert_eq!(operator.metric("hostplane_backup_last_success_timestamp_seconds{"), 1_767_225_660);
    drop(operator);

    trust(&fleet, &etcd);
    // More than one part of an upload, and of a download.
    assert!((0..9).all(|index| etcd.add_ballast(index)));
    let container =
        fleet.expect(CRON_JOB, JOB)["spec"]["jobTemplate"]["spec"]["template"]["spec"]["containers"][0]
            .take();
    assert_eq!(container["envFrom"][0]["secretRef"]["name"], "s3");
    let account = fleet
        .server
        .kubeconfig(&format!("system:serviceaccount:{}:{JOB}", fleet.namespace), "system:serviceaccounts");
    let mut job = hostplane();
    job.arg("etcd-backup")
        .args(container["args"].items().iter().map(Fields::text))
        .env("KUBECONFIG", &account);
    s3.reached_by(job.args(["--etcd-endpoint", &etcd.members[0].url, "--backup-dir"]).arg(folder.path()));
    for _ in 0..3 {
        stdout_of(&mut job);
        // A name has whole seconds.
        std::thread::sleep(std::time::Duration::from_secs(1));
    }
    assert_eq!(s3.keys().len(), 2);
    let mut by_hand = hostplane();
    by_hand.env("KUBECONFIG", &fleet.server.admin_kubeconfig).args(["backup", "a", "-n", &fleet.namespace]);
    by_hand.arg(format!("--to=s3://{BUCKET}/{}", s3.keys()[0]));
    assert_contains(error_of(s3.reached_by(&mut by_hand)), "no backup is ever replaced");
    assert_eq!(
        crate::support::api::Api::new(&account)
            .send(http::Method::GET, &fleet.path(SECRET, "unrelated"), &Value::Null)
            .unwrap_err()
            .code,
        403
    );

    let file = folder.path().join("a.backup");
    stdout_of(s3.curl(&format!("/{}", s3.keys()[1])).arg("--output").arg(&file));
    bad_input_changes_nothing(&fleet, &file);

    let (_operator, keys) = (fleet.start_operator(), ["root-ca", "sa-signing-key", "etcd-encryption-key"]);
    let before = keys.map(|name| inside.expect(SECRET, name)["data"].take());
    fleet.delete(HOSTED_CLUSTER, "a");
    wait_until("the cluster to go", || fleet.get(HOSTED_CLUSTER, "a").is_none());
    fleet.delete(SECRET, "example-pull-secret");
    let mut command = restore(fleet.server, &fleet.namespace, "a");
    let restoring = Process::start(s3.reached_by(command.arg(format!("--from=s3://{BUCKET}/fleet"))));
    restoring.wait_for_output("Waiting for etcd");
    assert!(inside.pod("etcd").annotation("hostplane.dev/restore").is_some());
    assert_eq!(
        inside.expect(kinds::CONFIG_MAP, "etcd-member")["data"]["instructions.json"],
        r#"{"isNew":false}"#
    );
    assert_eq!(keys.map(|name| inside.expect(SECRET, name)["data"].take()), before);
    assert_eq!(fleet.roll_out("a")["status"]["controlPlaneEndpoint"], endpoint);

    fleet.expect(CRON_JOB, JOB);
    annotate(
        &fleet,
        json!({ "hostplane.dev/backup-to": null, "hostplane.dev/backup-keep": null, "hostplane.dev/backup-credentials": null }),
    );
    wait_until("the schedule to go", || {
        fleet.get(CRON_JOB, JOB).is_none() && inside.get(kinds::ROLE, JOB).is_none()
    });
    assert!(fleet.expect(SECRET, KEY)["metadata"]["ownerReferences"].is_null());
}

fn bad_input_changes_nothing(fleet: &Fleet, file: &Path) {
    let (whole, before) = (fs::read(file).unwrap(), fleet.expect(HOSTED_CLUSTER, "a"));
    let (bad, key) = (file.with_file_name("bad.backup"), file.with_file_name("key"));
    let mut flipped = whole.clone();
    flipped[whole.len() / 2] ^= 1;
    let attempt = |bytes: &[u8]| {
        fs::write(&bad, bytes).unwrap();
        let mut command = restore(fleet.server, &fleet.namespace, "a");
        command.arg("--from").arg(&bad);
        command
    };
    assert_contains(error_of(&mut attempt(&whole)), "cluster a exists; --force");
    for damaged in [&whole[..whole.len() - 1], &whole[..70_000], &flipped] {
        assert_contains(error_of(attempt(damaged).arg("--force")), "cut off or damaged");
    }
    for (text, cause) in
        [("0".repeat(64), "made with another key"), ("0".repeat(63), "64 hexadecimal digits")]
    {
        fs::write(&key, text).unwrap();
        assert_contains(error_of(attempt(&whole).args(["--force", "--key-file"]).arg(&key)), cause);
    }
    assert_eq!(fleet.expect(HOSTED_CLUSTER, "a"), before);

    annotate(fleet, json!({ "hostplane.dev/hibernate": "true" }));
    assert_contains(error_of(attempt(&whole).arg("--force")), "wake it first");
    annotate(fleet, json!({ "hostplane.dev/hibernate": null }));
}

/// The file is of a throwaway cluster, and must open in every later release.
#[test]
fn a_backup_of_format_1_opens() {
    let [file, key] =
        ["backup", "key"].map(|suffix| project_file(&format!("tests/blackbox/backups/format-1.{suffix}")));
    let key = hostplane_backup::Key::parse(&fs::read(key).unwrap()).unwrap();
    let contents = hostplane_backup::Backup::verify(fs::File::open(file).unwrap(), &key).unwrap().contents;
    assert_eq!(
        (contents.cluster.name(), contents.version.as_str(), contents.pools.len()),
        ("example", "1.34.3", 1)
    );
    assert!(contents.keys.iter().any(|key| key.name() == "root-ca") && !contents.services.is_empty());
}
