//! The annotations under `hostplane.dev/` that a cluster, a control plane or a pool may have.
//!
//! The operator and the admission policy both check against these tables.

mod policy;
mod syntax;

pub use policy::policy;
use syntax::Syntax::{self, Count, ListOf, OneOf, Pairs, Text};

pub const PREFIX: &str = "hostplane.dev/";
/// `COMPONENT.CONTAINER` follows.
pub const REQUEST_OVERRIDE: &str = "resource-request-override.hypershift.openshift.io/";

/// The workloads of a Kubernetes control plane, and every container that their pods can have.
pub const CONTAINERS: [(&str, &[&str]); 6] = [
    ("etcd", &["etcd", "etcd-defrag", "etcd-member"]),
    (
        "kube-apiserver",
        &["kube-apiserver", "konnectivity-server", "egress-guard"],
    ),
    (
        "kube-controller-manager",
        &["kube-controller-manager", "availability-prober"],
    ),
    ("kube-scheduler", &["kube-scheduler", "availability-prober"]),
    (
        "hosted-cluster-config-operator",
        &["hosted-cluster-config-operator"],
    ),
    ("ignition-server", &["ignition-server"]),
];

pub const UPDATE_MODES: [&str; 4] = ["Off", "Initial", "Recreate", "InPlaceOrRecreate"];
const TRUTH: Syntax = OneOf(&["true", "false"]);

/// Names with spaces between them, and what their values look like.
pub struct Table(&'static [(&'static str, Syntax)]);

/// Of a HostedCluster or a HostedControlPlane.
pub const OF_CLUSTER: Table = Table(&[
    (
        "etcd-flags kube-apiserver-flags kube-controller-manager-flags kube-scheduler-flags \
         hosted-cluster-config-operator-flags ignition-server-flags etcd-defrag-flags konnectivity-server-flags \
         egress-guard-flags",
        Syntax::Flags,
    ),
    (
        "etcd-files kube-apiserver-files kube-controller-manager-files kube-scheduler-files \
         hosted-cluster-config-operator-files ignition-server-files",
        Syntax::Files,
    ),
    ("image-overrides memory-limits", Pairs),
    (
        "disabled-add-ons",
        ListOf(&["coredns", "kube-proxy", "konnectivity-agent"]),
    ),
    ("spread", OneOf(&["required", "preferred"])),
    ("etcd-members", OneOf(&["1", "3"])),
    ("load-balancer", OneOf(&["single", "each"])),
    ("vertical-autoscaling", OneOf(&UPDATE_MODES)),
    ("hibernate trusted-secrets", TRUTH),
    (
        "rotate-admin rotate-certificates rotate-encryption-key rotate-join backup-keep",
        Count,
    ),
    (
        "image kubelet-base-url cni-plugins-base-url cni-plugins-version bootstrap-lifetime aws-identity \
         confirm-deletion backup-to backup-schedule backup-credentials",
        Text,
    ),
    // The operator writes these.
    ("keys node-ports held-by", Text),
]);

pub const OF_POOL: Table = Table(&[
    ("metadata-hops", OneOf(&["1", "2"])),
    // The operator writes these.
    ("user-data adopted-hashes rotate-join", Text),
]);

impl Table {
    /// Without the prefix.
    pub fn names(&self) -> impl Iterator<Item = &'static str> {
        self.0.iter().flat_map(|(names, _)| names.split(' '))
    }

    /// Checks the name and the form of the value. What it means is for its reader to check.
    pub fn check(&self, name: &str, value: &str) -> Result<(), String> {
        let entry = self
            .0
            .iter()
            .find(|(names, _)| names.split(' ').any(|known| known == name));
        // Ignoring a misspelt setting would leave the user believing that it holds.
        let (_, syntax) = entry.ok_or("no such setting")?;
        if syntax.accepts(value) {
            Ok(())
        } else {
            Err(syntax.expectation())
        }
    }
}

/// The items of a list with commas or line breaks between them.
pub fn items(value: &str) -> impl Iterator<Item = &str> {
    value
        .split([',', '\n'])
        .map(str::trim)
        .filter(|item| !item.is_empty())
}

/// Every `COMPONENT.CONTAINER` of a Kubernetes control plane.
pub fn containers() -> impl Iterator<Item = String> {
    CONTAINERS.iter().flat_map(|(workload, all)| {
        all.iter()
            .map(move |container| format!("{workload}.{container}"))
    })
}
