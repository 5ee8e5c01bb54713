//! Naming a process so that no later one with the same ID can be taken for it.

use std::fs;

use anyhow::Context;
use rustix::io::Errno;
use rustix::process::{Pid, PidfdFlags, Signal, pidfd_open, pidfd_send_signal};
use serde::{Deserialize, Serialize};

#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Process {
    pid: i32,
    /// In clock ticks since `boot`.
    started: u64,
    boot: String,
}

/// What we need of `/proc/PID/stat`.
#[derive(Debug, PartialEq, Eq)]
struct Stat {
    ended: bool,
    parent: i32,
    started: u64,
}

impl Stat {
    fn of(pid: i32) -> Option<Self> {
        Self::parse(&String::from_utf8_lossy(
            &fs::read(format!("/proc/{pid}/stat")).ok()?,
        ))
    }

    fn parse(line: &str) -> Option<Self> {
        // The program's name comes before these fields, and may itself hold spaces and brackets.
        let fields: Vec<_> = line.rsplit_once(')')?.1.split_whitespace().collect();
        Some(Self {
            ended: matches!(*fields.first()?, "Z" | "X"),
            parent: fields.get(1)?.parse().ok()?,
            started: fields.get(19)?.parse().ok()?,
        })
    }
}

impl Process {
    /// The process that has this ID now.
    pub fn find(pid: impl TryInto<i32>) -> Option<Self> {
        let pid = pid.try_into().ok()?;
        let stat = Stat::of(pid).filter(|stat| !stat.ended)?;
        let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id")
            .ok()?
            .trim()
            .to_owned();
        Some(Self {
            pid,
            started: stat.started,
            boot,
        })
    }

    pub fn id(&self) -> i32 {
        self.pid
    }

    pub fn runs(&self) -> bool {
        Self::find(self.pid).as_ref() == Some(self)
    }

    /// The child of a process that has only one.
    pub fn child(&self) -> Option<Self> {
        let pids = fs::read_dir("/proc")
            .ok()?
            .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
        let mut children =
            pids.filter(|&pid: &i32| Stat::of(pid).is_some_and(|stat| stat.parent == self.pid));
        children.find_map(Self::find).filter(|_| self.runs())
    }

    /// Does nothing if the process has ended.
    pub fn signal(&self, signal: Signal) -> anyhow::Result<()> {
        let Some(pid) = Pid::from_raw(self.pid.max(0)) else {
            return Ok(());
        };
        // The handle stays with one process, so the ID cannot pass to another after the check.
        let sent = pidfd_open(pid, PidfdFlags::empty()).and_then(|handle| {
            if self.runs() {
                pidfd_send_signal(handle, signal)
            } else {
                Ok(())
            }
        });
        match sent {
            Err(Errno::SRCH) => Ok(()),
            sent => sent.with_context(|| format!("cannot signal process {}", self.pid)),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::ExitStatusExt;

    use super::*;

    #[test]
    fn a_name_with_spaces_and_brackets_shifts_no_field() {
        let line = "7 (a) Z (b) S 42 7 7 0 -1 4194560 1 0 0 0 0 0 0 0 20 0 1 0 9001 100 1";
        assert_eq!(
            Stat::parse(line),
            Some(Stat {
                ended: false,
                parent: 42,
                started: 9001
            })
        );
        assert_eq!(Stat::parse("7 (cut) S 42"), None);
    }

    #[test]
    fn a_record_of_an_earlier_process_does_not_reach_the_one_that_has_its_id() {
        let mut child = std::process::Command::new("sleep")
            .arg("60")
            .spawn()
            .unwrap();
        let current = Process::find(child.id()).unwrap();
        let earlier = Process {
            started: current.started - 1,
            boot: current.boot.clone(),
            ..current
        };
        let last_boot = Process {
            boot: "another".into(),
            ..current
        };
        for stale in [earlier, last_boot] {
            assert!(!stale.runs());
            stale.signal(Signal::KILL).unwrap();
        }
        current.signal(Signal::TERM).unwrap();
        assert_eq!(child.wait().unwrap().signal(), Some(Signal::TERM.as_raw()));
    }
}
