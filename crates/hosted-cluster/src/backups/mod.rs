//! Scheduled backups.

pub mod continuous;
pub mod objects;
mod schedule;

use std::collections::BTreeSet;

use hostplane_api::hosted_cluster::CLUSTER;
use hostplane_api::upkeep::{BACKUP_KEY_SAVED, KEY_SAVED};
use hostplane_backup::{key_secret, named_by};
use hostplane_control_plane::{Settings, tenancy};
use hostplane_engine::conditions::Finding;
use hostplane_engine::{
    Component, ComponentName, Data, Inputs, Key, KeyRecipe, Live, Namespace, ObjectId, Pass,
    Sample, Subject, kinds,
};
use jiff::Timestamp;
use serde::Deserialize;
use serde::de::IgnoredAny;

use self::continuous::Sharing;
pub use self::schedule::Schedule;
use crate::plan::Plan;
use crate::report::Report;
use crate::{namespace, views};

const NAME: ComponentName = ComponentName("backups");
const SUCCEEDED: &str = "BackupSucceeded";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct CronJobStatus {
    last_schedule_time: Option<Timestamp>,
    last_successful_time: Option<Timestamp>,
    active: Vec<IgnoredAny>,
}

/// The cluster for which one of these objects was made.
pub fn cluster_of(object: &Live) -> Option<Subject> {
    object
        .annotation(CLUSTER)
        .filter(|_| object.name().starts_with(objects::PREFIX))
        .and_then(Subject::parse)
}

/// The CronJob that a HostedCluster has beside it once its schedule has started.
pub fn backup_cron_job<V>(hosted: &Live<V>) -> ObjectId {
    kinds::CRON_JOB.named(objects::name(hosted))
}

/// Without a schedule, all goes but the key.
pub async fn keep(
    inner: Namespace<'_>,
    plan: &Plan,
    settings: &Settings,
    report: &mut Report<'_>,
) -> anyhow::Result<()> {
    let (home, hosted, schedule) = (report.namespace, &report.object, plan.backups.as_ref());
    let (name, key) = (objects::name(hosted), key_secret(hosted.name()));
    let cron_job = backup_cron_job(hosted);
    let [mut beside, mut inside] = [NAME, NAME].map(Component::new);
    let is_saved = schedule.is_some() && is_key_saved(home, &key).await?;
    // Backups under a key that dies with the management cluster would only look like backups.
    let started = schedule.filter(|_| is_saved || home.has(&cron_job));
    let sharing = |schedule| Sharing::of(home, schedule);
    let continuous = started.filter(|schedule| schedule.is_continuous);
    if let Some(schedule) = started {
        let names = Vec::from_iter(named_by(hosted, &tenancy::pools_of(home, hosted.name())));
        beside.add(Key {
            id: key.clone(),
            outlives_owner: true,
            recipe: Box::new(BackupKey),
        });
        beside.objects.extend(
            objects::beside_the_cluster(hosted, names, schedule, settings, sharing(schedule))
                .map(Into::into),
        );
        inside
            .objects
            .extend(objects::in_the_control_plane(hosted).map(Into::into));
    } else {
        beside
            .unwanted
            .extend(objects::BESIDE_THE_CLUSTER.map(|kind| kind.named(&name)));
        inside
            .unwanted
            .extend(objects::IN_THE_CONTROL_PLANE.map(|kind| kind.named(&name)));
    }
    match continuous.filter(|schedule| sharing(schedule) != Sharing::None) {
        Some(schedule) => {
            let key_id = read_key(home, &key).map(|key| key.id()).unwrap_or_default();
            let objects =
                objects::continuous(hosted, schedule, settings, sharing(schedule), &key_id);
            beside.objects.extend(objects.map(Into::into));
        }
        None => (beside.unwanted)
            .extend(objects::OF_THE_CONTINUOUS_BACKUP.map(|kind| kind.named(&name))),
    }
    let established = BTreeSet::from([key.clone()]);
    Pass::new(inner, None).run(&[inside]).await.check()?;
    let pass = Pass {
        established_keys: &established,
        ..Pass::new(home, Some(hosted.as_controller()))
    };
    let applied = pass.run(&[beside]).await.check();

    let (live, mut samples) = (home.get(&cron_job), Vec::new());
    match &live {
        Some(live) => samples.push(report_outcome(live, report)),
        None => report.remove(SUCCEEDED),
    }
    samples.extend(continuous::report(report, continuous.map(sharing)));
    match schedule {
        Some(_) => samples.push(report_key(&key, is_saved, live.is_some(), report)),
        None => report.remove(BACKUP_KEY_SAVED),
    }
    home.cluster
        .publish(NAME.0, report.object.subject(), samples);
    Ok(applied?)
}

fn read_key(home: Namespace, id: &ObjectId) -> Option<hostplane_backup::Key> {
    hostplane_backup::Key::from_entries(&home.get::<()>(id)?.data()).ok()
}

/// Whether the user has the key too: a command has saved it, or it was the user who wrote the Secret.
async fn is_key_saved(home: Namespace<'_>, id: &ObjectId) -> anyhow::Result<bool> {
    let secret: Live = home.get(id).unwrap_or_default();
    let Some(key) = read_key(home, id) else {
        return Ok(false);
    };
    Ok(secret.annotation(KEY_SAVED) == Some(&key.id())
        || home
            .fetch::<()>(id)
            .await?
            .is_some_and(|fetched| hostplane_engine::is_written_by_others(fetched.json())))
}

fn report_key(key: &ObjectId, is_saved: bool, is_running: bool, report: &mut Report) -> Sample {
    let state = if is_running {
        "no backup opens without its key"
    } else {
        "the schedule starts once you have its key"
    };
    let advice = format!(
        "{state}; `hostplane backup {}` saves that on your machine, or create {key} with 64 hexadecimal digits as `key`",
        report.object.name()
    );
    report.set(
        BACKUP_KEY_SAVED,
        if is_saved {
            Finding::as_expected("")
        } else {
            Finding::new(false, "KeyNotSaved", advice)
        },
    );
    let help =
        "1 if the key of the scheduled backups is known to exist outside the management cluster";
    Sample {
        name: "hostplane_backup_key_saved",
        help,
        labels: labels(&report.object),
        value: is_saved.into(),
    }
}

fn labels(hosted: &Live) -> Vec<(&'static str, String)> {
    vec![
        ("control_plane", namespace::name(&hosted.subject())),
        ("name", hosted.name().into()),
    ]
}

pub fn withdraw_gauge(home: Namespace, hosted: &Live) {
    home.cluster.publish(NAME.0, hosted.subject(), Vec::new());
}

fn report_outcome(cron_job: &Live, report: &mut Report) -> Sample {
    let status: CronJobStatus = views::status(cron_job);
    let (started, succeeded) = (status.last_schedule_time, status.last_successful_time);
    let finding = match (started, succeeded) {
        (Some(started), _) if succeeded < Some(started) && status.active.is_empty() => {
            let message = format!(
                "the backup of {started} failed; see the log of the pods labelled app={}",
                cron_job.name()
            );
            Finding::new(false, "BackupFailed", message)
        }
        (_, Some(succeeded)) => {
            Finding::as_expected(format!("the last backup ended at {succeeded}"))
        }
        (_, None) => Finding::unknown("no backup has ended yet"),
    };
    report.set(SUCCEEDED, finding);
    Sample {
        name: "hostplane_backup_last_success_timestamp_seconds",
        help: "When the last scheduled backup ended; before the first, when the schedule began",
        labels: labels(&report.object),
        value: succeeded
            .or(cron_job.created_at())
            .unwrap_or_default()
            .as_second(),
    }
}

/// The operator only checks it. A new one would hide that the backups so far can no longer be read.
struct BackupKey;

impl KeyRecipe for BackupKey {
    fn make(&self, _: &Inputs) -> anyhow::Result<Data> {
        anyhow::bail!("only a user makes it")
    }

    fn check(&self, current: &Data) -> anyhow::Result<()> {
        hostplane_backup::Key::from_entries(current).map(drop)
    }
}
