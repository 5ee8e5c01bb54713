//! When a member is replaced, and when it is not.

use std::fs;

use rustix::process::Signal;
use serde_json::json;

use super::rig::{JOINED, Members};
use crate::support::process::{tool, tools_bin};
use crate::support::{assert_contains, stdout_of, wait_until};

#[test]
fn a_member_is_replaced_only_for_its_data_and_only_while_the_others_have_it() {
    let members = Members::new(&json!({ "isNew": true }));
    let (first, second) = (members.start(0), members.start(1));
    members.put("a");
    members.instruct(&json!({}));
    second.0.wait_for_output(JOINED);
    drop(members.join(2));
    let ids = members.ids();

    let mut misconfigured = members.start_with(2, &["--no-such-flag"]);
    assert_eq!(misconfigured.0.wait().code(), Some(1));
    assert_contains(misconfigured.0.output(), "etcd fails without its data too");
    assert_eq!(members.ids(), ids);

    members.put("b");
    members.damage_log(2);
    let third = members.join(2);
    members.expect_keys(2, &["a", "b"]);
    assert!(members.ids().len() == 3 && members.ids() != ids);
    wait_until("the damaged data to go", || {
        !members.volume(2).join("data.damaged").exists()
    });

    drop(first);
    fs::remove_dir_all(members.volume(0)).unwrap();
    let first = members.join(0);
    members.expect_keys(0, &["a", "b"]);

    // Two of three are lost. Neither starts empty, and nothing is moved.
    drop((first, second, third));
    fs::remove_dir_all(members.volume(0)).unwrap();
    members.damage_log(1);
    let (mut empty, mut damaged, _survivor) =
        (members.start(0), members.start(1), members.start(2));
    assert_eq!(
        [empty.0.wait().code(), damaged.0.wait().code()],
        [Some(3); 2]
    );
    assert!(
        !members.volume(0).join("data").exists()
            && members.volume(1).join("data/member/snap/db").exists()
    );
}

#[test]
fn an_older_etcd_or_a_wrong_flag_fails_its_trial_and_evicts_nobody() {
    let mut members = Members::new(&json!({ "isNew": true }));
    let (older, newer) = (
        std::path::PathBuf::from("/usr/bin/etcd"),
        tools_bin().with_file_name("etcd-3.5/etcd"),
    );
    if !newer.exists()
        || !stdout_of(tool("/usr/bin/etcd").arg("--version")).contains("Version: 3.4.")
    {
        return eprintln!("SKIPPED: it needs etcd 3.4 from the system, and 3.5 from `make tools`");
    }
    members.etcd = newer;
    let running = (members.start(0), members.join(1), members.join(2));
    members.put("a");
    members.instruct(&json!({}));
    // The members raise the version of their data once all of them can.
    wait_until("the data to be of 3.5", || {
        running.2.0.output().contains(r#""cluster-version":"3.5""#)
    });
    let ids = members.ids();

    let trial = |members: &Members, flags: &[&str]| {
        members
            .with_etcd(2, "try")
            .args(flags)
            .output()
            .unwrap()
            .status
            .code()
    };
    assert_eq!(
        [
            trial(&members, &[]),
            trial(&members, &["--quota-backend-byts=1"])
        ],
        [Some(0), Some(4)]
    );
    let newer = std::mem::replace(&mut members.etcd, older);
    assert_eq!(trial(&members, &[]), Some(5));

    drop(running.2);
    let mut third = members.start(2);
    assert_eq!(third.0.wait().code(), Some(1));
    assert_contains(
        third.0.output(),
        "another version or other flags have served",
    );
    members.etcd = newer;
    let _third = members.start(2);
    members.expect_keys(2, &["a"]);
    assert_eq!(members.ids(), ids);
}

#[test]
fn a_single_member_outlives_the_deletion_of_its_files_a_freeze_and_a_full_database() {
    let members = Members::new(&json!({ "isNew": true }));
    let member = members.start_with(0, &["--quota-backend-bytes=1000000"]);
    members.put("a");
    members.instruct(&json!({}));
    wait_until("the launcher to have the files open", || {
        let open = fs::read_dir(format!("/proc/{}/fd", member.0.id())).unwrap();
        open.filter_map(|entry| fs::read_link(entry.ok()?.path()).ok())
            .any(|path| path.extension().is_some_and(|suffix| suffix == "wal"))
    });
    members.put("b");
    fs::remove_dir_all(members.volume(0).join("data")).unwrap();
    member
        .0
        .wait_for_output("were deleted while it ran, and are back");
    members.put("c");

    member.signal_etcd(Signal::STOP);
    member.0.wait_for_output("etcd is frozen");
    members.expect_keys(0, &["a", "b", "c"]);

    let health = members.health(0);
    assert!(!health.has_space_alarm && health.quota_bytes == 1_000_000 && health.free_bytes > 0);
    wait_until("the alarm", || {
        let _ = members
            .ctl(0, &format!("put a {}", "x".repeat(100_000)))
            .output();
        members.health(0).has_space_alarm
    });
    assert!(members.health(0).database_bytes > 800_000);
}
