//! What the commands for a cluster's upkeep share: they annotate it, and watch its control plane.

use anyhow::ensure;
use hostplane_api::hosted_cluster::CLUSTER;
use hostplane_api::upkeep::{HIBERNATE, HIBERNATED, ROLLOUT_COMPLETE};
use hostplane_engine::object::Fields;
use hostplane_engine::{Kind, Subject, kinds};
use hostplane_release::Profile;
use serde_json::{Value, json};

use crate::management::{Management, refusal};
use crate::progress::{Patience, Step};
use crate::state::{Phase, State, complaint, holds};

/// How often a status must say the same before it counts.
const ATTEMPTS: u8 = 10;

/// A cluster of the Kubernetes profile.
#[derive(Clone, Copy)]
pub struct Kept<'a> {
    pub management: &'a Management,
    pub name: &'a str,
}

impl<'a> Kept<'a> {
    /// Also returns the HostedCluster.
    pub async fn find(management: &'a Management, name: &'a str) -> anyhow::Result<(Self, Value)> {
        let (cluster, hosted) = Self::find_even_if_deleted(management, name).await?;
        ensure!(
            !hosted.is_being_deleted(),
            "cluster {name} is being deleted"
        );
        Ok((cluster, hosted))
    }

    /// A deletion that is not confirmed leaves it running.
    pub async fn find_even_if_deleted(
        management: &'a Management,
        name: &'a str,
    ) -> anyhow::Result<(Self, Value)> {
        let hosted = management.get(&kinds::HOSTED_CLUSTER.named(name)).await?;
        ensure!(
            is_kubernetes(&hosted),
            "cluster {name} is OpenShift, and this command is for Kubernetes clusters"
        );
        Ok((Self { management, name }, hosted))
    }

    /// The namespace of its control plane.
    pub fn inside(self) -> String {
        self.management.inside(self.name)
    }

    /// Null while there is none. Another cluster's, in a namespace of the same name, does not count.
    pub async fn control_plane(self) -> anyhow::Result<Value> {
        let found = self
            .management
            .find(&self.inside(), &kinds::CONTROL_PLANE.named(self.name))
            .await?;
        let owner = Subject::new(&self.management.namespace, self.name).to_string();
        Ok(found
            .filter(|object| object.annotation(CLUSTER) == Some(&owner))
            .unwrap_or_default())
    }

    /// Of the HostedCluster. Null removes one.
    pub async fn annotate(self, annotations: Value) -> anyhow::Result<()> {
        self.annotate_in(
            &self.management.namespace,
            kinds::HOSTED_CLUSTER,
            annotations,
        )
        .await
    }

    pub async fn annotate_in(
        self,
        namespace: &str,
        kind: &'static Kind,
        annotations: Value,
    ) -> anyhow::Result<()> {
        let patch = json!({ "metadata": { "annotations": annotations } });
        self.management
            .change(namespace, &kind.named(self.name), patch)
            .await
            .map(drop)
    }

    /// Waits until `check` has nothing to say about the control plane. Gives up if only the user can help.
    pub async fn wait(
        self,
        patience: &Patience,
        what: &str,
        check: impl Fn(&Value) -> Option<String>,
    ) -> anyhow::Result<()> {
        let mut obstacles = 0;
        let step = async || {
            let id = kinds::HOSTED_CLUSTER.named(self.name);
            let Some(hosted) = self
                .management
                .find(&self.management.namespace, &id)
                .await?
            else {
                return Ok(Step::Failed(format!("cluster {} was deleted", self.name)));
            };
            let control_plane = match self.control_plane().await {
                // An owner may not read it. The HostedCluster has its conditions too, a moment later.
                Err(error) if refusal(&error) == Some(403) => hosted.clone(),
                found => found?,
            };
            let Some(why) = check(&control_plane) else {
                return Ok(Step::Done(()));
            };
            let state = State::of_cluster(&hosted);
            let is_stuck = matches!(
                state.phase,
                Phase::Invalid | Phase::Paused | Phase::Deleting
            );
            // The status may be that of a moment ago.
            obstacles = if is_stuck { obstacles + 1 } else { 0 };
            Ok(match obstacles {
                0 => Step::Waiting(why),
                1..ATTEMPTS => Step::Waiting(state.message),
                _ => Step::Failed(format!(
                    "the request stands, but cannot be carried out: {}",
                    state.message
                )),
            })
        };
        patience
            .wait_for(&format!("{what} of cluster {}", self.name), step)
            .await
    }

    pub async fn wait_until_hibernated(self, patience: &Patience) -> anyhow::Result<()> {
        let check = |control_plane: &Value| {
            let is_asleep = holds(control_plane, HIBERNATED)
                && control_plane.annotation(HIBERNATE) == Some("true");
            (!is_asleep).then(|| awaited(control_plane, HIBERNATED))
        };
        self.wait(patience, "the last pod", check).await
    }

    pub async fn wait_until_available(self, patience: &Patience) -> anyhow::Result<()> {
        let check = |control_plane: &Value| {
            // A cluster that is about to stop is still available.
            let is_awake = !is_hibernating(control_plane)
                && control_plane
                    .condition(HIBERNATED)
                    .is_none_or(|state| state["reason"] == hostplane_api::AS_EXPECTED);
            (!(is_awake && holds(control_plane, "Available")))
                .then(|| awaited(control_plane, "Available"))
        };
        self.wait(patience, "the API server", check).await
    }
}

pub fn is_kubernetes(hosted: &Value) -> bool {
    Profile::of(hosted["spec"]["release"]["image"].text()) == Profile::Kubernetes
}

pub fn require_managed_etcd(hosted: &Value) -> anyhow::Result<()> {
    ensure!(
        hosted["spec"]["etcd"]["managementType"] != "Unmanaged",
        "the etcd of cluster {} is unmanaged, so its backups are yours",
        hosted.name()
    );
    Ok(())
}

pub fn is_hibernating(hosted: &Value) -> bool {
    hosted.annotation(HIBERNATE) == Some("true")
}

/// What a condition says while it does not hold.
pub fn awaited(control_plane: &Value, condition: &str) -> String {
    let said =
        complaint(control_plane, condition).filter(|said| *said != hostplane_api::AS_EXPECTED);
    said.unwrap_or("the operator has not begun").into()
}

/// `None` once every pod is as it should be for this value of the annotation.
pub fn unfinished_rollout(control_plane: &Value, key: &str, value: &str) -> Option<String> {
    let met = control_plane
        .condition(ROLLOUT_COMPLETE)
        .filter(|_| holds(control_plane, ROLLOUT_COMPLETE));
    let is_met = met.is_some_and(|met| {
        met["message"]
            .text()
            .split(' ')
            .any(|word| word.split_once('=') == Some((key, value)))
    });
    (!is_met).then(|| awaited(control_plane, ROLLOUT_COMPLETE))
}

/// The time, unless another machine's clock was ahead of ours.
pub fn request_after(earlier: impl IntoIterator<Item = u64>) -> u64 {
    earlier
        .into_iter()
        .map(|earlier| earlier.saturating_add(1))
        .fold(jiff::Timestamp::now().as_second().unsigned_abs(), u64::max)
}
