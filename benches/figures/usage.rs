//! What the kernel says that a process has used.

use std::fs;

use crate::support::process::Process;

/// `RssAnon`: the pages that no other process shares.
pub fn heap_kib(process: &Process) -> f64 {
    kib(process, "RssAnon")
}

pub fn kib(process: &Process, field: &str) -> f64 {
    let status = fs::read_to_string(format!("/proc/{}/status", process.id())).unwrap();
    let line = status
        .lines()
        .find_map(|line| line.strip_prefix(field)?.strip_prefix(':'))
        .unwrap();
    line.trim().trim_end_matches(" kB").parse().unwrap()
}

/// User and system time of all threads, in steps of 10 ms.
pub fn cpu_seconds(process: &Process) -> f64 {
    let stat = fs::read_to_string(format!("/proc/{}/stat", process.id())).unwrap();
    let after_name = stat.rsplit_once(')').unwrap().1.split_whitespace();
    after_name
        .skip(11)
        .take(2)
        .map(|ticks| ticks.parse::<f64>().unwrap())
        .sum::<f64>()
        / 100.0
}
