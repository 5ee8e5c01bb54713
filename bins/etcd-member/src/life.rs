//! A member's life: getting data, running, and being replaced.
//!
//! | The volume has | The others have | The member |
//! |---|---|---|
//! | A log and a database | Anything | Runs |
//! | None, or an unusable one | A quorum | Is removed, and joins anew |
//! | The same | No quorum | Waits, and changes nothing |
//!
//! The one exception is `etcd-0` of a cluster that is new or being restored: it founds the cluster.

use std::fmt;
use std::pin::pin;
use std::process::ExitStatus;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use hostplane_runtime::{describe, signals};
use tokio::time::{Instant, sleep};

use crate::etcd::{Cluster, Etcd, POLL};
use crate::flags::Member;
use crate::peers::Peers;
use crate::restore;
use crate::volume::{self, Volume};

const FAILURES_BEFORE_REPLACEMENT: u32 = 3;
/// A process that ran this long was not stopped by what it found at its start.
const STABLE_AFTER: Duration = Duration::from_mins(10);
const PAUSE: Duration = Duration::from_secs(1);
/// How long an empty member waits before it tells the operator.
const REPORT_AFTER: Duration = Duration::from_secs(20);

/// Files in the scratch folder, which outlasts a restart of the container.
const HAS_SERVED: &str = "etcd-has-served";
const HAS_REPORTED: &str = "etcd-has-reported";

#[derive(Debug)]
pub struct DataLost;

impl fmt::Display for DataLost {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("this member has no usable data, and the others have no quorum; it will not start empty")
    }
}

impl std::error::Error for DataLost {}

struct Life<'a> {
    member: &'a Member,
    command: &'a [String],
    volume: Volume<'a>,
    peers: Peers<'a>,
}

enum End {
    Exited(ExitStatus),
    /// Its files went while it ran, and it has left the cluster.
    Wiped,
}

pub async fn live(member: &Member, command: &[String]) -> anyhow::Result<()> {
    let life = Life {
        member,
        command,
        volume: Volume(&member.volume),
        peers: Peers { member, own: member.ordinal()? },
    };
    let mut terminated = pin!(signals::termination()?);
    let (mut failures, mut was_replaced) = (0, false);
    loop {
        let replaces = failures == FAILURES_BEFORE_REPLACEMENT;
        let cluster = tokio::select! {
            cluster = life.prepare(replaces) => cluster?,
            () = &mut terminated => return life.while_waiting(),
        };
        if replaces {
            (failures, was_replaced) = (0, true);
        }
        let (mut etcd, started) =
            (Etcd::start(member, command, &life.volume.data(), &cluster)?, Instant::now());
        let end = tokio::select! {
            status = etcd.ended() => End::Exited(status?),
            () = life.attend() => End::Wiped,
            () = &mut terminated => return etcd.stop().await,
        };
        let End::Exited(status) = end else {
            etcd.stop().await?;
            life.volume.set_aside(member.restore)?;
            continue;
        };
        if started.elapsed() > STABLE_AFTER {
            (failures, was_replaced) = (0, false);
        }
        failures += 1;
        // The kubelet records a kill, and slows down what keeps failing.
        let gives_up = was_replaced && failures == FAILURES_BEFORE_REPLACEMENT;
        ensure!(status.code().is_some() && !gives_up, "etcd ended with {status}");
        tracing::warn!(%status, failures, "etcd ended by itself");
        sleep(PAUSE).await;
    }
}

impl Life<'_> {
    async fn prepare(&self, keeps_failing: bool) -> anyhow::Result<Cluster> {
        if keeps_failing && self.is_usable()? {
            self.give_up_data().await?;
        }
        if self.is_usable()? {
            return self.volume.drop_incoming().map(|()| Cluster::Known);
        }
        self.volume.drop_long_superseded(self.member.restore)?;
        let (started, mut told) = (Instant::now(), String::new());
        loop {
            let why = match self.obtain_data().await {
                Ok(cluster) => return Ok(cluster),
                Err(error) => error,
            };
            // The exit code stays in the pod's status, where the operator reads it.
            if why.is::<DataLost>() && started.elapsed() > REPORT_AFTER && !self.remembers(HAS_REPORTED) {
                self.remember(HAS_REPORTED)?;
                return Err(why);
            }
            let why = describe(&*why);
            if why != told {
                tracing::info!(reason = why, "waiting");
                told = why;
            }
            sleep(if started.elapsed() > REPORT_AFTER { PAUSE * 2 } else { POLL }).await;
        }
    }

    fn is_usable(&self) -> anyhow::Result<bool> {
        self.volume.is_usable(self.member.restore)
    }

    /// An error is a reason to wait.
    async fn obtain_data(&self) -> anyhow::Result<Cluster> {
        let Self { member, volume, .. } = *self;
        let no_quorum = match self.peers.quorum().await {
            Ok(mut quorum) => {
                let cluster = self.peers.join(&mut quorum).await?;
                volume.set_aside(member.restore)?;
                return volume.begin(&volume.data(), member.restore).map(|()| cluster);
            }
            Err(error) => error,
        };
        let instructions = member.instructions()?;
        // The instructions reach a running pod late, but it knows what it has seen.
        let has_served = self.remembers(HAS_SERVED);
        let (is_new, awaits_restore) =
            (instructions.is_new && !has_served, volume.generation()? < member.restore && !has_served);
        let has_snapshot = (is_new || awaits_restore) && volume.incoming(member.restore).try_exists()?;
        if self.peers.own != 0 && (is_new || awaits_restore && volume.has_log()?) {
            return Err(no_quorum.context("etcd-0 has not founded the cluster yet"));
        } else if awaits_restore && !has_snapshot && (volume.has_log()? || restore::is_arriving(member)?) {
            bail!("`hostplane restore` has not sent all of its snapshot yet");
        } else if self.peers.own != 0 || !(is_new || has_snapshot) {
            let awaited = if awaits_restore { "; nor has `hostplane restore` sent a snapshot" } else { "" };
            return Err(
                anyhow::Error::new(DataLost).context(format!("no other member has a quorum{awaited}"))
            );
        } else if self.peers.any_listens().await {
            return Err(anyhow::Error::new(DataLost).context("another member has data"));
        } else if !has_snapshot {
            ensure!(!awaits_restore, "`hostplane restore` has not sent its snapshot yet");
            let Some(url) = &instructions.snapshot_url else {
                tracing::info!("founding an empty cluster");
                volume.set_aside(member.restore)?;
                return volume.begin(&volume.data(), member.restore).map(|()| Cluster::Alone);
            };
            restore::download(member, url).await.context("cannot download restoreSnapshotURL")?;
        }
        restore::found_cluster(member, self.command).await.context("cannot restore the snapshot")?;
        Ok(Cluster::Known)
    }

    /// Only if the data is to blame, and the others have all of it.
    async fn give_up_data(&self) -> anyhow::Result<()> {
        tracing::warn!(
            "etcd keeps failing; trying it with an empty folder, to see whether its data is the cause"
        );
        let staging = self.volume.staging();
        self.volume.begin(&staging, 0)?;
        let trial = Etcd::start_in_private(self.member, self.command, &staging).await.map(drop);
        sleep(POLL).await;
        volume::remove(&staging)?;
        trial.context("etcd fails without its data too, so look at its flags, certificates and disk")?;
        if self.peers.quorum().await.is_err() {
            bail!(DataLost);
        }
        self.volume.set_aside(self.member.restore)
    }

    /// Returns only if the member has left the cluster.
    async fn attend(&self) {
        let voters = loop {
            match self.peers.vote().await {
                Ok(voters) => break voters,
                Err(_) => sleep(POLL).await,
            }
        };
        let tidy = || if voters == 3 { self.volume.drop_damaged() } else { Ok(()) };
        if let Err(error) = self.remember(HAS_SERVED).and_then(|()| tidy()) {
            tracing::warn!(error = describe(&*error), "cannot tidy up");
        }
        while self.volume.has_log().unwrap_or(true) && self.volume.has_database() {
            sleep(PAUSE * 2).await;
        }
        // etcd still has the files open. Stopping it would lose what may be the only copy.
        tracing::error!(
            "the member's files are gone; it runs on until two others can do without it, so back it up now"
        );
        loop {
            if self.peers.can_do_without_us().await
                && let Ok(mut quorum) = self.peers.quorum().await
                && self.peers.leave(&mut quorum).await.is_ok()
            {
                return;
            }
            sleep(PAUSE * 2).await;
        }
    }

    /// The kubelet stops a container that waits too long, and the report must outlast that.
    fn while_waiting(&self) -> anyhow::Result<()> {
        ensure!(!self.remembers(HAS_REPORTED) || self.is_usable()?, DataLost);
        Ok(())
    }

    fn remembers(&self, fact: &str) -> bool {
        self.member.scratch.join(fact).exists()
    }

    fn remember(&self, fact: &str) -> anyhow::Result<()> {
        let path = self.member.scratch.join(fact);
        std::fs::write(&path, "").with_context(|| format!("cannot write {}", path.display()))
    }
}
