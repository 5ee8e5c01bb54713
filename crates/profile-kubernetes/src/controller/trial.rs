//! A new image or new flags for etcd run in a pod of their own first, since a wrong one would take a member down.

use hostplane_api::member::{DOES_NOT_START, WRONG_VERSION};
use hostplane_api::views::{Pod, PodPhase};
use hostplane_engine::conditions::Finding;
use hostplane_engine::object::Fields;
use hostplane_engine::{Component, Live, Manifest, Namespace, Patch, Rollout, hash, kinds};
use serde_json::{Value, json};

use super::pin;
use crate::components::etcd;
use crate::workload::{COMPONENT_LABEL, DATA_VOLUME};
use hostplane_control_plane::controller::pods;
use hostplane_control_plane::controller::report::Report;
use hostplane_control_plane::names::ETCD_TRIAL as NAME;

/// Holds etcd back until its change has passed. It returns the verdict on one that has failed.
pub async fn hold_until_passed(
    report: &Report<'_>,
    plan: &mut [Component],
) -> anyhow::Result<Option<Finding>> {
    let namespace = report.namespace;
    let wanted = untried(namespace, plan);
    let name = wanted
        .as_ref()
        .map(|spec| format!("{NAME}-{}", hash::of_text(on_trial(spec).to_string())));
    for pod in pods::of_trials(namespace) {
        // One that was evicted has proven nothing.
        let is_void = pod.status.phase == PodPhase::Failed && pod.status.reason.is_some();
        if name.as_deref() != Some(pod.name()) || is_void {
            namespace.delete_typed(&pod).await?;
        }
    }
    let Some((spec, name)) = wanted.zip(name) else {
        return Ok(None);
    };
    let pod: Live<Pod> = match namespace.get_typed(&kinds::POD.named(&name)) {
        Some(pod) => pod,
        None => {
            let owned = Patch::new().owners(&[report.object.as_controller()]);
            let pod = Manifest::with_spec(kinds::POD, &name, &without_data(spec));
            namespace
                .create_typed(pod.label(COMPONENT_LABEL, NAME).set(owned))
                .await?
        }
    };
    let etcd = pod.status.container_statuses.first();
    let end = etcd.and_then(|etcd| etcd.state.terminated.as_ref());
    let has_failed = pod.status.phase == PodPhase::Failed;
    let state = match (pod.status.phase, end.map(|end| end.exit_code)) {
        (PodPhase::Succeeded, _) => return Ok(None),
        (PodPhase::Failed, Some(WRONG_VERSION)) => {
            "its version is older than the members', or skips one".into()
        }
        (PodPhase::Failed, Some(DOES_NOT_START)) => "etcd does not start with them".into(),
        (PodPhase::Failed, _) => Rollout::trouble_of(&pod).unwrap_or_default(),
        _ => Rollout::trouble_of(&pod).unwrap_or("it has not ended".into()),
    };
    let awaited = format!("the trial of etcd's new image and flags in pod {name}: {state}");
    plan.iter_mut()
        .filter(|one| one.name == etcd::NAME)
        .for_each(|one| one.wait_for(&awaited));
    let verdict = format!(
        "etcd runs on as it was, after {awaited}; its log says why; correct the annotation hostplane.dev/etcd-flags or the image, or delete the pod to try again"
    );
    Ok(has_failed.then(|| Finding::new(false, "EtcdTrialFailed", verdict)))
}

/// The planned pod, if it is another than the present one, and a member serves that it could take down.
fn untried(namespace: Namespace, plan: &[Component]) -> Option<Value> {
    let planned = pin::workloads(plan).find(|workload| workload.id.kind == kinds::STATEFUL_SET)?;
    let (live, spec) = (
        namespace.get(&planned.id)?,
        &planned.body["spec"]["template"]["spec"],
    );
    let differs = on_trial(spec) != on_trial(&live["spec"]["template"]["spec"]);
    let is_at_stake = planned.body["spec"]["replicas"] != 0
        && pods::of(namespace, etcd::NAME).any(|pod| pods::is_ready(&pod));
    (differs && is_at_stake).then(|| spec.clone())
}

/// What a user can get wrong.
fn on_trial(spec: &Value) -> Value {
    let (etcd, launcher) = (&spec["containers"][0], &spec["initContainers"][0]);
    json!([
        etcd["image"],
        etcd["args"],
        launcher["image"],
        spec["nodeSelector"],
        spec["priorityClassName"]
    ])
}

/// The member's pod with an empty volume, which ends with its verdict.
fn without_data(mut spec: Value) -> Value {
    let mut etcd = spec["containers"][0].take();
    let job = |word: &Value| {
        if word == "run" {
            "try".into()
        } else {
            word.clone()
        }
    };
    etcd["command"] = etcd["command"].items().iter().map(job).collect();
    etcd["env"] = json!([{ "name": "POD_NAME", "value": format!("{}-0", etcd::NAME) }]);
    etcd["resources"] = spec["initContainers"][0]["resources"].clone();
    for field in ["ports", "startupProbe", "livenessProbe", "readinessProbe"] {
        etcd[field] = Value::Null;
    }
    spec["containers"] = json!([etcd]);
    spec["volumes"] = [
        spec["volumes"].items(),
        &[json!({ "name": DATA_VOLUME, "emptyDir": {} })],
    ]
    .concat()
    .into();
    spec["affinity"]["podAntiAffinity"] = Value::Null;
    spec["restartPolicy"] = "Never".into();
    spec["terminationGracePeriodSeconds"] = 1.into();
    hostplane_api::without_nulls(spec)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Observed;
    use crate::tests::{planned, settings};

    #[test]
    fn a_trial_keeps_its_name_and_its_pod() {
        let plan = planned(&settings(), &Observed::default());
        let etcd = pin::workloads(&plan).next().unwrap();
        let spec = etcd.body["spec"]["template"]["spec"].clone();
        let name = format!("{NAME}-{}", hash::of_text(on_trial(&spec).to_string()));
        let pod = hostplane_runtime::yaml::to_string(&without_data(spec)).unwrap();
        insta::assert_snapshot!("trial", format!("# {name}\n{pod}"));
    }
}
