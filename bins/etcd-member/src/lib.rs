//! `etcd-member`: the first process in etcd's container. It decides how the member starts.
//!
//! etcd must be told whether it founds a cluster or joins one, and the wrong answer loses data. The
//! right one depends on the volume and on the other members at that very moment, so no pod template
//! can hold it, and etcd's image has no shell to work it out.

mod etcd;
mod flags;
mod install;
mod life;
mod peers;
mod restore;
mod volume;

use std::io::{self, BufWriter};

use anyhow::Context;
use hostplane_api::upkeep::DATA_LOST;
use hostplane_runtime::describe;

pub use crate::flags::Flags;
use crate::flags::Job;

pub fn run(Flags { member, job }: Flags) -> anyhow::Result<()> {
    match job {
        Job::Install { folder } => {
            install::into(&folder).with_context(|| format!("cannot install into {}", folder.display()))
        }
        Job::Receive => restore::receive(&member, io::stdin().lock()),
        Job::Snapshot { without_quorum } => hostplane_runtime::block_on(async {
            let mut own = member.connect(member.ordinal()?).await?;
            // After this read, the member has every write that was acknowledged.
            if !without_quorum {
                own.read_with_quorum().await?;
            }
            own.snapshot(BufWriter::new(io::stdout().lock())).await
        }),
        Job::Run { command } => match hostplane_runtime::block_on(life::live(&member, &command)) {
            Err(error) if error.is::<life::DataLost>() => {
                tracing::error!("{}", describe(&*error));
                std::process::exit(DATA_LOST)
            }
            outcome => outcome,
        },
    }
}
