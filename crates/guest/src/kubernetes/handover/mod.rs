//! Tells the operator who in the guest still needs a key that is being replaced, and clears up after it.

mod tokens;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use hostplane_api::succession::{
    Answer, Answers, Handover, Keys, Part, REKEY_KUBELET, REKEYED, Stage,
};
use hostplane_api::upkeep::rotated;
use hostplane_api::views::Pod;
use hostplane_engine::{Cluster, Live, Patch, Reconciler, Rollout, Subject, Watch, kinds, to_json};
use parking_lot::Mutex;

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
    Grace(Keys),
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
                answers.0.insert(
                    keys,
                    Answer {
                        number: part.number,
                        stage: part.stage,
                        awaited,
                    },
                );
            }
        }
        if answers.0.is_empty() {
            return Ok(None);
        }
        let patch = Patch::new().annotation(Answers::ANNOTATION, &*to_json(&answers).to_string());
        home.update(&mut told, &patch).await?;
        Ok(answers
            .0
            .values()
            .any(|one| one.awaited.is_some())
            .then_some(RECHECK))
    }

    async fn awaited(&self, keys: Keys, part: &Part, id: &str) -> anyhow::Result<Option<String>> {
        let is_forced = part.is_forced || part.stage == Stage::Dropping;
        let is_impatient = is_forced && self.has_passed(GRACE, id, Timer::Grace(keys));
        let nodes = self.context.guest.root().list::<()>(kinds::NODE);
        let is_awaited = |node: &&Live| {
            node.label(REKEYED) != Some(id) && (!is_forced || node.holds("Ready") && !is_impatient)
        };
        let behind: Vec<_> = nodes.iter().filter(is_awaited).collect();
        if !behind.is_empty() {
            self.timers.lock().remove(&(id.into(), Timer::TokenReload));
            let named = behind.iter().map(|node| self.describe(node));
            return Ok(Some(format!("waiting for {}", some_of(named))));
        } else if keys == Keys::Authorities || part.stage == Stage::Dropping {
            return Ok(None);
        } else if !nodes.is_empty() && !self.has_passed(TOKEN_RELOAD, id, Timer::TokenReload) {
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

    fn describe(&self, node: &Live) -> String {
        let name = node.name();
        if !node.holds("Ready") {
            return format!("Node {name}, which is not Ready");
        }
        let system = self.context.guest.namespace(SYSTEM_NAMESPACE);
        // The cache has no pod's spec, so any failing one stands for this Node's.
        let pods = system.list::<Pod>(kinds::POD).into_iter();
        let mut ours = pods.filter(|pod| pod.label(APP_LABEL) == Some(REKEY_KUBELET));
        let trouble = ours.find_map(|pod| {
            Some(format!(
                " (pod {}: {})",
                pod.name(),
                Rollout::trouble_of(&pod)?
            ))
        });
        format!("Node {name}{}", trouble.unwrap_or_default())
    }
}

fn some_of(all: impl ExactSizeIterator<Item = String>) -> String {
    let more = all.len().saturating_sub(NAMED);
    let more = (more > 0).then(|| format!("and {more} more"));
    Vec::from_iter(all.take(NAMED).chain(more)).join("; ")
}
