//! What the commands for a cluster's upkeep share: they annotate it, and watch its control plane.

use anyhow::ensure;
use hostplane_api::hosted_cluster::CLUSTER;
use hostplane_api::upkeep::{
    COMPLETED, Completed, GUARDED, HIBERNATE, HIBERNATED, ROLLOUT_COMPLETE,
};
use hostplane_api::views::ControlPlane;
use hostplane_api::workers::OPERATOR_IMAGE;
use hostplane_engine::{Blocked, Live, Patch, Subject, kinds};
use hostplane_release::Profile;

use crate::management::{Management, refusal};
use crate::progress::WaitOptions;
use crate::state::{Phase, State, complaint};
use crate::views::Cluster;

/// How often a status must say the same before it counts.
const ATTEMPTS: u8 = 10;

/// A cluster whose control plane Hostplane runs.
#[derive(Clone, Copy)]
pub struct NamedCluster<'a> {
    pub management: &'a Management,
    pub name: &'a str,
}

impl<'a> NamedCluster<'a> {
    /// Also returns the HostedCluster.
    pub async fn find(management: &'a Management, name: &'a str) -> anyhow::Result<(Self, Live)> {
        let (cluster, hosted) = Self::find_even_if_deleted(management, name).await?;
        cluster.unless_deleted(hosted)
    }

    /// For a command that OpenShift does not have.
    pub async fn find_kubernetes(
        management: &'a Management,
        name: &'a str,
    ) -> anyhow::Result<(Self, Live)> {
        let hosted = management.get(&kinds::HOSTED_CLUSTER.named(name)).await?;
        ensure!(
            is_kubernetes(&hosted),
            "cluster {name} is OpenShift, and this command is for Kubernetes clusters"
        );
        Self { management, name }.unless_deleted(hosted)
    }

    fn unless_deleted(self, hosted: Live) -> anyhow::Result<(Self, Live)> {
        ensure!(
            !hosted.is_being_deleted(),
            "cluster {} is being deleted",
            self.name
        );
        Ok((self, hosted))
    }

    /// A deletion that is not confirmed leaves it running.
    pub async fn find_even_if_deleted(
        management: &'a Management,
        name: &'a str,
    ) -> anyhow::Result<(Self, Live)> {
        let hosted = management.get(&kinds::HOSTED_CLUSTER.named(name)).await?;
        if !is_kubernetes(&hosted) {
            ensure!(
                hosted.label(GUARDED).is_some(),
                "cluster {name} is not under Hostplane's operator; this command needs `hostplane operator` as the parent, in place of HyperShift's"
            );
            ensure!(
                hosted.annotation(OPERATOR_IMAGE).is_some(),
                "cluster {name} runs its release's own control-plane-operator; name Hostplane's image in the annotation {OPERATOR_IMAGE} first"
            );
        }
        Ok((Self { management, name }, hosted))
    }

    /// The namespace of its control plane.
    pub fn inside(self) -> String {
        self.management.inside(self.name)
    }

    /// `None` while there is none. Another cluster's, in a namespace of the same name, does not count.
    pub async fn control_plane(self) -> anyhow::Result<Option<Live>> {
        let found = self
            .management
            .find(&self.inside(), &kinds::CONTROL_PLANE.named(self.name))
            .await?;
        let owner = Subject::new(&self.management.namespace, self.name).to_string();
        Ok(found.filter(|object| object.annotation(CLUSTER) == Some(&owner)))
    }

    /// Of the HostedCluster. `None` removes it.
    pub async fn annotate(self, key: &str, value: Option<&str>) -> anyhow::Result<()> {
        let (management, id) = (self.management, kinds::HOSTED_CLUSTER.named(self.name));
        let patch = Patch::new().annotation(key, value);
        management.change(&management.namespace, &id, patch).await
    }

    /// Waits until `check` has nothing to say about the control plane. Gives up if only the user can help.
    pub async fn wait(
        self,
        waiting: &WaitOptions,
        what: &str,
        check: impl Fn(&Live) -> Option<String>,
    ) -> anyhow::Result<()> {
        self.wait_unless(waiting, what, check, |_| None).await
    }

    /// As [`Self::wait`], and also gives up if `failure` keeps naming one.
    pub async fn wait_unless(
        self,
        waiting: &WaitOptions,
        what: &str,
        check: impl Fn(&Live) -> Option<String>,
        failure: impl Fn(&Live) -> Option<String>,
    ) -> anyhow::Result<()> {
        let mut obstacles = 0;
        let step = async || {
            let id = kinds::HOSTED_CLUSTER.named(self.name);
            let Some(hosted) = self
                .management
                .find(&self.management.namespace, &id)
                .await?
            else {
                return Err(Blocked::invalid(format!(
                    "cluster {} was deleted",
                    self.name
                )));
            };
            let control_plane = match self.control_plane().await {
                // An owner may not read it. The HostedCluster has its conditions too, a moment later.
                Err(error) if refusal(&error) == Some(403) => hosted.clone(),
                found => found?.unwrap_or_default(),
            };
            let Some(why) = check(&control_plane) else {
                return Ok(());
            };
            let state = State::of_cluster(&hosted);
            let is_stuck = matches!(
                state.phase,
                Phase::Invalid | Phase::Paused | Phase::Deleting
            );
            let obstacle = is_stuck
                .then_some(state.message)
                .or_else(|| failure(&control_plane));
            // The status may be that of a moment ago.
            obstacles = if obstacle.is_some() { obstacles + 1 } else { 0 };
            Err(match obstacle {
                Some(obstacle) if obstacles >= ATTEMPTS => Blocked::invalid(format!(
                    "the request stands, but cannot be carried out: {obstacle}"
                )),
                obstacle => Blocked::waiting(obstacle.unwrap_or(why)),
            })
        };
        waiting
            .wait_for(&format!("{what} of cluster {}", self.name), step)
            .await
    }

    pub async fn wait_until_hibernated(self, waiting: &WaitOptions) -> anyhow::Result<()> {
        let check = |control_plane: &Live| {
            let is_asleep = control_plane.holds(HIBERNATED)
                && control_plane.annotation(HIBERNATE) == Some("true");
            (!is_asleep).then(|| awaited(control_plane, HIBERNATED))
        };
        self.wait(waiting, "the last pod", check).await
    }

    pub async fn wait_until_available(self, waiting: &WaitOptions) -> anyhow::Result<()> {
        let check = |control_plane: &Live| {
            // A cluster that is about to stop is still available.
            let is_awake = !is_hibernating(control_plane)
                && control_plane
                    .condition(HIBERNATED)
                    .is_none_or(|state| state.reason == hostplane_api::AS_EXPECTED);
            (!(is_awake && control_plane.holds("Available")))
                .then(|| awaited(control_plane, "Available"))
        };
        self.wait(waiting, "the API server", check).await
    }
}

pub fn is_kubernetes(hosted: &Live) -> bool {
    Profile::of(&hosted.view::<Cluster>().spec.release.image) == Profile::Kubernetes
}

pub fn require_managed_etcd(hosted: &Live) -> anyhow::Result<()> {
    ensure!(
        !hosted.view::<ControlPlane>().has_unmanaged_etcd(),
        "the etcd of cluster {} is unmanaged, so its backups are yours",
        hosted.name()
    );
    Ok(())
}

pub fn is_hibernating(hosted: &Live) -> bool {
    hosted.annotation(HIBERNATE) == Some("true")
}

pub fn require_awake(hosted: &Live) -> anyhow::Result<()> {
    ensure!(
        !is_hibernating(hosted),
        "cluster {} is hibernated; wake it first",
        hosted.name()
    );
    Ok(())
}

/// What a condition says while it does not hold.
pub fn awaited(control_plane: &Live, condition: &str) -> String {
    let said =
        complaint(control_plane, condition).filter(|said| *said != hostplane_api::AS_EXPECTED);
    said.unwrap_or_else(|| "the operator has not begun".into())
}

/// The requests that the operator has carried out.
pub fn completed(control_plane: &Live) -> Completed {
    Completed::read(control_plane.annotation(COMPLETED))
}

/// `None` once the request is met, and every pod is as it should be.
pub fn unfinished_rollout(control_plane: &Live, is_met: bool) -> Option<String> {
    let is_finished = is_met && control_plane.holds(ROLLOUT_COMPLETE);
    (!is_finished).then(|| awaited(control_plane, ROLLOUT_COMPLETE))
}

/// The time, unless another machine's clock was ahead of ours.
pub fn request_after(earlier: impl IntoIterator<Item = u64>) -> u64 {
    earlier
        .into_iter()
        .map(|earlier| earlier.saturating_add(1))
        .fold(jiff::Timestamp::now().as_second().unsigned_abs(), u64::max)
}
