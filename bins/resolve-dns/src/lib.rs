//! `resolve-dns`: an init container that ends once a name resolves.

use std::net::IpAddr;
use std::time::Duration;

use anyhow::{anyhow, ensure};
use clap::builder::NonEmptyStringValueParser;
use hostplane_runtime::flags::parse_duration;
use hostplane_runtime::{print, signals};

const PAUSE: Duration = Duration::from_secs(1);

/// Wait until a name resolves
#[derive(clap::Args)]
pub struct Flags {
    /// The name to look up; search domains apply
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    name: String,
    /// Give up after this long
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = parse_duration)]
    timeout: Duration,
}

pub fn run(Flags { name, timeout }: Flags) -> anyhow::Result<()> {
    ensure!(
        !name.contains(|c: char| c.is_whitespace() || c.is_control()),
        "{name:?} is not a host name"
    );
    hostplane_runtime::block_on(signals::until_terminated(async {
        let outcome = tokio::time::timeout(timeout, wait_for(&name)).await;
        outcome.map_err(|_| anyhow!("{name} did not resolve within {timeout:?}"))?
    }))
}

async fn wait_for(name: &str) -> anyhow::Result<()> {
    loop {
        match look_up(name).await {
            Ok(address) => return print(format!("{name} resolves to {address}\n").as_bytes()),
            Err(error) => print(format!("waiting for {name}: {error}\n").as_bytes())?,
        }
        tokio::time::sleep(PAUSE).await;
    }
}

/// The C library's resolver follows the pod's search domains, and remembers no failure.
async fn look_up(name: &str) -> anyhow::Result<IpAddr> {
    let first = tokio::net::lookup_host((name, 0)).await?.next();
    first
        .map(|address| address.ip())
        .ok_or_else(|| anyhow!("it has no address"))
}
