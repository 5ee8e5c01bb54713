//! The machine of `machine.py`, and its mirror.

use std::fs;
use std::process::Command;

use tempfile::TempDir;

use crate::support::process::{Process, free_port, tool};
use crate::support::{error_of, project_file, stdout_of};

pub struct Machine {
    /// The URL of the mirror, inside and outside.
    pub mirror: String,
    first_process: u32,
    _process: Process,
    folder: TempDir,
}

impl Machine {
    /// It reaches these ports of this machine's loopback, and nothing else.
    pub fn boot(ports: &[u16]) -> Self {
        let (folder, port) = (tempfile::tempdir().unwrap(), free_port());
        let process = Process::start(
            tool("python3")
                .arg(project_file("tests/blackbox/ignition/script/machine.py"))
                .arg(folder.path())
                .args([port].iter().chain(ports).map(u16::to_string)),
        );
        process.wait_for_output(" runs");
        let output = process.output();
        let id = output
            .lines()
            .find_map(|line| line.strip_prefix("machine ")?.strip_suffix(" runs"));
        Self {
            mirror: format!("http://127.0.0.1:{port}"),
            first_process: id.unwrap().parse().unwrap(),
            _process: process,
            folder,
        }
    }

    /// Puts a file and its checksum on the mirror, and returns that.
    pub fn publish(&self, name: &str, content: &[u8]) -> String {
        let path = self.folder.path().join("mirror").join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        let sum = stdout_of(Command::new("sha256sum").arg(&path))[..64].to_owned();
        fs::write(format!("{}.sha256", path.display()), &sum).unwrap();
        sum
    }

    /// Each kubelet holds its version. The one plug-in is `bridge`.
    pub fn publish_release(&self, version: &str) {
        fs::write(self.folder.path().join("bridge"), "ours").unwrap();
        let mut tar = Command::new("tar");
        tar.args(["--mtime=@0", "-cz", "./bridge"])
            .current_dir(&self.folder);
        let archive = tar.output().unwrap().stdout;
        for arch in ["amd64", "s390x"] {
            self.publish(
                &format!("{version}/bin/linux/{arch}/kubelet"),
                version.as_bytes(),
            );
            self.publish(
                &format!("v1.8.0/cni-plugins-linux-{arch}-v1.8.0.tgz"),
                &archive,
            );
        }
    }

    fn shell(&self, script: &str) -> Command {
        let mut command = tool("nsenter");
        command
            .arg(format!("--target={}", self.first_process))
            .args([
                "--mount", "--pid", "--uts", "--ipc", "--net", "--root", "--wd",
            ])
            .args(["sh", "-ec", script])
            .env_clear()
            .env("PATH", "/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin");
        command
    }

    /// Returns all that it prints.
    #[track_caller]
    pub fn run(&self, script: &str) -> String {
        let output = self
            .shell(&format!("exec 2>&1\n{script}"))
            .output()
            .unwrap();
        let text = String::from_utf8(output.stdout).unwrap();
        assert!(output.status.success(), "{script}: {text}");
        text
    }

    #[track_caller]
    pub fn error_of(&self, script: &str) -> String {
        error_of(&mut self.shell(script))
    }

    fn path(&self, path: &str) -> String {
        format!("/proc/{}/root{path}", self.first_process)
    }

    #[track_caller]
    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).expect(path)
    }

    pub fn write(&self, path: &str, content: &str) {
        fs::write(self.path(path), content).unwrap();
    }

    /// What has been started or stopped since the last call.
    pub fn take_log(&self) -> String {
        self.run("cat /run/units/log && : >/run/units/log")
    }

    /// All that the script may touch, but for the accounts and the system's bundle of authorities.
    pub fn files(&self) -> String {
        self.run(
            r#"set -- /etc /opt /srv /usr/local /run/units /var/lib/kubelet/* /var/lib/hostplane-worker /var/tmp/hostplane-worker.* \
                -regextype egrep -regex '/etc/(ssl/certs|(passwd|g?shadow|group|sub.id)-?|.pwd.lock)|.*/units/log' -prune -o
            { find "$@" -printf '%p %y %m %U:%G %l\n' || true; find "$@" -type f -exec cksum {} + || true; } 2>/dev/null | sort"#,
        )
    }
}
