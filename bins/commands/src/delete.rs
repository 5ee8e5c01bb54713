//! `hostplane delete`.

use hostplane_api::upkeep::CONFIRM_DELETION;
use hostplane_engine::{Blocked, Patch, kinds};

use crate::management::{Management, only_for};
use crate::options::Options;
use crate::output::{confirm, tell};
use crate::progress::WaitOptions;
use crate::state::State;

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
        waiting: WaitOptions,
    },
}

pub fn run(
    Flags {
        what: What::Cluster { name, yes, waiting },
        options,
    }: Flags,
) -> anyhow::Result<()> {
    crate::execute(async {
        let management = options.connect().await?;
        let id = kinds::HOSTED_CLUSTER.named(&name);
        let cluster = management.get(&id).await?;
        if !(cluster.is_being_deleted() && cluster.annotation(CONFIRM_DELETION) == Some(&name)) {
            if !yes {
                let Management {
                    namespace, server, ..
                } = &management;
                let warning = format!(
                    "destroys cluster {namespace}/{name} at {server}, with its pools and all data in its etcd"
                );
                confirm(&warning, &name)?;
            }
            let patch = only_for(&cluster).annotation(CONFIRM_DELETION, name.as_str());
            management.change(&management.namespace, &id, patch).await?;
            if let Err(error) = management.delete(&cluster).await {
                // Left there, it would let a later mistake through.
                let patch =
                    Patch::new().annotation(CONFIRM_DELETION, cluster.annotation(CONFIRM_DELETION));
                return management
                    .change(&management.namespace, &id, patch)
                    .await
                    .and(Err(error));
            }
        }
        if waiting.no_wait {
            tell(&format!("Cluster {name} is being deleted."));
        } else {
            let check = async || {
                let left = management.find(&management.namespace, &id).await?;
                match left.filter(|left| left.uid() == cluster.uid()) {
                    Some(left) => Err(Blocked::waiting(State::of_cluster(&left).message)),
                    None => Ok(()),
                }
            };
            waiting
                .wait_for(&format!("the deletion of cluster {name}"), check)
                .await?;
            tell(&format!("Cluster {name} is deleted."));
        }
        options
            .output
            .map_or(Ok(()), |format| format.print_object(cluster.into_json()))
    })
}
