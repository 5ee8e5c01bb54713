//! The backup before a control plane moves: one more run of the schedule's job.

use hostplane_api::upkeep::{BACKUP, BACKUP_KEY_SAVED};
use hostplane_engine::{Blocked, Live, Manifest, Patch, hash, kinds};
use hostplane_hosted_cluster::backup_cron_job;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::turn::{Turn, complaint};

/// Long enough to read the log of one that has failed.
const JOB_KEPT_SECONDS: u32 = 3600;

#[derive(Default, Deserialize)]
#[serde(default)]
struct CronJob {
    spec: CronJobSpec,
    status: CronJobStatus,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct CronJobSpec {
    /// It is passed on whole.
    job_template: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct CronJobStatus {
    active: Vec<IgnoredAny>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Expiry {
    ttl_seconds_after_finished: u32,
}

pub fn is_due(turn: &Turn) -> bool {
    let has_schedule = turn.hosted.annotation(&format!("{BACKUP}to")).is_some();
    has_schedule && !turn.spec.skip_backup && !turn.is_release_set()
}

/// Whoever has asked for a schedule counts on a backup, so one that has not started is an obstacle.
pub fn check(turn: &Turn) -> Result<(), Blocked> {
    if !is_due(turn) || turn.home.has(&backup_cron_job(&turn.hosted)) {
        return Ok(());
    }
    Err(match complaint(&turn.hosted, &[BACKUP_KEY_SAVED]) {
        Some(why) => Blocked::invalid(why).about("it cannot be backed up first"),
        None => Blocked::waiting("its schedule of backups to start"),
    })
}

pub async fn take(turn: &Turn<'_>) -> Result<(), Blocked> {
    if !is_due(turn) {
        return Ok(());
    }
    let schedule = backup_cron_job(&turn.hosted);
    let name = format!("{}-{}", schedule.name, hash::of_text(turn.upgrade.uid()));
    let id = kinds::JOB.named(&name);
    let job: Option<Live> = turn.home.fetch(&id).await?;
    match job {
        Some(job) if job.holds("Complete") => return Ok(()),
        Some(job) if job.holds("Failed") => {
            return Err(Blocked::invalid(format!(
                "the backup failed, so it was not changed; `kubectl logs job/{name}` says why"
            )));
        }
        Some(_) => {}
        None => {
            // Two at once would compete for a claim, and for which backups to delete.
            let idle = turn.home.get::<CronJob>(&schedule);
            let idle = idle.filter(|cron_job| cron_job.status.active.is_empty());
            let cron_job = idle.ok_or_else(|| Blocked::waiting("the scheduled backup to end"))?;
            let ttl_seconds_after_finished = JOB_KEPT_SECONDS;
            let fields = Patch::new().spec(&Expiry {
                ttl_seconds_after_finished,
            });
            let job = Manifest::of(kinds::JOB, &name, &cron_job.spec.job_template);
            let job = job.set(fields.owners(&[turn.upgrade.as_owner()]));
            turn.home.create::<()>(job).await?;
        }
    }
    Err(Blocked::waiting(format!("the backup by {id}")))
}
