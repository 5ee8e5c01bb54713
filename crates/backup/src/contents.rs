//! The objects in a backup. A field may be added here, and never removed or renamed.

use std::collections::BTreeSet;

use anyhow::Context;
use hostplane_api::guest::MANIFESTS;
use hostplane_api::hosted_cluster::{CLUSTER, control_plane_namespace};
use hostplane_api::hypershift;
use hostplane_api::upkeep::{ENCRYPTION_CONFIG, ESTABLISHED_KEYS};
use hostplane_api::views::{ControlPlane, Service, ServiceType};
use hostplane_control_plane::annotations::kms;
use hostplane_engine::object::is_dns_name;
use hostplane_engine::{Kind, Live, Namespace, Subject, kinds};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::views::{NodePoolSpec, Spec};
use crate::{Identity, Saved};

/// The operator would make these again, but not as they were.
const FURTHER_KEYS: [&str; 2] = [ENCRYPTION_CONFIG, "kubeadmin-password"];
const KINDS: [&Kind; 2] = [kinds::SECRET, kinds::CONFIG_MAP];

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Contents {
    pub taken_at: Timestamp,
    /// The newest version of Kubernetes that may have written to this etcd.
    pub version: String,
    pub cluster: Saved,
    pub pools: Vec<Saved>,
    /// The Secrets and ConfigMaps that the cluster and its pools name.
    pub referenced: Vec<Saved>,
    /// From the control plane's namespace: its keys, and what the user has put there.
    pub keys: Vec<Saved>,
    /// Those with node ports, which kubeconfigs and workers hold.
    pub services: Vec<Saved>,
    /// Keys that the cluster had lost by then.
    #[serde(default)]
    pub missing_keys: Vec<String>,
    /// The HostedCluster's. A restored copy has another.
    #[serde(default)]
    pub uid: String,
}

impl Contents {
    /// Past the cache. While the cluster takes writes, use [`crate::take`], which sees that they fit the snapshot.
    pub async fn collect(home: Namespace<'_>, name: &str) -> anyhow::Result<Self> {
        let fetch = async |place: Namespace<'_>, kind: &'static Kind, name: &str| {
            let id = kind.named(name);
            place
                .fetch::<()>(&id)
                .await
                .with_context(|| format!("cannot read {id} in namespace {}", place.name))
        };
        let list = async |place: Namespace<'_>, kind: &'static Kind| {
            let all = place.fetch_all::<()>(kind).await;
            all.with_context(|| {
                format!(
                    "cannot list the {} of namespace {}",
                    kind.plural, place.name
                )
            })
        };
        let cluster = fetch(home, kinds::HOSTED_CLUSTER, name).await?;
        let cluster = cluster.with_context(|| {
            format!("HostedCluster {name} not found in namespace {}", home.name)
        })?;
        let inside = control_plane_namespace(home.name, name);
        let inside = home.cluster.namespace(&inside);
        let control_plane = fetch(inside, kinds::CONTROL_PLANE, name).await?;
        let control_plane = control_plane.filter(|object| {
            object.annotation(CLUSTER).and_then(Subject::parse) == Some(cluster.subject())
        });
        let control_plane =
            control_plane.with_context(|| format!("cluster {name} has no control plane"))?;
        let established = control_plane
            .annotation(ESTABLISHED_KEYS)
            .with_context(|| {
                format!("cluster {name} has never been available, so it has nothing to back up")
            })?;
        let mut unseen: BTreeSet<_> = established.split(',').collect();

        let mut pools = list(home, kinds::NODE_POOL).await?;
        pools.retain(|pool| pool.view::<Spec<NodePoolSpec>>().spec.cluster_name == name);
        let (mut referenced, mut keys) = (Vec::new(), Vec::new());
        for kind in KINDS {
            for name in named_by(&cluster, &pools) {
                referenced.extend(fetch(home, kind, &name).await?.as_ref().map(Saved::of));
            }
            for object in list(inside, kind).await? {
                let is_key = kind == kinds::SECRET
                    && (unseen.remove(object.name()) || FURTHER_KEYS.contains(&object.name()));
                keys.extend((is_key || is_users(&object)).then(|| Saved::of(&object)));
            }
        }
        let mut services = list(inside, kinds::SERVICE).await?;
        services.retain(|one| one.view::<Service>().spec.exposure == ServiceType::NodePort);
        let version = control_plane
            .view::<ControlPlane>()
            .status
            .control_plane_version;
        Ok(Self {
            taken_at: hostplane_engine::conditions::now(),
            version: version.unwrap_or_default().desired.version,
            cluster: Saved::of_cluster(&cluster, (ESTABLISHED_KEYS, established)),
            pools: pools.iter().map(Saved::of).collect(),
            referenced,
            keys,
            services: services.iter().map(Saved::of_service).collect(),
            missing_keys: unseen.into_iter().map(Into::into).collect(),
            uid: cluster.uid().into(),
        })
    }

    /// Whether it serves a snapshot from any moment since `earlier`.
    pub(crate) fn has_the_keys_of(&self, earlier: &Self) -> bool {
        let (now, before) = (Identity::of(self), Identity::of(earlier));
        let (present, needed) = (now.encryption(), before.encryption());
        let find = |name: &str| {
            self.keys
                .iter()
                .find(|key| key.name() == name)
                .map(Saved::data)
        };
        self.uid == earlier.uid
            && !before.is_contradicted(find)
            && needed.keys.iter().all(|key| present.keys.contains(key))
            && needed.needed_plugins.is_subset(&present.needed_plugins)
    }
}

/// Every name that may be that of a Secret or ConfigMap beside the cluster.
pub fn named_by<C, P>(cluster: &Live<C>, pools: &[Live<P>]) -> BTreeSet<String> {
    fn collect(value: &Value, names: &mut BTreeSet<String>) {
        names.extend(value["name"].as_str().map(Into::into));
        let fields = value
            .as_object()
            .into_iter()
            .flat_map(|fields| fields.values());
        fields
            .chain(value.as_array().into_iter().flatten())
            .for_each(|inner| collect(inner, names));
    }
    let mut names = BTreeSet::new();
    let specs = pools.iter().map(Live::view::<Spec<Value>>);
    for Spec { spec } in specs.chain([cluster.view()]) {
        collect(&spec, &mut names);
    }
    let annotations = cluster.annotations();
    let files = annotations
        .iter()
        .filter(|(key, _)| key.starts_with("hostplane.dev/") && key.ends_with("-files"));
    let files = files.flat_map(|(_, list)| list.split([',', '\n']));
    names.extend(files.filter_map(|file| Some(file.split_once('/')?.1.trim().into())));
    let manifests = cluster.annotation(MANIFESTS).unwrap_or_default();
    names.extend(hostplane_api::annotations::items(manifests).map(Into::into));
    names.extend(
        kms::named_by(cluster)
            .into_iter()
            .filter_map(|plugin| plugin.secret),
    );
    names.retain(|name| is_dns_name(name));
    names
}

/// Neither an operator nor Kubernetes would make it again.
fn is_users(object: &Live) -> bool {
    let marks = [
        hypershift!("desired-state-hash"),
        hostplane_api::workers::NODE_POOL,
        "kubernetes.io/service-account.name",
    ];
    object.owners().is_empty()
        && marks.iter().all(|mark| object.annotation(mark).is_none())
        && !["kube-root-ca.crt", "openshift-service-ca.crt"].contains(&object.name())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn annotations_name_files_and_manifests() {
        let annotations = json!({ "hostplane.dev/etcd-files": "secret/a", MANIFESTS: "b,\n c" });
        let cluster = json!({ "metadata": { "annotations": annotations } });
        let names = named_by::<(), ()>(&Live::new(kinds::HOSTED_CLUSTER, cluster), &[]);
        assert_eq!(Vec::from_iter(names), ["a", "b", "c"]);
    }
}
