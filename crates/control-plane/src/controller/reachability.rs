//! Whether clients can get to the API server. The only I/O that does not go to the management API.

use std::time::Duration;

use anyhow::{Context, ensure};
use hostplane_api::control_plane::Endpoint;

use hostplane_engine::conditions::Finding;

use hostplane_runtime::describe;
use hostplane_runtime::probe::Target;

const PROBE_TIMEOUT: Duration = Duration::from_secs(10);
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(5);

pub(super) async fn knock(door: Option<Endpoint>) -> anyhow::Result<()> {
    let Some(door) = door else { return Ok(()) };
    let target: Target = format!("{}/healthz", door.url()).parse()?;
    let status = target
        .status(PROBE_TIMEOUT)
        .await
        .with_context(|| format!("GET {target}"))?;
    ensure!(status.is_success(), "GET {target}: {status}");
    Ok(())
}

pub async fn external_dns(hostname: Option<&str>) -> Finding {
    let Some(hostname) = hostname else {
        return Finding::unknown("the API server has no configured host name");
    };
    let cause =
        match tokio::time::timeout(LOOKUP_TIMEOUT, tokio::net::lookup_host((hostname, 0))).await {
            Ok(Ok(_)) => return Finding::as_expected(""),
            Ok(Err(error)) => describe(&error),
            Err(_) => format!("no answer within {LOOKUP_TIMEOUT:?}"),
        };
    Finding::new(
        false,
        "ExternalDNSHostNotReachable",
        format!("cannot resolve {hostname}: {cause}"),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_name_that_resolves_is_reachable() {
        assert!(external_dns(Some("localhost")).await.holds());
    }
}
