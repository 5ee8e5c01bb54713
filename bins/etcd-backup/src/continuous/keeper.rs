//! Stores the pieces, merges them, and reads them back.

use std::collections::BTreeMap;
use std::fs::File;

use hostplane_api::continuous_backup::Trouble;
use hostplane_backup::continuous::{Archive, Joined, Piece};
use hostplane_runtime::describe;
use tokio::sync::mpsc::Receiver;
use tokio::time::{Instant, sleep};

use super::base::Bases;
use super::recorder::Finished;
use super::report::Reporter;
use super::{Follower, PAUSE};

/// A piece is held in memory on its way to a bucket, so it is cut, and no longer merged, at about this size.
pub const USUAL_BYTES: u64 = 2 << 20;
/// So many pieces are read back at each merge.
const CHECKED_AT_ONCE: usize = 16;

pub struct Keeper<'a> {
    follower: &'a Follower<'a>,
    reporter: &'a Reporter,
    bases: &'a Bases,
    archive: Archive<'a>,
    window: Option<Window>,
    /// Where the last piece that this process stored ends.
    reached: Option<u64>,
    /// `None` while the next check is due at once.
    checked_at: Option<Instant>,
    /// When each piece was last read back.
    read_back: BTreeMap<Piece, Instant>,
}

/// The stored pieces that are still to be merged.
struct Window {
    parts: Vec<Piece>,
    whole: Piece,
    joined: Joined,
    bytes: u64,
    opened_at: Instant,
}

impl<'a> Keeper<'a> {
    pub fn new(follower: &'a Follower<'a>, reporter: &'a Reporter, bases: &'a Bases) -> Self {
        let archive = Archive::new(&follower.store, &follower.destination, &follower.series);
        Self {
            follower,
            reporter,
            bases,
            archive,
            window: None,
            reached: None,
            checked_at: None,
            read_back: BTreeMap::new(),
        }
    }

    /// Until the recorder has ended.
    pub async fn keep(mut self, mut queue: Receiver<Finished>) -> anyhow::Result<()> {
        let period = self.follower.flags.merge_every;
        while let Some(Finished { piece, file }) = queue.recv().await {
            while self
                .reporter
                .note(Trouble::StoreFailed, self.put(&piece, &file).await)
                .is_none()
            {
                sleep(PAUSE).await;
            }
            let is_new_chain = self.reached.replace(piece.last) != Some(piece.after);
            let bytes = file.metadata()?.len();
            let ends = |window: &mut Window| {
                let is_full =
                    window.bytes + bytes > USUAL_BYTES || window.opened_at.elapsed() >= period;
                is_new_chain || is_full || !window.whole.borders_on(&piece)
            };
            if let Some(window) = self.window.take_if(ends) {
                warn_unless(self.merge(window).await, "cannot merge the pieces");
            }
            self.add(piece, file, bytes)?;
            self.checked_at
                .take_if(|then| is_new_chain || then.elapsed() >= period);
            if self.checked_at.is_none() && !queue.is_closed() {
                let outcome = self.check(is_new_chain).await;
                self.checked_at = self
                    .reporter
                    .note(Trouble::StoreFailed, outcome)
                    .map(|()| Instant::now());
            }
        }
        Ok(())
    }

    async fn put(&self, piece: &Piece, file: &File) -> anyhow::Result<()> {
        let outcome = self.archive.put(piece, file).await;
        if outcome.is_err() {
            // It may have arrived after all, and would then be in the next attempt's way.
            let _ = self.archive.delete(piece).await;
        }
        outcome
    }

    fn add(&mut self, piece: Piece, file: File, bytes: u64) -> anyhow::Result<()> {
        let hosted = &self.follower.hosted;
        let window = match &mut self.window {
            Some(window) => window,
            none => none.insert(Window {
                parts: Vec::new(),
                whole: piece,
                joined: Joined::new(hosted.flags.folder(), &hosted.key)?,
                bytes: 0,
                opened_at: Instant::now(),
            }),
        };
        window.parts.push(piece);
        (window.whole, window.bytes) = (window.whole.and(piece), window.bytes + bytes);
        window.joined.add(file, &hosted.key)
    }

    /// The parts go only once the whole has been read back.
    async fn merge(
        &mut self,
        Window {
            parts,
            whole,
            joined,
            ..
        }: Window,
    ) -> anyhow::Result<()> {
        if parts.contains(&whole) {
            return Ok(());
        }
        self.put(&whole, &joined.finish()?).await?;
        if let Some(damage) = self
            .archive
            .damage(&whole, &self.follower.hosted.key)
            .await?
        {
            return self.archive.delete(&whole).await.and(Err(damage));
        }
        self.read_back.insert(whole, Instant::now());
        for part in &parts {
            self.archive.delete(part).await?;
        }
        Ok(())
    }

    /// Looks for damaged and missing pieces, and sees that a snapshot leads to the present.
    async fn check(&mut self, is_new_chain: bool) -> anyhow::Result<()> {
        // The list would not show a snapshot that is on its way.
        let is_awaited = self.bases.is_under_way() && !is_new_chain;
        let mut timeline = self.follower.timeline().await?;
        let damage = self.find_damage(timeline.pieces().collect()).await?;
        if let Some(why) = &damage {
            self.reporter.note_gap(why);
            self.bases.owe();
            timeline = self.follower.timeline().await?;
        }
        let is_cut_off = timeline.end().map(|end| end.last) != self.reached;
        if is_cut_off {
            // The next piece begins a chain, and is checked at once.
            self.reached = None;
        }
        match timeline.lacks_base() || self.bases.is_owed() {
            _ if is_cut_off || is_awaited && damage.is_none() => {}
            true => {
                if !is_new_chain && !self.bases.is_owed() {
                    self.reporter
                        .note_gap("a piece or its snapshot has gone from the backups");
                }
                self.bases.request();
            }
            false => self.reporter.note_whole(),
        }
        Ok(())
    }

    /// Of those that were never read, the newest go first. Then come those that were read longest ago.
    async fn find_damage(&mut self, mut pieces: Vec<Piece>) -> anyhow::Result<Option<String>> {
        let (hosted, mut found) = (&self.follower.hosted, None);
        let known = std::mem::take(&mut self.read_back);
        self.read_back = pieces
            .iter()
            .filter_map(|piece| Some((*piece, *known.get(piece)?)))
            .collect();
        pieces.sort_by_key(|piece| (known.get(piece), std::cmp::Reverse(*piece)));
        for piece in pieces.into_iter().take(CHECKED_AT_ONCE) {
            self.read_back.insert(piece, Instant::now());
            if let Some(damage) = self.archive.damage(&piece, &hosted.key).await? {
                self.archive.condemn(&piece, hosted.flags.folder()).await?;
                found = Some(format!(
                    "{} cannot be used: {}",
                    self.archive.place(&piece),
                    describe(&*damage)
                ));
            }
        }
        Ok(found)
    }
}

fn warn_unless(outcome: anyhow::Result<()>, message: &str) {
    if let Err(error) = outcome {
        tracing::warn!(error = describe(&*error), "{message}");
    }
}
