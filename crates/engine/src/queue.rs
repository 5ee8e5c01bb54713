//! When a pass runs: after a change, when one asks for it, and with back-off after an error.

use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail};
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use hostplane_runtime::{describe, heap};
use tokio::sync::{Notify, Semaphore, mpsc, oneshot};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};
use tracing::Instrument;

use crate::controller::Erased;
use crate::lanes::{Cause, Lanes};
use crate::leader::Election;
use crate::sweep::Sweep;
use crate::watch::Follower;
use crate::{
    Cluster, Controller, Kind, Live, PerNamespace, Reconciler, Subject, Watch, is_conflict,
};

/// Changes that are read and not yet looked at. Beyond this, the watches wait.
const BACKLOG: usize = 16;
/// More would be no faster, and each answer to a pass would wait behind a page of each.
const BULKY_LISTS_AT_ONCE: usize = 2;
const RELEASE_HEAP_AFTER: Duration = Duration::from_secs(10);
/// Releasing walks the whole heap, and in a fleet some pass has always just run.
const PAUSE_PER_TIME_RELEASING: u32 = 2000;
const LONGEST_RELEASE_PAUSE: Duration = Duration::from_mins(4);
/// Lets a burst of changes lead to one pass.
const PAUSE_BETWEEN_PASSES: Duration = Duration::from_millis(100);
const FIRST_BACKOFF: Duration = Duration::from_secs(1);
const LONGEST_BACKOFF: Duration = Duration::from_secs(10);

/// A controller, by its place in the list, and one of its subjects.
type Job = (usize, Subject);

/// Runs one controller over one namespace or all of them.
pub async fn run<C: Controller>(
    cluster: Arc<Cluster>,
    only_namespace: Option<String>,
    controller: C,
) -> anyhow::Result<()> {
    let mut controllers = Controllers::new(cluster);
    controllers.add(PerNamespace(controller));
    controllers.run(only_namespace).await
}

/// Controllers that share one cache, with one watch for each kind.
pub struct Controllers {
    cluster: Arc<Cluster>,
    list: Vec<Arc<Running>>,
    requests: (mpsc::UnboundedSender<Job>, mpsc::UnboundedReceiver<Job>),
}

/// Starts passes for reasons that lie outside the cluster, such as a change in another one.
#[derive(Clone)]
pub struct Waker {
    controller: usize,
    requests: mpsc::UnboundedSender<Job>,
}

impl Waker {
    pub fn wake(&self, subject: Subject) {
        let _ = self.requests.send((self.controller, subject));
    }
}

impl Controllers {
    pub fn new(cluster: Arc<Cluster>) -> Self {
        Self {
            cluster,
            list: Vec::new(),
            requests: mpsc::unbounded_channel(),
        }
    }

    pub fn add<R: Reconciler>(&mut self, reconciler: R) -> Waker {
        self.list.push(Arc::new(Running {
            name: R::NAME,
            cluster: self.cluster.clone(),
            watches: reconciler.watches(),
            reconciler: Box::new(reconciler),
            lanes: Lanes::new(),
        }));
        Waker {
            controller: self.list.len() - 1,
            requests: self.requests.0.clone(),
        }
    }

    /// Ends only with an error. Dropping the future stops every pass.
    pub async fn run(self, only_namespace: Option<String>) -> anyhow::Result<()> {
        self.run_after(async {}, only_namespace).await
    }

    /// Over all namespaces, while it holds the lease. A standby keeps its cache current, so that it can act at once.
    pub async fn run_elected(self, election: &mut Election<'_>) -> anyhow::Result<()> {
        let elected = Notify::new();
        let hold = async {
            elected.notify_one();
            std::future::pending().await
        };
        tokio::select! {
            lost = election.lead(hold) => lost,
            failed = self.run_after(elected.notified(), None) => failed,
        }
    }

    async fn run_after(
        mut self,
        turn: impl Future<Output = ()>,
        only_namespace: Option<String>,
    ) -> anyhow::Result<()> {
        let cluster = &self.cluster;
        let watches = Watch::united(self.list.iter().flat_map(|controller| &controller.watches));
        let is_bulky =
            |watch: &Watch| !watch.is_optional && cluster.fleet.bulky.contains(&watch.kind);
        let (mut followers, mut lists) = (JoinSet::new(), FuturesUnordered::new());
        let (changed, mut changes) = mpsc::channel(BACKLOG);
        let bulky_turns = Arc::new(Semaphore::new(0));
        for &watch in &watches {
            let (listed, list) = oneshot::channel();
            if is_bulky(&watch) {
                cluster.start_caching(watch.kind, watch.kind);
                cluster.with_store(watch.kind, |store| store.awaited = Some(watch));
            }
            let follower = Follower {
                cluster: cluster.clone(),
                watch,
                only_namespace: only_namespace.clone().filter(|_| watch.kind.is_namespaced),
                changed: changed.clone(),
                listed: Some(listed),
                turns: is_bulky(&watch).then(|| bulky_turns.clone()),
            };
            followers.spawn(follower.run());
            lists.push(list.map(move |listed| listed.map(|()| watch.kind)));
        }
        followers.spawn(release_heap_after_work(cluster.clone()));
        let (mut bulky, mut others): (Vec<_>, Vec<_>) = watches.into_iter().partition(is_bulky);
        let (found, mut findings) = mpsc::unbounded_channel();
        let mut workers = Workers {
            list: &self.list,
            stages: vec![Stage::Waiting; self.list.len()],
            awake: BTreeMap::new(),
            tasks: JoinSet::new(),
            sweeps: JoinSet::new(),
            found,
        };
        let (mut turn, mut has_turn) = (pin!(turn), false);
        let mut bulky_turns = Some(bulky_turns);
        loop {
            if let Some(turns) =
                bulky_turns.take_if(|_| others.iter().all(|watch| watch.is_optional))
            {
                turns.add_permits(BULKY_LISTS_AT_ONCE);
            }
            if has_turn {
                workers.advance(&others, bulky.is_empty());
            }
            let is_listed = others.is_empty() && bulky.is_empty();
            (cluster.is_listed)
                .send_if_modified(|was| std::mem::replace(was, is_listed) != is_listed);
            tokio::select! {
                () = &mut turn, if !has_turn => has_turn = true,
                Some(listed) = lists.next() => {
                    let kind = listed.context("a watch ended")?;
                    others.retain(|watch| watch.kind != kind);
                    bulky.retain(|watch| watch.kind != kind);
                    cluster.is_listed.send_modify(|_| {});
                }
                Some((kind, object)) = changes.recv() => {
                    cluster.has_worked.notify_one();
                    workers.notice(&Live::new(kind, object));
                }
                Some((job, cause)) = findings.recv() => workers.wake(job, cause),
                Some(job) = self.requests.1.recv(), if has_turn && is_listed => workers.wake(job, Cause::Change),
                Some(done) = workers.tasks.join_next() => workers.retire(done.context("a pass crashed")?),
                Some(done) = workers.sweeps.join_next() => done.context("a sweep crashed")?,
                ended = followers.join_next() => bail!("a watch ended: {ended:?}"),
            }
        }
    }
}

async fn release_heap_after_work(cluster: Arc<Cluster>) {
    loop {
        sleep(RELEASE_HEAP_AFTER).await;
        let started = Instant::now();
        cluster.compact();
        heap::release_free_pages();
        sleep((started.elapsed() * PAUSE_PER_TIME_RELEASING).min(LONGEST_RELEASE_PAUSE)).await;
        cluster.has_worked.notified().await;
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Waiting,
    /// The bulky kinds are still being listed.
    OnlyChanges,
    Everything,
}

/// A task for each subject that has a pass running or due.
struct Workers<'a> {
    list: &'a [Arc<Running>],
    stages: Vec<Stage>,
    awake: BTreeMap<Job, Arc<Notify>>,
    tasks: JoinSet<Job>,
    sweeps: JoinSet<()>,
    found: mpsc::UnboundedSender<(Job, Cause)>,
}

impl Workers<'_> {
    /// A pass over a partial cache would take objects for missing; the watches log what they wait for.
    /// But an add-on that is broken holds up only the controllers that watch its kinds.
    fn advance(&mut self, unlisted: &[Watch], has_bulk: bool) {
        let stage = if has_bulk {
            Stage::Everything
        } else {
            Stage::OnlyChanges
        };
        for (index, controller) in self.list.iter().enumerate() {
            let is_awaited = |watch: &Watch| !watch.is_optional || controller.watches(watch.kind);
            if self.stages[index] == stage || unlisted.iter().any(is_awaited) {
                continue;
            }
            self.stages[index] = stage;
            // No watch has told these of the bulky kinds.
            let early = self.awake.iter().filter(|(job, _)| job.0 == index);
            early.for_each(|(_, worker)| worker.notify_one());
            let (controller, found) = (controller.clone(), self.found.clone());
            self.sweeps.spawn(async move {
                let sweep = Sweep {
                    cluster: &controller.cluster,
                    reconciler: &*controller.reconciler,
                    kinds: controller.watches.iter().map(|watch| watch.kind).collect(),
                    found: &|subject, cause| drop(found.send(((index, subject), cause))),
                };
                sweep.urgent().await;
                if has_bulk {
                    sweep.routine().await;
                    tracing::info!(controller = controller.name, "started");
                }
            });
        }
    }

    fn notice(&mut self, changed: &Live) {
        for (index, controller) in self.list.iter().enumerate() {
            if self.stages[index] != Stage::Waiting && controller.watches(changed.kind()) {
                for subject in controller
                    .reconciler
                    .concerned(&controller.cluster, changed)
                {
                    self.wake((index, subject), Cause::Change);
                }
            }
        }
    }

    fn wake(&mut self, job: Job, cause: Cause) {
        match self.awake.get(&job) {
            Some(worker) if cause == Cause::Change => return worker.notify_one(),
            Some(_) => return,
            None => {}
        }
        let (controller, wake) = (self.list[job.0].clone(), Arc::new(Notify::new()));
        let Subject { namespace, name } = &job.1;
        let subject = Some(name).filter(|name| !name.is_empty());
        let span = tracing::info_span!("pass", controller = controller.name, namespace, subject);
        self.awake.insert(job.clone(), wake.clone());
        let work = async move {
            controller.work(&job.1, cause, &wake).await;
            job
        };
        self.tasks.spawn(work.instrument(span));
    }

    fn retire(&mut self, job: Job) {
        if self
            .awake
            .remove(&job)
            .is_some_and(|wake| wake.notified().now_or_never().is_some())
        {
            self.wake(job, Cause::Change);
        }
    }
}

/// A pass that succeeded, and asked for another.
#[derive(Clone, Copy)]
struct Finished {
    at: Instant,
    due: Duration,
}

struct Running {
    name: &'static str,
    cluster: Arc<Cluster>,
    watches: Vec<Watch>,
    reconciler: Box<dyn Erased>,
    lanes: Lanes,
}

impl Running {
    fn watches(&self, kind: &Kind) -> bool {
        self.watches.iter().any(|watch| watch.kind == kind)
    }

    /// Returns when no further pass is due.
    async fn work(&self, subject: &Subject, mut cause: Cause, wake: &Notify) {
        let (mut backoff, mut last) = (FIRST_BACKOFF, None);
        loop {
            let due = match self.take_turn(subject, cause, wake, &mut last).await {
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
            let Some(due) = due else { return };
            cause = timeout(due, wake.notified())
                .await
                .map_or(Cause::Routine, |()| Cause::Change);
        }
    }

    async fn take_turn(
        &self,
        subject: &Subject,
        cause: Cause,
        wake: &Notify,
        last: &mut Option<Finished>,
    ) -> anyhow::Result<Option<Duration>> {
        let tenant = (self.cluster.fleet.tenant_of)(&self.cluster, &subject.namespace);
        let turn = self
            .lanes
            .turn(tenant.as_ref().unwrap_or(&subject.namespace), cause, wake)
            .await?;
        // This pass sees every change so far.
        let has_changed = wake.notified().now_or_never().is_some() || turn.cause == Cause::Change;
        let work = async {
            if let Some(Finished { at, due }) = last.filter(|_| !has_changed)
                && self
                    .cluster
                    .supplying(&subject.namespace, || {
                        self.reconciler.rests(&self.cluster, subject, at.elapsed())
                    })
                    .await?
            {
                return Ok(Some(due));
            }
            *last = None;
            match self.measured_pass(subject).await {
                // Somebody else wrote first, and that write starts the next pass.
                Err(error) if is_conflict(&error) => Ok(Some(FIRST_BACKOFF)),
                outcome => outcome.inspect(|due| {
                    *last = due.map(|due| Finished {
                        at: Instant::now(),
                        due,
                    })
                }),
            }
        };
        turn.run(work).await
    }

    async fn measured_pass(&self, subject: &Subject) -> anyhow::Result<Option<Duration>> {
        let started = Instant::now();
        let pass = || self.reconciler.pass(&self.cluster, subject);
        let outcome = self.cluster.supplying(&subject.namespace, pass).await;
        let outcome = outcome.context("cannot read what the pass needs").flatten();
        self.cluster.has_worked.notify_one();
        let result = match &outcome {
            Ok(None) => "success",
            Err(error) if !is_conflict(error) => "error",
            _ => "requeue_after",
        };
        let metrics = &self.cluster.metrics;
        metrics
            .seconds
            .with_label_values(&[self.name])
            .observe(started.elapsed().as_secs_f64());
        metrics.passes.with_label_values(&[self.name, result]).inc();
        metrics
            .errors
            .with_label_values(&[self.name])
            .inc_by((result == "error").into());
        outcome
    }
}
