//! The etcd process.

use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use hostplane_etcd::Connection;
use rustix::process::{Pid, Signal, kill_process};
use tokio::process::{Child, Command};
use tokio::time::{sleep, timeout};

use crate::flags::Member;

pub const POLL: Duration = Duration::from_millis(200);
/// Less than the pod's grace period.
const STOP_LIMIT: Duration = Duration::from_secs(60);
/// A large database takes long to load.
const START_LIMIT: Duration = Duration::from_mins(8);

/// With whom a member starts. etcd ignores this once it has a log.
pub enum Cluster {
    /// Should the log have gone meanwhile, etcd fails and does not start empty.
    Known,
    Alone,
    /// `NAME=PEER_URL,...`
    Existing(String),
}

pub struct Etcd(Child);

impl Etcd {
    pub fn start(
        member: &Member,
        command: &[String],
        data: &Path,
        cluster: &Cluster,
    ) -> anyhow::Result<Self> {
        Self::spawn(&mut prepare(member, command, data, cluster)?)
    }

    /// Runs it as a cluster of its own on ports that nobody knows, and returns once it answers.
    pub async fn start_in_private(
        member: &Member,
        command: &[String],
        data: &Path,
    ) -> anyhow::Result<(Self, Connection)> {
        let listen = || TcpListener::bind((Ipv4Addr::LOCALHOST, 0));
        let [clients, peers, metrics] = [listen()?, listen()?, listen()?].map(|held| held.local_addr());
        let url = format!("https://{}", clients?);
        let mut etcd = prepare(member, command, data, &Cluster::Alone)?;
        etcd.arg(format!("--listen-client-urls={url}"))
            .arg(format!("--listen-metrics-urls=http://{}", metrics?));
        etcd.arg(format!("--listen-peer-urls=https://{}", peers?)).arg("--snapshot-count=1");
        let mut etcd = Self::spawn(&mut etcd)?;
        let answers = async {
            loop {
                if let Ok(mut connection) = member.connect_to(&url).await
                    && connection.read_with_quorum().await.is_ok()
                {
                    return connection;
                }
                sleep(POLL).await;
            }
        };
        let connection = tokio::select! {
            connection = timeout(START_LIMIT, answers) => connection.map_err(|_| anyhow!("etcd gave no answer within {START_LIMIT:?}"))?,
            status = etcd.ended() => bail!("etcd ended with {}", status?),
        };
        Ok((etcd, connection))
    }

    pub async fn ended(&mut self) -> anyhow::Result<ExitStatus> {
        self.0.wait().await.context("cannot wait for etcd")
    }

    /// A leader hands its office over first.
    pub async fn stop(mut self) -> anyhow::Result<()> {
        if let Some(pid) = self.0.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)) {
            kill_process(pid, Signal::TERM)?;
        }
        match timeout(STOP_LIMIT, self.ended()).await {
            Ok(status) => status.map(drop),
            Err(_) => self.0.kill().await.context("cannot end etcd"),
        }
    }

    fn spawn(command: &mut Command) -> anyhow::Result<Self> {
        command.stdin(Stdio::null()).kill_on_drop(true).spawn().map(Self).context("cannot start etcd")
    }
}

/// Of a flag that is given twice, etcd takes the last.
fn prepare(member: &Member, command: &[String], data: &Path, cluster: &Cluster) -> anyhow::Result<Command> {
    let (program, flags) = command.split_first().context("there is no command")?;
    let own_url = member.peer_url(member.ordinal()?);
    let (state, members) = match cluster {
        Cluster::Known => ("existing", format!("{}={own_url}", member.name)),
        Cluster::Alone => ("new", format!("{}={own_url}", member.name)),
        Cluster::Existing(members) => ("existing", members.clone()),
    };
    let mut etcd = Command::new(program);
    etcd.args(flags).arg("--data-dir").arg(data);
    etcd.args(["--initial-cluster", &members, "--initial-cluster-state", state]);
    etcd.args(["--initial-cluster-token", &member.token()]);
    Ok(etcd)
}
