//! Tells the operator who in the guest still needs a key or an address that is being replaced, and clears up after it.

mod tokens;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use hostplane_api::guest::API_SERVER_PROXY;
use hostplane_api::succession::{
    Answer, Answers, Handover, Keys, Move, NodeAddresses, Part, REKEY_KUBELET, REKEYED, Stage,
};
use hostplane_api::upkeep::rotated;
use hostplane_api::views::Pod;
use hostplane_engine::{Cluster, Live, Patch, Reconciler, Rollout, Subject, Watch, kinds, to_json};
use parking_lot::Mutex;

use super::availability::{is_updated, shortage};
use crate::context::{Context, Permit};
use crate::controller::{GuestController, whole_guest};
use crate::extensions::withdraw_former_authorities;
use crate::names::{APP_LABEL, MANAGED_SELECTOR, SYSTEM_NAMESPACE};

const RECHECK: Duration = Duration::from_secs(5);
/// Kubernetes' client libraries read a pod's token again every minute.
const TOKEN_RELOAD: Duration = Duration::from_secs(75);
/// So long a Node that is Ready may take before it is cut off.
const GRACE: Duration = Duration::from_mins(5);
const NAMED: usize = 5;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Timer {
    /// `None` for the addresses.
    Grace(Option<Keys>),
    TokenReload,
}

pub struct Handovers {
    context: Arc<Context>,
    /// Only then does a Node's change matter.
    is_under_way: AtomicBool,
    /// When each began, for the Nodes' label of this value. A new process only waits longer.
    timers: Mutex<BTreeMap<(String, Timer), Instant>>,
}

impl GuestController for Handovers {
    fn new(context: Arc<Context>) -> Self {
        Self {
            context,
            is_under_way: true.into(),
            timers: Mutex::default(),
        }
    }

    fn affected_from_outside(_: &Context, changed: &Live) -> Vec<Subject> {
        whole_guest(
            changed.kind() == kinds::CONTROL_PLANE
                || changed.kind() == kinds::CONFIG_MAP && changed.name() == rotated::CONFIG_MAP,
        )
    }
}

impl Reconciler for Handovers {
    const NAME: &'static str = "handovers";

    fn watches(&self) -> Vec<Watch> {
        vec![
            Watch::all(kinds::NODE),
            Watch::labelled(kinds::POD, MANAGED_SELECTOR),
            Watch::labelled(kinds::DAEMON_SET, MANAGED_SELECTOR),
            Watch::labelled(kinds::DEPLOYMENT, MANAGED_SELECTOR),
            Watch::all(kinds::NAMESPACE),
        ]
    }

    /// The namespace brings a pass at the start, once the guest answers.
    fn affected(&self, _: &Cluster, changed: &Live) -> Vec<Subject> {
        whole_guest(changed.kind() != kinds::POD && self.is_under_way.load(Ordering::Relaxed))
    }

    async fn reconcile(&self, _: &Cluster, _: &Subject) -> anyhow::Result<Option<Duration>> {
        if let Permit::Withheld(remaining) = self.context.permit() {
            return Ok(remaining);
        }
        let outcome = self.answer_all().await;
        self.context.status.report_outcome(Self::NAME, outcome)
    }
}

impl Handovers {
    async fn answer_all(&self) -> anyhow::Result<Option<Duration>> {
        let home = self.context.home();
        let mut told: Live = home
            .get(&kinds::CONFIG_MAP.named(rotated::CONFIG_MAP))
            .unwrap_or_default();
        let handover = Handover::read(told.entry_text(Handover::ENTRY).as_deref());
        let id = handover.id();
        self.is_under_way.store(id.is_some(), Ordering::Relaxed);
        let mut answers = Answers::default();
        for (&keys, part) in &handover.parts {
            // Also long after, since a restore brings the old ones back.
            match keys {
                _ if part.stage < Stage::Dropping => {}
                Keys::Authorities => withdraw_former_authorities(&self.context).await?,
                Keys::SigningKey => tokens::issue_again(&self.context).await?,
            }
            if let Some(id) = id.as_ref().filter(|_| part.concerns_nodes()) {
                let awaited = self.awaited(keys, part, id).await?;
                answers.keys.insert(keys, answer(part, awaited));
            }
        }
        let moving = handover
            .addresses
            .as_ref()
            .filter(|one| one.part.concerns_nodes());
        if let Some((moving, id)) = moving.zip(id.as_ref()) {
            answers.addresses = Some(answer(&moving.part, self.awaited_by_move(moving, id)?));
        }
        if answers == Answers::default() {
            return Ok(None);
        }
        let patch = Patch::new().annotation(Answers::ANNOTATION, &*to_json(&answers).to_string());
        home.update(&mut told, &patch).await?;
        let mut all = answers.keys.values().chain(&answers.addresses);
        Ok(all.any(|one| one.awaited.is_some()).then_some(RECHECK))
    }

    /// The Nodes that have yet to follow. When `is_forced`, those that are not Ready do not count.
    fn stragglers(&self, id: &str, is_forced: bool) -> Option<String> {
        let nodes = self.context.guest.root().list::<()>(kinds::NODE);
        let is_awaited =
            |node: &&Live| node.label(REKEYED) != Some(id) && (!is_forced || node.holds("Ready"));
        let behind: Vec<_> = nodes.iter().filter(is_awaited).collect();
        // The cache has no pod's spec, and so does not know which Node's this is.
        let trouble = |pod: Live<Pod>| {
            Some(format!(
                "; pod {}: {}",
                pod.name(),
                Rollout::trouble_of(&pod)?
            ))
        };
        let trouble = self
            .rekeying_pods()
            .into_iter()
            .find_map(trouble)
            .unwrap_or_default();
        (!behind.is_empty()).then(|| {
            format!(
                "waiting for {}{trouble}",
                some_of(behind.iter().map(describe))
            )
        })
    }

    fn has_nodes(&self) -> bool {
        !self.context.guest.root().names(kinds::NODE).is_empty()
    }

    fn awaited_by_move(
        &self,
        Move { part, to }: &Move,
        id: &str,
    ) -> anyhow::Result<Option<String>> {
        let is_impatient = part.is_forced && self.has_passed(GRACE, id, Timer::Grace(None));
        if let Some(nodes) = self
            .stragglers(id, part.is_forced)
            .filter(|_| !is_impatient)
        {
            let cause = self
                .unreachable(to)
                .map(|cause| format!("a Node {cause}; "));
            return Ok(Some(cause.unwrap_or_default() + &nodes));
        } else if part.is_forced || !self.has_nodes() {
            return Ok(None);
        }
        let settings = self.context.cluster_settings()?;
        if *self.context.applied.lock() != settings {
            return Ok(Some(
                "waiting for the add-ons to be written; see GuestConfigured".into(),
            ));
        }
        let system = self.context.guest.namespace(SYSTEM_NAMESPACE);
        let mut add_ons = [kinds::DAEMON_SET, kinds::DEPLOYMENT]
            .into_iter()
            .flat_map(|kind| system.list::<()>(kind));
        let lag = |add_on: Live| match (part.stage, add_on.name()) {
            (_, REKEY_KUBELET) => None,
            (Stage::Following, name) if name != API_SERVER_PROXY => None,
            (_, name) if !is_updated(&add_on) => Some(format!("waiting for the pods of {name}")),
            // Pods are led to the proxy in the next stage, so it must serve by then.
            (Stage::Following, _) => shortage(&add_on, &system),
            _ => None,
        };
        Ok(add_ons.find_map(lag))
    }

    /// A pod's log is no text for a status, so this only looks for what we know that it may say.
    fn unreachable(&self, to: &NodeAddresses) -> Option<String> {
        let pods = self.rekeying_pods();
        let containers = pods.iter().flat_map(|pod| pod.status.all_containers());
        let logs = Vec::from_iter(containers.filter_map(|one| Some(&one.last_end()?.message)));
        let mut complaints = to
            .tunnel
            .iter()
            .chain([&to.api_server])
            .map(NodeAddresses::complaint);
        complaints.find(|complaint| logs.iter().any(|log| log.contains(complaint)))
    }

    fn rekeying_pods(&self) -> Vec<Live<Pod>> {
        let mut pods = self
            .context
            .guest
            .namespace(SYSTEM_NAMESPACE)
            .list::<Pod>(kinds::POD);
        pods.retain(|pod| pod.label(APP_LABEL) == Some(REKEY_KUBELET));
        pods
    }

    async fn awaited(&self, keys: Keys, part: &Part, id: &str) -> anyhow::Result<Option<String>> {
        let is_forced = part.is_forced || part.stage == Stage::Dropping;
        let is_impatient = is_forced && self.has_passed(GRACE, id, Timer::Grace(Some(keys)));
        if let Some(nodes) = self.stragglers(id, is_forced).filter(|_| !is_impatient) {
            self.timers.lock().remove(&(id.into(), Timer::TokenReload));
            return Ok(Some(nodes));
        } else if keys == Keys::Authorities || part.stage == Stage::Dropping {
            return Ok(None);
        } else if self.has_nodes() && !self.has_passed(TOKEN_RELOAD, id, Timer::TokenReload) {
            return Ok(Some(
                "pods get over a minute to read their new tokens".into(),
            ));
        }
        let used = if is_forced {
            Vec::new()
        } else {
            tokens::in_use(&self.context).await?
        };
        Ok((!used.is_empty()).then(|| {
            let named = some_of(used.into_iter());
            format!("a token of the old key has been used from {named}; remove the entry token to get a new one")
        }))
    }

    /// The first call starts the timer.
    fn has_passed(&self, wait: Duration, id: &str, timer: Timer) -> bool {
        let mut timers = self.timers.lock();
        timers
            .entry((id.into(), timer))
            .or_insert_with(Instant::now)
            .elapsed()
            >= wait
    }
}

fn describe(node: &&Live) -> String {
    let state = if node.holds("Ready") {
        ""
    } else {
        ", which is not Ready"
    };
    format!("Node {}{state}", node.name())
}

fn answer(&Part { number, stage, .. }: &Part, awaited: Option<String>) -> Answer {
    Answer {
        number,
        stage,
        awaited,
    }
}

fn some_of(all: impl ExactSizeIterator<Item = String>) -> String {
    let more = all.len().saturating_sub(NAMED);
    let more = (more > 0).then(|| format!("and {more} more"));
    Vec::from_iter(all.take(NAMED).chain(more)).join("; ")
}
