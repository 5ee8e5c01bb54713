//! Trying an image and flags on an empty folder, before a running member has to stop for them.

use std::time::Duration;

use anyhow::{Context, anyhow};
use futures::future::join_all;
use hostplane_api::member::{DOES_NOT_START, WRONG_VERSION};
use hostplane_release::etcd::Version;
use serde::Deserialize;
use tokio::time::{sleep, timeout};

use crate::etcd::Program;
use crate::flags::{MAX_MEMBERS, Ordinal};
use crate::peers::Peers;
use crate::{Exit, volume};

const START_LIMIT: Duration = Duration::from_mins(1);
const PAUSE: Duration = Duration::from_secs(1);

/// What a member with a quorum says.
struct Running {
    version: Version,
    /// The minor version that the members have agreed on, and whose format the data has.
    agreed: Option<u32>,
    members: usize,
}

#[derive(Debug, PartialEq)]
enum Verdict {
    Fits,
    /// It fits once all members have answered, and have agreed on their own minor version.
    Early,
    CannotFollow(Version),
}

pub async fn run(program: &Program<'_>) -> anyhow::Result<()> {
    let refusal = Exit(
        DOES_NOT_START,
        "etcd does not start with this image and these flags".into(),
    );
    let (version, peers) = (
        version(program).await.context(refusal)?,
        program.member.peers()?,
    );
    let Some(next) = Version::parse(&version) else {
        return Ok(());
    };
    let mut has_waited = false;
    loop {
        let answers = join_all((0..MAX_MEMBERS).map(|ordinal| ask(&peers, ordinal))).await;
        let running = Vec::from_iter(answers.into_iter().flatten());
        match judge(&running, next) {
            Verdict::CannotFollow(old) => {
                let text = format!(
                    "etcd {next} cannot take over the data of etcd {old}; that goes only to the same minor version, or from {} on to the next",
                    old.floor()
                );
                return Err(Exit(WRONG_VERSION, text).into());
            }
            // Without a quorum, the change may be the cure. But a silence does not end a wait.
            Verdict::Fits if !(has_waited && running.is_empty()) => return Ok(()),
            _ if has_waited => {}
            _ => tracing::info!("waiting for every member, and for their cluster version"),
        }
        has_waited = true;
        sleep(PAUSE).await;
    }
}

/// That of the program, if it starts and serves.
pub async fn version(program: &Program<'_>) -> anyhow::Result<String> {
    let volume = program.member.volume();
    volume.begin(&volume.staging(), 0)?;
    let ask = async {
        let (etcd, mut connection) = program.start_in_private(&volume.staging(), &[]).await?;
        let status = connection.status().await?;
        etcd.kill().await.map(|()| status.version().to_owned())
    };
    let answer = timeout(START_LIMIT, ask).await;
    volume::remove(&volume.staging())?;
    answer.map_err(|_| anyhow!("etcd gave no answer within {START_LIMIT:?}"))?
}

async fn ask(peers: &Peers<'_>, ordinal: Ordinal) -> Option<Running> {
    #[derive(Deserialize)]
    struct Versions {
        etcdserver: String,
        etcdcluster: String,
    }
    let listed = peers.healthy(ordinal).await.ok()?.members().await.ok()?;
    let dialer = peers.member.tls.load().ok()?;
    let endpoint = peers.member.client_url(ordinal).parse().ok()?;
    let page = hostplane_etcd::page(&dialer, &endpoint, "/version").await;
    let versions: Versions = serde_json::from_slice(&page.ok()?).ok()?;
    Some(Running {
        version: Version::parse(&versions.etcdserver)?,
        agreed: Version::parse(&versions.etcdcluster).map(|agreed| agreed.minor),
        members: listed.members().len(),
    })
}

fn judge(running: &[Running], next: Version) -> Verdict {
    let Some(oldest) = running.iter().map(|member| member.version).min() else {
        return Verdict::Fits;
    };
    // A step that has begun must be able to end, whatever the others run.
    let has_begun = running.iter().any(|one| one.version.minor == next.minor);
    let is_settled =
        |one: &Running| one.agreed == Some(oldest.minor) && one.members == running.len();
    if has_begun {
        Verdict::Fits
    } else if !oldest.leads_to(next) {
        Verdict::CannotFollow(oldest)
    } else if running.iter().all(is_settled) {
        Verdict::Fits
    } else {
        Verdict::Early
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_next_minor_version_waits_for_every_member_and_their_cluster_version() {
        let version = |text: &str| Version::parse(text).unwrap();
        let verdict = |versions: &str, agreed, next| {
            let member = |text| Running {
                version: version(text),
                agreed: Some(agreed),
                members: 3,
            };
            judge(
                &Vec::from_iter(versions.split(' ').map(member)),
                version(next),
            )
        };
        let all = "3.5.33 3.5.33 3.5.33";
        assert_eq!(verdict(all, 5, "3.6.14"), Verdict::Fits);
        assert_eq!(verdict(all, 4, "3.6.14"), Verdict::Early);
        assert_eq!(verdict("3.5.33 3.5.33", 5, "3.6.14"), Verdict::Early);
        assert_eq!(verdict("3.5.33 3.5.33", 5, "3.5.24"), Verdict::Fits);
        assert_eq!(verdict("3.5.33 3.6.14", 5, "3.6.14"), Verdict::Fits);
        for (versions, next, oldest) in [
            ("3.5.33 3.5.24 3.5.33", "3.6.14", "3.5.24"),
            (all, "3.4.30", "3.5.33"),
            (all, "3.7.1", "3.5.33"),
        ] {
            assert_eq!(
                verdict(versions, 5, next),
                Verdict::CannotFollow(version(oldest))
            );
        }
    }
}
