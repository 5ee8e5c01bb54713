//! The scripts, against a real etcd.

use std::fs;

use super::rig::{Rig, eventually, serve};
use crate::testing::script;

/// Three members that hold `key=old`.
fn cluster() -> Rig {
    let mut rig = Rig::new("HighlyAvailable");
    rig.rejoin(0).unwrap();
    rig.start(0);
    // A member that waits for its first quorum is no cluster to join.
    assert!(
        rig.rejoin(1)
            .unwrap()
            .contains("No other member is serving")
    );
    rig.start(1);
    rig.ask(0, "put key old");
    // One that comes late is like one that lost its volume.
    eventually(|| rig.rejoin(2));
    rig.start(2);
    assert_eq!(value(&rig, 2), "old");
    rig
}

fn value(rig: &Rig, member: usize) -> String {
    rig.ask(member, "get key --print-value-only")
        .lines()
        .next()
        .unwrap_or_default()
        .into()
}

fn id(rig: &Rig, member: usize) -> Option<String> {
    let members = rig.ask(0, "member list");
    let line = members
        .lines()
        .find(|line| line.contains(&rig.peer_url(member)))?;
    line.split(',').next().map(Into::into)
}

fn snapshot() -> Vec<u8> {
    let mut rig = Rig::new("SingleReplica");
    rig.rejoin(0).unwrap();
    rig.start(0);
    rig.ask(0, "put key old");
    let file = rig.path(0, "snapshot");
    rig.ask(0, &format!("snapshot save {file}"));
    fs::read(file).unwrap()
}

#[test]
fn only_a_member_without_data_is_replaced() {
    let mut rig = cluster();
    let first = id(&rig, 2).unwrap();
    rig.stop(2);
    assert!(rig.rejoin(2).unwrap().contains("has its data"));
    assert_eq!(id(&rig, 2).unwrap(), first);

    // An earlier attempt got as far as the removal, and a failed start left a database.
    rig.lose_volume(2);
    rig.ask(0, &format!("member remove {first}"));
    fs::create_dir_all(rig.path(2, "data/member/snap")).unwrap();
    fs::write(rig.path(2, "data/member/snap/db"), "left over").unwrap();
    eventually(|| rig.rejoin(2));
    let mut kept = fs::read_dir(rig.path(2, ""))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    assert!(kept.any(|folder| folder.join("data/member/snap/db").exists()));

    // And another as far as adding it.
    eventually(|| rig.rejoin(2));
    rig.start(2);
    assert_eq!(
        (
            value(&rig, 2).as_str(),
            rig.ask(0, "member list").lines().count()
        ),
        ("old", 3)
    );
    assert_ne!(id(&rig, 2).unwrap(), first);
}

#[test]
fn without_a_quorum_an_empty_member_waits_and_does_not_start_a_cluster() {
    let mut rig = cluster();
    rig.lose_volume(2);
    rig.stop(1);
    rig.rejoin(2).unwrap_err();
    assert!(!fs::exists(rig.path(2, "state")).unwrap());

    rig.start(1);
    eventually(|| rig.rejoin(2));
    rig.start(2);
    assert_eq!(value(&rig, 2), "old");
}

#[test]
fn in_a_cluster_that_has_served_no_member_starts_empty_while_the_others_are_down() {
    let mut rig = cluster();
    (0..2).for_each(|member| rig.stop(member));
    rig.lose_volume(2);
    assert!(
        rig.rejoin_after_serving(2)
            .unwrap_err()
            .contains("will not start empty")
    );
    assert!(
        Rig::new("SingleReplica")
            .rejoin_after_serving(0)
            .unwrap_err()
            .contains("will not start empty")
    );

    for member in 0..2 {
        rig.rejoin_after_serving(member).unwrap();
        rig.start(member);
    }
    eventually(|| rig.rejoin_after_serving(2));
    rig.start(2);
    assert_eq!(value(&rig, 2), "old");
}

#[test]
fn a_cluster_of_other_members_is_left_alone() {
    let rig = cluster();
    rig.ask(0, &format!("member remove {}", id(&rig, 1).unwrap()));
    let before = id(&rig, 2);
    // The member goes on running, so that the quorum holds.
    fs::rename(rig.path(2, "data"), rig.path(2, "elsewhere")).unwrap();
    let refusal = rig.rejoin(2).unwrap_err();
    assert!(
        refusal.contains(&format!("no member at {}", rig.peer_url(1))),
        "{refusal}"
    );
    assert_eq!(id(&rig, 2), before);
}

#[test]
fn a_snapshot_becomes_one_cluster_and_never_replaces_newer_data() {
    let url = serve(200, &snapshot());
    let mut rig = Rig::new("HighlyAvailable");
    for member in [0, 1] {
        rig.rejoin(member).unwrap();
        assert!(
            rig.restore(member, &url)
                .unwrap()
                .contains("The snapshot is restored")
        );
        rig.start(member);
    }
    assert_eq!(value(&rig, 1), "old");
    rig.ask(0, "put key new");
    assert_eq!(value(&rig, 1), "new");

    eventually(|| rig.rejoin(2));
    assert!(
        rig.restore(2, &url)
            .unwrap()
            .contains("Nothing is restored")
    );
    rig.start(2);
    assert_eq!(value(&rig, 2), "new");

    (0..3).for_each(|member| rig.stop(member));
    for member in 0..3 {
        rig.rejoin(member).unwrap();
        assert!(
            rig.restore(member, &url)
                .unwrap()
                .contains("Nothing is restored")
        );
        rig.start(member);
    }
    assert_eq!(value(&rig, 0), "new");
}

#[test]
fn a_bad_download_leaves_the_volume_empty() {
    let good = snapshot();
    let mut damaged = good.clone();
    damaged[good.len() / 2] ^= 1;
    let mut rig = Rig::new("SingleReplica");
    rig.rejoin(0).unwrap();
    for (status, body) in [
        (403, &good[..]),
        (200, b"<Error/>"),
        (200, b""),
        (200, &good[..8192]),
        (200, &damaged),
    ] {
        let log = rig.restore(0, &serve(status, body)).unwrap_err();
        assert!(!log.contains("hush"), "{log}");
        assert_eq!(
            fs::read_dir(rig.path(0, "")).unwrap().count(),
            1,
            "only the state is there"
        );
    }
    // What a killed attempt leaves.
    fs::create_dir_all(rig.path(0, "data.restoring/member")).unwrap();
    fs::create_dir(rig.path(0, "data")).unwrap();
    rig.restore(0, &serve(200, &good)).unwrap();
    rig.start(0);
    assert_eq!(value(&rig, 0), "old");
}

/// From 3.6 on, only etcdutl can. The stand-in hands the work to this machine's etcd, whichever that is.
#[test]
fn etcdutl_restores_where_the_image_has_it() {
    let forward = r#"echo "etcdutl $3 $4"; PATH=${PATH#*:}; "$(command -v etcdutl || echo etcdctl)" "$1" "$2" "${@:5}""#;
    let programs = script(&[("etcdutl", forward)]);
    let mut rig = Rig::new("SingleReplica");
    rig.prefer_programs(&programs.path("bin"));
    rig.rejoin(0).unwrap();
    let log = rig.restore(0, &serve(200, &snapshot())).unwrap();
    assert!(
        log.contains("etcdutl --bump-revision=1000000000 --mark-compacted"),
        "{log}"
    );
    rig.start(0);
    assert_eq!(value(&rig, 0), "old");
}
