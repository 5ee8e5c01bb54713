//! Upgrades the Nodes of a pool in place, by running a machine-config daemon on a few at a time.
//!
//! The NodePool's controller asks, and hears back, through annotations of the pool's MachineSet.

mod objects;
mod progress;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, bail};
use hostplane_api::hypershift;
use hostplane_api::workers::{
    MAX_UNAVAILABLE, TARGET_CONFIG_VERSION, UPGRADE_FAILED, UPGRADE_RUNS,
};
use hostplane_engine::object::{self, Fields};
use hostplane_engine::{Cluster, Kind, Namespace, Reconciler, Subject, Watch, patch};
use serde_json::{Value, json};

pub use self::objects::daemon_name;
use self::progress::Worker;
use super::{kinds, pull_secret};
use crate::board::{Concern, Remark};
use crate::context::{Context, Permit};
use crate::controllers::GuestController;

const CURRENT: &str = hypershift!("nodePoolCurrentConfigVersion");
const DAEMON_IMAGE: &str = "machine-config-operator";
/// Pods are not watched.
const RECHECK: Duration = Duration::from_secs(30);

pub struct InPlaceUpgrader(Arc<Context>);

/// The version that a MachineSet is to get and does not have.
fn target(set: &Value) -> Option<&str> {
    set.annotation(TARGET_CONFIG_VERSION)
        .filter(|target| set.annotation(CURRENT) != Some(target))
}

fn upgrading_pools(context: &Context) -> Vec<Subject> {
    let sets = context.home().list(kinds::MACHINE_SET);
    sets.iter()
        .filter(|set| target(set).is_some())
        .map(Subject::of)
        .collect()
}

impl GuestController for InPlaceUpgrader {
    fn new(context: Arc<Context>) -> Self {
        Self(context)
    }

    fn affected_from_outside(
        context: &Context,
        kind: &'static Kind,
        object: &Value,
    ) -> Vec<Subject> {
        if kind == kinds::MACHINE_SET {
            vec![Subject::of(object)]
        } else if [kinds::CONTROL_PLANE, kinds::MACHINE, kinds::SECRET].contains(&kind) {
            upgrading_pools(context)
        } else {
            Vec::new()
        }
    }
}

impl Reconciler for InPlaceUpgrader {
    const NAME: &'static str = "inplaceupgrader";

    fn watches(&self) -> Vec<Watch> {
        vec![Watch::all(kinds::NODE)]
    }

    fn affected(&self, _: &Cluster, _: &hostplane_engine::Live) -> Vec<Subject> {
        upgrading_pools(&self.0)
    }

    async fn reconcile(&self, _: &Cluster, subject: &Subject) -> anyhow::Result<Option<Duration>> {
        let (board, source) = (&self.0.board, format!("upgrade {}", subject.name));
        let set = self
            .0
            .home()
            .get(&kinds::MACHINE_SET.named(&subject.name))
            .unwrap_or_default();
        let Some(target) = target(&set) else {
            return board.post_outcome(&source, Ok(None));
        };
        let control_plane = match self.0.permit() {
            Permit::Granted(control_plane) => control_plane,
            Permit::Withheld(until) => return Ok(until),
        };
        let token = kinds::SECRET.named(format!("token-{}-{target}", set.name()));
        let payload = self
            .0
            .home()
            .get(&token)
            .and_then(|token| object::data(kinds::SECRET, &token).remove("payload"));
        let Some(payload) = payload else {
            let message = format!(
                "the upgrade of MachineSet {} waits for the payload in {token}",
                set.name()
            );
            board.post(&source, vec![Remark(Concern::Note, message)]);
            return Ok(None);
        };
        let outcome = self.advance(&control_plane, &set, target, &payload).await;
        board.post_outcome(
            &source,
            outcome.with_context(|| format!("cannot upgrade MachineSet {}", set.name())),
        )
    }
}

impl InPlaceUpgrader {
    async fn advance(
        &self,
        control_plane: &Value,
        set: &Value,
        target: &str,
        payload: &[u8],
    ) -> anyhow::Result<Option<Duration>> {
        let name = format!("{}-upgrade", set.name());
        let place = self.0.guest.namespace(&name);
        let mut nodes = self.nodes_of(set)?;
        let upgraded = nodes.iter().filter(|node| Worker(node).has(target)).count();
        if upgraded == nodes.len() {
            remove_daemons(place, &[]).await?;
            return self
                .tell(
                    set,
                    json!({ CURRENT: target, UPGRADE_RUNS: null, UPGRADE_FAILED: null }),
                )
                .await
                .map(|()| None);
        }
        if let Some(message) = nodes.iter().find_map(|node| Worker(node).degradation()) {
            return self
                .tell(set, json!({ UPGRADE_RUNS: null, UPGRADE_FAILED: message }))
                .await
                .map(|()| None);
        }
        let message = format!(
            "{upgraded} of {} Nodes have configuration {target}",
            nodes.len()
        );
        self.tell(set, json!({ UPGRADE_RUNS: message, UPGRADE_FAILED: null }))
            .await?;

        // All that can fail for the whole pool comes before a Node is told to begin.
        let limit = set.annotation(MAX_UNAVAILABLE).unwrap_or("1");
        let limit = limit
            .parse()
            .with_context(|| format!("{MAX_UNAVAILABLE} is {limit:?}"))?;
        let image = self.daemon_image(control_plane).await?;
        let proxy = self
            .0
            .guest
            .root()
            .fetch(&kinds::PROXY.named("cluster"))
            .await?
            .unwrap_or_default();
        put(
            self.0.guest.root(),
            kinds::NAMESPACE,
            &name,
            &objects::namespace(),
        )
        .await?;
        put(
            place,
            kinds::CONFIG_MAP,
            &name,
            &objects::configuration(target, payload),
        )
        .await?;

        for index in progress::to_begin(&nodes, target, limit) {
            let wanted = json!({ "metadata": { "annotations": { progress::DESIRED: target } } });
            nodes[index] =
                patch::converge(self.0.guest.root(), kinds::NODE, &nodes[index], &wanted).await?;
        }
        let working: Vec<_> = nodes
            .iter()
            .filter(|node| Worker(node).needs_daemon(target))
            .map(Value::name)
            .collect();
        let present = remove_daemons(place, &working).await?;
        for node in working
            .into_iter()
            .filter(|node| !present.contains(&daemon_name(node)))
        {
            let pod = objects::daemon(node, &name, &image, &proxy["status"]);
            patch::ensure(place, kinds::POD, &daemon_name(node), None, &pod).await?;
        }
        Ok(Some(RECHECK))
    }

    fn nodes_of(&self, set: &Value) -> anyhow::Result<Vec<Value>> {
        let mut nodes = Vec::new();
        for machine in self.0.home().list(kinds::MACHINE) {
            let is_its = machine["metadata"]["ownerReferences"]
                .items()
                .iter()
                .any(|owner| owner["uid"] == set.uid());
            let Some(name) = machine["status"]["nodeRef"]["name"]
                .as_str()
                .filter(|_| is_its)
            else {
                continue;
            };
            match self.0.guest.root().get(&kinds::NODE.named(name)) {
                Some(node) => nodes.push(node),
                None if machine.is_being_deleted() => {}
                None => bail!("Node {name} of Machine {} does not exist", machine.name()),
            }
        }
        Ok(nodes)
    }

    async fn tell(&self, set: &Value, annotations: Value) -> anyhow::Result<()> {
        let wanted = json!({ "metadata": { "annotations": annotations } });
        patch::converge(self.0.home(), kinds::MACHINE_SET, set, &wanted)
            .await
            .map(drop)
    }

    async fn daemon_image(&self, control_plane: &Value) -> anyhow::Result<String> {
        let release = control_plane["spec"]["releaseImage"].text();
        let payload = self
            .0
            .openshift
            .registry
            .payload(release, &pull_secret::of_cluster(&self.0)?)
            .await?;
        payload
            .images
            .get(DAEMON_IMAGE)
            .cloned()
            .with_context(|| format!("{release} has no image {DAEMON_IMAGE}"))
    }
}

async fn put(
    place: Namespace<'_>,
    kind: &'static Kind,
    name: &str,
    wanted: &Value,
) -> anyhow::Result<()> {
    let live = place.fetch(&kind.named(name)).await?;
    patch::ensure(place, kind, name, live.as_ref(), wanted)
        .await
        .map(drop)
}

/// Those of other Nodes go, and so does one that has failed for good. Returns the names of all that were there.
async fn remove_daemons(place: Namespace<'_>, working: &[&str]) -> anyhow::Result<Vec<String>> {
    let mut pods = place.fetch_all(kinds::POD).await?;
    pods.retain(|pod| pod.name().starts_with(&daemon_name("")));
    for pod in &pods {
        if pod["status"]["phase"] == "Failed"
            || !working.iter().any(|node| daemon_name(node) == pod.name())
        {
            patch::delete(place, kinds::POD, pod).await?;
        }
    }
    Ok(pods.iter().map(|pod| pod.name().into()).collect())
}
