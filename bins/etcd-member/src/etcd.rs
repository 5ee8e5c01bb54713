//! The etcd process.

use std::fs::{self, File};
use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use hostplane_etcd::Connection;
use hostplane_runtime::file;
use rustix::process::{Pid, Signal, kill_process};
use tokio::process::{Child, Command};
use tokio::time::{sleep, timeout};

use crate::flags::Member;

pub const POLL: Duration = Duration::from_millis(200);
/// Less than the pod's grace period.
const STOP_LIMIT: Duration = Duration::from_secs(60);
/// A large database takes long to load.
const START_LIMIT: Duration = Duration::from_mins(8);
/// Files in the scratch folder.
const COMMAND: &str = "etcd-command.json";
const JOB_LOG: &str = "etcd-job.log";

/// With whom a member starts. etcd ignores this once it has a log.
pub enum Cluster {
    /// Should the log have gone meanwhile, etcd fails and does not start empty.
    Known,
    Alone,
    /// `NAME=PEER_URL,...`
    Existing(String),
}

/// etcd and its flags, as this pod has them.
pub struct Program<'a> {
    pub member: &'a Member,
    words: Vec<String>,
    /// Where its output goes. That of a job's own process is its answer.
    log: Option<PathBuf>,
}

pub struct Etcd(Child);

impl<'a> Program<'a> {
    pub fn new(member: &'a Member, words: Vec<String>) -> Self {
        Self {
            member,
            words,
            log: None,
        }
    }

    /// For the jobs that run beside the member. Only the kubelet can fill in the pod's command.
    pub fn leave_for_jobs(&self) -> anyhow::Result<()> {
        let path = self.member.scratch.join(COMMAND);
        file::replace(&path, &serde_json::to_vec(&self.words)?, 0o600)
            .with_context(|| format!("cannot write {}", path.display()))
    }

    pub fn of_the_pod(member: &'a Member) -> anyhow::Result<Self> {
        let words = serde_json::from_slice(
            &fs::read(member.scratch.join(COMMAND)).context("the member has not started")?,
        )?;
        Ok(Self {
            member,
            words,
            log: Some(member.scratch.join(JOB_LOG)),
        })
    }

    /// It changes with etcd's version and with its flags.
    pub async fn signature(&self) -> anyhow::Result<String> {
        let version = Command::new(&self.words[0])
            .arg("--version")
            .output()
            .await
            .context("cannot start etcd")?;
        Ok(hostplane_engine::hash::of_text(
            [version.stdout, serde_json::to_vec(&self.words)?].concat(),
        ))
    }

    /// Of a flag that is given twice, etcd takes the last.
    pub fn flag(&self, name: &str) -> Option<&str> {
        self.words.iter().rev().find_map(|word| {
            word.strip_prefix("--")?
                .strip_prefix(name)?
                .strip_prefix('=')
        })
    }

    pub fn start(&self, data: &Path, cluster: &Cluster) -> anyhow::Result<Etcd> {
        Etcd::spawn(&mut self.command(data, cluster)?)
    }

    /// Runs it as a cluster of its own on ports that nobody knows, and returns once it answers.
    pub async fn start_in_private(
        &self,
        data: &Path,
        flags: &[&str],
    ) -> anyhow::Result<(Etcd, Connection)> {
        let listen = || TcpListener::bind((Ipv4Addr::LOCALHOST, 0));
        let [clients, peers, metrics] =
            [listen()?, listen()?, listen()?].map(|held| held.local_addr());
        let clients = clients?;
        // OpenShift's certificate has this name, and no address.
        let url = format!("https://localhost:{}", clients.port());
        let mut etcd = self.command(data, &Cluster::Alone)?;
        etcd.arg(format!("--listen-client-urls=https://{clients}"))
            .arg(format!("--listen-metrics-urls=http://{}", metrics?));
        etcd.arg(format!("--listen-peer-urls=https://{}", peers?))
            .args(flags);
        // A copy of a member's data knows the real peers. This certificate signs nothing, so it trusts none of them.
        etcd.arg("--peer-trusted-ca-file")
            .arg(&self.member.tls.cert_file);
        let mut etcd = Etcd::spawn(&mut etcd)?;
        let answers = async {
            loop {
                if let Ok(mut connection) = self.member.connect_to(&url).await
                    && connection.read_with_quorum().await.is_ok()
                {
                    return connection;
                }
                sleep(POLL).await;
            }
        };
        let connection = tokio::select! {
            connection = timeout(START_LIMIT, answers) => connection.map_err(|_| anyhow!("etcd gave no answer within {START_LIMIT:?}"))?,
            status = etcd.ended() => bail!("etcd ended with {}{}", status?, self.last_words()),
        };
        Ok((etcd, connection))
    }

    /// The message of the log's fatal line, without its fields, which may quote data.
    fn last_words(&self) -> String {
        #[derive(serde::Deserialize)]
        struct Line {
            level: String,
            msg: String,
        }
        let log = self
            .log
            .as_ref()
            .and_then(|log| fs::read_to_string(log).ok())
            .unwrap_or_default();
        let mut lines = log
            .lines()
            .filter_map(|line| serde_json::from_str::<Line>(line).ok());
        lines
            .find(|line| ["fatal", "panic"].contains(&&*line.level))
            .map(|line| format!(": {}", line.msg))
            .unwrap_or_default()
    }

    fn command(&self, data: &Path, cluster: &Cluster) -> anyhow::Result<Command> {
        let (member, mut etcd) = (self.member, Command::new(&self.words[0]));
        let own_url = member.peer_url(member.ordinal()?);
        let (state, members) = match cluster {
            Cluster::Known => ("existing", format!("{}={own_url}", member.name)),
            Cluster::Alone => ("new", format!("{}={own_url}", member.name)),
            Cluster::Existing(members) => ("existing", members.clone()),
        };
        etcd.args(&self.words[1..]).arg("--data-dir").arg(data);
        etcd.args([
            "--initial-cluster",
            &members,
            "--initial-cluster-state",
            state,
        ]);
        etcd.args(["--initial-cluster-token", &member.token(member.restore)]);
        if let Some(path) = &self.log {
            let log = File::create(path)?;
            etcd.stdout(log.try_clone()?).stderr(log);
        }
        Ok(etcd)
    }
}

impl Etcd {
    pub fn pid(&self) -> Option<Pid> {
        Pid::from_raw(self.0.id()?.try_into().ok()?)
    }

    pub async fn ended(&mut self) -> anyhow::Result<ExitStatus> {
        self.0.wait().await.context("cannot wait for etcd")
    }

    /// A leader hands its office over first.
    pub async fn stop(mut self) -> anyhow::Result<()> {
        if let Some(pid) = self.pid() {
            kill_process(pid, Signal::TERM)?;
            kill_process(pid, Signal::CONT)?;
        }
        match timeout(STOP_LIMIT, self.ended()).await {
            Ok(status) => status.map(drop),
            Err(_) => self.kill().await,
        }
    }

    pub async fn kill(mut self) -> anyhow::Result<()> {
        self.0.kill().await.context("cannot end etcd")
    }

    fn spawn(command: &mut Command) -> anyhow::Result<Self> {
        command
            .stdin(Stdio::null())
            .kill_on_drop(true)
            .spawn()
            .map(Self)
            .context("cannot start etcd")
    }
}
