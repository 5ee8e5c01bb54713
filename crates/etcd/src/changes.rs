//! Every change of an etcd's keys, in order and without a gap.

use anyhow::{Context, bail, ensure};
use etcd_client::{Event, EventType, WatchStream};
use prost::Message;

use crate::connection::explain;
use crate::records::KeyValue;

/// A put or a deletion. Backups hold it in this encoding, so its tags never change.
#[derive(Clone, PartialEq, Message)]
pub struct Change {
    #[prost(message, required, tag = "1")]
    pub(crate) record: KeyValue,
    #[prost(bool, tag = "2")]
    pub(crate) is_deletion: bool,
}

impl Change {
    pub fn revision(&self) -> u64 {
        self.record.mod_revision.unsigned_abs()
    }

    fn of(event: Event) -> Option<Self> {
        let (is_deletion, record) = (event.event_type() == EventType::Delete, event.0.kv?);
        let record = KeyValue {
            key: record.key,
            create_revision: record.create_revision,
            mod_revision: record.mod_revision,
            version: record.version,
            value: record.value,
            lease: record.lease,
        };
        Some(Self {
            record,
            is_deletion,
        })
    }
}

/// etcd no longer has the next change, or has left it out.
#[derive(Debug, thiserror::Error)]
#[error("etcd no longer has the changes after revision {0}")]
pub struct Gone(pub u64);

pub struct Changes {
    stream: WatchStream,
    /// The revision of the last change that has come.
    seen: u64,
    /// Those of a revision that may go on in the next answer.
    held: Vec<Change>,
}

impl Changes {
    pub(crate) fn new(stream: WatchStream, after: u64) -> Self {
        Self {
            stream,
            seen: after,
            held: Vec::new(),
        }
    }

    /// Whole revisions, or none. It has no deadline, and may be cancelled.
    pub async fn next(&mut self) -> anyhow::Result<Vec<Change>> {
        let answer = self.stream.message().await.map_err(explain)?;
        let answer = answer.context("etcd has ended the watch")?.0;
        ensure!(answer.compact_revision == 0, Gone(self.seen));
        if answer.canceled {
            bail!("etcd has cancelled the watch: {}", answer.cancel_reason);
        }
        let mut changes = std::mem::take(&mut self.held);
        for change in answer.events.into_iter().map(Event).filter_map(Change::of) {
            // Every revision changes some key.
            let is_next = change.revision() == self.seen + 1;
            ensure!(
                is_next || change.revision() == self.seen && !changes.is_empty(),
                Gone(self.seen)
            );
            self.seen = change.revision();
            changes.push(change);
        }
        if answer.fragment {
            let whole = changes.partition_point(|change| change.revision() < self.seen);
            self.held = changes.split_off(whole);
        }
        Ok(changes)
    }
}
