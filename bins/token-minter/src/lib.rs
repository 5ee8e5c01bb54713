//! `token-minter`: a sidecar that keeps a service account's token fresh in a file.

mod api;
mod credentials;
mod flags;
mod token;

use std::time::Duration;

use anyhow::Context;
use hostplane_runtime::{describe, signals};
use jiff::Timestamp;

pub use crate::flags::Flags;

const RETRY: Duration = Duration::from_secs(10);

pub fn run(flags: Flags) -> anyhow::Result<()> {
    hostplane_runtime::block_on(signals::until_terminated(async {
        if flags.oneshot {
            return mint(&flags).await.map(drop);
        }
        loop {
            let pause = mint(&flags).await.unwrap_or_else(|error| {
                tracing::warn!(
                    error = describe(&*error),
                    "no new token; trying again in {RETRY:?}"
                );
                RETRY
            });
            tokio::time::sleep(pause).await;
        }
    }))
}

/// Writes a new token, and says how soon the next is due. No client outlives the call.
async fn mint(flags: &Flags) -> anyhow::Result<Duration> {
    let client = flags.credentials().client().await?;
    let account = flags.service_account();
    account.create_if_missing(&client).await?;
    let token = account
        .request_token(&client, &flags.token_audience)
        .await?;
    let path = flags.token_file.display();
    // The container that reads the token may run as another user.
    hostplane_runtime::file::replace(&flags.token_file, token.secret.as_bytes(), 0o644)
        .with_context(|| format!("cannot write {path}"))?;
    tracing::info!(file = %path, expires = %token.expires, "wrote a token");
    Ok(token.renew_after(Timestamp::now()))
}
