//! `etcd-member`: the first process in etcd's container. It decides how the member starts, and watches over it.
//!
//! etcd must be told whether it founds a cluster or joins one, and the wrong answer loses data. The
//! right one depends on the volume and on the other members at that very moment, so no pod template
//! can hold it, and etcd's image has no shell to work it out.
//!
//! The operator and the commands run its other jobs in the same container, by `exec`.

mod audit;
mod damage;
mod etcd;
mod flags;
mod health;
mod install;
mod life;
mod open_files;
mod peers;
mod restore;
mod salvage;
mod trial;
mod volume;
mod watchdog;
mod way_back;

use std::fmt;
use std::io::{self, BufWriter};

use anyhow::Context;
use hostplane_runtime::{block_on, describe};
use serde::Serialize;

use crate::etcd::Program;
pub use crate::flags::Flags;
use crate::flags::{Job, Member};

/// An end that the operator reads from the pod's status, by its exit code.
#[derive(Debug)]
struct Exit(i32, String);

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.1)
    }
}

impl std::error::Error for Exit {}

pub fn run(Flags { member, job }: Flags) -> anyhow::Result<()> {
    let outcome = block_on(work(&member, job));
    if let Err(error) = &outcome
        && let Some(Exit(code, _)) = error.downcast_ref()
    {
        tracing::error!("{}", describe(&**error));
        std::process::exit(*code)
    }
    outcome
}

async fn work(member: &Member, job: Job) -> anyhow::Result<()> {
    match job {
        Job::Install { folder } => install::into(&folder)
            .with_context(|| format!("cannot install into {}", folder.display())),
        Job::Run { command } => life::live(&Program::new(member, command)).await,
        Job::Try { command } => trial::run(&Program::new(member, command)).await,
        Job::Snapshot => {
            // After this read, the member has every write that was acknowledged.
            let mut own = member.peers()?.itself().await?;
            own.snapshot(BufWriter::new(io::stdout().lock())).await
        }
        Job::Inspect { number } => answer(&restore::inspect(member, number).await?),
        Job::Survey => answer(&salvage::survey(member)?),
        Job::CheckRoom { bytes } => restore::check_room(member, bytes),
        Job::Receive { number } => restore::receive(member, number, io::stdin().lock()),
        Job::Stage { number } => {
            let _turn = member.take_turn()?;
            restore::stage(&Program::of_the_pod(member)?, number).await
        }
        Job::Salvage { number } => {
            let _turn = member.take_turn()?;
            salvage::stage(&Program::of_the_pod(member)?, number).await
        }
        Job::Save { number } => {
            let _turn = member.take_turn()?;
            answer(
                &way_back::save(&Program::of_the_pod(member)?, number, io::stdin().lock()).await?,
            )
        }
        Job::Saved { number } => way_back::copy(member, number, io::stdout().lock()),
        Job::Discard { number } => {
            let _turn = member.take_turn()?;
            member.volume().discard(number)
        }
    }
}

fn answer(value: &impl Serialize) -> anyhow::Result<()> {
    hostplane_runtime::print(&serde_json::to_vec(value)?)
}
