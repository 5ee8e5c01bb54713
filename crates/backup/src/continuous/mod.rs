//! The continuous backup: etcd's changes between the snapshots, in pieces of a few seconds.
//!
//! A piece holds whole revisions, and *marks*, which say what revision etcd had at a whole second.
//! Its name tells the revisions and the seconds that it covers, so a list of names gives the
//! [`Timeline`]. `docs/reference/backup-format.md` describes the format.

mod archive;
mod assembly;
mod chain;
mod piece;
mod pod;
mod timeline;

pub use self::archive::Archive;
pub use self::assembly::{Assembled, Moment};
pub use self::chain::{Piece, Span, TOLERANCE};
pub use self::piece::{Joined, Mark, Recording};
pub use self::pod::Pod;
pub use self::timeline::Timeline;
