//! Noticing an etcd that is there and does nothing. The kernel still accepts its connections.

use std::time::Duration;

use hostplane_etcd::Connection;
use rustix::process::Pid;
use tokio::time::{Instant, sleep, timeout};

use crate::flags::Member;
use crate::health::Findings;
use crate::volume::{SNAPSHOTS, files_in};

const INTERVAL: Duration = Duration::from_secs(4);
const ANSWER_TIMEOUT: Duration = Duration::from_secs(5);
const STOPPED_LIMIT: Duration = Duration::from_secs(10);
const SILENCE_LIMIT: Duration = Duration::from_secs(60);
/// It answers no read meanwhile.
const DEFRAGMENTATION_LIMIT: Duration = Duration::from_mins(20);

/// Returns how it shows. A member that has no quorum is not frozen: it answers from its own data.
pub async fn until_frozen(member: &Member, pid: Option<Pid>, findings: &Findings) -> String {
    // One connection, so that trouble with names or certificates cannot look like silence.
    let (mut connection, mut answered, mut ran) = (None, Instant::now(), Instant::now());
    loop {
        sleep(INTERVAL).await;
        if !pid.is_some_and(is_stopped) {
            ran = Instant::now();
        } else if ran.elapsed() > STOPPED_LIMIT {
            return "a signal has stopped it".into();
        }
        let is_first = connection.is_none();
        match timeout(ANSWER_TIMEOUT, ask(member, &mut connection, findings)).await {
            // It serves no client before it has loaded its data and had a quorum.
            Err(_) if is_first => connection = None,
            Err(_) => {
                let limit = if is_defragmenting(member) {
                    DEFRAGMENTATION_LIMIT
                } else {
                    SILENCE_LIMIT
                };
                if answered.elapsed() > limit {
                    return format!("it has answered no read for {limit:?}");
                }
            }
            Ok(Err(_)) => connection = None,
            Ok(Ok(())) => answered = Instant::now(),
        }
    }
}

async fn ask(
    member: &Member,
    connection: &mut Option<Connection>,
    findings: &Findings,
) -> anyhow::Result<()> {
    let connection = match connection {
        Some(connection) => connection,
        None => connection.insert(member.connect(member.ordinal()?).await?),
    };
    // etcd gives its alarms as types only through its quorum, which this must not depend on.
    findings.set_space_alarm(
        connection
            .status()
            .await?
            .errors()
            .iter()
            .any(|error| error.contains("NOSPACE")),
    );
    connection.read_locally().await
}

fn is_stopped(pid: Pid) -> bool {
    let state =
        std::fs::read_to_string(format!("/proc/{}/stat", pid.as_raw_nonzero())).unwrap_or_default();
    state
        .rsplit_once(") ")
        .is_some_and(|(_, fields)| fields.starts_with('T'))
}

/// It writes the new database beside the old.
fn is_defragmenting(member: &Member) -> bool {
    let files = files_in(&member.volume().data().join(SNAPSHOTS), "").unwrap_or_default();
    files.iter().any(|path| {
        path.file_name()
            .is_some_and(|name| name.to_string_lossy().starts_with("db.tmp"))
    })
}
