//! etcd's pods, and the jobs that `etcd-member` does in them.

use std::io::{self, Read, Write};
use std::time::Duration;

use anyhow::Context;
use hostplane_api::member::CONTAINER;
use hostplane_api::views::{Pod, PodSpec};
use hostplane_engine::{Exec, Live, Namespace, kinds};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Contents, Members};

/// For a member of OpenShift, whose image has a shell and etcdctl.
const SNAPSHOT_SCRIPT: &str = include_str!("snapshot.sh");
const LONGEST_ANSWER: usize = 16 << 10;

#[derive(Clone, Copy)]
pub enum Job {
    Snapshot,
    Inspect { restore: u64 },
    Survey,
    CheckRoom { snapshot_bytes: u64 },
    Receive { restore: u64 },
    Stage { restore: u64 },
    Salvage { restore: u64 },
    Save { restore: u64 },
    Saved { restore: u64 },
    Discard { restore: u64 },
}

/// The input of [`Job::Save`].
#[derive(Deserialize, Serialize)]
pub struct SaveOrder {
    pub key: String,
    pub contents: Contents,
}

impl Job {
    fn words(self) -> impl Iterator<Item = String> {
        let (name, number) = match self {
            Self::Snapshot => ("snapshot", None),
            Self::Inspect { restore } => ("inspect", Some(restore)),
            Self::Survey => ("survey", None),
            Self::CheckRoom { snapshot_bytes } => ("check-room", Some(snapshot_bytes)),
            Self::Receive { restore } => ("receive", Some(restore)),
            Self::Stage { restore } => ("stage", Some(restore)),
            Self::Salvage { restore } => ("salvage", Some(restore)),
            Self::Save { restore } => ("save", Some(restore)),
            Self::Saved { restore } => ("saved", Some(restore)),
            Self::Discard { restore } => ("discard", Some(restore)),
        };
        [name.to_owned()]
            .into_iter()
            .chain(number.map(|number| number.to_string()))
    }

    fn silence_limit(self) -> Duration {
        match self {
            Self::Inspect { .. } | Self::CheckRoom { .. } | Self::Discard { .. } => {
                Duration::from_secs(30)
            }
            Self::Snapshot | Self::Receive { .. } | Self::Saved { .. } => Duration::from_mins(2),
            // These load or read a whole database.
            Self::Survey | Self::Stage { .. } | Self::Salvage { .. } | Self::Save { .. } => {
                Duration::from_mins(20)
            }
        }
    }
}

/// The members in a control plane's namespace.
#[derive(Clone, Copy)]
pub struct Pods<'a>(pub Namespace<'a>);

impl Pods<'_> {
    /// Runs the pod's own launcher, with the flags that it has there.
    pub async fn run(
        self,
        member: &str,
        job: Job,
        input: &mut (dyn Read + Send),
        output: &mut (dyn Write + Send),
    ) -> anyhow::Result<()> {
        self.exec(member, job)
            .await?
            .run(self.0, input, output)
            .await
    }

    pub async fn exec(self, member: &str, job: Job) -> anyhow::Result<Exec<'_>> {
        let pod = self
            .0
            .fetch(&kinds::POD.named(member))
            .await?
            .filter(runs)
            .context("it does not run")?;
        let command = match (launcher(&pod.spec), job) {
            (Some(launcher), _) => launcher.iter().cloned().chain(job.words()).collect(),
            (None, Job::Snapshot) => ["bash", "-c", SNAPSHOT_SCRIPT].map(String::from).into(),
            (None, _) => anyhow::bail!("it has no launcher yet"),
        };
        Ok(Exec {
            pod: member,
            container: CONTAINER,
            command,
            silence_limit: job.silence_limit(),
        })
    }

    /// For a job that answers in JSON.
    pub async fn ask<T: DeserializeOwned>(
        self,
        member: &str,
        job: Job,
        mut input: &[u8],
    ) -> anyhow::Result<T> {
        let mut answer = io::Cursor::new(vec![0; LONGEST_ANSWER].into_boxed_slice());
        self.run(member, job, &mut input, &mut answer).await?;
        serde_json::from_slice(&answer.get_ref()[..answer.position() as usize])
            .context("its answer is unreadable")
    }

    /// For one without input or answer.
    pub async fn order(self, member: &str, job: Job) -> anyhow::Result<()> {
        self.run(member, job, &mut io::empty(), &mut io::sink())
            .await
    }
}

impl Members for Pods<'_> {
    async fn names(&self) -> anyhow::Result<Vec<String>> {
        let mut pods = self
            .0
            .fetch_all(kinds::POD)
            .await
            .context("cannot list etcd's pods")?;
        pods.retain(runs);
        pods.sort_by_key(|pod| {
            !pod.status
                .container(CONTAINER)
                .is_some_and(|etcd| etcd.ready)
        });
        Ok(pods.iter().map(|pod| pod.name().into()).collect())
    }

    async fn snapshot(&self, name: &str, output: &mut (dyn Write + Send)) -> anyhow::Result<()> {
        self.run(name, Job::Snapshot, &mut io::empty(), output)
            .await
    }
}

/// The command of a member's `etcd-member`, without its job.
pub fn launcher(pod: &PodSpec) -> Option<&[String]> {
    let command = &pod.container(CONTAINER)?.command;
    Some(&command[..command.iter().position(|word| word == "run")?])
}

/// Whether it is a member's pod, in which a job can run.
pub fn runs(pod: &Live<Pod>) -> bool {
    let etcd = pod.status.container(CONTAINER);
    pod.label("app") == Some(CONTAINER)
        && !pod.is_being_deleted()
        && etcd.is_some_and(|etcd| etcd.state.running.is_some())
}
