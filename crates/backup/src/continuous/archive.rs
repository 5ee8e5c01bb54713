//! The folder with one cluster's pieces.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::Seek;
use std::path::Path;

use jiff::{SignedDuration, Timestamp};

use super::Piece;
use super::piece::Entries;
use crate::taking::scratch;
use crate::{Key, Location, Series, Store, needed_key};

/// An empty file with this after a piece's name says that the piece is of no use.
const DAMAGED: &str = ".damaged";
/// A snapshot and a mark have their times from the clocks of different nodes.
const SKEW: SignedDuration = SignedDuration::from_mins(5);

pub struct Archive<'a> {
    pub(super) store: &'a Store<'a>,
    /// Where the backups are.
    pub(super) parent: &'a Location,
    name: String,
}

impl<'a> Archive<'a> {
    pub fn new(store: &'a Store<'a>, parent: &'a Location, series: &Series) -> Self {
        Self {
            store,
            parent,
            name: series.changes(),
        }
    }

    pub fn place(&self, piece: &Piece) -> Location {
        self.folder().join(&piece.name())
    }

    pub async fn put(&self, piece: &Piece, mut file: &File) -> anyhow::Result<()> {
        file.rewind()?;
        self.store.put(&self.place(piece), file.try_clone()?).await
    }

    pub async fn delete(&self, piece: &Piece) -> anyhow::Result<()> {
        self.store.delete(&self.place(piece)).await
    }

    /// Whether the piece was made with another key than this.
    pub async fn is_foreign(&self, piece: &Piece, key: &Key) -> anyhow::Result<bool> {
        let file = self.store.get(&self.place(piece)).await?;
        Ok(needed_key(&file).is_ok_and(|id| id != key.id()))
    }

    /// Reads a piece back, and returns what is wrong with it. One under another key is not judged.
    pub async fn damage(&self, piece: &Piece, key: &Key) -> anyhow::Result<Option<anyhow::Error>> {
        let file = self.store.get(&self.place(piece)).await?;
        let is_foreign = needed_key(&file).is_ok_and(|id| id != key.id());
        Ok(self.verify(file, key, piece).err().filter(|_| !is_foreign))
    }

    /// From now on, no list has the piece. Its file stays until retention takes it.
    pub async fn condemn(&self, piece: &Piece, work: &Path) -> anyhow::Result<()> {
        let note = self.folder().join(&(piece.name() + DAMAGED));
        self.store.put(&note, scratch(work)?).await
    }

    /// Those that are not known to be damaged. `beside` are the names in the folder of the backups.
    pub(crate) async fn pieces(&self, beside: &[String]) -> anyhow::Result<Vec<Piece>> {
        let names = self.names(beside).await?;
        let damaged =
            BTreeSet::from_iter(names.iter().filter_map(|name| name.strip_suffix(DAMAGED)));
        let sound = names.iter().filter(|name| !damaged.contains(name.as_str()));
        Ok(sound.filter_map(|name| Piece::parse(name)).collect())
    }

    /// Deletes the pieces that no snapshot from `horizon` on needs.
    pub(crate) async fn prune(&self, beside: &[String], horizon: Timestamp) -> anyhow::Result<()> {
        let names = self.names(beside).await?;
        let read = |name: String| Some((Piece::parse(name.trim_end_matches(DAMAGED))?, name));
        // A piece comes before the note of its damage.
        let all = BTreeSet::from_iter(names.into_iter().filter_map(read));
        // A piece without marks is older by its name than its changes are. So only a later mark proves its age.
        let starts = all.iter().map(|(piece, _)| piece.from);
        let proof = starts
            .filter(|from| horizon.duration_since(*from) > SKEW)
            .max();
        for (_, name) in all.iter().filter(|(piece, _)| Some(piece.to) < proof) {
            self.store.delete(&self.folder().join(name)).await?;
        }
        Ok(())
    }

    pub(super) fn verify(&self, file: File, key: &Key, piece: &Piece) -> anyhow::Result<()> {
        Entries::verify(file, key, &self.name, piece)
    }

    pub(super) fn folder(&self) -> Location {
        self.parent.join(&self.name)
    }

    async fn names(&self, beside: &[String]) -> anyhow::Result<Vec<String>> {
        // A bucket has no folders, and so no error for a missing one.
        match matches!(self.parent, Location::Bucket { .. }) || beside.contains(&self.name) {
            true => self.store.list(&self.folder(), &[""]).await,
            false => Ok(Vec::new()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Catalog;

    fn minute(number: i64) -> Timestamp {
        Timestamp::from_second(1_800_000_000 + 60 * number).unwrap()
    }

    #[test]
    fn retention_keeps_all_that_a_moment_since_the_oldest_scheduled_backup_needs() {
        let (folder, series) = (
            tempfile::tempdir().unwrap(),
            Series::new("a", "b", "12345678"),
        );
        let (store, place) = (
            Store::new(String::new(), Vec::new()),
            Location::Path(folder.path().into()),
        );
        let changes = folder.path().join(series.changes());
        std::fs::create_dir(&changes).unwrap();
        // The third has no mark: it caught up after a hibernation, during which a backup was taken.
        let pieces = [
            (0, 10, 1, 2),
            (10, 20, 2, 3),
            (20, 20, 3, 9),
            (70, 130, 9, 10),
        ];
        let pieces = pieces.map(|(from, to, after, last)| Piece {
            from: minute(from),
            to: minute(to),
            after,
            last,
        });
        let [first, second, third] = [5, 60, 120].map(|time| series.name_at(minute(time)));
        let backups = [series.base().name_at(minute(0)), first, second, third];
        let files = pieces.iter().map(|piece| changes.join(piece.name()));
        for file in files.chain(backups.iter().map(|name| folder.path().join(name))) {
            std::fs::write(file, "").unwrap();
        }
        let kept = |keep| {
            hostplane_runtime::block_on(async {
                store
                    .prune(&place, &series, keep, &place.join(&backups[3]))
                    .await?;
                let catalog = Catalog::read(&store, &place, "a", "b").await?;
                let timeline = catalog.timeline("12345678").await?;
                let spans = Vec::from_iter(timeline.spans().iter().map(|span| span.from));
                Ok((catalog.backups.len(), timeline.pieces().count(), spans))
            })
            .unwrap()
        };
        assert_eq!(kept(4), (4, 4, vec![minute(0), minute(70)]));
        assert_eq!(kept(3), (3, 4, vec![minute(5), minute(70)]));
        assert_eq!(kept(2), (2, 3, vec![minute(70)]));
        assert_eq!(kept(1), (1, 1, vec![minute(120)]));
    }
}
