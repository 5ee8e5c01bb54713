//! Backups on a claim, which only a pod can reach. One is started for each request.

use std::io::{Read, Write};
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use hostplane_api::views::PodPhase;
use hostplane_control_plane::Settings;
use hostplane_control_plane::placement::HOST;
use hostplane_engine::{Exec, Live, Manifest, Namespace, events, hash, kinds};
use hostplane_objects::{Container, Pod, Volume, k8s, selector};
use hostplane_runtime::links;
use tokio::time::{Instant, sleep};

use crate::views::{self, CronJobSpec, Spec, WorkloadSpec};

const PROGRAM: &str = "backup-folder";
const VOLUME: &str = "backups";
const MOUNT_PATH: &str = "/backups";
const START_LIMIT: Duration = Duration::from_mins(5);
/// A pod whose command was killed ends by itself, and lets go of the claim.
const LIFETIME_SECONDS: i64 = 3600;

/// A label of the pods that mount a claim which only one node can have.
const USES: &str = "hostplane.dev/backup-claim";

/// The scheduler does not keep such pods together by itself. It lets the first go anywhere.
pub fn beside_other_users(pod: Pod, claim: &str) -> Pod {
    let claim = hash::of_text(claim);
    let term = k8s::PodAffinityTerm {
        label_selector: Some(selector(USES, &claim)),
        topology_key: HOST.into(),
        ..Default::default()
    };
    pod.label(USES, &claim).change(|spec| {
        spec.affinity.get_or_insert_default().pod_affinity = Some(k8s::PodAffinity {
            required_during_scheduling_ignored_during_execution: Some(vec![term]),
            ..Default::default()
        });
    })
}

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
        home.fetch::<()>(&id).await?.is_some(),
        "namespace {} has no {id}",
        home.name
    );
    let pod = pod(claim, model(home, claim).await?);
    let pod = home
        .direct()
        .create(pod)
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
    let _ = home.direct().delete(&pod).await;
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

async fn await_start(home: Namespace<'_>, pod: &Live) -> anyhow::Result<()> {
    let started = Instant::now();
    loop {
        let live = home
            .fetch::<hostplane_api::views::Pod>(&pod.id())
            .await?
            .context("its pod was deleted")?;
        match live.status.phase {
            PodPhase::Running => return Ok(()),
            PodPhase::Pending if started.elapsed() < START_LIMIT => {
                sleep(Duration::from_millis(250)).await
            }
            phase => {
                let event = events::latest_message(home, pod).await;
                bail!("its pod is {phase:?}: {}", event.unwrap_or_default())
            }
        }
    }
}

/// It has the image, the user and the place of `model`.
fn pod(claim: &str, model: views::PodSpec) -> Manifest {
    let image = model
        .containers
        .into_iter()
        .next()
        .unwrap_or_default()
        .image;
    let container = Container::new(PROGRAM, image)
        .pull_if_not_present()
        .command_list(command(&["wait"]))
        .mount(Volume::claim(claim).named(VOLUME), MOUNT_PATH)
        .requests("10m", "16Mi")
        .unprivileged()
        .read_only_root();
    let mut pod = Pod::new(container)
        .restart_policy("Never")
        .token(false)
        .without_service_links()
        .when(model.affinity.is_some(), |pod| {
            beside_other_users(pod, claim)
        })
        .change(|spec| {
            spec.active_deadline_seconds = Some(LIFETIME_SECONDS);
            spec.security_context = model.security_context;
            spec.image_pull_secrets = model.image_pull_secrets;
            spec.node_selector = model.node_selector;
            spec.tolerations = model.tolerations;
        });
    pod.metadata.generate_name = Some(format!("hostplane-{PROGRAM}-"));
    pod.bare("")
}

/// The schedule's pod, whose user owns the files. Without a schedule, as the operator would make that.
async fn model(home: Namespace<'_>, claim: &str) -> anyhow::Result<views::PodSpec> {
    let schedules = home
        .fetch_all::<()>(kinds::CRON_JOB)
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
        .map(Live::view::<Spec<CronJobSpec>>)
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
        .fetch_named::<()>(kinds::DEPLOYMENT, "operator")
        .await;
    let deployments = deployments
        .context("no schedule uses the claim, and the operator's image cannot be looked up")?;
    let is_ours = |program: &String| program.ends_with("/hostplane");
    let container = deployments
        .iter()
        .map(Live::view::<Spec<WorkloadSpec>>)
        .filter_map(|deployment| deployment.spec.template.spec.containers.into_iter().next())
        .find(|container| container.command.first().is_some_and(is_ours));
    let user = (!home.cluster.serves(kinds::SECURITY_CONSTRAINTS).await?)
        .then_some(Settings::DEFAULT_USER);
    let confined = Pod::default().restricted().security(|context| {
        context.run_as_user = user;
        context.fs_group = user;
    });
    Ok(views::PodSpec {
        containers: vec![container.context("Hostplane's operator is not installed")?],
        security_context: confined.spec.security_context,
        ..Default::default()
    })
}
