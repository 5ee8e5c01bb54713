//! Rotation and expiry. Time is moved by the Secret's annotations.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use hostplane_api::workers::token::{EXPIRES_AT, GENERATED_AT, IS_TOKEN, REACHED, UPGRADE_TYPE};
use hostplane_engine::kinds;
use hostplane_engine::object::Fields;
use jiff::Timestamp;
use rustix::process::Signal;
use serde_json::Value;

use crate::support::ignition::{RELEASE, Replica, Site, token_secret};
use crate::support::{wait_for, wait_until};

const ROTATION: Duration = Duration::from_mins(330);

#[track_caller]
fn await_refusal(server: &Replica, token: &str) {
    wait_until("the token to stop working", || server.fetch(token).0 == 511);
}

#[test]
fn replicas_rotate_once_and_an_old_token_lasts_one_rotation() {
    let site = Site::new();
    site.prepare_kubernetes();
    let (first, mut replicas) = (site.add_pool("a", ""), [site.start(), site.start()]);
    let payload = replicas[0].payload(&first);
    let next_after = |token: &str| {
        wait_for("a rotation", || {
            Some(site.entry("a", "token")).filter(|now| now != token)
        })
    };

    // Only a timer can start this rotation.
    site.annotate(
        "a",
        GENERATED_AT,
        (Timestamp::now() - ROTATION + Duration::from_secs(1)).to_string(),
    );
    let second = next_after(&first);
    for replica in &replicas {
        assert_eq!(replica.payload(&second), payload);
        assert_eq!(replica.payload(&first), payload);
    }
    assert_eq!(
        (site.entry("a", "old_token"), second.len()),
        (first.clone(), 36)
    );

    site.annotate("a", GENERATED_AT, Value::Null);
    let third = next_after(&second);
    for replica in &replicas {
        assert_eq!(replica.payload(&third), payload);
        assert_eq!(
            (replica.fetch(&second).0, replica.fetch(&first).0),
            (200, 511)
        );
        assert_eq!(replica.metric("ign_server_payload_cache_total"), 2);
        assert_eq!(replica.metric("ign_server_payload_cache_miss_total"), 1);
    }
    assert_eq!(
        replicas
            .iter()
            .map(|replica| replica.metric("ign_server_token_rotation_total"))
            .sum::<u64>(),
        2
    );
    assert_eq!(site.entry("a", "token"), third);

    site.annotate(
        "a",
        EXPIRES_AT,
        (Timestamp::now() + Duration::from_secs(1)).to_string(),
    );
    wait_until("the expired Secret to go", || site.secret("a").is_none());
    for replica in &mut replicas {
        [&second, &third]
            .into_iter()
            .for_each(|token| await_refusal(replica, token));
        wait_until("an empty cache", || {
            replica.metric("ign_server_payload_cache_total") == 0
        });
        assert!(replica.process.end(Signal::TERM).success());
        let log = replica.process.output();
        for token in [&first, &second, &third] {
            assert!(
                !log.contains(token) && !log.contains(&BASE64_STANDARD.encode(token)),
                "{log}"
            );
        }
    }
}

#[test]
fn a_token_ends_with_whatever_takes_it_away() {
    let site = Site::new();
    site.prepare_kubernetes();
    let server = site.start();
    type End<'a> = &'a dyn Fn(&str);
    let ends: [(&str, End); 4] = [
        ("deleted", &|pool| {
            site.delete(kinds::SECRET, &token_secret(pool))
        }),
        ("unmarked", &|pool| {
            site.annotate(pool, IS_TOKEN, Value::Null)
        }),
        ("garbled", &|pool| site.annotate(pool, EXPIRES_AT, "soon")),
        ("emptied", &|pool| {
            site.put(kinds::SECRET, &token_secret(pool), &[("token", "")])
        }),
    ];
    for (pool, end) in ends {
        let token = site.add_pool(pool, "");
        server.payload(&token);
        end(pool);
        await_refusal(&server, &token);
    }
    wait_until("an unreadable expiry to count as past", || {
        site.secret("garbled").is_none()
    });
    assert_eq!(server.metric("ign_server_payload_cache_total"), 0);
}

#[test]
fn refused_writes_are_retried_and_a_settled_server_writes_nothing() {
    let site = Site::new();
    site.prepare_kubernetes();
    site.delete(kinds::ROLE_BINDING, "secrets");
    site.delete(kinds::ROLE, "secrets");
    site.grant("", "secrets", &["get", "list", "watch"]);
    let token = site.add_pool("a", "");
    site.annotate("a", UPGRADE_TYPE, "InPlace");
    site.annotate("a", GENERATED_AT, Value::Null);
    site.add_token("broken", RELEASE, "", &[]);
    let server = site.start();
    server.process.wait_for_output("forbidden");
    let payload = server.payload(&token);
    wait_until("a failed rotation to be undone", || {
        server.metric("ign_server_payload_cache_total") == 1
    });

    site.grant("", "*", &["patch"]);
    wait_until("the report", || site.entry("a", "reason") == "AsExpected");
    assert_eq!(
        hostplane_ignition::decode(site.entry("a", "payload")).unwrap(),
        payload
    );
    wait_until("the rotation", || site.entry("a", "old_token") == token);
    wait_until("the mark", || {
        site.secret("a").unwrap().annotation(REACHED).is_some()
    });
    site.failure(
        "broken",
        "failed to generate payload: waiting for ConfigMap nodepool-broken",
    );

    // Neither this replica nor a new one has anything to add, however often the broken pool fails.
    let to_secrets = || {
        site.writes()
            .iter()
            .filter(|write| write.contains("/secrets/"))
            .count()
    };
    let errors = r#"controller_runtime_reconcile_errors_total{controller="payload"}"#;
    let (before, newcomer) = (to_secrets(), site.start());
    assert_eq!(newcomer.payload(&token), payload);
    for round in ["1", "2"] {
        let failed = [&server, &newcomer].map(|replica| (replica, replica.metric(errors)));
        site.put(kinds::CONFIG_MAP, "unrelated", &[("round", round)]);
        wait_until("more passes", || {
            failed
                .iter()
                .all(|(replica, failed)| replica.metric(errors) > *failed)
        });
    }
    assert_eq!(to_secrets(), before);

    site.annotate("a", UPGRADE_TYPE, "Replace");
    wait_until("the stored payload to go", || {
        site.entry("a", "payload").is_empty()
    });
}

#[test]
fn a_token_that_ended_while_no_server_ran_does_not_come_back_as_the_old_one() {
    let site = Site::new();
    site.prepare_kubernetes();
    let ended = site.add_pool("a", "");
    site.annotate(
        "a",
        GENERATED_AT,
        (Timestamp::now() - ROTATION - ROTATION).to_string(),
    );
    let server = site.start();
    server.payload(&wait_for("a rotation", || {
        Some(site.entry("a", "token")).filter(|now| *now != ended)
    }));
    assert_eq!(server.fetch(&ended).0, 511);
}
