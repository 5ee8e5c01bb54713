//! `hostplane kubeconfig --merge` loses nothing of the user's files. kubectl reads what it writes.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use hostplane_engine::kinds::HOSTED_CLUSTER;
use hostplane_engine::object::Fields;
use hostplane_pki::{Authority, Leaf, Usage};
use jiff::Timestamp;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::fleet::Fleet;
use crate::support::process::{Process, tool};
use crate::support::server::PLAIN;
use crate::support::{assert_contains, error_of, hostplane, stdout_of};

const MINE: &str = "\
# My clusters.
apiVersion: v1
kind: Config
current-context: work
x-unknown: &kept { mode: 0644, zoë: 'yes' }
clusters:
  - name: work # The big one.
    cluster: { server: \"https://work.example.test\", certificate-authority: ca.pem }
contexts:
  - name: work
    context:
      cluster: work
      user: me
      # namespace: old

# Nobody yet.
users: []
";

/// A home folder, and a cluster whose operator the test plays.
struct Desk {
    home: TempDir,
    fleet: Fleet,
    authority: Authority,
}

impl Desk {
    fn new() -> Self {
        let desk = Self {
            home: tempfile::tempdir().unwrap(),
            fleet: Fleet::on(&PLAIN),
            authority: Authority::generate("a", "test", Timestamp::now()).unwrap(),
        };
        desk.fleet.create_cluster("a", &json!({}));
        let status = json!({ "kubeconfig": { "name": "admin" } });
        desk.fleet.patch_status(HOSTED_CLUSTER, "a", &status);
        desk.renew("system:admin");
        desk
    }

    /// Returns the new key as a kubeconfig has it. The Secret also names a program, as its owner could.
    fn renew(&self, user: &str) -> String {
        let leaf = Leaf::new(user, "system:masters", Usage::Client);
        let own = self
            .authority
            .issue(&leaf, Duration::from_hours(1), Timestamp::now());
        let (own, trusted) = (own.unwrap(), &self.authority.credential().certificate);
        let text = hostplane_pki::kubeconfig("https://a.example.test", trusted, &own).unwrap();
        let mut config = hostplane_runtime::yaml::documents(&text).unwrap().remove(0);
        config["users"][0]["user"]["exec"] = json!({ "command": "unwanted" });
        (self.fleet).put_secret("admin", &[("kubeconfig", config.to_string().as_bytes())]);
        BASE64_STANDARD.encode(own.key)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>, mode: u32) {
        fs::write(self.path(name), content).unwrap();
        fs::set_permissions(self.path(name), fs::Permissions::from_mode(mode)).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn here(&self, mut command: Command, files: &str) -> Command {
        command.env_clear().current_dir(&self.home);
        command
            .env("HOME", self.home.path())
            .env("KUBECONFIG", files);
        command
    }

    fn merge(&self, files: &str, alias: &str) -> Command {
        let mut command = self.here(hostplane(), files);
        command.args([
            "kubeconfig",
            "a",
            "--merge",
            "--alias",
            alias,
            "-n",
            &self.fleet.namespace,
        ]);
        command.arg("--kubeconfig").arg(&PLAIN.admin_kubeconfig);
        command
    }

    /// What kubectl makes of one context.
    fn view(&self, files: &str, context: &str) -> Value {
        let mut kubectl = self.here(tool("kubectl"), files);
        kubectl.args([
            "config",
            "view",
            "--raw",
            "--minify",
            "-o=json",
            "--context",
            context,
        ]);
        serde_json::from_str(&stdout_of(&mut kubectl)).unwrap()
    }

    fn key(&self, files: &str, context: &str) -> String {
        self.view(files, context)["users"][0]["user"]["client-key-data"]
            .text()
            .into()
    }
}

#[test]
fn entries_are_added_and_renewed_and_every_other_line_stays() {
    let desk = Desk::new();
    desk.write("config", MINE, 0o600);
    stdout_of(&mut desk.merge("config", "no"));
    let merged = desk.read("config");
    let mut lines = merged.lines();
    for line in MINE.replace(" []", "").lines() {
        assert!(
            lines.any(|found| found == line),
            "{line:?} is gone:\n{merged}"
        );
    }
    assert!(!merged.contains("unwanted") && merged.matches("current-context").count() == 1);
    assert_eq!(
        desk.view("config", "no")["clusters"][0]["cluster"]["server"],
        "https://a.example.test"
    );

    let edited = merged
        .replace("namespace: default", "namespace: mine")
        .replace(
            "  server: https://a.",
            "  proxy-url: http://proxy.test # Mine.\n      server: https://a.",
        );
    desk.write("config", &edited, 0o600);
    stdout_of(&mut desk.merge("config", "no"));
    assert_eq!(desk.read("config"), edited);
    let key = desk.renew("system:admin");
    stdout_of(&mut desk.merge("config", "no"));
    let renewed = desk.read("config");
    let changed = renewed
        .lines()
        .zip(edited.lines())
        .filter(|(new, old)| new != old);
    assert_eq!((changed.count(), desk.key("config", "no")), (2, key));

    let key = desk.renew("somebody else");
    for (alias, taken) in [
        ("work", "another cluster called work"),
        ("no", "another user called no-admin"),
    ] {
        assert_contains(error_of(&mut desk.merge("config", alias)), taken);
    }
    assert_eq!(desk.read("config"), renewed);
    stdout_of(desk.merge("config", "no").arg("--overwrite"));
    assert_eq!(desk.key("config", "no"), key);
    assert_contains(desk.read("config"), "# Mine.");
}

#[test]
fn it_writes_where_kubectl_would_and_keeps_links_modes_and_encodings() {
    let desk = Desk::new();
    let mode = |name: &str| desk.path(name).metadata().unwrap().mode() & 0o777;
    stdout_of(&mut desk.merge("", "first"));
    assert_eq!([mode(".kube"), mode(".kube/config")], [0o700, 0o600]);
    assert_eq!(desk.view("", "")["current-context"], "first");

    desk.write("real", MINE, 0o640);
    symlink("real", desk.path("link")).unwrap();
    let chain = "missing::/dev/null:link:.kube/config";
    let key = desk.renew("system:admin");
    stdout_of(&mut desk.merge(chain, "first"));
    assert_eq!(
        (desk.read("real"), desk.key("", "first")),
        (MINE.into(), key.clone())
    );
    let warned = desk.merge(chain, "second").output().unwrap().stderr;
    assert_contains(
        String::from_utf8_lossy(&warned),
        "other users may read link",
    );
    assert!(desk.path("link").is_symlink() && !desk.path("missing").exists());
    assert_eq!(
        (mode("real"), desk.key("real", "second")),
        (0o640, key.clone())
    );

    fs::hard_link(desk.path("real"), desk.path("twin")).unwrap();
    symlink("later", desk.path("dangling")).unwrap();
    let windows = format!("\u{feff}{}", MINE.replace('\n', "\r\n"));
    let windows = Vec::from_iter(windows.encode_utf16().flat_map(u16::to_le_bytes));
    desk.write("windows", &windows, 0o600);
    desk.write(
        "json",
        r#"{"kind": "Config", "apiVersion": "v1", "users": null}"#,
        0o600,
    );
    for (written, read) in [
        ("twin", "real"),
        ("dangling", "later"),
        ("windows", "windows"),
        ("json", "json"),
    ] {
        stdout_of(&mut desk.merge(written, "third"));
        assert_eq!(desk.key(read, "third"), key, "{written}");
    }
    assert!(
        fs::read(desk.path("windows"))
            .unwrap()
            .starts_with(&windows[..200])
    );
    serde_json::from_str::<Value>(&desk.read("json")).unwrap();

    for (content, mode, why) in [
        (MINE, 0o400, "read-only"),
        ("users: [token: secret-word", 0o600, "cannot read bad"),
        ("kind: Pod", 0o600, "no kubeconfig"),
        ("users: &all [{name: me}]\nx-copy: *all", 0o600, "an alias"),
    ] {
        let _ = fs::remove_file(desk.path("bad"));
        desk.write("bad", content, mode);
        let refusal = error_of(&mut desk.merge("bad", "a"));
        assert!(
            refusal.contains(why) && !refusal.contains("secret-word"),
            "{refusal}"
        );
        assert_eq!(desk.read("bad"), content);
    }

    let aliases = ["p", "q", "r", "s"];
    desk.write("real.lock", "", 0o600);
    let mut all = aliases.map(|alias| Process::start(&mut desk.merge("real", alias)));
    std::thread::sleep(Duration::from_millis(500));
    assert!(
        !desk.read("real").contains("p-admin"),
        "kubectl has the lock"
    );
    fs::remove_file(desk.path("real.lock")).unwrap();
    assert!(all.iter_mut().all(|process| process.wait().success()));
    assert!(aliases.iter().all(|alias| desk.key("real", alias) == key));
}
