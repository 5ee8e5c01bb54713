//! When a pass runs: after a change, when one asks for it, and with back-off after an error.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail};
use hostplane_runtime::describe;
use tokio::sync::{Notify, Semaphore, mpsc, oneshot};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};
use tracing::Instrument;

use crate::{Cluster, Namespace, RequestError, Watch, watch};

const CONCURRENT_PASSES: usize = 16;
/// Lets a burst of changes lead to one pass.
const PAUSE_BETWEEN_PASSES: Duration = Duration::from_millis(100);
const FIRST_BACKOFF: Duration = Duration::from_secs(1);
const LONGEST_BACKOFF: Duration = Duration::from_secs(10);

pub trait Controller: Send + Sync + 'static {
    /// The label `controller` of metrics.
    const NAME: &'static str;

    fn watches(&self) -> Vec<Watch>;

    /// One pass. It returns how soon the next is due even if nothing changes. No two passes over a
    /// namespace overlap.
    fn reconcile(
        &self,
        namespace: Namespace<'_>,
    ) -> impl Future<Output = anyhow::Result<Option<Duration>>> + Send;
}

/// Runs a controller over one namespace or all of them. Dropping the future stops every pass.
pub async fn run<C: Controller>(
    cluster: Arc<Cluster>,
    only_namespace: Option<String>,
    controller: C,
) -> anyhow::Result<()> {
    let mut tasks = JoinSet::new();
    let (changed, mut changes) = mpsc::unbounded_channel();
    let mut lists = Vec::new();
    for watch in controller.watches() {
        let (listed, list) = oneshot::channel();
        tasks.spawn(watch::follow(cluster.clone(), watch, only_namespace.clone(), changed.clone(), listed));
        lists.push(list);
    }
    // A pass over a partial cache would take objects for missing. The watches log what they wait for.
    futures::future::try_join_all(lists).await.context("a watch ended")?;
    tracing::info!(controller = C::NAME, "started");

    let shared = Arc::new(Shared { cluster, controller, slots: Semaphore::new(CONCURRENT_PASSES) });
    let mut workers: HashMap<String, Arc<Notify>> = HashMap::new();
    loop {
        tokio::select! {
            Some(namespace) = changes.recv() => {
                let worker = workers.entry(namespace).or_insert_with_key(|namespace| {
                    let wake = Arc::new(Notify::new());
                    let span = tracing::info_span!("pass", controller = C::NAME, namespace);
                    tasks.spawn(shared.clone().work(namespace.clone(), wake.clone()).instrument(span));
                    wake
                });
                worker.notify_one();
            }
            ended = tasks.join_next() => bail!("a task of controller {} ended: {ended:?}", C::NAME),
        }
    }
}

struct Shared<C> {
    cluster: Arc<Cluster>,
    controller: C,
    slots: Semaphore,
}

impl<C: Controller> Shared<C> {
    async fn work(self: Arc<Self>, namespace: String, wake: Arc<Notify>) {
        let mut backoff = FIRST_BACKOFF;
        let mut due = None;
        loop {
            match due {
                Some(due) => drop(timeout(due, wake.notified()).await),
                None => wake.notified().await,
            }
            due = match self.measured_pass(&namespace).await {
                Ok(due) => {
                    backoff = FIRST_BACKOFF;
                    due
                }
                Err(error) => {
                    tracing::error!(error = describe(&*error), "the pass failed");
                    let longer = LONGEST_BACKOFF.min(backoff * 2);
                    Some(std::mem::replace(&mut backoff, longer))
                }
            };
            sleep(PAUSE_BETWEEN_PASSES).await;
        }
    }

    async fn measured_pass(&self, namespace: &str) -> anyhow::Result<Option<Duration>> {
        let _slot = self.slots.acquire().await?;
        let started = Instant::now();
        let outcome = match Box::pin(self.controller.reconcile(self.cluster.namespace(namespace))).await {
            // Somebody else wrote first, and that write starts the next pass.
            Err(error) if error.downcast_ref().is_some_and(RequestError::is_conflict) => {
                Ok(Some(FIRST_BACKOFF))
            }
            outcome => outcome,
        };
        let result = match outcome {
            Ok(None) => "success",
            Ok(Some(_)) => "requeue_after",
            Err(_) => "error",
        };
        let metrics = &self.cluster.metrics;
        metrics.seconds.with_label_values(&[C::NAME]).observe(started.elapsed().as_secs_f64());
        metrics.passes.with_label_values(&[C::NAME, result]).inc();
        metrics.errors.with_label_values(&[C::NAME]).inc_by(outcome.is_err().into());
        outcome
    }
}
