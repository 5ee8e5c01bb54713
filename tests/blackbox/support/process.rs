use std::env;
use std::fs::File;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicU16, Ordering};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::NamedTempFile;

use super::wait_for;

/// A child that ends with the test. A failing test shows the end of its output.
pub struct Process {
    child: Child,
    output: NamedTempFile,
}

impl Process {
    pub fn start(command: &mut Command) -> Self {
        let output = NamedTempFile::new().unwrap();
        let file = || File::options().append(true).open(output.path()).unwrap();
        let child = command
            .stdin(Stdio::null())
            .stdout(file())
            .stderr(file())
            .spawn();
        Self {
            child: child.unwrap_or_else(|error| panic!("{command:?}: {error}")),
            output,
        }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn output(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(self.output.path()).unwrap()).into_owned()
    }

    #[track_caller]
    pub fn wait_for_output(&self, text: &str) {
        super::wait_until(text, || self.output().contains(text));
    }

    /// In all that it has written to its own memory.
    pub fn count_in_memory(&self, text: &str) -> usize {
        use std::os::unix::fs::FileExt;

        let memory = std::fs::File::open(format!("/proc/{}/mem", self.id())).unwrap();
        let maps = std::fs::read_to_string(format!("/proc/{}/maps", self.id())).unwrap();
        let count = |line: &str| {
            let (start, end) = line.split_once(" rw-p ")?.0.split_once('-')?;
            let [start, end] =
                [start, end].map(|address| u64::from_str_radix(address, 16).unwrap());
            let mut bytes = vec![0; (end - start) as usize];
            // It may have been unmapped meanwhile.
            memory.read_exact_at(&mut bytes, start).ok()?;
            Some(String::from_utf8_lossy(&bytes).matches(text).count())
        };
        maps.lines().filter_map(count).sum()
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    #[track_caller]
    pub fn wait(&mut self) -> ExitStatus {
        wait_for("the process to end", || self.child.try_wait().unwrap())
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn end(&mut self, signal: Signal) -> ExitStatus {
        self.signal(signal);
        self.wait()
    }

    /// For a process in a `static`, which is never dropped: a shell ends it and removes its files
    /// once this process has gone, however that happens.
    pub fn end_with_the_test_run(&self, folder: &Path) -> Child {
        let mut shell = Command::new("sh");
        shell.args([
            "-c",
            r#"read -r _; kill -9 "$1"; sleep 1; rm -rf "$2" "$3""#,
            "sh",
        ]);
        shell
            .arg(self.id().to_string())
            .arg(folder)
            .arg(self.output.path());
        shell
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            let output = self.output();
            let lines: Vec<_> = output.lines().collect();
            eprintln!(
                "--- process {}\n{}",
                self.child.id(),
                lines[lines.len().saturating_sub(25)..].join("\n")
            );
        }
    }
}

/// Where `scripts/install-tools` puts its programs.
pub fn tools_bin() -> PathBuf {
    let variable = |name| {
        env::var_os(name)
            .filter(|value| !value.is_empty())
            .map(PathBuf::from)
    };
    let cache =
        || variable("XDG_CACHE_HOME").unwrap_or_else(|| variable("HOME").unwrap().join(".cache"));
    variable("HOSTPLANE_TOOLS")
        .unwrap_or_else(|| cache().join("hostplane/tools"))
        .join("bin")
}

pub fn tool(name: &str) -> Command {
    let path = env::var_os("PATH").unwrap_or_default();
    let folders = [tools_bin()]
        .into_iter()
        .chain(env::split_paths(&path))
        .chain(["/usr/sbin".into()]);
    let found = folders
        .map(|folder| folder.join(name))
        .find(|program| program.is_file());
    Command::new(found.unwrap_or_else(|| panic!("{name} is missing; `make tools` installs it")))
}

/// From below the range of outgoing connections, so that none takes it before its server does.
pub fn free_port() -> u16 {
    static TAKEN: AtomicU16 = AtomicU16::new(0);
    let first = 12_000 + u16::try_from(std::process::id() % 40).unwrap() * 400;
    let ports = std::iter::repeat_with(|| first + TAKEN.fetch_add(1, Ordering::Relaxed));
    ports
        .take(1000)
        .find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok())
        .unwrap()
}
