use std::path::PathBuf;
use std::time::Duration;

use hostplane_runtime::flags::{Pairs, parse_duration};

/// Serves Ignition payloads to booting machines
#[derive(clap::Args)]
pub struct Flags {
    /// Where to serve payloads, over HTTPS
    #[arg(long, default_value = "0.0.0.0:9090", value_name = "HOST:PORT")]
    pub(crate) addr: String,
    /// Where to serve /metrics, /healthz and /readyz; 0 for nowhere
    #[arg(long, default_value = "0.0.0.0:8080", value_name = "HOST:PORT")]
    pub(crate) metrics_addr: String,
    /// The serving certificate, which is read again when it changes
    #[arg(
        long,
        default_value = "/var/run/secrets/ignition/serving-cert/tls.crt",
        value_name = "FILE"
    )]
    pub(crate) cert_file: PathBuf,
    /// Its key
    #[arg(
        long,
        default_value = "/var/run/secrets/ignition/serving-cert/tls.key",
        value_name = "FILE"
    )]
    pub(crate) key_file: PathBuf,
    #[command(flatten)]
    pub(crate) openshift: OpenShiftFlags,
}

// These bear only on OpenShift payloads. Paths are strings, since Go's flags take an empty one.
#[derive(clap::Args, Default)]
pub struct OpenShiftFlags {
    /// Replaces the start of component images; the longest source wins
    #[arg(long, value_name = "SOURCE=REPLACEMENT,...")]
    pub(crate) registry_overrides: Vec<Pairs>,
    /// The cluster's platform; Azure and OpenStack add their cloud config
    #[arg(long, default_value = "", hide_default_value = true)]
    pub(crate) platform: String,
    /// Where OpenShift's programs are extracted and run
    #[arg(long, default_value = "/payloads", value_name = "FOLDER")]
    pub(crate) work_dir: String,
    /// The FeatureGate manifest, which is read for each OpenShift payload
    #[arg(
        long,
        default_value = "",
        hide_default_value = true,
        value_name = "FILE"
    )]
    pub(crate) feature_gate_manifest: String,
    /// How long each of OpenShift's programs may run
    #[arg(long, default_value = "2m", value_parser = parse_duration, value_name = "DURATION")]
    pub(crate) program_timeout: Duration,
    /// How long the files of each image may take to fetch
    #[arg(long, default_value = "10m", value_parser = parse_duration, value_name = "DURATION")]
    pub(crate) download_timeout: Duration,
}
