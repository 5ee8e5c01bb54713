//! Trying an image and flags on an empty folder, before a running member has to stop for them.

use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use futures::future::join_all;
use hostplane_api::member::{DOES_NOT_START, WRONG_VERSION};
use tokio::time::timeout;

use crate::etcd::Program;
use crate::flags::MAX_MEMBERS;
use crate::{Exit, volume};

const START_LIMIT: Duration = Duration::from_mins(1);

pub async fn run(program: &Program<'_>) -> anyhow::Result<()> {
    let refusal = Exit(
        DOES_NOT_START,
        "etcd does not start with this image and these flags".into(),
    );
    let (version, peers) = (
        version(program).await.context(refusal)?,
        program.member.peers()?,
    );
    let ask = async |ordinal| {
        Some(
            peers
                .healthy(ordinal)
                .await
                .ok()?
                .status()
                .await
                .ok()?
                .version()
                .to_owned(),
        )
    };
    let running = join_all((0..MAX_MEMBERS).map(ask))
        .await
        .into_iter()
        .flatten();
    // The data has the format of the oldest.
    let Some(oldest) = running.min_by_key(|version| minor(version)) else {
        return Ok(());
    };
    ensure!(
        can_follow(&oldest, &version),
        Exit(
            WRONG_VERSION,
            format!("etcd {version} cannot take over the data of etcd {oldest}")
        )
    );
    Ok(())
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

fn can_follow(running: &str, next: &str) -> bool {
    let steps = minor(running).zip(minor(next));
    steps.is_none_or(|((major, from), (next_major, to))| {
        major == next_major && (from..=from + 1).contains(&to)
    })
}

fn minor(version: &str) -> Option<(u32, u32)> {
    let mut numbers = version.split('.').map(|number| number.parse().ok());
    numbers.next()?.zip(numbers.next()?)
}

#[cfg(test)]
mod tests {
    #[test]
    fn etcd_takes_any_patch_and_the_next_minor_version() {
        let verdicts =
            ["3.4.30", "3.5.0", "3.6.5", "3.7.0"].map(|next| super::can_follow("3.5.16", next));
        assert_eq!(verdicts, [false, true, true, false]);
    }
}
