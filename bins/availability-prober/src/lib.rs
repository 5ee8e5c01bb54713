//! `availability-prober`: an init container that ends once an API server is ready for its clients.

mod checks;
mod flags;

use std::time::Duration;

use anyhow::{Context, ensure};
use hostplane_runtime::probe::Target;
use hostplane_runtime::{describe, kube_client, signals};

use crate::checks::Check;
pub use crate::flags::Flags;

const TARGET_TIMEOUT: Duration = Duration::from_secs(1);
const PAUSE: Duration = Duration::from_secs(1);

pub fn run(flags: Flags) -> anyhow::Result<()> {
    hostplane_runtime::block_on(signals::until_terminated(wait(flags)))
}

async fn wait(flags: Flags) -> anyhow::Result<()> {
    let checks = flags.checks()?;
    let client = match flags.kubeconfig() {
        Some(path) => Some(kube_client::from_file(path, "availability-prober").await?),
        None => None,
    };
    ensure!(
        client.is_some() || checks.is_empty(),
        "--required-api and the --wait-for flags need --kubeconfig"
    );
    while let Err(reason) = attempt(&flags.target, client.as_ref(), &checks).await {
        tracing::info!(error = describe(&*reason), "waiting");
        tokio::time::sleep(PAUSE).await;
    }
    tracing::info!(target = %flags.target, "available");
    Ok(())
}

async fn attempt(
    target: &Target,
    client: Option<&kube::Client>,
    checks: &[Check],
) -> anyhow::Result<()> {
    let status = target
        .status(TARGET_TIMEOUT)
        .await
        .with_context(|| format!("GET {target}"))?;
    ensure!(status.is_success(), "GET {target}: {status}");
    if let Some(client) = client {
        for check in checks {
            check.run(client).await?;
        }
    }
    Ok(())
}
