//! Scheduled backups.

mod objects;
mod schedule;

use std::collections::BTreeSet;

use hostplane_api::hosted_cluster::CLUSTER;
use hostplane_backup::{key_secret, named_by};
use hostplane_control_plane::Settings;
use hostplane_reconcile::conditions::Finding;
use hostplane_reconcile::object::{Fields, controller_reference};
use hostplane_reconcile::{
    Component, ComponentName, Data, Inputs, Key, KeyRecipe, Namespace, Sample, Subject, kinds,
};
use jiff::Timestamp;
use serde_json::Value;

pub use self::schedule::Schedule;
use crate::controller::apply;
use crate::report::Report;

const NAME: ComponentName = ComponentName("backups");
const SUCCEEDED: &str = "BackupSucceeded";

/// The cluster for which one of these objects was made.
pub fn cluster_of(object: &Value) -> Option<Subject> {
    object.annotation(CLUSTER).filter(|_| object.name().starts_with(objects::PREFIX)).and_then(Subject::parse)
}

/// Without a schedule, all goes but the key.
pub async fn keep(
    home: Namespace<'_>,
    inner: Namespace<'_>,
    schedule: Option<&Schedule>,
    settings: &Settings,
    report: &mut Report<'_>,
) -> anyhow::Result<()> {
    let hosted = &report.object;
    let (name, key) = (objects::name(hosted), key_secret(hosted.name()));
    let cron_job = kinds::CRON_JOB.named(&name);
    let [mut beside, mut inside] = [NAME, NAME].map(Component::new);
    if let Some(schedule) = schedule {
        let names = named_by(hosted, &home.pools_of(hosted.name())).into_iter().collect();
        beside.add(Key { id: key.clone(), outlives_owner: true, recipe: Box::new(BackupKey) });
        beside.objects.extend(objects::beside_the_cluster(hosted, names, schedule, settings).map(Into::into));
        inside.objects.extend(objects::in_the_control_plane(hosted).map(Into::into));
    } else {
        beside.unwanted.extend(objects::BESIDE_THE_CLUSTER.map(|kind| kind.named(&name)));
        inside.unwanted.extend(objects::IN_THE_CONTROL_PLANE.map(|kind| kind.named(&name)));
    }
    // A new key would hide that the backups so far can no longer be read.
    let established = BTreeSet::from_iter(home.get(&cron_job).map(|_| key));
    apply(inner, Value::Null, &[inside], &BTreeSet::new(), report).await?;
    apply(home, controller_reference(kinds::HOSTED_CLUSTER, hosted), &[beside], &established, report).await?;

    match home.get(&cron_job) {
        Some(live) => report_outcome(home, &live, report),
        None => {
            report.remove(SUCCEEDED);
            withdraw_gauge(home, &report.object);
        }
    }
    Ok(())
}

pub fn withdraw_gauge(home: Namespace, hosted: &Value) {
    home.cluster.publish(NAME.0, Subject::of(hosted), Vec::new());
}

fn report_outcome(home: Namespace, cron_job: &Value, report: &mut Report) {
    let time = |value: &Value| value.text().parse::<Timestamp>().ok();
    let status = &cron_job["status"];
    let (started, succeeded) = (time(&status["lastScheduleTime"]), time(&status["lastSuccessfulTime"]));
    let finding = match (started, succeeded) {
        (Some(started), _) if succeeded < Some(started) && status["active"].items().is_empty() => {
            let message = format!(
                "the backup of {started} failed; see the log of the pods labelled app={}",
                cron_job.name()
            );
            Finding::new(false, "BackupFailed", message)
        }
        (_, Some(succeeded)) => Finding::as_expected(format!("the last backup ended at {succeeded}")),
        (_, None) => Finding::unknown("no backup has ended yet"),
    };
    report.set(SUCCEEDED, finding);

    let hosted = &report.object;
    let inside = hostplane_api::hosted_cluster::control_plane_namespace(hosted.namespace(), hosted.name());
    let sample = Sample {
        name: "hostplane_backup_last_success_timestamp_seconds",
        help: "When the last scheduled backup ended; before the first, when the schedule began",
        labels: vec![("control_plane", inside), ("name", hosted.name().into())],
        value: succeeded.or(time(&cron_job["metadata"]["creationTimestamp"])).unwrap_or_default().as_second(),
    };
    home.cluster.publish(NAME.0, Subject::of(hosted), vec![sample]);
}

struct BackupKey;

impl KeyRecipe for BackupKey {
    fn make(&self, _: &Inputs) -> anyhow::Result<Data> {
        Ok(hostplane_backup::Key::generate()?.to_entries())
    }

    fn check(&self, current: &Data) -> anyhow::Result<()> {
        hostplane_backup::Key::from_entries(current).map(drop)
    }
}
