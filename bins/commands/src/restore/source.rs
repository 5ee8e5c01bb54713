//! Which backup a restore takes, and the key that opens it.

use std::path::Path;

use anyhow::{Context, bail, ensure};
use hostplane_backup::continuous::{Assembled, Moment, Timeline};
use hostplane_backup::{Backup, Catalog, Key, Location, Store, key_secret, needed_key};
use hostplane_engine::joined;
use jiff::Timestamp;

use crate::backup_key;
use crate::management::Management;
use crate::output::tell;

/// A refusal names so many spans, the newest.
const SPANS_NAMED: usize = 10;

pub struct Source<'a> {
    pub management: &'a Management,
    pub store: &'a Store<'a>,
    pub name: &'a str,
    pub key_file: Option<&'a Path>,
}

pub struct Opened {
    pub backup: Backup,
    pub key: Key,
    /// The key was in a file of the user's.
    pub is_users: bool,
    /// Where the backup lies.
    pub folder: Location,
}

/// A time without its zone could be hours off, and so restore the wrong data.
pub fn moment(text: &str) -> anyhow::Result<Moment> {
    if text == "latest" {
        return Ok(Moment::Latest);
    }
    let time: Timestamp = text.trim().parse().ok().context(
        "expected `latest`, or a time with its zone, such as 2027-03-01T12:00:05Z or \"2027-03-01 13:00:05+01:00\"",
    )?;
    Ok(Moment::At(Timestamp::from_second(time.as_second())?))
}

impl Source<'_> {
    pub async fn open(&self, from: &Location, moment: Option<Moment>) -> anyhow::Result<Opened> {
        let catalog =
            async || Catalog::read(self.store, from, &self.management.namespace, self.name).await;
        let (backup, key, what, folder) = match moment {
            Some(moment) => {
                ensure!(
                    !from.is_backup(),
                    "--at needs the folder of the backups, and {from} is one file"
                );
                let timeline = self.choose(catalog().await?.timelines().await?, from, moment)?;
                let find_key = async |id: &str| Ok(self.find_key(id).await?.0);
                let assembled = timeline
                    .assemble(moment, find_key, &std::env::temp_dir())
                    .await;
                let Assembled {
                    backup,
                    key,
                    faults,
                } = assembled
                    .context("nothing was changed, since that moment cannot be put together")?;
                faults
                    .iter()
                    .for_each(|fault| tell(&format!("Warning: {fault}")));
                (
                    backup,
                    key,
                    format!("The continuous backup in {from}"),
                    from.clone(),
                )
            }
            None => {
                let place = if from.is_backup() {
                    from.clone()
                } else {
                    catalog().await?.newest()?
                };
                let file = self.store.get(&place).await?;
                let open = async {
                    let key = self.find_key(&needed_key(&file)?).await?.0;
                    anyhow::Ok((Backup::verify(file, &key)?, key))
                };
                let (backup, key) = open.await.with_context(|| {
                    format!("nothing was changed, since {place} cannot be used")
                })?;
                (backup, key, place.to_string(), place.parent())
            }
        };
        let saved = &backup.contents.cluster;
        ensure!(
            (saved.namespace(), saved.name()) == (&self.management.namespace, self.name),
            "{what} is a backup of cluster {} in namespace {}",
            saved.name(),
            saved.namespace()
        );
        tell(&format!(
            "{what} is whole, and from {}.",
            backup.contents.taken_at
        ));
        let is_users = self.find_key(&key.id()).await?.1;
        Ok(Opened {
            backup,
            key,
            is_users,
            folder,
        })
    }

    /// It refuses to choose among clusters of one name.
    fn choose<'t>(
        &self,
        mut all: Vec<Timeline<'t>>,
        from: &Location,
        moment: Moment,
    ) -> anyhow::Result<Timeline<'t>> {
        let mut spans = Vec::from_iter(all.iter().flat_map(Timeline::spans));
        spans.sort_by_key(|span| span.from);
        let kept = joined(&spans[spans.len().saturating_sub(SPANS_NAMED)..]);
        let cluster = format!("{}/{}", self.management.namespace, self.name);
        ensure!(
            !spans.is_empty(),
            "{from} holds no continuous backup of cluster {cluster}"
        );
        all.retain(|timeline| {
            timeline
                .spans()
                .iter()
                .any(|span| !matches!(moment, Moment::At(time) if !span.contains(time)))
        });
        match (all.pop(), moment) {
            (Some(only), _) if all.is_empty() => Ok(only),
            (None, Moment::At(time)) => {
                bail!("{time} is not kept; {from} has every second from {kept}")
            }
            _ => bail!(
                "{from} holds that of several clusters named {cluster}, so choose a moment that only one has: {kept}"
            ),
        }
    }

    /// With it comes whether it was in a file of the user's.
    async fn find_key(&self, id: &str) -> anyhow::Result<(Key, bool)> {
        let usual = backup_key::usual_path(&self.management.namespace, self.name, id).ok();
        if let Some(path) = self
            .key_file
            .or(usual.as_deref().filter(|path| path.exists()))
        {
            return Ok((backup_key::read(path)?, true));
        }
        let key = Key::fetch(self.management.home(), self.name)
            .await?
            .filter(|key| key.id() == id);
        let copy = usual
            .map(|path| format!(", and there is no {}", path.display()))
            .unwrap_or_default();
        let missing = || {
            format!(
                "its key is not in {}{copy}; give it with --key-file",
                key_secret(self.name)
            )
        };
        Ok((key.with_context(missing)?, false))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_moment_needs_its_zone_and_is_never_rounded_up() {
        let second = |text| match moment(text).ok()? {
            Moment::At(time) => Some(time.as_second()),
            Moment::Latest => Some(-1),
        };
        for text in [
            "1970-01-01T00:01:05Z",
            "1970-01-01 01:01:05+01:00",
            " 1970-01-01t00:01:05.999z\n",
        ] {
            assert_eq!(second(text), Some(65), "{text}");
        }
        assert_eq!(second("latest"), Some(-1));
        for text in ["1970-01-01T00:01:05", "1970-01-01", "65", "yesterday", ""] {
            assert_eq!(second(text), None, "{text}");
        }
    }
}
