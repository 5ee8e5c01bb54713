//! Finding damage in the data of a running member. Raft keeps logs alike, and never looks at a database again.

use std::time::Duration;

use futures::future::join_all;
use hostplane_etcd::{Connection, Hash};
use tokio::time::{Instant, sleep};

use crate::health::Findings;
use crate::peers::Peers;

const SHORTEST_INTERVAL: Duration = Duration::from_secs(15);
const LONGEST_INTERVAL: Duration = Duration::from_mins(10);
/// Each member hashes for itself and for both others, so this spends about 1% of a core.
const REST_FOR_EACH_HASH: u32 = 300;
const BEFORE_CONFIRMATION: Duration = Duration::from_secs(1);

enum Verdict {
    Sound,
    Disputed,
    Damaged(&'static str),
}

struct Audit<'a> {
    peers: &'a Peers<'a>,
    /// From the last time that all was well.
    baseline: Option<Hash>,
    cost: Duration,
}

/// Returns why the data is damaged, once two rounds in a row say so.
pub async fn until_damaged(peers: &Peers<'_>, findings: &Findings) -> String {
    let (mut audit, mut is_suspect) = (
        Audit {
            peers,
            baseline: None,
            cost: Duration::ZERO,
        },
        false,
    );
    loop {
        let verdict = audit.round().await;
        match verdict {
            Ok(Verdict::Damaged(why)) if is_suspect => return why.into(),
            Ok(Verdict::Sound) => findings.set_dispute(false),
            Ok(Verdict::Disputed) => findings.set_dispute(true),
            _ => {}
        }
        is_suspect = matches!(verdict, Ok(Verdict::Damaged(_)));
        let rest = (audit.cost * REST_FOR_EACH_HASH).clamp(SHORTEST_INTERVAL, LONGEST_INTERVAL);
        sleep(if is_suspect {
            BEFORE_CONFIRMATION
        } else {
            rest
        })
        .await;
    }
}

/// A member that joined now would copy one of them, and so outvote the other.
pub async fn others_differ(peers: &Peers<'_>) -> bool {
    let compare = async {
        let [mut one, other] = peers.both().await?;
        let (hash, status) = (one.hash(None).await?, one.status().await?);
        anyhow::Ok(
            comparable(other, hash, status.version())
                .await
                .is_some_and(|theirs| theirs != hash),
        )
    };
    compare.await.unwrap_or_default()
}

impl Audit<'_> {
    async fn round(&mut self) -> anyhow::Result<Verdict> {
        let (mut own, started) = (
            self.peers.member.connect(self.peers.own).await?,
            Instant::now(),
        );
        let hash = own.hash(None).await?;
        self.cost = started.elapsed();
        let status = own.status().await?;
        let ask = async |ordinal| {
            comparable(
                self.peers.healthy(ordinal).await.ok()?,
                hash,
                status.version(),
            )
            .await
        };
        let theirs: Vec<_> = join_all(self.peers.others().map(ask))
            .await
            .into_iter()
            .flatten()
            .collect();
        if !theirs.contains(&hash) {
            if matches!(theirs[..], [one, other] if one == other) {
                return Ok(Verdict::Damaged(
                    "its records differ from those of both other members",
                ));
            } else if self.has_changed(&mut own).await {
                return Ok(Verdict::Damaged("its records have changed without a write"));
            } else if !theirs.is_empty() {
                return Ok(Verdict::Disputed);
            }
        }
        if self.baseline.replace(hash).is_none() {
            tracing::info!(
                revision = hash.revision,
                compared_with = theirs.len(),
                "the member's records are sound"
            );
        }
        Ok(Verdict::Sound)
    }

    /// The past never changes, until it is compacted.
    async fn has_changed(&self, own: &mut Connection) -> bool {
        let Some(then) = self.baseline else {
            return false;
        };
        own.hash(Some(then.revision))
            .await
            .is_ok_and(|now| now.scope() == then.scope() && now != then)
    }
}

/// Versions of etcd differ in what they hash.
async fn comparable(mut peer: Connection, ours: Hash, version: &str) -> Option<Hash> {
    peer.status()
        .await
        .ok()
        .filter(|status| status.version() == version)?;
    // It may be behind ours by now.
    peer.read_with_quorum().await.ok()?;
    peer.hash(Some(ours.revision))
        .await
        .ok()
        .filter(|theirs| theirs.scope() == ours.scope())
}
