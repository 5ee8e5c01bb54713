//! Gives each Node the labels and taints of its pool.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context as _;
use hostplane_api::workers::{MACHINE_LABEL_PREFIX, MACHINE_TAINTS, NODE_POOL, PoolSettings};
use hostplane_engine::{Cluster, Live, Reconciler, RequestError, Subject, Watch, kinds};
use hostplane_release::Profile;
use parking_lot::Mutex;

use super::marks;
use crate::configured;
use crate::context::{Context, Permit};
use crate::controller::GuestController;
use crate::serving::joining::{self, PROVEN_POOL};
use crate::views::{Machine, Node};

/// Cluster API puts it on a Node.
const MACHINE_OF_NODE: &str = "cluster.x-k8s.io/machine";

/// Beyond this many names, those without a Node are forgotten.
const MOST_REMEMBERED: usize = 20_000;

/// With the pool of each node's credential, if that has one. A kubelet whose Node was deleted registers
/// again without a new request, so a name stays after its Node.
pub struct Nodes(Arc<Context>, Mutex<BTreeMap<String, Option<String>>>);

impl GuestController for Nodes {
    fn new(context: Arc<Context>) -> Self {
        Self(context, Mutex::default())
    }

    fn affected_from_outside(context: &Context, changed: &Live) -> Vec<Subject> {
        let is_pool = changed.kind() == kinds::CONFIG_MAP
            && changed.name().starts_with(&PoolSettings::config_map(""));
        let names = match changed.view::<Machine>().node() {
            Some(node) if changed.kind() == kinds::MACHINE => vec![node.to_owned()],
            _ if is_pool || changed.kind() == kinds::CONTROL_PLANE => {
                context.guest.root().names(kinds::NODE)
            }
            _ => Vec::new(),
        };
        names
            .into_iter()
            .map(|name| Subject::new("", name))
            .collect()
    }
}

impl Reconciler for Nodes {
    const NAME: &'static str = "node";

    fn watches(&self) -> Vec<Watch> {
        let requests = (self.0.profile == Profile::Kubernetes).then_some(kinds::SIGNING_REQUEST);
        requests
            .into_iter()
            .chain([kinds::NODE])
            .map(Watch::all)
            .collect()
    }

    fn affected(&self, guest: &Cluster, changed: &Live) -> Vec<Subject> {
        let kind = changed.kind();
        let proof = match kind == kinds::NODE {
            true => changed
                .label(PROVEN_POOL)
                .map(|pool| (changed.name().to_owned(), Some(pool.to_owned()))),
            false => joining::outcome(&changed.clone().with_view()),
        };
        let name = proof
            .as_ref()
            .map(|(name, _)| name.clone())
            .or((kind == kinds::NODE).then(|| changed.name().into()));
        let mut proofs = self.1.lock();
        if proofs.len() >= MOST_REMEMBERED {
            proofs.retain(|name, _| guest.root().has(&kinds::NODE.named(name)));
        }
        proofs.extend(proof);
        name.map(|name| Subject::new("", name))
            .into_iter()
            .collect()
    }

    async fn reconcile(
        &self,
        guest: &Cluster,
        subject: &Subject,
    ) -> anyhow::Result<Option<Duration>> {
        let outcome = match (
            guest.root().get(&kinds::NODE.named(&subject.name)),
            self.0.permit(),
        ) {
            (None, _) => Ok(()),
            (Some(_), Permit::Withheld(until)) => return Ok(until),
            (Some(node), Permit::Granted(_)) => self.converge(node).await,
        };
        let parts = outcome
            .as_ref()
            .err()
            .map(configured::error)
            .into_iter()
            .collect();
        self.0
            .status
            .report(&format!("node {}", subject.name), parts);
        outcome.map(|()| None)
    }
}

impl Nodes {
    async fn converge(&self, mut node: Live<Node>) -> anyhow::Result<()> {
        let patch = match self.0.profile {
            Profile::Kubernetes => self
                .wanted(&node)?
                .and_then(|wanted| marks::patch(&node, &wanted)),
            Profile::OpenShift if marks::has_had_first_patch(&node) => None,
            Profile::OpenShift => {
                let wanted = self.machine(&node).as_ref().map(of_machine).transpose()?;
                wanted.map(|wanted| marks::first_patch(&node, &wanted))
            }
        };
        let Some(patch) = patch else { return Ok(()) };
        match self.0.guest.root().update(&mut node, &patch).await {
            Ok(()) => tracing::info!("set the pool's labels and taints"),
            // The write that came first starts the next pass.
            Err(error) if error.downcast_ref().is_some_and(is_stale) => {}
            Err(error) => return Err(error).context("cannot set a pool's labels and taints"),
        }
        Ok(())
    }

    /// `None` for a Node of no pool, or of one that is gone. It stays as it is.
    fn wanted(&self, node: &Live<Node>) -> anyhow::Result<Option<PoolSettings>> {
        let (claimed, joined) = (
            node.label(NODE_POOL),
            self.1.lock().get(node.name()).cloned(),
        );
        let proven = node
            .label(PROVEN_POOL)
            .map(String::from)
            .or(joined.clone().flatten());
        // A kubelet chooses its provider ID, and so its Machine.
        let of_machine = self.machine(node).as_ref().map(of_machine).transpose()?;
        let of_machine = of_machine
            .filter(|wanted| proven.is_none() || wanted.labels.get(NODE_POOL) == proven.as_ref());
        let (pool, wanted) = match (of_machine, proven, claimed) {
            (Some(wanted), ..) => (wanted.labels.get(NODE_POOL).cloned(), Some(wanted)),
            (None, Some(pool), _) => (
                Some(pool.clone()),
                self.0.settings(&PoolSettings::config_map(&pool))?,
            ),
            (None, None, None) => return Ok(None),
            // Its credential is of no pool, or it was given this one's labels before there were proofs.
            (None, None, Some(pool)) if joined.is_some() || marks::is_sealed(node) => (
                Some(pool.into()),
                self.0.settings(&PoolSettings::config_map(pool))?,
            ),
            (None, None, Some(pool)) => {
                anyhow::bail!(
                    "nothing shows that Node {} is of pool {pool}; if it is, label it {PROVEN_POOL}={pool}",
                    node.name()
                )
            }
        };
        Ok(wanted.map(|mut wanted: PoolSettings| {
            wanted.labels.extend(
                pool.iter().flat_map(|pool| {
                    [NODE_POOL, PROVEN_POOL].map(|key| (key.into(), pool.clone()))
                }),
            );
            wanted
        }))
    }

    /// A kubelet can write its Node's annotation, so that only saves the search.
    fn machine(&self, node: &Live<Node>) -> Option<Live<Machine>> {
        let is_its = |machine: &Live<Machine>| machine.node() == Some(node.name());
        let named = node
            .annotation(MACHINE_OF_NODE)
            .and_then(|name| self.0.home().get(&kinds::MACHINE.named(name)));
        named
            .filter(is_its)
            .or_else(|| self.0.home().list(kinds::MACHINE).into_iter().find(is_its))
    }
}

fn is_stale(error: &RequestError) -> bool {
    error.is_conflict() || error.is_not_found()
}

fn of_machine(machine: &Live<Machine>) -> anyhow::Result<PoolSettings> {
    let all = machine.labels();
    let managed = all
        .iter()
        .filter_map(|(key, value)| Some((key.strip_prefix(MACHINE_LABEL_PREFIX)?, value.as_str())));
    let pool = machine
        .annotation(NODE_POOL)
        .and_then(|pool| pool.rsplit('/').next());
    let labels = managed.chain(pool.map(|pool| (NODE_POOL, pool)));
    // Go writes an empty list as `null`.
    let taints = machine
        .annotation(MACHINE_TAINTS)
        .filter(|text| !text.is_empty())
        .unwrap_or("null");
    let taints: Option<_> = serde_json::from_str(taints).with_context(|| {
        format!(
            "Machine {}: invalid annotation {MACHINE_TAINTS}",
            machine.name()
        )
    })?;
    Ok(PoolSettings {
        labels: labels
            .map(|(key, value)| (key.into(), value.into()))
            .collect(),
        taints: taints.unwrap_or_default(),
    })
}
