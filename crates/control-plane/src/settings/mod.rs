mod base_url;
mod environment;
mod own_image;
mod zones;

use std::str::FromStr;

use hostplane_engine::{Kind, Subject};
use hostplane_pki::Lifetime;
use hostplane_release::Overrides;

pub use self::base_url::BaseUrl;
pub use self::own_image::OwnImage;
pub use self::zones::Zones;

/// What the operator's flags and its cluster decide for every control plane.
#[derive(Clone, Debug)]
pub struct Settings {
    /// Our own image, for a control plane that has none pinned yet.
    pub own_image: String,
    /// The Secret with the credentials for that image. Each Kubernetes control plane gets a copy.
    pub pull_secret: Option<Subject>,
    pub overrides: Overrides,
    pub leaf_lifetime: Lifetime,
    /// `None` where OpenShift assigns the user.
    pub run_as_user: Option<i64>,
    pub has_routes: bool,
    /// The operator's rights cover VerticalPodAutoscalers.
    pub may_autoscale: bool,
    /// Its rights cover TLSRoutes.
    pub may_use_gateways: bool,
    /// Its rights cover ControlPlaneRestores.
    pub may_restore: bool,
    /// `None` where its rights do not cover Nodes.
    pub zones: Option<Zones>,
    /// `None` where the cluster has no ServiceMonitors.
    pub monitoring: Option<Monitoring>,
    /// Leave control planes of any other release to another operator.
    pub only_release_image: Option<String>,
    pub report_drift: bool,
    /// For clusters that name no place of their own.
    pub kubelet_base_url: BaseUrl,
    pub cni_plugins_base_url: BaseUrl,
    /// The operator's own, for pods that reach outside the management cluster.
    pub inherited_variables: Vec<(&'static str, String)>,
}

impl Settings {
    pub const DEFAULT_USER: i64 = 1001;

    /// For plain Kubernetes with no add-ons.
    pub fn new(own_image: String) -> Self {
        Self {
            own_image,
            pull_secret: None,
            overrides: Overrides::default(),
            leaf_lifetime: Lifetime::default(),
            run_as_user: Some(Self::DEFAULT_USER),
            has_routes: false,
            may_autoscale: false,
            may_use_gateways: false,
            may_restore: false,
            zones: None,
            monitoring: None,
            only_release_image: None,
            report_drift: false,
            kubelet_base_url: BaseUrl::of_kubelet(),
            cni_plugins_base_url: BaseUrl::of_cni_plugins(),
            inherited_variables: Vec::new(),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Monitoring {
    pub kind: &'static Kind,
    pub set: MetricsSet,
}

/// Which scraped series are kept.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum MetricsSet {
    #[default]
    Telemetry,
    Sre,
    All,
}

impl MetricsSet {
    pub fn name(self) -> &'static str {
        match self {
            Self::Telemetry => "Telemetry",
            Self::Sre => "SRE",
            Self::All => "All",
        }
    }
}

impl FromStr for MetricsSet {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        match text.to_ascii_lowercase().as_str() {
            "telemetry" => Ok(Self::Telemetry),
            "sre" => Ok(Self::Sre),
            "all" => Ok(Self::All),
            _ => anyhow::bail!("expected Telemetry, SRE or All"),
        }
    }
}
