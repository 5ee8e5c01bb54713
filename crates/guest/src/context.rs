//! What all controllers share.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context as _;
use hostplane_api::control_plane::{DEFAULT_CLUSTER_NETWORK, DEFAULT_SERVICE_NETWORK, Networking};
use hostplane_api::workers::{ClusterSettings, SETTINGS_ENTRY};
use hostplane_control_plane::controller::lifecycle;
use hostplane_engine::{Cluster, Live, Namespace, conditions, kinds};
use hostplane_release::Profile;
use ipnet::IpNet;
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use tokio::sync::Notify;

use crate::api_addresses::ApiAddresses;
use crate::openshift::settings::Settings;
use crate::status::StatusAggregator;
use crate::views::ClusterSpec;

pub struct Context {
    /// Whose controllers run. They do not see a control plane of the other one.
    pub profile: Profile,
    pub profile_changed: Notify,
    pub management: Arc<Cluster>,
    pub guest: Arc<Cluster>,
    /// The guest without a cache. For OpenShift, its client does not retry.
    pub uncached_guest: Cluster,
    pub namespace: String,
    pub name: Option<String>,
    pub only_release_image: Option<String>,
    pub report_drift: bool,
    pub api_addresses: ApiAddresses,
    /// The settings by which every object of a Kubernetes guest was last written.
    pub applied: Mutex<Option<ClusterSettings>>,
    pub status: StatusAggregator,
    pub metrics: prometheus::Registry,
    /// Empty in the Kubernetes profile.
    pub openshift: Settings,
}

/// Whether the guest may be written to.
pub enum Permit {
    /// With the HostedControlPlane.
    Granted(Live),
    /// Until then, or until the control plane changes.
    Withheld(Option<Duration>),
}

impl Context {
    /// The control plane's namespace.
    pub fn home(&self) -> Namespace<'_> {
        self.management.namespace(&self.namespace)
    }

    pub fn control_plane(&self) -> Option<Live> {
        self.control_plane_of_any_profile()
            .filter(|object| profile(object) == Some(self.profile))
    }

    pub fn control_plane_of_any_profile(&self) -> Option<Live> {
        choose(self.home().list(kinds::CONTROL_PLANE), self.name.as_deref())
    }

    pub fn permit(&self) -> Permit {
        let is_ours = |object: &Live| {
            let image = &ClusterSpec::of(object).release_image;
            !object.is_being_deleted()
                && self
                    .only_release_image
                    .as_ref()
                    .is_none_or(|only| image == only)
        };
        let Some(control_plane) = self.control_plane().filter(is_ours) else {
            return Permit::Withheld(None);
        };
        match control_plane.pause(conditions::now()) {
            pause if pause.is_on() => Permit::Withheld(pause.remaining()),
            _ => Permit::Granted(control_plane),
        }
    }

    /// `None` while the ConfigMap is absent.
    pub fn settings<T: DeserializeOwned>(&self, config_map: &str) -> anyhow::Result<Option<T>> {
        let id = kinds::CONFIG_MAP.named(config_map);
        let read = |object: Live| {
            serde_json::from_str(&object.entry_text(SETTINGS_ENTRY).unwrap_or_default())
        };
        self.home()
            .get(&id)
            .map(read)
            .transpose()
            .with_context(|| format!("{id}: invalid {SETTINGS_ENTRY}"))
    }

    pub fn cluster_settings(&self) -> anyhow::Result<Option<ClusterSettings>> {
        self.settings(ClusterSettings::CONFIG_MAP)
    }
}

pub fn choose(control_planes: Vec<Live>, name: Option<&str>) -> Option<Live> {
    let named = control_planes
        .into_iter()
        .filter(|object| name.is_none_or(|name| name == object.name()));
    named.min_by_key(Live::created_at)
}

pub fn profile(control_plane: &Live) -> Option<Profile> {
    lifecycle::profile(vec![control_plane.clone()])
}

/// The guest's ranges for Services. The first holds the Service `kubernetes`.
pub fn service_networks(control_plane: &Live) -> anyhow::Result<Vec<IpNet>> {
    let given = networking(control_plane)?.service_network.into_iter();
    ranges(
        given.map(|range| range.cidr).collect(),
        "serviceNetwork",
        DEFAULT_SERVICE_NETWORK,
    )
}

pub fn pod_networks(control_plane: &Live) -> anyhow::Result<Vec<IpNet>> {
    let given = networking(control_plane)?.cluster_network.into_iter();
    ranges(
        given.map(|range| range.cidr).collect(),
        "clusterNetwork",
        DEFAULT_CLUSTER_NETWORK,
    )
}

fn networking(control_plane: &Live) -> anyhow::Result<Networking> {
    Ok(hostplane_api::parse(
        &control_plane.json()["spec"],
        "networking",
    )?)
}

fn ranges(mut texts: Vec<String>, field: &str, default: &str) -> anyhow::Result<Vec<IpNet>> {
    if texts.is_empty() {
        texts.push(default.into());
    }
    let parse = |text: &String| {
        text.parse()
            .with_context(|| format!("spec.networking.{field}: {text:?}"))
    };
    texts.iter().map(parse).collect()
}
