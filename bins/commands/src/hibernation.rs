//! `hostplane hibernate` and `hostplane wake`.

use hostplane_api::upkeep::HIBERNATE;

use crate::options::Options;
use crate::output::tell;
use crate::progress::WaitOptions;
use crate::upkeep::NamedCluster;

#[derive(clap::Args)]
struct Request {
    /// The HostedCluster
    name: String,
    #[command(flatten)]
    waiting: WaitOptions,
    #[command(flatten)]
    options: Options,
}

impl Request {
    fn carry_out(self, sleeps: bool) -> anyhow::Result<()> {
        let Self {
            name,
            waiting,
            options,
        } = self;
        crate::execute(async {
            let management = options.connect().await?;
            let (cluster, _) = NamedCluster::find(&management, &name).await?;
            cluster
                .annotate(HIBERNATE, sleeps.then_some("true"))
                .await?;
            let state = match (sleeps, waiting.no_wait) {
                (true, true) => "going into hibernation",
                (false, true) => "waking",
                (true, false) => cluster
                    .wait_until_hibernated(&waiting)
                    .await
                    .map(|()| "hibernated")?,
                (false, false) => cluster
                    .wait_until_available(&waiting)
                    .await
                    .map(|()| "awake")?,
            };
            tell(&format!("Cluster {name} is {state}."));
            Ok(())
        })
    }
}

pub mod hibernate {
    /// Stop every pod of a cluster's control plane, and keep its data
    #[derive(clap::Args)]
    pub struct Flags {
        #[command(flatten)]
        request: super::Request,
    }

    pub fn run(flags: Flags) -> anyhow::Result<()> {
        flags.request.carry_out(true)
    }
}

pub mod wake {
    /// Start a hibernated cluster
    #[derive(clap::Args)]
    pub struct Flags {
        #[command(flatten)]
        request: super::Request,
    }

    pub fn run(flags: Flags) -> anyhow::Result<()> {
        flags.request.carry_out(false)
    }
}
