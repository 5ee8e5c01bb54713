//! What a folder holds of the clusters that have had one name.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::bail;

use crate::continuous::{Archive, Timeline};
use crate::names::BEFORE_RESTORE;
use crate::{Listed, Location, Origin, Series, Store};

pub struct Catalog<'a> {
    store: &'a Store<'a>,
    folder: &'a Location,
    namespace: &'a str,
    cluster: &'a str,
    names: Vec<String>,
    /// The oldest first.
    pub backups: Vec<Listed>,
}

impl<'a> Catalog<'a> {
    pub async fn read(
        store: &'a Store<'a>,
        folder: &'a Location,
        namespace: &'a str,
        cluster: &'a str,
    ) -> anyhow::Result<Self> {
        let prefix = format!("{namespace}_{cluster}_");
        let names = store
            .list(folder, &[&prefix, &format!("{BEFORE_RESTORE}{prefix}")])
            .await?;
        let mut backups =
            Vec::from_iter(names.iter().filter_map(|name| Listed::parse(name, &prefix)));
        backups.sort_by_key(|backup| backup.taken_at);
        Ok(Self {
            store,
            folder,
            namespace,
            cluster,
            names,
            backups,
        })
    }

    /// Of those that a user or the schedule has asked for. It refuses to choose among clusters of
    /// one name: the newest may be an empty successor's.
    pub fn newest(&self) -> anyhow::Result<Location> {
        let Self {
            folder,
            namespace,
            cluster,
            ..
        } = self;
        let by_uid: BTreeMap<_, _> = (self.backups.iter())
            .filter(|backup| matches!(backup.origin, Origin::Schedule | Origin::Manual))
            .map(|backup| (&backup.uid, backup.name.as_str()))
            .collect();
        match &Vec::from_iter(by_uid.into_values())[..] {
            [] if self
                .backups
                .iter()
                .any(|backup| backup.origin == Origin::Continuous) =>
            {
                bail!(
                    "{folder} holds only a continuous backup of cluster {namespace}/{cluster}; choose a moment with --at"
                )
            }
            [] => bail!(
                "{folder} holds no backup of cluster {namespace}/{cluster}; one from before a restore is taken only by its name"
            ),
            [only] => Ok(folder.join(only)),
            several => bail!(
                "{folder} holds backups of {} clusters named {namespace}/{cluster}, so name a file; the newest of each: {}",
                several.len(),
                several.join(", ")
            ),
        }
    }

    /// One for each of the clusters.
    pub async fn timelines(&self) -> anyhow::Result<Vec<Timeline<'a>>> {
        let mut all = Vec::new();
        for uid in BTreeSet::from_iter(self.backups.iter().map(|backup| &backup.uid)) {
            all.push(self.timeline(uid).await?);
        }
        Ok(all)
    }

    /// Of the HostedCluster with this uid.
    pub async fn timeline(&self, uid: &str) -> anyhow::Result<Timeline<'a>> {
        let series = Series::new(self.namespace, self.cluster, uid);
        let archive = Archive::new(self.store, self.folder, &series);
        let pieces = archive.pieces(&self.names).await?;
        let is_base = |backup: &&Listed| {
            uid.starts_with(&backup.uid) && backup.origin != Origin::BeforeRestore
        };
        let bases = self.backups.iter().filter(is_base).cloned().collect();
        Ok(Timeline::new(archive, bases, pieces))
    }
}
