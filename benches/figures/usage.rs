//! What the kernel says that a process has used.

use std::fs;

/// `RssAnon`: the pages that no other process shares.
pub fn heap_kib(pid: u32) -> f64 {
    kib(pid, "RssAnon")
}

pub fn resident_mib(pid: u32) -> f64 {
    kib(pid, "VmRSS") / 1024.0
}

pub fn kib(pid: u32, field: &str) -> f64 {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let line = status
        .lines()
        .find_map(|line| line.strip_prefix(field)?.strip_prefix(':'))
        .unwrap();
    line.trim().trim_end_matches(" kB").parse().unwrap()
}

/// User and system time of all threads, in steps of 10 ms.
pub fn cpu_seconds(pid: u32) -> f64 {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
    let after_name = stat.rsplit_once(')').unwrap().1.split_whitespace();
    after_name
        .skip(11)
        .take(2)
        .map(|ticks| ticks.parse::<f64>().unwrap())
        .sum::<f64>()
        / 100.0
}
