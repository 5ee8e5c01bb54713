//! Snapshots go in and out of etcd's pods by `exec`, so they need no network but the management API.

use std::io::{Read, Write};
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use hostplane_api::upkeep::LAUNCHER;
use hostplane_reconcile::kinds;
use hostplane_reconcile::object::Fields;
use kube::api::AttachParams;
use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::timeout;

use crate::upkeep::Kept;

const CONTAINER: &str = "etcd";
const BUFFER: usize = 256 << 10;
const SILENCE_LIMIT: Duration = Duration::from_mins(2);
const LONGEST_ERROR: u64 = 4096;

/// The pods of a cluster's etcd whose container runs, the ready ones first.
pub async fn members(cluster: Kept<'_>) -> anyhow::Result<Vec<Value>> {
    let mut pods = cluster.management.list(&cluster.inside(), kinds::POD).await?;
    pods.retain(|pod| {
        pod.label("app") == Some(CONTAINER)
            && !pod.is_being_deleted()
            && status(pod)["state"]["running"].is_object()
    });
    pods.sort_by_key(|pod| !is_ready(pod));
    Ok(pods)
}

pub fn is_ready(pod: &Value) -> bool {
    status(pod)["ready"] == true
}

fn status(pod: &Value) -> &Value {
    pod["status"]["containerStatuses"]
        .items()
        .iter()
        .find(|status| status["name"] == CONTAINER)
        .unwrap_or(&Value::Null)
}

/// Runs the pod's own launcher, with the flags that it has there, for another job.
pub async fn run(
    cluster: Kept<'_>,
    pod: &Value,
    job: &[&str],
    mut input: impl Read,
    mut output: impl Write,
) -> anyhow::Result<()> {
    let words = pod["spec"]["containers"][0]["command"].items().iter().map(Fields::text);
    let command: Vec<_> = words.take_while(|word| *word != "run").chain(job.iter().copied()).collect();
    ensure!(
        command.contains(&LAUNCHER),
        "the cluster's pinned image is too old for this; run `hostplane repin` first"
    );
    let parameters = AttachParams::default()
        .container(CONTAINER)
        .stdin(true)
        .max_stdin_buf_size(BUFFER)
        .max_stdout_buf_size(BUFFER);
    let pods = cluster.management.pods(pod.namespace());
    let mut process = patiently(pods.exec(pod.name(), command, &parameters)).await?.context("cannot exec")?;
    let streams = (process.stdin(), process.stdout(), process.stderr(), process.take_status());
    let (Some(mut stdin), Some(mut stdout), Some(stderr), Some(status)) = streams else {
        anyhow::bail!("a stream is missing")
    };

    let (mut buffer, mut complaint) = (vec![0; BUFFER], Vec::new());
    let transfer = async {
        loop {
            let count = input.read(&mut buffer)?;
            if count == 0 {
                break;
            }
            patiently(stdin.write_all(&buffer[..count])).await??;
        }
        patiently(stdin.shutdown()).await??;
        loop {
            match patiently(stdout.read(&mut buffer)).await?? {
                0 => return anyhow::Ok(()),
                count => output.write_all(&buffer[..count])?,
            }
        }
    };
    let mut stderr = stderr.take(LONGEST_ERROR);
    let (transferred, ended) = {
        let listen = async {
            let _ = stderr.read_to_end(&mut complaint).await;
            std::future::pending().await
        };
        tokio::select! {
            transferred = transfer => (transferred, timeout(Duration::from_secs(5), status).await.ok().flatten()),
            never = listen => never,
        }
    };
    let _ = timeout(Duration::from_millis(100), stderr.read_to_end(&mut complaint)).await;
    let complaint = String::from_utf8_lossy(&complaint);
    ensure!(
        complaint.is_empty()
            || ended.as_ref().is_some_and(|ended| ended.status.as_deref() == Some("Success")),
        "{}",
        complaint.trim().trim_start_matches("Error: ")
    );
    transferred?;
    let ended = ended.context("the connection broke off")?;
    ensure!(ended.status.as_deref() == Some("Success"), "{}", ended.message.unwrap_or_default());
    Ok(())
}

async fn patiently<T>(step: impl Future<Output = T>) -> anyhow::Result<T> {
    timeout(SILENCE_LIMIT, step).await.map_err(|_| anyhow!("nothing moved for {SILENCE_LIMIT:?}"))
}
