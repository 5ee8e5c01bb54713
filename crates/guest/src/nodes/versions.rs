//! Tells each pool which versions its kubelets have, and it and the cluster whether they are Ready and well placed. Only the Nodes know.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use hostplane_api::upkeep::KUBELET_VERSIONS;
use hostplane_api::workers::{NODE_ADDRESSES_VALID, NODE_POOL, NodeHealth, PoolSettings};
use hostplane_engine::{Cluster, Live, Patch, Reconciler, Subject, Watch, kinds, to_json};

use super::{addresses, health};
use crate::context::{Context, Permit, pod_networks, service_networks};
use crate::controller::{GuestController, whole_guest};
use crate::views::Node;

/// A kubelet writes its own version, and an annotation has a limit.
const MAX_VERSIONS: usize = 16;
const MAX_LENGTH: usize = 64;

pub struct KubeletVersions(Arc<Context>);

impl GuestController for KubeletVersions {
    fn new(context: Arc<Context>) -> Self {
        Self(context)
    }

    fn affected_from_outside(_: &Context, changed: &Live) -> Vec<Subject> {
        whole_guest(
            changed.kind() == kinds::CONTROL_PLANE
                || changed.kind() == kinds::CONFIG_MAP && changed.label(NODE_POOL).is_some(),
        )
    }
}

impl Reconciler for KubeletVersions {
    const NAME: &'static str = "kubeletversions";

    fn watches(&self) -> Vec<Watch> {
        vec![Watch::all(kinds::NODE)]
    }

    fn affected(&self, _: &Cluster, _: &Live) -> Vec<Subject> {
        whole_guest(true)
    }

    async fn reconcile(&self, guest: &Cluster, _: &Subject) -> anyhow::Result<Option<Duration>> {
        let (mut all, mut by_pool) = (
            NodeHealth::default(),
            BTreeMap::<_, (NodeHealth, BTreeSet<String>)>::new(),
        );
        let nodes = guest.root().list::<Node>(kinds::NODE);
        for node in &nodes {
            health::add(&mut all, node);
            if let Some(pool) = node.label(NODE_POOL) {
                let (of_pool, versions) =
                    by_pool.entry(PoolSettings::config_map(pool)).or_default();
                health::add(of_pool, node);
                versions.insert(
                    node.status
                        .node_info
                        .kubelet_version
                        .chars()
                        .take(MAX_LENGTH)
                        .collect(),
                );
            }
        }
        self.0
            .status
            .set_condition(NodeHealth::CONDITION, health::finding(&all));
        if let Some(control_plane) = self.0.control_plane() {
            let (services, pods) = (
                service_networks(&control_plane)?,
                pod_networks(&control_plane)?,
            );
            let finding = addresses::finding(&nodes, &services, &pods);
            self.0.status.set_condition(NODE_ADDRESSES_VALID, finding);
        }
        if let Permit::Withheld(remaining) = self.0.permit() {
            return Ok(remaining);
        }
        let home = self.0.home();
        let is_of_a_pool = |settings: &Live| {
            settings
                .label(NODE_POOL)
                .is_some_and(|pool| PoolSettings::config_map(pool) == settings.name())
        };
        for mut settings in home
            .list(kinds::CONFIG_MAP)
            .into_iter()
            .filter(is_of_a_pool)
        {
            let (health, versions) = by_pool.remove(settings.name()).unwrap_or_default();
            let health = (health.total > 0).then(|| to_json(&health).to_string());
            let versions = versions.into_iter().filter(|version| !version.is_empty());
            let versions = Some(versions.take(MAX_VERSIONS).collect::<Vec<_>>().join(","))
                .filter(|list| !list.is_empty());
            let wanted = Patch::new()
                .annotation(KUBELET_VERSIONS, versions.as_deref())
                .annotation(NodeHealth::ANNOTATION, health.as_deref());
            home.update(&mut settings, &wanted).await?;
        }
        Ok(None)
    }
}
