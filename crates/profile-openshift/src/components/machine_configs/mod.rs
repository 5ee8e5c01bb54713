//! The ConfigMaps from which every worker's Ignition payload is made.

mod go_yaml;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use anyhow::Context;
use hostplane_api::{hypershift, without_nulls};
use hostplane_control_plane::certificates::{CA, KUBELET_BUNDLE, ROOT};
use hostplane_engine::{ComponentName, ObjectId, kinds};
use hostplane_runtime::yaml;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::component::{Parts, Planned, Prerequisite};
use crate::config::Config;
use crate::global_config::{self, ROLE_LABEL};
use crate::objects::config_map;
use crate::pki;

pub const SERVER: ComponentName = ComponentName("machine-config-server");
const MIRRORS: &str = "ignition-config-40-image-content-source";
const API_VERSION: &str = "machineconfiguration.openshift.io/v1";

/// Without the ignition server, any ConfigMaps of these names are the user's.
pub const PREREQUISITES: [Prerequisite; 2] = [
    Prerequisite {
        name: ComponentName("core-ignition"),
        needs: &[],
        plan: core,
    },
    Prerequisite {
        name: SERVER,
        needs: &[pki::NAME],
        plan: server,
    },
];

/// NodePools hash these texts, so one changed byte replaces every node. A new one is what HyperShift
/// would write, and [`crate::spelling`] keeps one that exists.
fn core(config: &Config, parts: &mut Parts) -> Planned {
    if !config.has_ignition_server() {
        return Ok(());
    }
    let key = config
        .spec
        .ssh_key
        .get()
        .map(|secret| config.live.text(&kinds::SECRET.named(secret), "id_rsa.pub"));
    let key = key.transpose().context("spec.sshKey")?;
    let keys = key.filter(|key| !key.is_empty()).map(|key| [key]);
    let ssh = without_nulls(json!({
        "ignition": { "version": "3.2.0" },
        "passwd": { "users": [{ "name": "core", "sshAuthorizedKeys": keys }] },
    }));
    let documents = [
        (
            "ignition-config-fips",
            machine_config("30-fips", Value::Null, config.spec.fips == Some(true)),
        ),
        (
            "ignition-config-worker-ssh",
            machine_config("99-worker-ssh", ssh, false),
        ),
    ];
    for (name, document) in documents
        .into_iter()
        .chain(global_config::mirror_set(config).map(|set| (MIRRORS, set)))
    {
        let object = config_map(name, &[("config", &go_yaml::to_string(&document)?)]).unmarked();
        parts.add(object.label(hypershift!("core-ignition-config"), "true"));
    }
    parts.unwanted.push(kinds::CONFIG_MAP.named(MIRRORS));
    Ok(())
}

/// With the unset fields that Go writes.
fn machine_config(name: &str, ignition: Value, fips: bool) -> Value {
    json!({
        "apiVersion": API_VERSION,
        "kind": "MachineConfig",
        "metadata": { "name": name, "labels": { ROLE_LABEL: "worker" } },
        "spec": {
            "config": ignition,
            "fips": fips,
            "baseOSExtensionsContainerImage": "",
            "extensions": null,
            "kernelArguments": null,
            "kernelType": "",
            "osImageURL": "",
        },
    })
}

/// The files that the release's machine-config programs start from.
fn server(config: &Config, parts: &mut Parts) -> Planned {
    if !config.has_ignition_server() {
        return Ok(());
    }
    let documents = [
        ("cluster-dns-02-config.yaml", global_config::dns(config)),
        (
            "cluster-infrastructure-02-config.yaml",
            global_config::infrastructure(config),
        ),
        (
            "cluster-network-02-config.yaml",
            global_config::network(config),
        ),
        ("cluster-proxy-01-config.yaml", global_config::proxy(config)),
        ("image-config.yaml", global_config::image(config)),
        ("install-config.yaml", global_config::install_config(config)),
        ("master.machineconfigpool.yaml", pool("master")),
        ("worker.machineconfigpool.yaml", pool("worker")),
    ];
    let mut files = vec![
        ("root-ca.crt", authorities(config, ROOT.id())?),
        ("signer-ca.crt", authorities(config, KUBELET_BUNDLE.id())?),
        (
            "configuration-hash",
            global_config::configuration_hash(&config.written_configuration()),
        ),
    ];
    for (name, document) in documents.into_iter().chain(users_bundle(config)) {
        files.push((name, yaml::to_string(&document)?));
    }
    let files: Vec<_> = files
        .iter()
        .map(|(name, text)| (*name, text.as_str()))
        .collect();
    parts.add(config_map(SERVER.0, &files).unmarked());
    Ok(())
}

fn authorities(config: &Config, id: ObjectId) -> anyhow::Result<String> {
    if !config.live.has(&id) {
        return Err(crate::component::waiting(&id));
    }
    config.live.text(&id, CA.certificate)
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Entries {
    data: Option<BTreeMap<String, String>>,
}

fn users_bundle(config: &Config) -> Option<(&'static str, Value)> {
    let id = kinds::CONFIG_MAP.named("trusted-ca-bundle-managed");
    let bundle = json!({
        "apiVersion": "v1",
        "kind": id.kind.name,
        "metadata": { "name": id.name, "namespace": config.namespace },
        "data": config.live.get::<Entries>(&id)?.into_view().data?,
    });
    Some(("user-ca-bundle-config.yaml", bundle))
}

/// While it bootstraps, the server hands out only the pool `master`, so that one holds the workers too.
fn pool(name: &str) -> Value {
    json!({
        "apiVersion": API_VERSION,
        "kind": "MachineConfigPool",
        "metadata": { "name": name, "labels": { "machineconfiguration.openshift.io/mco-built-in": "" } },
        "spec": {
            "machineConfigSelector": { "matchLabels": { ROLE_LABEL: "worker" } },
            "nodeSelector": { "matchLabels": { "node-role.kubernetes.io/worker": "" } },
            "paused": false,
        },
        "status": {
            "machineCount": 0,
            "updatedMachineCount": 0,
            "readyMachineCount": 0,
            "unavailableMachineCount": 0,
            "degradedMachineCount": 0,
        },
    })
}
