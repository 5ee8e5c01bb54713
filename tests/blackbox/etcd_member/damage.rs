//! Data that has changed on the disk is not served.

use std::fs;

use hostplane_api::member::Survivor;

use super::rig::{JOINED, Members};
use crate::support::etcd::{change_on_disk, succeeds};
use crate::support::{assert_contains, stdout_of, wait_until};

const VALUE: &str = "precious-value";

fn database(members: &Members, ordinal: u8) -> std::path::PathBuf {
    members.volume(ordinal).join("data/member/snap/db")
}

fn store(members: &Members, count: u8) {
    stdout_of(&mut members.ctl(0, &format!("put precious {VALUE}")));
    let has_it = |ordinal| {
        String::from_utf8_lossy(&fs::read(database(members, ordinal)).unwrap()).contains(VALUE)
    };
    wait_until("the value to be on disk", || (0..count).all(has_it));
    // A member serves its newest records from memory.
    members.put("a");
}

/// From the member's own database, once it answers.
fn read(members: &Members, ordinal: u8) -> Option<String> {
    let output = members
        .ctl(ordinal, "get precious --consistency=s --print-value-only")
        .output()
        .unwrap();
    output
        .status
        .success()
        .then(|| String::from_utf8_lossy(&output.stdout).trim().into())
}

#[test]
fn the_odd_one_of_three_is_replaced_while_it_runs_and_before_it_starts() {
    let (members, [_first, second, third]) = Members::running();
    store(&members, 3);
    change_on_disk(&database(&members, 1), VALUE);
    second.0.wait_for_output("the member's data is damaged");
    wait_until("the replacement", || {
        second.0.output().matches(JOINED).count() == 2
    });
    assert_eq!(read(&members, 1).unwrap(), VALUE);

    // After a crash it has no checksum of its own, and the others have compacted their history since.
    third.crash();
    change_on_disk(&database(&members, 2), VALUE);
    ["b", "c"].iter().for_each(|key| members.put(key));
    stdout_of(&mut members.ctl(0, "compact --physical 7"));
    let third = members.join(2);
    let log = third.0.output();
    assert_contains(
        &log[..log.find(r#""caller":"#).unwrap()],
        "its records differ from those of both other members",
    );
    assert_eq!(read(&members, 2).unwrap(), VALUE);
}

#[test]
fn a_single_member_stops_serving_what_has_changed_under_it() {
    for is_running in [false, true] {
        let (members, [member]) = Members::running();
        store(&members, 1);
        drop(member);
        let running = is_running.then(|| members.start(0));
        if let Some(member) = &running {
            member.0.wait_for_output("the member's records are sound");
        }
        change_on_disk(&database(&members, 0), VALUE);
        let member = running.unwrap_or_else(|| members.start(0));
        member.0.wait_for_output("will not start empty");
        assert_contains(member.0.output(), "its records have changed");
        assert!(!succeeds(&mut members.ctl(0, "get precious")));
        let survivor: Survivor =
            serde_json::from_str(&stdout_of(&mut members.job(0, "survey"))).unwrap();
        assert_contains(survivor.flaw.unwrap(), "its records have changed");
    }
}
