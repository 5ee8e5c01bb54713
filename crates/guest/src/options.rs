//! What the program's flags say.

use std::path::PathBuf;

use hostplane_runtime::flags::Pairs;

pub struct Options {
    /// The control plane's namespace.
    pub namespace: String,
    /// The HostedControlPlane. Without a name, it is the oldest in the namespace.
    pub name: Option<String>,
    pub guest_kubeconfig: PathBuf,
    /// The words of `--controllers`. Without them, all run.
    pub controllers: Option<Vec<String>>,
    /// Where each member of a managed etcd tells of its health, with `{}` for its ordinal.
    pub etcd_health_url: Option<String>,
    /// The guest is left alone while the control plane names another release.
    pub only_release_image: Option<String>,
    /// Warn of each write that only undoes another writer's.
    pub report_drift: bool,
    pub openshift: OpenShiftOptions,
}

/// They are checked only once the control plane turns out to be OpenShift's.
pub struct OpenShiftOptions {
    pub platform: String,
    /// Of the cluster that runs the virtual machines, if that is not the management cluster.
    pub kubevirt_kubeconfig: Option<PathBuf>,
    pub root_ca_file: Option<PathBuf>,
    pub cluster_signer_ca_file: Option<PathBuf>,
    /// The host and port at which workers reach the tunnel.
    pub konnectivity: (String, i32),
    /// The host and port at which users reach the OAuth server.
    pub oauth: (String, i32),
    pub registry_overrides: Vec<Pairs>,
}
