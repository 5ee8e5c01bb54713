//! Upgrades the Nodes of a pool in place, by running a machine-config daemon on a few at a time.
//!
//! The NodePool's controller asks, and hears back, through annotations of the pool's MachineSet.

mod objects;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, bail};
use hostplane_api::hypershift;
use hostplane_api::views::{Pod, PodPhase};
use hostplane_api::workers::token::PAYLOAD;
use hostplane_api::workers::{
    MAX_UNAVAILABLE, TARGET_CONFIG_VERSION, UPGRADE_FAILED, UPGRADE_RUNS,
};
use hostplane_engine::{Cluster, Desired, Live, Namespace, Patch, Reconciler, Subject, Watch};

use super::api::ProxyFields;
use super::machine_config::{self, Worker, daemon_name};
use super::pull_secret;
use crate::configured;
use crate::context::{Context, Permit};
use crate::controller::GuestController;
use crate::kinds;
use crate::views::{ClusterSpec, Machine, WithStatus};

const CURRENT: &str = hypershift!("nodePoolCurrentConfigVersion");
const DAEMON_IMAGE: &str = "machine-config-operator";
/// Pods are not watched.
const RECHECK: Duration = Duration::from_secs(30);

pub struct InPlaceUpgrader(Arc<Context>);

/// The version that a MachineSet is to get and does not have.
fn target(set: &Live) -> Option<&str> {
    set.annotation(TARGET_CONFIG_VERSION)
        .filter(|target| set.annotation(CURRENT) != Some(target))
}

fn upgrading_pools(context: &Context) -> Vec<Subject> {
    let sets = context.home().list(kinds::MACHINE_SET);
    sets.iter()
        .filter(|set| target(set).is_some())
        .map(Live::subject)
        .collect()
}

impl GuestController for InPlaceUpgrader {
    fn new(context: Arc<Context>) -> Self {
        Self(context)
    }

    fn affected_from_outside(context: &Context, changed: &Live) -> Vec<Subject> {
        if changed.kind() == kinds::MACHINE_SET {
            vec![changed.subject()]
        } else if [kinds::CONTROL_PLANE, kinds::MACHINE, kinds::SECRET].contains(&changed.kind()) {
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

    fn affected(&self, _: &Cluster, _: &Live) -> Vec<Subject> {
        upgrading_pools(&self.0)
    }

    async fn reconcile(&self, _: &Cluster, subject: &Subject) -> anyhow::Result<Option<Duration>> {
        let (status, source) = (&self.0.status, format!("upgrade {}", subject.name));
        let set = self
            .0
            .home()
            .get(&kinds::MACHINE_SET.named(&subject.name))
            .unwrap_or_default();
        let Some(target) = target(&set) else {
            return status.report_outcome(&source, Ok(None));
        };
        let control_plane = match self.0.permit() {
            Permit::Granted(control_plane) => control_plane,
            Permit::Withheld(until) => return Ok(until),
        };
        let token = kinds::SECRET.named(format!("token-{}-{target}", set.name()));
        let payload = self
            .0
            .home()
            .get::<()>(&token)
            .and_then(|token| token.entry(PAYLOAD));
        let Some(payload) = payload else {
            let message = format!(
                "the upgrade of MachineSet {} waits for the payload in {token}",
                set.name()
            );
            status.report(&source, vec![configured::note(message)]);
            return Ok(None);
        };
        let outcome = self.advance(&control_plane, &set, target, &payload).await;
        status.report_outcome(
            &source,
            outcome.with_context(|| format!("cannot upgrade MachineSet {}", set.name())),
        )
    }
}

impl InPlaceUpgrader {
    async fn advance(
        &self,
        control_plane: &Live,
        set: &Live,
        target: &str,
        payload: &[u8],
    ) -> anyhow::Result<Option<Duration>> {
        let name = format!("{}-upgrade", set.name());
        let place = self.0.guest.namespace(&name);
        let mut nodes = self.nodes_of(set)?;
        let upgraded = nodes.iter().filter(|node| Worker(node).has(target)).count();
        if upgraded == nodes.len() {
            remove_daemons(place, &[]).await?;
            self.tell(set, progress(None, None).annotation(CURRENT, target))
                .await?;
            return Ok(None);
        }
        if let Some(message) = nodes.iter().find_map(|node| Worker(node).degradation()) {
            self.tell(set, progress(None, Some(&message))).await?;
            return Ok(None);
        }
        let message = format!(
            "{upgraded} of {} Nodes have configuration {target}",
            nodes.len()
        );
        self.tell(set, progress(Some(&message), None)).await?;

        // All that can fail for the whole pool comes before a Node is told to begin.
        let limit = set.annotation(MAX_UNAVAILABLE).unwrap_or("1");
        let limit = limit
            .parse()
            .with_context(|| format!("{MAX_UNAVAILABLE} is {limit:?}"))?;
        let image = self.daemon_image(control_plane).await?;
        let root = self.0.guest.root();
        let proxy = root.fetch(&kinds::PROXY.named("cluster")).await?;
        let proxy: Live<WithStatus<ProxyFields>> = proxy.unwrap_or_default();
        put(root, &objects::namespace(&name)).await?;
        put(place, &objects::configuration(&name, target, payload)).await?;

        let begin = Patch::new().annotation(machine_config::DESIRED, target);
        for index in machine_config::to_begin(&nodes, target, limit) {
            root.update(&mut nodes[index], &begin).await?;
        }
        let working: Vec<_> = nodes
            .iter()
            .filter(|node| Worker(node).needs_daemon(target))
            .map(Live::name)
            .collect();
        let present = remove_daemons(place, &working).await?;
        for node in working
            .into_iter()
            .filter(|node| !present.contains(&daemon_name(node)))
        {
            let pod = objects::daemon(node, &name, &image, &proxy.status);
            place.create::<()>(pod).await?;
        }
        Ok(Some(RECHECK))
    }

    fn nodes_of(&self, set: &Live) -> anyhow::Result<Vec<Live>> {
        let mut nodes = Vec::new();
        for machine in self.0.home().list::<Machine>(kinds::MACHINE) {
            let is_its = machine.owners().iter().any(|owner| owner.uid == set.uid());
            let Some(name) = machine.node().filter(|_| is_its) else {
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

    async fn tell(&self, set: &Live, annotations: Patch) -> anyhow::Result<()> {
        self.0.home().update(&mut set.clone(), &annotations).await
    }

    async fn daemon_image(&self, control_plane: &Live) -> anyhow::Result<String> {
        let release = &ClusterSpec::of(control_plane).release_image;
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

/// The messages of an upgrade that runs, and of one that has failed.
fn progress(runs: Option<&str>, failed: Option<&str>) -> Patch {
    Patch::new()
        .annotation(UPGRADE_RUNS, runs)
        .annotation(UPGRADE_FAILED, failed)
}

/// For a kind that is not watched.
async fn put(place: Namespace<'_>, desired: &Desired) -> anyhow::Result<()> {
    let live = place.fetch(&desired.id).await?;
    place.ensure_from(live, desired).await.map(drop)
}

/// Those of other Nodes go, and so does one that has failed for good. Returns the names of all that were there.
async fn remove_daemons(place: Namespace<'_>, working: &[&str]) -> anyhow::Result<Vec<String>> {
    let mut pods = place.fetch_all::<Pod>(kinds::POD).await?;
    pods.retain(|pod| pod.name().starts_with(&daemon_name("")));
    for pod in &pods {
        if pod.status.phase == PodPhase::Failed
            || !working.iter().any(|node| daemon_name(node) == pod.name())
        {
            place.delete(pod).await?;
        }
    }
    Ok(pods.iter().map(|pod| pod.name().into()).collect())
}
