//! `sync-global-pullsecret`: keeps the kubelet's pull secret on a node equal to the cluster's.
//!
//! Every 30 s it compares `/var/lib/kubelet/config.json` with `.dockerconfigjson` in `/etc/global-pull-secret` or, if that is missing or
//! empty, in `/etc/original-pull-secret`. White space at the end does not count. A source must be JSON with `auths`, of up to 1 MiB.
//!
//! After a change it has systemd restart `kubelet.service`, over the system bus or else `/run/systemd/private`, and waits up to 200 s for
//! the result. After three failures the file is put back as it was. `.config.json.restart-is-due` beside it marks a restart that a crash
//! interrupted, which the next start makes up for. `--root FOLDER` puts all these paths below a folder.

use std::fs;
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, ensure};
use hostplane_runtime::{describe, file, signals};
use serde_json::Value;

use crate::systemd;

/// The first that has content counts.
const SOURCES: [&str; 2] = [
    "etc/global-pull-secret/.dockerconfigjson",
    "etc/original-pull-secret/.dockerconfigjson",
];
const TARGET: &str = "var/lib/kubelet/config.json";
/// There from before a change until the kubelet has taken it up, so that a crash loses no restart.
const RESTART_IS_DUE: &str = "var/lib/kubelet/.config.json.restart-is-due";
const MODE: u32 = 0o600;
/// That of a Secret.
const MAX_BYTES: u64 = 1 << 20;
const INTERVAL: Duration = Duration::from_secs(30);
const PAUSES_BETWEEN_RESTARTS: [u64; 2] = [1, 2];

/// Keep a node's pull secret equal to the cluster's
#[derive(clap::Args)]
pub struct Flags {
    /// The folder below which all files and sockets are
    #[arg(long, value_name = "FOLDER", default_value = "/")]
    root: PathBuf,
}

pub fn run(Flags { root }: Flags) -> anyhow::Result<()> {
    hostplane_runtime::block_on(signals::until_terminated(async {
        let mut is_first = true;
        loop {
            match sync(&root).await {
                Ok(()) if is_first => tracing::info!("the kubelet has the cluster's pull secret"),
                Ok(()) => {}
                Err(error) => {
                    tracing::error!(error = describe(&*error), "cannot sync the pull secret")
                }
            }
            is_first = false;
            tokio::time::sleep(INTERVAL).await;
        }
    }))
}

async fn sync(root: &Path) -> anyhow::Result<()> {
    let (target, marker) = (root.join(TARGET), root.join(RESTART_IS_DUE));
    let (wanted, before) = (source(root)?, read(&target)?);
    let differs = before
        .as_ref()
        .is_none_or(|before| before.trim_ascii_end() != wanted.trim_ascii_end());
    let was_due = marker.exists();
    if differs {
        write(&marker, b"")?;
        write(&target, &wanted)?;
        tracing::info!(file = %target.display(), "replaced");
    } else if !was_due {
        return Ok(());
    }
    let restarted = restart_kubelet(root).await;
    match before {
        _ if restarted.is_ok() || !differs => {}
        Some(before) => write(&target, &before)?,
        None => fs::remove_file(&target)
            .with_context(|| format!("cannot remove {}", target.display()))?,
    }
    if restarted.is_ok() || !was_due {
        fs::remove_file(&marker).with_context(|| format!("cannot remove {}", marker.display()))?;
    }
    restarted.context("cannot restart the kubelet, so its file is as it was")
}

fn source(root: &Path) -> anyhow::Result<Vec<u8>> {
    for path in SOURCES.map(|path| root.join(path)) {
        if let Some(content) = read(&path)?.filter(|content| !content.is_empty()) {
            // A parser's error might quote the secret.
            let is_valid = serde_json::from_slice(&content)
                .is_ok_and(|json: Value| json.get("auths").is_some());
            ensure!(
                is_valid,
                "{} is not a JSON object with `auths`",
                path.display()
            );
            return Ok(content);
        }
    }
    anyhow::bail!("neither /{} nor /{} has content", SOURCES[0], SOURCES[1])
}

async fn restart_kubelet(root: &Path) -> anyhow::Result<()> {
    let restart = || systemd::restart(root, "kubelet.service");
    for seconds in PAUSES_BETWEEN_RESTARTS {
        let Err(error) = restart().await else {
            return Ok(());
        };
        tracing::warn!(
            error = describe(&*error),
            "cannot restart the kubelet; trying again"
        );
        tokio::time::sleep(Duration::from_secs(seconds)).await;
    }
    restart().await
}

fn read(path: &Path) -> anyhow::Result<Option<Vec<u8>>> {
    let mut content = Vec::new();
    match fs::File::open(path).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut content)) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        outcome => outcome.with_context(|| format!("cannot read {}", path.display()))?,
    };
    ensure!(
        content.len() as u64 <= MAX_BYTES,
        "{} is larger than 1 MiB",
        path.display()
    );
    Ok(Some(content))
}

fn write(path: &Path, content: &[u8]) -> anyhow::Result<()> {
    file::replace(path, content, MODE).with_context(|| format!("cannot write {}", path.display()))
}
