//! What a ControlPlaneRestore means for the plan and for the status.

use hostplane_api::restore::Phase;
use hostplane_api::upkeep::ETCD_DATA_COMPLETE;
use hostplane_api::views::Scale;
use hostplane_engine::conditions::Finding;
use hostplane_engine::{Namespace, Patch, kinds};

use super::hibernation::Running;
use super::pods;
use super::report::{Report, Topic};
use super::restores::{Restore, Told, active, all, told};
use crate::annotations::Annotations;
use crate::names::{API_SERVER, WRITERS};

/// A member would have to miss more than this many restores in a row to be left with the data of one.
const UNDONE_KEPT: usize = 8;

/// What etcd's pods are to be told. That changes only in the phases in which no member runs, so two sorts of data never meet.
pub fn to_tell(namespace: Namespace) -> Told {
    let Told {
        mut restore,
        mut undone,
    } = told(namespace);
    match active(namespace)
        .map(|Restore { spec, status, .. }| (status.phase, spec.number, status.previous))
    {
        Some((Phase::Switching | Phase::Loading | Phase::Starting, number, _)) => {
            restore = Some(number)
        }
        Some((Phase::RollingBack, number, previous)) => {
            restore = Some(previous).filter(|previous| *previous > 0);
            undone.retain(|earlier| *earlier != number);
            undone.push(number);
            undone.drain(..undone.len().saturating_sub(UNDONE_KEPT));
        }
        _ => {}
    }
    Told { restore, undone }
}

pub fn running(namespace: Namespace, annotations: &Annotations) -> Option<Running> {
    Some(match active(namespace)?.status.phase {
        Phase::Switching | Phase::RollingBack => Running::Nothing,
        Phase::StoppingWrites | Phase::Saving | Phase::Loading => Running::OnlyEtcd,
        phase if phase != Phase::Starting && annotations.upkeep.hibernates => Running::OnlyEtcd,
        _ => Running::All,
    })
}

/// Call this before the plan is applied, since a kubelet does not shorten a grace period that has begun.
///
/// No other replica could take over, and one whose etcd is gone would use up all of its time.
pub async fn end_api_servers(namespace: Namespace<'_>) -> anyhow::Result<()> {
    if active(namespace).is_none_or(|restore| restore.status.phase != Phase::StoppingWrites) {
        return Ok(());
    }
    for name in WRITERS {
        for pod in Vec::from_iter(pods::of(namespace, name).filter(|pod| !pod.is_being_deleted())) {
            namespace.delete_within(&pod, 1).await?;
        }
        // By its turn in the plan, a new pod could have started, and that would take its whole time to end.
        let id = kinds::DEPLOYMENT.named(name.0);
        if namespace
            .get::<Scale>(&id)
            .is_some_and(|servers| servers.spec.replicas > 0)
        {
            namespace
                .direct()
                .patch_named(&id, Patch::new().replicas(0))
                .await?;
            tracing::info!(object = %id, "updated");
        }
    }
    Ok(())
}

/// Call this after the other conditions: workloads without replicas call themselves available.
pub fn report(report: &mut Report) {
    report_recovery(report);
    let finding = match active(report.namespace)
        .filter(|restore| restore.status.phase >= Phase::StoppingWrites)
    {
        Some(restore) => under_way(&restore, "EtcdRestoring"),
        None if report.status.ready && !pods::has_ready_api_server(report.namespace) => {
            Finding::new(
                false,
                "WaitingForAvailable",
                format!("waiting for {API_SERVER}"),
            )
        }
        None => return,
    };
    report.status.ready = false;
    report.set(Topic::Available, finding);
}

/// The loss is reported until a person deletes the ControlPlaneRestore, or restores other data.
fn report_recovery(report: &mut Report) {
    let counts = |one: &Restore| {
        one.status.phase == Phase::Succeeded || one.spec.automatic && !one.status.phase.has_ended()
    };
    let last = all(report.namespace)
        .into_iter()
        .rfind(counts)
        .filter(|last| last.spec.automatic);
    let finding = last.map(|last| match &last.status.loss {
        Some(loss) if last.status.phase.has_ended() => Finding::new(
            false,
            "Recovered",
            format!("{loss}; delete {} to clear this", last.object.id()),
        ),
        _ => under_way(&last, "Recovering"),
    });
    report.set_or_remove(ETCD_DATA_COMPLETE, finding);
}

fn under_way(Restore { object, status, .. }: &Restore, reason: &'static str) -> Finding {
    let message = format!(
        "{} is in phase {:?}: {}",
        object.name(),
        status.phase,
        status.message
    );
    Finding::new(false, reason, message.trim_end_matches(": "))
}
