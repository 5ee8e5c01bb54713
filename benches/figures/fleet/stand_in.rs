//! What kubelets, Kubernetes' controllers and the ignition servers would report. No container runs.

use std::path::PathBuf;

use futures::StreamExt;
use hostplane_api::AS_EXPECTED;
use hostplane_api::hosted_cluster::control_plane_namespace;
use hostplane_api::node_pool::USER_DATA;
use hostplane_api::workers::token;
use hostplane_engine::object::Fields;
use hostplane_engine::{Kind, hash, kinds};
use kube::api::{DeleteParams, DynamicObject, Patch, PatchParams};
use kube::runtime::{WatchStreamExt, watcher};
use serde_json::{Value, json};

use crate::support::hosted::ready_status;

/// Each workload gets its pods and is reported as rolled out, and each pool's payload as generated, as soon as it is written.
pub async fn run(kubeconfig: PathBuf, kind: &'static Kind) -> anyhow::Result<()> {
    let client = hostplane_runtime::kube_client::from_file(&kubeconfig, "bench").await?;
    let api = |kind: &Kind, namespace: &str| {
        kube::Api::<DynamicObject>::namespaced_with(
            client.clone(),
            namespace,
            &hostplane_engine::api_resource(kind),
        )
    };
    let answer = async |object: Value| {
        let (namespace, name, plainly) =
            (object.namespace(), object.name(), PatchParams::default());
        if let Some(user_data) = object.annotation(USER_DATA)
            && object
                .condition("ValidGeneratedPayload")
                .is_some_and(|payload| payload["status"] == "Unknown")
        {
            let patch = Patch::Merge(json!({ "stringData": { token::REASON: AS_EXPECTED } }));
            let secrets = api(kinds::SECRET, &control_plane_namespace(namespace, name));
            secrets
                .patch(&user_data.replace("user-data-", "token-"), &plainly, &patch)
                .await
                .unwrap();
        } else if let Some(status) = ready_status(&object).filter(|_| kind != kinds::NODE_POOL) {
            let pods = api(kinds::POD, namespace);
            for ordinal in 0..object["spec"]["replicas"].count() {
                let (pod, status) = pod_of(kind, &object, ordinal);
                let _ = pods
                    .delete(pod.name(), &DeleteParams::default().grace_period(0))
                    .await;
                let created = serde_json::from_value(pod.clone()).unwrap();
                pods.create(&Default::default(), &created).await.unwrap();
                let patch = Patch::Merge(json!({ "status": status }));
                pods.patch_status(pod.name(), &plainly, &patch)
                    .await
                    .unwrap();
            }
            let patch = Patch::Merge(json!({ "status": status }));
            api(kind, namespace)
                .patch_status(name, &plainly, &patch)
                .await
                .unwrap();
        }
    };
    let all =
        kube::Api::<DynamicObject>::all_with(client.clone(), &hostplane_engine::api_resource(kind));
    let changes = watcher(all, watcher::Config::default())
        .default_backoff()
        .applied_objects();
    changes
        .for_each_concurrent(4, |object| answer(json!(object.ok())))
        .await;
    Ok(())
}

/// A ready pod of the workload's template, and a status as long as a kubelet's.
fn pod_of(kind: &Kind, workload: &Value, ordinal: u64) -> (Value, Value) {
    let (mut pod, random) = (workload["spec"]["template"].clone(), |text: &str| {
        let parts = (0..8).map(|part| hash::of_text(format!("{} {text} {part}", workload.uid())));
        String::from_iter(parts)[..64].to_owned()
    });
    pod["metadata"]["name"] = match kind {
        kinds::STATEFUL_SET => format!("{}-{ordinal}", workload.name()),
        _ => format!("{}-{}-{ordinal}", workload.name(), &random("")[..14]),
    }
    .into();
    pod["spec"]["nodeName"] = "node".into();
    // This API server has no priority classes, and nothing makes claims.
    pod["spec"]["priorityClassName"].take();
    if let Some(volumes) = pod["spec"]["volumes"].as_array_mut() {
        let claims = workload["spec"]["volumeClaimTemplates"].items().iter();
        volumes.extend(claims.map(|claim| json!({ "name": claim.name(), "emptyDir": {} })));
    }
    let now = &workload["metadata"]["creationTimestamp"];
    let statuses = |field: &str, state: Value| {
        Vec::from_iter(pod["spec"][field].items().iter().map(|container| {
            let (name, image) = (container["name"].text(), container["image"].text());
            let mounts = container["volumeMounts"].items().iter().map(|mount| {
                json!({ "name": mount["name"], "mountPath": mount["mountPath"], "readOnly": mount["readOnly"] })
            });
            json!({
                "name": name, "image": image, "imageID": format!("{image}@sha256:{}", "0123456789abcdef".repeat(4)),
                "containerID": format!("containerd://{}", random(name)), "ready": true, "restartCount": 0, "state": state,
                "resources": container["resources"], "allocatedResources": container["resources"]["requests"],
                "volumeMounts": Vec::from_iter(mounts),
            })
        }))
    };
    let conditions = [
        "PodReadyToStartContainers",
        "Initialized",
        "Ready",
        "ContainersReady",
        "PodScheduled",
    ];
    let status = json!({
        "phase": "Running", "startTime": now, "hostIP": "192.0.2.1", "podIP": "192.0.2.2",
        "conditions": conditions.map(|name| json!({ "type": name, "status": "True", "lastTransitionTime": now })),
        "containerStatuses": statuses("containers", json!({ "running": { "startedAt": now } })),
        "initContainerStatuses": statuses("initContainers", json!({ "terminated": { "exitCode": 0, "reason": "Completed" } })),
    });
    (pod, status)
}
