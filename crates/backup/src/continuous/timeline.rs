//! The snapshots and the pieces of one cluster, and the moments that they keep.

use jiff::{SignedDuration, Timestamp};

use super::chain::Chain;
use super::{Archive, Piece, Span};
use crate::Listed;

pub struct Timeline<'a> {
    pub archive: Archive<'a>,
    /// The backups that pieces can be applied to, the oldest first.
    pub(super) bases: Vec<Listed>,
    pub(super) chains: Vec<Chain>,
}

impl<'a> Timeline<'a> {
    pub(crate) fn new(archive: Archive<'a>, bases: Vec<Listed>, pieces: Vec<Piece>) -> Self {
        Self {
            archive,
            bases,
            chains: Chain::all(pieces),
        }
    }

    /// The start of the HostedCluster's uid.
    pub fn uid(&self) -> &str {
        self.bases.first().map_or("", |base| &base.uid)
    }

    /// The oldest first.
    pub fn spans(&self) -> Vec<Span> {
        let spans = |chain: &'_ Chain| {
            Some(Vec::from_iter(
                chain.spans(self.bases_of(chain).next()?.taken_at),
            ))
        };
        self.chains.iter().filter_map(spans).flatten().collect()
    }

    /// The parts of those between this backup and the next.
    pub fn spans_from(&self, backup: &Listed) -> Vec<Span> {
        let mut later = self
            .bases
            .iter()
            .skip_while(|base| base.name != backup.name);
        let Some(from) = later.next().map(|base| base.taken_at) else {
            return Vec::new();
        };
        let end = later.next().map_or(Timestamp::MAX, |next| {
            next.taken_at - SignedDuration::from_secs(1)
        });
        let parts = self.spans().into_iter().map(|span| Span {
            from: span.from.max(from),
            to: span.to.min(end),
        });
        parts.filter(|span| span.from <= span.to).collect()
    }

    /// The oldest first.
    pub fn pieces(&self) -> impl DoubleEndedIterator<Item = Piece> {
        self.chains.iter().flat_map(|chain| &chain.pieces).copied()
    }

    /// The last chain as one piece, from which recording goes on.
    pub fn end(&self) -> Option<Piece> {
        Some(self.chains.last()?.whole)
    }

    /// Whether there are changes at the end that no snapshot leads to.
    pub fn lacks_base(&self) -> bool {
        let has_none = |chain: &Chain| self.bases_of(chain).next().is_none();
        self.chains.last().is_some_and(has_none)
    }

    /// Those that were taken once the chain had begun, and before the next one did.
    fn bases_of(&self, chain: &Chain) -> impl Iterator<Item = &Listed> {
        let from = chain.whole.from;
        let next = self
            .chains
            .partition_point(|other| other.whole.from <= from);
        let end = self.chains.get(next).map(|next| next.whole.from);
        let is_within = move |base: &&Listed| {
            base.taken_at >= from && end.is_none_or(|end| base.taken_at < end)
        };
        self.bases.iter().filter(is_within)
    }
}
