use hostplane_release::{Image, Overrides};
use hostplane_runtime::flags::Pairs;

use crate::environment::Environment;

/// Run the control plane of the HostedControlPlane in one namespace
#[derive(clap::Args)]
pub struct Flags {
    /// The namespace to watch, which also holds the lease
    #[arg(
        long,
        env = "MY_NAMESPACE",
        default_value = "",
        hide_default_value = true
    )]
    pub(crate) namespace: String,
    /// The operator's Deployment, where it looks last for its own image
    #[arg(long, value_name = "NAME", default_value = "control-plane-operator")]
    pub(crate) deployment_name: String,
    /// Where to serve /metrics; 0 for nowhere
    #[arg(long, value_name = "ADDRESS", default_value = "0.0.0.0:8080")]
    pub(crate) metrics_addr: String,
    /// Where to serve /healthz and /readyz; 0 for nowhere
    #[arg(long, value_name = "ADDRESS", default_value = "0.0.0.0:6060")]
    pub(crate) health_probe_addr: String,
    /// The image of availability-prober [default: the operator's own]
    #[arg(long, value_name = "IMAGE")]
    availability_prober_image: Option<String>,
    /// The image of hosted-cluster-config-operator [default: the operator's own]
    #[arg(long, value_name = "IMAGE")]
    hosted_cluster_config_operator_image: Option<String>,
    /// The image of konnectivity-socks5-proxy [default: the operator's own]
    #[arg(long, value_name = "IMAGE")]
    socks5_proxy_image: Option<String>,
    /// The image of token-minter [default: the operator's own]
    #[arg(long, value_name = "IMAGE")]
    token_minter_image: Option<String>,
    /// Has no effect
    #[arg(long)]
    in_cluster: bool,
    /// Warn of each write that only undoes another writer's
    #[arg(long)]
    pub(crate) enable_ci_debug_output: bool,
    /// Replace the start of image references
    #[arg(long, value_name = "SOURCE=REPLACEMENT,...")]
    registry_overrides: Vec<Pairs>,
    /// Replace the images of components
    #[arg(long, value_name = "NAME=IMAGE,...")]
    image_overrides: Vec<Pairs>,
}

impl Flags {
    /// For one image: `--image-overrides`, then its variable, then its flag.
    pub(crate) fn overrides(&self, environment: &Environment) -> Overrides {
        let roles = [
            (
                Image::AvailabilityProber.name(),
                &environment.prober_image,
                &self.availability_prober_image,
            ),
            (
                "hosted-cluster-config-operator",
                &environment.config_operator_image,
                &self.hosted_cluster_config_operator_image,
            ),
            (
                "socks5-proxy",
                &environment.socks5_proxy_image,
                &self.socks5_proxy_image,
            ),
            (
                "token-minter",
                &environment.token_minter_image,
                &self.token_minter_image,
            ),
        ];
        let mut images = Pairs::merge(&self.image_overrides);
        for (name, variable, flag) in roles {
            if let Some(image) = variable
                .as_ref()
                .or(flag.as_ref())
                .filter(|image| !image.is_empty())
            {
                images.entry(name.into()).or_insert_with(|| image.clone());
            }
        }
        Overrides {
            images,
            registries: Pairs::merge(&self.registry_overrides),
        }
    }
}
