use std::collections::BTreeSet;

use clap::ValueEnum;
use hostplane_control_plane::{BaseUrl, Settings};
use hostplane_engine::Subject;
use hostplane_engine::object::is_dns_name;
use hostplane_release::{Overrides, Reference};
use hostplane_runtime::flags::Pairs;

/// Run the HostedClusters, control planes and NodePools of every namespace
#[derive(clap::Args)]
pub struct Flags {
    /// The controllers to run [default: all]
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    controllers: Vec<Controller>,
    /// Take only HostedClusters whose annotation hypershift.openshift.io/scope has this value
    /// [default: those without it]
    #[arg(long, default_value = "", hide_default_value = true, value_parser = scope)]
    pub(crate) scope: String,
    /// The operator's own namespace, which holds its lease
    #[arg(long, env = "MY_NAMESPACE", default_value = "hostplane", value_parser = name)]
    pub(crate) namespace: String,
    /// Hostplane's image for new clusters [default: the operator's own]
    #[arg(long, env = "HOSTPLANE_IMAGE")]
    pub(crate) image: Option<Reference>,
    /// A Secret in the operator's namespace, with which Kubernetes control planes' pods pull that image
    #[arg(long, value_name = "NAME", value_parser = secret_name)]
    pull_secret: Option<String>,
    /// Where to serve /metrics; 0 for nowhere
    #[arg(long, value_name = "ADDRESS", default_value = "0.0.0.0:8080")]
    pub(crate) metrics_addr: String,
    /// Where to serve /healthz and /readyz; 0 for nowhere
    #[arg(long, value_name = "ADDRESS", default_value = "0.0.0.0:6060")]
    pub(crate) health_probe_addr: String,
    /// Replace the start of image references in control planes
    #[arg(long, value_name = "SOURCE=REPLACEMENT,...")]
    registry_overrides: Vec<Pairs>,
    /// Replace the images of components
    #[arg(long, value_name = "NAME=IMAGE,...")]
    image_overrides: Vec<Pairs>,
    /// Where workers download the kubelet, unless their cluster names a place
    #[arg(long, value_name = "URL")]
    kubelet_base_url: Option<BaseUrl>,
    /// The same for the CNI plug-ins
    #[arg(long, value_name = "URL")]
    cni_plugins_base_url: Option<BaseUrl>,
    /// The management cluster's pod networks, which KubeVirt's machines may not reach [default: the Nodes' podCIDRs]
    #[arg(long, value_name = "CIDR,...", value_delimiter = ',')]
    pub(crate) pod_networks: Vec<ipnet::IpNet>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
#[value(rename_all = "lower")]
pub enum Controller {
    HostedCluster,
    HostedControlPlane,
    NodePool,
}

impl Flags {
    pub(crate) fn controllers(&self) -> BTreeSet<Controller> {
        let chosen = if self.controllers.is_empty() {
            Controller::value_variants()
        } else {
            &self.controllers
        };
        chosen.iter().copied().collect()
    }

    /// Processes that share out the scopes or the controllers must not wait for each other.
    pub(crate) fn lease(&self) -> String {
        let mut lease = "hostplane-operator".to_owned();
        if !self.scope.is_empty() {
            lease = format!("{lease}-{}", self.scope);
        }
        if self.controllers().len() < Controller::value_variants().len() {
            for controller in self
                .controllers()
                .iter()
                .filter_map(ValueEnum::to_possible_value)
            {
                lease = format!("{lease}.{}", controller.get_name());
            }
        }
        lease
    }

    pub(crate) fn applied_to(&self, usual: Settings) -> Settings {
        Settings {
            pull_secret: (self.pull_secret.as_ref())
                .map(|name| Subject::new(&self.namespace, name)),
            overrides: Overrides {
                images: Pairs::merge(&self.image_overrides),
                registries: Pairs::merge(&self.registry_overrides),
            },
            kubelet_base_url: self
                .kubelet_base_url
                .clone()
                .unwrap_or(usual.kubelet_base_url),
            cni_plugins_base_url: self
                .cni_plugins_base_url
                .clone()
                .unwrap_or(usual.cni_plugins_base_url),
            ..usual
        }
    }
}

fn name(text: &str) -> Result<String, &'static str> {
    let is_label = is_dns_name(text) && text.len() <= 63 && !text.contains('.');
    is_label
        .then(|| text.into())
        .ok_or("expected at most 63 lower-case letters, digits and `-`")
}

fn secret_name(text: &str) -> Result<String, &'static str> {
    is_dns_name(text)
        .then(|| text.into())
        .ok_or("expected the name of a Secret")
}

fn scope(text: &str) -> Result<String, &'static str> {
    if text.is_empty() {
        Ok(String::new())
    } else {
        name(text)
    }
}
