//! The credentials with which kubelets pull: the cluster's, and those that the guest's administrator adds.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, bail};
use hostplane_api::hypershift;
use hostplane_engine::object::{self, Fields};
use hostplane_engine::{
    Cluster, Component, ComponentName, Data, Kind, Manifest, Namespace, Pass, Reconciler, Subject,
    Watch, conditions, hash, patch,
};
use serde_json::{Map, Value, json};

use super::kinds;
use crate::context::{Context, Permit};
use crate::controllers::{GuestController, OwnCache, whole_guest};
use crate::resources::SYSTEM_NAMESPACE;

const ENTRY: &str = ".dockerconfigjson";
const OF_CLUSTER: &str = "pull-secret";
const ADDITIONAL: &str = "additional-pull-secret";
const ORIGINAL: &str = "original-pull-secret";
const MERGED: &str = "global-pull-secret";
const SYNCER: &str = "global-pull-secret-syncer";

fn entry(secret: &Value) -> Option<Vec<u8>> {
    object::data(kinds::SECRET, secret)
        .remove(ENTRY)
        .filter(|bytes| !bytes.is_empty())
}

pub fn of_cluster(context: &Context) -> anyhow::Result<Vec<u8>> {
    let secret = context.home().get(&kinds::SECRET.named(OF_CLUSTER));
    secret
        .as_ref()
        .and_then(entry)
        .with_context(|| format!("the control plane has no Secret {OF_CLUSTER} with {ENTRY}"))
}

pub struct GlobalPullSecret(Arc<Context>);

impl GuestController for GlobalPullSecret {
    fn new(context: Arc<Context>) -> Self {
        Self(context)
    }

    fn affected_from_outside(_: &Context, kind: &'static Kind, object: &Value) -> Vec<Subject> {
        whole_guest(kind == kinds::CONTROL_PLANE || object.name() == OF_CLUSTER)
    }

    fn own_cache(context: &Context) -> Option<OwnCache> {
        Some(OwnCache {
            cluster: context.guest.afresh(),
            only_namespace: Some(SYSTEM_NAMESPACE.into()),
        })
    }
}

impl Reconciler for GlobalPullSecret {
    const NAME: &'static str = "globalps";

    fn watches(&self) -> Vec<Watch> {
        [kinds::SECRET, kinds::DAEMON_SET].map(Watch::all).into()
    }

    fn affected(&self, _: &Cluster, changed: &hostplane_engine::Live) -> Vec<Subject> {
        let object = changed.json();
        whole_guest([ADDITIONAL, ORIGINAL, MERGED, SYNCER].contains(&object.name()))
    }

    async fn reconcile(&self, guest: &Cluster, _: &Subject) -> anyhow::Result<Option<Duration>> {
        if let Permit::Withheld(until) = self.0.permit() {
            return Ok(until);
        }
        let outcome = self.converge(guest.namespace(SYSTEM_NAMESPACE)).await;
        self.0
            .board
            .post_outcome(Self::NAME, outcome)
            .map(|()| None)
    }
}

impl GlobalPullSecret {
    async fn converge(&self, system: Namespace<'_>) -> anyhow::Result<()> {
        let image = self
            .0
            .openshift
            .own_image
            .as_ref()
            .context("HOSTED_CLUSTER_CONFIG_OPERATOR_IMAGE is not set")?;
        let original = of_cluster(&self.0)?;
        let live = system.get(&kinds::SECRET.named(MERGED));
        let additional = system
            .get(&kinds::SECRET.named(ADDITIONAL))
            .filter(|secret| !secret["data"].is_null());
        let (added, fault) = match additional
            .map(|secret| registries(ADDITIONAL, entry(&secret)))
            .transpose()
        {
            Ok(added) => (added, Ok(())),
            // A slip takes no credentials from the Nodes, and does not keep new ones of the cluster from them.
            Err(error) => (
                live.as_ref()
                    .and_then(|live| registries(MERGED, entry(live)).ok()),
                Err(error),
            ),
        };
        let merged = added.map(|added| merge(&original, added)).transpose()?;

        let mut component = Component::new(ComponentName(SYNCER));
        component.add(secret(ORIGINAL, "Opaque", &original));
        if let Some(merged) = &merged {
            component.add(secret(MERGED, "kubernetes.io/dockerconfigjson", merged));
        }
        component.add(syncer(
            image,
            merged.as_ref().unwrap_or(&original),
            merged.is_some(),
        ));
        let pass = Pass {
            namespace: system,
            owner: None,
            established_keys: &BTreeSet::new(),
            report_drift: self.0.report_drift,
            now: conditions::now(),
        };
        if let Some(failure) = pass.run(&[component]).await.failures().next() {
            bail!("{failure}");
        }
        if let Some(live) = live.filter(|_| merged.is_none()) {
            patch::delete(system, kinds::SECRET, &live).await?;
        }
        fault
    }
}

fn auths(bytes: &[u8]) -> Option<Map<String, Value>> {
    serde_json::from_slice::<Value>(bytes).ok()?["auths"]
        .as_object()
        .cloned()
}

/// The error quotes nothing of the Secret.
fn registries(name: &str, bytes: Option<Vec<u8>>) -> anyhow::Result<Map<String, Value>> {
    let found = bytes.and_then(|bytes| auths(&bytes));
    let found = found.filter(|auths| !auths.is_empty() && auths.values().all(Value::is_object));
    found.with_context(|| {
        format!("Secret {SYSTEM_NAMESPACE}/{name}: {ENTRY} is not JSON with registries under auths")
    })
}

/// The cluster's own credentials win, so that its release can always be pulled.
fn merge(original: &[u8], mut added: Map<String, Value>) -> anyhow::Result<Vec<u8>> {
    added.extend(
        auths(original)
            .with_context(|| format!("Secret {OF_CLUSTER}: {ENTRY} is not JSON with auths"))?,
    );
    Ok(json!({ "auths": added }).to_string().into())
}

fn secret(name: &str, kind: &str, content: &[u8]) -> Manifest {
    let data = object::encode_data(kinds::SECRET, &Data::from([(ENTRY.into(), content.into())]));
    Manifest::new(kinds::SECRET, name, json!({ "type": kind, "data": data })).unmarked()
}

/// Its pods restart when `content` changes.
fn syncer(image: &str, content: &[u8], is_merged: bool) -> Manifest {
    let (mut volumes, mut mounts) = (Vec::new(), Vec::new());
    for (name, path) in [
        ("kubelet-config", "/var/lib/kubelet"),
        ("dbus", "/var/run/dbus"),
    ] {
        volumes.push(json!({ "name": name, "hostPath": { "path": path, "type": "Directory" } }));
        mounts.push(json!({ "name": name, "mountPath": path }));
    }
    for name in [ORIGINAL].into_iter().chain(is_merged.then_some(MERGED)) {
        let source = json!({ "secretName": name, "optional": (name == MERGED).then_some(true) });
        volumes.push(json!({ "name": name, "secret": hostplane_api::without_nulls(source) }));
        mounts.push(json!({ "name": name, "mountPath": format!("/etc/{name}"), "readOnly": true }));
    }
    let container = json!({
        "name": SYNCER,
        "image": image,
        "imagePullPolicy": "IfNotPresent",
        "command": ["/usr/bin/control-plane-operator"],
        "args": ["sync-global-pullsecret"],
        "resources": { "requests": { "cpu": "5m", "memory": "35Mi" } },
        "securityContext": { "privileged": true },
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "volumeMounts": mounts,
    });
    let pod = json!({
        "automountServiceAccountToken": false,
        "containers": [container],
        "dnsPolicy": "Default",
        "nodeSelector": { hypershift!("nodepool-globalps-enabled"): "true" },
        "priorityClassName": "openshift-user-critical",
        "tolerations": [{ "operator": "Exists" }],
        "volumes": volumes,
    });
    let labels =
        json!({ "name": SYNCER, hypershift!("globalps-config-hash"): hash::of_listing(content) });
    let template = json!({ "metadata": { "labels": labels }, "spec": pod });
    let spec = json!({ "selector": { "matchLabels": { "name": SYNCER } }, "template": template });
    Manifest::new(kinds::DAEMON_SET, SYNCER, json!({ "spec": spec })).unmarked()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{assert_snapshot, manifest_line};

    #[test]
    fn the_syncer_mounts_the_merged_secret_only_if_there_is_one() {
        let objects = [
            secret(ORIGINAL, "Opaque", b"{}"),
            syncer("i.test/own", b"{}", false),
            syncer("i.test/own", b"{ }", true),
        ];
        assert_snapshot(
            "pull-secret",
            &objects.each_ref().map(manifest_line).concat(),
        );
    }
}
