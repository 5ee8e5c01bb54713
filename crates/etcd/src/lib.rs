//! A client of etcd whose every call has a deadline, and what Hostplane knows of etcd's files.
//!
//! No call waits for ever, so a member that hangs cannot stop its caller. A database, a snapshot or a
//! log is read without etcd, and damage in it is an error and never a panic.

mod bolt;
mod changes;
mod connection;
pub mod extract;
mod page;
pub mod records;
pub mod replay;
pub mod snapshot;
mod tls;
pub mod wal;

pub use bolt::ReadAt;
pub use changes::{Change, Changes, Gone};
pub use connection::{Connection, Hash, MemberId, REQUEST_TIMEOUT};
pub use etcd_client::Member;
pub use page::page;
pub use tls::{Dialer, Endpoint, Protocol, TlsFiles};
