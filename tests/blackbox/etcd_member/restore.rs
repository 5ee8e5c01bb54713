//! New data for a cluster: from a URL, from a backup, and from a survivor.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpListener;

use hostplane_api::member::Survivor;
use hostplane_backup::members::SaveOrder;
use hostplane_backup::{Backup, Key};
use hostplane_engine::object::Fields;
use hostplane_etcd::records::Records;
use serde_json::{Value, json};

use super::rig::{JOINED, Members};
use crate::support::etcd::Etcd;
use crate::support::{assert_contains, error_of, project_file, stdout_of};

/// Answers one request, and returns the URL.
fn serve_once(body: Vec<u8>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!(
        "http://{}/snapshot.db?signature=hidden",
        listener.local_addr().unwrap()
    );
    std::thread::spawn(move || {
        let (mut client, _) = listener.accept().unwrap();
        assert!(client.read(&mut [0; 4096]).unwrap() > 0);
        client
            .write_all(
                &[
                    format!("HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n", body.len())
                        .into_bytes(),
                    body,
                ]
                .concat(),
            )
            .unwrap();
    });
    url
}

#[test]
fn a_cluster_starts_from_a_url_once_and_is_restored_over_its_data() {
    let source = Etcd::start(1, &[]);
    source.run(&["put", "a", "value"]);
    assert!((0..3).all(|index| source.add_ballast(index)));
    source.drop_ballast();
    let mut members = Members::new(&json!({}));
    let file = members.folder.path().join("snapshot.db");
    source.run(&["snapshot", "save", file.to_str().unwrap()]);
    let snapshot = fs::read(&file).unwrap();

    members.instruct(
        &json!({ "isNew": true, "snapshotUrl": serve_once(snapshot[..snapshot.len() - 4096].into()) }),
    );
    let first = members.start(0);
    first.0.wait_for_output("it is cut off or damaged");
    members.instruct(&json!({ "isNew": true, "snapshotUrl": serve_once(snapshot.clone()) }));
    let second = members.join(1);
    members.expect_keys(1, &["a"]);
    assert!(!first.0.output().contains("hidden"));
    members.put("b");
    drop(first);
    let first = members.start(0);
    members.expect_keys(0, &["a", "b"]);
    members.put("c");
    let revision = |members: &Members| {
        let answer: Value =
            serde_json::from_str(&stdout_of(&mut members.ctl(0, "get a --write-out=json")))
                .unwrap();
        answer["header"]["revision"].count()
    };
    let seen = revision(&members);

    members.instruct(&json!({}));

    // All of this happens beside the running members.
    assert_contains(
        error_of(&mut members.job(0, &format!("check-room {}", 1_u64 << 50))),
        "enlarge its claim",
    );
    stdout_of(&mut members.job(0, "check-room 1000"));
    let receive = |members: &Members, number: u64, bytes: &[u8]| {
        fs::write(&file, bytes).unwrap();
        let mut command = members.job(0, &format!("receive {number}"));
        command.stdin(fs::File::open(&file).unwrap());
        command
    };
    assert_contains(
        error_of(&mut receive(&members, 7, &snapshot[1..])),
        "cut off or damaged",
    );
    let mut unloadable = Vec::new();
    hostplane_etcd::snapshot::from_database(&snapshot[..snapshot.len() / 2], &mut unloadable)
        .unwrap();
    stdout_of(&mut receive(&members, 7, &unloadable));
    assert_contains(
        error_of(&mut members.job(0, "stage 7")),
        "the database is cut off",
    );
    stdout_of(&mut receive(&members, 7, &snapshot));
    stdout_of(&mut members.job(0, "stage 7"));
    members.put("d");
    assert_eq!(keys_in_the_way_back(&members, 1, 7), "abcd");

    drop((first, second));
    members.restore = 7;
    let (first, second) = (members.start(0), members.join(1));
    members.expect_keys(1, &["a"]);
    assert!((0..2).all(|ordinal| {
        members
            .volume(ordinal)
            .join("data.before-restore-7/member/snap/db")
            .exists()
    }));
    assert!(revision(&members) > seen);
    assert_contains(
        error_of(&mut members.ctl(1, &format!("get a --rev={seen}"))),
        "compacted",
    );
    // A snapshot that is sent late must not stay, to found another cluster one day.
    assert_contains(
        error_of(&mut receive(&members, 7, &snapshot)),
        "restore 7 is over",
    );

    drop((first, second));
    (members.restore, members.undone) = (0, Some(7));
    let (first, second) = (members.start(0), members.start(1));
    members.put("e");
    members.expect_keys(1, &["a", "b", "c", "d", "e"]);
    assert!(!second.0.output().contains(JOINED));

    // The log alone would give an empty cluster.
    drop((first, second));
    fs::remove_dir_all(members.volume(0).join("data/member/snap")).unwrap();
    members.start(0).0.wait_for_output("will not start empty");
}

/// Has the member save its state, and reads that as a restore would.
fn keys_in_the_way_back(members: &Members, ordinal: u8, number: u64) -> String {
    let [sample, key] = ["backup", "key"]
        .map(|suffix| project_file(&format!("tests/blackbox/backups/format-1.{suffix}")));
    let (key, file) = (
        Key::parse(&fs::read(key).unwrap()).unwrap(),
        members.folder.path().join("way-back"),
    );
    let contents = Backup::verify(fs::File::open(sample).unwrap(), &key)
        .unwrap()
        .contents;
    fs::write(
        &file,
        serde_json::to_vec(&SaveOrder {
            key: key.to_text(),
            contents,
        })
        .unwrap(),
    )
    .unwrap();
    stdout_of(
        members
            .job(ordinal, &format!("save {number}"))
            .stdin(fs::File::open(&file).unwrap()),
    );
    stdout_of(
        members
            .job(ordinal, &format!("saved {number}"))
            .stdout(fs::File::create(&file).unwrap()),
    );
    let snapshot = Backup::verify(fs::File::open(&file).unwrap(), &key)
        .unwrap()
        .snapshot;
    String::from_utf8(
        Records::read(&snapshot)
            .unwrap()
            .keys
            .into_keys()
            .flatten()
            .collect(),
    )
    .unwrap()
}

#[test]
fn a_survivor_gives_up_even_the_writes_that_it_did_not_know_to_be_committed() {
    let (mut members, [first, second, third]) = Members::running();
    // With one member away, the third has every write that is acknowledged. It is a follower.
    drop(second);
    members.put("b");
    members.put("c");
    third.crash();
    first.crash();
    fs::remove_dir_all(members.volume(0)).unwrap();
    let survey = |ordinal| {
        serde_json::from_str::<Survivor>(&stdout_of(&mut members.job(ordinal, "survey"))).unwrap()
    };
    assert!(survey(2).rank() > survey(1).rank());
    assert_contains(error_of(&mut members.job(0, "survey")), "it has no data");
    fs::remove_dir_all(members.volume(1)).unwrap();

    let third = members.start(2);
    third.0.wait_for_output(r#""caller":"#);
    assert_eq!(keys_in_the_way_back(&members, 2, 8), "abc");
    stdout_of(&mut members.job(2, "salvage 9"));
    drop(third);
    members.restore = 9;
    let (first, third) = (members.start(0), members.start(2));
    first.0.wait_for_output(JOINED);
    members.expect_keys(0, &["a", "b", "c"]);
    assert!(
        members
            .volume(2)
            .join("data.before-restore-9/member/wal")
            .exists()
    );

    // With its log damaged, a member still has its database to offer.
    drop((first, third));
    members.damage_log(2);
    assert_contains(
        stdout_of(&mut members.job(2, "survey")),
        "only its database counts",
    );
    assert_eq!(keys_in_the_way_back(&members, 2, 10), "abc");
}

#[test]
fn a_learner_that_is_left_alone_gives_up_its_data_with_a_warning() {
    // With the second, it is a learner by a snapshot, and no longer by an entry of its log.
    for flags in [&[][..], &["--snapshot-count=1"]] {
        let (members, [first]) = Members::running();
        // Without a client's port that it can reach, it never asks to be promoted.
        let elsewhere = format!("--listen-client-urls={}", members.urls("2")[0]);
        let learner = members.start_with(1, &[&[&*elsewhere], flags].concat());
        learner.0.wait_for_output("joining as a learner");
        ["b", "c"].iter().for_each(|key| members.put(key));
        members.expect_keys(2, &["a", "b", "c"]);
        first.crash();

        let survivor: Survivor =
            serde_json::from_str(&stdout_of(&mut members.job(1, "survey"))).unwrap();
        assert_contains(survivor.flaw.unwrap(), "still catching up");
        assert_eq!(keys_in_the_way_back(&members, 1, 8), "abc");
    }
}
