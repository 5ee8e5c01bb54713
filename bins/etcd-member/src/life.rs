//! A member's life: getting data, running, and being replaced.
//!
//! | The volume has | The others have | The member |
//! |---|---|---|
//! | A log and a sound database | Anything | Runs |
//! | None, or damaged ones | A quorum | Is removed, and joins anew |
//! | The same | No quorum | Waits, and changes nothing |
//!
//! A member starts a new etcd cluster in only two cases: it is `etcd-0` of a hosted cluster that is
//! new, or a restore has staged its data on this volume. In both, the others then join it.

use std::pin::pin;
use std::process::ExitStatus;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use hostplane_api::member::{DATA_LOST, VOLUME_FULL_BYTES};
use hostplane_runtime::{describe, signals};
use tokio::time::{Instant, sleep};

use crate::etcd::{Cluster, Etcd, POLL, Program};
use crate::flags::Member;
use crate::health::Findings;
use crate::open_files::OpenFiles;
use crate::peers::Peers;
use crate::volume::{Note, Volume};
use crate::{Exit, audit, damage, restore, salvage, watchdog};

const FAILURES_BEFORE_REPLACEMENT: u32 = 3;
/// A process that ran this long was not stopped by what it found at its start.
const STABLE_AFTER: Duration = Duration::from_mins(10);
const PAUSE: Duration = Duration::from_secs(1);
/// Before etcd is tried again where nothing that the launcher could do would help.
const LONG_PAUSE: Duration = Duration::from_secs(10);
/// How long an empty member waits before it tells the operator.
const REPORT_AFTER: Duration = Duration::from_secs(20);

/// Files in the scratch folder, which outlasts a restart of the container.
const HAS_SERVED: &str = "etcd-has-served";
const HAS_REPORTED: &str = "etcd-has-reported";

struct Life<'a> {
    member: &'a Member,
    program: &'a Program<'a>,
    signature: String,
    volume: Volume<'a>,
    peers: Peers<'a>,
    findings: &'a Findings,
}

enum End {
    Terminated,
    Exited(ExitStatus),
    Frozen(String),
    Damaged(String),
    FilesGone,
}

pub async fn live(program: &Program<'_>) -> anyhow::Result<()> {
    let (member, mut terminated) = (program.member, pin!(signals::termination()?));
    let findings = &Findings::serve(program)?;
    program.leave_for_jobs()?;
    let (volume, peers, signature) = (member.volume(), member.peers()?, program.signature().await?);
    let life = Life {
        member,
        program,
        signature,
        volume,
        peers,
        findings,
    };
    let (mut failures, mut was_replaced) = (0, false);
    loop {
        let keeps_failing = failures == FAILURES_BEFORE_REPLACEMENT;
        let cluster = tokio::select! {
            cluster = life.prepare(keeps_failing) => cluster?,
            () = &mut terminated => return Ok(()),
        };
        if keeps_failing {
            (failures, was_replaced) = (0, !matches!(cluster, Cluster::Known));
        }
        let (mut etcd, started) = (program.start(&volume.data(), &cluster)?, Instant::now());
        let (pid, mut files) = (etcd.pid(), OpenFiles::default());
        let end = tokio::select! {
            status = etcd.ended() => End::Exited(status?),
            why = watchdog::until_frozen(member, pid, findings) => End::Frozen(why),
            why = life.attend() => End::Damaged(why),
            () = files.until_gone(volume) => End::FilesGone,
            () = &mut terminated => End::Terminated,
        };
        life.finish(etcd, &end, files).await?;
        let status = match end {
            End::Terminated => return Ok(()),
            End::Exited(status) => status,
            _ => continue,
        };
        if started.elapsed() > STABLE_AFTER {
            (failures, was_replaced) = (0, false);
        }
        failures += 1;
        // The kubelet records a kill, and slows down what keeps failing.
        let gives_up = was_replaced && failures == FAILURES_BEFORE_REPLACEMENT;
        ensure!(
            status.code().is_some() && !gives_up,
            "etcd ended with {status}"
        );
        tracing::warn!(%status, failures, "etcd ended by itself");
        sleep(PAUSE).await;
    }
}

fn data_lost() -> anyhow::Error {
    let text =
        "this member has no usable data, and the others have no quorum; it will not start empty";
    Exit(DATA_LOST, text.into()).into()
}

impl Life<'_> {
    async fn prepare(&self, keeps_failing: bool) -> anyhow::Result<Cluster> {
        let Self { member, volume, .. } = *self;
        member
            .undone
            .iter()
            .try_for_each(|restore| volume.undo(*restore))?;
        if volume.is_usable(member.restore)? {
            match damage::before_start(&self.peers).await? {
                Some(why) => self.condemn(&why)?,
                None if keeps_failing => self.look_for_the_cause().await?,
                None => {}
            }
        }
        if volume.is_usable(member.restore)? {
            // A full volume must not keep etcd from starting.
            let _ = salvage::note_last_write(volume);
            return volume
                .drop_arrivals(|number| number <= member.restore)
                .map(|()| Cluster::Known);
        }
        volume.drop_long_superseded(member.restore)?;
        let (started, mut told) = (Instant::now(), String::new());
        loop {
            let why = match self.obtain_data().await {
                Ok(cluster) => return Ok(cluster),
                Err(error) => error,
            };
            if why.is::<Exit>() && started.elapsed() > REPORT_AFTER {
                self.report_once()?;
            }
            let why = describe(&*why);
            if why != told {
                tracing::info!(reason = why, "waiting");
                told = why;
            }
            sleep(if started.elapsed() > REPORT_AFTER {
                PAUSE * 2
            } else {
                POLL
            })
            .await;
        }
    }

    /// An error is a reason to wait.
    async fn obtain_data(&self) -> anyhow::Result<Cluster> {
        let Self { member, volume, .. } = *self;
        let no_quorum = match self.peers.quorum().await {
            Ok(mut quorum) => {
                ensure!(
                    !audit::others_differ(&self.peers).await,
                    "the others' data differs, so neither is copied"
                );
                let cluster = self.peers.join(&mut quorum).await?;
                self.begin_empty()?;
                return Note::Learner.write(&volume.data(), "").map(|()| cluster);
            }
            Err(error) => error,
        };
        let instructions = member.instructions()?;
        // The instructions reach a running pod late, but it knows what it has seen.
        let has_served = self.remembers(HAS_SERVED);
        let awaits_restore = volume.generation()? < member.restore && !has_served;
        let is_new = instructions.is_new && member.restore == 0 && !has_served;
        let is_founder = if awaits_restore {
            volume.staged(member.restore).try_exists()?
        } else {
            is_new && self.peers.own == 0
        };
        if !is_founder && (is_new || awaits_restore && volume.has_log()?) {
            return Err(no_quorum.context("the first member has not started yet"));
        } else if !is_founder {
            return Err(data_lost().context("no other member has a quorum"));
        } else if self.peers.any_listens().await {
            return Err(data_lost().context("another member has data"));
        } else if !awaits_restore {
            let Some(url) = &instructions.snapshot_url else {
                tracing::info!("founding an empty cluster");
                return self.begin_empty().map(|()| Cluster::Alone);
            };
            restore::download(member, url)
                .await
                .context("cannot download restoreSnapshotURL")?;
            restore::stage(self.program, 0)
                .await
                .context("cannot restore the snapshot")?;
        }
        volume.set_aside(member.restore)?;
        volume.rename(&volume.staged(member.restore), &volume.data())?;
        tracing::info!("founding a cluster with the restored data");
        Ok(Cluster::Known)
    }

    fn begin_empty(&self) -> anyhow::Result<()> {
        let Self { member, volume, .. } = *self;
        volume.set_aside(member.restore)?;
        volume.begin(&volume.data(), member.restore)?;
        Note::ServedBy.write(&volume.data(), &self.signature)
    }

    fn condemn(&self, why: &str) -> anyhow::Result<()> {
        tracing::error!(
            reason = why,
            "the member's data is damaged, and will not be served"
        );
        Note::Damage.write(&self.volume.data(), why)
    }

    /// Gives the data up only if nothing else can be why etcd keeps failing.
    async fn look_for_the_cause(&self) -> anyhow::Result<()> {
        let volume = self.volume;
        if volume.free_bytes()? < VOLUME_FULL_BYTES {
            tracing::error!("etcd keeps failing, and its volume is full");
            sleep(LONG_PAUSE).await;
            return Ok(());
        } else if let Some(why) = damage::of_log(volume)? {
            return self.condemn(&why);
        }
        tracing::warn!(
            "etcd keeps failing; trying it with an empty folder, to see whether its data is the cause"
        );
        let trial = crate::trial::version(self.program).await;
        trial.context(
            "etcd fails without its data too, so look at its flags, certificates and disk",
        )?;
        if Note::ServedBy.read(&volume.data())?.as_ref() != Some(&self.signature) {
            bail!(
                "etcd fails on sound data that another version or other flags have served, so look at those"
            );
        } else if self.peers.quorum().await.is_ok() {
            return volume.set_aside(self.member.restore);
        }
        self.report_once()?;
        sleep(LONG_PAUSE).await;
        Ok(())
    }

    /// Returns only if the data turns out to be damaged.
    async fn attend(&self) -> String {
        let voters = loop {
            match self.peers.vote().await {
                Ok(voters) => break voters,
                Err(_) => sleep(POLL).await,
            }
        };
        let tidy = || {
            self.remember(HAS_SERVED)?;
            Note::Learner.remove(&self.volume.data())?;
            Note::LastWrite.remove(&self.volume.data())?;
            Note::ServedBy.write(&self.volume.data(), &self.signature)?;
            if voters == 3 {
                self.volume.drop_damaged()
            } else {
                Ok(())
            }
        };
        if let Err(error) = tidy() {
            tracing::warn!(error = describe(&*error), "cannot tidy up");
        }
        audit::until_damaged(&self.peers, self.findings).await
    }

    /// Ends etcd, and leaves the volume as the next start needs it.
    async fn finish(&self, etcd: Etcd, end: &End, files: OpenFiles) -> anyhow::Result<()> {
        let is_replaced = matches!(end, End::FilesGone) && self.peers.leave_if_dispensable().await;
        match end {
            End::Frozen(why) => {
                tracing::error!(reason = why, "etcd is frozen; killing it");
                etcd.kill().await?;
            }
            // A clean stop would go on serving for a while.
            End::Damaged(why) => return etcd.kill().await.and_then(|()| self.condemn(why)),
            _ => etcd.stop().await?,
        }
        if is_replaced {
            return self.volume.set_aside(self.member.restore);
        } else if !self.volume.is_whole() {
            files.put_back(self.volume, self.member.restore).await;
        }
        if matches!(end, End::Terminated)
            && let Err(error) = damage::seal(self.volume)
        {
            tracing::warn!(
                error = describe(&*error),
                "cannot record the checksum of the data"
            );
        }
        Ok(())
    }

    /// The exit code stays in the pod's status, where the operator reads it. A member that went on exiting could run no job.
    fn report_once(&self) -> anyhow::Result<()> {
        if self.remembers(HAS_REPORTED) || self.volume.has_arrivals()? {
            return Ok(());
        }
        self.remember(HAS_REPORTED).and(Err(data_lost()))
    }

    fn remembers(&self, fact: &str) -> bool {
        self.member.scratch.join(fact).exists()
    }

    fn remember(&self, fact: &str) -> anyhow::Result<()> {
        let path = self.member.scratch.join(fact);
        std::fs::write(&path, "").with_context(|| format!("cannot write {}", path.display()))
    }
}
