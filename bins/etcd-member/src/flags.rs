use std::path::PathBuf;

use anyhow::Context;
use hostplane_api::upkeep::Instructions;
use hostplane_etcd::{Connection, TlsFiles};

/// Start, repair and restore one member of a managed etcd
#[derive(clap::Args)]
pub struct Flags {
    #[command(flatten)]
    pub(crate) member: Member,
    #[command(subcommand)]
    pub(crate) job: Job,
}

#[derive(clap::Subcommand)]
pub enum Job {
    /// Copy this program and its libraries, so that it can run in another image
    Install {
        /// Where the copies go
        folder: PathBuf,
    },
    /// Run etcd
    Run {
        /// etcd and its flags, without those for its data and its first members
        #[arg(last = true, required = true)]
        command: Vec<String>,
    },
    /// Write a snapshot of the running member to stdout
    Snapshot {
        /// Take what the member has, even if it cannot tell whether that is all
        #[arg(long)]
        without_quorum: bool,
    },
    /// Read the snapshot for --restore from stdin, and hand it to the member that waits for it
    Receive,
}

#[derive(clap::Args)]
pub struct Member {
    /// The member's name, etcd-ORDINAL
    #[arg(long, env = "POD_NAME", default_value = "etcd-0")]
    pub name: String,
    /// The folder of its volume
    #[arg(long, value_name = "FOLDER", default_value = "/var/lib/etcd")]
    pub volume: PathBuf,
    /// A folder that lasts as long as the pod
    #[arg(long, value_name = "FOLDER", default_value = "/tmp")]
    pub scratch: PathBuf,
    /// Where each member serves clients, with {} for its ordinal
    #[arg(long, value_name = "URL", default_value = "https://etcd-{}:2379")]
    client_url: String,
    /// The same for peers
    #[arg(long, value_name = "URL", default_value = "https://etcd-{}:2380")]
    peer_url: String,
    /// Tells this cluster's members from those of another
    #[arg(long, default_value = "etcd")]
    token: String,
    /// The operator's JSON, which says whether the cluster is new [default: it is not]
    #[arg(long, value_name = "FILE")]
    instructions: Option<PathBuf>,
    /// Data from before the restore of this number is not used
    #[arg(long, value_name = "NUMBER", default_value_t = 0)]
    pub restore: u64,
    #[command(flatten)]
    tls: TlsFiles,
}

pub type Ordinal = u8;
pub const MAX_MEMBERS: Ordinal = 3;

impl Member {
    pub fn ordinal(&self) -> anyhow::Result<Ordinal> {
        let ordinal = self.name.strip_prefix("etcd-").and_then(|number| number.parse().ok());
        ordinal
            .filter(|ordinal| *ordinal < MAX_MEMBERS)
            .with_context(|| format!("--name: {:?} is not etcd-0, etcd-1 or etcd-2", self.name))
    }

    pub fn peer_url(&self, ordinal: Ordinal) -> String {
        self.peer_url.replace("{}", &ordinal.to_string())
    }

    /// A restored cluster gets another ID, so that no member of the old one can take part in it.
    pub fn token(&self) -> String {
        if self.restore == 0 { self.token.clone() } else { format!("{}-{}", self.token, self.restore) }
    }

    pub fn instructions(&self) -> anyhow::Result<Instructions> {
        let Some(path) = &self.instructions else { return Ok(Instructions::default()) };
        let read = || anyhow::Ok(serde_json::from_slice(&std::fs::read(path)?)?);
        read().with_context(|| format!("cannot read {}", path.display()))
    }

    pub async fn connect(&self, ordinal: Ordinal) -> anyhow::Result<Connection> {
        self.connect_to(&self.client_url.replace("{}", &ordinal.to_string())).await
    }

    /// The certificates are read anew, since they may have been renewed.
    pub async fn connect_to(&self, url: &str) -> anyhow::Result<Connection> {
        Connection::open(&self.tls.load()?, &url.parse()?).await
    }
}
