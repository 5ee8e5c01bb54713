//! A state folder that purges itself, and the commands that act on it.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

use crate::support::process::tool;
use crate::support::{HOSTPLANE, assert_contains, error_of, stdout_of};

pub struct Cluster {
    pub binary: PathBuf,
    pub dir: PathBuf,
    /// Holds `dir`, and whatever else a test needs.
    pub scratch: TempDir,
}

impl Cluster {
    pub fn new() -> Self {
        Self::run_by(HOSTPLANE.as_ref())
    }

    pub fn run_by(binary: &Path) -> Self {
        let scratch = tempfile::tempdir().unwrap();
        // Longer than a socket's path may be, and with what trips up quoting and mount options.
        let dir = scratch
            .path()
            .join(format!("it's a, b: {}", "long ".repeat(24)))
            .join("state");
        Self {
            binary: binary.into(),
            dir,
            scratch,
        }
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(&self.binary);
        command
            .arg("local")
            .args(arguments)
            .arg("--dir")
            .arg(&self.dir);
        command
    }

    #[track_caller]
    pub fn succeeds(&self, arguments: &[&str]) -> String {
        stdout_of(&mut self.command(arguments))
    }

    #[track_caller]
    pub fn fails(&self, arguments: &[&str], complaint: &str) {
        assert_contains(error_of(&mut self.command(arguments)), complaint);
    }

    /// The host's ID for the first process of each node that runs.
    pub fn pids(&self) -> BTreeMap<String, i32> {
        let status = String::from_utf8(self.command(&["status"]).output().unwrap().stdout).unwrap();
        let nodes = status.lines().filter_map(|line| {
            line.strip_prefix("Node ")?
                .split_once(": running as process ")
        });
        nodes
            .map(|(name, pid)| (name.to_owned(), pid.parse().unwrap()))
            .collect()
    }

    #[track_caller]
    pub fn pid(&self, node: &str) -> i32 {
        self.pids()
            .remove(node)
            .unwrap_or_else(|| panic!("{node} does not run"))
    }

    pub fn kubectl(&self, cluster: &str, namespace: &str) -> Kubectl {
        self.kubectl_with(self.dir.join(format!("{cluster}.kubeconfig")), namespace)
    }

    pub fn kubectl_with(&self, kubeconfig: PathBuf, namespace: &str) -> Kubectl {
        Kubectl {
            kubeconfig,
            cache: self.scratch.path().join("kubectl-cache"),
            namespace: namespace.to_owned(),
        }
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        let _ = self.command(&["down", "--purge"]).output();
    }
}

pub struct Kubectl {
    kubeconfig: PathBuf,
    cache: PathBuf,
    namespace: String,
}

impl Kubectl {
    /// `words` are split at spaces.
    pub fn command(&self, words: &str) -> Command {
        let mut command = tool("kubectl");
        command
            .env_clear()
            .env("KUBECACHEDIR", &self.cache)
            .arg("--kubeconfig")
            .arg(&self.kubeconfig);
        command
            .args(["--request-timeout=30s", "--namespace", &self.namespace])
            .args(words.split(' '));
        command
    }

    /// Like any client, it dials again if its request has not left. The writer judges outages.
    #[track_caller]
    pub fn run(&self, words: &str) -> String {
        let output = self.command(words).output().unwrap();
        let error = String::from_utf8_lossy(&output.stderr);
        if output.status.success() {
            return String::from_utf8(output.stdout).unwrap();
        }
        assert!(
            error.contains("Nothing answers at this node port"),
            "kubectl {words}: {error}"
        );
        // Past the test's capture, so that it shows in a run that passes.
        let _ = writeln!(std::io::stderr(), "dialling again after: {error}");
        std::thread::sleep(Duration::from_secs(3));
        stdout_of(&mut self.command(words))
    }

    pub fn succeeds(&self, words: &str) -> bool {
        self.command(words).output().unwrap().status.success()
    }

    #[track_caller]
    pub fn get(&self, words: &str) -> Value {
        serde_json::from_str(&self.run(&format!("get --output=json {words}"))).unwrap()
    }

    #[track_caller]
    pub fn list(&self, words: &str) -> Vec<Value> {
        serde_json::from_value(self.get(words)["items"].take()).unwrap()
    }

    pub fn apply(&self, objects: &Value) {
        let mut command = self.command("apply --server-side --filename=-");
        let mut kubectl = command
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .spawn()
            .unwrap();
        kubectl
            .stdin
            .take()
            .unwrap()
            .write_all(objects.to_string().as_bytes())
            .unwrap();
        assert!(
            kubectl.wait().unwrap().success(),
            "kubectl refused the objects"
        );
    }

    /// Polls until `holds`; on giving up, shows the namespace's pods and events.
    #[track_caller]
    pub fn eventually(&self, what: &str, holds: impl Fn() -> bool) {
        self.poll(what, Duration::from_mins(6), Duration::from_secs(1), holds);
    }

    /// For OpenShift, whose many pods start in turn and need the CPU.
    #[track_caller]
    pub fn patiently(&self, what: &str, holds: impl Fn() -> bool) {
        println!("{:.0}: waiting until it {what}", jiff::Timestamp::now());
        self.poll(what, Duration::from_mins(20), Duration::from_secs(4), holds);
    }

    #[track_caller]
    fn poll(&self, what: &str, limit: Duration, pause: Duration, holds: impl Fn() -> bool) {
        let deadline = Instant::now() + limit;
        while !holds() {
            assert!(
                Instant::now() < deadline,
                "never {what}:\n{}{}",
                self.run("get pods"),
                self.run("events")
            );
            std::thread::sleep(pause);
        }
    }
}

pub fn names_in(folder: &Path) -> Vec<String> {
    let entries = std::fs::read_dir(folder).unwrap();
    let mut names: Vec<_> = entries
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect();
    names.sort();
    names
}
