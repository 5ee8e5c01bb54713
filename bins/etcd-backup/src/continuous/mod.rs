//! `continuous-backup`: stores etcd's changes between the scheduled backups.
//!
//! Its loops share one thread, and none waits for another's network. The recorder follows etcd and
//! cuts pieces. The keeper stores, merges and checks them, and asks for a snapshot where changes
//! have none to start from. The operator runs the other jobs in the same container, by `exec`.

mod base;
mod keeper;
mod objects;
mod recorder;
mod recovery;
mod report;

use std::time::Duration;

use anyhow::Context;
use hostplane_api::continuous_backup::Trouble;
use hostplane_backup::continuous::{Piece, Timeline};
use hostplane_backup::{Catalog, Location, Series, Store};
use hostplane_engine::kinds;
use hostplane_runtime::flags::parse_duration;
use hostplane_runtime::signals;
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};

use self::base::Bases;
use self::keeper::Keeper;
use self::objects::Objects;
use self::recorder::Recorder;
use self::report::Reporter;
use crate::hosted::Hosted;

/// So many pieces may wait for the store. Then the recorder waits, and etcd's history has to last.
const QUEUE: usize = 16;
/// Less than the pod's grace period.
const LAST_UPLOAD_LIMIT: Duration = Duration::from_secs(20);
const PAUSE: Duration = Duration::from_secs(2);

/// Store a cluster's changes every few seconds, beside its scheduled backups
#[derive(clap::Args)]
#[group(skip)]
pub struct Flags {
    #[command(flatten)]
    backup: crate::Flags,
    /// The ConfigMap beside the HostedCluster on which it tells how it is doing
    #[arg(long, value_name = "NAME")]
    report_to: String,
    /// How often the changes are stored
    #[arg(long, value_name = "DURATION", default_value = "5s", value_parser = parse_duration)]
    store_every: Duration,
    /// How often the pieces are merged, and some are read back
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = parse_duration)]
    merge_every: Duration,
    #[command(subcommand)]
    job: Job,
}

#[derive(clap::Subcommand)]
enum Job {
    /// Store the changes until a signal comes
    Follow,
    /// Take a backup for them to start from
    Base,
    /// Put the latest state together, and print what it is
    Assemble,
    /// Write the snapshot of that state to stdout
    Assembled,
}

/// What all jobs and loops share.
struct Follower<'a> {
    flags: &'a Flags,
    hosted: Hosted<'a>,
    uid: String,
    series: Series,
    store: Store<'static>,
    destination: Location,
}

pub fn run(flags: Flags) -> anyhow::Result<()> {
    hostplane_runtime::block_on(async {
        let follower = Follower::new(&flags).await?;
        match flags.job {
            Job::Follow => follow(&follower).await,
            Job::Base => base::take(&follower).await,
            Job::Assemble => recovery::assemble(&follower).await,
            Job::Assembled => recovery::send(&follower),
        }
    })
}

async fn follow(follower: &Follower<'_>) -> anyhow::Result<()> {
    let mut terminated = std::pin::pin!(signals::termination()?);
    let (reporter, objects, bases) = (Reporter::default(), Objects::default(), Bases::default());
    reporter.set(Trouble::Starting, "waiting for the first changes");
    let work = async {
        let end = tokio::select! {
            end = follower.await_end(&reporter, &bases) => end,
            () = &mut terminated => return Ok(()),
        };
        let (pieces, queue) = mpsc::channel(QUEUE);
        let mut keeper = std::pin::pin!(Keeper::new(follower, &reporter, &bases).keep(queue));
        let mut recorder = Recorder::new(follower, &reporter, &objects, pieces, end)?;
        tokio::select! {
            failure = recorder.record() => return failure,
            failure = &mut keeper => return failure,
            () = &mut terminated => tracing::info!("stopping on a signal"),
        }
        let last = timeout(
            LAST_UPLOAD_LIMIT,
            futures::future::try_join(recorder.finish(), keeper),
        );
        last.await
            .context("the last changes were not stored in time")?
            .map(drop)
    };
    tokio::select! {
        outcome = work => outcome,
        never = objects.follow(follower) => never,
        never = bases.take_on_request(&reporter) => never,
        never = reporter.publish(follower) => never,
    }
}

impl<'a> Follower<'a> {
    async fn new(flags: &'a Flags) -> anyhow::Result<Self> {
        let hosted = Hosted::find(&flags.backup).await?;
        let id = kinds::HOSTED_CLUSTER.named(hosted.name);
        let cluster = hosted.home().fetch::<()>(&id).await?;
        let cluster = cluster.with_context(|| format!("{id} is missing"))?;
        Ok(Self {
            series: Series::new(cluster.namespace(), cluster.name(), cluster.uid()),
            uid: cluster.uid().into(),
            store: flags.backup.store(),
            destination: flags.backup.destination()?,
            hosted,
            flags,
        })
    }

    async fn timeline(&self) -> anyhow::Result<Timeline<'_>> {
        let (namespace, name) = (self.hosted.home().name, self.hosted.name);
        let catalog = Catalog::read(&self.store, &self.destination, namespace, name).await?;
        catalog.timeline(&self.uid).await
    }

    /// Where the stored changes end.
    async fn await_end(&self, reporter: &Reporter, bases: &Bases) -> Option<Piece> {
        let read = async || {
            let timeline = self.timeline().await?;
            if let Some(last) = timeline.pieces().next_back()
                && timeline.archive.is_foreign(&last, &self.hosted.key).await?
            {
                // No restore can go from one key to the next.
                bases.owe();
            }
            anyhow::Ok(timeline.end())
        };
        loop {
            match reporter.note(Trouble::StoreFailed, read().await) {
                Some(end) => return end,
                None => sleep(PAUSE).await,
            }
        }
    }
}
