//! What `restore`, `recover` and `import` share: they create a ControlPlaneRestore, and watch it.

use anyhow::{Context, bail, ensure};
use hostplane_api::restore::{self, Backup, Phase, Spec, Status};
use hostplane_control_plane::controller::restores::{next_number, told_by};
use hostplane_engine::{Blocked, Live, Manifest, ObjectId, Patch, kinds};
use serde::Serialize;

use crate::output::tell;
use crate::progress::WaitOptions;
use crate::state::State;
use crate::upkeep::{NamedCluster, require_awake, require_managed_etcd};

pub struct Restoring<'a> {
    pub cluster: NamedCluster<'a>,
    pub object: Live,
    pub spec: Spec,
    pub status: Status,
}

/// One field of the spec.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
enum Decision {
    Proceed(bool),
    Cancel(bool),
}

/// For a cluster that exists.
pub fn check_can_begin(hosted: &Live) -> anyhow::Result<()> {
    require_managed_etcd(hosted)?;
    require_awake(hosted)?;
    ensure!(
        !hosted.pause(jiff::Timestamp::now()).is_on(),
        "spec.pausedUntil: a paused cluster cannot be restored"
    );
    Ok(())
}

impl<'a> Restoring<'a> {
    fn read(cluster: NamedCluster<'a>, object: Live) -> anyhow::Result<Self> {
        let (spec, status) = (
            hostplane_api::parse(object.json(), "spec")?,
            hostplane_api::parse(object.json(), "status")?,
        );
        Ok(Self {
            cluster,
            object,
            spec,
            status,
        })
    }

    /// The oldest first.
    pub async fn all(cluster: NamedCluster<'a>) -> anyhow::Result<Vec<Self>> {
        let objects = cluster
            .management
            .list(&cluster.inside(), kinds::RESTORE)
            .await?;
        let mut all = objects
            .into_iter()
            .map(|object| Self::read(cluster, object))
            .collect::<anyhow::Result<Vec<_>>>()?;
        all.sort_by_key(|restoring| restoring.spec.number);
        Ok(all)
    }

    /// One that still waits for its command is given up. One that has been told to proceed is an error.
    pub async fn create(
        cluster: NamedCluster<'a>,
        backup: Option<Backup>,
        member: Option<String>,
    ) -> anyhow::Result<Self> {
        let (management, inside, earlier) = (
            cluster.management,
            cluster.inside(),
            Self::all(cluster).await?,
        );
        for unfinished in earlier
            .iter()
            .filter(|earlier| !earlier.status.phase.has_ended())
        {
            ensure!(
                !unfinished.is_under_way() || unfinished.spec.cancel,
                "{} is under way; `hostplane restore {}` follows it with --wait, and takes it back with --cancel",
                unfinished.id(),
                cluster.name
            );
            unfinished.cancel().await?;
        }
        let etcd = management
            .find(&inside, &kinds::STATEFUL_SET.named("etcd"))
            .await?
            .unwrap_or_default();
        let numbers = earlier.iter().map(|earlier| earlier.spec.number);
        let number = next_number(numbers, told_by(&etcd.with_view()));
        let spec = Spec {
            number,
            backup,
            member,
            ..Spec::default()
        };
        let object = Manifest::with_spec(kinds::RESTORE, &restore::name(number), &spec);
        Self::read(cluster, management.create_in(&inside, object).await?)
    }

    /// Whether it needs no command any more.
    pub fn is_under_way(&self) -> bool {
        self.spec.proceed || self.status.phase > Phase::AwaitingUser
    }

    pub fn id(&self) -> ObjectId {
        self.object.id()
    }

    pub async fn proceed(&self) -> anyhow::Result<()> {
        self.change(Decision::Proceed(true)).await
    }

    pub async fn cancel(&self) -> anyhow::Result<()> {
        self.change(Decision::Cancel(true)).await
    }

    /// Until the operator needs the command.
    pub async fn await_turn(&mut self, waiting: &WaitOptions) -> anyhow::Result<()> {
        self.follow(waiting, "etcd's members", |phase| {
            phase >= Phase::AwaitingUser
        })
        .await?;
        if self.status.phase.has_ended() {
            self.check_success()
        } else {
            Ok(())
        }
    }

    pub async fn await_end(&mut self, waiting: &WaitOptions) -> anyhow::Result<()> {
        self.await_phase(Phase::Succeeded, waiting).await
    }

    /// Or a later one. Each phase gets the whole timeout.
    pub async fn await_phase(&mut self, phase: Phase, waiting: &WaitOptions) -> anyhow::Result<()> {
        while self.status.phase < phase {
            let present = self.status.phase;
            self.follow(waiting, awaited(present), |phase| phase != present)
                .await?;
        }
        Ok(())
    }

    pub fn check_success(&self) -> anyhow::Result<()> {
        let kept = format!("cluster {} keeps the data that it had", self.cluster.name);
        match (self.status.phase, &self.status.failure) {
            (Phase::Succeeded, _) => Ok(()),
            (_, Some(failure)) => bail!("{failure}; {kept}"),
            _ => bail!("{} was cancelled, and {kept}", self.id()),
        }
    }

    async fn change(&self, decision: Decision) -> anyhow::Result<()> {
        self.cluster
            .management
            .change(
                self.object.namespace(),
                &self.id(),
                Patch::new().spec(&decision),
            )
            .await
    }

    async fn follow(
        &mut self,
        waiting: &WaitOptions,
        what: &str,
        is_reached: impl Fn(Phase) -> bool,
    ) -> anyhow::Result<()> {
        let NamedCluster { management, name } = self.cluster;
        let check = async || {
            let hosted = management
                .find(&management.namespace, &kinds::HOSTED_CLUSTER.named(name))
                .await?;
            let Some(hosted) = hosted.filter(|hosted| !hosted.is_being_deleted()) else {
                return Err(Blocked::invalid(format!("cluster {name} was deleted")));
            };
            let Some(object) = management.find(self.object.namespace(), &self.id()).await? else {
                return Err(Blocked::invalid(format!(
                    "{} was deleted, which takes it back",
                    self.id()
                )));
            };
            let now = Self::read(self.cluster, object).with_context(|| self.id().to_string())?;
            let why = match (is_reached(now.status.phase), now.status.since) {
                (true, _) => return Ok(now),
                (false, Some(_)) if now.status.message.is_empty() => format!("waiting for {what}"),
                (false, Some(_)) => now.status.message,
                (false, None) => match State::of_cluster(&hosted).message {
                    why if why.is_empty() => "the operator has not begun".into(),
                    why => why,
                },
            };
            Err(Blocked::waiting(why))
        };
        *self = waiting.wait_for(what, check).await?;
        if let (Phase::RollingBack, Some(failure)) = (self.status.phase, &self.status.failure) {
            tell(&format!("It has failed: {failure}"));
        }
        Ok(())
    }
}

fn awaited(phase: Phase) -> &'static str {
    match phase {
        Phase::Proving => "etcd to load the snapshot beside its data",
        Phase::StoppingWrites => "the API servers to stop",
        Phase::Saving => "the present data to be saved",
        Phase::Switching => "etcd to stop",
        Phase::Loading => "etcd to start with the new data",
        Phase::Starting => "the API servers to start",
        Phase::RollingBack => "the return to the old data",
        _ => "the operator",
    }
}
