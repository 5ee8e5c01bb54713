//! `hostplane check-takeover`.

mod findings;
mod nodes;

use anyhow::{Context, ensure};
use hostplane_api::annotations::PREFIX;
use hostplane_api::upkeep::GUARDED;
use hostplane_api::views::Scale;
use hostplane_control_plane::names;
use hostplane_engine::{
    Forecast, Live, Namespace, ObjectId, Restart, is_written_by_others, joined, kinds, to_json,
};
use hostplane_profile_openshift::takeover;
use hostplane_runtime::links::CONTROL_PLANE_OPERATOR;
use jiff::Timestamp;

use self::findings::{Changes, Findings};
use crate::options::Options;
use crate::output;
use crate::upkeep::is_kubernetes;

/// Say what would change if Hostplane took a control plane over from HyperShift; fails if it would refuse
#[derive(clap::Args)]
pub struct Flags {
    /// The HostedCluster
    name: String,
    #[command(flatten)]
    options: Options,
}

pub fn run(Flags { name, options }: Flags) -> anyhow::Result<()> {
    crate::execute(async {
        let management = options.connect().await?;
        let hosted = management.get(&kinds::HOSTED_CLUSTER.named(&name)).await?;
        ensure!(
            !is_kubernetes(&hosted),
            "cluster {name} is plain Kubernetes, which HyperShift does not run"
        );
        let inside = management.inside(&name);
        let control_plane = management
            .find(&inside, &kinds::CONTROL_PLANE.named(&name))
            .await?;
        let control_plane =
            control_plane.with_context(|| format!("cluster {name} has no control plane yet"))?;
        let servers = management.find(&inside, &names::api_servers()).await?;
        let servers = servers.with_context(|| format!("cluster {name} has no API server yet"))?;
        ensure!(
            is_written_by_others(servers.json()),
            "Hostplane runs the control plane of cluster {name} already"
        );

        check_is_passed_on(&hosted)?;

        let namespace = management.place(&inside);
        let examination = takeover::examine(namespace, &control_plane).await?;
        let mut findings = Findings {
            refused: texts(&examination.refusals),
            without_effect: [texts(&examination.unused), left_behind(&hosted)].concat(),
            changes: None,
        };
        if let Some(changes) = examination.changes {
            let pools = management.list(&management.namespace, kinds::NODE_POOL);
            findings.changes = Some(Changes {
                restarts: restarts(&changes.forecast, namespace),
                deletions: texts(&changes.forecast.pruned_workloads),
                not_checked: texts(&changes.unknown),
                replaced_nodes: nodes::replaced(&hosted, &pools.await?, &changes.core_configs),
            });
        }
        match options.output {
            Some(format) => format.print(&to_json(&findings))?,
            None => output::print(&findings.text())?,
        }
        ensure!(
            findings.refused.is_empty(),
            "Hostplane would refuse cluster {name} as it is"
        );
        Ok(())
    })
}

/// Only the control plane is examined, so that must have the HostedCluster's present spec.
fn check_is_passed_on(hosted: &Live) -> anyhow::Result<()> {
    let name = hosted.name();
    ensure!(
        !hosted.pause(Timestamp::now()).is_on(),
        "cluster {name} is paused, so its control plane may lack changes of its spec; remove spec.pausedUntil first"
    );
    let seen = hosted.condition("ReconciliationSucceeded");
    let seen = seen.and_then(|condition| condition.observed_generation);
    ensure!(
        seen.is_none() || seen == hosted.generation(),
        "the last change of cluster {name} has not reached its control plane; try again in a moment"
    );
    Ok(())
}

/// HyperShift's parent operator passes none of our annotations on.
fn left_behind(hosted: &Live) -> Vec<String> {
    let is_left = |key: &String| key.starts_with(PREFIX) && hosted.label(GUARDED).is_none();
    let keys = hosted.annotations().into_keys().filter(is_left);
    keys.map(|key| {
        format!("the annotation {key}: only `hostplane operator` as the parent reads it")
    })
    .collect()
}

fn texts(items: impl IntoIterator<Item = impl ToString>) -> Vec<String> {
    items.into_iter().map(|item| item.to_string()).collect()
}

/// Without the workloads that have no pod.
fn restarts(forecast: &Forecast, namespace: Namespace) -> Vec<String> {
    let line = |(id, Restart { field, files }): (&ObjectId, &Restart)| {
        let pods = match namespace.get::<Scale>(id)?.spec.replicas {
            _ if id.kind == kinds::JOB => "runs again".into(),
            _ if id.kind == kinds::CRON_JOB => return None,
            0 => return None,
            1 => "its only pod".into(),
            count => format!("{count} pods in turn"),
        };
        let field = field
            .iter()
            .map(|path| format!("its template (first at {})", &path[1..]));
        let changes = joined(field.chain(files.iter().map(ToString::to_string)));
        Some(format!("{id}, {pods}, for a change of {changes}"))
    };
    let operator = kinds::DEPLOYMENT.named(CONTROL_PLANE_OPERATOR);
    let operator = format!("{operator}, its only pod, for a change of its image");
    let others = forecast.restarts.iter().filter_map(line);
    std::iter::once(operator).chain(others).collect()
}
