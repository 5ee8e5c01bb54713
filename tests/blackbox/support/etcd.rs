//! A real etcd cluster with mutual TLS, driven through etcdctl.

use std::fs;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use hostplane_pki::{Authority, Leaf, Usage};
use jiff::Timestamp;
use serde_json::Value;
use tempfile::TempDir;

use super::process::{Process, free_port, tool};
use super::{stdout_of, wait_for, wait_until};

/// `ca.crt`, and a certificate and key for each of `member` and `client`.
pub struct Certificates(TempDir);

impl Certificates {
    pub fn new() -> Self {
        let certificates = Self(tempfile::tempdir().unwrap());
        let authority = Authority::generate("etcd", "test", Timestamp::now()).unwrap();
        fs::write(
            certificates.path("ca.crt"),
            &authority.credential().certificate,
        )
        .unwrap();
        for name in ["member", "client"] {
            let leaf = Leaf::new(name, "test", Usage::ClientAndServer)
                .for_hosts(["127.0.0.1", "localhost"]);
            let issued = authority
                .issue(&leaf, Duration::from_hours(24), Timestamp::now())
                .unwrap();
            fs::write(
                certificates.path(&format!("{name}.crt")),
                issued.certificate,
            )
            .unwrap();
            fs::write(certificates.path(&format!("{name}.key")), issued.key).unwrap();
        }
        certificates
    }

    pub fn path(&self, file: &str) -> PathBuf {
        self.0.path().join(file)
    }

    pub fn ctl(&self, url: &str) -> Command {
        let mut command = tool("etcdctl");
        command.env_clear().args(["--endpoints", url]);
        for (flag, file) in [
            ("--cert", "client.crt"),
            ("--key", "client.key"),
            ("--cacert", "ca.crt"),
        ] {
            command.arg(flag).arg(self.path(file));
        }
        command
    }
}

pub struct Member {
    pub name: String,
    pub url: String,
    pub process: Process,
}

pub struct Etcd {
    pub members: Vec<Member>,
    pub certificates: Certificates,
    data: TempDir,
}

impl Etcd {
    pub fn start(size: usize, flags: &[&str]) -> Self {
        let (certificates, data) = (Certificates::new(), tempfile::tempdir().unwrap());
        let peers: Vec<_> = (0..size)
            .map(|index| {
                (
                    format!("etcd-{index}"),
                    format!("http://127.0.0.1:{}", free_port()),
                )
            })
            .collect();
        let cluster: Vec<_> = peers
            .iter()
            .map(|(name, url)| format!("{name}={url}"))
            .collect();
        let members = peers.into_iter().map(|(name, peer_url)| {
            let url = format!("https://127.0.0.1:{}", free_port());
            let mut etcd = tool("etcd");
            etcd.current_dir(&data)
                .args(["--name", &name, "--data-dir", &name]);
            etcd.args([
                "--listen-client-urls",
                &url,
                "--advertise-client-urls",
                &url,
            ]);
            etcd.args([
                "--listen-peer-urls",
                &peer_url,
                "--initial-advertise-peer-urls",
                &peer_url,
            ]);
            etcd.args([
                "--initial-cluster",
                &cluster.join(","),
                "--client-cert-auth",
            ]);
            // A busy test machine must not cause an election.
            etcd.args(["--election-timeout=5000", "--pre-vote"])
                .args(flags);
            for (flag, file) in [
                ("--cert-file", "member.crt"),
                ("--key-file", "member.key"),
                ("--trusted-ca-file", "ca.crt"),
            ] {
                etcd.arg(flag).arg(certificates.path(file));
            }
            Member {
                name,
                url,
                process: Process::start(&mut etcd),
            }
        });
        let etcd = Self {
            members: members.collect(),
            certificates,
            data,
        };
        for member in &etcd.members {
            wait_until("etcd to be ready", || {
                succeeds(etcd.ctl(member).args(["get", "any"]))
            });
        }
        etcd
    }

    pub fn ctl(&self, member: &Member) -> Command {
        let mut command = self.certificates.ctl(&member.url);
        command.arg("--command-timeout=60s");
        command
    }

    #[track_caller]
    pub fn run(&self, arguments: &[&str]) -> String {
        stdout_of(self.ctl(&self.members[0]).args(arguments))
    }

    pub fn leader(&self) -> &Member {
        let leads = |member: &&Member| {
            let status = self.status(member);
            status["leader"] == status["header"]["member_id"]
        };
        wait_for("a leader", || self.members.iter().find(leads))
    }

    pub fn database(&self, member: &Member) -> PathBuf {
        self.data.path().join(&member.name).join("member/snap/db")
    }

    /// On the disk. Since 3.5, a write extends the file by a hole of 16 MiB.
    pub fn file_bytes(&self, member: &Member) -> u64 {
        std::os::unix::fs::MetadataExt::blocks(&self.database(member).metadata().unwrap()) * 512
    }

    /// Writes one MiB under `ballast/`, unless etcd refuses.
    pub fn add_ballast(&self, index: usize) -> bool {
        let value = self.data.path().join("ballast");
        fs::write(&value, "x".repeat(1 << 20)).unwrap();
        let mut put = self.ctl(&self.members[0]);
        succeeds(
            put.args(["put", &format!("ballast/{index}")])
                .stdin(fs::File::open(value).unwrap()),
        )
    }

    /// Leaves free pages in every member's file.
    pub fn drop_ballast(&self) {
        self.run(&["del", "--prefix", "ballast/"]);
        let revision = self.status(&self.members[0])["header"]["revision"].to_string();
        self.run(&["compact", "--physical", &revision]);
    }

    pub fn status(&self, member: &Member) -> Value {
        let text = stdout_of(
            self.ctl(member)
                .args(["endpoint", "status", "--write-out=json"]),
        );
        serde_json::from_str::<Value>(&text).unwrap()[0]["Status"].take()
    }
}

pub fn succeeds(command: &mut Command) -> bool {
    command.output().unwrap().status.success()
}

/// Changes four bytes of every copy of `text` in a file, in place, as a failing disk would. Returns how many there were.
pub fn change_on_disk(path: &Path, text: &str) -> usize {
    let file = fs::File::options()
        .read(true)
        .write(true)
        .open(path)
        .unwrap();
    let change = || {
        let mut bytes = vec![0; file.metadata().unwrap().len().try_into().unwrap()];
        file.read_exact_at(&mut bytes, 0).unwrap();
        let places = bytes
            .windows(text.len())
            .zip(0..)
            .filter(|(window, _)| *window == text.as_bytes());
        places
            .inspect(|(_, offset)| file.write_all_at(b"XXXX", *offset).unwrap())
            .count()
    };
    // A running etcd may have been copying the page just then.
    let first = change();
    std::thread::sleep(Duration::from_millis(200));
    first + change()
}
