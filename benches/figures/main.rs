//! `make bench`: the speed and memory of the release build. `docs/reference/performance.md` has the method.
//!
//! Words on the command line choose the parts.

#![allow(
    clippy::unwrap_used,
    clippy::panic,
    reason = "a measurement that goes wrong must stop"
)]

mod chain;
mod chart;
#[allow(dead_code, reason = "the tests use all of it")]
#[path = "../../tests/blackbox/local/cluster.rs"]
mod cluster;
mod continuous;
mod direct;
mod fleet;
mod ignition;
mod operator;
mod pods;
mod small;
#[allow(
    dead_code,
    unused_imports,
    unused_macros,
    reason = "the tests use all of it"
)]
#[path = "../../tests/blackbox/support/mod.rs"]
mod support;
mod table;
mod usage;

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use hostplane_runtime::links::CONTROL_PLANE_OPERATOR;
use support::HOSTPLANE;
use table::{Table, Target};

const BINARY: &str = "binary, MiB";

/// Whose programs are measured.
pub enum Programs {
    Ours,
    /// Another implementation's `control-plane-operator`.
    Peer(PathBuf),
}

impl Programs {
    /// `path` is the binary, or the folder that has it.
    fn peer(path: &Path) -> Self {
        let path = path
            .canonicalize()
            .unwrap_or_else(|error| panic!("{}: {error}", path.display()));
        Self::Peer(if path.is_dir() {
            path.join(CONTROL_PLANE_OPERATOR)
        } else {
            path
        })
    }

    /// A peer's program may be a file of its own, beside its binary.
    fn path(&self, name: &str) -> PathBuf {
        match self {
            Self::Ours => HOSTPLANE.into(),
            Self::Peer(binary) => Some(binary.with_file_name(name))
                .filter(|own| own.exists())
                .unwrap_or(binary.clone()),
        }
    }

    fn command(&self, name: &str) -> Command {
        let mut command = Command::new(self.path(name));
        std::os::unix::process::CommandExt::arg0(&mut command, name).env_clear();
        command
    }

    fn binary(&self) -> Option<&Path> {
        Some(if let Self::Peer(binary) = self {
            binary
        } else {
            Path::new(HOSTPLANE)
        })
        .filter(|path| path.exists())
    }

    fn mebibytes(&self) -> Option<f64> {
        Some(self.binary()?.metadata().ok()?.len() as f64 / f64::from(1 << 20))
    }
}

fn released() -> PathBuf {
    let path = std::env::var_os("HOSTPLANE_RELEASED").unwrap_or_default();
    assert!(
        !path.is_empty(),
        "HOSTPLANE_RELEASED must name a build of the last release"
    );
    path.into()
}

type Part = (&'static str, fn(&mut Table, Option<&Programs>));

const PARTS: [Part; 9] = [
    ("binary", |table, peer| {
        let (ours, theirs) = (
            Programs::Ours.mebibytes().unwrap(),
            peer.and_then(Programs::mebibytes),
        );
        table.row(BINARY, ours, theirs, Target::AtMost(40.0));
    }),
    ("ignition", |table, _| ignition::measure(table)),
    ("sidecars", small::measure),
    ("tunnel", |table, peer| {
        let peer = peer.filter(|peer| peer.path("proxy-server").ends_with("proxy-server"));
        direct::measure(table, peer);
        chain::measure(table, peer)
    }),
    ("run", |table, peer| {
        operator::measure(table, peer.and_then(Programs::binary))
    }),
    ("backup", |table, _| continuous::measure(table)),
    ("start", |table, _| {
        pods::start::measure(table, &pods::sites(&released()))
    }),
    ("idle", |table, _| {
        pods::idle::measure(table, &pods::sites(&released()))
    }),
    ("fleet", |table, _| fleet::measure(table, &released())),
];

fn main() -> ExitCode {
    hostplane_net::tcp::raise_file_limit();
    let words: Vec<_> = std::env::args()
        .skip(1)
        .filter(|word| !word.starts_with('-'))
        .collect();
    let names = PARTS.map(|(name, _)| name);
    if let Some(word) = words.iter().find(|word| !names.contains(&word.as_str())) {
        eprintln!(
            "there is no part {word:?}; choose among {}",
            names.join(", ")
        );
        return ExitCode::FAILURE;
    }
    let peer = std::env::var_os("HOSTPLANE_BENCH_PEER").filter(|path| !path.is_empty());
    let peer = peer.map(|path| Programs::peer(path.as_ref()));
    let mut table = Table::new();
    for (_, measure) in PARTS
        .into_iter()
        .filter(|(name, _)| words.is_empty() || words.contains(&(*name).into()))
    {
        measure(&mut table, peer.as_ref());
    }
    table.finish()
}
