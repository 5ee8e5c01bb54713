//! `etcd-backup` against the real etcd and a real S3 server, and what `hostplane restore` refuses.
//! `local` has restores on real pods.

mod cluster;
mod continuous;
mod damage;

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::support::etcd::Etcd;
use crate::support::process::tool;
use crate::support::s3::{BUCKET, S3};
use crate::support::{assert_contains, error_of, hostplane, project_file, stdout_of};

/// From 3.6 on, only etcdutl restores.
pub fn snapshot_tool() -> Command {
    let beside = Path::new(tool("etcd").get_program()).with_file_name("etcdutl");
    if beside.exists() {
        Command::new(beside)
    } else {
        tool("etcdctl")
    }
}

fn etcd_backup(etcd: &Etcd, folder: &Path) -> Command {
    let mut command = hostplane();
    command
        .args([
            "etcd-backup",
            "--etcd-endpoint",
            &etcd.members[0].url,
            "--backup-dir",
        ])
        .arg(folder);
    for (flag, file) in [
        ("--etcd-client-cert", "client.crt"),
        ("--etcd-client-key", "client.key"),
        ("--etcd-ca-cert", "ca.crt"),
    ] {
        command.arg(flag).arg(etcd.certificates.path(file));
    }
    command
}

#[test]
fn a_member_without_the_launcher_prints_its_snapshot_and_nothing_else() {
    let (etcd, folder) = (Etcd::start(1, &[]), tempfile::tempdir().unwrap());
    for (name, place) in [
        ("ca.crt", "etcd-ca/ca.crt"),
        ("client.crt", "client/etcd-client.crt"),
        ("client.key", "client/etcd-client.key"),
    ] {
        let place = folder.path().join(place);
        fs::create_dir_all(place.parent().unwrap()).unwrap();
        fs::copy(etcd.certificates.path(name), place).unwrap();
    }
    let script = fs::read_to_string(project_file("crates/backup/src/snapshot.sh")).unwrap();
    let script = script
        .replace("/etc/etcd/tls", folder.path().to_str().unwrap())
        .replace("https://localhost:2379", &etcd.members[0].url);
    let snapshot = folder.path().join("snapshot");
    let mut bash = Command::new("bash");
    bash.args(["-c", &script]).env("ETCDCTL_CACERT", "other");
    stdout_of(bash.stdout(fs::File::create(&snapshot).unwrap()));
    // It checks the digest at the file's end.
    stdout_of(
        snapshot_tool()
            .args(["snapshot", "restore", "snapshot", "--data-dir=restored"])
            .current_dir(&folder),
    );
}

#[test]
fn a_snapshot_goes_to_s3_in_parts_with_hypershifts_flags_and_old_ones_go() {
    let (etcd, s3, folder) = (
        Etcd::start(1, &[]),
        S3::start(),
        tempfile::tempdir().unwrap(),
    );
    assert!((0..10).all(|index| etcd.add_ballast(index)));
    for older in ["1700000000.db", "1700000001.db", "notes.db"] {
        stdout_of(s3.curl(&format!("/a%20b/{older}")).args([
            "--request",
            "PUT",
            "--data",
            "older",
        ]));
    }
    let upload = || {
        let mut command = etcd_backup(&etcd, folder.path());
        command.args([
            "--s3-bucket-name",
            BUCKET,
            "--s3-key-prefix=a b/",
            "--s3-bucket-region=us-east-1",
        ]);
        s3.reached_by(command.args(["--s3-object-tags=team=a/b,tier=gold", "--keep=2"]));
        command
    };
    assert_contains(
        error_of(upload().env("AWS_SECRET_ACCESS_KEY", "wrong")),
        "SignatureDoesNotMatch",
    );
    assert_eq!(s3.keys().len(), 3);

    assert_contains(
        stdout_of(&mut upload()),
        "snapshot successfully uploaded to s3://backups/a b/",
    );
    let keys = s3.keys();
    assert!(
        matches!(&keys[..], [kept, _, other] if kept == "a b/1700000001.db" && other == "a b/notes.db"),
        "{keys:?}"
    );
    let (path, copy) = (
        format!("/{}", keys[1].replace(' ', "%20")),
        folder.path().join("copy.db"),
    );
    stdout_of(s3.curl(&path).arg("--output").arg(&copy));
    assert!(copy.metadata().unwrap().len() > 10 << 20);
    // It checks the sum at the end.
    stdout_of(snapshot_tool().current_dir(&folder).args([
        "snapshot",
        "restore",
        "--data-dir=restored",
        "copy.db",
    ]));
    assert_contains(
        stdout_of(&mut s3.curl(&format!("{path}?tagging="))),
        "<Key>team</Key><Value>a/b</Value>",
    );
}

#[test]
fn a_snapshot_goes_to_a_folder_and_a_failure_names_its_cause() {
    let (etcd, folder) = (Etcd::start(1, &[]), tempfile::tempdir().unwrap());
    let volume = folder.path().join("volume");
    assert_contains(
        error_of(&mut etcd_backup(&etcd, folder.path())),
        "give --s3-bucket-name and --s3-key-prefix, or else --to",
    );
    let strangers = crate::support::etcd::Certificates::new();
    let mut distrustful = etcd_backup(&etcd, folder.path());
    assert_contains(
        error_of(
            distrustful
                .arg("--to")
                .arg(&volume)
                .arg("--etcd-ca-cert")
                .arg(strangers.path("ca.crt")),
        ),
        "invalid peer certificate",
    );
    assert!(!volume.exists());
    stdout_of(etcd_backup(&etcd, folder.path()).arg("--to").arg(&volume));
    let saved = fs::read_dir(&volume)
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path();
    stdout_of(
        snapshot_tool()
            .current_dir(&folder)
            .args(["snapshot", "restore", "--data-dir=restored"])
            .arg(saved),
    );
}
