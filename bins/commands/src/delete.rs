//! `hostplane delete`.

use hostplane_api::upkeep::CONFIRM_DELETION;
use hostplane_engine::kinds;
use hostplane_engine::object::Fields;
use serde_json::json;

use crate::management::Management;
use crate::options::Options;
use crate::output::{confirm, tell};
use crate::progress::{Patience, Step};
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
        patience: Patience,
    },
}

pub fn run(
    Flags {
        what: What::Cluster {
            name,
            yes,
            patience,
        },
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
            // The uid makes it fail on a later cluster of that name.
            let patch = json!({ "metadata": { "uid": cluster.uid(), "annotations": { CONFIRM_DELETION: name } } });
            management.change(&management.namespace, &id, patch).await?;
            if let Err(error) = management.delete(id.kind, &cluster).await {
                // Left there, it would let a later mistake through.
                let patch = json!({ "metadata": { "annotations": { CONFIRM_DELETION: cluster.annotation(CONFIRM_DELETION) } } });
                return management
                    .change(&management.namespace, &id, patch)
                    .await
                    .and(Err(error));
            }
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
            patience
                .wait_for(&format!("the deletion of cluster {name}"), check)
                .await?;
            tell(&format!("Cluster {name} is deleted."));
        }
        options
            .output
            .map_or(Ok(()), |format| format.print_object(cluster))
    })
}
