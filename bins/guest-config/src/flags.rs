use std::path::PathBuf;

use clap::builder::NonEmptyStringValueParser;
use hostplane_runtime::flags::Pairs;

/// Keep inside a hosted cluster what its workers need
#[derive(clap::Args)]
pub struct Flags {
    /// The control plane's namespace, which also holds the lease
    #[arg(long)]
    pub(crate) namespace: String,
    /// The HostedControlPlane [default: the one in the namespace]
    #[arg(long, value_name = "NAME")]
    pub(crate) hosted_control_plane: Option<String>,
    /// The hosted cluster's kubeconfig
    #[arg(long, value_name = "FILE")]
    pub(crate) target_kubeconfig: PathBuf,
    /// The management cluster's kubeconfig [default: KUBECONFIG, or the pod's service account]
    #[arg(long, value_name = "FILE")]
    pub(crate) kubeconfig: Option<PathBuf>,
    /// The controllers to run [default: all]
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    pub(crate) controllers: Option<Vec<String>>,
    /// Where to serve /metrics; 0 for nowhere
    #[arg(long, value_name = "ADDRESS", default_value = "0.0.0.0:8080")]
    pub(crate) metrics_addr: String,
    /// Where to serve /healthz and /readyz; 0 for nowhere
    #[arg(long, value_name = "ADDRESS", default_value = "0.0.0.0:6060")]
    pub(crate) health_probe_addr: String,
    /// Warn of each write that only undoes another writer's
    #[arg(long)]
    pub(crate) enable_ci_debug_output: bool,
    /// Required, and has no effect
    #[arg(long, value_name = "TYPE", value_parser = NonEmptyStringValueParser::new())]
    platform_type: String,
    #[command(flatten)]
    _for_openshift: ForOpenShift,
}

/// A Kubernetes cluster has no use for these, or has them in its settings.
#[derive(clap::Args)]
struct ForOpenShift {
    #[arg(long, hide = true)]
    kubevirt_infra_kubeconfig: Option<String>,
    #[arg(long, hide = true)]
    initial_ca_file: Option<String>,
    #[arg(long, hide = true)]
    cluster_signer_ca_file: Option<String>,
    #[arg(long, hide = true)]
    konnectivity_address: Option<String>,
    #[arg(long, hide = true)]
    konnectivity_port: Option<i32>,
    #[arg(long, hide = true)]
    oauth_address: Option<String>,
    #[arg(long, hide = true)]
    oauth_port: Option<i32>,
    #[arg(long, hide = true)]
    registry_overrides: Vec<Pairs>,
}
