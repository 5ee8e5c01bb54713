//! The components of a control plane. `CONTRIBUTING.md` walks through adding one.

pub mod add_ons;
pub mod api_server;
mod audit;
mod controller_manager;
pub mod credentials;
pub mod etcd;
mod etcd_pki;
mod guest;
pub mod ignition;
pub mod infrastructure;
pub mod load_balancers;
pub mod monitors;
pub mod named_certificates;
mod order;
mod pki;
mod scheduler;
mod server_client;
mod tunnel;

use std::collections::{BTreeMap, BTreeSet};

use hostplane_api::FieldError;
use hostplane_api::annotations::CONTAINERS;
use hostplane_control_plane::controller::hibernation::{self, Running};
use hostplane_control_plane::placement::ZoneSpread;
use hostplane_engine::{Component, ComponentName, Object, ObjectId, kinds};

use self::infrastructure::{Attachment, Entrance};
use self::load_balancers::LoadBalancers;
use crate::Config;
use crate::config::{Publishing, Reference};
use crate::recipes::encryption;
use crate::ways::{Endpoints, OFFERED_AT, Way, Ways};
use crate::workload::autoscalers;
use hostplane_engine::Blocked;

/// The components that run pods, and so have a ControlPlaneComponent.
pub const WORKLOADS: [ComponentName; 6] = [
    etcd::NAME,
    api_server::NAME,
    controller_manager::NAME,
    scheduler::NAME,
    guest::NAME,
    ignition::NAME,
];

/// What a plan needs to know of the cluster, beyond the spec.
#[derive(Default)]
pub struct Observed {
    /// Where clients are told to reach each entrance, once that is known.
    pub endpoints: Endpoints,
    pub ways: Option<Ways>,
    /// The port that each entrance's Service has or had.
    pub node_ports: BTreeMap<Entrance, u16>,
    pub load_balancers: LoadBalancers,
    /// `None` without a Gateway, and where no cluster was asked.
    pub attachment: Option<Result<Attachment, Blocked>>,
    /// The Secret that the status names as the administrator's kubeconfig.
    pub published_kubeconfig: Option<String>,
    /// The text of the SRE metrics set.
    pub sre_metrics: Option<String>,
    pub etcd: etcd::State,
    pub encryption: encryption::State,
    /// The request for which the administrator's authority was last replaced.
    pub admin_rotation: Option<String>,
    /// The rotations that every API server has loaded, for hosted-cluster-config-operator to finish.
    pub rotated: BTreeMap<String, String>,
    /// How far the replacements of keys have come, if there ever was one.
    pub key_stage: Option<String>,
    /// The same for those that etcd has.
    pub etcd_key_stage: Option<String>,
    pub pools: Vec<String>,
    /// Also pools that are gone.
    pub pools_with_credentials: Vec<String>,
    /// The indices of the copies that exist.
    pub named_certificates: Vec<String>,
    /// The text of each ConfigMap that vouches for an OIDC provider.
    pub oidc_authorities: BTreeMap<ObjectId, String>,
    /// The image of etcd's present template, and the release with which that came.
    pub etcd_release: Option<(String, String)>,
    pub zone_spread: ZoneSpread,
    pub has_autoscalers: bool,
    /// Some pods have had another version than the spec's.
    pub is_upgrading: bool,
    /// The API server has no pod, and etcd is about to serve.
    pub may_start_early: bool,
    /// The API server, while it has a pod or is to have one.
    pub writer: Option<ComponentName>,
    /// What a restore under way needs. It comes before hibernation.
    pub for_restore: Option<Running>,
}

impl Observed {
    /// Whether the API server is behind a router: as workers are told, and in any way that they may know.
    fn routed(&self, config: &Config) -> (bool, bool) {
        match &self.ways {
            Some(ways) => (ways.told.is_routed(), ways.known().any(Way::is_routed)),
            None => [matches!(config.api_server, Publishing::Route { .. }); 2].into(),
        }
    }

    /// For the pods that serve an entrance.
    fn offer(&self) -> Option<(&'static str, String)> {
        Some((OFFERED_AT, self.ways.as_ref()?.offered_at?.to_string()))
    }

    pub(crate) fn running(&self, config: &Config) -> Running {
        Running::of(self.for_restore, &config.annotations)
    }
}

pub fn plan(config: &Config, observed: &Observed) -> Result<Vec<Component>, Blocked> {
    check_limited_containers(config)?;
    let components = [
        Some(infrastructure::plan(config, observed)),
        Some(etcd_pki::plan(config)),
        Some(pki::plan(config, observed)),
        Some(credentials::plan(config, observed)),
        named_certificates::plan(config, observed),
        etcd::plan(config, observed)?,
        Some(api_server::plan(config, observed)?),
        Some(controller_manager::plan(config, observed)?),
        Some(scheduler::plan(config, observed)?),
        Some(guest::plan(config, observed)?),
        Some(ignition::plan(config, observed)?),
        monitors::plan(config, observed),
    ];
    let mut components: Vec<_> = components.into_iter().flatten().collect();
    if observed.has_autoscalers {
        components.push(autoscalers(config, &components));
    }
    match observed.running(config) {
        Running::All if observed.is_upgrading => order::upgrade(&mut components),
        Running::All if observed.may_start_early => order::start_early(&mut components),
        Running::All => {}
        running => hibernation::stop(&mut components, running, observed.writer),
    }
    // etcd's volumes outlive the control plane, and are of little use under other keys.
    for object in components
        .iter_mut()
        .flat_map(|component| &mut component.objects)
    {
        if let Object::Key(key) = object {
            key.outlives_owner = true;
        }
    }
    check_names_are_free(config, &mut components)?;
    Ok(components)
}

/// Some names are the user's choice. None of them may make one Secret overwrite or prune another.
fn check_names_are_free(config: &Config, components: &mut [Component]) -> Result<(), FieldError> {
    let objects = || components.iter().flat_map(|component| &component.objects);
    let chosen = [
        (
            "spec.kubeconfig.name",
            kinds::SECRET.named(config.admin_kubeconfig().name),
        ),
        ("spec.infraID", credentials::cluster_api_kubeconfig(config)),
    ];
    let references = config.references();
    for (field, id) in chosen {
        if objects().filter(|object| *object.id() == id).count() > 1 {
            return Err(FieldError::new(
                field,
                format!("it would put a kubeconfig into {id}, which has another use"),
            ));
        }
    }
    let is_derived = |id: &ObjectId| {
        objects().any(|object| !matches!(object, Object::Key(_)) && object.id() == id)
    };
    // A further mount may well be one of ours.
    let mut supplied = references
        .iter()
        .filter(|reference| reference.field.starts_with("spec."));
    if let Some(Reference { field, object, .. }) =
        supplied.find(|reference| is_derived(&reference.object))
    {
        return Err(FieldError::new(
            field,
            format!("the operator writes {object}; give yours another name"),
        ));
    }
    let in_use: Vec<ObjectId> = objects()
        .map(Object::id)
        .cloned()
        .chain(
            references
                .into_iter()
                .map(|Reference { object, .. }| object),
        )
        .collect();
    for component in components {
        component.unwanted.retain(|id| !in_use.contains(id));
    }
    Ok(())
}

/// Ignoring a misspelt name would leave the user believing that its limit holds.
fn check_limited_containers(config: &Config) -> Result<(), FieldError> {
    let programs = CONTAINERS
        .iter()
        .flat_map(|(_, containers)| containers.iter().copied());
    let known = Vec::from_iter(BTreeSet::from_iter(
        programs.chain(["continuous-backup", "etcd-backup"]),
    ));
    match config
        .annotations
        .memory_limits
        .containers()
        .find(|name| !known.contains(name))
    {
        Some(name) => {
            let field = hostplane_control_plane::annotations::field(
                hostplane_control_plane::limits::MEMORY_LIMITS,
            );
            Err(FieldError::new(
                field,
                format!("{name:?} is none of {}", known.join(", ")),
            ))
        }
        None => Ok(()),
    }
}

fn joined(items: impl IntoIterator<Item = impl ToString>) -> String {
    items
        .into_iter()
        .map(|item| item.to_string())
        .collect::<Vec<_>>()
        .join(",")
}
