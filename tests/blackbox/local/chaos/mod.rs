//! Events in the life of a cluster on real pods, each while a client writes to it.
//!
//! `make chaos` runs them all and judges the outages. The tests run a few, and count only lost writes.

pub mod continuous;
pub mod faults;
pub mod growth;
pub mod moves;
pub mod publishing;
pub mod recoveries;
pub mod restores;
#[allow(dead_code, reason = "for `make chaos`")]
pub mod succession;
pub mod traefik;
pub mod upkeep;
mod writer;

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use hostplane_engine::object::Fields;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

pub use self::writer::{Toll, Writer};
use super::cluster::{Cluster, Kubectl};
use crate::support::{hostplane, stdout_of};

/// A hosted cluster in the local one.
pub struct Patient<'a> {
    pub local: &'a Cluster,
    pub name: &'static str,
    /// For the namespace of HostedClusters, that of its control plane, and its own `default`.
    pub clusters: Kubectl,
    pub inside: Kubectl,
    pub hosted: Kubectl,
    pub kubeconfig: PathBuf,
}

/// The processes of a member of etcd. The launcher comes first, or it would put deleted files back.
pub struct Member([Pid; 2]);

impl Member {
    fn signal(&self, signal: Signal) {
        self.0.iter().for_each(|pid| _ = kill_process(*pid, signal));
    }
}

/// A command for people, on the management cluster. `words` are split at spaces.
pub fn manage(local: &Cluster, words: &str) -> Command {
    let mut command = hostplane();
    command.env("XDG_DATA_HOME", local.scratch.path().join("data"));
    // Its flag goes first, so that the caller can add the value of the last.
    let words: Vec<_> = words.split(' ').collect();
    let (verb, flags) = words.split_at(
        words
            .iter()
            .take_while(|word| !word.starts_with('-'))
            .count(),
    );
    command
        .args(verb)
        .arg("--kubeconfig")
        .arg(local.dir.join("management.kubeconfig"))
        .args(flags);
    command
}

/// That of the local cluster's own programs.
pub fn release(local: &Cluster) -> String {
    local
        .kubectl("management", "clusters")
        .get("hostedcluster example")["spec"]["release"]["image"]
        .text()
        .into()
}

impl<'a> Patient<'a> {
    /// On one node, so its replicas only prefer to be apart.
    pub fn create(
        local: &'a Cluster,
        name: &'static str,
        release: &str,
        is_highly_available: bool,
    ) -> Self {
        Self::create_with(
            local,
            name,
            release,
            is_highly_available,
            &serde_json::json!({}),
        )
    }

    /// `patch` comes before the cluster has an API server to restart.
    pub fn create_with(
        local: &'a Cluster,
        name: &'static str,
        release: &str,
        is_highly_available: bool,
        patch: &Value,
    ) -> Self {
        let mut create = manage(
            local,
            &format!("create cluster {name} --release-image={release} --address=10.250.0.1"),
        );
        stdout_of(
            create
                .args(["--annotation=hostplane.dev/spread=preferred", "--no-wait"])
                .args(is_highly_available.then_some("--highly-available")),
        );
        let patient = Self::named(local, name);
        patient.clusters.run(&format!(
            "patch hostedcluster {name} --type=merge --patch={patch}"
        ));
        patient.clusters.eventually("became available", || {
            let cluster = patient.clusters.get(&format!("hostedcluster {name}"));
            cluster
                .condition("Available")
                .is_some_and(|available| available["status"] == "True")
        });
        patient.fetch_kubeconfig();
        patient.settle();
        patient
    }

    pub fn named(local: &'a Cluster, name: &'static str) -> Self {
        let kubeconfig = local.scratch.path().join(format!("{name}.kubeconfig"));
        Self {
            clusters: local.kubectl("management", "clusters"),
            inside: local.kubectl("management", &format!("clusters-{name}")),
            hosted: local.kubectl_with(kubeconfig.clone(), "default"),
            local,
            name,
            kubeconfig,
        }
    }

    pub fn fetch_kubeconfig(&self) {
        fs::write(
            &self.kubeconfig,
            self.local.succeeds(&["kubeconfig", self.name]),
        )
        .unwrap();
    }

    /// `NAME` among the words stands for the cluster's.
    pub fn command(&self, words: &str) -> Command {
        manage(self.local, &words.replace("NAME", self.name))
    }

    #[track_caller]
    pub fn manage(&self, words: &str) -> String {
        stdout_of(&mut self.command(words))
    }

    pub fn annotate(&self, annotation: &str) {
        self.clusters.run(&format!(
            "annotate --overwrite hostedcluster {} {annotation}",
            self.name
        ));
    }

    pub fn condition(&self, name: &str) -> Value {
        self.inside
            .get(&format!("hostedcontrolplane {}", self.name))
            .condition(name)
            .cloned()
            .unwrap_or_default()
    }

    pub fn pods(&self, app: &str) -> Vec<Value> {
        self.inside.list(&format!("pods --selector=app={app}"))
    }

    /// Waits until every pod is current and ready.
    #[track_caller]
    pub fn settle(&self) {
        let is_ready = |pod: &Value| {
            !pod.is_being_deleted()
                && pod
                    .condition("Ready")
                    .is_some_and(|ready| ready["status"] == "True")
        };
        self.inside.eventually("settled", || {
            self.condition("RolloutComplete")["status"] == "True"
                && self.inside.list("pods").iter().all(is_ready)
        });
    }

    /// Runs `event` and waits until the cluster has settled, while a client writes.
    pub fn endure(&self, event: impl FnOnce(&Writer)) -> Toll {
        let writer = Writer::start(&self.kubeconfig);
        event(&writer);
        self.settle();
        writer.finish()
    }

    /// Makes a backup in a folder of its own, and returns the file.
    pub fn back_up(&self) -> PathBuf {
        let folder = tempfile::tempdir_in(&self.local.scratch).unwrap().keep();
        stdout_of(self.command("backup NAME --to").arg(folder))
            .trim()
            .into()
    }

    /// Of the last ControlPlaneRestore.
    pub fn restore_phase(&self) -> String {
        self.inside
            .list("controlplanerestores")
            .pop()
            .unwrap_or_default()["status"]["phase"]
            .text()
            .into()
    }

    /// Those of the members whose names begin with this, and none that a job runs beside them.
    pub fn etcd_processes(&self, member: &str) -> Vec<i32> {
        let words = [
            format!("--name={member}"),
            format!(".clusters-{}.svc", self.name),
        ];
        let is_member = |pid: &i32| {
            fs::read(format!("/proc/{pid}/cmdline"))
                .is_ok_and(|line| String::from_utf8_lossy(&line).contains("/var/lib/etcd/data\0"))
        };
        super::host::processes_in_pods(self.local, "etcd", &words)
            .into_iter()
            .filter(is_member)
            .collect()
    }

    /// Looking for it takes long once the API is away, so do that first.
    pub fn member(&self, name: &str) -> Member {
        let etcd = self.etcd_processes(name)[0];
        let stat = fs::read_to_string(format!("/proc/{etcd}/stat")).unwrap();
        let launcher = stat.rsplit_once(") ").unwrap().1.split(' ').nth(1).unwrap();
        Member([launcher.parse().unwrap(), etcd].map(|pid| Pid::from_raw(pid).unwrap()))
    }

    /// Ends these members with nothing left on their volumes.
    pub fn destroy(&self, members: &[(&str, Member)]) {
        members
            .iter()
            .for_each(|(_, member)| member.signal(Signal::STOP));
        for (name, member) in members {
            self.wipe(name);
            member.signal(Signal::KILL);
        }
    }

    /// `etcd-2` survives. While `etcd-1` is frozen, no write is acknowledged without it.
    pub fn destroy_two_members(&self, writer: &Writer) {
        let members = ["etcd-0", "etcd-1"].map(|name| (name, self.member(name)));
        members[1].1.signal(Signal::STOP);
        writer.await_writes();
        self.destroy(&members);
    }

    /// Deletes all that is on a member's volume.
    pub fn wipe(&self, member: &str) {
        for entry in fs::read_dir(self.volume(&self.inside, &format!("data-{member}")))
            .unwrap()
            .flatten()
        {
            // A running etcd may add a file meanwhile.
            let _ = fs::remove_dir_all(entry.path()).or_else(|_| fs::remove_file(entry.path()));
        }
    }

    /// The folder of a claim's volume.
    pub fn volume(&self, place: &Kubectl, claim: &str) -> PathBuf {
        self.local
            .dir
            .join("volumes")
            .join(place.get(&format!("persistentvolumeclaim {claim}"))["spec"]["volumeName"].text())
    }
}
