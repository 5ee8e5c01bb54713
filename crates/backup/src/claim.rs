//! Backups on a claim, which only a pod can reach. One is started for each request.

use std::io::{Read, Write};
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use hostplane_control_plane::Settings;
use hostplane_engine::object::{Fields, pod_template};
use hostplane_engine::{Exec, Namespace, events, kinds};
use hostplane_runtime::links;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

const PROGRAM: &str = "backup-folder";
const MOUNT_PATH: &str = "/backups";
const START_LIMIT: Duration = Duration::from_mins(5);
/// A pod whose command was killed ends by itself, and lets go of the claim.
const LIFETIME_SECONDS: u32 = 3600;

/// `words` are a job of `backup-folder`.
pub(crate) async fn run(
    home: Option<Namespace<'_>>,
    claim: &str,
    words: &[&str],
    input: &mut (dyn Read + Send),
    output: &mut (dyn Write + Send),
) -> anyhow::Result<()> {
    let home =
        home.context("only the commands reach a claim by its name; mount it, and give its folder")?;
    let id = kinds::CLAIM.named(claim);
    ensure!(
        home.fetch(&id).await?.is_some(),
        "namespace {} has no {id}",
        home.name
    );
    let pod = home
        .create(kinds::POD, pod(home, claim).await?)
        .await
        .context("cannot start a pod to reach it")?;
    let exec = Exec {
        pod: pod.name(),
        container: PROGRAM,
        command: command(words),
        silence_limit: Duration::from_mins(2),
    };
    let outcome = async {
        await_start(home, &pod)
            .await
            .map(|()| exec.run(home, input, output))?
            .await
    }
    .await;
    // If this fails, the pod's deadline ends it.
    let _ = home.delete(kinds::POD, &pod).await;
    outcome
}

fn command(words: &[&str]) -> Vec<String> {
    let (job, arguments) = words.split_at(1);
    let words = [&[PROGRAM, MOUNT_PATH], job, &["--"], arguments].concat();
    [links::path(links::CONTROL_PLANE_OPERATOR)]
        .into_iter()
        .chain(words.into_iter().map(String::from))
        .collect()
}

async fn await_start(home: Namespace<'_>, pod: &Value) -> anyhow::Result<()> {
    let started = Instant::now();
    loop {
        let live = home
            .fetch(&kinds::POD.named(pod.name()))
            .await?
            .context("its pod was deleted")?;
        match live["status"]["phase"].text() {
            "Running" => return Ok(()),
            "Pending" if started.elapsed() < START_LIMIT => sleep(Duration::from_millis(250)).await,
            phase => {
                bail!(
                    "its pod is {phase}: {}",
                    events::latest_message(
                        home,
                        &hostplane_engine::Live::<()>::new(kinds::POD, pod.clone())
                    )
                    .await
                    .unwrap_or_default()
                )
            }
        }
    }
}

/// As the schedule's pod, whose user owns the files. Without a schedule, as the operator would make that.
async fn pod(home: Namespace<'_>, claim: &str) -> anyhow::Result<Value> {
    let schedules = home
        .fetch_all(kinds::CRON_JOB)
        .await
        .context("cannot list the schedules")?;
    let mut specs = schedules
        .iter()
        .map(|schedule| &pod_template(kinds::CRON_JOB, schedule)["spec"]);
    let writes_to_it = |spec: &&Value| {
        spec["containers"][0]["name"] == "etcd-backup"
            && spec["volumes"]
                .items()
                .iter()
                .any(|volume| volume["persistentVolumeClaim"]["claimName"] == claim)
    };
    let model = match specs.find(writes_to_it) {
        Some(spec) => spec.clone(),
        None => as_the_operator_would(home).await?,
    };
    let container = json!({
        "name": PROGRAM,
        "image": model["containers"][0]["image"],
        "imagePullPolicy": "IfNotPresent",
        "command": command(&["wait"]),
        "volumeMounts": [{ "name": "backups", "mountPath": MOUNT_PATH }],
        "resources": { "requests": { "cpu": "10m", "memory": "16Mi" } },
        "securityContext": { "allowPrivilegeEscalation": false, "readOnlyRootFilesystem": true, "capabilities": { "drop": ["ALL"] } },
    });
    let mut spec = json!({
        "restartPolicy": "Never",
        "activeDeadlineSeconds": LIFETIME_SECONDS,
        "automountServiceAccountToken": false,
        "enableServiceLinks": false,
        "containers": [container],
        "volumes": [{ "name": "backups", "persistentVolumeClaim": { "claimName": claim } }],
    });
    for field in [
        "securityContext",
        "imagePullSecrets",
        "nodeSelector",
        "tolerations",
    ] {
        spec[field] = model[field].clone();
    }
    Ok(hostplane_api::without_nulls(
        json!({ "metadata": { "generateName": format!("hostplane-{PROGRAM}-") }, "spec": spec }),
    ))
}

async fn as_the_operator_would(home: Namespace<'_>) -> anyhow::Result<Value> {
    let deployments = home
        .cluster
        .root()
        .fetch_named(kinds::DEPLOYMENT, "operator")
        .await;
    let deployments = deployments
        .context("no schedule uses the claim, and the operator's image cannot be looked up")?;
    let mut containers = deployments
        .iter()
        .map(|deployment| &deployment["spec"]["template"]["spec"]["containers"][0]);
    let container =
        containers.find(|container| container["command"][0].text().ends_with("/hostplane"));
    let user = (!home.cluster.serves(kinds::SECURITY_CONSTRAINTS).await?)
        .then_some(Settings::DEFAULT_USER);
    Ok(json!({
        "containers": [container.context("Hostplane's operator is not installed")?],
        "securityContext": { "runAsNonRoot": true, "runAsUser": user, "fsGroup": user, "seccompProfile": { "type": "RuntimeDefault" } },
    }))
}
