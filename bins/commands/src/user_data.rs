//! `hostplane user-data`.

use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use hostplane_api::node_pool::{
    IGNITION_ENTRY, USER_DATA, USER_DATA_ENTRY, USER_DATA_FORMAT, UserDataFormat, user_data_copy,
};
use hostplane_api::views::AnyCondition;
use hostplane_engine::{Live, kinds};
use hostplane_ignition::user_data::convert;
use hostplane_release::Profile;

use crate::management::Management;
use crate::options::Options;
use crate::output;
use crate::progress::POLL_INTERVAL;
use crate::state::{Phase, State};
use crate::views::{Cluster, cluster_of};

const PATIENCE: Duration = Duration::from_secs(5);

/// Print the user data with which a machine joins a pool
#[derive(clap::Args)]
pub struct Flags {
    /// The NodePool
    pool: String,
    /// ignition for Fedora CoreOS and Flatcar, cloud-init for other new machines, or script for one that already runs [default: the pool's]
    #[arg(long, value_parser = formats())]
    format: Option<UserDataFormat>,
    #[command(flatten)]
    options: Options,
}

pub fn run(
    Flags {
        pool: name,
        format,
        options,
    }: Flags,
) -> anyhow::Result<()> {
    crate::execute(async {
        let management = options.connect().await?;
        let pool = settled_pool(&management, &name).await?;
        let format =
            format.map_or_else(|| UserDataFormat::of(pool.annotation(USER_DATA_FORMAT)), Ok)?;
        check_format(format, &pool.view::<Cluster>().spec.release.image)?;
        ensure!(
            format == UserDataFormat::Ignition || options.output.is_none(),
            "--output is only for --format ignition"
        );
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
        let (namespace, id) = (
            management.inside(&cluster_of(&pool)),
            kinds::SECRET.named(secret),
        );
        let secret = match copy.filter(|copy| copy.annotation(USER_DATA) == Some(secret)) {
            Some(copy) => copy,
            None => {
                let original = management.find(&namespace, &id).await?;
                original.with_context(|| format!("{id} not found in namespace {namespace}"))?
            }
        };
        let pointer = secret.entry_text(IGNITION_ENTRY);
        let pointer = pointer.or_else(|| secret.entry_text(USER_DATA_ENTRY));
        let user_data = pointer
            .and_then(|pointer| convert(&pointer, format))
            .with_context(|| format!("{} holds no user data of Hostplane's", secret.id()))?;
        // Nodes that are not Ready say nothing against the user data.
        if phase != Phase::Ready && !(phase == Phase::Waiting && waits_only_for_nodes(&pool)) {
            output::tell(&format!("Warning: pool {name} is {phase:?}: {message}"));
        }
        output::print_file(&user_data, options.output)
    })
}

/// A script may ask in the very second in which it has made the pool.
async fn settled_pool(management: &Management, name: &str) -> anyhow::Result<Live> {
    let deadline = Instant::now() + PATIENCE;
    loop {
        let pool = management.get(&kinds::NODE_POOL.named(name)).await?;
        if pool.annotation(USER_DATA).is_some() || Instant::now() > deadline {
            return Ok(pool);
        }
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}

pub(crate) fn formats() -> impl TypedValueParser<Value = UserDataFormat> {
    PossibleValuesParser::new(UserDataFormat::NAMES).try_map(|name| name.parse::<UserDataFormat>())
}

pub(crate) fn check_format(format: UserDataFormat, release_image: &str) -> anyhow::Result<()> {
    ensure!(
        format == UserDataFormat::Ignition || Profile::of(release_image) == Profile::Kubernetes,
        "OpenShift's machines take only the format ignition"
    );
    Ok(())
}

/// Such a pool is not Ready for the very reason that its Nodes are not healthy.
fn waits_only_for_nodes(pool: &Live) -> bool {
    let reason = |name| Some(pool.condition(name).filter(AnyCondition::is_false)?.reason);
    let of_nodes = reason("AllNodesHealthy");
    of_nodes.is_some() && of_nodes == reason("Ready") && reason("ReconciliationSucceeded").is_none()
}
