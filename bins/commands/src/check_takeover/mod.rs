//! `hostplane check-takeover`.

mod nodes;

use std::fmt::Display;

use anyhow::{Context, ensure};
use hostplane_api::views::Scale;
use hostplane_control_plane::names;
use hostplane_engine::{
    Forecast, Namespace, ObjectId, Restart, is_written_by_others, joined, kinds,
};
use hostplane_profile_openshift::takeover::{self, Changes, Examination};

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

        let namespace = management.place(&inside);
        let Examination {
            refusals,
            unused,
            changes,
        } = takeover::examine(namespace, &control_plane).await?;
        let mut text =
            section("Refused settings", &refusals) + &section("Settings without effect", &unused);
        if let Some(Changes {
            forecast,
            unknown,
            core_configs,
        }) = changes
        {
            text += &section("Pods that would restart", &restarts(&forecast, namespace));
            if !forecast.pruned_workloads.is_empty() {
                text += &section(
                    "Workloads that would be deleted",
                    &Vec::from_iter(forecast.pruned_workloads),
                );
            }
            if !unknown.is_empty() {
                text += &section("Not checked", &unknown);
            }
            let pools = management
                .list(&management.namespace, kinds::NODE_POOL)
                .await?;
            text += &section(
                "Nodes that would be replaced",
                &nodes::replaced(&hosted, &pools, &core_configs),
            );
        }
        output::print(&text)?;
        ensure!(
            refusals.is_empty(),
            "Hostplane would refuse cluster {name} as it is"
        );
        Ok(())
    })
}

fn section(heading: &str, items: &[impl Display]) -> String {
    if items.is_empty() {
        return format!("{heading}: none\n");
    }
    let lines = items
        .iter()
        .map(|item| format!("  {}\n", output::line(&item.to_string())));
    format!("{heading}:\n{}", String::from_iter(lines))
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
            .map(|path| format!("its template, first at {}", &path[1..]));
        let changes = joined(field.chain(files.iter().map(ToString::to_string)));
        Some(format!("{id}, {pods}: {changes}"))
    };
    forecast.restarts.iter().filter_map(line).collect()
}
