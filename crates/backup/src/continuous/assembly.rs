//! A backup as of one moment, from a snapshot and the pieces after it.

use std::fs::File;
use std::path::Path;

use anyhow::{Context, anyhow, bail, ensure};
use hostplane_runtime::describe;
use jiff::Timestamp;

use super::piece::{Entries, Entry};
use super::{Joined, Mark, Piece, TOLERANCE, Timeline};
use crate::sealed::Opened;
use crate::{Backup, Contents, Key, Listed, needed_key};

/// So many snapshots are tried, the newest first.
const ATTEMPTS: usize = 3;

#[derive(Clone, Copy)]
pub enum Moment {
    At(Timestamp),
    /// As far as the changes go, be they marked or not.
    Latest,
}

pub struct Assembled {
    /// Its time is the moment that it has really reached.
    pub backup: Backup,
    pub key: Key,
    /// What was damaged, and passed over.
    pub faults: Vec<String>,
}

impl Timeline<'_> {
    /// `find_key` gets the ID of the key that is needed. The files are put together in `work`, and have no names.
    pub async fn assemble(
        &self,
        moment: Moment,
        find_key: impl AsyncFn(&str) -> anyhow::Result<Key>,
        work: &Path,
    ) -> anyhow::Result<Assembled> {
        let mut faults = Vec::new();
        for (base, pieces) in self.candidates(moment).into_iter().take(ATTEMPTS) {
            let place = self.archive.parent.join(&base.name);
            let file = self.archive.store.get(&place).await?;
            let key = match needed_key(&file) {
                Ok(id) => find_key(&id).await?,
                Err(error) => {
                    faults.push(format!("{place}: {}", describe(&*error)));
                    continue;
                }
            };
            match self
                .apply(file, pieces, moment, &key, work, &mut faults)
                .await
            {
                Ok(backup) => {
                    return Ok(Assembled {
                        backup,
                        key,
                        faults,
                    });
                }
                Err(error) => faults.push(format!("from {place}: {}", describe(&*error))),
            }
        }
        ensure!(
            !faults.is_empty(),
            "{} holds no backup to start from",
            self.archive.parent
        );
        Err(anyhow!(faults.join("; ")))
    }

    /// Each snapshot that may lead to the moment, with the pieces of its chain.
    fn candidates(&self, moment: Moment) -> Vec<(&Listed, &[Piece])> {
        let mut all = Vec::new();
        for base in self.bases.iter().rev() {
            let chain = self
                .chains
                .iter()
                .rfind(|chain| chain.whole.from <= base.taken_at);
            all.push((base, chain.map_or(&[][..], |chain| &chain.pieces)));
        }
        if let Moment::At(time) = moment {
            all.retain_mut(|(base, pieces)| {
                let reaches = pieces.last().is_some_and(|last| last.to >= time);
                *pieces = &pieces[..pieces.partition_point(|piece| piece.from <= time)];
                base.taken_at <= time && reaches
            });
        }
        all
    }

    async fn apply(
        &self,
        base: File,
        pieces: &[Piece],
        moment: Moment,
        key: &Key,
        work: &Path,
        faults: &mut Vec<String>,
    ) -> anyhow::Result<Backup> {
        let base = Backup::verify(base, key)?;
        // The mark for a moment just after the snapshot's start may be older than its data.
        let is_past = |piece: &&Piece| {
            piece.last < base.revision
                && base.contents.taken_at.duration_since(piece.to) > TOLERANCE
        };
        let pieces = Vec::from_iter(pieces.iter().skip_while(is_past).copied());
        let (joined, reached, damage) = self.join(&pieces, key, work).await?;
        let reached = match (moment, damage) {
            (Moment::At(_), Some(damage)) => bail!(damage),
            (_, damage) => {
                faults.extend(damage);
                reached
            }
        };
        let Some(reached) = reached else {
            return Ok(base);
        };
        let mut entries = Entries(Opened::new(joined, key)?);
        let (mark, objects) = last_before(&mut entries, moment)?;
        let (revision, time) = match moment {
            Moment::At(time) => {
                let mark = mark.filter(|mark| time.duration_since(mark.time()) <= TOLERANCE);
                mark.map(|mark| (mark.revision, mark.time()))
                    .context("no piece has a mark for that moment")?
            }
            Moment::Latest
                if reached <= base.revision
                    && mark.is_none_or(|mark| mark.revision < base.revision) =>
            {
                return Ok(base);
            }
            Moment::Latest => (
                reached,
                mark.map(|mark| mark.time())
                    .unwrap_or_default()
                    .max(base.contents.taken_at),
            ),
        };
        let Backup {
            contents, snapshot, ..
        } = base;
        let contents = objects
            .filter(|later| later.taken_at > contents.taken_at)
            .unwrap_or(contents);
        let contents = Contents {
            taken_at: time,
            ..contents
        };
        Backup::replay(contents, &snapshot, &mut entries, revision, work, |_| true)
    }

    /// Those before the first that is damaged, with their last revision and that damage.
    async fn join(
        &self,
        pieces: &[Piece],
        key: &Key,
        work: &Path,
    ) -> anyhow::Result<(File, Option<u64>, Option<String>)> {
        let (archive, names) = (
            &self.archive,
            Vec::from_iter(pieces.iter().map(Piece::name)),
        );
        let (mut joined, mut reached, mut damage) = (Joined::new(work, key)?, None, None);
        let take = |index: usize, file: File| {
            let piece = &pieces[index];
            if damage.is_none() {
                match archive.verify(file.try_clone()?, key, piece) {
                    Ok(()) => {
                        reached = reached.max(joined.add(file, key).map(|()| Some(piece.last))?)
                    }
                    Err(error) => {
                        let (place, why) = (archive.place(piece), describe(&*error));
                        damage = Some(format!(
                            "the changes from {} on are lost, since {place} cannot be used: {why}",
                            piece.from
                        ));
                    }
                }
            }
            Ok(())
        };
        archive
            .store
            .get_each(&archive.folder(), &names, take)
            .await?;
        Ok((joined.finish()?, reached, damage))
    }
}

/// The last mark up to the moment, and the cluster's objects as they were last noted by then.
fn last_before(
    entries: &mut Entries,
    moment: Moment,
) -> anyhow::Result<(Option<Mark>, Option<Contents>)> {
    let is_due = |time| !matches!(moment, Moment::At(last) if time > last);
    let (mut mark, mut objects) = (None::<Mark>, None);
    entries.each(|entry| {
        match entry {
            Entry::Mark(later)
                if is_due(later.time()) && mark.is_none_or(|mark| mark.time() < later.time()) =>
            {
                mark = Some(later)
            }
            Entry::Objects(json) => {
                // serde's error could quote a Secret.
                let contents = serde_json::from_slice::<Contents>(&json).ok();
                let contents = contents.context("a list of objects is unreadable")?;
                if is_due(contents.taken_at) {
                    objects = Some(contents);
                }
            }
            _ => {}
        }
        Ok(())
    })?;
    Ok((mark, objects))
}
