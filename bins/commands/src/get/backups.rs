//! `hostplane get backups`.

use hostplane_backup::continuous::Span;
use hostplane_backup::{Catalog, Listed, Location, Origin, Store};
use hostplane_engine::{kinds, to_json};
use jiff::Timestamp;
use serde::Serialize;

use super::age;
use crate::backup::scheduled_place;
use crate::options::Options;
use crate::output;

/// A backup, for a program to read.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Entry<'a> {
    place: String,
    uid: &'a str,
    origin: Origin,
    taken_at: Timestamp,
    /// The moments that are restored from this backup and the changes after it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    spans: Vec<Span>,
}

pub async fn show(options: &Options, name: &str, from: Option<Location>) -> anyhow::Result<()> {
    let management = options.connect().await?;
    let namespace = &management.namespace;
    let hosted = management
        .find(namespace, &kinds::HOSTED_CLUSTER.named(name))
        .await?
        .unwrap_or_default();
    let folder = from
        .or_else(|| scheduled_place(&hosted))
        .unwrap_or(Location::Path(".".into()));
    let store = Store::beside(management.home());
    let catalog = Catalog::read(&store, &folder, namespace, name).await?;
    let timelines = catalog.timelines().await?;
    let place = |backup: &Listed| folder.join(&backup.name).to_string();
    if let Some(format) = options.output {
        let item = |backup: &Listed| {
            let spans = timelines
                .iter()
                .flat_map(|timeline| timeline.spans_from(backup))
                .collect();
            let Listed {
                uid,
                origin,
                taken_at,
                ..
            } = backup;
            to_json(&Entry {
                place: place(backup),
                uid,
                origin: *origin,
                taken_at: *taken_at,
                spans,
            })
        };
        return format.print(&catalog.backups.iter().map(item).collect());
    } else if catalog.backups.is_empty() {
        output::tell(&format!(
            "{folder} holds no backup of cluster {namespace}/{name}."
        ));
        return Ok(());
    }
    let whose = |uid: &str| {
        if hosted.uid().starts_with(uid) {
            "present"
        } else {
            "other"
        }
    };
    let row = |backup: &Listed| {
        vec![
            backup.taken_at.to_string(),
            age(Timestamp::now().duration_since(backup.taken_at).as_secs()),
            format!("{:?}", backup.origin),
            whose(&backup.uid).into(),
            place(backup),
        ]
    };
    let heading = ["TAKEN", "AGE", "ORIGIN", "CLUSTER", "PLACE"]
        .map(String::from)
        .to_vec();
    output::print(&output::table(&Vec::from_iter(
        [heading].into_iter().chain(catalog.backups.iter().map(row)),
    )))?;
    for timeline in &timelines {
        for span in timeline.spans() {
            output::tell(&format!(
                "Every second from {span} is kept, of the {} cluster.",
                whose(timeline.uid())
            ));
        }
    }
    Ok(())
}
