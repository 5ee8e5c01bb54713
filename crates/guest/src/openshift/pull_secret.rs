//! The credentials with which kubelets pull: the cluster's, and those that the guest's administrator adds.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, bail};
use hostplane_api::{PULL_SECRET_ENTRY as ENTRY, hypershift};
use hostplane_engine::{
    Cluster, Component, ComponentName, Data, Live, Manifest, Namespace, Pass, Patch, Reconciler,
    Subject, Watch, hash, to_json,
};
use hostplane_objects::{Container, Pod, Volume, Workload};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::context::{Context, Permit};
use crate::controller::{GuestController, OwnCache, whole_guest};
use crate::kinds;
use crate::names::SYSTEM_NAMESPACE;

const OF_CLUSTER: &str = "pull-secret";
const ADDITIONAL: &str = "additional-pull-secret";
const ORIGINAL: &str = "original-pull-secret";
const MERGED: &str = "global-pull-secret";
const SYNCER: &str = "global-pull-secret-syncer";

/// A Docker configuration. Each registry's credentials are passed on unread.
#[derive(Deserialize, Serialize)]
struct Credentials {
    auths: Map<String, Value>,
}

#[derive(Serialize)]
struct SecretType<'a> {
    #[serde(rename = "type")]
    name: &'a str,
}

fn entry(secret: &Live) -> Option<Vec<u8>> {
    secret.entry(ENTRY).filter(|bytes| !bytes.is_empty())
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

    fn affected_from_outside(_: &Context, changed: &Live) -> Vec<Subject> {
        whole_guest(changed.kind() == kinds::CONTROL_PLANE || changed.name() == OF_CLUSTER)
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

    fn affected(&self, _: &Cluster, changed: &Live) -> Vec<Subject> {
        whole_guest([ADDITIONAL, ORIGINAL, MERGED, SYNCER].contains(&changed.name()))
    }

    async fn reconcile(&self, guest: &Cluster, _: &Subject) -> anyhow::Result<Option<Duration>> {
        if let Permit::Withheld(until) = self.0.permit() {
            return Ok(until);
        }
        let outcome = self.converge(guest.namespace(SYSTEM_NAMESPACE)).await;
        self.0
            .status
            .report_outcome(Self::NAME, outcome)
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
            .filter(|secret: &Live| !secret.data().is_empty());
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
            report_drift: self.0.report_drift,
            ..Pass::new(system, None)
        };
        if let Some(failure) = pass.run(&[component]).await.failures().next() {
            bail!("{failure}");
        }
        if let Some(live) = live.filter(|_| merged.is_none()) {
            system.delete(&live).await?;
        }
        fault
    }
}

fn auths(bytes: &[u8]) -> Option<Map<String, Value>> {
    Some(serde_json::from_slice::<Credentials>(bytes).ok()?.auths)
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
    Ok(to_json(&Credentials { auths: added }).to_string().into())
}

fn secret(name: &str, secret_type: &str, content: &[u8]) -> Manifest {
    Manifest::with_data(
        kinds::SECRET,
        name,
        &Data::from([(ENTRY.into(), content.into())]),
    )
    .set(Patch::of(&SecretType { name: secret_type }))
    .unmarked()
}

/// Its pods restart when `content` changes.
fn syncer(image: &str, content: &[u8], is_merged: bool) -> Manifest {
    let of_node = [
        ("kubelet-config", "/var/lib/kubelet"),
        ("dbus", "/var/run/dbus"),
    ];
    let container = Container::new(SYNCER, image)
        .pull_if_not_present()
        .command("/usr/bin/control-plane-operator")
        .args("sync-global-pullsecret")
        .requests("5m", "35Mi")
        .privileged()
        .log_as_termination_message()
        .with(of_node, |container, (name, path)| {
            container.mount(Volume::host_path(name, path, "Directory"), path)
        })
        .mount_read_only(Volume::secret(ORIGINAL), &format!("/etc/{ORIGINAL}"))
        .when(is_merged, |container| {
            container.mount_read_only(Volume::secret(MERGED).optional(), &format!("/etc/{MERGED}"))
        });
    let pod = Pod::new(container)
        .label(
            hypershift!("globalps-config-hash"),
            &hash::of_listing(content),
        )
        .token(false)
        .dns_policy("Default")
        .on_nodes_with(hypershift!("nodepool-globalps-enabled"), "true")
        .priority_class("openshift-user-critical")
        .tolerate_all();
    Workload::daemon_set(SYNCER, pod)
        .select("name", SYNCER)
        .finish()
        .unmarked()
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
