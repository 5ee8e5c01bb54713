//! The snapshot that the changes start from.

use std::cell::Cell;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use hostplane_api::continuous_backup::Trouble;
use hostplane_backup::Taken;
use tokio::process::Command;
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use super::report::Reporter;
use super::{Follower, PAUSE};

const LONGEST_PAUSE: Duration = Duration::from_mins(5);

#[derive(Default)]
pub struct Bases {
    requested: Notify,
    is_under_way: Cell<bool>,
    is_owed: Cell<bool>,
    /// The chain has begun anew since the snapshot under way was started.
    is_outdated: Cell<bool>,
}

impl Bases {
    pub fn is_under_way(&self) -> bool {
        self.is_under_way.get()
    }

    /// One is needed although the names of the files do not show it.
    pub fn owe(&self) {
        self.is_owed.set(true);
    }

    pub fn is_owed(&self) -> bool {
        self.is_owed.get()
    }

    /// Call this once the first piece that is to follow it has been stored.
    pub fn request(&self) {
        self.is_owed.set(false);
        self.is_outdated.set(true);
        if !self.is_under_way.replace(true) {
            self.requested.notify_one();
        }
    }

    pub async fn take_on_request<Never>(&self, reporter: &Reporter) -> Never {
        loop {
            self.requested.notified().await;
            let mut pause = PAUSE;
            while self.is_outdated.replace(false) {
                if reporter
                    .note(Trouble::SnapshotFailed, in_own_process().await)
                    .is_none()
                {
                    self.is_outdated.set(true);
                    sleep(pause).await;
                    pause = LONGEST_PAUSE.min(pause * 2);
                }
            }
            self.is_under_way.set(false);
            reporter.note_whole();
        }
    }
}

/// Checking a snapshot would stop the marks for seconds, and its memory would stay with us.
async fn in_own_process() -> anyhow::Result<()> {
    let mut words = Vec::from_iter(std::env::args_os());
    // The job comes last, and has no flags.
    words.pop();
    let (name, flags) = words.split_first().context("the program has no name")?;
    let mut command = Command::new("/proc/self/exe");
    command
        .arg0(name)
        .args(flags)
        .arg("base")
        .stdin(Stdio::null())
        .kill_on_drop(true);
    let status = command
        .status()
        .await
        .context("cannot start the snapshot")?;
    ensure!(
        status.success(),
        "the snapshot that the changes start from has failed; the pod's log says why"
    );
    Ok(())
}

pub async fn take(follower: &Follower<'_>) -> anyhow::Result<()> {
    let limit = follower.flags.backup.timeout;
    let taken = timeout(limit, follower.hosted.take_backup()).await;
    let Taken { file, contents, .. } =
        taken.map_err(|_| anyhow!("the snapshot took more than {limit:?}"))??;
    let place = follower
        .destination
        .join(&follower.series.base().name_at(contents.taken_at));
    follower.store.put(&place, file).await?;
    tracing::info!(%place, "stored a snapshot for the changes to start from");
    Ok(())
}
