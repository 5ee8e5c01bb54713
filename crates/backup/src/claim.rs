//! Backups on a claim, which only a pod can reach. One is started for each request.

use std::io::{Read, Write};
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use hostplane_control_plane::Settings;
use hostplane_engine::object::Fields;
use hostplane_engine::{Exec, Namespace, events, kinds};
use hostplane_runtime::links;
use k8s_openapi::api::core::v1::{
    Capabilities, Container, PersistentVolumeClaimVolumeSource, Pod, PodSecurityContext, PodSpec,
    ResourceRequirements, SeccompProfile, SecurityContext, Volume, VolumeMount,
};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde_json::Value;
use tokio::time::{Instant, sleep};

use crate::views::{self, CronJobSpec, PodStatus, Spec, Status, WorkloadSpec, view};

const PROGRAM: &str = "backup-folder";
const VOLUME: &str = "backups";
const MOUNT_PATH: &str = "/backups";
const START_LIMIT: Duration = Duration::from_mins(5);
/// A pod whose command was killed ends by itself, and lets go of the claim.
const LIFETIME_SECONDS: i64 = 3600;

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
        .create(
            kinds::POD,
            serde_json::to_value(pod(claim, model(home, claim).await?))?,
        )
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
        match view::<Status<PodStatus>>(&live).status.phase.as_str() {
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

/// It has the image, the user and the place of `model`.
fn pod(claim: &str, model: views::PodSpec) -> Pod {
    let requests = [("cpu", "10m"), ("memory", "16Mi")]
        .map(|(resource, amount)| (resource.into(), Quantity(amount.into())));
    let container = Container {
        name: PROGRAM.into(),
        image: model
            .containers
            .into_iter()
            .next()
            .and_then(|first| first.image),
        image_pull_policy: Some("IfNotPresent".into()),
        command: Some(command(&["wait"])),
        volume_mounts: Some(vec![VolumeMount {
            name: VOLUME.into(),
            mount_path: MOUNT_PATH.into(),
            ..Default::default()
        }]),
        resources: Some(ResourceRequirements {
            requests: Some(requests.into()),
            ..Default::default()
        }),
        security_context: Some(SecurityContext {
            allow_privilege_escalation: Some(false),
            read_only_root_filesystem: Some(true),
            capabilities: Some(Capabilities {
                drop: Some(vec!["ALL".into()]),
                add: None,
            }),
            ..Default::default()
        }),
        ..Default::default()
    };
    let volume = Volume {
        name: VOLUME.into(),
        persistent_volume_claim: Some(PersistentVolumeClaimVolumeSource {
            claim_name: claim.into(),
            read_only: None,
        }),
        ..Default::default()
    };
    Pod {
        metadata: ObjectMeta {
            generate_name: Some(format!("hostplane-{PROGRAM}-")),
            ..Default::default()
        },
        spec: Some(PodSpec {
            restart_policy: Some("Never".into()),
            active_deadline_seconds: Some(LIFETIME_SECONDS),
            automount_service_account_token: Some(false),
            enable_service_links: Some(false),
            containers: vec![container],
            volumes: Some(vec![volume]),
            security_context: model.security_context,
            image_pull_secrets: model.image_pull_secrets,
            node_selector: model.node_selector,
            tolerations: model.tolerations,
            ..Default::default()
        }),
        status: None,
    }
}

/// The schedule's pod, whose user owns the files. Without a schedule, as the operator would make that.
async fn model(home: Namespace<'_>, claim: &str) -> anyhow::Result<views::PodSpec> {
    let schedules = home
        .fetch_all(kinds::CRON_JOB)
        .await
        .context("cannot list the schedules")?;
    let writes_to_it = |pod: &views::PodSpec| {
        let mut claims = pod
            .volumes
            .iter()
            .map(|volume| &volume.persistent_volume_claim.claim_name);
        pod.containers
            .first()
            .is_some_and(|first| first.name == "etcd-backup")
            && claims.any(|name| name == claim)
    };
    let scheduled = schedules
        .iter()
        .map(view::<Spec<CronJobSpec>>)
        .map(|schedule| schedule.spec.job_template.spec.template.spec)
        .find(writes_to_it);
    match scheduled {
        Some(pod) => Ok(pod),
        None => as_the_operator_would(home).await,
    }
}

async fn as_the_operator_would(home: Namespace<'_>) -> anyhow::Result<views::PodSpec> {
    let deployments = home
        .cluster
        .root()
        .fetch_named(kinds::DEPLOYMENT, "operator")
        .await;
    let deployments = deployments
        .context("no schedule uses the claim, and the operator's image cannot be looked up")?;
    let is_ours = |program: &String| program.ends_with("/hostplane");
    let container = deployments
        .iter()
        .map(view::<Spec<WorkloadSpec>>)
        .filter_map(|deployment| deployment.spec.template.spec.containers.into_iter().next())
        .find(|container| container.command.first().is_some_and(is_ours));
    let user = (!home.cluster.serves(kinds::SECURITY_CONSTRAINTS).await?)
        .then_some(Settings::DEFAULT_USER);
    Ok(views::PodSpec {
        containers: vec![container.context("Hostplane's operator is not installed")?],
        security_context: Some(PodSecurityContext {
            run_as_non_root: Some(true),
            run_as_user: user,
            fs_group: user,
            seccomp_profile: Some(SeccompProfile {
                type_: "RuntimeDefault".into(),
                localhost_profile: None,
            }),
            ..Default::default()
        }),
        ..Default::default()
    })
}
