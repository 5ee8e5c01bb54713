//! The pod of a continuous backup, played on a real etcd with the flags and rights that the operator gives it.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use hostplane_engine::kinds::{self, DEPLOYMENT};
use hostplane_engine::object::Fields;
use serde_json::json;
use tempfile::TempDir;

use super::etcd::Etcd;
use super::fleet::Fleet;
use super::hostplane;
use super::operator::Operator;

pub const POD: &str = "hostplane-backup-a";

/// The cluster `a`, with a schedule.
pub struct Following {
    pub fleet: Fleet,
    pub etcd: Etcd,
    pub operator: Operator,
    pub work: TempDir,
    account: PathBuf,
}

/// The operator would issue the certificates again, so its control planes' controller must not run meanwhile.
pub fn trust(fleet: &Fleet, etcd: &Etcd) {
    let (inside, read) = (fleet.inside("a"), |file| {
        fs::read(etcd.certificates.path(file)).unwrap()
    });
    let entries = [
        ("etcd-client.crt", &*read("client.crt")),
        ("etcd-client.key", &read("client.key")),
    ];
    inside.put_secret("etcd-client-tls", &entries);
    let authority = json!({ "data": { "ca.crt": String::from_utf8(read("ca.crt")).unwrap() } });
    inside.patch(kinds::CONFIG_MAP, "etcd-ca", &authority);
}

impl Following {
    pub fn new(place: &str) -> Self {
        let (fleet, etcd) = (Fleet::new(), Etcd::start(1, &[]));
        let whole = fleet.start_operator();
        fleet.put_secret("a-backup-key", &[("key", "ab".repeat(32).as_bytes())]);
        let annotations =
            json!({ "hostplane.dev/backup-to": place, "hostplane.dev/backup-credentials": "s3" });
        fleet.create_cluster("a", &json!({ "metadata": { "annotations": annotations } }));
        fleet.roll_out("a");
        super::wait_until("a pod to be wanted", || {
            fleet.expect(DEPLOYMENT, POD)["spec"]["replicas"] == 1
        });
        drop(whole);
        trust(&fleet, &etcd);
        let user = format!("system:serviceaccount:{}:{POD}", fleet.namespace);
        Self {
            operator: Operator::start(fleet.operator_command().arg("--controllers=hostedcluster"))
                .started(),
            account: fleet.server.kubeconfig(&user, "system:serviceaccounts"),
            work: tempfile::tempdir().unwrap(),
            fleet,
            etcd,
        }
    }

    /// `flags` replace the pod's own.
    pub fn command(&self, flags: &[&str], job: &str) -> Command {
        let container =
            self.fleet.expect(DEPLOYMENT, POD)["spec"]["template"]["spec"]["containers"][0].take();
        let words = container["command"]
            .items()
            .iter()
            .chain(container["args"].items());
        let mut words = Vec::from_iter(words.skip(1).map(Fields::text));
        assert_eq!(words.pop(), Some("follow"));
        let name = |word: &str| word.split('=').next().map(String::from);
        let own = [&["--etcd-endpoint", "--backup-dir"], flags].concat();
        words.retain(|word| own.iter().all(|flag| name(flag) != name(word)));
        let mut command = hostplane();
        command
            .env("KUBECONFIG", &self.account)
            .args(words)
            .args(flags);
        command.args(["--etcd-endpoint", &self.etcd.members[0].url, "--backup-dir"]);
        command.arg(self.work.path()).arg(job);
        command
    }
}
