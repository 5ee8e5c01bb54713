use std::path::PathBuf;

use clap::builder::NonEmptyStringValueParser;
use hostplane_guest::{OpenShiftOptions, Options};
use hostplane_runtime::flags::{Pairs, variable};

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
    /// Where each member of a managed etcd tells of its health, with {} for its ordinal
    #[arg(long, value_name = "URL")]
    pub(crate) etcd_health_url: Option<String>,
    /// Where to serve /metrics; 0 for nowhere
    #[arg(long, value_name = "ADDRESS", default_value = "0.0.0.0:8080")]
    pub(crate) metrics_addr: String,
    /// Where to serve /healthz and /readyz; 0 for nowhere
    #[arg(long, value_name = "ADDRESS", default_value = "0.0.0.0:6060")]
    pub(crate) health_probe_addr: String,
    /// Warn of each write that only undoes another writer's
    #[arg(long)]
    pub(crate) enable_ci_debug_output: bool,
    /// Required. It has an effect only on OpenShift
    #[arg(long, value_name = "TYPE", value_parser = NonEmptyStringValueParser::new())]
    pub(crate) platform_type: String,
    #[command(flatten)]
    pub(crate) for_openshift: ForOpenShift,
}

/// A Kubernetes cluster has no use for these, or has them in its settings.
#[derive(clap::Args)]
#[command(next_help_heading = "For OpenShift")]
pub struct ForOpenShift {
    /// The kubeconfig of the cluster that runs the virtual machines [default: the management cluster]
    #[arg(long, value_name = "FILE")]
    pub kubevirt_infra_kubeconfig: Option<String>,
    /// The root authority's certificate
    #[arg(long, value_name = "FILE")]
    pub initial_ca_file: Option<String>,
    /// The authorities that sign for kubelets
    #[arg(long, value_name = "FILE")]
    pub cluster_signer_ca_file: Option<String>,
    /// Where workers reach the tunnel
    #[arg(long, value_name = "HOST")]
    pub konnectivity_address: Option<String>,
    /// Its port
    #[arg(long, value_name = "PORT")]
    pub konnectivity_port: Option<i32>,
    /// Where users reach the OAuth server
    #[arg(long, value_name = "HOST")]
    pub oauth_address: Option<String>,
    /// Its port
    #[arg(long, value_name = "PORT")]
    pub oauth_port: Option<i32>,
    /// Mirrors to ask for the release. No image in the hosted cluster is renamed
    #[arg(long, value_name = "SOURCE=MIRROR,...")]
    pub registry_overrides: Vec<Pairs>,
}

impl Flags {
    pub(crate) fn options(&self) -> anyhow::Result<Options> {
        let given = &self.for_openshift;
        let set = |flag: &Option<String>| flag.clone().filter(|text| !text.is_empty());
        let address = |host: &Option<String>, port: Option<i32>| {
            (host.clone().unwrap_or_default(), port.unwrap_or_default())
        };
        Ok(Options {
            namespace: self.namespace.clone(),
            name: set(&self.hosted_control_plane),
            guest_kubeconfig: self.target_kubeconfig.clone(),
            controllers: self.controllers.clone(),
            etcd_health_url: self.etcd_health_url.clone(),
            only_release_image: variable("OPERATE_ON_RELEASE_IMAGE", str::parse::<String>)?,
            report_drift: self.enable_ci_debug_output,
            openshift: OpenShiftOptions {
                platform: self.platform_type.clone(),
                kubevirt_kubeconfig: set(&given.kubevirt_infra_kubeconfig).map(Into::into),
                root_ca_file: set(&given.initial_ca_file).map(Into::into),
                cluster_signer_ca_file: set(&given.cluster_signer_ca_file).map(Into::into),
                konnectivity: address(&given.konnectivity_address, given.konnectivity_port),
                oauth: address(&given.oauth_address, given.oauth_port),
                registry_overrides: given.registry_overrides.clone(),
            },
        })
    }
}
