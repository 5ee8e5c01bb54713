//! `hostplane user-data`.

use anyhow::Context;
use hostplane_api::node_pool::{USER_DATA, USER_DATA_ENTRY, user_data_copy};
use hostplane_api::views::AnyCondition;
use hostplane_engine::{Live, kinds};

use crate::options::Options;
use crate::output;
use crate::state::{Phase, State};
use crate::views::cluster_of;

/// Print the Ignition config with which a machine joins a pool
#[derive(clap::Args)]
pub struct Flags {
    /// The NodePool
    pool: String,
    #[command(flatten)]
    options: Options,
}

pub fn run(
    Flags {
        pool: name,
        options,
    }: Flags,
) -> anyhow::Result<()> {
    crate::execute(async {
        let management = options.connect().await?;
        let pool = management.get(&kinds::NODE_POOL.named(&name)).await?;
        let State { phase, message } = State::of_pool(&pool);
        let secret = pool
            .annotation(USER_DATA)
            .with_context(|| match message.as_str() {
                "" => format!(
                    "pool {name} has no annotation {USER_DATA}, so its operator is not Hostplane"
                ),
                why => format!("pool {name} has no user data yet: {why}"),
            })?;
        let copy = management
            .find(
                &management.namespace,
                &kinds::SECRET.named(user_data_copy(&name)),
            )
            .await?;
        let (namespace, secret) = match copy
            .as_ref()
            .filter(|copy| copy.annotation(USER_DATA) == Some(secret))
        {
            Some(copy) => (management.namespace.clone(), copy.name()),
            None => (management.inside(&cluster_of(&pool)), secret),
        };
        let user_data = management
            .secret_entry(&namespace, secret, USER_DATA_ENTRY)
            .await?;
        // Nodes that are not Ready say nothing against the user data.
        if phase != Phase::Ready && !(phase == Phase::Waiting && waits_only_for_nodes(&pool)) {
            output::tell(&format!("Warning: pool {name} is {phase:?}: {message}"));
        }
        output::print_file(&user_data, options.output)
    })
}

/// Such a pool is not Ready for the very reason that its Nodes are not healthy.
fn waits_only_for_nodes(pool: &Live) -> bool {
    let reason = |name| Some(pool.condition(name).filter(AnyCondition::is_false)?.reason);
    let of_nodes = reason("AllNodesHealthy");
    of_nodes.is_some() && of_nodes == reason("Ready") && reason("ReconciliationSucceeded").is_none()
}
