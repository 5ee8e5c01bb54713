//! The pod of a continuous backup, and the jobs that the operator has it do.

use std::io;
use std::time::Duration;

use anyhow::Context;
use hostplane_api::continuous_backup::{Assembly, LABEL, PROGRAM};
use hostplane_api::views;
use hostplane_engine::{Exec, Live, Namespace, kinds};

const LONGEST_ANSWER: usize = 16 << 10;
/// The jobs read whole databases.
const SILENCE_LIMIT: Duration = Duration::from_mins(20);

pub struct Pod<'a> {
    home: Namespace<'a>,
    live: Live<views::Pod>,
}

impl<'a> Pod<'a> {
    /// `deployment` is beside the HostedCluster.
    pub async fn find(home: Namespace<'a>, deployment: &str) -> anyhow::Result<Self> {
        let pods = home
            .fetch_selected(kinds::POD, &format!("{LABEL}={deployment}"))
            .await?;
        let runs = |pod: &Live<views::Pod>| {
            let program = pod.status.container(PROGRAM);
            !pod.is_being_deleted() && program.is_some_and(|one| one.state.running.is_some())
        };
        let live = pods
            .into_iter()
            .find(runs)
            .with_context(|| format!("no pod of Deployment {deployment} runs"))?;
        Ok(Self { home, live })
    }

    /// Has it put the latest state together.
    pub async fn assemble(&self) -> anyhow::Result<Assembly> {
        let mut answer = io::Cursor::new(vec![0; LONGEST_ANSWER].into_boxed_slice());
        self.job("assemble")
            .run(self.home, &mut io::empty(), &mut answer)
            .await?;
        serde_json::from_slice(&answer.get_ref()[..answer.position() as usize])
            .context("its answer is unreadable")
    }

    /// Sends the snapshot of that state to a program in another pod.
    pub async fn send(&self, receiver: (&Exec<'_>, Namespace<'_>)) -> anyhow::Result<()> {
        self.job("assembled").pipe(self.home, receiver).await
    }

    /// With the flags that the pod has. Its own job is the last word.
    fn job(&self, name: &str) -> Exec<'_> {
        let container = self
            .live
            .spec
            .container(PROGRAM)
            .cloned()
            .unwrap_or_default();
        let mut command = [container.command, container.args].concat();
        command.pop();
        // Only the kubelet reads `$$` as one.
        let command = command
            .iter()
            .map(|word| word.replace("$$", "$"))
            .chain([name.into()]);
        Exec {
            pod: self.live.name(),
            container: PROGRAM,
            command: command.collect(),
            silence_limit: SILENCE_LIMIT,
        }
    }
}
