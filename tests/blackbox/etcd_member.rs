//! `etcd-member` with the real etcd, as processes on loopback. `local` has it in pods.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpListener;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};

use hostplane_reconcile::object::Fields;
use rustix::process::Signal;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::etcd::{Certificates, Etcd, succeeds};
use crate::support::process::{Process, tool};
use crate::support::{assert_contains, error_of, hostplane, stdout_of, wait_until};

const JOINED: &str = "caught up, and now votes";

/// A member's process. Unlike a pod's end, a kill would leave its etcd running.
struct Running(Process);

impl Drop for Running {
    fn drop(&mut self) {
        if self.0.is_running() {
            self.0.end(Signal::TERM);
        }
    }
}

struct Members {
    folder: TempDir,
    certificates: Certificates,
    /// With one more digit, the clients' ports. The peers' follow.
    ports: u32,
    restore: u64,
}

impl Members {
    fn new(instructions: &Value) -> Self {
        static TAKEN: AtomicU32 = AtomicU32::new(0);
        let ports = 3000 + std::process::id() % 25 * 10 + TAKEN.fetch_add(2, Ordering::Relaxed);
        let members = Self {
            folder: tempfile::tempdir().unwrap(),
            certificates: Certificates::new(),
            ports,
            restore: 0,
        };
        members.instruct(instructions);
        members
    }

    fn instruct(&self, instructions: &Value) {
        fs::write(self.folder.path().join("instructions"), instructions.to_string()).unwrap();
    }

    fn volume(&self, ordinal: u8) -> PathBuf {
        self.folder.path().join(format!("volume-{ordinal}"))
    }

    fn urls(&self, ordinal: &str) -> [String; 2] {
        [self.ports, self.ports + 1].map(|ports| format!("https://127.0.0.1:{ports}{ordinal}"))
    }

    /// As in a new pod, with an empty scratch folder.
    fn launcher(&self, ordinal: u8) -> Command {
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
            .arg(tempfile::tempdir_in(&self.folder).unwrap().keep())
            .arg(format!("--restore={}", self.restore));
        for (flag, file) in
            [("--cert-file", "client.crt"), ("--key-file", "client.key"), ("--ca-file", "ca.crt")]
        {
            command.arg(flag).arg(self.certificates.path(file));
        }
        command
    }

    fn start_with(&self, ordinal: u8, flags: &[&str]) -> Running {
        let ([clients, peers], mut command) = (self.urls(&ordinal.to_string()), self.launcher(ordinal));
        command.args(["run", "--"]).arg(tool("etcd").get_program()).arg(format!("--name=etcd-{ordinal}"));
        command.args([
            "--listen-client-urls",
            &clients,
            "--advertise-client-urls",
            &clients,
            "--logger=zap",
            "--pre-vote",
        ]);
        command.args(["--listen-peer-urls", &peers, "--initial-advertise-peer-urls", &peers]);
        for side in ["", "peer-"] {
            for (flag, file) in
                [("cert-file", "member.crt"), ("key-file", "member.key"), ("trusted-ca-file", "ca.crt")]
            {
                command.arg(format!("--{side}{flag}")).arg(self.certificates.path(file));
            }
        }
        Running(Process::start(command.args(flags)))
    }

    fn start(&self, ordinal: u8) -> Running {
        self.start_with(ordinal, &[])
    }

    fn join(&self, ordinal: u8) -> Running {
        let member = self.start(ordinal);
        member.0.wait_for_output(JOINED);
        member
    }

    fn ctl(&self, ordinal: u8, words: &str) -> Command {
        let mut command = self.certificates.ctl(&self.urls(&ordinal.to_string())[0]);
        command.arg("--command-timeout=5s").args(words.split(' '));
        command
    }

    fn put(&self, key: &str) {
        wait_until("a write", || succeeds(&mut self.ctl(0, &format!("put {key} value"))));
    }

    /// From the member's own database.
    #[track_caller]
    fn expect_keys(&self, ordinal: u8, keys: &[&str]) {
        let read =
            || self.ctl(ordinal, "get --consistency=s --keys-only --from-key a").output().unwrap().stdout;
        wait_until(&format!("etcd-{ordinal} to have {keys:?}"), || {
            String::from_utf8_lossy(&read()).split_whitespace().eq(keys.iter().copied())
        });
    }

    fn ids(&self) -> Vec<u64> {
        let list: Value =
            serde_json::from_str(&stdout_of(&mut self.ctl(0, "member list --write-out=json"))).unwrap();
        list["members"].items().iter().map(|member| member["ID"].count()).collect()
    }

    fn damage_log(&self, ordinal: u8) {
        let logs = fs::read_dir(self.volume(ordinal).join("data/member/wal"))
            .unwrap()
            .map(|entry| entry.unwrap().path());
        let log = logs.filter(|path| path.extension().is_some_and(|suffix| suffix == "wal")).min().unwrap();
        fs::File::options().write(true).open(log).unwrap().write_all_at(&[0xAA; 16], 100).unwrap();
    }
}

#[test]
fn a_member_is_replaced_only_for_its_data_and_only_while_the_others_have_it() {
    let members = Members::new(&json!({ "isNew": true }));
    let (first, second) = (members.start(0), members.start(1));
    members.put("a");
    members.instruct(&json!({}));
    second.0.wait_for_output(JOINED);
    drop(members.join(2));
    let ids = members.ids();

    let mut misconfigured = members.start_with(2, &["--no-such-flag"]);
    assert_eq!(misconfigured.0.wait().code(), Some(1));
    assert_contains(misconfigured.0.output(), "etcd fails without its data too");
    assert_eq!(members.ids(), ids);

    members.put("b");
    members.damage_log(2);
    let third = members.join(2);
    members.expect_keys(2, &["a", "b"]);
    assert!(members.ids().len() == 3 && members.ids() != ids);
    wait_until("the damaged data to go", || !members.volume(2).join("data.damaged").exists());

    drop(first);
    fs::remove_dir_all(members.volume(0)).unwrap();
    let first = members.join(0);
    members.expect_keys(0, &["a", "b"]);

    // Two of three are lost. Neither starts empty, and nothing is moved.
    drop((first, second, third));
    fs::remove_dir_all(members.volume(0)).unwrap();
    members.damage_log(1);
    let (mut empty, mut damaged, _survivor) = (members.start(0), members.start(1), members.start(2));
    assert_eq!([empty.0.wait().code(), damaged.0.wait().code()], [Some(3); 2]);
    assert!(
        !members.volume(0).join("data").exists() && members.volume(1).join("data/member/snap/db").exists()
    );
}

/// Answers one request, and returns the URL.
fn serve_once(body: Vec<u8>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/snapshot.db?signature=hidden", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        let (mut client, _) = listener.accept().unwrap();
        assert!(client.read(&mut [0; 4096]).unwrap() > 0);
        client
            .write_all(
                &[format!("HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n", body.len()).into_bytes(), body]
                    .concat(),
            )
            .unwrap();
    });
    url
}

#[test]
fn a_cluster_starts_from_a_url_once_and_is_restored_over_its_data() {
    let source = Etcd::start(1, &[]);
    source.run(&["put", "a", "value"]);
    assert!((0..3).all(|index| source.add_ballast(index)));
    source.drop_ballast();
    let mut members = Members::new(&json!({}));
    let file = members.folder.path().join("snapshot.db");
    source.run(&["snapshot", "save", file.to_str().unwrap()]);
    let snapshot = fs::read(&file).unwrap();

    members.instruct(
        &json!({ "isNew": true, "snapshotUrl": serve_once(snapshot[..snapshot.len() - 4096].into()) }),
    );
    let first = members.start(0);
    first.0.wait_for_output("it is cut off or damaged");
    members.instruct(&json!({ "isNew": true, "snapshotUrl": serve_once(snapshot.clone()) }));
    let second = members.join(1);
    members.expect_keys(1, &["a"]);
    assert!(!first.0.output().contains("hidden"));
    members.put("b");
    drop(first);
    let first = members.start(0);
    members.expect_keys(0, &["a", "b"]);
    members.put("c");
    let revision = |members: &Members| {
        let answer: Value =
            serde_json::from_str(&stdout_of(&mut members.ctl(0, "get a --write-out=json"))).unwrap();
        answer["header"]["revision"].count()
    };
    let seen = revision(&members);

    drop((first, second));
    members.instruct(&json!({}));
    members.restore = 7;
    let (first, second) = (members.start(0), members.start(1));
    first.0.wait_for_output("has not sent all of its snapshot");
    let receive = |bytes: &[u8]| {
        fs::write(&file, bytes).unwrap();
        let mut command = members.launcher(0);
        command.arg("receive").stdin(fs::File::open(&file).unwrap());
        command
    };
    assert_contains(error_of(&mut receive(&snapshot[1..])), "cut off or damaged");
    assert!(members.volume(0).join("data/member/wal").exists());
    stdout_of(&mut receive(&snapshot));
    second.0.wait_for_output(JOINED);
    members.expect_keys(1, &["a"]);
    assert!(
        (0..2).all(|ordinal| members.volume(ordinal).join("data.before-restore-7/member/snap/db").exists())
    );
    assert!(revision(&members) > seen);
    assert_contains(error_of(&mut members.ctl(1, &format!("get a --rev={seen}"))), "compacted");

    // A snapshot that is sent twice must not stay, to found another cluster one day.
    stdout_of(&mut receive(&snapshot));
    assert!(!members.volume(0).join("incoming-7.db").exists());

    drop((first, second));
    members.restore = 8;
    let first = members.start(0);
    first.0.wait_for_output("has not sent");
    stdout_of(members.launcher(0).arg("receive").stdin(fs::File::open(&file).unwrap()));
    members.expect_keys(0, &["a"]);
    assert!(
        ["7", "8"]
            .iter()
            .all(|number| members.volume(0).join(format!("data.before-restore-{number}")).exists())
    );

    // The log alone would give an empty cluster.
    drop(first);
    fs::remove_dir_all(members.volume(0).join("data/member/snap")).unwrap();
    members.start(0).0.wait_for_output("will not start empty");
}
