//! The planned containers as processes: each member has a folder and a loopback address, and no TLS.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU8, Ordering};
use std::time::{Duration, Instant};

use hostplane_engine::object::Fields;
use tempfile::TempDir;

use super::{COMPONENT, restoring};
use crate::component::Parts;

const CLIENT_PORT: u16 = 11379;
const PEER_PORT: u16 = 11380;

pub struct Rig {
    parts: Parts,
    folder: TempDir,
    /// The first three numbers of the members' addresses.
    network: String,
    first_host: usize,
    search_path: String,

    running: [Option<Child>; 3],
}

impl Rig {
    pub fn new(policy: &str) -> Self {
        static MADE: AtomicU8 = AtomicU8::new(0);
        let [low, high, ..] = std::process::id().to_le_bytes();
        Self {
            parts: restoring(policy, &["https://snapshots.test"])
                .plan(&COMPONENT)
                .unwrap(),
            folder: tempfile::tempdir().unwrap(),
            network: format!("127.{high}.{low}"),
            first_host: 10 + 3 * usize::from(MADE.fetch_add(1, Ordering::Relaxed)),
            search_path: std::env::var("PATH").unwrap(),
            running: Default::default(),
        }
    }

    /// A file of the member's volume.
    pub fn path(&self, member: usize, name: &str) -> String {
        let volume = self.folder.path().join(member.to_string());
        std::fs::create_dir_all(&volume).unwrap();
        format!("{}/{name}", volume.display())
    }

    pub fn peer_url(&self, member: usize) -> String {
        self.url(member, PEER_PORT)
    }

    /// What it printed, as an error if it failed.
    pub fn rejoin(&self, member: usize) -> Result<String, String> {
        outcome(&mut self.container(member, "reset-member"))
    }

    /// With the variable that the kubelet then takes from the ConfigMap.
    pub fn rejoin_after_serving(&self, member: usize) -> Result<String, String> {
        outcome(
            self.container(member, "reset-member")
                .env("HAS_SERVED", "true"),
        )
    }

    pub fn restore(&self, member: usize, url: &str) -> Result<String, String> {
        outcome(
            self.container(member, "etcd-init")
                .env("RESTORE_URL_ETCD", url)
                .env("no_proxy", "*"),
        )
    }

    /// The containers look for programs in this folder first.
    pub fn prefer_programs(&mut self, folder: &str) {
        self.search_path = format!("{folder}:{}", self.search_path);
    }

    pub fn start(&mut self, member: usize) {
        let mut etcd = self.container(member, "etcd");
        for variable in self.parts.container("etcd")["env"].items() {
            let (name, value) = (variable["name"].text(), variable["value"].text());
            if ["NAME", "DATA_DIR", "INITIAL", "ADVERTISE"]
                .iter()
                .any(|own| name.starts_with(&format!("ETCD_{own}")))
            {
                etcd.env(name, self.local(member, value));
            }
        }
        etcd.env("ETCD_LISTEN_CLIENT_URLS", self.url(member, CLIENT_PORT));
        etcd.env("ETCD_LISTEN_PEER_URLS", self.peer_url(member));
        self.running[member] = Some(
            etcd.stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()
                .unwrap(),
        );
    }

    pub fn stop(&mut self, member: usize) {
        if let Some(mut etcd) = self.running[member].take() {
            etcd.kill().unwrap();
            etcd.wait().unwrap();
        }
    }

    pub fn lose_volume(&mut self, member: usize) {
        self.stop(member);
        std::fs::remove_dir_all(self.path(member, "")).unwrap();
    }

    /// Repeats it until it succeeds.
    pub fn ask(&self, member: usize, words: &str) -> String {
        let endpoint = format!("--endpoints={}", self.url(member, CLIENT_PORT));
        eventually(|| {
            outcome(
                Command::new("etcdctl")
                    .arg(&endpoint)
                    .args(words.split(' ')),
            )
        })
    }

    fn url(&self, member: usize, port: u16) -> String {
        format!(
            "http://{}.{}:{port}",
            self.network,
            self.first_host + member
        )
    }

    fn container(&self, member: usize, name: &str) -> Command {
        let container = self.parts.container(name);
        let words = container["args"].items().iter().map(Fields::text);
        let words =
            words.filter(|word| !word.starts_with("--") || word.starts_with("--endpoints="));
        let mut command = Command::new(container["command"][0].text());
        command.args(words.map(|word| self.local(member, word)));
        command
            .env("HOSTNAME", format!("etcd-{member}"))
            .env("PATH", &self.search_path);
        command
    }

    fn local(&self, member: usize, text: &str) -> String {
        let mut text = text
            .replace("$(HOSTNAME)", &format!("etcd-{member}"))
            .replace("$(NAMESPACE)", "clusters-demo")
            .replace(",https://etcd-client:2379", "")
            .replace("/var/lib/", &self.path(member, ""))
            .replace("/etc/etcd/clusterstate/", &self.path(member, ""));
        for other in 0..3 {
            let name = format!("https://etcd-{other}.etcd-discovery.clusters-demo.svc");
            text = text.replace(&format!("{name}:2379"), &self.url(other, CLIENT_PORT));
            text = text.replace(&format!("{name}:2380"), &self.peer_url(other));
        }
        text
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        (0..3).for_each(|member| self.stop(member));
    }
}

fn outcome(command: &mut Command) -> Result<String, String> {
    let output = command.output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    if output.status.success() {
        Ok(text)
    } else {
        Err(text)
    }
}

/// As a kubelet repeats a container.
pub fn eventually(attempt: impl Fn() -> Result<String, String>) -> String {
    let deadline = Instant::now() + Duration::from_mins(2);
    loop {
        match attempt() {
            Ok(text) => return text,
            Err(text) => assert!(Instant::now() < deadline, "{text}"),
        }
        std::thread::sleep(Duration::from_millis(500));
    }
}

/// A signed URL that always gives this answer.
pub fn serve(status: u16, body: &[u8]) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!(
        "http://{}/a[1].db?x={{1,2}}&signature=hush",
        listener.local_addr().unwrap()
    );
    let answer = [
        format!(
            "HTTP/1.1 {status} X\r\nContent-Length: {}\r\n\r\n",
            body.len()
        )
        .as_bytes(),
        body,
    ]
    .concat();
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            BufReader::new(&client)
                .lines()
                .map_while(Result::ok)
                .find(String::is_empty);
            client.write_all(&answer).ok();
        }
    });
    url
}
