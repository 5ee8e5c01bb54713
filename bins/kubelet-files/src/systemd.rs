use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, ensure};

use crate::dbus::{Connection, Message, Object};

const BUS: Object = Object {
    service: "org.freedesktop.DBus",
    path: "/org/freedesktop/DBus",
    interface: "org.freedesktop.DBus",
};
const MANAGER: Object = Object {
    service: "org.freedesktop.systemd1",
    path: "/org/freedesktop/systemd1",
    interface: "org.freedesktop.systemd1.Manager",
};
const JOB_ENDED: &str = "JobRemoved";
/// systemd allows 90 s each for a unit to stop and to start.
const LIMIT: Duration = Duration::from_secs(200);

/// Returns once the unit runs again.
pub async fn restart(root: &Path, unit: &str) -> anyhow::Result<()> {
    let result = tokio::time::timeout(LIMIT, job_result(root, unit)).await;
    let result = result
        .ok()
        .with_context(|| format!("systemd gave no result within {LIMIT:?}"))??;
    ensure!(result == "done", "systemd's job ended as {result:?}");
    tracing::info!(unit, "restarted");
    Ok(())
}

async fn job_result(root: &Path, unit: &str) -> anyhow::Result<String> {
    let mut connection = connect(root).await?;
    // A short job ends before the call that made it is answered.
    let mut results = BTreeMap::new();
    let note = |results: &mut BTreeMap<_, _>, signal: Message| {
        if let (JOB_ENDED, [job, _unit, result]) = (&*signal.name, &signal.texts[..]) {
            results.insert(job.clone(), result.clone());
        }
    };
    let answer = connection
        .call(&MANAGER, "RestartUnit", &[unit, "replace"], |signal| {
            note(&mut results, signal)
        })
        .await?;
    let job = answer.texts.first().context("systemd named no job")?;
    loop {
        if let Some(result) = results.remove(job) {
            return Ok(result);
        }
        note(&mut results, connection.receive().await?);
    }
}

/// Without a bus, root can talk to systemd directly.
async fn connect(root: &Path) -> anyhow::Result<Connection> {
    let mut bus = match Connection::open(&root.join("var/run/dbus/system_bus_socket")).await {
        Ok(bus) => bus,
        Err(error) => {
            return Connection::open(&root.join("run/systemd/private"))
                .await
                .map_err(|_| error);
        }
    };
    let rule = format!(
        "type='signal',sender='{}',interface='{}',member='{JOB_ENDED}'",
        MANAGER.service, MANAGER.interface
    );
    bus.call(&BUS, "Hello", &[], drop).await?;
    bus.call(&BUS, "AddMatch", &[&rule], drop).await?;
    Ok(bus)
}
