//! The conditions about etcd's room and consistency. The operator cannot ask the members: no other namespace reaches them.

use std::time::Duration;

use futures::future::join_all;
use hostplane_api::member::{Health, LOG_BYTES, VOLUME_FULL_BYTES};
use hostplane_api::upkeep::{ETCD_CONSISTENT, ETCD_HAS_ROOM, ETCD_WRITABLE};
use hostplane_engine::conditions::Finding;
use hostplane_runtime::probe::Target;

use crate::status::StatusAggregator;

const INTERVAL: Duration = Duration::from_secs(15);
const TIMEOUT: Duration = Duration::from_secs(5);
const MAX_MEMBERS: u8 = 3;
const WARNING_PERCENT: u64 = 80;

/// A condition, a reason for which it is False, what the message says of a member, and the test.
/// No message has a figure, which would make a write of each change.
type Rule = (
    &'static str,
    &'static str,
    &'static str,
    fn(&Health) -> bool,
);

const RULES: [Rule; 5] = [
    (
        ETCD_WRITABLE,
        "EtcdVolumeFull",
        "has a full volume; enlarge its claim",
        |health| health.free_bytes < VOLUME_FULL_BYTES,
    ),
    (
        ETCD_WRITABLE,
        "EtcdNoSpace",
        "has reached its quota, and takes only deletions",
        |health| health.has_space_alarm,
    ),
    // A defragmentation writes the database a second time.
    (
        ETCD_HAS_ROOM,
        "EtcdVolumeAlmostFull",
        "has less free on its volume than a second database takes",
        |health| health.free_bytes < health.database_bytes.saturating_add(LOG_BYTES),
    ),
    (
        ETCD_HAS_ROOM,
        "EtcdAlmostFull",
        "has used more than four fifths of its quota",
        |health| {
            health.has_space_alarm
                || health.database_bytes > health.quota_bytes / 100 * WARNING_PERCENT
        },
    ),
    (
        ETCD_CONSISTENT,
        "EtcdMembersDiffer",
        "has other records than another member, and no third tells which is right",
        |health| health.is_in_dispute,
    ),
];

/// `url` has `{}` for a member's ordinal. While no member answers, the conditions stay as they are.
pub async fn follow(url: &str, status: &StatusAggregator) -> anyhow::Result<()> {
    let target = |ordinal: u8| {
        format!("{}/status", url.replace("{}", &ordinal.to_string())).parse::<Target>()
    };
    let targets = (0..MAX_MEMBERS)
        .map(target)
        .collect::<anyhow::Result<Vec<_>>>()?;
    loop {
        let ask = async |(ordinal, target): (usize, &Target)| {
            Some((
                ordinal,
                serde_json::from_slice(&target.body(TIMEOUT).await.ok()?).ok()?,
            ))
        };
        let members: Vec<_> = join_all(targets.iter().enumerate().map(ask))
            .await
            .into_iter()
            .flatten()
            .collect();
        for name in [ETCD_WRITABLE, ETCD_HAS_ROOM, ETCD_CONSISTENT]
            .into_iter()
            .filter(|_| !members.is_empty())
        {
            status.set_condition(name, finding(name, &members));
        }
        tokio::time::sleep(INTERVAL).await;
    }
}

fn finding(condition: &str, members: &[(usize, Health)]) -> Finding {
    let broken = RULES
        .iter()
        .filter(|(name, ..)| *name == condition)
        .find_map(|(_, reason, says, is_broken)| {
            let (ordinal, _) = members.iter().find(|(_, health)| is_broken(health))?;
            Some(Finding::new(
                false,
                *reason,
                format!("etcd-{ordinal} {says}"),
            ))
        });
    broken.unwrap_or_else(|| Finding::as_expected(""))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_warning_comes_before_writes_fail() {
        let reasons = |database_mib: u64, free_mib: u64, has_space_alarm| {
            let (database_bytes, free_bytes) = (database_mib << 20, free_mib << 20);
            let full = Health {
                database_bytes,
                free_bytes,
                quota_bytes: 2 << 30,
                has_space_alarm,
                is_in_dispute: false,
            };
            [ETCD_HAS_ROOM, ETCD_WRITABLE].map(|name| finding(name, &[(1, full)]).reason)
        };
        assert_eq!(reasons(1600, 6000, false), ["AsExpected", "AsExpected"]);
        assert_eq!(reasons(1700, 6000, false), ["EtcdAlmostFull", "AsExpected"]);
        assert_eq!(reasons(2040, 6000, true), ["EtcdAlmostFull", "EtcdNoSpace"]);
        assert_eq!(
            reasons(500, 700, false),
            ["EtcdVolumeAlmostFull", "AsExpected"]
        );
        assert_eq!(
            reasons(500, 10, false),
            ["EtcdVolumeAlmostFull", "EtcdVolumeFull"]
        );
    }
}
