//! What the names of pieces tell: which follow each other, and what time they cover.

use std::cmp::Reverse;
use std::fmt;

use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use crate::names::{TIME, parse_time};

const SUFFIX: &str = ".changes";
/// A second without a mark, as during an election, counts as the last one before it. After this long, it is not kept.
pub const TOLERANCE: SignedDuration = SignedDuration::from_secs(10);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Piece {
    /// Its first and its last mark. One without any has the last earlier mark as both.
    pub from: Timestamp,
    pub to: Timestamp,
    /// It has the changes after this revision, up to `last`.
    pub after: u64,
    pub last: u64,
}

impl Piece {
    pub fn name(&self) -> String {
        let [from, to] = [self.from, self.to].map(|time| time.strftime(TIME));
        format!("{from}_{to}_{}_{}{SUFFIX}", self.after, self.last)
    }

    pub(super) fn parse(name: &str) -> Option<Self> {
        let [from, to, after, last] = Vec::from_iter(name.strip_suffix(SUFFIX)?.split('_'))[..]
        else {
            return None;
        };
        let piece = Self {
            from: parse_time(from)?,
            to: parse_time(to)?,
            after: after.parse().ok()?,
            last: last.parse().ok()?,
        };
        (piece.name() == name).then_some(piece)
    }

    /// Whether the time between this and the next piece is kept.
    pub fn borders_on(&self, next: &Self) -> bool {
        next.from.duration_since(self.to) <= TOLERANCE
    }

    /// The one piece that would stand for both.
    pub fn and(self, next: Self) -> Self {
        Self {
            to: self.to.max(next.to),
            last: self.last.max(next.last),
            ..self
        }
    }
}

/// Moments that can be restored. Both ends count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Span {
    pub from: Timestamp,
    pub to: Timestamp,
}

impl Span {
    pub fn contains(&self, time: Timestamp) -> bool {
        (self.from..=self.to).contains(&time)
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} to {}", self.from, self.to)
    }
}

/// Pieces between which no change is missing.
pub(super) struct Chain {
    pub pieces: Vec<Piece>,
    /// All of them as one.
    pub whole: Piece,
}

impl Chain {
    /// The oldest first. A piece that a merged one has replaced is left out.
    pub fn all(mut pieces: Vec<Piece>) -> Vec<Self> {
        pieces.sort_by_key(|piece| (piece.from, piece.after, Reverse(piece.to), piece.last));
        let mut chains: Vec<Self> = Vec::new();
        for piece in pieces {
            match chains.last_mut() {
                Some(chain) if chain.goes_on_with(&piece) => {
                    let whole = chain.whole.and(piece);
                    chain.pieces.extend((whole != chain.whole).then_some(piece));
                    chain.whole = whole;
                }
                _ => chains.push(Self {
                    pieces: vec![piece],
                    whole: piece,
                }),
            }
        }
        chains
    }

    /// A restore that is taken back leads to lower revisions, and so to another chain.
    fn goes_on_with(&self, next: &Piece) -> bool {
        let latest = self.pieces.last().unwrap_or(&self.whole);
        (latest.after..=self.whole.last).contains(&next.after)
    }

    /// What it keeps with a snapshot of that time.
    pub fn spans(&self, base: Timestamp) -> impl Iterator<Item = Span> {
        let runs = self.pieces.chunk_by(Piece::borders_on);
        let runs = runs.filter_map(|run| run.iter().copied().reduce(Piece::and));
        runs.map(move |run| Span {
            from: run.from.max(base),
            to: run.to,
        })
        .filter(|span| span.from <= span.to)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    fn piece((from, to, after, last): (i64, i64, u64, u64)) -> Piece {
        Piece {
            from: at(from),
            to: at(to),
            after,
            last,
        }
    }

    /// For each chain, how many pieces it needs and the seconds of its spans.
    fn kept(pieces: &[(i64, i64, u64, u64)], base: i64) -> Vec<(usize, Vec<(i64, i64)>)> {
        let seconds = |span: Span| (span.from.as_second(), span.to.as_second());
        let chains = Chain::all(pieces.iter().rev().copied().map(piece).collect());
        let describe = |chain: &Chain| {
            (
                chain.pieces.len(),
                chain.spans(at(base)).map(seconds).collect(),
            )
        };
        chains.iter().map(describe).collect()
    }

    #[test]
    fn a_name_gives_the_piece_back_and_no_other_name_does() {
        let (one, name) = (
            piece((0, 65, 7, 9)),
            "19700101T000000Z_19700101T000105Z_7_9.changes",
        );
        assert_eq!((one.name().as_str(), Piece::parse(name)), (name, Some(one)));
        for other in [
            name.replace("_7_", "_07_"),
            format!("{name}.damaged"),
            ".changes".into(),
        ] {
            assert_eq!(Piece::parse(&other), None);
        }
    }

    #[test]
    fn merged_pieces_replace_their_parts() {
        let pieces = [
            (0, 4, 1, 5),
            (5, 9, 5, 8),
            (0, 9, 1, 8),
            (9, 9, 8, 9),
            (12, 14, 9, 9),
        ];
        assert_eq!(kept(&pieces, 2), [(3, vec![(2, 14)])]);
    }

    #[test]
    fn a_time_without_marks_splits_the_span_and_missing_changes_split_the_chain() {
        assert_eq!(
            kept(&[(0, 4, 1, 5), (15, 19, 5, 30)], 0),
            [(2, vec![(0, 4), (15, 19)])]
        );
        assert_eq!(
            kept(&[(0, 4, 1, 5), (15, 19, 5, 30)], 9),
            [(2, vec![(15, 19)])]
        );
        assert_eq!(kept(&[(0, 4, 1, 5), (5, 9, 6, 8)], 0).len(), 2);
        // A restore, which is then taken back.
        assert_eq!(
            kept(&[(0, 4, 1, 5), (5, 9, 900, 901), (10, 14, 5, 6)], 0).len(),
            3
        );
    }
}
