//! The objects in a backup. A field may be added here, and never removed or renamed.

use std::collections::BTreeSet;

use anyhow::{Context, ensure};
use hostplane_api::hosted_cluster::{CLUSTER, control_plane_namespace};
use hostplane_api::hypershift;
use hostplane_api::upkeep::{ENCRYPTION_CONFIG, ESTABLISHED_KEYS};
use hostplane_engine::object::{Fields, is_dns_name};
use hostplane_engine::{Kind, Namespace, Subject, kinds};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Identity;
use crate::views::{
    ControlPlaneStatus, NodePoolSpec, Owned, Portable, PortableService, ServiceSpec, Spec, Status,
    view,
};

const KINDS: [&Kind; 2] = [kinds::SECRET, kinds::CONFIG_MAP];

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Contents {
    pub taken_at: Timestamp,
    /// The newest version of Kubernetes that may have written to this etcd.
    pub version: String,
    pub cluster: Value,
    pub pools: Vec<Value>,
    /// The Secrets and ConfigMaps that the cluster and its pools name.
    pub referenced: Vec<Value>,
    /// From the control plane's namespace: its keys, and what the user has put there.
    pub keys: Vec<Value>,
    /// Those with node ports, which kubeconfigs and workers hold.
    pub services: Vec<Value>,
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
                .fetch(&id)
                .await
                .with_context(|| format!("cannot read {id} in namespace {}", place.name))
        };
        let list = async |place: Namespace<'_>, kind: &'static Kind| {
            let all = place.fetch_all(kind).await;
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
            object.annotation(CLUSTER).and_then(Subject::parse) == Some(Subject::of(&cluster))
        });
        let control_plane =
            control_plane.with_context(|| format!("cluster {name} has no control plane"))?;
        let established = control_plane.annotation(ESTABLISHED_KEYS);
        ensure!(
            established.is_some(),
            "cluster {name} has never been available, so it has nothing to back up"
        );
        let mut unseen: BTreeSet<_> = established.unwrap_or_default().split(',').collect();

        let mut pools = list(home, kinds::NODE_POOL).await?;
        pools.retain(|pool| view::<Spec<NodePoolSpec>>(pool).spec.cluster_name == name);
        let (mut referenced, mut keys) = (Vec::new(), Vec::new());
        for kind in KINDS {
            for name in named_by(&cluster, &pools) {
                referenced.extend(
                    fetch(home, kind, &name)
                        .await?
                        .map(|object| portable(kind, &object)),
                );
            }
            for object in list(inside, kind).await? {
                let is_key = kind == kinds::SECRET
                    && (unseen.remove(object.name()) || object.name() == ENCRYPTION_CONFIG);
                keys.extend((is_key || is_users(&object)).then(|| portable(kind, &object)));
            }
        }
        let services = list(inside, kinds::SERVICE).await?;
        let with_node_port = services.iter().filter(|service| {
            view::<Spec<ServiceSpec>>(service).spec.r#type.as_deref() == Some("NodePort")
        });
        let mut saved = portable_view(kinds::HOSTED_CLUSTER, &cluster);
        saved.metadata.namespace = Some(home.name.into());
        saved
            .metadata
            .annotations
            .get_or_insert_default()
            .extend(established.map(|keys| (ESTABLISHED_KEYS.into(), keys.into())));
        let (uid, cluster) = (cluster.uid().into(), stored(&saved));
        let status = view::<Status<ControlPlaneStatus>>(&control_plane).status;
        Ok(Self {
            taken_at: hostplane_engine::conditions::now(),
            version: status.control_plane_version.desired.version,
            cluster,
            pools: pools
                .iter()
                .map(|pool| portable(kinds::NODE_POOL, pool))
                .collect(),
            referenced,
            keys,
            services: with_node_port.map(portable_service).collect(),
            missing_keys: unseen.into_iter().map(Into::into).collect(),
            uid,
        })
    }

    /// Whether it serves a snapshot from any moment since `earlier`.
    pub(crate) fn has_the_keys_of(&self, earlier: &Self) -> bool {
        let (now, before) = (Identity::of(self), Identity::of(earlier));
        let present = now.encryption_keys();
        let find = |name: &str| self.keys.iter().find(|key| key.name() == name).cloned();
        self.uid == earlier.uid
            && !before.is_contradicted(find)
            && before
                .encryption_keys()
                .iter()
                .all(|key| present.contains(key))
    }
}

/// Of a Secret or ConfigMap in a backup.
pub fn kind_of(object: &Value) -> &'static Kind {
    if view::<Portable>(object).kind == kinds::SECRET.name {
        kinds::SECRET
    } else {
        kinds::CONFIG_MAP
    }
}

/// Every name that may be that of a Secret or ConfigMap beside the cluster.
pub fn named_by(cluster: &Value, pools: &[Value]) -> BTreeSet<String> {
    fn collect(value: &Value, names: &mut BTreeSet<String>) {
        names.extend(value["name"].as_str().map(Into::into));
        let fields = value
            .as_object()
            .into_iter()
            .flat_map(|fields| fields.values());
        fields
            .chain(value.items())
            .for_each(|inner| collect(inner, names));
    }
    let mut names = BTreeSet::new();
    pools
        .iter()
        .chain([cluster])
        .for_each(|object| collect(&view::<Spec<Value>>(object).spec, &mut names));
    let annotations = view::<Portable>(cluster).metadata.annotations;
    let files = annotations
        .iter()
        .flatten()
        .filter(|(key, _)| key.starts_with("hostplane.dev/") && key.ends_with("-files"));
    let files = files.flat_map(|(_, list)| list.split([',', '\n']));
    names.extend(files.filter_map(|file| Some(file.split_once('/')?.1.trim().into())));
    names.retain(|name| is_dns_name(name));
    names
}

/// Neither an operator nor Kubernetes would make it again.
fn is_users(object: &Value) -> bool {
    let marks = [
        hypershift!("desired-state-hash"),
        hostplane_api::workers::NODE_POOL,
        "kubernetes.io/service-account.name",
    ];
    view::<Owned>(object).metadata.owner_references.is_empty()
        && marks.iter().all(|mark| object.annotation(mark).is_none())
        && !["kube-root-ca.crt", "openshift-service-ca.crt"].contains(&object.name())
}

pub(crate) fn portable_service(service: &Value) -> Value {
    serde_json::to_value(view::<PortableService>(service)).unwrap_or_default()
}

/// Without what ties it to one management cluster.
pub(crate) fn portable(kind: &Kind, object: &Value) -> Value {
    stored(&portable_view(kind, object))
}

fn portable_view(kind: &Kind, object: &Value) -> Portable {
    let mut portable: Portable = view(object);
    portable.kind = kind.name.into();
    portable.metadata.namespace = None;
    portable
}

fn stored(object: &Portable) -> Value {
    hostplane_api::without_nulls(serde_json::to_value(object).unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_object_is_stored_without_what_ties_it_to_its_cluster() {
        let (labels, data) = (json!({ "a": "b" }), json!({ "k": "dg==" }));
        let metadata = json!({ "name": "n", "namespace": "x", "uid": "1", "labels": labels, "annotations": labels });
        let live =
            json!({ "metadata": metadata, "type": "Opaque", "data": data, "immutable": true });
        let metadata = json!({ "name": "n", "labels": labels, "annotations": labels });
        let saved = portable(kinds::SECRET, &live);
        assert_eq!(
            saved,
            json!({ "kind": "Secret", "metadata": metadata, "type": "Opaque", "data": data })
        );
        assert_eq!(kind_of(&saved), kinds::SECRET);

        let live = json!({ "metadata": metadata, "spec": { "type": "NodePort", "ports": [], "clusterIP": "a" } });
        let spec = json!({ "type": "NodePort", "selector": null, "ports": [] });
        assert_eq!(
            portable_service(&live),
            json!({ "metadata": { "name": "n" }, "spec": spec })
        );
    }
}
