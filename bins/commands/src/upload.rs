//! Handing a snapshot and its keys to a ControlPlaneRestore, for `restore` and `import`.

use std::io::{self, Read, Seek};
use std::time::Duration;

use anyhow::Context;
use hostplane_backup::Opened;
use hostplane_backup::members::{Job, Pods};
use hostplane_engine::{Data, Manifest, Patch, kinds};
use hostplane_runtime::describe;

use crate::output::tell;
use crate::progress::WaitOptions;
use crate::restoring::Restoring;

const ATTEMPTS: u32 = 5;
/// Times the number of attempts so far.
pub const PAUSE: Duration = Duration::from_secs(2);

/// A snapshot that can be sent again.
pub trait Payload: Send {
    fn reader(&mut self) -> io::Result<&mut (dyn Read + Send)>;
}

impl Payload for Opened {
    fn reader(&mut self) -> io::Result<&mut (dyn Read + Send)> {
        Ok(Opened::reader(self))
    }
}

impl Payload for std::fs::File {
    fn reader(&mut self) -> io::Result<&mut (dyn Read + Send)> {
        self.rewind()?;
        Ok(self)
    }
}

/// After this, the operator needs no command. If it fails, the restore is cancelled.
pub async fn hand_over(
    restoring: &mut Restoring<'_>,
    keys: &Data,
    snapshot: &mut dyn Payload,
    waiting: &WaitOptions,
) -> anyhow::Result<()> {
    let attempt = async {
        let Restoring {
            object, cluster, ..
        } = &restoring;
        let secret = Manifest::with_data(kinds::SECRET, object.name(), keys)
            .set(Patch::new().owners(&[object.as_owner()]));
        cluster
            .management
            .create_in(&cluster.inside(), secret)
            .await?;
        restoring.await_turn(waiting).await?;
        upload(restoring, snapshot).await?;
        restoring.proceed().await
    };
    let outcome = attempt.await;
    if outcome.is_err() {
        // Nobody else has the snapshot. If this fails too, the operator gives up by itself.
        let _ = restoring.cancel().await;
    }
    outcome
}

async fn upload(restoring: &Restoring<'_>, snapshot: &mut dyn Payload) -> anyhow::Result<()> {
    let members = Pods(
        restoring
            .cluster
            .management
            .place(restoring.object.namespace()),
    );
    let founder = restoring.status.founder.as_deref();
    let founder = founder.context("the operator has chosen no member")?;
    let restore = restoring.spec.number;
    let mut attempts = 0;
    loop {
        attempts += 1;
        let (job, input) = (Job::Receive { restore }, snapshot.reader()?);
        match members.run(founder, job, input, &mut io::sink()).await {
            Err(error) if attempts < ATTEMPTS => tell(&format!(
                "Sending the snapshot again: {}",
                describe(&*error)
            )),
            outcome => {
                return outcome.with_context(|| format!("cannot send the snapshot to {founder}"));
            }
        }
        tokio::time::sleep(PAUSE * attempts).await;
    }
}
