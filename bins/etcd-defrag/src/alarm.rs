//! Clearing NOSPACE, which etcd never does by itself.

use anyhow::{Context, anyhow, ensure};
use bytes::Bytes;
use http::Request;
use http::header::HOST;
use http_body_util::{BodyExt, Empty, Limited};

use crate::survey::{Survey, Voter};
use hostplane_etcd::{Connection, REQUEST_TIMEOUT};
use hostplane_etcd::{Dialer, Endpoint, Protocol};

/// etcd raises the alarm for the write that would cross the quota, so a full database may be just
/// below it.
const MAX_PERCENT_OF_QUOTA: u64 = 95;
const QUOTA_METRIC: &str = "etcd_server_quota_backend_bytes";
const MAX_METRICS_BYTES: usize = 4 << 20;

/// Fails, and leaves the alarm, unless every voter has room.
pub async fn clear(dialer: &Dialer, survey: &Survey) -> anyhow::Result<()> {
    for voter in &survey.voters {
        check_room(dialer, voter).await?;
    }
    let any = survey
        .voters
        .first()
        .context("etcd lists no voting member")?;
    let mut connection = Connection::open(dialer, &any.member.endpoint).await?;
    for raised_by in &survey.space_alarms {
        connection.clear_space_alarm(*raised_by).await?;
    }
    Ok(())
}

async fn check_room(dialer: &Dialer, voter: &Voter) -> anyhow::Result<()> {
    let Voter {
        member, db_bytes, ..
    } = voter;
    let quota = match voter.quota_bytes {
        Some(quota) => quota,
        None => quota_from_metrics(dialer, &member.endpoint)
            .await
            .with_context(|| {
                format!(
                    "cannot read the quota of member {} from its /metrics",
                    member.name
                )
            })?,
    };
    ensure!(
        *db_bytes <= quota / 100 * MAX_PERCENT_OF_QUOTA,
        "member {} still holds {db_bytes} bytes of a quota of {quota}; delete keys and compact, or raise the quota",
        member.name
    );
    Ok(())
}

async fn quota_from_metrics(dialer: &Dialer, endpoint: &Endpoint) -> anyhow::Result<u64> {
    let page = tokio::time::timeout(REQUEST_TIMEOUT, metrics_page(dialer, endpoint)).await;
    let page = page.map_err(|_| anyhow!("no answer within {REQUEST_TIMEOUT:?}"))??;
    quota_in(&String::from_utf8_lossy(&page)).with_context(|| format!("it has no {QUOTA_METRIC}"))
}

async fn metrics_page(dialer: &Dialer, endpoint: &Endpoint) -> anyhow::Result<Bytes> {
    let stream = dialer.dial(endpoint, Protocol::Http1).await?;
    let request = Request::get("/metrics")
        .header(HOST, endpoint.to_string())
        .body(Empty::<Bytes>::new())?;
    let answer = hostplane_runtime::http::client::send_over(stream, request).await?;
    ensure!(
        answer.status().is_success(),
        "it answers {}",
        answer.status()
    );
    let body = Limited::new(answer.into_body(), MAX_METRICS_BYTES)
        .collect()
        .await;
    Ok(body.map_err(anyhow::Error::from_boxed)?.to_bytes())
}

fn quota_in(page: &str) -> Option<u64> {
    let value = page
        .lines()
        .find_map(|line| line.strip_prefix(QUOTA_METRIC)?.strip_prefix(' '))?;
    let bytes: f64 = value.parse().ok()?;
    // A negative quota is none at all.
    Some(if bytes < 0.0 { u64::MAX } else { bytes as u64 })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_quota_is_read_as_prometheus_writes_it() {
        let page = |value| {
            format!("# TYPE {QUOTA_METRIC} gauge\n{QUOTA_METRIC}_other 1\n{QUOTA_METRIC} {value}\n")
        };
        assert_eq!(quota_in(&page("2.147483648e+09")), Some(2 << 30));
        assert_eq!(quota_in(&page("-1")), Some(u64::MAX));
        assert_eq!(quota_in(&page("much")), None);
        assert_eq!(quota_in(""), None);
    }
}
