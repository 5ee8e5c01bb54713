//! The heap of the continuous backup, under 200 writes a second.

use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use hostplane_runtime::{http, tls};
use serde_json::json;

use crate::support::following::Following;
use crate::support::process::Process;
use crate::support::s3::{BUCKET, S3};
use crate::table::{Table, Target};
use crate::usage;

const RATE: u32 = 200;
const DURATION: Duration = Duration::from_secs(40);
/// So many keys of this size are a usual cluster's data. Random bytes do not compress, as with Secrets.
const USUAL: (u32, usize) = (2000, 2 << 10);

pub fn measure(table: &mut Table) {
    let (keys, bytes) = USUAL;
    for (name, keys, bytes) in [
        ("usual data", keys, bytes),
        ("10 times the keys and values", keys * 10, bytes * 10),
    ] {
        let (rate, heap) = peak_heap(keys, bytes);
        let figure = |what| format!("continuous backup, {name}: {what}");
        table.row(
            &figure("writes/s"),
            rate,
            None,
            Target::AtLeast(f64::from(RATE) * 0.98),
        );
        table.row(&figure("peak heap, MiB"), heap, None, Target::AtMost(16.0));
    }
}

/// With the rate that was reached. Pieces are merged and read back often, so that this counts too.
fn peak_heap(keys: u32, bytes: usize) -> (f64, f64) {
    let (following, s3) = (Following::new(&format!("s3://{BUCKET}/bench")), S3::start());
    let (etcd, mut random) = (&following.etcd, fastrand::Rng::with_seed(1));
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .unwrap();
    let [ca, certificate, key] =
        ["ca.crt", "client.crt", "client.key"].map(|file| etcd.certificates.path(file));
    let trust = tls::client(ca, Some(tls::Identity { certificate, key }), &[])
        .unwrap()
        .current();
    let client = http::client::builder((*trust).clone()).build().unwrap();
    let mut put = |key: u32| {
        let mut value = vec![0; bytes];
        random.fill(&mut value);
        let body = json!({ "key": BASE64_STANDARD.encode(format!("/registry/{key}")), "value": BASE64_STANDARD.encode(value) });
        let request = client
            .post(format!("{}/v3/kv/put", etcd.members[0].url))
            .body(body.to_string());
        async { request.send().await.unwrap().error_for_status().unwrap() }
    };
    for batch in 0..keys / 50 {
        runtime.block_on(futures::future::join_all(
            (0..50).map(|index| put(batch * 50 + index)),
        ));
    }
    let pod =
        Process::start(s3.reached_by(&mut following.command(&["--merge-every=10s"], "follow")));
    pod.wait_for_output("stored a snapshot");

    let (started, mut written, mut peak) = (Instant::now(), 0, 0.0_f64);
    while started.elapsed() < DURATION {
        let due = (started.elapsed().as_secs_f64() * f64::from(RATE)) as u32;
        runtime.block_on(futures::future::join_all(
            (written..due).map(|number| put(number % keys)),
        ));
        written = due;
        peak = peak.max(usage::heap_kib(pod.id()) / 1024.0);
        std::thread::sleep(Duration::from_millis(5));
    }
    assert!(!pod.output().contains("interrupted"), "{}", pod.output());
    (f64::from(written) / started.elapsed().as_secs_f64(), peak)
}
