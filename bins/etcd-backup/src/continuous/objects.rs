//! The cluster's keys and objects. Restoring a moment takes those that it had then.

use std::cell::Cell;
use std::time::Duration;

use anyhow::Context;
use hostplane_backup::Contents;
use hostplane_engine::{hash, kinds};
use hostplane_runtime::describe;
use tokio::time::{Instant, sleep};

use super::Follower;

/// For those whose change does not show on the control plane, such as a pool's.
const LONGEST_PAUSE: Duration = Duration::from_mins(5);

#[derive(Default)]
pub struct Objects(Cell<Option<Contents>>);

impl Objects {
    /// If they have changed since the last call.
    pub fn news(&self) -> Option<Contents> {
        self.0.take()
    }

    /// A new key restarts the API servers before they use it, and that shows in the control plane's status.
    pub async fn follow<Never>(&self, Follower { hosted, flags, .. }: &Follower<'_>) -> Never {
        let (mut seen, mut read_at, mut known) = (String::new(), Instant::now(), String::new());
        let mut look = async || {
            let id = kinds::CONTROL_PLANE.named(hosted.name);
            let control_plane = hosted.inside().fetch::<()>(&id).await?;
            let control_plane = control_plane.with_context(|| format!("{id} is missing"))?;
            if control_plane.resource_version() == seen && read_at.elapsed() < LONGEST_PAUSE {
                return anyhow::Ok(());
            }
            let mut contents = Contents::collect(hosted.home(), hosted.name).await?;
            let taken_at = std::mem::take(&mut contents.taken_at);
            let digest = hash::of_text(serde_json::to_vec(&contents)?);
            if digest != known {
                self.0.set(Some(Contents {
                    taken_at,
                    ..contents
                }));
            }
            (seen, read_at, known) = (
                control_plane.resource_version().into(),
                Instant::now(),
                digest,
            );
            Ok(())
        };
        loop {
            if let Err(error) = look().await {
                tracing::warn!(
                    error = describe(&*error),
                    "cannot read the cluster's objects"
                );
            }
            sleep(flags.store_every).await;
        }
    }
}
