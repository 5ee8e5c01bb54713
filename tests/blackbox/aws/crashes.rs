//! `kill -9` at each call in turn: AWS has acted, and the operator never hears of it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::gate::Answer;
use super::moto::rules;
use super::*;

/// Starts an operator and kills it at its call of that number. False if it `is_done` with fewer.
fn crash_at(cluster: &Cluster, number: usize, is_done: impl Fn() -> bool) -> bool {
    let (is_cut, mut calls) = (Arc::new(AtomicBool::new(false)), 0);
    let cut = is_cut.clone();
    cluster.gate.set(move |call, forward| {
        // The check of the identity comes at any time, and changes nothing.
        if call.parameter("MaxResults").is_some() {
            return forward(call);
        }
        calls += 1;
        let answer = if calls <= number {
            forward(call)
        } else {
            Answer::Withheld
        };
        cut.store(calls >= number, Ordering::SeqCst);
        if calls < number {
            answer
        } else {
            Answer::Withheld
        }
    });
    let operator = cluster.start();
    wait_until("the call, or the end of the work", || {
        is_cut.load(Ordering::SeqCst) || is_done()
    });
    drop(operator);
    cluster.gate.open();
    is_cut.load(Ordering::SeqCst)
}

fn finish(cluster: &Cluster, is_done: impl Fn() -> bool) {
    let _operator = cluster.start();
    wait_until("the work to end", is_done);
}

fn with_zone() -> (Cluster, String) {
    let cluster = Cluster::new(&json!({}));
    let zone = cluster.account.new_zone(&cluster.account.vpc);
    (cluster, zone)
}

#[test]
fn a_link_is_made_once_and_removed_whole_wherever_the_operator_dies() {
    let (cluster, zone) = with_zone();
    let is_made = || cluster.is_true(LINK, API, "AWSEndpointAvailable");
    let is_gone = || cluster.get(LINK, API).is_none();
    for number in 1.. {
        cluster.offer(API, &[]);
        let cut_making = crash_at(&cluster, number, is_made);
        finish(&cluster, is_made);
        assert_eq!(cluster.count(&zone), [1, 1, 1], "call {number}");
        assert_eq!(
            cluster.expect(LINK, API)["status"]["endpointID"],
            cluster.account.endpoints()[0]["vpcEndpointId"]
        );

        cluster.delete(LINK, API);
        let cut_removing = crash_at(&cluster, number, is_gone);
        finish(&cluster, is_gone);
        assert_eq!(cluster.count(&zone), [0, 0, 0], "call {number}");
        if !cut_making && !cut_removing {
            return assert!(number > 8);
        }
    }
}

#[test]
fn a_half_made_link_that_is_deleted_leaves_nothing() {
    let (cluster, zone) = with_zone();
    for number in 1.. {
        cluster.offer(API, &[]);
        let was_cut = crash_at(&cluster, number, || {
            cluster.is_true(LINK, API, "AWSEndpointAvailable")
        });
        cluster.delete(LINK, API);
        finish(&cluster, || cluster.get(LINK, API).is_none());
        assert_eq!(cluster.count(&zone), [0, 0, 0], "call {number}");
        if !was_cut {
            return assert!(number > 8);
        }
    }
}

#[test]
fn the_workers_group_is_made_once_and_removed_wherever_the_operator_dies() {
    let cluster = Cluster::new(&json!({}));
    cluster.run_api_server();
    let is_made = || cluster.is_true(kinds::CONTROL_PLANE, "example", CREATED);
    let is_gone = || cluster.get(kinds::CONTROL_PLANE, "example").is_none();
    for number in 1.. {
        let cut_making = crash_at(&cluster, number, is_made);
        finish(&cluster, is_made);
        assert_eq!(
            cluster
                .account
                .groups()
                .iter()
                .map(|group| rules(group).len())
                .collect::<Vec<_>>(),
            [12]
        );

        cluster.delete_control_plane();
        let cut_removing = crash_at(&cluster, number, is_gone);
        finish(&cluster, is_gone);
        assert!(cluster.account.groups().is_empty(), "call {number}");
        if !cut_making && !cut_removing {
            return assert!(number > 4);
        }
        cluster.create_control_plane(&json!({}));
    }
}
