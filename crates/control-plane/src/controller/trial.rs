//! A new image or new flags for etcd run in a pod of their own first, since a wrong one would take a member down.

use anyhow::Context;
use hostplane_api::member::{DOES_NOT_START, WRONG_VERSION};
use hostplane_engine::conditions::Finding;
use hostplane_engine::object::{Fields, controller_reference};
use hostplane_engine::{Component, Namespace, Rollout, hash, kinds, patch};
use serde_json::{Value, json};

use super::report::Report;
use super::{pin, pods};
use crate::components::etcd;
use crate::workload::{COMPONENT_LABEL, DATA_VOLUME};

/// The start of its pods' names, and their component.
pub const NAME: &str = "etcd-trial";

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
    for pod in self::pods(namespace) {
        // One that was evicted has proven nothing.
        let is_void = pod["status"]["phase"] == "Failed" && pod["status"]["reason"].is_string();
        if name.as_deref() != Some(pod.name()) || is_void {
            patch::delete(namespace, kinds::POD, &pod).await?;
        }
    }
    let Some((spec, name)) = wanted.zip(name) else {
        return Ok(None);
    };
    let pod = match namespace.get(&kinds::POD.named(&name)) {
        Some(pod) => pod,
        None => {
            let owners = [controller_reference(kinds::CONTROL_PLANE, &report.object)];
            let metadata = json!({ "name": name, "labels": { COMPONENT_LABEL: NAME }, "ownerReferences": owners });
            let pod = json!({ "metadata": metadata, "spec": without_data(spec) });
            namespace
                .create(kinds::POD, pod)
                .await
                .with_context(|| format!("cannot create Pod {name}"))?
        }
    };
    let exit_code = &pod["status"]["containerStatuses"][0]["state"]["terminated"]["exitCode"];
    let (state, has_failed) = match (
        pod["status"]["phase"].text(),
        exit_code.as_i64().and_then(|code| code.try_into().ok()),
    ) {
        ("Succeeded", _) => return Ok(None),
        ("Failed", Some(WRONG_VERSION)) => (
            "its version is older than the members', or skips one".into(),
            true,
        ),
        ("Failed", Some(DOES_NOT_START)) => ("etcd does not start with them".into(), true),
        ("Failed", _) => (Rollout::trouble_of(&pod).unwrap_or_default(), true),
        _ => (
            Rollout::trouble_of(&pod).unwrap_or("it has not ended".into()),
            false,
        ),
    };
    let awaited = format!("the trial of etcd's new image and flags in pod {name}: {state}");
    plan.iter_mut()
        .filter(|one| one.name == etcd::NAME)
        .for_each(|one| one.waits_for = Some(awaited.clone()));
    let verdict = format!(
        "etcd runs on as it was, after {awaited}; its log says why; correct the annotation hostplane.dev/etcd-flags or the image, or delete the pod to try again"
    );
    Ok(has_failed.then(|| Finding::new(false, "EtcdTrialFailed", verdict)))
}

pub fn pods(namespace: Namespace) -> impl Iterator<Item = Value> {
    let names = namespace
        .names(kinds::POD)
        .into_iter()
        .filter(|name| name.starts_with(NAME));
    names
        .filter_map(move |name| namespace.get(&kinds::POD.named(name)))
        .filter(|pod| pod.label(COMPONENT_LABEL) == Some(NAME))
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
