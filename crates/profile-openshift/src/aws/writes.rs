//! Writes to an object that others have had time to change while we talked to AWS.

use anyhow::Context;
use hostplane_control_plane::controller::report as status;
use hostplane_engine::conditions::Finding;
use hostplane_engine::{Live, Namespace, Patch, RequestError, is_conflict};
use serde_json::Value;

/// The reason of a condition that a call to AWS has spoiled.
pub const AWS_ERROR: &str = "AWSError";
const ATTEMPTS: u8 = 4;

pub enum Change {
    Fields(Patch),
    Status(Value),
}

/// Logs a failed call, and returns the condition that tells of it.
pub fn failure(message: String) -> Finding {
    tracing::warn!("{message}");
    Finding::new(false, AWS_ERROR, message)
}

/// The cache's present version of the very object that was read.
pub fn latest<V>(namespace: Namespace, read: &Live<V>) -> anyhow::Result<Live> {
    same(namespace.get(&read.id()), read)
}

/// Sets a condition of a control plane, unless that has gone.
pub async fn report<V: Sync>(
    namespace: Namespace<'_>,
    read: &Live<V>,
    name: &str,
    finding: Finding,
) -> anyhow::Result<()> {
    let Ok(live) = latest(namespace, read) else {
        return Ok(());
    };
    let mut report = status::open(namespace, live)?;
    report.set(name, finding);
    match status::write(report).await {
        Err(error) if !error.downcast_ref().is_some_and(RequestError::is_not_found) => Err(error),
        _ => Ok(()),
    }
}

/// `wanted` is asked anew after each conflict.
pub async fn update<V: Sync>(
    namespace: Namespace<'_>,
    read: &Live<V>,
    wanted: &(dyn Fn(&Live) -> Change + Sync),
) -> anyhow::Result<()> {
    let (mut live, mut attempts) = (latest(namespace, read)?, 1..ATTEMPTS);
    loop {
        let outcome = match wanted(&live) {
            Change::Fields(patch) => namespace.update(&mut live, &patch).await,
            Change::Status(fields) => namespace.update_status(&mut live, &fields).await,
        };
        match outcome {
            Err(error) if is_conflict(&error) && attempts.next().is_some() => {
                live = same(namespace.fetch(&read.id()).await?, read)?;
            }
            outcome => return outcome,
        }
    }
}

fn same<V>(found: Option<Live>, read: &Live<V>) -> anyhow::Result<Live> {
    let found = found.filter(|found| found.uid() == read.uid());
    found.with_context(|| format!("{} is gone", read.id()))
}
