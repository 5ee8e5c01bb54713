//! sync-global-pullsecret, on a real D-Bus of its own with a stand-in for systemd.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use rustix::process::Signal;
use tempfile::TempDir;

use crate::support::process::{Process, tool};
use crate::support::{hostplane, project_file, wait_until};

const GLOBAL: &str = "etc/global-pull-secret/.dockerconfigjson";
const ORIGINAL: &str = "etc/original-pull-secret/.dockerconfigjson";
const KUBELETS: &str = "var/lib/kubelet/config.json";
const IN_SYNC: &str = "has the cluster's pull secret";
const ONE: &str = r#"{"auths":{"one.test":{"auth":"hidden"}}}"#;
const TWO: &str = r#"{"auths":{"two.test":{"auth":"hidden"}}}"#;

struct Node {
    root: TempDir,
    systemd: Process,
    _bus: Process,
}

impl Node {
    fn whose_restarts_end(results: &[&str]) -> Self {
        let root = tempfile::tempdir().unwrap();
        for folder in [
            "etc/global-pull-secret",
            "etc/original-pull-secret",
            "var/lib/kubelet",
            "var/run/dbus",
        ] {
            fs::create_dir_all(root.path().join(folder)).unwrap();
        }
        let (socket, config) = (
            root.path().join("var/run/dbus/system_bus_socket"),
            root.path().join("bus.conf"),
        );
        let policy = r#"<policy context="default"><allow own="*"/><allow send_destination="*"/><allow receive_sender="*"/></policy>"#;
        fs::write(
            &config,
            format!(
                "<busconfig><listen>unix:path={}</listen>{policy}</busconfig>",
                socket.display()
            ),
        )
        .unwrap();
        let _bus = Process::start(
            tool("dbus-daemon")
                .arg("--nofork")
                .arg("--config-file")
                .arg(config),
        );
        wait_until("the bus", || {
            std::os::unix::net::UnixStream::connect(&socket).is_ok()
        });
        // Debian's own Python, which has the package.
        let mut python = Command::new("/usr/bin/python3");
        let systemd = Process::start(
            python
                .arg(project_file("tests/blackbox/support/systemd.py"))
                .arg(socket)
                .args(results),
        );
        systemd.wait_for_output("ready");
        Self {
            root,
            systemd,
            _bus,
        }
    }

    fn put(&self, file: &str, text: &str) {
        fs::write(self.root.path().join(file), text).unwrap();
    }

    fn kubelets(&self) -> Option<String> {
        fs::read_to_string(self.root.path().join(KUBELETS)).ok()
    }

    fn start(&self) -> Process {
        Process::start(
            hostplane()
                .arg("sync-global-pullsecret")
                .arg("--root")
                .arg(self.root.path()),
        )
    }

    /// Returns how many restarts there have been in all.
    fn sync_until(&self, text: &str) -> usize {
        let mut process = self.start();
        process.wait_for_output(text);
        assert!(process.end(Signal::TERM).success() && !process.output().contains("hidden"));
        self.systemd
            .output()
            .matches("restart kubelet.service replace")
            .count()
    }
}

#[test]
fn the_kubelet_is_restarted_for_a_change_and_for_nothing_else() {
    let node = Node::whose_restarts_end(&["done", "failed", "done"]);
    node.put(GLOBAL, "");
    node.put(ORIGINAL, ONE);
    assert_eq!(
        (node.sync_until(IN_SYNC), node.kubelets().as_deref()),
        (1, Some(ONE))
    );
    assert_eq!(
        fs::metadata(node.root.path().join(KUBELETS))
            .unwrap()
            .permissions()
            .mode()
            & 0o777,
        0o600
    );
    node.put(GLOBAL, &format!("{ONE}\n"));
    assert_eq!(node.sync_until(IN_SYNC), 1);
    node.put(GLOBAL, r#"{"hidden": "#);
    assert_eq!(
        (
            node.sync_until("is not a JSON object"),
            node.kubelets().as_deref()
        ),
        (1, Some(ONE))
    );
    node.put(GLOBAL, TWO);
    assert_eq!(
        (node.sync_until(IN_SYNC), node.kubelets().as_deref()),
        (3, Some(TWO))
    );
}

#[test]
fn a_kubelet_that_does_not_start_gets_back_what_it_had() {
    let node = Node::whose_restarts_end(&["failed"; 6]);
    node.put(GLOBAL, TWO);
    assert_eq!(
        (node.sync_until("its file is as it was"), node.kubelets()),
        (3, None)
    );
    node.put(KUBELETS, ONE);
    assert_eq!(
        (
            node.sync_until("its file is as it was"),
            node.kubelets().as_deref()
        ),
        (6, Some(ONE))
    );
}

#[test]
fn a_restart_that_a_crash_interrupted_is_made_up_for() {
    let node = Node::whose_restarts_end(&["never", "done"]);
    node.put(GLOBAL, ONE);
    let mut process = node.start();
    node.systemd.wait_for_output("restart");
    process.end(Signal::KILL);
    assert_eq!((node.sync_until(IN_SYNC), node.sync_until(IN_SYNC)), (2, 2));
}
