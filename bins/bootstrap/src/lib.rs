//! What an OpenShift API server needs before anything else runs: its first objects and its feature gates.
//!
//! Both programs can run any number of times. They write only what is missing or differs, and try
//! again until a deadline while the API server starts.
//!
//! It reads every `*.yaml` below `--resources-path`: one object each, up to 4 MiB, of `config.openshift.io`, `apiextensions.k8s.io` or
//! `rbac.authorization.k8s.io`. A bad file ends it at once. The API server is that of `KUBECONFIG`.
//!
//! 1. It creates the objects that are missing, in the order of their paths, and tries for 3 minutes. It changes none that exists: those
//!    are cluster-version-operator's to update, and an old pod that restarts during an upgrade would undo that.
//! 2. It copies the entries of `status.featureGates` from `99_feature-gate.yaml` to the FeatureGate `cluster`, and tries for 50 s. Other
//!    versions keep their entry while the ClusterVersion has them as desired, or in its history back to the last completed update.
//! 3. It stays until it is signalled.

mod api;
pub mod api_server;
pub mod feature_gate;

use std::io::Read;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, ensure};
use hostplane_runtime::describe;
use tokio::time::{Instant, sleep, timeout_at};

const MAX_FILE_MIB: u64 = 4;
const PAUSE: Duration = Duration::from_millis(500);

fn read(path: &Path) -> anyhow::Result<String> {
    let mut text = String::new();
    let limit = MAX_FILE_MIB << 20;
    let size =
        std::fs::File::open(path).and_then(|file| file.take(limit + 1).read_to_string(&mut text));
    let size = size.with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(
        size as u64 <= limit,
        "{} is larger than {MAX_FILE_MIB} MiB",
        path.display()
    );
    Ok(text)
}

/// Tries until `limit` is over, and logs each new cause. `goal` completes "cannot ...".
async fn persist(
    goal: &str,
    limit: Duration,
    attempt: impl AsyncFn() -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let mut cause = "no answer".to_owned();
    let attempts = async {
        while let Err(error) = attempt().await {
            let error = describe(&*error);
            if error != cause {
                tracing::warn!(error, "cannot {goal}; trying again");
                cause = error;
            }
            sleep(PAUSE).await;
        }
    };
    let outcome = timeout_at(Instant::now() + limit, attempts).await;
    outcome
        .ok()
        .with_context(|| format!("cannot {goal} within {} s: {cause}", limit.as_secs()))
}
