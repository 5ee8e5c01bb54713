//! Recovery by policy. The operator begins it, and does what a command would.
//!
//! It acts only on the word of the members themselves. Each must run and answer, none may have a
//! quorum, and so many must lack sound data that the rest can never form one. A partition, or a pod
//! that is down, never looks like that.

use std::time::Duration;

use anyhow::Context;
use hostplane_api::continuous_backup::{Assembly, LABEL};
use hostplane_api::member::Survivor;
use hostplane_api::restore::{self, Backup, Phase, Spec};
use hostplane_api::upkeep::HIBERNATE;
use hostplane_backup::continuous::Pod;
use hostplane_backup::members::Job;
use hostplane_backup::{Contents, Key, key_secret};
use hostplane_control_plane::annotations::Annotations;
use hostplane_control_plane::controller::pods::QUORUM_LOST;
use hostplane_control_plane::controller::restores::{self, Restore};
use hostplane_engine::{
    Blocked, Live, Manifest, Namespace, Patch, Verdict, conditions, joined, kinds,
};
use hostplane_runtime::describe;
use jiff::Timestamp;

use crate::phases::Run;
use crate::{identity, survivors};

/// Between attempts, each of which reads every database.
const PAUSE: Duration = Duration::from_secs(5);
/// For the pod of the continuous backup, where a member's data would do.
const PATIENCE: Duration = Duration::from_secs(60);

/// How long to wait, if the control plane is to be recovered without a person.
pub fn policy(control_plane: &Live) -> Option<Duration> {
    let is_left_alone = control_plane.annotation(HIBERNATE) == Some("true")
        || control_plane.is_being_deleted()
        || control_plane.pause(conditions::now()).is_on();
    let upkeep = Annotations::of(control_plane).ok()?.upkeep;
    upkeep.automatic_recovery().filter(|_| !is_left_alone)
}

/// Since when etcd has been without a quorum, if some member says that its data is lost.
pub fn lost_since(control_plane: &Live) -> Option<Timestamp> {
    let etcd = control_plane.condition("EtcdAvailable")?;
    etcd.last_transition_time
        .filter(|_| etcd.is_false() && etcd.reason == QUORUM_LOST)
}

/// Call this while no restore is unfinished.
pub async fn begin_if_due(
    namespace: Namespace<'_>,
    control_plane: &Live,
    all: &[Restore],
) -> anyhow::Result<()> {
    let Some(since) = lost_since(control_plane).filter(|_| policy(control_plane).is_some()) else {
        return Ok(());
    };
    // It was taken back, or the condition is from before its success.
    let is_settled = |last: &Restore| {
        let is_about_this = last.status.since.is_some_and(|ended| ended >= since);
        is_about_this
            && (last.spec.automatic && last.spec.cancel || last.status.phase == Phase::Succeeded)
    };
    if all.last().is_some_and(is_settled) {
        return Ok(());
    }
    let number = restores::next_number(
        all.iter().map(|one| one.spec.number),
        restores::told(namespace),
    );
    let spec = Spec {
        number,
        automatic: true,
        ..Spec::default()
    };
    let object = Manifest::with_spec(kinds::RESTORE, &restore::name(number), &spec);
    namespace.create::<()>(object).await.map(drop)
}

/// The start of the phase Preparing. It returns whether the recovery is still called for.
pub async fn await_time(run: &Run<'_>) -> Result<bool, Blocked> {
    let Some(wait) =
        policy(&run.control_plane).filter(|_| !run.control_plane.holds("EtcdAvailable"))
    else {
        return Ok(false);
    };
    if run.age.unsigned_abs() < wait {
        let due = run.status.since.unwrap_or_default() + wait;
        return Err(Blocked::waiting(format!(
            "{due}, in case the data comes back"
        )));
    }
    Ok(!run.has_quorum().await)
}

/// The rest of that phase: it chooses the data, and has it at hand.
pub async fn choose(run: &mut Run<'_>, members: u64) -> Result<Phase, Blocked> {
    let outcome = attempt(run, members).await;
    if outcome.is_err() {
        tokio::time::sleep(PAUSE).await;
    }
    outcome
}

async fn attempt(run: &mut Run<'_>, members: u64) -> Result<Phase, Blocked> {
    run.status.members = survivors::survey_all(run, members).await?;
    let sound = |data: &Survivor| data.flaw.is_none();
    let count = run
        .status
        .members
        .iter()
        .filter(|member| member.data.as_ref().is_some_and(sound))
        .count();
    if count as u64 > members / 2 {
        return Err(Blocked::waiting(
            "a quorum, for which enough members have their data",
        ));
    }
    let survivor = survivors::best(&run.status.members, None).filter(|(_, data)| sound(data));
    let survivor = survivor.map(|(name, data)| (name.to_owned(), data.clone()));
    let home = run.hosted.namespace.clone();
    let home = run.namespace.cluster.namespace(&home);
    let is_patient =
        run.age.unsigned_abs() < policy(&run.control_plane).unwrap_or_default() + PATIENCE;
    let assembled = assemble(home, &run.hosted.name).await;
    let (founder, loss, next) = match (survivor, assembled) {
        (survivor, Ok((pod, assembly)))
            if survivor
                .as_ref()
                .is_none_or(|(_, data)| data.revision < assembly.revision) =>
        {
            let founder = upload(run, &pod, &assembly).await?;
            let Assembly {
                taken_at,
                snapshot_bytes,
                faults,
                ..
            } = assembly;
            run.status.backup = Some(Backup {
                taken_at,
                snapshot_bytes,
            });
            let loss = format!(
                "etcd was rebuilt from the continuous backup, so writes after {taken_at} may be lost"
            );
            (
                founder,
                joined([loss].into_iter().chain(faults)),
                Phase::Proving,
            )
        }
        (Some(_), Err(error)) if is_patient && !error.is::<Verdict>() => return Err(error.into()),
        (Some((name, data)), _) => {
            let loss = format!(
                "etcd was rebuilt from the data of {name}, so writes that it never received, from about {} on, may be lost",
                data.written_at
            );
            (name, loss, Phase::StoppingWrites)
        }
        (None, outcome) => {
            let why = outcome
                .err()
                .map(|error| describe(&*error))
                .unwrap_or_default();
            return Err(Blocked::waiting(format!(
                "a person, since no member has sound data, and the continuous backup is of no use: {why}"
            )));
        }
    };
    (run.status.founder, run.status.loss) = (Some(founder), Some(loss));
    Ok(next)
}

/// A [`Verdict`] says that asking again would not help.
async fn assemble<'a>(home: Namespace<'a>, cluster: &str) -> anyhow::Result<(Pod<'a>, Assembly)> {
    let subject = format!("{}/{cluster}", home.name);
    let is_its =
        |one: &Live| one.annotation(hostplane_api::hosted_cluster::CLUSTER) == Some(&subject);
    let names = home.mentioning(kinds::DEPLOYMENT, LABEL).into_iter();
    let deployment = names
        .filter_map(|name| home.get(&kinds::DEPLOYMENT.named(name)))
        .find(is_its);
    let deployment = deployment.ok_or_else(|| Verdict("the cluster has none".into()))?;
    let pod = Pod::find(home, deployment.name()).await?;
    let assembly = pod.assemble().await?;
    Ok((pod, assembly))
}

/// Returns the member that has the snapshot. Only data comes from the pod: the keys stay the cluster's own.
async fn upload(run: &Run<'_>, pod: &Pod<'_>, assembly: &Assembly) -> Result<String, Blocked> {
    let (namespace, restore, name) = (run.namespace, run.spec.number, &run.hosted.name);
    let home = namespace.cluster.namespace(&run.hosted.namespace);
    let founder = run.check_room(assembly.snapshot_bytes).await?;
    let id = kinds::SECRET.named(restore::name(restore));
    if !namespace.has(&id) {
        let key = Key::fetch(home, name)
            .await?
            .with_context(|| format!("{} is missing", key_secret(name)))?;
        let (entries, _) = identity::secret_entries(&Contents::collect(home, name).await?, &key)?;
        let secret = Manifest::with_data(id.kind, &id.name, &entries)
            .set(Patch::new().owners(&[run.object.as_owner()]));
        namespace.create::<()>(secret).await?;
    }
    let receiver = run
        .members()
        .exec(&founder, Job::Receive { restore })
        .await?;
    let sent = pod.send((&receiver, namespace)).await;
    sent.with_context(|| format!("cannot send the snapshot to {founder}"))?;
    Ok(founder)
}
