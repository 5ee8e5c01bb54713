//! `hostplane repin`.

use anyhow::Context;
use futures::future::try_join_all;
use hostplane_api::upkeep::{COMPLETED, Completed, PINNED_IMAGE};
use hostplane_engine::{Live, Patch, kinds};
use hostplane_release::Reference;

use crate::fleet::{Fleet, Skipped};
use crate::management::Management;
use crate::options::Options;
use crate::output::tell;
use crate::progress::{Deadline, WaitOptions};
use crate::state::{Phase, State};
use crate::upkeep::{NamedCluster, completed, unfinished_rollout};

/// Move clusters to another image of Hostplane, a few at a time
#[derive(clap::Args)]
pub struct Flags {
    #[command(flatten)]
    fleet: Fleet,
    /// The image [default: the operator's own]
    #[arg(long)]
    image: Option<Reference>,
    #[command(flatten)]
    deadline: Deadline,
    #[command(flatten)]
    options: Options,
}

pub fn run(
    Flags {
        fleet,
        image,
        deadline,
        options,
    }: Flags,
) -> anyhow::Result<()> {
    crate::execute(async {
        let (management, waiting) = (options.connect().await?, deadline.into());
        let (mut clusters, batch) = (fleet.clusters(&management).await?, fleet.batch);
        let skipped = Skipped::from(&mut clusters, reason_to_skip);
        let image = image.map(|image| image.to_string());
        for (index, some) in clusters.chunks(batch.into()).enumerate() {
            let moves = some
                .iter()
                .map(|hosted| repin(&management, hosted.name(), image.as_deref(), &waiting));
            let untouched = clusters
                .len()
                .saturating_sub((index + 1) * usize::from(batch));
            try_join_all(moves)
                .await
                .with_context(|| format!("stopped, with {untouched} further clusters untouched"))?;
        }
        skipped.conclude(&format!("{} moved", clusters.len()))
    })
}

/// A cluster that is unwell could not show whether the image is good.
fn reason_to_skip(hosted: &Live) -> Option<String> {
    let State { phase, message } = State::of_cluster(hosted);
    match phase {
        _ if hosted.annotation(PINNED_IMAGE).is_some() => {
            Some(format!("its HostedCluster sets {PINNED_IMAGE} itself"))
        }
        Phase::Ready | Phase::Degraded => None,
        _ => Some(format!("it is {phase:?}. {message}")),
    }
}

/// Without a pin, the operator sets its own image.
async fn repin(
    management: &Management,
    name: &str,
    image: Option<&str>,
    waiting: &WaitOptions,
) -> anyhow::Result<()> {
    let cluster = NamedCluster { management, name };
    // The operator fills in the record, and keeps one only where it finds one.
    let record = cluster.control_plane().await?.as_ref().map(completed);
    let record = Completed {
        image: None,
        ..record.unwrap_or_default()
    };
    let patch = Patch::new()
        .annotation(PINNED_IMAGE, image)
        .annotation(COMPLETED, record.to_text().as_str());
    let id = kinds::CONTROL_PLANE.named(name);
    management.change(&cluster.inside(), &id, patch).await?;
    let check = |control_plane: &Live| {
        let pin = control_plane.annotation(PINNED_IMAGE);
        let is_met = pin.is_some() && completed(control_plane).image.as_deref() == pin;
        unfinished_rollout(control_plane, is_met)
    };
    cluster.wait(waiting, "the rollout", check).await?;
    let pinned = cluster.control_plane().await?.unwrap_or_default();
    tell(&format!(
        "Cluster {name} runs {}.",
        pinned.annotation(PINNED_IMAGE).unwrap_or_default()
    ));
    Ok(())
}
