//! ignition-server: how soon a payload is there, a whole pool at once, and its heap.

use std::io::{Read, Write};
use std::sync::Barrier;
use std::thread;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::support::DEADLINE;
use crate::support::ignition::{RELEASE, Replica, Site, authorization};
use crate::table::{Table, Target, median};
use crate::usage;

const RUNS: usize = 7;
const NODES: usize = 500;

pub fn measure(table: &mut Table) {
    let (mut cold, mut warm, mut last) = (Vec::new(), Vec::new(), None);
    for _ in 0..RUNS {
        let site = Site::new();
        site.prepare_kubernetes();
        let server = site.start();
        cold.push(first_payload(&site, &server, "cold").0);
        let (milliseconds, token) = first_payload(&site, &server, "warm");
        warm.push(milliseconds);
        last = Some((site, server, token));
    }
    for (case, times) in [("fetching checksums", cold), ("checksums known", warm)] {
        table.row(
            &format!("ignition-server: payload, {case}, ms"),
            median(times),
            None,
            Target::AtMost(200.0),
        );
    }

    let (_site, server, token) = last.unwrap();
    thread::sleep(Duration::from_secs(5));
    table.row(
        "idle heap of ignition-server, MiB",
        usage::heap_kib(server.process.id()) / 1024.0,
        None,
        Target::None,
    );

    let (payload, start) = (server.payload(&token), Barrier::new(NODES + 1));
    let (served, time) = thread::scope(|scope| {
        let node = || {
            start.wait();
            fetch(&server, &token).is_some_and(|answer| answer.ends_with(&payload))
        };
        let nodes: Vec<_> = (0..NODES).map(|_| scope.spawn(node)).collect();
        let started = Instant::now();
        start.wait();
        let served = nodes
            .into_iter()
            .filter_map(|node| node.join().ok())
            .filter(|is_served| *is_served);
        (served.count(), started.elapsed())
    });
    table.row(
        "ignition-server: nodes served, of 500 at once",
        served as f64,
        None,
        Target::AtLeast(NODES as f64),
    );
    table.row(
        "ignition-server: time for all of them, ms",
        time.as_secs_f64() * 1000.0,
        None,
        Target::None,
    );
}

/// The milliseconds from the request that creates the token Secret to a whole payload, and the token.
fn first_payload(site: &Site, server: &Replica, pool: &str) -> (f64, String) {
    site.put_pool_settings(pool, &json!({}));
    let started = Instant::now();
    let token = site.add_token(pool, RELEASE, "", &[]);
    while fetch(server, &token).is_none() {
        assert!(started.elapsed() < DEADLINE, "no payload");
        thread::sleep(Duration::from_millis(2));
    }
    (started.elapsed().as_secs_f64() * 1000.0, token)
}

/// One attempt, on a connection of its own.
fn fetch(server: &Replica, token: &str) -> Option<String> {
    let (mut stream, mut answer) = (server.connect(), String::new());
    let request = format!(
        "GET /ignition HTTP/1.1\r\nHost: a\r\n{}\r\n\r\n",
        authorization(token)
    );
    stream
        .write_all(request.as_bytes())
        .and_then(|()| stream.read_to_string(&mut answer))
        .ok()?;
    answer.starts_with("HTTP/1.1 200").then_some(answer)
}
