//! `make bench`: the speed and memory of the release build. `docs/figures.md` has the method.

#![allow(clippy::unwrap_used, clippy::panic, reason = "a measurement that goes wrong must stop")]

mod chain;
mod ignition;
mod small;
#[allow(dead_code, unused_imports, unused_macros, reason = "the tests use all of it")]
#[path = "../../tests/blackbox/support/mod.rs"]
mod support;
mod usage;

use std::path::PathBuf;
use std::process::{Command, ExitCode};

use support::HOSTPLANE;

/// Whose programs are measured.
pub enum Programs {
    Ours,
    /// A folder with another implementation's, under the same link names.
    Peer(PathBuf),
}

impl Programs {
    fn command(&self, name: &str) -> Command {
        let mut command = Command::new(match self {
            Self::Ours => PathBuf::from(HOSTPLANE),
            Self::Peer(folder) => folder.join(name),
        });
        std::os::unix::process::CommandExt::arg0(&mut command, name).env_clear();
        command
    }
}

/// Prints rows, and remembers whether one missed its target.
#[derive(Default)]
struct Table {
    has_missed: bool,
}

enum Target {
    None,
    AtMost(f64),
    AtLeast(f64),
}

impl Table {
    fn outcome(&self) -> ExitCode {
        if self.has_missed { ExitCode::FAILURE } else { ExitCode::SUCCESS }
    }

    fn row(&mut self, figure: &str, ours: f64, peer: Option<f64>, target: Target) {
        let (wanted, is_met) = match target {
            Target::None => (String::new(), true),
            Target::AtMost(limit) => (format!("<= {limit:.2}"), ours <= limit),
            Target::AtLeast(limit) => (format!(">= {limit:.2}"), ours >= limit),
        };
        self.has_missed |= !is_met;
        let peer = peer.map(|peer| format!("{peer:.2}")).unwrap_or_default();
        println!("{figure:<58} {ours:>9.2} {peer:>9} {wanted:>11}{}", if is_met { "" } else { "  MISSED" });
    }
}

fn main() -> ExitCode {
    hostplane_tunnel::tcp::raise_file_limit();
    let peer = std::env::var_os("HOSTPLANE_BENCH_PEER").map(|folder| Programs::Peer(folder.into()));
    let mut table = Table::default();
    println!("{:<58} {:>9} {:>9} {:>11}", "", "ours", "peer", "target");
    ignition::measure(&mut table);
    if std::env::args().any(|argument| argument == "ignition") {
        return table.outcome();
    }
    let size = std::fs::metadata(HOSTPLANE).unwrap().len();
    table.row("binary, MiB", size as f64 / f64::from(1 << 20), None, Target::None);
    for (name, heap) in small::idle_heaps() {
        table.row(&format!("idle heap of {name}, MiB"), heap, None, Target::AtMost(2.0));
    }
    let prober = small::prober_milliseconds;
    table.row(
        "availability-prober, ms",
        prober(&Programs::Ours),
        peer.as_ref().map(prober),
        Target::AtMost(10.0),
    );

    // Times compare only side by side, so these targets need a peer.
    let (ours, theirs) = (chain::measure(&Programs::Ours), peer.as_ref().map(chain::measure));
    let speed = theirs.as_ref().map(|theirs| theirs.mib_per_second);
    let faster = speed.map_or(Target::None, |speed| Target::AtLeast(3.0 * speed));
    table.row("chain, MiB/s", ours.mib_per_second, speed, faster);
    let rate = theirs.as_ref().map(|theirs| theirs.connections_per_second);
    table.row("chain, connections/s", ours.connections_per_second, rate, Target::None);
    for (i, name) in chain::NAMES.iter().enumerate() {
        let (ours, theirs) = (ours.programs[i], theirs.as_ref().map(|theirs| theirs.programs[i]));
        let is_proxy = i == 0;
        let cheaper = |peer: Option<f64>| {
            peer.filter(|_| is_proxy).map_or(Target::None, |peer| Target::AtMost(peer / 2.0))
        };
        let peer = theirs.map(|theirs| theirs.seconds_per_gib);
        table.row(&format!("{name}: CPU per GiB, s"), ours.seconds_per_gib, peer, cheaper(peer));
        let peer = theirs.map(|theirs| theirs.milliseconds_per_connection);
        table.row(
            &format!("{name}: CPU per connection, ms"),
            ours.milliseconds_per_connection,
            peer,
            cheaper(peer),
        );
        let peer = theirs.map(|theirs| theirs.kib_per_open_connection);
        let small = if is_proxy { Target::AtMost(25.0) } else { Target::None };
        table.row(
            &format!("{name}: heap per open connection, KiB"),
            ours.kib_per_open_connection,
            peer,
            small,
        );
    }
    table.outcome()
}
