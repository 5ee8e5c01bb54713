//! One pass over the members. Any doubt ends it, because a second stalled member would cost the quorum.

use std::time::Duration;

use anyhow::{Context, anyhow};
use hostplane_runtime::describe;
use tokio::time::{sleep, timeout};

use crate::flags::{Election, Flags};
use crate::metrics::Metrics;
use crate::survey::{Roster, Survey, Voter};
use crate::{alarm, choice};
use hostplane_etcd::Connection;
use hostplane_etcd::Dialer;

const HEALTH_POLL: Duration = Duration::from_secs(2);

pub enum Outcome {
    Done,
    /// The pass is another replica's to run.
    Skipped,
}

struct Pass<'a> {
    flags: &'a Flags,
    metrics: &'a Metrics,
    dialer: Dialer,
}

/// Reads the TLS files anew, since they may have been rotated. No connection outlives the call.
pub async fn run(flags: &Flags, metrics: &Metrics) -> anyhow::Result<Outcome> {
    Pass {
        flags,
        metrics,
        dialer: flags.tls.load()?,
    }
    .run()
    .await
}

impl Pass<'_> {
    async fn run(&self) -> anyhow::Result<Outcome> {
        let roster = self.roster().await?;
        if self.flags.election == Election::FirstMember && !roster.asked_is_first() {
            tracing::info!("leaving the pass to the first member");
            return Ok(Outcome::Skipped);
        }
        let mut survey = roster.survey(&self.dialer).await?;
        let mut done = Vec::new();
        while let Some(voter) = choice::next(&survey, &done, self.flags.thresholds) {
            done.push(voter.member.id);
            let name = &voter.member.name;
            self.defragment(voter)
                .await
                .with_context(|| format!("cannot defragment member {name}"))?;
            survey = self
                .recover()
                .await
                .with_context(|| format!("stopping after member {name}"))?;
        }
        if !survey.space_alarms.is_empty() {
            alarm::clear(&self.dialer, &survey)
                .await
                .context("the NOSPACE alarm stays")?;
            self.metrics.alarms_cleared.inc();
            tracing::info!("cleared the NOSPACE alarm");
        }
        tracing::info!(
            defragmented = done.len(),
            members = survey.voters.len(),
            "finished a pass"
        );
        Ok(Outcome::Done)
    }

    async fn roster(&self) -> anyhow::Result<Roster> {
        Roster::read(&self.dialer, &self.flags.endpoint).await
    }

    async fn defragment(&self, voter: &Voter) -> anyhow::Result<()> {
        let Voter {
            member,
            is_leader,
            db_bytes,
            used_bytes,
            ..
        } = voter;
        tracing::info!(
            member = member.name,
            is_leader,
            db_bytes,
            used_bytes,
            "defragmenting"
        );
        let mut connection = Connection::open(&self.dialer, &member.endpoint).await?;
        connection.defragment(self.flags.defrag_timeout).await?;
        self.metrics.defragmentations.inc();

        let left = u64::try_from(connection.status().await?.db_size()).unwrap_or(*db_bytes);
        self.metrics
            .reclaimed_bytes
            .inc_by(db_bytes.saturating_sub(left));
        tracing::info!(member = member.name, db_bytes = left, "defragmented");
        Ok(())
    }

    /// Waits until every member is healthy. By then the leader and the sizes may have changed.
    async fn recover(&self) -> anyhow::Result<Survey> {
        sleep(self.flags.settle_time).await;
        let mut reason = anyhow!("a member gave no answer");
        let poll = async {
            loop {
                match async { self.roster().await?.survey(&self.dialer).await }.await {
                    Ok(survey) => return survey,
                    Err(error) => reason = error,
                }
                tracing::info!(error = describe(&*reason), "waiting for health");
                sleep(HEALTH_POLL).await;
            }
        };
        let limit = self.flags.health_timeout;
        let outcome = timeout(limit, poll).await;
        outcome.map_err(|_| reason.context(format!("health did not return within {limit:?}")))
    }
}
