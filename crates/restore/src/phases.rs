//! What each phase does. A step returns the next phase. If it is blocked as invalid, the restore is
//! given up. Any other block is a reason to try again, until the phase's deadline.

use std::time::Duration;

use anyhow::Context;
use futures::future::join_all;
use hostplane_api::member::Inspection;
use hostplane_api::restore::{Backup, Phase, Spec, Status, WayBack};
use hostplane_api::upkeep::{ESTABLISHED_KEYS, UP_TO_DATE};
use hostplane_api::views::{AnyCondition, ControlPlane, Scale, Workload};
use hostplane_backup::members::{self, Job, Pods, SaveOrder};
use hostplane_backup::{Contents, Series};
use hostplane_control_plane::controller::{claims, lifecycle, pods, restores};
use hostplane_control_plane::names::{self, API_SERVER, ETCD, WRITERS};
use hostplane_engine::{Blocked, ComponentName, Live, Namespace, Rollout, Subject, Verdict};
use hostplane_release::Profile;
use hostplane_runtime::describe;
use jiff::SignedDuration;

use crate::{automatic, encryption, identity, survivors};

/// After this, a phase goes on with the members that it has.
const GRACE_PERIOD: SignedDuration = SignedDuration::from_secs(60);
/// Between attempts at a job that reads a whole database.
const PAUSE: Duration = Duration::from_secs(2);

pub struct Run<'a> {
    pub namespace: Namespace<'a>,
    pub hosted: Subject,
    pub control_plane: Live,
    pub object: &'a Live,
    pub spec: &'a Spec,
    pub status: Status,
    /// Of the phase.
    pub age: SignedDuration,
}

pub fn running_members(namespace: Namespace) -> Vec<String> {
    pods::of(namespace, ETCD)
        .filter(members::runs)
        .map(|pod| pod.name().into())
        .collect()
}

pub fn end_without_success(status: &Status) -> Phase {
    if status.failure.is_some() {
        Phase::Failed
    } else {
        Phase::Cancelled
    }
}

/// A job's own refusal is final. If it could not run or was cut off, it is tried again.
pub fn judged(member: &str, outcome: anyhow::Result<()>) -> Result<(), Blocked> {
    outcome.map_err(|error| match error.is::<Verdict>() {
        true => Blocked::invalid(error).about(member),
        false => error.context(member.to_owned()).into(),
    })
}

impl Run<'_> {
    pub async fn step(&mut self) -> Result<Phase, Blocked> {
        let restore = self.spec.number;
        match (self.status.phase, self.backup()) {
            (Phase::Preparing, _) => self.prepare().await,
            (Phase::AwaitingUser, Some(_)) if self.spec.proceed => Ok(Phase::Proving),
            (Phase::AwaitingUser, None) if self.spec.proceed => Ok(Phase::StoppingWrites),
            (Phase::AwaitingUser, Some(_)) => Err(Blocked::waiting("the upload of the snapshot")),
            (Phase::AwaitingUser, None) => {
                Err(Blocked::waiting("a person to accept what may be lost"))
            }
            (Phase::Proving, _) => {
                let founder = self.founder()?;
                let staged = self.members().order(founder, Job::Stage { restore }).await;
                judged(founder, staged).map(|()| Phase::StoppingWrites)
            }
            (Phase::StoppingWrites, _) => self.await_writers_stop().map(|()| Phase::Saving),
            (Phase::Saving, Some(_)) => self.save().await,
            (Phase::Saving, None) => survivors::salvage(self).await,
            (Phase::Switching, _) => self.switch().await,
            (Phase::Loading, _) => self.load().await,
            (Phase::Starting, _) if self.rollout(API_SERVER).0.ready > 0 => Ok(Phase::Succeeded),
            (Phase::Starting, _) => Err(self.explain(API_SERVER).await),
            (Phase::RollingBack, _) => self.roll_back().await,
            (ended, _) => Ok(ended),
        }
    }

    /// `None` where a member's data is the source.
    fn backup(&self) -> Option<&Backup> {
        self.spec.backup.as_ref().or(self.status.backup.as_ref())
    }

    pub fn members(&self) -> Pods<'_> {
        Pods(self.namespace)
    }

    pub fn founder(&self) -> anyhow::Result<&str> {
        self.status
            .founder
            .as_deref()
            .context("the status names no founder")
    }

    pub async fn inspect(&self, member: &str) -> anyhow::Result<Inspection> {
        self.members()
            .ask(
                member,
                Job::Inspect {
                    restore: self.spec.number,
                },
                &[],
            )
            .await
            .context(member.to_owned())
    }

    pub async fn has_quorum(&self) -> bool {
        let members = running_members(self.namespace);
        join_all(members.iter().map(|member| self.inspect(member)))
            .await
            .iter()
            .flatten()
            .any(|found| found.has_quorum)
    }

    async fn prepare(&mut self) -> Result<Phase, Blocked> {
        let (namespace, number) = (self.namespace, self.spec.number);
        if self.spec.automatic && !automatic::await_time(self).await? {
            return Ok(Phase::Cancelled);
        } else if self
            .control_plane
            .view::<ControlPlane>()
            .has_unmanaged_etcd()
        {
            return Err(Blocked::invalid("the cluster's etcd is unmanaged"));
        } else if restores::told(namespace)
            .undone
            .into_iter()
            .chain([self.status.previous])
            .any(|used| number <= used)
        {
            return Err(Blocked::invalid(
                "spec.number: an earlier restore has had this number or a higher one",
            ));
        } else if let Some(obstacle) = claims::obstacle_to_stopping(namespace) {
            return Err(Blocked::invalid(obstacle));
        } else if self.spec.backup.is_some() {
            encryption::check(namespace, &self.control_plane, number)?;
            identity::return_lost_keys(namespace, &self.control_plane, number).await?;
        }
        // The jobs need this build's launcher, and no other change of the members may be under way.
        let (rollout, _) = self.rollout(ETCD);
        let is_current = match lifecycle::profile_of(&self.control_plane) {
            Profile::Kubernetes => self.control_plane.holds(UP_TO_DATE),
            Profile::OpenShift => self.require_launcher().map(|()| true)?,
        };
        let running = running_members(namespace);
        let are_enough = running.len() as u64 == rollout.wanted || self.age > GRACE_PERIOD;
        let is_steady =
            is_current && rollout.updated && pods::of_trials(namespace).next().is_none();
        if running.is_empty() || !is_steady || !are_enough {
            return Err(self.explain(ETCD).await);
        }
        match &self.spec.backup {
            Some(backup) => {
                self.status.founder = Some(self.check_room(backup.snapshot_bytes).await?)
            }
            None if self.spec.automatic => return automatic::choose(self, rollout.wanted).await,
            None => return survivors::choose(self, rollout.wanted).await,
        }
        Ok(Phase::AwaitingUser)
    }

    /// OpenShift's members get it only once there is a restore.
    fn require_launcher(&self) -> Result<(), Blocked> {
        let set: Live<Workload> = self
            .namespace
            .get(&names::etcd_members())
            .unwrap_or_default();
        match members::launcher(&set.spec.template.spec) {
            Some(_) => Ok(()),
            None => Err(self.complaint().map_or_else(
                || Blocked::waiting("Hostplane's control-plane-operator to prepare etcd's pods"),
                Blocked::failed,
            )),
        }
    }

    /// On every member that runs. It returns the first.
    pub async fn check_room(&self, snapshot_bytes: u64) -> Result<String, Blocked> {
        let running = running_members(self.namespace);
        for member in &running {
            let room = self
                .members()
                .order(member, Job::CheckRoom { snapshot_bytes })
                .await;
            judged(member, room)?;
        }
        running
            .into_iter()
            .next()
            .ok_or_else(|| Blocked::waiting("a member to run"))
    }

    /// On every member, so that the way back does not hang on one volume.
    async fn save(&mut self) -> Result<Phase, Blocked> {
        if self.control_plane.annotation(ESTABLISHED_KEYS).is_none() {
            return self.begin_switch().await;
        } else if self.spec.automatic && self.has_quorum().await {
            return Err(Blocked::invalid(survivors::HAS_QUORUM));
        }
        let (namespace, restore) = (self.namespace, self.spec.number);
        let contents = Contents::collect(
            namespace.cluster.namespace(&self.hosted.namespace),
            &self.hosted.name,
        )
        .await?;
        let file_name = Series::of_cluster(&contents).name_before_restore(contents.taken_at);
        let order = serde_json::to_vec(&SaveOrder {
            key: identity::backup_key(namespace, restore)?,
            contents,
        })
        .context("cannot write the order")?;
        let running = running_members(namespace);
        let answers = join_all(running.iter().map(|member| {
            self.members()
                .ask::<u64>(member, Job::Save { restore }, &order)
        }))
        .await;
        let (mut saved, mut faults, mut are_final) = (
            Vec::new(),
            Vec::new(),
            running.len() as u64 == self.rollout(ETCD).0.wanted,
        );
        for (member, answer) in running.into_iter().zip(answers) {
            match answer {
                Ok(revision) => saved.push((std::cmp::Reverse(revision), member)),
                Err(error) => {
                    are_final &= error.is::<Verdict>();
                    faults.push(format!("{member}: {}", describe(&*error)));
                }
            }
        }
        saved.sort();
        // Any majority has a member with every acknowledged write.
        let is_whole = saved.len() as u64 > self.rollout(ETCD).0.wanted / 2;
        let causes = faults.join("; ");
        let faults = format!("the present state cannot be saved: {causes}");
        let must_save = !is_whole
            && (self.has_quorum().await
                || saved.is_empty() && identity::replaces_keys(namespace, restore)?);
        if !is_whole && (must_save || !are_final) && self.age <= GRACE_PERIOD {
            tokio::time::sleep(PAUSE).await;
            return Err(Blocked::failed(faults));
        } else if must_save {
            return Err(Blocked::invalid(faults));
        }
        let members: Vec<_> = saved.into_iter().map(|(_, member)| member).collect();
        let is_unsaved = members.is_empty() && survivors::any_has_data(self).await;
        let warning = is_unsaved.then(|| format!("no backup has its earlier state: {causes}"));
        self.status.warnings = Vec::from_iter(warning);
        self.status.way_back = (!members.is_empty()).then_some(WayBack { file_name, members });
        self.begin_switch().await
    }

    /// The last moment at which giving up costs no restart of etcd.
    pub async fn begin_switch(&self) -> Result<Phase, Blocked> {
        let founder = self.founder()?;
        match claims::obstacle_to_stopping(self.namespace) {
            Some(obstacle) => Err(Blocked::invalid(obstacle)),
            None if self.inspect(founder).await?.has_restored_data => Ok(Phase::Switching),
            None => Err(Blocked::invalid(format!("{founder} has lost the new data"))),
        }
    }

    async fn switch(&mut self) -> Result<Phase, Blocked> {
        self.await_stop(ETCD)?;
        if restores::told(self.namespace).restore != Some(self.spec.number) {
            return Err(Blocked::waiting("the control plane's controller"));
        }
        if self.backup().is_some() {
            let of_keys = identity::take_on(self.namespace, &self.control_plane, self.spec.number);
            self.status.warnings.extend(of_keys.await?);
        }
        Ok(Phase::Loading)
    }

    async fn load(&self) -> Result<Phase, Blocked> {
        let ((rollout, _), founder) = (self.rollout(ETCD), self.founder()?);
        // After the loss of two nodes, the others may have no place for a long time.
        if rollout.ready > rollout.wanted / 2 || rollout.ready > 0 && self.age > GRACE_PERIOD {
            return Ok(Phase::Starting);
        }
        let is_late = rollout.ready == 0 && self.age > GRACE_PERIOD / 4;
        if is_late
            && self
                .inspect(founder)
                .await
                .is_ok_and(|found| !found.has_restored_data)
            && !self.has_quorum().await
        {
            return Err(Blocked::invalid(format!("{founder} has lost the new data")));
        }
        Err(self.explain(ETCD).await)
    }

    /// The members move their data back as they start.
    async fn roll_back(&mut self) -> Result<Phase, Blocked> {
        self.await_writers_stop()?;
        self.await_stop(ETCD)?;
        if !restores::told(self.namespace)
            .undone
            .contains(&self.spec.number)
        {
            return Err(Blocked::waiting("the control plane's controller"));
        }
        self.status.warnings = identity::give_back(self.namespace, self.spec.number).await?;
        Ok(end_without_success(&self.status))
    }

    fn await_writers_stop(&self) -> Result<(), Blocked> {
        WRITERS
            .into_iter()
            .try_for_each(|name| self.await_stop(name))
    }

    fn await_stop(&self, name: ComponentName) -> Result<(), Blocked> {
        if !pods::runs(self.namespace, name) {
            return Ok(());
        }
        Err(
            match (pods::of(self.namespace, name).next(), self.complaint()) {
                (_, Some(complaint)) => {
                    Blocked::failed(format!("{name} cannot be stopped: {complaint}"))
                }
                (Some(pod), None) => Blocked::waiting(format!("pod {} to end", pod.name())),
                (None, None) => Blocked::waiting(format!("{name} to stop")),
            },
        )
    }

    fn rollout(&self, name: ComponentName) -> (Rollout, Live<Scale>) {
        let workload = self
            .namespace
            .get(&names::kind_of(name).named(name.0))
            .unwrap_or_default();
        (Rollout::of(&workload), workload)
    }

    /// Why the workload is not as the phase needs it.
    async fn explain(&self, workload: ComponentName) -> Blocked {
        Blocked::failed(match self.complaint() {
            Some(complaint) => complaint,
            None => Rollout::explain(self.namespace, &self.rollout(workload).1).await,
        })
    }

    /// Why the control plane's controller does not follow its plan.
    fn complaint(&self) -> Option<String> {
        let names = [
            "ValidHostedControlPlaneConfiguration",
            "ValidReleaseInfo",
            "ReconciliationActive",
            "ReconciliationSucceeded",
        ];
        let mut conditions = names
            .into_iter()
            .filter_map(|name| self.control_plane.condition(name));
        conditions
            .find(AnyCondition::is_false)
            .map(|condition| condition.message)
    }
}
