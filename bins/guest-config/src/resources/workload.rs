//! What the add-ons' pods have in common.

use hostplane_engine::{Manifest, Mount, ObjectId, kinds};
use serde_json::{Value, json};

use crate::context::MANAGED;

/// The label by which network plug-ins and their policies know system pods.
pub const APP_LABEL: &str = "k8s-app";
const USER: u32 = 65532;

pub fn selector(app: &str) -> Value {
    json!({ "matchLabels": { APP_LABEL: app } })
}

/// The part of a workload that holds the pod.
pub fn around(app: &str, mut pod: Value) -> Value {
    pod["nodeSelector"] = json!({ "kubernetes.io/os": "linux" });
    pod["enableServiceLinks"] = false.into();
    // None of them can depend on the cluster's own DNS.
    pod["dnsPolicy"] = "Default".into();
    let template =
        json!({ "metadata": { "labels": { APP_LABEL: app, MANAGED: "true" } }, "spec": pod });
    json!({
        "metadata": { "labels": { APP_LABEL: app } },
        "spec": { "selector": selector(app), "template": template },
    })
}

/// A pod on every node, which runs before there is a pod network.
pub fn on_every_node(name: &str, mut pod: Value, mounts: Vec<Mount>) -> Manifest {
    pod["hostNetwork"] = true.into();
    pod["priorityClassName"] = "system-node-critical".into();
    pod["tolerations"] = json!([{ "operator": "Exists" }]);
    let mut body = around(name, pod);
    body["spec"]["updateStrategy"] =
        json!({ "type": "RollingUpdate", "rollingUpdate": { "maxUnavailable": "10%" } });
    Manifest {
        mounts,
        ..Manifest::new(kinds::DAEMON_SET, name, body)
    }
}

pub fn unprivileged() -> Value {
    json!({
        "runAsNonRoot": true,
        "runAsUser": USER,
        "runAsGroup": USER,
        "allowPrivilegeEscalation": false,
        "readOnlyRootFilesystem": true,
        "capabilities": { "drop": ["ALL"] },
        "seccompProfile": { "type": "RuntimeDefault" },
    })
}

/// Named as its source.
pub fn volume(source: &ObjectId) -> Value {
    match source.kind == kinds::SECRET {
        true => json!({ "name": source.name, "secret": { "secretName": source.name } }),
        false => json!({ "name": source.name, "configMap": { "name": source.name } }),
    }
}

pub fn mounted(volume: &str, folder: &str) -> Value {
    json!({ "name": volume, "mountPath": folder, "readOnly": true })
}

pub fn probe(port: u16, path: &str, period_seconds: u32) -> Value {
    json!({ "httpGet": { "port": port, "path": path }, "periodSeconds": period_seconds, "timeoutSeconds": 5 })
}

pub fn requests(cpu: &str, memory: &str) -> Value {
    json!({ "requests": { "cpu": cpu, "memory": memory } })
}
