use std::fs::File;
use std::path::PathBuf;

use anyhow::Context;
use hostplane_api::member::{HEALTH_PORT, Instructions};
use hostplane_etcd::{Connection, TlsFiles};

use crate::peers::Peers;
use crate::volume::Volume;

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
    /// Find out whether this etcd could take the running members' place, without their data
    Try {
        /// As for `run`
        #[arg(last = true, required = true)]
        command: Vec<String>,
    },
    /// Write a snapshot of the running member to stdout
    Snapshot,
    /// Print whether the member has a quorum, and the data of a restore
    Inspect { number: u64 },
    /// Print how far the data of a member without a quorum goes
    Survey,
    /// Fail unless the volume has room to restore a snapshot of this size
    CheckRoom { bytes: u64 },
    /// Read the snapshot of a restore from stdin
    Receive { number: u64 },
    /// Load that snapshot, and keep the result for the member's start with --restore
    Stage { number: u64 },
    /// The same, with the member's own data in place of a snapshot
    Salvage { number: u64 },
    /// Make the backup of what a restore replaces, with the key and objects on stdin
    Save { number: u64 },
    /// Write that backup to stdout
    Saved { number: u64 },
    /// Remove what these jobs have made for a restore
    Discard { number: u64 },
}

#[derive(clap::Args)]
pub struct Member {
    /// The member's name, etcd-ORDINAL
    #[arg(long, env = "POD_NAME", default_value = "etcd-0")]
    pub name: String,
    /// The folder of its volume
    #[arg(long, value_name = "FOLDER", default_value = "/var/lib/etcd")]
    volume: PathBuf,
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
    /// Restores that were taken back. Their data gives way to what they replaced
    #[arg(long, value_name = "NUMBER,...", value_delimiter = ',')]
    pub undone: Vec<u64>,
    /// Where to serve /healthz and /status; 0 for nowhere
    #[arg(long, value_name = "ADDRESS", default_value_t = format!(":{HEALTH_PORT}"))]
    pub health_addr: String,
    #[command(flatten)]
    pub tls: TlsFiles,
}

pub type Ordinal = u8;
pub const MAX_MEMBERS: Ordinal = 3;

impl Member {
    pub fn ordinal(&self) -> anyhow::Result<Ordinal> {
        let ordinal = self
            .name
            .strip_prefix("etcd-")
            .and_then(|number| number.parse().ok());
        ordinal
            .filter(|ordinal| *ordinal < MAX_MEMBERS)
            .with_context(|| format!("--name: {:?} is not etcd-0, etcd-1 or etcd-2", self.name))
    }

    pub fn client_url(&self, ordinal: Ordinal) -> String {
        self.client_url.replace("{}", &ordinal.to_string())
    }

    pub fn peer_url(&self, ordinal: Ordinal) -> String {
        self.peer_url.replace("{}", &ordinal.to_string())
    }

    /// A restored cluster gets another ID, so that no member of the old one can take part in it.
    pub fn token(&self, restore: u64) -> String {
        if restore == 0 {
            self.token.clone()
        } else {
            format!("{}-{restore}", self.token)
        }
    }

    pub fn volume(&self) -> Volume<'_> {
        Volume(&self.volume)
    }

    pub fn peers(&self) -> anyhow::Result<Peers<'_>> {
        Ok(Peers {
            member: self,
            own: self.ordinal()?,
        })
    }

    /// A job goes on when its caller has gone, and the next call must wait for it.
    pub fn take_turn(&self) -> anyhow::Result<File> {
        let lock = File::create(self.scratch.join("etcd-job.lock"))?;
        lock.lock()
            .map(|()| lock)
            .context("cannot wait for an earlier job")
    }

    pub fn instructions(&self) -> anyhow::Result<Instructions> {
        let Some(path) = &self.instructions else {
            return Ok(Instructions::default());
        };
        let read = || anyhow::Ok(serde_json::from_slice(&std::fs::read(path)?)?);
        read().with_context(|| format!("cannot read {}", path.display()))
    }

    pub async fn connect(&self, ordinal: Ordinal) -> anyhow::Result<Connection> {
        self.connect_to(&self.client_url(ordinal)).await
    }

    /// The certificates are read anew, since they may have been renewed.
    pub async fn connect_to(&self, url: &str) -> anyhow::Result<Connection> {
        Connection::open(&self.tls.load()?, &url.parse()?).await
    }
}
