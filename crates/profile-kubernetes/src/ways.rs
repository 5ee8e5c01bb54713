//! The record of the ways in which a control plane is published. While it moves, it serves several.

use std::collections::BTreeMap;

use hostplane_api::FieldError;
use hostplane_api::control_plane::Endpoint;
use hostplane_api::succession::{Move, NodeAddresses, Part, Stage};
use hostplane_api::upkeep::ADDRESSES;
use hostplane_control_plane::Publishing;
use hostplane_control_plane::annotations::exposure::{Exposure, GatewayRef};
use hostplane_control_plane::checks::require;
use hostplane_engine::Live;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::components::infrastructure::Entrance;
use crate::{Config, Observed};

/// On the pods that serve the entrances, which so restart with certificates for a new address.
pub const OFFERED_AT: &str = "hostplane.dev/offered-at";
/// A TLSRoute has at most 16 names.
const MOST_WAYS: usize = 6;

pub type Endpoints = BTreeMap<Entrance, Endpoint>;

/// How every entrance is published, with all that is needed to keep it so after the spec has changed.
#[derive(Clone, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Way {
    pub(crate) entrances: BTreeMap<Entrance, Publishing>,
    pub(crate) exposure: Exposure,
    pub(crate) listener: Option<String>,
    pub(crate) shares_load_balancer: bool,
    pub(crate) endpoints: Endpoints,
}

impl Way {
    /// The spec's, without its endpoints.
    pub(crate) fn wanted(config: &Config, observed: &Observed) -> Self {
        let exposure = config.annotations.exposure.clone();
        let found = observed.attachment.iter().flatten().next();
        let named = config
            .gateway()
            .and_then(|gateway| gateway.listener.clone());
        Self {
            entrances: Entrance::published(config)
                .map(|(entrance, way)| (entrance, way.clone()))
                .collect(),
            listener: found.map(|one| one.listener.clone()).or(named),
            shares_load_balancer: observed.load_balancers.are_shared(config),
            endpoints: Endpoints::new(),
            exposure,
        }
    }

    /// Whether a change from one to the other leaves every address as it is.
    pub(crate) fn leads_as(&self, other: &Self) -> bool {
        let gateway = |way: &Self| (way.exposure.gateway.clone(), way.exposure.gateway_port);
        let is_kept =
            |(entrance, ours): (_, &Publishing)| match (ours, other.entrances.get(entrance)) {
                // A Service keeps its node port, whether or not the spec names it.
                (
                    Publishing::NodePort { address, .. },
                    Some(Publishing::NodePort {
                        address: theirs, ..
                    }),
                ) => address == theirs,
                (_, theirs) => theirs.is_none_or(|theirs| theirs == ours),
            };
        gateway(self) == gateway(other) && self.entrances.iter().all(is_kept)
    }

    pub(crate) fn is_routed(&self) -> bool {
        matches!(
            self.entrances.get(&Entrance::ApiServer),
            Some(Publishing::Route { .. })
        )
    }
}

/// A move has three steps. A new way is `offered`, the kubelets move to it as `next`, and then everybody is `told`.
#[derive(Clone, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Ways {
    /// What kubeconfigs, user data and the add-ons have.
    pub(crate) told: Way,
    /// The certificates have these names too, though nobody dials them yet.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) offered: Option<Endpoints>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) offered_at: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) next: Option<Way>,
    /// The newest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) former: Vec<Way>,
    /// The Unix time at which the kubelets were last asked to move.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) number: Option<u64>,
    /// Since then, no worker needs a former way.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) moved_at: Option<Timestamp>,
}

impl Ways {
    pub(crate) fn new(told: Way) -> Self {
        Self {
            told,
            offered: None,
            offered_at: None,
            next: None,
            former: Vec::new(),
            number: None,
            moved_at: None,
        }
    }

    /// A control plane has the record once it has served.
    pub fn of<V>(control_plane: &Live<V>) -> Option<Self> {
        serde_json::from_str(control_plane.annotation(ADDRESSES)?).ok()
    }

    /// Those that somebody may dial, the newest first.
    pub(crate) fn known(&self) -> impl Iterator<Item = &Way> {
        self.next.iter().chain([&self.told]).chain(&self.former)
    }

    /// The one that the kubelets have, or are moving to.
    pub(crate) fn newest(&self) -> &Way {
        self.next.as_ref().unwrap_or(&self.told)
    }

    /// Whether only one is served.
    pub(crate) fn is_settled(&self) -> bool {
        self.known().count() == 1 && self.offered.is_none()
    }

    /// The names and addresses that an entrance's certificate needs.
    pub(crate) fn hosts(&self, entrance: Entrance) -> impl Iterator<Item = &str> {
        let all = self.known().map(|way| &way.endpoints).chain(&self.offered);
        all.filter_map(move |endpoints| Some(&*endpoints.get(&entrance)?.host))
    }

    /// What the guest is to do about the last move.
    pub(crate) fn last_move(&self, is_forced: bool) -> Option<Move> {
        let stage = match (&self.next, self.moved_at) {
            (Some(_), _) => Stage::Following,
            (None, None) => Stage::Dropping,
            (None, Some(_)) => Stage::Done,
        };
        let endpoint = |entrance| self.newest().endpoints.get(&entrance).cloned();
        Some(Move {
            part: Part {
                number: self.number?,
                stage,
                is_forced,
            },
            to: NodeAddresses {
                api_server: endpoint(Entrance::ApiServer)?,
                tunnel: endpoint(Entrance::Tunnel),
            },
        })
    }

    /// Where machines that boot are sent.
    pub fn ignition(&self) -> Option<&Endpoint> {
        self.told.endpoints.get(&Entrance::Ignition)
    }

    /// No other cluster may take them.
    pub fn host_names(&self) -> impl Iterator<Item = &str> {
        let all = self.known().flat_map(|way| way.entrances.values());
        all.filter_map(Publishing::hostname)
    }

    pub fn gateways(&self) -> impl Iterator<Item = &GatewayRef> {
        self.known().filter_map(|way| way.exposure.gateway.as_ref())
    }

    /// Refuses a spec that cannot be served beside these.
    pub fn check(&self, config: &Config) -> Result<(), FieldError> {
        const FIELD: &str = "spec.services";
        let wanted = Way::wanted(config, &Observed::default());
        let others = self.known().filter(|way| !way.leads_as(&wanted));
        let problem = "the cluster has too many addresses; let it drop the former ones first";
        require(others.count() < MOST_WAYS, FIELD, problem)?;
        for (entrance, new) in &wanted.entrances {
            let service = entrance.entry();
            let has_router = |way: &Way| way.exposure.gateway.is_none();
            for way in self.known() {
                let (Some(old), Some(dialled)) =
                    (way.entrances.get(entrance), way.endpoints.get(entrance))
                else {
                    continue;
                };
                let problem = match (old, new) {
                    (
                        Publishing::NodePort { port: named, .. },
                        Publishing::NodePort {
                            port: Some(port), ..
                        },
                    ) if *port != dialled.port && *named != Some(*port) => {
                        format!(
                            "{service} has the node port {}, which cannot change",
                            dialled.port
                        )
                    }
                    (Publishing::Route { .. }, Publishing::Route { .. })
                        if old != new && has_router(way) && has_router(&wanted) =>
                    {
                        format!(
                            "the Route of {service} cannot have a second name; move to another way of publishing in between"
                        )
                    }
                    // Each way limits its clients by other means, and those of one would let pass or cut off the other's.
                    _ if *entrance == Entrance::ApiServer
                        && std::mem::discriminant(old) != std::mem::discriminant(new)
                        && !config.network.allowed_sources.is_empty() =>
                    {
                        format!(
                            "{service} cannot be published in two ways while spec.networking.apiServer.allowedCIDRBlocks is set"
                        )
                    }
                    _ => continue,
                };
                return Err(FieldError::new(FIELD, problem));
            }
        }
        Ok(())
    }
}
