//! The backup of what a restore has replaced. The operator leaves it on etcd's volumes.

use std::io::{self, Seek};

use anyhow::{Context, bail};
use hostplane_api::restore::WayBack;
use hostplane_backup::members::{Job, Pods};
use hostplane_backup::{Location, Store};
use hostplane_engine::Patch;
use hostplane_runtime::describe;

use crate::output::tell;
use crate::restoring::Restoring;
use crate::upload::PAUSE;

/// On the restore, once a command has stored that backup: where.
const FETCHED: &str = "hostplane.dev/way-back";
const ROUNDS: u32 = 5;

pub(super) async fn fetch(
    restoring: &Restoring<'_>,
    store: &Store<'_>,
    folder: &Location,
) -> anyhow::Result<()> {
    let Restoring {
        cluster,
        object,
        spec,
        status,
    } = restoring;
    let Some(WayBack { file_name, members }) = &status.way_back else {
        return Ok(());
    };
    if let Some(place) = object.annotation(FETCHED) {
        tell(&format!(
            "The state before the restore was saved in {place}."
        ));
        return Ok(());
    }
    let pods = Pods(cluster.management.place(object.namespace()));
    // The name comes from the cluster, and must not lead out of the folder.
    let place = if folder.is_backup() {
        folder.clone()
    } else {
        folder.join(&file_name.replace('/', "_"))
    };
    let save = async {
        store.check_is_free(&place).await?;
        store
            .put(&place, download(pods, members, spec.number).await?)
            .await
    };
    save.await.with_context(|| {
        format!("the state before the restore is still only on etcd's volumes; try `hostplane restore {} --wait --save-to PLACE`", cluster.name)
    })?;
    tell(&format!(
        "The state before the restore is in {place}, under the same key."
    ));
    let note = Patch::new().annotation(FETCHED, place.to_string().as_str());
    cluster
        .management
        .change(object.namespace(), &restoring.id(), note)
        .await?;
    for member in members {
        // One that stays goes with the old data.
        let _ = pods
            .order(
                member,
                Job::Discard {
                    restore: spec.number,
                },
            )
            .await;
    }
    Ok(())
}

async fn download(
    pods: Pods<'_>,
    members: &[String],
    restore: u64,
) -> anyhow::Result<std::fs::File> {
    let mut faults = Vec::new();
    for round in 0..ROUNDS {
        tokio::time::sleep(PAUSE * round).await;
        faults.clear();
        for member in members {
            let mut file = tempfile::tempfile()?;
            match pods
                .run(member, Job::Saved { restore }, &mut io::empty(), &mut file)
                .await
            {
                Ok(()) => return Ok(file.rewind().map(|()| file)?),
                Err(error) => faults.push(format!("{member}: {}", describe(&*error))),
            }
        }
    }
    bail!(faults.join("; "))
}
