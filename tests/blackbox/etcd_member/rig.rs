//! Members as processes on loopback, each with a folder for its volume.

use std::fs;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};

use hostplane_api::member::Health;
use hostplane_engine::object::Fields;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::etcd::{Certificates, succeeds};
use crate::support::operator::get;
use crate::support::process::{Process, tool};
use crate::support::{hostplane, stdout_of, wait_until};

pub const JOINED: &str = "caught up, and now votes";

/// A member's process. Unlike a pod's end, a kill would leave its etcd running.
pub struct Running(pub Process);

impl Running {
    pub fn signal_etcd(&self, signal: Signal) {
        let children =
            fs::read_to_string(format!("/proc/{0}/task/{0}/children", self.0.id())).unwrap();
        kill_process(
            Pid::from_raw(children.trim().parse().unwrap()).unwrap(),
            signal,
        )
        .unwrap();
    }

    /// As a power cut would.
    pub fn crash(mut self) {
        self.signal_etcd(Signal::KILL);
        self.0.wait();
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if self.0.is_running() {
            self.0.end(Signal::TERM);
        }
    }
}

pub struct Members {
    pub folder: TempDir,
    pub certificates: Certificates,
    /// With one more digit, the clients' ports. The peers' follow, and then the launchers'.
    ports: u32,
    pub restore: u64,
    pub undone: Option<u64>,
    pub etcd: PathBuf,
}

impl Members {
    pub fn new(instructions: &Value) -> Self {
        static TAKEN: AtomicU32 = AtomicU32::new(0);
        let ports = 3000 + std::process::id() % 4 * 60 + TAKEN.fetch_add(3, Ordering::Relaxed);
        let members = Self {
            folder: tempfile::tempdir().unwrap(),
            certificates: Certificates::new(),
            ports,
            restore: 0,
            undone: None,
            etcd: tool("etcd").get_program().into(),
        };
        members.instruct(instructions);
        members
    }

    /// A cluster of that many members, which holds the key `a`.
    pub fn running<const SIZE: usize>() -> (Self, [Running; SIZE]) {
        let members = Self::new(&json!({ "isNew": true }));
        let running = std::array::from_fn(|ordinal| {
            let member = if ordinal == 0 {
                members.start(0)
            } else {
                members.join(ordinal as u8)
            };
            members.put("a");
            member
        });
        members.instruct(&json!({}));
        (members, running)
    }

    pub fn instruct(&self, instructions: &Value) {
        fs::write(
            self.folder.path().join("instructions"),
            instructions.to_string(),
        )
        .unwrap();
    }

    pub fn volume(&self, ordinal: u8) -> PathBuf {
        self.folder.path().join(format!("volume-{ordinal}"))
    }

    pub fn urls(&self, ordinal: &str) -> [String; 2] {
        [self.ports, self.ports + 1].map(|ports| format!("https://127.0.0.1:{ports}{ordinal}"))
    }

    /// In the pod that the member last started in.
    pub fn launcher(&self, ordinal: u8) -> Command {
        fs::create_dir_all(self.volume(ordinal)).unwrap();
        let ([clients, peers], mut command) = (self.urls("{}"), hostplane());
        command.args([
            "etcd-member",
            &format!("--name=etcd-{ordinal}"),
            "--client-url",
            &clients,
            "--peer-url",
            &peers,
        ]);
        command
            .arg("--volume")
            .arg(self.volume(ordinal))
            .arg("--instructions")
            .arg(self.folder.path().join("instructions"));
        command
            .arg("--scratch")
            .arg(self.scratch(ordinal))
            .arg(format!("--restore={}", self.restore))
            .args(self.undone.map(|number| format!("--undone={number}")))
            .arg(format!(
                "--health-addr=127.0.0.1:{}",
                self.health_port(ordinal)
            ));
        for (flag, file) in [
            ("--cert-file", "client.crt"),
            ("--key-file", "client.key"),
            ("--ca-file", "ca.crt"),
        ] {
            command.arg(flag).arg(self.certificates.path(file));
        }
        command
    }

    fn scratch(&self, ordinal: u8) -> PathBuf {
        self.folder.path().join(format!("scratch-{ordinal}"))
    }

    fn health_port(&self, ordinal: u8) -> u16 {
        format!("{}{ordinal}", self.ports + 2).parse().unwrap()
    }

    pub fn health(&self, ordinal: u8) -> Health {
        serde_json::from_str(&get(self.health_port(ordinal), "/status")).unwrap()
    }

    /// `words` are split at spaces.
    pub fn job(&self, ordinal: u8, words: &str) -> Command {
        let mut command = self.launcher(ordinal);
        command.args(words.split(' '));
        command
    }

    /// As in a new pod, with an empty scratch folder.
    pub fn start_with(&self, ordinal: u8, flags: &[&str]) -> Running {
        let _ = fs::remove_dir_all(self.scratch(ordinal));
        fs::create_dir(self.scratch(ordinal)).unwrap();
        Running(Process::start(self.with_etcd(ordinal, "run").args(flags)))
    }

    /// For `run` and `try`.
    pub fn with_etcd(&self, ordinal: u8, job: &str) -> Command {
        let ([clients, peers], mut command) =
            (self.urls(&ordinal.to_string()), self.launcher(ordinal));
        command
            .args([job, "--"])
            .arg(&self.etcd)
            .arg(format!("--name=etcd-{ordinal}"));
        command.args([
            "--listen-client-urls",
            &clients,
            "--advertise-client-urls",
            &clients,
            "--logger=zap",
            "--pre-vote",
        ]);
        command.args([
            "--listen-peer-urls",
            &peers,
            "--initial-advertise-peer-urls",
            &peers,
        ]);
        for side in ["", "peer-"] {
            for (flag, file) in [
                ("cert-file", "member.crt"),
                ("key-file", "member.key"),
                ("trusted-ca-file", "ca.crt"),
            ] {
                command
                    .arg(format!("--{side}{flag}"))
                    .arg(self.certificates.path(file));
            }
        }
        command
    }

    pub fn start(&self, ordinal: u8) -> Running {
        self.start_with(ordinal, &[])
    }

    pub fn join(&self, ordinal: u8) -> Running {
        let member = self.start(ordinal);
        member.0.wait_for_output(JOINED);
        member
    }

    pub fn ctl(&self, ordinal: u8, words: &str) -> Command {
        let mut command = self.certificates.ctl(&self.urls(&ordinal.to_string())[0]);
        command.arg("--command-timeout=5s").args(words.split(' '));
        command
    }

    pub fn put(&self, key: &str) {
        wait_until("a write", || {
            succeeds(&mut self.ctl(0, &format!("put {key} value")))
        });
    }

    /// From the member's own database.
    #[track_caller]
    pub fn expect_keys(&self, ordinal: u8, keys: &[&str]) {
        let read = || {
            self.ctl(ordinal, "get --consistency=s --keys-only --from-key a")
                .output()
                .unwrap()
                .stdout
        };
        wait_until(&format!("etcd-{ordinal} to have {keys:?}"), || {
            String::from_utf8_lossy(&read())
                .split_whitespace()
                .eq(keys.iter().copied())
        });
    }

    pub fn ids(&self) -> Vec<u64> {
        let list: Value =
            serde_json::from_str(&stdout_of(&mut self.ctl(0, "member list --write-out=json")))
                .unwrap();
        list["members"]
            .items()
            .iter()
            .map(|member| member["ID"].count())
            .collect()
    }

    pub fn damage_log(&self, ordinal: u8) {
        let logs = fs::read_dir(self.volume(ordinal).join("data/member/wal"))
            .unwrap()
            .map(|entry| entry.unwrap().path());
        let log = logs
            .filter(|path| path.extension().is_some_and(|suffix| suffix == "wal"))
            .min()
            .unwrap();
        fs::File::options()
            .write(true)
            .open(log)
            .unwrap()
            .write_all_at(&[0xAA; 16], 100)
            .unwrap();
    }
}
