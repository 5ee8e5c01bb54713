//! A backup: one encrypted file with a snapshot of etcd and all else that a cluster needs to come back.
//!
//! [`take`] makes one, [`Backup::verify`] opens one, and a [`Store`] keeps them at a [`Location`]: in
//! a folder, on a claim, or with S3, Google Cloud Storage or Azure Blob Storage.
//!
//! [`continuous`] has the changes between backups.
//!
//! It guarantees:
//! - A backup has been read back as a restore would read it, and holds the keys that its snapshot needs.
//! - A file that is cut off, changed or under another key does not open.
//! - A backup appears whole or not at all. Retention deletes only from the series that it is given.
//! - No error quotes a key, a credential, or more of a server's answer than its error code.

mod archive;
mod bucket;
mod catalog;
mod claim;
mod contents;
pub mod continuous;
mod identity;
mod key;
mod location;
pub mod members;
mod names;
mod saved;
mod sealed;
mod store;
mod taking;
mod views;

pub use crate::archive::{Backup, Draft};
pub use crate::catalog::Catalog;
pub use crate::claim::beside_other_users;
pub use crate::contents::{Contents, named_by};
pub use crate::identity::Identity;
pub use crate::key::{KEY_SUFFIX, Key, key_secret};
pub use crate::location::{Location, Storage};
pub use crate::names::{Listed, Origin, Series};
pub use crate::saved::Saved;
pub use crate::sealed::{Opened, needed_key};
pub use crate::store::{Store, write_new};
pub use crate::taking::{Members, Taken, agreed_snapshot, take};
