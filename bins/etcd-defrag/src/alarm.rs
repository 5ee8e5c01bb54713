//! Clearing NOSPACE, which etcd never does by itself.

use anyhow::{Context, ensure};
use hostplane_etcd::{Connection, Dialer, Endpoint};

use crate::survey::{Survey, Voter};

/// etcd raises the alarm for the write that would cross the quota, so a full database may be just
/// below it.
const MAX_PERCENT_OF_QUOTA: u64 = 95;
const QUOTA_METRIC: &str = "etcd_server_quota_backend_bytes";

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
    let page = hostplane_etcd::page(dialer, endpoint, "/metrics").await?;
    quota_in(&String::from_utf8_lossy(&page)).with_context(|| format!("it has no {QUOTA_METRIC}"))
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
