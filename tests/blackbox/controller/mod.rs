//! `run` against a real kube-apiserver. No kubelet runs here; `local` has the tests on real pods.

mod bad_input;
mod drift;
mod keys;
mod kms;
mod kubeadm;
mod lifecycle;
mod moves;
mod process;
mod programs;
mod publishing;
mod settings;
mod status;
mod upkeep;
mod versions;

use serde_json::{Value, json};

pub fn unmanaged_etcd(endpoint: &str) -> Value {
    let unmanaged =
        json!({ "endpoint": endpoint, "tls": { "clientSecret": { "name": "external-etcd" } } });
    json!({ "spec": { "etcd": { "managementType": "Unmanaged", "managed": null, "unmanaged": unmanaged } } })
}

fn highly_available() -> Value {
    json!({ "spec": { "controllerAvailabilityPolicy": "HighlyAvailable" } })
}
