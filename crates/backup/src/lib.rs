//! A backup: one encrypted file with a snapshot of etcd and all else that a cluster needs to come back.

mod archive;
mod claim;
mod contents;
mod identity;
mod key;
mod location;
pub mod members;
mod names;
mod sealed;
mod store;
mod taking;

pub use crate::archive::{Backup, Draft};
pub use crate::contents::{Contents, kind_of, named_by};
pub use crate::identity::Identity;
pub use crate::key::{KEY_SUFFIX, Key, key_secret};
pub use crate::location::Location;
pub use crate::names::{Listed, Origin, Series};
pub use crate::sealed::{Opened, needed_key};
pub use crate::store::{Store, write_new};
pub use crate::taking::{Members, Taken, agreed_snapshot, take};
