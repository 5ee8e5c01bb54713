//! A new image or new flags for etcd run in a pod of their own first, since a wrong one would take a member down.

use hostplane_api::member::{DOES_NOT_START, WRONG_VERSION};
use hostplane_api::views::{Pod, PodPhase, Scale};
use hostplane_control_plane::controller::pods;
use hostplane_control_plane::controller::report::Report;
use hostplane_control_plane::names::{COMPONENT_LABEL, ETCD_TRIAL as NAME};
use hostplane_engine::conditions::Finding;
use hostplane_engine::{Component, Live, Manifest, Namespace, Patch, Rollout, kinds};

use super::member::{Members, PodSpec};
use super::pin;
use crate::components::etcd;

const PULL_FAILURES: [&str; 5] = [
    "ErrImagePull",
    "ImagePullBackOff",
    "InvalidImageName",
    "RegistryUnavailable",
    "SignatureValidationFailed",
];

/// A trial that waiting alone will not bring to a good end.
pub struct Setback {
    pub pod: String,
    pub lacks_image: bool,
    pub why: String,
}

/// Of the trial that this plan needs.
pub fn setback(namespace: Namespace, plan: &[Component]) -> Option<Setback> {
    let name = untried(namespace, plan)?.trial_name();
    let pod: Live<Pod> = namespace.get(&kinds::POD.named(&name))?;
    let has_failed = pod.status.phase == PodPhase::Failed && !is_void(&pod);
    let is_unschedulable = pod
        .condition("PodScheduled")
        .is_some_and(|one| one.is_false());
    let lacks_image = lacks_image(&pod);
    (has_failed || is_unschedulable || lacks_image).then(|| Setback {
        pod: name,
        lacks_image,
        why: state(&pod),
    })
}

/// Whether the kubelet cannot get etcd's image for this pod.
pub fn lacks_image(pod: &Live<Pod>) -> bool {
    let etcd = pod.status.container(etcd::NAME.0);
    let waiting = etcd.and_then(|etcd| etcd.state.waiting.as_ref());
    waiting.is_some_and(|waiting| PULL_FAILURES.contains(&&*waiting.reason))
}

/// Holds etcd back until its change has passed. It returns the verdict on one that has failed.
///
/// The pod `spared` is another plan's trial, which stays.
pub async fn hold_until_passed(
    report: &Report<'_>,
    plan: &mut [Component],
    spared: Option<&str>,
) -> anyhow::Result<Option<Finding>> {
    let namespace = report.namespace;
    let wanted = untried(namespace, plan);
    let name = wanted.as_ref().map(PodSpec::trial_name);
    for pod in pods::of_trials(namespace) {
        if ![name.as_deref(), spared].contains(&Some(pod.name())) || is_void(&pod) {
            namespace.delete(&pod).await?;
        }
    }
    let Some((spec, name)) = wanted.zip(name) else {
        return Ok(None);
    };
    let pod: Live<Pod> = match namespace.get(&kinds::POD.named(&name)) {
        Some(pod) => pod,
        None => {
            let owned = Patch::new().owners(&[report.object.as_controller()]);
            let pod = Manifest::with_spec(kinds::POD, &name, &spec.into_trial());
            namespace
                .create(pod.label(COMPONENT_LABEL, NAME).set(owned))
                .await?
        }
    };
    if pod.status.phase == PodPhase::Succeeded {
        return Ok(None);
    }
    let (has_failed, state) = (pod.status.phase == PodPhase::Failed, state(&pod));
    let awaited = format!("the trial of etcd's new image and flags in pod {name}: {state}");
    plan.iter_mut()
        .filter(|one| one.name == etcd::NAME)
        .for_each(|one| one.wait_for(&awaited));
    let verdict = format!(
        "etcd runs on as it was, after {awaited}; its log says why; correct the annotation hostplane.dev/etcd-flags or the image, or delete the pod to try again"
    );
    Ok(has_failed.then(|| Finding::new(false, "EtcdTrialFailed", verdict)))
}

/// One that was evicted has proven nothing.
fn is_void(pod: &Live<Pod>) -> bool {
    pod.status.phase == PodPhase::Failed && pod.status.reason.is_some()
}

/// Of a trial that has not succeeded.
fn state(pod: &Live<Pod>) -> String {
    let etcd = pod.status.container_statuses.first();
    let end = etcd.and_then(|etcd| etcd.state.terminated.as_ref());
    match (pod.status.phase, end.map(|end| end.exit_code)) {
        (PodPhase::Failed, Some(WRONG_VERSION)) => {
            "its version cannot take over the members' data".into()
        }
        (PodPhase::Failed, Some(DOES_NOT_START)) => "etcd does not start with them".into(),
        (PodPhase::Failed, _) => Rollout::trouble_of(pod).unwrap_or_default(),
        _ => Rollout::trouble_of(pod).unwrap_or("it has not ended".into()),
    }
}

/// The planned pod, if it is another than the present one, and a member serves that it could take down.
fn untried(namespace: Namespace, plan: &[Component]) -> Option<PodSpec> {
    let planned = pin::workloads(plan).find(|workload| workload.id.kind == kinds::STATEFUL_SET)?;
    let present = namespace
        .get::<Members>(&planned.id)?
        .into_view()
        .into_pod();
    let wanted = planned.view::<Members>().into_pod();
    let is_at_stake = planned.view::<Scale>().spec.replicas > 0
        && pods::of(namespace, etcd::NAME).any(|pod| pods::is_ready(&pod));
    (wanted.on_trial() != present.on_trial() && is_at_stake).then_some(wanted)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Observed;
    use crate::tests::{planned, settings};

    #[test]
    fn a_trial_keeps_its_name_and_its_pod() {
        let plan = planned(&settings(), &Observed::default());
        let spec = pin::workloads(&plan)
            .next()
            .unwrap()
            .view::<Members>()
            .into_pod();
        let name = spec.trial_name();
        let pod = hostplane_runtime::yaml::to_string(&spec.into_trial()).unwrap();
        insta::assert_snapshot!("trial", format!("# {name}\n{pod}"));
    }
}
