//! `hostplane delete`.

use std::io::{BufRead, IsTerminal, Read};

use anyhow::{Context, ensure};
use hostplane_reconcile::kinds;
use hostplane_reconcile::object::Fields;

use crate::management::Management;
use crate::options::Options;
use crate::output::tell;
use crate::progress::{Patience, Step};
use crate::state::State;

/// Longer than any name.
const LONGEST_ANSWER: u64 = 1024;

/// Delete a cluster
#[derive(clap::Args)]
#[command(arg_required_else_help = true)]
pub struct Flags {
    #[command(subcommand)]
    what: What,
    #[command(flatten)]
    options: Options,
}

#[derive(clap::Subcommand)]
enum What {
    /// Delete a HostedCluster, with its pools and all of its data
    Cluster {
        /// The HostedCluster
        name: String,
        /// Do not ask
        #[arg(long, short)]
        yes: bool,
        #[command(flatten)]
        patience: Patience,
    },
}

pub fn run(Flags { what: What::Cluster { name, yes, patience }, options }: Flags) -> anyhow::Result<()> {
    crate::execute(async {
        let management = options.connect().await?;
        let id = kinds::HOSTED_CLUSTER.named(&name);
        let cluster = management.get(&id).await?;
        if !cluster.is_being_deleted() {
            if !yes {
                confirm(&management, &name)?;
            }
            management.delete(id.kind, &cluster).await?;
        }
        if patience.no_wait {
            tell(&format!("Cluster {name} is being deleted."));
        } else {
            let check = async || {
                let left = management.find(&management.namespace, &id).await?;
                Ok(match left.filter(|left| left.uid() == cluster.uid()) {
                    Some(left) => Step::Waiting(State::of_cluster(&left).message),
                    None => Step::Done(()),
                })
            };
            patience.wait_for(&format!("the deletion of cluster {name}"), check).await?;
            tell(&format!("Cluster {name} is deleted."));
        }
        options.output.map_or(Ok(()), |format| format.print_object(cluster))
    })
}

fn confirm(management: &Management, name: &str) -> anyhow::Result<()> {
    let stdin = std::io::stdin();
    let Management { namespace, server, .. } = management;
    let warning =
        format!("destroys cluster {namespace}/{name} at {server}, with its pools and all data in its etcd");
    ensure!(stdin.is_terminal(), "this {warning}; without a terminal to ask on, it needs --yes");
    tell(&format!("This {warning}. Type its name to go on:"));
    let mut answer = String::new();
    stdin.lock().take(LONGEST_ANSWER).read_line(&mut answer).context("cannot read the answer")?;
    ensure!(answer.trim() == name, "that is not its name, so nothing was deleted");
    Ok(())
}
