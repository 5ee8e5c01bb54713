//! A backup that exits with 0 can be restored, whatever is wrong with one member or with the way to it.

use std::io::Read;
use std::net::{TcpListener, TcpStream};

use hostplane_etcd::records::Records;
use proptest::prelude::*;

use super::*;
use crate::support::etcd::change_on_disk;
use crate::support::process::{Process, free_port};
use crate::support::wait_until;

const VALUE: &str = "precious-value";

/// Leads to the first member. `on_snapshot` is called once, when a connection has carried a megabyte, and says whether to cut it.
pub fn interrupting_proxy(
    etcd: &Etcd,
    on_snapshot: impl FnOnce() -> bool + Send + 'static,
) -> String {
    let (listener, member) = (
        TcpListener::bind("127.0.0.1:0").unwrap(),
        etcd.members[0].url.replace("https://", ""),
    );
    let (url, hook) = (
        format!("https://{}", listener.local_addr().unwrap()),
        std::sync::Arc::new(std::sync::Mutex::new(Some(on_snapshot))),
    );
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let (server, hook) = (TcpStream::connect(&member).unwrap(), hook.clone());
            let (mut from, mut to) = (client.try_clone().unwrap(), server.try_clone().unwrap());
            std::thread::spawn(move || {
                std::io::copy(&mut from, &mut to)
                    .and_then(|_| to.shutdown(std::net::Shutdown::Both))
            });
            std::thread::spawn(move || {
                let is_snapshot = std::io::copy(&mut (&server).take(1 << 20), &mut &client)
                    .is_ok_and(|count| count == 1 << 20);
                let hook = hook.lock().unwrap().take_if(|_| is_snapshot);
                if !hook.is_some_and(|hook| hook()) {
                    let _ = std::io::copy(&mut &server, &mut &client);
                }
                client.shutdown(std::net::Shutdown::Both)
            });
        }
    });
    url
}

fn store_value(etcd: &Etcd) {
    etcd.run(&["put", "precious", VALUE]);
    let has_it =
        |member| String::from_utf8_lossy(&fs::read(etcd.database(member)).unwrap()).contains(VALUE);
    wait_until("the value to be on disk", || {
        etcd.members.iter().all(has_it)
    });
}

#[test]
fn a_damaged_member_is_passed_over_and_two_that_differ_give_no_backup() {
    // Each in turn, since they are asked in the order of their IDs.
    for index in 0..3 {
        let (mut etcd, folder) = (Etcd::start(3, &[]), tempfile::tempdir().unwrap());
        store_value(&etcd);
        let backup = |etcd: &Etcd| {
            let mut command = etcd_backup(etcd, folder.path());
            command
                .arg("--to")
                .arg(tempfile::tempdir_in(&folder).unwrap().keep());
            command
        };
        change_on_disk(&etcd.database(&etcd.members[index]), VALUE);
        stdout_of(&mut backup(&etcd));
        let saved = String::from_utf8_lossy(&fs::read(folder.path().join("snapshot.db")).unwrap())
            .into_owned();
        assert!(
            saved.contains(VALUE) && !saved.contains("XXXX"),
            "with member {index} damaged"
        );
        if index == 0 {
            drop(etcd.members.pop());
            assert_contains(
                error_of(&mut backup(&etcd)),
                "no other member tells which is right",
            );
        }
    }
}

#[test]
fn a_cut_stream_is_taken_again_and_a_lone_member_that_would_not_load_gives_no_backup() {
    let (etcd, folder) = (Etcd::start(1, &[]), tempfile::tempdir().unwrap());
    assert!((0..3).all(|index| etcd.add_ballast(index)));
    store_value(&etcd);
    let (cut, was_cut) = std::sync::mpsc::channel();
    let mut backup = etcd_backup(&etcd, folder.path());
    backup.arg("--to").arg(folder.path().join("to"));
    stdout_of(backup.args([
        "--etcd-endpoint",
        &interrupting_proxy(&etcd, move || cut.send(()).is_ok()),
    ]));
    was_cut.try_recv().unwrap();

    // The tag and the length of the record's key.
    change_on_disk(&etcd.database(&etcd.members[0]), "\n\u{8}precious");
    assert_contains(error_of(&mut backup), "is damaged");
}

/// Near the starts of pages, where their structure is.
#[test]
fn whatever_byte_changes_etcd_loads_what_passes_the_check() {
    let (etcd, folder) = (Etcd::start(1, &[]), tempfile::tempdir().unwrap());
    let lease = etcd
        .run(&["lease", "grant", "600"])
        .split(' ')
        .nth(1)
        .unwrap()
        .to_owned();
    for index in 0..12 {
        etcd.run(&[
            "put",
            &format!("key-{}", index % 8),
            &"v".repeat(index * 90),
            "--lease",
            &lease,
        ]);
    }
    etcd.run(&["del", "key-3"]);
    let path = folder.path().join("snapshot.db");
    etcd.run(&["snapshot", "save", path.to_str().unwrap()]);
    let sound = fs::read(&path).unwrap();
    let keys = Records::read(&fs::File::open(&path).unwrap()).unwrap().keys;
    assert_eq!(keys.len(), 7);

    let (refused, loaded) = (std::cell::Cell::new(0), std::cell::Cell::new(0));
    proptest!(ProptestConfig::with_cases(600), |(page in 0..sound.len() / 4096, offset in 0..200_usize, bit in 0..8_u8)| {
        let mut bytes = sound.clone();
        bytes[page * 4096 + offset] ^= 1_u8 << bit;
        fs::write(&path, bytes).unwrap();
        match Records::read(&fs::File::open(&path).unwrap()) {
            Err(_) => refused.set(refused.get() + 1),
            // Only a comparison finds these. A start takes too long to try them all.
            Ok(records) if records.keys != keys && loaded.get() < 6 => {
                loaded.set(loaded.get() + 1);
                assert_loads(&path);
            }
            Ok(_) => {}
        }
    });
    assert!(
        refused.get() > 50 && loaded.get() > 0,
        "{refused:?} {loaded:?}"
    );
}

fn assert_loads(snapshot: &Path) {
    let data = tempfile::tempdir().unwrap();
    let database = data.path().join("member/snap/db");
    fs::create_dir_all(database.parent().unwrap()).unwrap();
    fs::copy(snapshot, &database).unwrap();
    hostplane_etcd::snapshot::detach(
        &fs::File::options()
            .read(true)
            .write(true)
            .open(database)
            .unwrap(),
        0,
    )
    .unwrap();
    let [clients, peers] =
        [free_port(), free_port()].map(|port| format!("http://127.0.0.1:{port}"));
    let mut etcd = tool("etcd");
    etcd.args([
        "--listen-client-urls",
        &clients,
        "--advertise-client-urls",
        &clients,
        "--listen-peer-urls",
        &peers,
    ]);
    let mut etcd = Process::start(etcd.arg("--data-dir").arg(data.path()));
    wait_until("etcd to serve", || {
        assert!(etcd.is_running(), "etcd cannot load it");
        crate::support::etcd::succeeds(tool("etcdctl").args([
            "--endpoints",
            &clients,
            "get",
            "--prefix",
            "",
        ]))
    });
}
