//! `run` on an OpenShift control plane, by `parity measure`.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use crate::support::{HOSTPLANE, project_file, stdout_of};
use crate::table::{Table, Target, median};

const RUNS: usize = 5;
const IDLE_SECONDS: u32 = 120;

const TIME: &str = "run: time to the last object, s";
const CPU: &str = "run: CPU until then, s";
const REQUESTS: &str = "run: API requests";
const HEAP: &str = "run: heap when settled, MiB";
const RESIDENT: &str = "run: resident when settled, MiB";
const IDLE_CPU: &str = "run: CPU when settled, s in 120 s";
pub const CHARTED: [&str; 6] = [TIME, CPU, REQUESTS, HEAP, RESIDENT, IDLE_CPU];

/// The first of them is watched while it idles.
#[derive(Default)]
struct Runs(Vec<Value>);

impl Runs {
    fn add(&mut self, parity: &Path, binary: &Path) {
        let idle = format!("--idle={}", if self.0.is_empty() { IDLE_SECONDS } else { 0 });
        let mut measure = Command::new(project_file("scripts/parity"));
        let printed = stdout_of(measure.arg(parity).arg(binary).args(["measure", "none", &idle]));
        self.0.push(serde_json::from_str(&printed).unwrap());
    }

    fn figure(&self, field: &str) -> Option<f64> {
        let counted = self.0.iter().take(if field.starts_with("idle") { 1 } else { RUNS });
        let values: Vec<_> = counted.map(|run| run[field].as_f64().unwrap()).collect();
        (!values.is_empty()).then(|| median(values))
    }
}

pub fn measure(table: &mut Table, peer: Option<&Path>) {
    let parity = std::env::var_os("HOSTPLANE_PARITY").map_or(project_file("../shared/parity"), PathBuf::from);
    if !parity.is_dir() {
        return println!("SKIPPED: `run`, because {} does not exist", parity.display());
    }
    let (mut ours, mut theirs) = (Runs::default(), Runs::default());
    // In turns, so that a slow minute of the machine falls on both.
    for _ in 0..RUNS {
        ours.add(&parity, Path::new(HOSTPLANE));
        peer.inspect(|peer| theirs.add(&parity, peer));
    }
    let share = |field, share| Target::share_of(theirs.figure(field), share);
    let rows = [
        ("run: objects", "objects", Target::None),
        (TIME, "seconds_to_last_object", share("seconds_to_last_object", 0.5)),
        (CPU, "cpu_seconds", Target::None),
        (REQUESTS, "requests", Target::AtMost(350.0)),
        ("run: of those, writes", "writes", Target::None),
        ("run: resident at the peak, MiB", "peak_rss_mib", Target::None),
        (RESIDENT, "idle_rss_mib", Target::None),
        (HEAP, "idle_heap_mib", Target::AtMost(8.0)),
        ("run: writes when settled", "idle_writes", Target::AtMost(0.0)),
        (IDLE_CPU, "idle_cpu_seconds", share("idle_cpu_seconds", 0.1)),
    ];
    for (name, field, target) in rows {
        table.row(name, ours.figure(field).unwrap(), theirs.figure(field), target);
    }
}
