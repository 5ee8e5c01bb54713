//! `run` on an OpenShift control plane, by `parity measure`.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use serde_json::Value;

use crate::support::{HOSTPLANE, project_file, stdout_of};
use crate::table::{Table, Target, median};

const RUNS: usize = 5;
/// Long enough for each watch to be renewed.
const IDLE_SECONDS: u32 = 300;
const HEAD_START: Duration = Duration::from_secs(25);

const TIME: &str = "run: time to the last object, s";
const CPU: &str = "run: CPU until then, s";
const REQUESTS: &str = "run: API requests";
const HEAP: &str = "run: heap when settled, MiB";
const RESIDENT: &str = "run: resident when settled, MiB";
pub const CHARTED: [&str; 5] = [TIME, CPU, REQUESTS, HEAP, RESIDENT];

/// The figure, its field in parity's output, and its target given the peer's.
type Row = (&'static str, &'static str, fn(Option<f64>) -> Target);

fn run(parity: &Path, binary: &Path, idle_seconds: u32) -> Value {
    let (mut measure, idle) = (
        Command::new(project_file("scripts/parity")),
        format!("--idle={idle_seconds}"),
    );
    serde_json::from_str(&stdout_of(
        measure
            .arg(parity)
            .arg(binary)
            .args(["measure", "none", &idle]),
    ))
    .unwrap()
}

pub fn measure(table: &mut Table, peer: Option<&Path>) {
    let parity = std::env::var_os("HOSTPLANE_PARITY")
        .map_or(project_file("../shared/parity"), PathBuf::from);
    if !parity.is_dir() {
        return println!(
            "SKIPPED: `run`, because {} does not exist",
            parity.display()
        );
    }
    let measured = |binary: &Path, idle| run(&parity, binary, idle);
    // In turns, so that a slow minute of the machine falls on both.
    let busy: Vec<_> = (0..RUNS)
        .map(|_| {
            (
                measured(Path::new(HOSTPLANE), 0),
                peer.map(|peer| measured(peer, 0)),
            )
        })
        .collect();
    // Neither is in the other's way while they idle.
    let idle = [std::thread::scope(|scope| {
        let theirs = peer.map(|peer| scope.spawn(|| measured(peer, IDLE_SECONDS)));
        std::thread::sleep(HEAD_START);
        (
            measured(Path::new(HOSTPLANE), IDLE_SECONDS),
            theirs.map(|theirs| theirs.join().unwrap()),
        )
    })];

    let rows: [Row; 9] = [
        ("run: objects", "objects", |_| Target::None),
        (TIME, "seconds_to_last_object", |peer| {
            Target::share_of(peer, 0.5)
        }),
        (CPU, "cpu_seconds", |_| Target::None),
        (REQUESTS, "requests", |_| Target::AtMost(350.0)),
        ("run: of those, writes", "writes", |_| Target::None),
        ("run: resident at the peak, MiB", "peak_rss_mib", |_| {
            Target::None
        }),
        (RESIDENT, "idle_rss_mib", |_| Target::None),
        (HEAP, "idle_heap_mib", |_| Target::AtMost(8.0)),
        ("run: writes when settled", "idle_writes", |_| {
            Target::AtMost(0.0)
        }),
    ];
    for (name, field, target) in rows {
        let runs = if field.starts_with("idle") {
            &idle[..]
        } else {
            &busy
        };
        let ours = runs
            .iter()
            .map(|(ours, _)| ours[field].as_f64().unwrap())
            .collect();
        let theirs: Option<_> = runs
            .iter()
            .map(|(_, theirs)| theirs.as_ref()?[field].as_f64())
            .collect();
        let theirs = theirs.map(median);
        table.row(name, median(ours), theirs, target(theirs));
    }
}
